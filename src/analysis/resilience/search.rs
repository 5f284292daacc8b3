//! Finds the ways in which a cohort's drain can end.
//!
//! Most cohorts are settled by a simple proof. For the rest, every order of evictions and every choice
//! of the scheduler is played. Where those are too many, the extreme orders and choices are played,
//! and then random ones.

use std::rc::Rc;

use super::{
    choices::Choices,
    member::{Member, Successor},
    play::{Moment, Play, Spot, Variation},
    profile::PodRules,
    prospect::Prospect,
    room::Room,
};
use crate::{
    analysis::{
        maps::{HashMap, HashSet},
        placement::NodeSet,
    },
    model::resilience::Outcome,
};

/// More members than this have too many orders to try.
const MOST_SEARCHED: usize = 10;
/// A play's cost grows with the square of the members that rules tie together.
const MOST_PLAYED: usize = 3000;
const MOST_RANDOM_PLAYS: usize = 40;
/// With this much effort a search is always begun, since budgets can make it short.
const AMPLE_EFFORT: usize = 100;

/// How one workload of a cohort can end.
#[derive(Default)]
pub(super) struct Endings {
    /// Each possible outcome, with a moment that shows it unless a proof did. Empty if nothing was played.
    pub outcomes: Vec<(Outcome, Option<Moment>)>,
    /// In some ending one of its displaced pods has a working node.
    pub may_return: bool,
    /// A moment of a rolling drain at which one of its pods waits for a node to return.
    pub waits: Option<Moment>,
    /// The nodes on which it may preempt.
    pub preempts_on: Option<NodeSet>,
}

/// The endings of each of the cohort's workloads, in their order. `effort` bounds the moments that are tried.
pub(super) fn endings<'a>(
    room: &Room<'_, 'a>,
    members: &[Member<'a>],
    variation: &Variation<'a>,
    effort: usize,
) -> Vec<Endings> {
    let workloads = members.chunk_by(|a, b| a.workload == b.workload).count();
    let endings = std::iter::repeat_with(Endings::default).take(workloads).collect();
    let play = Play::new(room, members, variation, false);
    let mut search =
        Search { play, endings, seen: HashSet::default(), sampled: HashMap::default(), effort, has_met_doubt: false };
    if search.prove() || (members.len() > MOST_PLAYED && search.play.has_rules) {
        return search.endings;
    }
    if members.len() == 1 && !room.scenario.is_rolling() {
        // One pod has no order to vary, and it ends alike on every node that takes it.
        search.play.is_exact = true;
        search.try_policy(Policy { order: vec![0], places_at_once: false, pick: Pick::Apart, is_unlucky: false });
        return search.endings;
    }
    let choices = Choices::new(&search.play);
    search.play.is_exact = choices.are_exact;
    if members.len() > MOST_SEARCHED
        || effort < effort_of_a_play(members).min(AMPLE_EFFORT)
        || !search.explore(&choices)
    {
        search.play.is_exact = !room.scenario.is_rolling();
        search.sample(effort);
    }
    search.endings
}

/// A search that may not even spend this much would only waste it.
fn effort_of_a_play(members: &[Member]) -> usize {
    4 * members.len().pow(2)
}

/// What tells one position of the play from another.
type State = (usize, Vec<(usize, Spot, bool)>);

struct Search<'p, 'a> {
    play: Play<'p, 'a>,
    endings: Vec<Endings>,
    seen: HashSet<State>,
    /// By step, member and all spots. The plays of a small cohort pass through the same moments.
    sampled: HashMap<(usize, usize, Vec<Spot>), Prospect>,
    effort: usize,
    /// Some pod might or might not have found room.
    has_met_doubt: bool,
}

/// How one play decides what is left to chance.
struct Policy {
    order: Vec<usize>,
    /// A successor is placed before the next eviction, and not after all that are allowed.
    places_at_once: bool,
    pick: Pick,
    /// Other cohorts take all the room that they can.
    is_unlucky: bool,
}

#[derive(Clone, Copy)]
enum Pick {
    /// Beside another member, and in a rolling drain on a node that is yet to be drained.
    Together,
    Apart,
    Random(u64),
}

impl Search<'_, '_> {
    /// Settles a cohort of ready pods that either may not go at all, or all find a node wherever the others go.
    fn prove(&mut self) -> bool {
        let (play, members) = (&self.play, self.play.members);
        let is_plain = |member: &Member| member.home.is_some() && member.pod.status.ready;
        if !members.iter().all(is_plain) {
            return false;
        }
        let is_outage = play.room.scenario.is_outage();
        if !is_outage && (0..members.len()).all(|position| !play.may_go(position)) {
            self.endings.iter_mut().for_each(|endings| endings.outcomes.push((Outcome::Blocked, None)));
            return true;
        }
        let rules = members.iter().map(|member| member.profile.rules).max();
        let closed = usize::from(play.room.scenario.is_rolling())
            + if rules == Some(PodRules::None) { 0 } else { members.len() - 1 };
        let finds_a_node = |position: usize| {
            let profile = &members[position].profile;
            let is_proven = position > 0 && Rc::ptr_eq(profile, &members[position - 1].profile);
            is_proven || play.keeps_room(position, &play.open_to(profile, false), i32::MIN, closed)
        };
        let is_replaced = |position: usize| match members[position].successor {
            Successor::InOrder { .. } => play.awaited_ordinal(position).is_none(),
            successor => successor == Successor::Prompt,
        };
        let moves = rules < Some(PodRules::Wider)
            && (0..members.len())
                .all(|position| play.may_go(position) && is_replaced(position) && finds_a_node(position));
        if moves {
            for endings in &mut self.endings {
                *endings = Endings { outcomes: vec![(Outcome::Moves, None)], may_return: true, ..Endings::default() };
            }
        }
        moves
    }

    /// Plays all that can follow the present moment, and returns to it. False if the effort ran out.
    fn explore(&mut self, choices: &Choices) -> bool {
        if self.endings.iter().all(|endings| endings.outcomes.len() > 1) || !self.is_new(choices) {
            return true;
        }
        let Some(left) = self.effort.checked_sub(1) else { return false };
        self.effort = left;
        let (mut is_at_rest, mut tried) = (true, Vec::new());
        for position in 0..self.play.members.len() {
            let spot = self.play.now.spots[position];
            if tried.contains(&(choices.sorts[position], spot)) {
                continue;
            }
            tried.push((choices.sorts[position], spot));
            let mut is_complete = true;
            if spot == Spot::Pending {
                let prospect = self.prospect(position);
                is_at_rest &= !prospect.is_certain;
                let Some(nodes) = choices.among(&self.play, position, prospect.nodes) else { return false };
                for node in nodes {
                    self.play.land(position, node);
                    is_complete = is_complete && self.explore(choices);
                }
            } else if self.play.may_be_made(position) {
                is_at_rest = false;
                self.play.set(position, Spot::Pending);
                is_complete = self.explore(choices);
            } else if self.play.is_due(position) && self.play.may_go(position) {
                is_at_rest = false;
                self.play.evict(position);
                is_complete = self.explore(choices);
            }
            if self.play.now.spots[position] != spot {
                self.play.set(position, spot);
            }
            if !is_complete {
                return false;
            }
        }
        if !is_at_rest {
            return true;
        }
        let before = self.play.now.clone();
        let is_complete = !self.end_turn() || self.explore(choices);
        self.play.go_to(&before);
        is_complete
    }

    /// Members of one sort are interchangeable, so moments that differ only by swapping them are the same.
    fn is_new(&mut self, choices: &Choices) -> bool {
        let now = &self.play.now;
        if now.spots.len() == 1 {
            return true;
        }
        let mut members: Vec<_> =
            (0..now.spots.len()).map(|at| (choices.sorts[at], now.spots[at], now.refused[at])).collect();
        members.sort_unstable();
        self.seen.insert((now.step, members))
    }

    fn prospect(&mut self, position: usize) -> Prospect {
        let prospect = self.play.prospect(position);
        self.note(position, prospect)
    }

    fn sampled_prospect(&mut self, position: usize) -> Prospect {
        let play = &self.play;
        if !(2..=MOST_SEARCHED).contains(&play.members.len()) {
            return self.prospect(position);
        }
        let moment = (play.now.step, position, play.now.spots.clone());
        let prospect = self.sampled.entry(moment).or_insert_with(|| play.prospect(position)).clone();
        self.note(position, prospect)
    }

    fn note(&mut self, position: usize, prospect: Prospect) -> Prospect {
        self.has_met_doubt |= !prospect.is_certain && !prospect.nodes.is_empty();
        if prospect.may_preempt {
            let workload = self.play.members[..=position].chunk_by(|a, b| a.workload == b.workload).count() - 1;
            let known = self.endings[workload].preempts_on.take();
            self.endings[workload].preempts_on =
                Some(known.into_iter().fold(prospect.nodes.clone(), |all, more| all.or(&more)));
        }
        prospect
    }

    /// Records what has come of a moment at which nothing moves. Returns whether a rolling drain goes on.
    fn end_turn(&mut self) -> bool {
        let play = &mut self.play;
        let (members, scenario, step) = (play.members, play.room.scenario, play.now.step);
        let next_step = match step.is_multiple_of(2) {
            _ if !scenario.is_rolling() => None,
            true => Some(step + 1),
            false => {
                (0..members.len()).filter_map(|at| play.turn_of(at)).map(|turn| 2 * turn).filter(|at| *at > step).min()
            }
        };
        let mut first = 0;
        for (siblings, endings) in members.chunk_by(|a, b| a.workload == b.workload).zip(&mut self.endings) {
            let positions = first..first + siblings.len();
            first = positions.end;
            let is_stuck = |at: usize| play.is_due(at) && !scenario.is_outage();
            let has_node = |at: usize| play.node_of(at).is_some() && !(scenario.is_outage() && play.is_due(at));
            let is_lost =
                |at: usize| members[at].successor == Successor::Nobody && !has_node(at) && members[at].home.is_some();
            let (before, after) = (
                siblings.iter().filter(|member| member.home.is_some()).count(),
                positions.clone().filter(|&at| has_node(at)).count(),
            );
            let outcome = match next_step {
                _ if positions.clone().any(is_stuck) => Some(Outcome::Blocked),
                Some(_) => None,
                None if positions.clone().any(|at| play.now.refused[at]) => None,
                None if positions.clone().any(is_lost) => Some(Outcome::Lost),
                None if after < before => Some(Outcome::Stranded),
                None => Some(Outcome::Moves),
            };
            if let Some(outcome) = outcome.filter(|new| endings.outcomes.iter().all(|(known, _)| known != new)) {
                endings.outcomes.push((outcome, (outcome != Outcome::Moves).then(|| play.now.clone())));
            }
            endings.may_return |= next_step.is_none() && after > 0;
            if after < before && play.node_out().is_some() && endings.waits.is_none() {
                endings.waits = Some(play.now.clone());
            }
        }
        let Some(next_step) = next_step else { return false };
        for position in 0..members.len() {
            play.now.refused[position] |= play.is_due(position);
        }
        play.set_step(next_step);
        true
    }

    fn sample(&mut self, effort: usize) {
        let members = self.play.members;
        // A budget is used up soonest if the pods with the worst prospects go first, and latest if they go last.
        let mut worst_first: Vec<_> = (0..members.len()).collect();
        let prospects =
            |member: &Member| (member.successor != Successor::Nobody, self.play.room.target(&member.profile).len());
        worst_first.sort_by_cached_key(|&position| prospects(&members[position]));
        let best_first: Vec<_> = worst_first.iter().rev().copied().collect();
        let mut policies = Vec::new();
        for (order, places_at_once, pick) in [
            (&worst_first, false, Pick::Together),
            (&best_first, true, Pick::Apart),
            (&worst_first, true, Pick::Together),
            (&best_first, false, Pick::Apart),
        ] {
            policies.push(Policy { order: order.clone(), places_at_once, pick, is_unlucky: false });
        }
        for seed in 0..(effort / effort_of_a_play(members)).min(MOST_RANDOM_PLAYS) as u64 {
            let mut order = worst_first.clone();
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
            policies.push(Policy { order, places_at_once: seed % 2 == 0, pick: Pick::Random(seed), is_unlucky: false });
        }
        for policy in policies {
            self.try_policy(policy);
            if self.endings.iter().all(|endings| endings.outcomes.len() > 1) {
                break;
            }
        }
    }

    /// Plays it from the start, and once more with bad luck if some pod's room was in doubt.
    fn try_policy(&mut self, policy: Policy) {
        let start = Moment::first(self.play.room.scenario, self.play.members);
        self.has_met_doubt = false;
        self.play.go_to(&start);
        self.follow(&policy);
        if self.has_met_doubt {
            self.play.go_to(&start);
            self.follow(&Policy { is_unlucky: true, ..policy });
        }
    }

    fn follow(&mut self, policy: &Policy) {
        loop {
            let mut has_moved = false;
            for &position in &policy.order {
                if self.play.is_due(position) && self.play.may_go(position) {
                    self.play.evict(position);
                    has_moved = true;
                    if policy.places_at_once {
                        self.replace(position, policy);
                    }
                }
            }
            // A pod like one that has just found no node finds none either.
            let mut refused = None;
            for &position in &policy.order {
                let member = &self.play.members[position];
                let sort = Some((Rc::as_ptr(&member.profile), member.home.is_some()));
                if self.play.node_of(position).is_some() || sort == refused {
                    continue;
                }
                if self.replace(position, policy) {
                    (has_moved, refused) = (true, None);
                } else if self.play.now.spots[position] == Spot::Pending {
                    refused = sort;
                }
            }
            if !has_moved && !self.end_turn() {
                return;
            }
        }
    }

    /// Makes and places the member's successor, if that can be done. Returns whether it got a node.
    fn replace(&mut self, position: usize, policy: &Policy) -> bool {
        if self.play.may_be_made(position) {
            self.play.set(position, Spot::Pending);
        }
        if self.play.now.spots[position] != Spot::Pending {
            return false;
        }
        let Prospect { nodes, is_certain, .. } = self.sampled_prospect(position);
        if nodes.is_empty() || (policy.is_unlucky && !is_certain) {
            return false;
        }
        let (play, scenario) = (&self.play, self.play.room.scenario);
        let hosts = || play.overlay.engine.nodes.none().with((0..play.members.len()).filter_map(|at| play.node_of(at)));
        let is_yet_to_go = |node: &usize| scenario.turn_of(*node).is_some_and(|turn| 2 * turn > play.now.step);
        let node = match policy.pick {
            Pick::Together if scenario.is_rolling() => {
                scenario.order.iter().rev().copied().take_while(is_yet_to_go).find(|&node| nodes.contains(node))
            }
            Pick::Together => hosts().and(&nodes).last(),
            Pick::Apart => nodes.clone().without(&hosts()).iter().find(|node| !is_yet_to_go(node)),
            Pick::Random(seed) => {
                let mut random = fastrand::Rng::with_seed(seed << 40 ^ (play.now.step as u64) << 20 ^ position as u64);
                nodes.iter().nth(random.usize(..nodes.len()))
            }
        };
        let Some(node) = node.or(nodes.last()) else { return false };
        self.play.land(position, node);
        true
    }
}
