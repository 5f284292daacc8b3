//! Where the scheduler may put a Pending member at one moment of a play, and whether it surely will.

use std::{borrow::Cow, rc::Rc};

use super::{
    capacity::{Rivals, Taken},
    play::{Play, SettledRoom},
    profile::Profile,
    room,
};
use crate::analysis::placement::{Assume, NodeSet};

/// Fewer nodes than this are quicker to go through than to remember.
const MANY_NODES: usize = 128;

/// Where the scheduler may put a Pending pod.
#[derive(Clone)]
pub(super) struct Prospect {
    pub nodes: NodeSet,
    /// It gets one of them whatever the other cohorts do.
    pub is_certain: bool,
    /// It may have to preempt.
    pub may_preempt: bool,
}

impl<'a> Play<'_, 'a> {
    /// The nodes that all rules but those on resources leave to the profile now.
    pub fn open_to(&self, profile: &Profile<'a>, preempting: bool) -> NodeSet {
        let mut nodes = NodeSet::clone(&self.room.target(profile));
        if let Some(out) = self.node_out().filter(|_| !profile.ignores_cordons) {
            nodes.set(out, false);
        }
        if !self.has_rules || nodes.is_empty() {
            return nodes;
        }
        let trial = self.overlay.trial(&profile.candidate, Assume { preempting, ..Assume::NOW });
        nodes.and(&trial.judge_by_pods().feasible())
    }

    pub fn prospect(&self, position: usize) -> Prospect {
        let (member, profile) = (&self.members[position], &*self.members[position].profile);
        let open = self.open_to(profile, false);
        // The scheduler has refused a waiting pod before, perhaps for a reason that is not modelled.
        let is_trusted = member.home.is_some() || member.pod.status.unscheduled.is_none();
        if self.variation.has_room {
            return Prospect { is_certain: !open.is_empty(), nodes: open, may_preempt: false };
        }
        if self.has_room_on_returned_node(position, &open) || self.keeps_room(position, &open, i32::MIN, 0) {
            let nodes = self.with_room_at_best(profile, open);
            return Prospect { is_certain: is_trusted && !nodes.is_empty(), nodes, may_preempt: false };
        }
        if !self.room.simulator.can_preempt(profile) {
            return Prospect { nodes: self.with_room_at_best(profile, open), is_certain: false, may_preempt: false };
        }
        let open = if self.has_rules { open.or(&self.open_to(profile, true)) } else { open };
        let is_certain = is_trusted && self.keeps_room(position, &open, profile.candidate.priority(), 0);
        let nodes = self.with_room_at_best(profile, open);
        Prospect { may_preempt: !nodes.is_empty(), is_certain: is_certain && !nodes.is_empty(), nodes }
    }

    /// All that waits after a node's turn came from that node, and so fits on it again unless older pods get there first.
    fn has_room_on_returned_node(&self, position: usize, open: &NodeSet) -> bool {
        let has_returned = !self.now.step.is_multiple_of(2) && self.members[position].home.is_some();
        let is_free =
            |node: usize| open.contains(node) && self.room.coveted.as_ref().is_none_or(|nodes| !nodes.contains(node));
        has_returned && is_free(self.room.scenario.order[self.now.step / 2])
    }

    /// Whether one of these nodes, less any `closed` of them, surely has room beside the pods of this priority and up.
    pub fn keeps_room(&self, position: usize, nodes: &NodeSet, least_priority: i32, closed: usize) -> bool {
        let (room, profile) = (self.room, &*self.members[position].profile);
        let are_many = nodes.len() >= MANY_NODES;
        if are_many
            && let Some(is_kept) = room.clearly_keeps_room(profile, nodes, least_priority, (closed, self.members.len()))
        {
            return is_kept;
        }
        let is_costly = self.is_exact && closed == 0 && self.members.len() > 1 && are_many;
        if is_costly && let Some(is_kept) = self.settled_room(profile, nodes, least_priority) {
            return is_kept;
        }
        let threatened = room.threatened(profile);
        // In a full cluster, each node's drain would else look at every other node.
        let nodes =
            room.roomy(&profile.request, least_priority).with(self.taken.keys().map(|&(node, _)| node)).and(nodes);
        let nodes = nodes.iter().filter(|&node| threatened.is_none_or(|threatened| !threatened.contains(node)));
        let (rivals, taken) = if self.is_exact {
            (self.outsiders(profile, least_priority), Cow::Borrowed(&self.taken))
        } else {
            let mut rivals = room.rivals(profile, least_priority);
            if room.competes(&self.members[position]) && self.variation.edited.is_none() {
                Rc::make_mut(&mut rivals).add(&profile.request, -1);
            }
            (rivals, Cow::Owned(Taken::new()))
        };
        room.simulator.capacity.keeps_room(
            &profile.request,
            nodes,
            (&room.free(least_priority), &taken),
            &rivals,
            closed,
        )
    }

    /// When a zone goes, a play asks about thousands of nodes again and again, and its few members seldom tip the answer.
    fn settled_room(&self, profile: &Profile, nodes: &NodeSet, least_priority: i32) -> Option<bool> {
        let (room, asked) = (self.room, (std::ptr::from_ref(profile).cast(), least_priority));
        // On the nodes that they leave, the members also give room back.
        if room.scenario.is_rolling() || room.preemption.is_some() || nodes.intersects(&room.scenario.nodes) {
            return None;
        }
        let mut known = self.settled_room.borrow_mut();
        let applies = |known: &&SettledRoom| {
            known.asked == asked
                && if known.is_kept { known.nodes.is_subset(nodes) } else { nodes.is_subset(&known.nodes) }
        };
        if let Some(known) = known.iter().find(applies) {
            return Some(known.is_kept);
        }
        let (free, rivals) = (room.free(least_priority), self.outsiders(profile, least_priority));
        let keeps = |closed| {
            room.simulator.capacity.keeps_room(&profile.request, nodes.iter(), (&free, &Taken::new()), &rivals, closed)
        };
        let is_kept = keeps(self.members.len());
        if !is_kept && keeps(0) {
            return None;
        }
        known.push(SettledRoom { asked, nodes: nodes.clone(), is_kept });
        Some(is_kept)
    }

    /// The profile's rivals from other cohorts.
    fn outsiders(&self, profile: &Profile, least_priority: i32) -> Rc<Rivals> {
        let without_members = || {
            let (mut rivals, target) = (self.room.rivals(profile, least_priority), self.room.target(profile));
            for member in self.members.iter().filter(|member| member.pod.priority() >= least_priority) {
                // The room knows the pods as they were scanned, and not as a fix would edit them.
                let scanned = self.room.simulator.profile(member.workload, member.pod);
                if self.room.competes(member) && self.room.target(&scanned).intersects(&target) {
                    Rc::make_mut(&mut rivals).add(&scanned.request, -1);
                }
            }
            rivals
        };
        Rc::clone(
            self.outsiders.borrow_mut().entry((room::reach(profile), least_priority)).or_insert_with(without_members),
        )
    }

    /// Those of the nodes that have room if no other cohort takes any.
    fn with_room_at_best(&self, profile: &Profile, open: NodeSet) -> NodeSet {
        let (room, scenario) = (self.room, self.room.scenario);
        if open.is_empty() {
            return open;
        }
        let mut fitting = NodeSet::clone(&room.fitting_at_best(profile));
        if !scenario.is_rolling() {
            let free = room.simulator.capacity.free(room.simulator.engine, room.holders_at_best(profile));
            let changed = self.taken.keys().map(|&(node, _)| node);
            changed.for_each(|node| fitting.set(node, profile.request.fits(node, &free, &self.taken)));
        }
        // Other cohorts leave the chosen nodes, and a preemption may free more than it needs.
        fitting = match scenario.is_rolling() {
            true => fitting.with(scenario.order[..=self.now.step / 2].iter().copied()),
            false => fitting.or(&scenario.nodes),
        };
        open.and(&room.threatened(profile).into_iter().fold(fitting, NodeSet::or))
    }
}
