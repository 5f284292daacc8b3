//! Whether a node that suits a pod can appear: from a Karpenter NodePool, by an autoscaler's own
//! word, or because one like it was here lately.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Constraint, Engine, HOSTNAME, Trial, Verdict,
    candidate::NAME_FIELD,
    filters::{node_affinity, resources, taints, volumes},
    node_index::keeps_pods_away,
    satisfy::{equalities, satisfiable_with_choices},
};
use crate::model::{
    Event, Input, Node, NodePool, NodeSelectorTerm, Operator, Pod, Requirement, Taint, Time, kind, text,
};

const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";
/// Karpenter sets labels that start so without a NodePool naming them.
const PROVIDED_LABELS: [&str; 10] = [
    "karpenter.",
    "topology.",
    "node.kubernetes.io/",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "eks.amazonaws.com/instance-",
    "eks.amazonaws.com/compute-type",
    "kubernetes.azure.com/",
];
/// The name of a node that does not exist yet.
const NEW_NODE: &str = "new-node";

/// What earlier scans saw.
#[derive(Debug, Default)]
pub struct Past {
    /// Nodes that have gone lately, each with when it was last seen. Newest first.
    pub gone_nodes: Vec<(Node, Time)>,
    /// Nodes that an autoscaler added or removed. Its events last only an hour.
    pub autoscaled: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// An autoscaler adds the node when a pod needs it. Otherwise such a node merely existed.
    pub automatic: bool,
    pub sentence: String,
}

#[derive(Default)]
pub struct Supply<'a> {
    pools: &'a [NodePool],
    /// Nodes of which more may appear, one of each sort, the automatic ones first.
    models: Vec<(&'a Node, Offer)>,
    /// The newest thing that an autoscaler said about each pod that it has not placed, by namespace and name.
    answers: HashMap<(&'a str, &'a str), &'a Event>,
    /// The same for pods that have gone, by namespace and the name less its two generated parts.
    earlier_answers: HashMap<(&'a str, &'a str), &'a Event>,
    /// The nodes that this scan's events show an autoscaler to manage.
    pub autoscaled: BTreeSet<&'a str>,
}

/// What a new node must be like.
#[derive(Clone, Default)]
pub struct Demand {
    fixed: Vec<Requirement>,
    choices: Vec<Vec<Vec<Requirement>>>,
}

impl<'a> Supply<'a> {
    pub fn new(engine: &Engine<'a>, past: &'a Past) -> Self {
        let snapshot = engine.cluster.snapshot;
        let mut supply = Self { pools: &snapshot.node_pools, ..Self::default() };
        supply.read_events(&snapshot.events, &snapshot.pods);
        let remembered: HashSet<_> = past.autoscaled.iter().map(String::as_str).collect();
        let pools_unread = !engine.cluster.coverage().covers_everywhere(Input::NodePools);
        let is_autoscaled = |node: &Node| match node.labels.contains_key(NODE_POOL_LABEL) {
            true => pools_unread || snapshot.node_pools.is_empty(),
            false => supply.autoscaled.contains(&*node.name) || remembered.contains(&*node.name),
        };
        let known = snapshot.nodes.iter().chain(past.gone_nodes.iter().map(|(node, _)| node));
        let automatic = known.filter(|node| is_autoscaled(node)).map(|node| {
            (node, Offer { automatic: true, sentence: format!("An autoscaler adds nodes like `{}`.", node.name) })
        });
        let recent = past.gone_nodes.iter().map(|(node, seen)| {
            let sentence = format!("Such a node can appear: `{}` was here until {}.", node.name, text::minute(*seen));
            (node, Offer { automatic: false, sentence })
        });
        let mut sorts = HashSet::new();
        let is_new_sort = |(node, _): &(&'a Node, Offer)| {
            let labels: Vec<_> = node.labels.iter().filter(|(key, _)| *key != HOSTNAME).collect();
            let taints: Vec<_> = node.taints.iter().filter(|taint| taints::is_lasting(taint)).collect();
            sorts.insert((labels, taints, &node.allocatable))
        };
        supply.models = automatic.chain(recent).filter(is_new_sort).collect();
        supply
    }

    fn read_events(&mut self, events: &'a [Event], pods: &'a [Pod]) {
        let removals = events.iter().filter(|event| event.object.kind == kind::NODE && event.reason == "ScaleDown");
        self.autoscaled.extend(removals.map(|event| event.object.name.as_str()));
        let mut answers: Vec<_> = events.iter().filter(|event| promises(event) || declines(event)).collect();
        answers.sort_by_key(|event| event.last_seen);
        let mut newest: HashMap<_, _> =
            answers.into_iter().map(|event| ((&*event.object.namespace, &*event.object.name), event)).collect();
        for pod in pods {
            let name = (&*pod.namespace, &*pod.name);
            match (newest.remove(&name), &pod.node) {
                (Some(event), None) => drop(self.answers.insert(name, event)),
                (Some(event), Some(node)) if promises(event) && !reached_maximum(&event.message) => {
                    self.autoscaled.insert(node);
                }
                _ => {}
            }
        }
        for ((namespace, name), event) in newest {
            let Some(stem) = name.rsplitn(3, '-').nth(2) else { continue };
            let known = self.earlier_answers.entry((namespace, stem)).or_insert(event);
            if event.last_seen > known.last_seen {
                *known = event;
            }
        }
    }

    /// The newest word of an autoscaler on this pod, or on one of the workload's that it has not placed.
    fn answer(&self, trial: Trial) -> Option<&'a Event> {
        let id = trial.candidate.workload;
        let answers: &HashMap<(&str, &str), &'a Event> = &self.answers;
        let earlier: &HashMap<(&str, &str), &'a Event> = &self.earlier_answers;
        let about = |pod: &Pod| answers.get(&(&*pod.namespace, &*pod.name)).copied();
        let of_siblings =
            || trial.engine.cluster.workload(id)?.live_pods().filter_map(about).max_by_key(|e| e.last_seen);
        let of_earlier = || earlier.get(&(&*id.namespace, &*id.name)).copied().filter(|event| promises(event));
        trial.candidate.pod.and_then(about).or_else(of_siblings).or_else(of_earlier)
    }

    /// An autoscaler's refusal to add a node for this workload, as a sentence.
    pub fn refusal(&self, trial: Trial) -> Option<String> {
        let event = self.answer(trial).filter(|event| declines(event))?;
        Some(format!("The autoscaler will not add a node ({}).", event.message))
    }

    /// The best sign that a node which meets the demand can appear.
    pub fn offer(&self, trial: Trial, demand: &Demand) -> Option<Offer> {
        match self.answer(trial) {
            Some(event) if promises(event) => Some(Offer {
                automatic: true,
                sentence: format!("An autoscaler adds nodes for it ({}).", event.message),
            }),
            Some(_) => None,
            None => self.offer_by_labels(trial, demand),
        }
    }

    /// As [`Self::offer`], from the sources that tell what the node would be like.
    pub fn offer_by_labels(&self, trial: Trial, demand: &Demand) -> Option<Offer> {
        let spec = trial.candidate.spec();
        let wanted = resources::wanted(spec);
        let tolerates = |all: &[Taint]| {
            let mut lasting = all.iter().filter(|taint| keeps_pods_away(taint) && taints::is_lasting(taint));
            lasting.all(|taint| taints::tolerates(&spec.tolerations, taint))
        };
        let can_grow = |pool: &NodePool| {
            pool.limits.iter().all(|(resource, limit)| {
                let used = pool.in_use.get(resource).unwrap_or_default();
                used < limit && used + wanted.get(resource).unwrap_or_default() <= limit
            })
        };
        let suits = |pool: &&NodePool| tolerates(&pool.taints) && can_grow(pool) && demand.is_met_by_pool(pool);
        if let Some(pool) = self.pools.iter().find(suits) {
            let sentence = format!("Karpenter can add such a node from the NodePool `{}`.", pool.name);
            return Some(Offer { automatic: true, sentence });
        }
        let holds = |node: &Node| wanted.iter().all(|(name, amount)| node.allocatable.get(name) >= Some(amount));
        let mut models = self.models.iter().filter(|(node, _)| tolerates(&node.taints) && holds(node));
        models.find(|(node, _)| demand.is_met_by_copy_of(node)).map(|(_, offer)| offer.clone())
    }

    /// Every value of this label that a present node, a NodePool or a model names.
    pub fn known_values(&self, engine: &Engine<'a>, key: &str) -> BTreeSet<&'a str> {
        let listed = self.pools.iter().flat_map(|pool| &pool.requirements);
        let listed = listed.filter(|own| own.key == key && own.operator == Operator::In).flat_map(|own| &own.values);
        let labels = self.pools.iter().map(|pool| &pool.labels).chain(self.models.iter().map(|(node, _)| &node.labels));
        let possible = listed.chain(labels.filter_map(|labels| labels.get(key))).map(String::as_str);
        possible.chain(engine.nodes.topology(key).domains.iter().map(|domain| domain.value)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.pools.is_empty() && self.models.is_empty() && self.answers.is_empty() && self.earlier_answers.is_empty()
    }
}

fn promises(event: &Event) -> bool {
    event.object.kind == kind::POD && ["TriggeredScaleUp", "Nominated"].contains(&event.reason.as_str())
}

fn declines(event: &Event) -> bool {
    let by_karpenter = event.reason == "FailedScheduling" && event.message.starts_with("Failed to schedule pod");
    event.object.kind == kind::POD && (event.reason == "NotTriggerScaleUp" || by_karpenter)
}

/// Reads `pod triggered scale-up: [{workers 3->4 (max: 4)}]`.
fn reached_maximum(message: &str) -> bool {
    let sizes = message.rsplit_once("->").and_then(|(_, rest)| rest.split_once(" (max: "));
    sizes.is_some_and(|(size, rest)| rest.split(')').next() == Some(size))
}

impl Demand {
    /// The candidate's own node rules, and the places of its volumes.
    pub fn of_node_rules(trial: Trial) -> Self {
        let (candidate, spec) = (trial.candidate, trial.candidate.spec());
        let mut demand = Self { fixed: equalities(&spec.node_selector).collect(), choices: Vec::new() };
        let storage = &trial.engine.storage;
        let volumes: Vec<_> =
            candidate.claims.iter().filter_map(|own| storage.volume_of(candidate.namespace(), own)).collect();
        demand.fixed.extend(volumes.iter().flat_map(|volume| volumes::zones(volume)).map(|[_, current]| current));
        let terms = volumes.iter().filter_map(|volume| volume.node_affinity.as_ref());
        terms.chain(&spec.affinity.node_required).fold(demand, |demand, terms| demand.with_any_of(terms))
    }

    /// Also outside the domains that other pods close to it, and inside those that it must join.
    /// A new node is a new host, but it lies in a zone that is already known.
    pub fn of_verdict<'a>(trial: Trial<'_, 'a>, verdict: &Verdict<'a>, supply: &Supply<'a>) -> Self {
        let (nodes, spec) = (trial.nodes(), trial.candidate.spec());
        let mut demand = Self::of_node_rules(trial);
        let mut closed: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for check in &verdict.checks {
            for blocker in &check.blockers {
                let Some(key) = blocker.topology_key(trial.candidate, &check.constraint) else { continue };
                closed
                    .entry(key)
                    .or_default()
                    .extend(nodes.node(blocker.resident.node).labels.get(key).map(|own| &**own));
            }
            match check.constraint {
                Constraint::Spread(position) => {
                    let key = &spec.spread[position].topology_key;
                    let full = nodes.topology(key).domains.iter().filter(|domain| !domain.intersects(&check.passes));
                    closed.entry(key).or_default().extend(full.map(|domain| domain.value));
                }
                Constraint::PodAffinity => {
                    for key in spec.affinity.pod_required.iter().map(|term| &term.topology_key) {
                        demand =
                            demand.within(key, nodes.topology(key).domains_among(&check.passes).map(|own| own.value));
                    }
                }
                Constraint::Claim { .. } | Constraint::NodeName(_) => demand = demand.with_any_of(&[]),
                _ => {}
            }
        }
        closed.remove(HOSTNAME);
        closed.iter().fold(demand, |demand, (key, closed)| {
            demand.within(key, supply.known_values(trial.engine, key).into_iter().filter(|own| !closed.contains(own)))
        })
    }

    pub fn within<'v>(self, key: &str, values: impl IntoIterator<Item = &'v str>) -> Self {
        self.with(Requirement::new(key, Operator::In, &values.into_iter().collect::<Vec<_>>()))
    }

    pub fn with(mut self, requirement: Requirement) -> Self {
        self.fixed.push(requirement);
        self
    }

    pub fn with_any_of(mut self, terms: &[NodeSelectorTerm]) -> Self {
        let can_match = |term: &&NodeSelectorTerm| {
            !node_affinity::is_empty(term) && term.expressions.iter().all(Requirement::is_valid)
        };
        self.choices
            .push(terms.iter().filter(can_match).map(|term| [&*term.expressions, &term.fields].concat()).collect());
        self
    }

    fn is_met_by_pool(&self, pool: &NodePool) -> bool {
        let mut stated: Vec<_> = equalities(&pool.labels).chain(pool.requirements.iter().cloned()).collect();
        stated.push(Requirement::new(NODE_POOL_LABEL, Operator::In, &[&pool.name]));
        self.is_met_by(|key| {
            let on_key: Vec<_> = stated.iter().filter(|own| own.key == key).cloned().collect();
            let is_open = !on_key.is_empty() || PROVIDED_LABELS.iter().any(|prefix| key.starts_with(prefix));
            if is_open { on_key } else { vec![Requirement::new(key, Operator::DoesNotExist, &[])] }
        })
    }

    fn is_met_by_copy_of(&self, node: &Node) -> bool {
        self.is_met_by(|key| match node.labels.get(key) {
            Some(value) => vec![Requirement::new(key, Operator::In, &[value])],
            None => vec![Requirement::new(key, Operator::DoesNotExist, &[])],
        })
    }

    /// `known` says what holds for one label of the new node.
    fn is_met_by(&self, known: impl Fn(&str) -> Vec<Requirement>) -> bool {
        let asked = self.fixed.iter().chain(self.choices.iter().flatten().flatten());
        let keys: BTreeSet<_> = asked.map(|requirement| requirement.key.as_str()).collect();
        let facts = keys.into_iter().flat_map(|key| match key {
            HOSTNAME | NAME_FIELD => vec![Requirement::new(key, Operator::In, &[NEW_NODE])],
            _ => known(key),
        });
        satisfiable_with_choices(facts.chain(self.fixed.iter().cloned()).collect(), &self.choices)
    }
}
