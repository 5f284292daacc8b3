//! Required pod affinity and anti-affinity, the candidate's own and that of pods already placed.

use std::{borrow::Cow, collections::BTreeMap, ops::RangeInclusive};

use crate::{
    analysis::cluster::Workload,
    analysis::placement::{
        Assume, Blocker, Candidate, Constraint, Engine, Group, NodeSet, Presence, Resident, Step, Trial, Verdict,
        pod_index::namespaces_of,
    },
    model::{Input, LabelSelector, Labels, PodAffinityTerm},
};

/// These releases also test an incoming pod's `namespaceSelector` against no labels at all
/// (kubernetes#141526), so a purely negative one selects every namespace.
const LAX_NAMESPACE_SELECTORS: RangeInclusive<u32> = 34..=36;

/// The pods that one term is about.
pub struct Targets<'t, 'a> {
    engine: &'t Engine<'a>,
    pub term: &'t PodAffinityTerm,
    selector: Option<Cow<'t, LabelSelector>>,
    home: &'a str,
    every_namespace: bool,
}

impl<'t, 'a> Targets<'t, 'a> {
    pub fn of(engine: &'t Engine<'a>, candidate: &Candidate<'a>, term: &'t PodAffinityTerm) -> Self {
        let is_lax = LAX_NAMESPACE_SELECTORS.contains(&engine.minor_version);
        let selects_all =
            |selector: &LabelSelector| selector.is_empty() || (is_lax && selector.matches(&Labels::default()));
        let every_namespace = term.namespace_selector.as_ref().is_some_and(selects_all);
        Self { engine, term, selector: candidate.selector_of(term), home: candidate.namespace(), every_namespace }
    }

    fn of_placed(engine: &'t Engine<'a>, placed: &Candidate<'a>, term: &'t PodAffinityTerm) -> Self {
        Self { every_namespace: false, ..Self::of(engine, placed, term) }
    }

    pub(crate) fn of_resident(engine: &'t Engine<'a>, group: &Group<'a>, term: &'a PodAffinityTerm) -> Self {
        let selector = term.selector.as_ref().map(Cow::Borrowed);
        Self { engine, term, selector, home: group.namespace, every_namespace: false }
    }

    pub fn include(&self, namespace: &str, labels: &Labels) -> bool {
        self.reach(namespace) && self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    pub fn include_candidate(&self, candidate: &Candidate) -> bool {
        self.include(candidate.namespace(), candidate.labels())
    }

    pub fn reach(&self, namespace: &str) -> bool {
        let by_labels = |selector: &LabelSelector| match self.engine.cluster.namespace(namespace) {
            Some(known) => selector.matches(&known.labels),
            None => selector.matches(&Labels::from([("kubernetes.io/metadata.name".into(), namespace.into())])),
        };
        if self.is_local() {
            return namespace == self.home;
        }
        self.every_namespace
            || self.term.namespaces.iter().any(|listed| listed == namespace)
            || self.term.namespace_selector.as_ref().is_some_and(by_labels)
    }

    pub fn is_local(&self) -> bool {
        self.term.namespaces.is_empty() && self.term.namespace_selector.is_none()
    }

    pub fn groups(&self) -> Vec<&'t Group<'a>> {
        let Some(selector) = &self.selector else { return Vec::new() };
        let namespaces = namespaces_of(self.term, self.home).into_iter();
        let groups = namespaces.flat_map(|namespace| self.engine.pods.matching(selector, namespace));
        groups.filter(|group| self.reach(group.namespace)).collect()
    }

    /// The active workloads whose next pod the term selects, whether or not they have pods.
    pub fn workloads(&self) -> impl Iterator<Item = &'a Workload<'a>> {
        let mut near = Vec::new();
        if let Some(selector) = &self.selector {
            for namespace in namespaces_of(self.term, self.home) {
                near.extend(self.engine.workloads.near(selector, namespace));
            }
        }
        near.retain(|workload| self.include(&workload.id.namespace, &workload.next_pod.labels) && workload.is_active());
        near.into_iter()
    }

    /// Whether the scan saw every pod that the term can select.
    pub fn were_scanned(&self) -> bool {
        let coverage = self.engine.cluster.coverage();
        let saw = |namespace: &str| coverage.covers(Input::Pods, namespace) && !coverage.may_have_skipped(namespace);
        match &self.term.namespace_selector {
            Some(_) => coverage.covers_everywhere(Input::Pods) && !self.lack_namespace_labels(),
            None if self.is_local() => saw(self.home),
            None => self.term.namespaces.iter().all(|namespace| saw(namespace)),
        }
    }

    fn lack_namespace_labels(&self) -> bool {
        self.term.namespace_selector.as_ref().is_some_and(|selector| !selector.is_empty())
            && !self.engine.cluster.coverage().covers_everywhere(Input::Namespaces)
    }
}

/// A node that holds a pod which a term is about, and for which nodes' verdicts that pod counts.
type Occupant = (usize, Presence);

pub(super) fn filter<'a>(trial: Trial<'_, 'a>, verdict: &mut Verdict<'a>) {
    attraction(trial, verdict);
    for (position, term) in trial.candidate.spec().affinity.anti_required.iter().enumerate() {
        let targets = Targets::of(trial.engine, trial.candidate, term);
        note_unknown_namespaces(&targets, Step::AntiAffinity, verdict);
        let mut groups = targets.groups();
        let mut in_bulk = trial.nodes().none();
        groups.retain(|group| !(verdict.is_terse && add_hosts(trial, group, &term.topology_key, &mut in_bulk)));
        let residents = present(trial, &groups, &term.topology_key);
        let mut occupants = occupants(trial, &residents);
        occupants.extend(placed(trial, |pod| targets.include_candidate(pod)));
        let passes = domains_of(trial, &term.topology_key, &occupants).or(&in_bulk).inverted();
        let named = residents.into_iter().filter(|_| !verdict.is_terse);
        let blockers = named.map(|resident| Blocker { resident, term: None }).collect();
        verdict.add_with_blockers(Constraint::AntiAffinity(position), passes, blockers);
    }
    repulsion(trial, verdict);
}

fn attraction<'a>(trial: Trial<'_, 'a>, verdict: &mut Verdict<'a>) {
    let (nodes, candidate) = (trial.nodes(), trial.candidate);
    let terms = &candidate.spec().affinity.pod_required;
    let all_targets: Vec<_> = terms.iter().map(|term| Targets::of(trial.engine, candidate, term)).collect();
    let Some(first) = all_targets.first() else { return };
    let is_partner = |pod: &Candidate| all_targets.iter().all(|targets| targets.include_candidate(pod));
    let mut partners = first.groups();
    partners.retain(|group| all_targets.iter().all(|targets| targets.include(group.namespace, &group.template.labels)));
    // A partner that will end one day still attracts; one that is only nominated does not yet.
    let trial = Trial { assume: Assume { settled: false, ..trial.assume }, ..trial };
    let (mut near_partners, mut with_keys, mut is_first) = (nodes.all(), nodes.all(), true);
    for targets in &all_targets {
        let key = &targets.term.topology_key;
        let keyed = &nodes.topology(key).nodes;
        let mut occupants = occupants(trial, &present(trial, &partners, key));
        occupants.extend(placed(trial, is_partner));
        occupants.retain(|&(node, presence)| presence != Presence::OnlyForItsNode && keyed.contains(node));
        is_first &= occupants.is_empty();
        near_partners = near_partners.and(&domains_of(trial, key, &occupants));
        with_keys = with_keys.and(keyed);
        note_unknown_namespaces(targets, Step::PodAffinity, verdict);
        if !targets.were_scanned() {
            verdict.doubtful.push(Step::PodAffinity);
        }
    }
    let may_be_first = is_first && is_partner(candidate);
    verdict.add(Constraint::PodAffinity, if may_be_first { with_keys } else { near_partners });
}

/// Symmetry: a placed pod's anti-affinity also keeps newcomers away from it.
fn repulsion<'a>(trial: Trial<'_, 'a>, verdict: &mut Verdict<'a>) {
    let (engine, candidate) = (trial.engine, trial.candidate);
    let mut by_key: BTreeMap<&str, Vec<Occupant>> = BTreeMap::new();
    let mut blockers = Vec::new();
    let mut in_bulk = engine.nodes.none();
    for (group, term) in engine.pods.anti_terms_near(candidate.namespace(), candidate.labels()) {
        let targets = Targets::of_resident(engine, group, term);
        if targets.selector.as_ref().is_some_and(|selector| selector.matches(candidate.labels())) {
            note_unknown_namespaces(&targets, Step::AntiAffinity, verdict);
        }
        if targets.include_candidate(candidate)
            && !(verdict.is_terse && add_hosts(trial, group, &term.topology_key, &mut in_bulk))
        {
            let residents = present(trial, &[group], &term.topology_key);
            blockers.extend(
                residents.iter().filter(|_| !verdict.is_terse).map(|&resident| Blocker { resident, term: Some(term) }),
            );
            by_key.entry(&term.topology_key).or_default().extend(occupants(trial, &residents));
        }
    }
    for (arrivals, presence) in trial.arrivals() {
        for term in &arrivals.candidate.spec().affinity.anti_required {
            if Targets::of_placed(engine, &arrivals.candidate, term).include_candidate(candidate) {
                by_key.entry(&term.topology_key).or_default().extend(arrivals.nodes().map(|node| (node, presence)));
            }
        }
    }
    let closed = by_key.iter().fold(in_bulk, |closed, (key, occupants)| closed.or(&domains_of(trial, key, occupants)));
    verdict.add_with_blockers(Constraint::Repelled, closed.inverted(), blockers);
}

/// Adds the nodes that a large group closes by a key that tells all nodes apart. False if that does not apply.
fn add_hosts<'a>(trial: Trial<'_, 'a>, group: &Group<'a>, key: &str, closed: &mut NodeSet) -> bool {
    let Some((crowd, changes)) = trial.crowd(group) else { return false };
    let topology = trial.nodes().topology(key);
    if topology.is_per_node {
        *closed = crowd.hosts_without(&changes.removed_pods).and(&topology.nodes).or(closed);
    }
    topology.is_per_node
}

/// The groups' pods that count in this trial and whose node has the key.
fn present<'a>(trial: Trial<'_, 'a>, groups: &[&Group<'a>], key: &str) -> Vec<Resident<'a>> {
    let keyed = &trial.nodes().topology(key).nodes;
    let residents = groups.iter().flat_map(|group| &group.residents).copied();
    residents.filter(|resident| keyed.contains(resident.node) && trial.presence(resident) != Presence::Absent).collect()
}

fn occupants(trial: Trial, residents: &[Resident]) -> Vec<Occupant> {
    residents.iter().map(|resident| (resident.node, trial.presence(resident))).collect()
}

/// Where an overlay has placed pods that pass the test.
fn placed(trial: Trial, counts: impl Fn(&Candidate) -> bool) -> Vec<Occupant> {
    let arrivals = trial.arrivals().filter(|(arrivals, _)| counts(&arrivals.candidate));
    arrivals.flat_map(|(arrivals, presence)| arrivals.nodes().map(move |node| (node, presence))).collect()
}

/// The nodes that, when they are judged, share a domain with one of these pods.
fn domains_of(trial: Trial, key: &str, occupants: &[Occupant]) -> NodeSet {
    let (nodes, topology) = (trial.nodes(), trial.nodes().topology(key));
    if topology.is_per_node {
        let stays = |&&(_, presence): &&Occupant| presence != Presence::ExceptForItsNode;
        return nodes.none().with(occupants.iter().filter(stays).map(|&(node, _)| node)).and(&topology.nodes);
    }
    // For each occupied domain, the node that holds all its pods, if they can be preempted there.
    let mut occupied: BTreeMap<usize, Option<usize>> = BTreeMap::new();
    let mut nominated = Vec::new();
    for &(node, presence) in occupants {
        let Some(domain) = topology.domain_of(node) else { continue };
        if presence == Presence::OnlyForItsNode {
            nominated.push(node);
            continue;
        }
        let clearable = (presence == Presence::ExceptForItsNode).then_some(node);
        let known = occupied.entry(domain).or_insert(clearable);
        *known = known.filter(|_| *known == clearable);
    }
    let mut closed = nodes.union(occupied.keys().map(|&domain| &topology.domains[domain]));
    occupied.values().flatten().for_each(|&cleared| closed.set(cleared, false));
    closed.with(nominated)
}

fn note_unknown_namespaces(targets: &Targets, step: Step, verdict: &mut Verdict) {
    if targets.lack_namespace_labels() {
        verdict.doubtful.push(step);
        verdict.caveat("The scan has no namespaces, so a `namespaceSelector` sees only their names.".to_owned());
    }
}
