//! The nodes, numbered in name order and indexed by label and by taint.

use std::{cell::OnceCell, collections::BTreeMap};

use super::NodeSet;
use crate::{
    analysis::maps::HashMap,
    model::{Node, Operator, Requirement, Taint, TaintEffect},
};

pub const HOSTNAME: &str = "kubernetes.io/hostname";

pub struct NodeIndex<'a> {
    nodes: Vec<&'a Node>,
    positions: HashMap<&'a str, usize>,
    /// Most label keys are never asked about, so each is indexed on first use.
    topologies: HashMap<&'a str, OnceCell<Topology<'a>>>,
    unknown_key: Topology<'a>,
    /// The taints that keep pods away, with the nodes that have them.
    pub taints: Vec<(&'a Taint, NodeSet)>,
    pub cordoned: NodeSet,
}

/// How one label key divides the nodes.
pub struct Topology<'a> {
    /// The nodes that have the key.
    pub nodes: NodeSet,
    /// In the order of their values.
    pub domains: Vec<Domain<'a>>,
    domain_of: Vec<Option<u32>>,
    /// No two nodes share a domain, as with host names.
    pub(crate) is_per_node: bool,
}

/// The nodes that share one value of a label.
pub struct Domain<'a> {
    pub value: &'a str,
    members: Members,
}

/// A set for each hostname would cost nodes × nodes bits.
enum Members {
    Few(Vec<usize>),
    Many(NodeSet),
}

impl<'a> NodeIndex<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        let mut nodes: Vec<_> = nodes.iter().collect();
        nodes.sort_by_key(|node| &node.name);
        let none = NodeSet::none(nodes.len());
        let mut taints: BTreeMap<&Taint, NodeSet> = BTreeMap::new();
        let mut topologies: HashMap<&str, OnceCell<Topology>> = HashMap::default();
        let mut cordoned = none.clone();
        for (position, node) in nodes.iter().enumerate() {
            for taint in node.taints.iter().filter(|taint| keeps_pods_away(taint)) {
                taints.entry(taint).or_insert_with(|| none.clone()).set(position, true);
            }
            for key in node.labels.keys() {
                topologies.entry(key).or_default();
            }
            cordoned.set(position, node.unschedulable);
        }
        Self {
            positions: nodes.iter().enumerate().map(|(position, node)| (node.name.as_str(), position)).collect(),
            nodes,
            topologies,
            unknown_key: Topology { nodes: none, domains: Vec::new(), domain_of: Vec::new(), is_per_node: true },
            taints: taints.into_iter().collect(),
            cordoned,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn node(&self, position: usize) -> &'a Node {
        self.nodes[position]
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn none(&self) -> NodeSet {
        NodeSet::none(self.len())
    }

    pub fn all(&self) -> NodeSet {
        self.none().inverted()
    }

    pub fn named(&self, name: &str) -> NodeSet {
        self.none().with(self.position(name))
    }

    pub fn names(&self, set: &NodeSet) -> impl Iterator<Item = &'a str> {
        set.iter().map(|position| self.node(position).name.as_str())
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &'a str> {
        self.topologies.keys().copied()
    }

    pub fn topology(&self, key: &str) -> &Topology<'a> {
        self.topologies.get(key).map_or(&self.unknown_key, |cell| cell.get_or_init(|| Topology::new(&self.nodes, key)))
    }

    pub fn labelled(&self, key: &str, value: &str) -> NodeSet {
        self.union(self.topology(key).domain(value))
    }

    /// The nodes that pass one entry of `matchExpressions`. An unparsable one passes none.
    pub fn matching(&self, requirement: &Requirement) -> NodeSet {
        if !requirement.is_valid() {
            return self.none();
        }
        let topology = self.topology(&requirement.key);
        let listed = || self.union(requirement.values.iter().filter_map(|value| topology.domain(value)));
        match requirement.operator {
            Operator::In => listed(),
            Operator::NotIn => listed().inverted(),
            Operator::Exists => topology.nodes.clone(),
            Operator::DoesNotExist => topology.nodes.clone().inverted(),
            _ => self.union(topology.domains.iter().filter(|domain| requirement.accepts(Some(domain.value)))),
        }
    }

    pub fn union<'d>(&self, domains: impl IntoIterator<Item = &'d Domain<'d>>) -> NodeSet {
        domains.into_iter().fold(self.none(), |set, domain| match &domain.members {
            Members::Few(nodes) => set.with(nodes.iter().copied()),
            Members::Many(nodes) => set.or(nodes),
        })
    }
}

pub fn keeps_pods_away(taint: &Taint) -> bool {
    matches!(taint.effect, TaintEffect::NoSchedule | TaintEffect::NoExecute)
}

impl<'a> Topology<'a> {
    fn new(nodes: &[&'a Node], key: &str) -> Self {
        let mut by_value: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (position, node) in nodes.iter().enumerate() {
            if let Some(value) = node.labels.get(key) {
                by_value.entry(value).or_default().push(position);
            }
        }
        let none = || NodeSet::none(nodes.len());
        let is_per_node = by_value.values().all(|members| members.len() == 1);
        let mut topology = Self { nodes: none(), domains: Vec::new(), domain_of: vec![None; nodes.len()], is_per_node };
        for (number, (value, members)) in (0..).zip(by_value) {
            for &node in &members {
                topology.nodes.set(node, true);
                topology.domain_of[node] = Some(number);
            }
            let is_few = members.len() * 64 <= nodes.len();
            let members = if is_few { Members::Few(members) } else { Members::Many(none().with(members)) };
            topology.domains.push(Domain { value, members });
        }
        topology
    }

    pub fn domain(&self, value: &str) -> Option<&Domain<'a>> {
        self.domains.get(self.domains.binary_search_by_key(&value, |domain| domain.value).ok()?)
    }

    /// The node's place in [`Self::domains`], unless it lacks the key.
    pub fn domain_of(&self, node: usize) -> Option<usize> {
        self.domain_of.get(node).copied().flatten().map(|number| number as usize)
    }

    /// In how many domains these nodes lie.
    pub(crate) fn count_domains(&self, nodes: &NodeSet) -> usize {
        if self.is_per_node { nodes.clone().and(&self.nodes).len() } else { self.domains_among(nodes).count() }
    }

    /// The domains in which some of these nodes lie.
    pub fn domains_among(&self, nodes: &NodeSet) -> impl Iterator<Item = &Domain<'a>> {
        self.domains.iter().filter(|domain| domain.intersects(nodes))
    }
}

impl Domain<'_> {
    pub fn intersects(&self, nodes: &NodeSet) -> bool {
        match &self.members {
            Members::Few(members) => members.iter().any(|&node| nodes.contains(node)),
            Members::Many(members) => members.intersects(nodes),
        }
    }
}
