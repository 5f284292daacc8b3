//! What the replacement of a pod asks of a node. It is worked out once for all pods that share a template.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use super::capacity::{Capacity, Request};
use crate::{
    analysis::maps::{HashMap, HashSet},
    analysis::placement::{
        Assume, Candidate, ClaimFault, Constraint, Engine, Group, NodeSet,
        describe::quoted,
        filters::{cordon, host_ports, pod_affinity::Targets, resources, spread},
    },
    model::{Input, Pod},
};

/// Schedulers that are kube-scheduler with other scores.
const SCORING_PROFILES: [&str; 1] = ["gke.io/optimize-utilization-scheduler"];

pub(super) struct Profile<'a> {
    pub candidate: Candidate<'a>,
    /// The `nodeName` of its template, which skips the scheduler, and with it the cordon.
    pub pinned_to: Option<String>,
    /// The nodes that its selectors, tolerations, volumes and size allow, cordoned or not.
    /// Equal sets share one allocation.
    pub allowed: Rc<NodeSet>,
    pub ignores_cordons: bool,
    pub request: Request,
    pub rules: PodRules,
    /// The positions of other workloads whose pods its rules are about, or whose rules are about it.
    pub peers: Vec<usize>,
    pub unmodelled: Option<Box<Unmodelled>>,
}

/// How far its place depends on where other pods are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PodRules {
    None,
    /// Anti-affinity by host, or host ports: another pod closes one node to it at most.
    Exclusive,
    /// Affinity, spread, anti-affinity over wider domains, or a claim that only one pod may use.
    Wider,
}

/// Something that bears on its place and that the engine cannot judge.
pub(super) struct Unmodelled {
    pub sentence: String,
    /// It could also get a node where the engine finds none.
    pub may_help: bool,
}

#[derive(Default)]
pub(super) struct Profiles<'a> {
    /// By workload, and by the address of the template, or of the pod if it has claims of its own.
    known: RefCell<HashMap<(usize, *const ()), Rc<Profile<'a>>>>,
    node_sets: RefCell<HashSet<Rc<NodeSet>>>,
}

impl<'a> Profiles<'a> {
    pub fn of(&self, engine: &Engine<'a>, capacity: &Capacity, workload: usize, pod: &'a Pod) -> Rc<Profile<'a>> {
        let mut known = self.known.borrow_mut();
        let address =
            if pod.own.claims.is_empty() { Arc::as_ptr(&pod.template).cast() } else { std::ptr::from_ref(pod).cast() };
        let pinned_to = &engine.cluster.workloads[workload].next_pod.spec.node_name;
        let make = || Rc::new(self.make(engine, capacity, pinned_to.clone(), replacement(pod)));
        Rc::clone(known.entry((workload, address)).or_insert_with(make))
    }

    /// Those of pods with claims of their own are as many as the pods.
    pub fn forget_those_with_claims(&self) {
        let mut known = self.known.borrow_mut();
        known.retain(|_, profile| profile.candidate.claims.is_empty());
        known.shrink_to_fit();
    }

    pub fn make(
        &self,
        engine: &Engine<'a>,
        capacity: &Capacity,
        pinned_to: Option<String>,
        candidate: Candidate<'a>,
    ) -> Profile<'a> {
        let trial = engine.trial(&candidate, Assume { room: true, ..Assume::NOW });
        let allowed = match &pinned_to {
            Some(node) => engine.nodes.named(node),
            None => {
                let verdict = trial.judge_by_nodes();
                let lasts =
                    |constraint: &Constraint| !matches!(constraint, Constraint::Claim { fault: ClaimFault::InUse, .. });
                verdict.passing(verdict.checks.iter().filter(|check| lasts(&check.constraint)))
            }
        };
        let ignores_cordons = pinned_to.is_some() || cordon::is_tolerated(trial);
        let (rules, peers) =
            if pinned_to.is_some() { (PodRules::None, Vec::new()) } else { pod_rules(engine, &candidate) };
        Profile {
            pinned_to,
            allowed: self.share(allowed),
            ignores_cordons,
            request: capacity.request(&resources::wanted(candidate.spec())),
            rules,
            peers,
            unmodelled: unmodelled(engine, capacity, &candidate).map(Box::new),
            candidate,
        }
    }

    fn share(&self, nodes: NodeSet) -> Rc<NodeSet> {
        let mut known = self.node_sets.borrow_mut();
        known.get(&nodes).cloned().unwrap_or_else(|| {
            let shared = Rc::new(nodes);
            known.insert(Rc::clone(&shared));
            shared
        })
    }
}

/// The pod that its controller makes in its stead. Admission will add to it what it added to this one.
pub(super) fn replacement(pod: &Pod) -> Candidate<'_> {
    let mut candidate = Candidate::of_pod(pod);
    candidate.pod = None;
    // Its ephemeral volumes are made anew.
    candidate.claims.truncate(pod.volume_claims().len());
    candidate
}

fn pod_rules<'a>(engine: &Engine<'a>, candidate: &Candidate<'a>) -> (PodRules, Vec<usize>) {
    let spec = candidate.spec();
    let by_key = |key: &str| if engine.nodes.topology(key).is_per_node { PodRules::Exclusive } else { PodRules::Wider };
    let mut rules = PodRules::None;
    let mut groups: Vec<&Group> = Vec::new();
    for term in &spec.affinity.anti_required {
        rules = rules.max(by_key(&term.topology_key));
        groups.extend(Targets::of(engine, candidate, term).groups());
    }
    for (group, term) in engine.pods.anti_terms_near(candidate.namespace(), candidate.labels()) {
        if Targets::of_resident(engine, group, term).include_candidate(candidate) {
            rules = rules.max(by_key(&term.topology_key));
            groups.push(group);
        }
    }
    for port in host_ports::of_spec(engine, spec) {
        rules = rules.max(PodRules::Exclusive);
        groups.extend(engine.pods.using_host_port(port.port));
    }
    for term in &spec.affinity.pod_required {
        rules = PodRules::Wider;
        groups.extend(Targets::of(engine, candidate, term).groups());
    }
    for constraint in spec.spread.iter().filter(|constraint| spread::is_hard(constraint)) {
        rules = PodRules::Wider;
        if let Some(selector) = candidate.spread_selector(constraint) {
            groups.extend(engine.pods.matching(&selector, Some(candidate.namespace())));
        }
    }
    let mut others: Vec<_> = groups.into_iter().map(|group| group.workload).collect();
    for claim in candidate.claims.iter().filter_map(|name| engine.storage.claim(candidate.namespace(), name)) {
        if claim.single_pod {
            rules = PodRules::Wider;
            others.extend(engine.storage.sole_users(claim).iter().map(|pod| &*pod.workload));
        }
    }
    others.dedup();
    let position = |id| engine.cluster.workloads.binary_search_by(|workload| workload.id.cmp(id)).ok();
    let mut peers: Vec<_> = others.into_iter().filter(|id| *id != candidate.workload).filter_map(position).collect();
    peers.sort_unstable();
    peers.dedup();
    (rules, peers)
}

fn unmodelled(engine: &Engine, capacity: &Capacity, candidate: &Candidate) -> Option<Unmodelled> {
    let (spec, namespace) = (candidate.spec(), candidate.namespace());
    let hindrance = |sentence| Some(Unmodelled { sentence, may_help: false });
    if let Some(scheduler) = spec.scheduler.as_ref().filter(|name| !SCORING_PROFILES.contains(&name.as_str())) {
        let sentence =
            format!("Its pods are placed by `{scheduler}`, which may follow other rules than kube-scheduler.");
        return Some(Unmodelled { sentence, may_help: true });
    }
    let coverage = engine.cluster.coverage();
    if !spec.affinity.pod_required.is_empty() && !coverage.covers_everywhere(Input::Pods) {
        let sentence = "Its pod affinity may be met by pods outside the scanned namespaces.".to_owned();
        return Some(Unmodelled { sentence, may_help: true });
    }
    let terms = || spec.affinity.pod_required.iter().chain(&spec.affinity.anti_required);
    let selects_namespaces = terms().any(|term| term.namespace_selector.as_ref().is_some_and(|by| !by.is_empty()));
    if selects_namespaces && !coverage.covers_everywhere(Input::Namespaces) {
        let sentence = "Its rules select namespaces by their labels, and the scan has no namespaces.".to_owned();
        return Some(Unmodelled { sentence, may_help: true });
    }
    let wanted = resources::wanted(spec);
    let is_unlisted =
        |name: &&str| name.contains('/') && capacity.resources.iter().all(|listed| listed.as_str() != *name);
    if let Some(name) = wanted.iter().map(|(name, _)| name).find(is_unlisted) {
        let sentence = format!("No node lists `{name}`. It may come from device claims, which are not modelled.");
        return Some(Unmodelled { sentence, may_help: true });
    }
    if !spec.device_claims.is_empty() {
        return hindrance(format!("Its device claims ({}) are not modelled.", quoted(&spec.device_claims)));
    }
    let unknown = candidate.claims.iter().find(|claim| engine.storage.volume_of(namespace, claim).is_none())?;
    hindrance(format!(
        "The scan has no volume for its claim `{unknown}`, so it is not known which nodes can attach it."
    ))
}
