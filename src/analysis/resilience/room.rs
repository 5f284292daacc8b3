//! The room that the nodes have in one scenario, and the displaced pods that compete for it.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use super::{
    capacity::{Amounts, Columns, Request, Rivals, Taken},
    cohort::Cohort,
    member::Member,
    profile::Profile,
    scenario::Scenario,
    simulator::Simulator,
};
use crate::analysis::{
    maps::HashMap,
    placement::{NodeSet, node_resources::Holders},
};

/// Identifies the nodes that a profile may use: its shared set, and whether it ignores cordons.
pub(super) type Reach = (*const NodeSet, bool);

/// By the nodes, and then by reach, least priority and request.
type ClearCases = HashMap<NodeSet, HashMap<(Reach, i32, Amounts), Option<bool>>>;

pub(super) struct Room<'s, 'a> {
    pub simulator: &'s Simulator<'s, 'a>,
    pub scenario: &'s Scenario,
    targets: RefCell<BTreeMap<Reach, Rc<NodeSet>>>,
    /// The displaced pods by reach and priority.
    demand: BTreeMap<(Reach, i32), (Rc<NodeSet>, Rivals)>,
    rivals: RefCell<BTreeMap<(Reach, i32), Rc<Rivals>>>,
    /// In a rolling drain, the pods that leave each chosen node, with their priorities.
    leavers: Vec<(usize, i32, Request)>,
    free: RefCell<BTreeMap<i32, Columns>>,
    pub clear_cases: RefCell<ClearCases>,
    /// In a rolling drain, the nodes that waiting pods may fill once they return empty.
    pub coveted: Option<NodeSet>,
    /// Where pods of lower priority than this may be preempted.
    pub preemption: Option<(i32, NodeSet)>,
}

impl<'s, 'a> Room<'s, 'a> {
    pub fn new(simulator: &'s Simulator<'s, 'a>, scenario: &'s Scenario, cohorts: &[Cohort<'a>]) -> Self {
        let mut room = Self {
            simulator,
            scenario,
            targets: RefCell::default(),
            demand: BTreeMap::new(),
            rivals: RefCell::default(),
            leavers: Vec::new(),
            free: RefCell::default(),
            clear_cases: RefCell::default(),
            coveted: None,
            preemption: None,
        };
        for member in cohorts.iter().flatten() {
            if room.competes(member) {
                room.add_rivals(&member.profile, 1);
            }
            if let Some(home) = member.home.filter(|_| scenario.is_rolling() && member.is_rival) {
                room.leavers.push((home, member.pod.priority(), member.profile.request.clone()));
            }
        }
        simulator.about_to_start.iter().for_each(|(profile, pods)| room.add_rivals(profile, *pods));
        if scenario.is_rolling() {
            room.add_pods_that_wait_for_room();
        }
        room
    }

    fn add_pods_that_wait_for_room(&mut self) {
        let simulator = self.simulator;
        for waiting in simulator.waiting.values().flatten() {
            let fitting = simulator.capacity.fitting(simulator.engine, Holders::BOUND, &waiting.profile.request);
            let coveted = NodeSet::clone(&self.target(&waiting.profile)).and(&self.scenario.nodes).without(&fitting);
            if !coveted.is_empty() {
                self.add_rivals(&waiting.profile, waiting.pods.len() as i64);
                self.coveted = Some(self.coveted.iter().fold(coveted, NodeSet::or));
            }
        }
    }

    /// A waiting pod that is too large for all the nodes takes room from nobody.
    pub fn competes(&self, member: &Member) -> bool {
        let could_fit = || self.fitting_at_best(&member.profile).intersects(&member.profile.allowed);
        member.is_rival && (member.home.is_some() || self.scenario.is_rolling() || could_fit())
    }

    pub fn add_rivals(&mut self, profile: &Profile, pods: i64) {
        let (target, capacity) = (self.target(profile), &self.simulator.capacity);
        if !target.is_empty() {
            let key = (reach(profile), profile.candidate.priority());
            self.demand.entry(key).or_insert_with(|| (target, capacity.no_rivals())).1.add(&profile.request, pods);
            self.rivals.get_mut().clear();
            self.clear_cases.get_mut().clear();
        }
    }

    /// The nodes that may take the pod by their labels, taints and cordons. In a rolling drain these
    /// include the chosen nodes, of which only one is out at a time.
    pub fn target(&self, profile: &Profile) -> Rc<NodeSet> {
        let narrow = || {
            let mut nodes = NodeSet::clone(&profile.allowed);
            if !profile.ignores_cordons {
                nodes = nodes.without(&self.simulator.engine.nodes.cordoned);
            }
            let avoids_chosen = self.scenario.is_outage() || !(profile.ignores_cordons || self.scenario.is_rolling());
            Rc::new(if avoids_chosen { nodes.without(&self.scenario.nodes) } else { nodes })
        };
        Rc::clone(self.targets.borrow_mut().entry(reach(profile)).or_insert_with(narrow))
    }

    /// The displaced pods of at least this priority that may go where the profile may, its own included.
    pub fn rivals(&self, profile: &Profile, least_priority: i32) -> Rc<Rivals> {
        let sum = || {
            let (target, mut all) = (self.target(profile), self.simulator.capacity.no_rivals());
            for ((_, priority), (nodes, rivals)) in &self.demand {
                if *priority >= least_priority && nodes.intersects(&target) {
                    all.add_share(rivals, 1.0);
                }
            }
            Rc::new(all)
        };
        Rc::clone(self.rivals.borrow_mut().entry((reach(profile), least_priority)).or_insert_with(sum))
    }

    /// Whether the pod has room if its nodes get no more than twice their share of each sort of rival.
    pub fn has_room_if_spread(&self, profile: &Profile) -> bool {
        let (target, capacity) = (self.target(profile), &self.simulator.capacity);
        let mut expected = capacity.no_rivals();
        for (nodes, rivals) in self.demand.values() {
            let share = NodeSet::clone(nodes).and(&target).len() as f64 / nodes.len() as f64;
            expected.add_share(rivals, (2.0 * share).min(1.0));
        }
        capacity.keeps_room(&profile.request, target.iter(), (&self.free(i32::MIN), &Taken::new()), &expected, 0)
    }

    /// What the nodes have left beside the pods of at least this priority that stay.
    pub fn free(&self, least_priority: i32) -> Columns {
        let sum = || {
            let scanned = self.simulator.capacity.free(self.simulator.engine, holders_from(least_priority));
            if self.leavers.is_empty() {
                return scanned;
            }
            let mut free: Vec<_> = scanned.iter().map(|column| column.to_vec()).collect();
            for (node, _, request) in self.leavers.iter().filter(|(_, priority, _)| *priority >= least_priority) {
                for &(resource, units) in &request.amounts {
                    free[resource][*node] = free[resource][*node].saturating_add(units);
                }
            }
            free.into_iter().map(Into::into).collect()
        };
        Rc::clone(self.free.borrow_mut().entry(least_priority).or_insert_with(sum))
    }

    /// The nodes on which [`Self::free`] may be enough for the request.
    pub fn roomy(&self, request: &Request, least_priority: i32) -> NodeSet {
        let scanned = self.simulator.capacity.fitting(self.simulator.engine, holders_from(least_priority), request);
        NodeSet::clone(&scanned).or(&self.scenario.nodes)
    }

    /// The pods that hold their room even if all goes well for this one: it preempts what it can, and
    /// pods that run to completion end.
    pub fn holders_at_best(&self, profile: &Profile) -> Holders {
        let least_priority = if self.simulator.can_preempt(profile) { profile.candidate.priority() } else { i32::MIN };
        Holders::Some { lasting_only: true, least_priority, nominees_from: None }
    }

    pub fn fitting_at_best(&self, profile: &Profile) -> Rc<NodeSet> {
        self.simulator.capacity.fitting(self.simulator.engine, self.holders_at_best(profile), &profile.request)
    }

    /// The nodes from which a pod of higher priority may push this one.
    pub fn threatened(&self, profile: &Profile) -> Option<&NodeSet> {
        let (priority, nodes) = self.preemption.as_ref()?;
        (profile.candidate.priority() < *priority).then_some(nodes)
    }
}

pub(super) fn reach(profile: &Profile) -> Reach {
    (Rc::as_ptr(&profile.allowed), profile.ignores_cordons)
}

fn holders_from(least_priority: i32) -> Holders {
    Holders::Some { lasting_only: false, least_priority, nominees_from: Some(least_priority) }
}
