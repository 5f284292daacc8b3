//! One cohort on an overlay: where its pods are, and what the Eviction API, the controllers and the
//! scheduler may do next. Every change can be undone, so that a search can try them all.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use super::{
    budgets::Budget,
    capacity::{Rivals, Taken},
    member::{self, Member, Successor},
    profile::PodRules,
    room::{Reach, Room},
    scenario::Scenario,
};
use crate::{
    analysis::placement::{Candidate, NodeSet, Overlay, Placed},
    model::Phase,
};

/// Where a member, or the pod that took its place, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Spot {
    Home,
    Moved(usize),
    /// On a node that is being drained. kubectl evicts only the pods that it found at the start.
    Back(usize),
    /// Deleted, with no successor so far.
    Absent,
    Pending,
}

/// A moment of a play.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Moment {
    /// Twice the turn of the nodes that are out, and one more once they have returned.
    pub step: usize,
    pub spots: Vec<Spot>,
    /// For each member, whether a node's turn ended without its eviction.
    pub refused: Vec<bool>,
}

impl Moment {
    pub fn first(scenario: &Scenario, members: &[Member]) -> Self {
        let spot = |member: &Member| if member.home.is_some() { Spot::Home } else { Spot::Pending };
        let turn = members.iter().filter_map(|member| scenario.turn_of(member.home?)).min().unwrap_or(0);
        Self { step: 2 * turn, spots: members.iter().map(spot).collect(), refused: vec![false; members.len()] }
    }
}

/// An answer about room that holds wherever the members go: if it is yes, for all sets that hold these nodes, and if
/// it is no, for all parts of them.
pub(super) struct SettledRoom {
    /// The profile, and the least priority that counts.
    pub asked: (*const (), i32),
    pub nodes: NodeSet,
    pub is_kept: bool,
}

/// What a fix would change. The default changes nothing.
#[derive(Clone, Default)]
pub(super) struct Variation<'a> {
    /// Budgets by position, as they would be. `None` for one that is deleted.
    pub budgets: BTreeMap<usize, Option<Budget<'a>>>,
    /// The workload whose members have edited profiles, with the node and the edited form of each of its other pods.
    pub edited: Option<(usize, Vec<(usize, Candidate<'a>)>)>,
    pub has_room: bool,
}

pub(super) struct Play<'p, 'a> {
    pub room: &'p Room<'p, 'a>,
    pub members: &'p [Member<'a>],
    pub variation: &'p Variation<'a>,
    pub overlay: Overlay<'p, 'a>,
    pub now: Moment,
    /// Each landing is played on its true node, so the members need not count as each other's rivals.
    pub is_exact: bool,
    /// Some member's place depends on where other pods are.
    pub has_rules: bool,
    /// Whether the overlay follows the members. It need not if no rule can see them.
    is_tracked: bool,
    placed: Vec<Option<Placed>>,
    pub taken: Taken,
    /// By budget, how many more pods are ready than in the scan.
    recovered: BTreeMap<usize, i64>,
    /// By workload, the lowest ordinal of a pod that stays and is not ready.
    unready_from: BTreeMap<usize, u32>,
    /// By reach and least priority, the rivals from other cohorts.
    pub outsiders: RefCell<BTreeMap<(Reach, i32), Rc<Rivals>>>,
    pub settled_room: RefCell<Vec<SettledRoom>>,
}

impl<'p, 'a> Play<'p, 'a> {
    /// With `tracks_all`, the overlay can also explain a moment.
    pub fn new(
        room: &'p Room<'p, 'a>,
        members: &'p [Member<'a>],
        variation: &'p Variation<'a>,
        tracks_all: bool,
    ) -> Self {
        let (simulator, scenario) = (room.simulator, room.scenario);
        let has_rules = members.iter().any(|member| member.profile.rules != PodRules::None);
        let mut play = Self {
            room,
            members,
            variation,
            overlay: Overlay::new(simulator.engine),
            now: Moment::first(scenario, members),
            is_exact: false,
            has_rules,
            is_tracked: tracks_all || has_rules,
            placed: vec![None; members.len()],
            taken: Taken::new(),
            recovered: BTreeMap::new(),
            unready_from: BTreeMap::new(),
            outsiders: RefCell::default(),
            settled_room: RefCell::default(),
        };
        for siblings in members.chunk_by(|a, b| a.workload == b.workload) {
            play.note_pods_that_stay(siblings);
        }
        if play.is_tracked {
            play.set_up_overlay();
        }
        play
    }

    fn note_pods_that_stay(&mut self, siblings: &[Member<'a>]) {
        let position = siblings[0].workload;
        let simulator = self.room.simulator;
        if self.is_tracked {
            for &pod in simulator.leaving.get(&position).into_iter().flatten() {
                self.overlay.remove(pod);
            }
        }
        let mut unready = simulator.unready_in_order.get(&position).into_iter().flatten();
        let first = unready.find(|(_, pod)| siblings.iter().all(|member| !std::ptr::eq(member.pod, *pod)));
        self.unready_from.extend(first.map(|(ordinal, _)| (position, *ordinal)));
    }

    fn set_up_overlay(&mut self) {
        let scenario = self.room.scenario;
        if !self.room.simulator.has_node_controller {
            self.overlay.leave_cordons_untainted();
        }
        if scenario.is_outage() {
            self.overlay.disconnect(&scenario.nodes);
        } else if scenario.is_rolling() {
            self.mark_cordon(true);
        } else {
            self.overlay.cordon(&scenario.nodes);
        }
        let Some((workload, staying)) = &self.variation.edited else { return };
        self.room.simulator.workload(*workload).live_pods().for_each(|pod| self.overlay.remove(pod));
        staying.iter().for_each(|(node, candidate)| _ = self.overlay.place(candidate, *node));
        for (position, member) in self.members.iter().enumerate().filter(|(_, member)| member.workload == *workload) {
            self.placed[position] = member.home.map(|home| self.overlay.place(&member.profile.candidate, home));
        }
    }

    /// The one node of a rolling drain that is out now.
    pub fn node_out(&self) -> Option<usize> {
        let scenario = self.room.scenario;
        scenario
            .order
            .get(self.now.step / 2)
            .copied()
            .filter(|_| scenario.is_rolling() && self.now.step.is_multiple_of(2))
    }

    fn mark_cordon(&mut self, is_cordoned: bool) {
        let nodes = &self.overlay.engine.nodes;
        let Some(node) = self.node_out().filter(|&node| self.is_tracked && !nodes.cordoned.contains(node)) else {
            return;
        };
        let node = nodes.none().with([node]);
        if is_cordoned { self.overlay.cordon(&node) } else { self.overlay.uncordon(&node) }
    }

    pub fn set_step(&mut self, step: usize) {
        self.mark_cordon(false);
        self.now.step = step;
        self.mark_cordon(true);
    }

    pub fn node_of(&self, position: usize) -> Option<usize> {
        match self.now.spots[position] {
            Spot::Home => self.members[position].home,
            Spot::Moved(node) | Spot::Back(node) => Some(node),
            Spot::Absent | Spot::Pending => None,
        }
    }

    pub fn is_ready(&self, position: usize) -> bool {
        match self.now.spots[position] {
            Spot::Home => self.members[position].pod.status.ready,
            Spot::Moved(_) | Spot::Back(_) => self.members[position].gets_ready,
            Spot::Absent | Spot::Pending => false,
        }
    }

    pub fn set(&mut self, position: usize, spot: Spot) {
        self.count(position, -1);
        self.now.spots[position] = spot;
        self.count(position, 1);
    }

    /// Enters the member at its present spot in all counts, or with the sign -1 takes it out of them.
    fn count(&mut self, position: usize, sign: i64) {
        let members = self.members;
        let (member, is_home) = (&members[position], self.now.spots[position] == Spot::Home);
        if self.is_ready(position) {
            member.budgets.iter().for_each(|&budget| *self.recovered.entry(budget).or_default() += sign);
        }
        let Some(node) = self.node_of(position) else { return };
        if !(is_home && member.lingers) {
            member.profile.request.take(node, sign, &mut self.taken);
        }
        let is_scanned = is_home && self.variation.edited.as_ref().is_none_or(|(edited, _)| *edited != member.workload);
        match (is_scanned, sign > 0) {
            _ if !self.is_tracked => {}
            (true, true) => self.overlay.restore(member.pod),
            (true, false) if member.lingers => self.overlay.terminate(member.pod),
            (true, false) => self.overlay.remove(member.pod),
            (false, true) => self.placed[position] = Some(self.overlay.place(&member.profile.candidate, node)),
            (false, false) => self.placed[position].take().into_iter().for_each(|placed| self.overlay.unplace(placed)),
        }
    }

    pub fn go_to(&mut self, moment: &Moment) {
        for (position, &spot) in moment.spots.iter().enumerate() {
            if self.now.spots[position] != spot {
                self.set(position, spot);
            }
        }
        self.set_step(moment.step);
        self.now.refused.clone_from(&moment.refused);
    }

    /// The turn at which the member's node is drained, if the member is to be evicted then.
    pub fn turn_of(&self, position: usize) -> Option<usize> {
        let is_back = matches!(self.now.spots[position], Spot::Back(_));
        self.room.scenario.turn_of(self.node_of(position).filter(|_| !is_back)?)
    }

    /// Whether it is on a node that is being drained, or that has failed.
    pub fn is_due(&self, position: usize) -> bool {
        self.turn_of(position).is_some_and(|turn| 2 * turn == self.now.step)
    }

    /// The budgets that select the member, each with its position and its present number of ready pods.
    pub fn budgets_of(&self, position: usize) -> impl Iterator<Item = (usize, &Budget<'a>, i64)> {
        self.members[position].budgets.iter().filter_map(|&number| {
            let scanned = &self.room.simulator.budgets.all[number];
            let budget = self.variation.budgets.get(&number).map_or(Some(scanned), Option::as_ref)?;
            Some((number, budget, budget.healthy + self.recovered.get(&number).copied().unwrap_or(0)))
        })
    }

    /// Whether the Eviction API, or in an outage the taint eviction controller, would delete it now.
    pub fn may_go(&self, position: usize) -> bool {
        let member = &self.members[position];
        let has_not_started =
            member.pod.status.phase == Phase::Pending && member.home.is_some() && !self.is_ready(position);
        let mut budgets = self.budgets_of(position);
        match (budgets.next(), budgets.next()) {
            _ if has_not_started => member.successor != Successor::NeverDeleted,
            (None, _) => member.successor != Successor::NeverDeleted,
            (Some((_, budget, healthy)), None) => budget.allows(self.is_ready(position), healthy),
            (Some(_), Some(_)) => false,
        }
    }

    pub fn evict(&mut self, position: usize) {
        let is_replaced = self.members[position].successor == Successor::Prompt;
        self.set(position, if is_replaced { Spot::Pending } else { Spot::Absent });
    }

    /// Whether its StatefulSet would now make the missing pod.
    pub fn may_be_made(&self, position: usize) -> bool {
        let is_in_order = matches!(self.members[position].successor, Successor::InOrder { .. });
        self.now.spots[position] == Spot::Absent && is_in_order && self.awaited_ordinal(position).is_none()
    }

    /// The first pod of its ordered StatefulSet that comes before it and is not ready.
    pub fn awaited_ordinal(&self, position: usize) -> Option<u32> {
        let Member { workload, successor: Successor::InOrder { ordinal }, .. } = self.members[position] else {
            return None;
        };
        let siblings = (0..self.members.len()).filter(|&other| self.members[other].workload == workload);
        let unready = siblings
            .filter(|&other| !self.is_ready(other))
            .filter_map(|other| member::ordinal(self.members[other].pod));
        unready.chain(self.unready_from.get(&workload).copied()).min().filter(|first| *first < ordinal)
    }

    pub fn land(&mut self, position: usize, node: usize) {
        let is_out = self.room.scenario.turn_of(node).is_some_and(|turn| 2 * turn == self.now.step);
        self.set(position, if is_out { Spot::Back(node) } else { Spot::Moved(node) });
    }
}
