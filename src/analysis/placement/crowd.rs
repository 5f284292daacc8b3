//! Where the pods of a large group are, as sets of nodes. A simulation asks about a group once for each
//! of its pods, so going through them all for every question would cost the square of their number.

use super::{NodeIndex, NodeSet};
use crate::{analysis::maps::HashMap, model::Pod};

pub(crate) struct Crowd {
    /// The nodes with at least one of its pods, those with at least two, and so on.
    pub layers: Vec<NodeSet>,
    nodes: HashMap<*const Pod, usize>,
}

impl Crowd {
    /// Smaller groups are cheap enough as they are.
    pub const LEAST_PODS: usize = 32;

    /// Takes each pod with its node. `None` if one is only nominated or is terminating, as rules differ over those.
    pub fn new<'p>(index: &NodeIndex, pods: impl Iterator<Item = (&'p Pod, usize)>) -> Option<Self> {
        let mut crowd = Self { layers: Vec::new(), nodes: HashMap::default() };
        for (pod, node) in pods {
            if pod.node.is_none() || pod.deleted.is_some() {
                return None;
            }
            let layer = crowd.pods_on(node);
            if layer == crowd.layers.len() {
                crowd.layers.push(index.none());
            }
            crowd.layers[layer].set(node, true);
            crowd.nodes.insert(pod, node);
        }
        Some(crowd)
    }

    fn pods_on(&self, node: usize) -> usize {
        self.layers.partition_point(|layer| layer.contains(node))
    }

    /// The node of each of these pods that belongs to the group.
    pub fn nodes_of<'p>(&self, pods: impl IntoIterator<Item = &'p *const Pod>) -> Vec<usize> {
        pods.into_iter().filter_map(|pod| self.nodes.get(pod).copied()).collect()
    }

    /// The nodes that still hold one of its pods once these have left.
    pub fn hosts_without<'p>(&self, gone: impl IntoIterator<Item = &'p *const Pod>) -> NodeSet {
        let (mut hosts, mut left) = (self.layers[0].clone(), self.nodes_of(gone));
        left.sort_unstable();
        for from_one in left.chunk_by(|a, b| a == b) {
            hosts.set(from_one[0], self.pods_on(from_one[0]) > from_one.len());
        }
        hosts
    }

    pub fn pods_among(&self, nodes: &NodeSet) -> usize {
        self.layers.iter().map(|layer| layer.clone().and(nodes).len()).sum()
    }
}
