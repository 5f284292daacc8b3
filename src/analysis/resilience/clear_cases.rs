//! Answers about room that are so clear that they hold for every small cohort.
//!
//! When a zone goes, thousands of workloads ask about thousands of nodes, and most ask for the same amounts.

use super::{
    capacity::{Rivals, Taken},
    profile::Profile,
    room::{self, Room},
};
use crate::analysis::placement::NodeSet;

/// With fewer rivals, the first few nodes settle whether a pod has room.
const MANY_RIVALS: i64 = 256;
/// A clear yes stands without this many of the nodes, and a clear no without this many of the rivals.
const MARGIN: usize = 16;
/// Bounds the memory that the answers take.
const MOST_NODE_SETS: usize = 1024;

impl Room<'_, '_> {
    /// Whether these nodes, less any `closed` of them, keep room for a pod of a cohort of so many `members`, wherever
    /// those go. `None` if that takes a closer look.
    pub fn clearly_keeps_room(
        &self,
        profile: &Profile,
        nodes: &NodeSet,
        least_priority: i32,
        (closed, members): (usize, usize),
    ) -> Option<bool> {
        let rivals = self.rivals(profile, least_priority);
        // Where a member lands, it at worst closes the node.
        let closed = closed + members;
        if rivals.pods() < MANY_RIVALS || closed > MARGIN || self.preemption.is_some() {
            return None;
        }
        // Anti-affinity closes a few nodes, and other ones for each workload.
        let target = self.target(profile);
        let is_nearly_all = nodes.is_subset(&target) && target.len() - nodes.len() + closed <= MARGIN;
        let nodes = if is_nearly_all { &*target } else { nodes };
        let mut known = self.clear_cases.borrow_mut();
        if known.len() >= MOST_NODE_SETS {
            known.clear();
        }
        let answers = known.entry(nodes.clone()).or_default();
        let asked = (room::reach(profile), least_priority, profile.request.amounts.clone());
        *answers.entry(asked).or_insert_with(|| self.judge_with_margin(profile, nodes, least_priority, &rivals))
    }

    fn judge_with_margin(&self, profile: &Profile, nodes: &NodeSet, least_priority: i32, all: &Rivals) -> Option<bool> {
        let (capacity, request, free) = (&self.simulator.capacity, &profile.request, self.free(least_priority));
        let roomy = self.roomy(request, least_priority).and(nodes);
        let keeps = |rivals, closed| capacity.keeps_room(request, roomy.iter(), (&free, &Taken::new()), rivals, closed);
        if keeps(all, MARGIN) {
            return Some(true);
        }
        // On the nodes that they leave, the members give room back.
        let fewer = capacity.without_largest(all, MARGIN as i64);
        (!nodes.intersects(&self.scenario.nodes) && !keeps(&fewer, 0)).then_some(false)
    }
}
