//! A what-if on top of an engine: nodes are cordoned or leave, and pods leave and are placed one
//! after another. The engine is shared and stays as it is, so an overlay costs only what it changes.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Assume, Candidate, Engine, NodeSet, Trial, Verdict,
    changes::{Arrivals, Changes},
    filters::resources,
    node_resources::{self, Holder, Holders},
};
use crate::model::{CPU, MEMORY, Pod, ResourceList};

/// Clone it to try several futures from one state.
#[derive(Clone)]
pub struct Overlay<'e, 'a> {
    pub engine: &'e Engine<'a>,
    changes: Changes<'a>,
}

/// A pod that [`Overlay::place`] added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    arrivals: usize,
    pub node: usize,
}

impl<'e, 'a> Overlay<'e, 'a> {
    pub fn new(engine: &'e Engine<'a>) -> Self {
        Self { engine, changes: Changes::default() }
    }

    pub fn trial<'t>(&'t self, candidate: &'t Candidate<'a>, assume: Assume) -> Trial<'t, 'a> {
        Trial { engine: self.engine, candidate, assume, changes: Some(&self.changes) }
    }

    /// Its checks name only scanned pods as blockers.
    pub fn judge(&self, candidate: &Candidate<'a>, assume: Assume) -> Verdict<'a> {
        self.trial(candidate, assume).judge()
    }

    pub fn feasible(&self, candidate: &Candidate<'a>, assume: Assume) -> NodeSet {
        self.judge(candidate, assume).feasible()
    }

    pub fn cordon(&mut self, nodes: &NodeSet) {
        self.changes.cordoned = Some(self.take_cordons().or(nodes));
    }

    /// Cordons come without their taint, as they do where no node controller runs.
    pub(crate) fn leave_cordons_untainted(&mut self) {
        self.changes.cordons_lack_taint = true;
    }

    pub fn uncordon(&mut self, nodes: &NodeSet) {
        self.changes.cordoned = Some(self.take_cordons().without(nodes));
    }

    fn take_cordons(&mut self) -> NodeSet {
        self.changes.cordoned.take().unwrap_or_else(|| self.engine.nodes.cordoned.clone())
    }

    /// The nodes stop answering, and get the taints that say so. Their pods stay.
    pub fn disconnect(&mut self, nodes: &NodeSet) {
        add_to(&mut self.changes.unreachable_nodes, nodes);
    }

    /// The Node objects go, with the scanned pods on them, and no longer form topology domains.
    pub fn remove_nodes(&mut self, nodes: &NodeSet) {
        add_to(&mut self.changes.removed_nodes, nodes);
    }

    /// Takes a scanned pod off the node to which it is bound or nominated.
    pub fn remove(&mut self, pod: &'a Pod) {
        if self.changes.removed_pods.insert(pod) {
            self.count_scanned(pod, -1);
        }
    }

    /// The scanned pod is deleted, but stays on its node: topology spread alone stops counting it.
    pub fn terminate(&mut self, pod: &'a Pod) {
        self.changes.terminating_pods.insert(pod);
    }

    /// Undoes [`Self::remove`] and [`Self::terminate`].
    pub fn restore(&mut self, pod: &'a Pod) {
        self.changes.terminating_pods.remove(&std::ptr::from_ref(pod));
        if self.changes.removed_pods.remove(&std::ptr::from_ref(pod)) {
            self.count_scanned(pod, 1);
        }
    }

    /// Binds a pod like the candidate to the node, whether or not it fits there.
    pub fn place(&mut self, candidate: &Candidate<'a>, node: usize) -> Placed {
        let all = &mut self.changes.arrivals;
        let is_alike = |known: &Arrivals| {
            let known = &known.candidate;
            Arc::ptr_eq(&known.template, &candidate.template)
                && known.workload == candidate.workload
                && known.claims == candidate.claims
        };
        let arrivals = all.iter().rposition(is_alike).unwrap_or_else(|| {
            all.push(Arrivals { candidate: candidate.clone(), pods_by_node: BTreeMap::new() });
            all.len() - 1
        });
        let placed = Placed { arrivals, node };
        self.count_placed(placed, 1);
        placed
    }

    pub fn unplace(&mut self, placed: Placed) {
        self.count_placed(placed, -1);
    }

    fn count_placed(&mut self, placed: Placed, sign: i64) {
        let arrivals = &mut self.changes.arrivals[placed.arrivals];
        add_count(&mut arrivals.pods_by_node, placed.node, sign);
        let holder = Holder::placed(arrivals.candidate.priority());
        let requests = resources::wanted(arrivals.candidate.spec());
        self.count_requests(placed.node, holder, &requests, sign);
    }

    fn count_scanned(&mut self, pod: &Pod, sign: i64) {
        let node = pod.node.as_ref().or(pod.status.nominated_node.as_ref()).filter(|_| !pod.is_finished());
        if let Some(node) = node.and_then(|name| self.engine.nodes.position(name)) {
            self.count_requests(node, Holder::of(pod), &node_resources::held_by(pod), sign);
        }
    }

    fn count_requests(&mut self, node: usize, holder: Holder, requests: &ResourceList, sign: i64) {
        for (resource, amount) in requests.iter() {
            let by_node = self.changes.requested.entry(resource.to_owned()).or_default();
            add_count(by_node, (node, holder), node_resources::units(resource, amount).saturating_mul(sign));
        }
    }

    /// What the node has left beside its bound pods: millicores of CPU, and whole units of the rest.
    pub fn free(&self, node: usize, resource: &str) -> i64 {
        let scanned = self.engine.free(Holders::BOUND, resource)[node];
        let by_node = self.changes.requested.get(resource).into_iter();
        let changes = by_node.flat_map(|by_node| by_node.range((node, Holder::LEAST)..(node + 1, Holder::LEAST)));
        let changes = changes.filter(|((_, holder), _)| Holders::BOUND.include(*holder));
        changes.fold(scanned, |free, (_, requested)| free.saturating_sub(*requested))
    }

    /// The node among these with the largest share of its CPU and memory left once it has the
    /// candidate, which is the main one of the scheduler's scores.
    pub fn least_allocated(&self, candidate: &Candidate<'a>, among: &NodeSet) -> Option<usize> {
        let wanted = resources::wanted(candidate.spec());
        let [cpu, memory] = [CPU, MEMORY].map(|resource| {
            let mut free = self.engine.free(Holders::BOUND, resource).to_vec();
            let changes = self.changes.requested.get(resource).into_iter().flatten();
            for (&(node, _), requested) in changes.filter(|((_, holder), _)| Holders::BOUND.include(*holder)) {
                free[node] = free[node].saturating_sub(*requested);
            }
            let request = wanted.get(resource).map_or(0, |amount| node_resources::units(resource, amount));
            let allocatable = self.engine.free(Holders::None, resource);
            move |node: usize| free[node].saturating_sub(request) as f64 / allocatable[node].max(1) as f64
        });
        let scored = among.iter().map(|node| (node, cpu(node) + memory(node)));
        scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(node, _)| node)
    }
}

fn add_to(set: &mut Option<NodeSet>, nodes: &NodeSet) {
    *set = Some(set.take().map_or_else(|| nodes.clone(), |known| known.or(nodes)));
}

/// Leaves no entry of 0 behind, so that undoing a change also undoes its cost.
fn add_count<Key: Ord + Copy>(counts: &mut BTreeMap<Key, i64>, key: Key, change: i64) {
    let count = counts.entry(key).or_default();
    *count = count.saturating_add(change);
    if *count == 0 {
        counts.remove(&key);
    }
}
