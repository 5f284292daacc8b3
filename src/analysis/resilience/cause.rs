//! Why a workload did not move, read from the moment at which a play ended.

use std::ops::Range;

use super::{
    member::{self, Successor},
    play::{Play, Spot},
};
use crate::{
    analysis::placement::{Assume, Constraint, NodeSet, conflict::Conflict, describe},
    model::{InclusionPolicy, resilience::Outcome, text},
};

pub(super) struct Cause {
    pub sentences: Vec<String>,
    /// What a fix could change, the root first.
    pub obstacles: Vec<Obstacle>,
}

/// Each holds the position of the member that it concerns.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// Several budgets select it.
    Overlap(usize),
    /// With the budget's position.
    Budget(usize, usize),
    /// These rules together leave its successor no node.
    Rules(usize, Vec<Constraint>),
    Room(usize),
    /// Nothing makes its successor.
    NoSuccessor(usize),
}

/// The play must be at the moment that shows the outcome, and `siblings` are the workload's members.
pub(super) fn of(play: &Play, siblings: Range<usize>, outcome: Outcome) -> Cause {
    let mut cause = Cause { sentences: Vec::new(), obstacles: Vec::new() };
    let is_held = |at: &usize| play.turn_of(*at).is_some() && !play.may_go(*at);
    let held = siblings.clone().filter(is_held).min_by_key(|&at| !play.is_due(at));
    match held.filter(|_| outcome == Outcome::Blocked) {
        Some(position) => cause.add_refusal(play, position),
        None => cause.add_first_missing(play, siblings.collect()),
    }
    cause
}

impl Cause {
    fn add(&mut self, obstacle: Obstacle, sentence: String) {
        self.obstacles.push(obstacle);
        self.sentences.push(sentence);
    }

    fn add_refusal(&mut self, play: &Play, position: usize) {
        let budgets: Vec<_> = play.budgets_of(position).collect();
        let [(number, budget, healthy)] = budgets[..] else {
            let names = describe::quoted(budgets.iter().map(|(_, budget, _)| &budget.object.name));
            let sentence = format!(
                "The budgets {names} select the same pod, and the Eviction API refuses a pod that has more than one."
            );
            return self.add(Obstacle::Overlap(position), sentence);
        };
        let (title, desired) =
            (format!("The budget `{}` ({})", budget.object.name, budget.setting()), budget.desired());
        let needed = text::count(desired, "ready pod");
        if !budget.can_be_counted() {
            let why = match budget.unscalable_kind {
                Some(kind) => format!("it needs a number of replicas, and a {kind} has none"),
                None if budget.limit.needs_scale() => {
                    "it needs a number of replicas, and its pods have no controller".to_owned()
                }
                None => "it states no limit".to_owned(),
            };
            self.sentences.push(format!("{title} allows no eviction: {why}."));
        } else if healthy < budget.healthy {
            let allowed = text::count(budget.healthy - healthy, "pod");
            self.sentences
                .push(format!("{title} needs {needed}. It lets {allowed} go, and then waits for a ready replacement."));
            let is_awaited = |at: &usize| play.members[*at].budgets.contains(&number) && !play.is_ready(*at);
            self.add_first_missing(play, (0..play.members.len()).filter(is_awaited).collect());
        } else {
            self.sentences.push(format!("{title} needs {needed} and has {healthy}, so it allows no eviction."));
            if !play.is_ready(position) {
                let name = &play.members[position].pod.name;
                self.sentences.push(format!("Without `unhealthyPodEvictionPolicy: AlwaysAllow`, that holds even for `{name}`, which is not ready."));
            } else if let unready @ 1.. = budget.live_pods - healthy {
                let verb = if unready == 1 { "is" } else { "are" };
                self.sentences.push(format!("It also selects {} that {verb} not ready.", text::count(unready, "pod")));
            }
        }
        self.obstacles.push(Obstacle::Budget(position, number));
    }

    /// Tells of the member among these that has no working node, taking a cause before its consequences.
    fn add_first_missing(&mut self, play: &Play, among: Vec<usize>) {
        let is_missing = |at: &usize| {
            play.members[*at].home.is_some()
                && (play.node_of(*at).is_none() || (play.room.scenario.is_outage() && play.is_due(*at)))
        };
        let depth =
            |at: &usize| (play.members[*at].successor != Successor::Nobody, play.now.spots[*at] != Spot::Pending);
        let Some(position) = among.into_iter().filter(is_missing).min_by_key(depth) else { return };
        let (member, obstacle) = (&play.members[position], Obstacle::NoSuccessor(position));
        let name = &member.pod.name;
        match member.successor {
            _ if play.now.spots[position] == Spot::Pending => {
                self.sentences.push(format!("The replacement of `{name}` stays Pending."));
                self.add_why_pending(play, position);
            }
            Successor::Nobody => self.add(obstacle, format!("`{name}` has no controller, so nothing makes it again.")),
            Successor::NeverDeleted => {
                self.add(
                    obstacle,
                    format!("`{name}` tolerates an unreachable node without a time limit, so it is never replaced."),
                );
            }
            Successor::NameTaken => {
                let sentence = format!(
                    "`{name}` stays Terminating, and a StatefulSet does not replace it until its node returns or is removed."
                );
                self.add(obstacle, sentence);
            }
            Successor::InOrder { .. } | Successor::Prompt => {
                let (set, awaited) = (
                    &member.pod.workload.name,
                    play.awaited_ordinal(position).or(member::ordinal(member.pod)).unwrap_or(0),
                );
                self.add(obstacle, format!("The StatefulSet makes its pods in order, so `{name}` is not made again while `{set}-{awaited}` is not ready."));
            }
        }
    }

    fn add_why_pending(&mut self, play: &Play, position: usize) {
        let (scenario, member) = (play.room.scenario, &play.members[position]);
        let (nodes, candidate) = (&play.overlay.engine.nodes, &member.profile.candidate);
        if let Some(node) = &member.profile.pinned_to {
            let sentence = format!("Its template has `nodeName: {node}`, so it can run on no other node.");
            return self.add(Obstacle::Rules(position, vec![Constraint::NodeName(node.clone())]), sentence);
        }
        let trial = play.overlay.trial(candidate, Assume::NOW);
        let mut verdict = trial.judge();
        let out = if scenario.is_rolling() { nodes.none().with(play.node_out()) } else { scenario.nodes.clone() };
        let others = out.inverted();
        verdict.restrict_to(&others);
        if others.is_empty() {
            return self.add(Obstacle::Room(position), "No other node is left.".to_owned());
        }
        let Some(conflict) = Conflict::of(trial, &verdict) else {
            return self.add_contest(play, position, &verdict.feasible());
        };
        let culprit = &conflict.culprit.constraint;
        let is_by_pods =
            matches!(culprit, Constraint::AntiAffinity(_) | Constraint::Repelled | Constraint::HostPort(_));
        let sentence = match conflict.sentence() {
            _ if is_by_pods && conflict.blockers().is_empty() => {
                format!(
                    "Pods that moved before it took the last places that {} leaves.",
                    describe::rule(candidate, culprit)
                )
            }
            sentence => sentence
                .strip_prefix("No node ")
                .map_or_else(|| sentence.clone(), |rest| format!("No other node {rest}")),
        };
        self.sentences.push(sentence);
        let constraints: Vec<_> = conflict.checks().map(|check| check.constraint.clone()).collect();
        match culprit {
            Constraint::Free { .. } => self.obstacles.push(Obstacle::Room(position)),
            Constraint::Spread(at) => {
                let sentence = match candidate.spec().spread[*at].node_taints_policy {
                    Some(InclusionPolicy::Honor) if scenario.is_outage() || play.room.simulator.has_node_controller => {
                        None
                    }
                    Some(InclusionPolicy::Honor) => Some(
                        "No node of the scan has a kubelet, so no node controller is taken to taint cordoned nodes. \
                        Where one does, `nodeTaintsPolicy: Honor` leaves them out of the count.",
                    ),
                    _ if scenario.is_outage() => Some("A failed node still counts for topology spread."),
                    _ => Some("A cordoned node still counts for topology spread."),
                };
                self.sentences.extend(sentence.map(str::to_owned));
            }
            _ if is_by_pods && member.lingers => {
                self.sentences.push("A Terminating pod on a failed node still counts for anti-affinity.".to_owned());
            }
            _ => {}
        }
        self.obstacles.push(Obstacle::Rules(position, constraints));
    }

    fn add_contest(&mut self, play: &Play, position: usize, feasible: &NodeSet) {
        let names = describe::quoted(play.overlay.engine.nodes.names(feasible));
        self.add(
            Obstacle::Room(position),
            format!("It fits on {names}, but other displaced pods can take that room first."),
        );
        let profile = &play.members[position].profile;
        if !play.has_rules && play.room.has_room_if_spread(profile) {
            self.sentences.push("That is unlikely unless the scheduler sends them there by preference.".to_owned());
        }
    }
}
