//! Finds a change that lets a workload move, by making it and playing its cohort again.

use std::{cell::OnceCell, collections::HashMap, rc::Rc, sync::Arc};

use super::{
    budgets::Budget,
    cause::{self, Obstacle},
    cohort::Cohort,
    loosening,
    member::Successor,
    play::{Play, Variation},
    profile,
    room::Room,
    run::{Fate, Run},
    scenario::{Disruption, Scenario},
    search::{self, Endings},
};
use crate::{
    analysis::{
        fix,
        placement::{Constraint, HOSTNAME, describe, filters::resources},
    },
    model::{Fix, FixStep, InclusionPolicy, PodSpec, Preferred, WhenUnsatisfiable, kind, resilience::Outcome, text},
};

const MOST_CHANGES: usize = 3;
/// How many changed cohorts are played for one workload.
const MOST_TRIES: usize = 10;

pub(super) struct Remedies<'r, 's, 'a> {
    run: &'r Run<'s, 'a>,
    /// The same drain, one node at a time.
    rolling: &'r Scenario,
    rolling_room: OnceCell<Room<'r, 'a>>,
}

/// A cohort with some changes made.
#[derive(Clone)]
struct Draft<'a> {
    members: Cohort<'a>,
    variation: Variation<'a>,
    steps: Vec<FixStep>,
    changes: usize,
}

/// The state of the search for one workload.
struct Attempt<'f> {
    fate: &'f Fate,
    tries_left: usize,
    /// The first steps that at least let the drain finish.
    unblocking: Option<Vec<FixStep>>,
    /// The first steps after which it moves in a rolling drain.
    in_turn: Option<Vec<FixStep>>,
}

impl<'r, 's, 'a> Remedies<'r, 's, 'a> {
    pub fn new(run: &'r Run<'s, 'a>, rolling: &'r Scenario) -> Self {
        Self { run, rolling, rolling_room: OnceCell::new() }
    }

    /// `obstacles` are those of the workload's worst ending.
    pub fn find(&self, fate: &Fate, obstacles: &[Obstacle]) -> Fix {
        let members = self.run.cohorts[fate.cohort].clone();
        let draft = Draft { members, variation: Variation::default(), steps: Vec::new(), changes: 0 };
        let mut attempt = Attempt { fate, tries_left: MOST_TRIES, unblocking: None, in_turn: None };
        let steps = self.improve(&draft, obstacles, &mut attempt);
        let moves_in_turn = self.moves_one_by_one(fate, &draft);
        let in_turn = match self.rolling.order.len() {
            1 => "bring the node back after the drain",
            _ => "drain one node at a time, and let each return before the next goes",
        };
        match (steps, if moves_in_turn { Some(Vec::new()) } else { attempt.in_turn }, attempt.unblocking) {
            (Some(steps), ..) if moves_in_turn => {
                Fix::new(steps).checked("it then moves").or(format!("{in_turn}, which was played too"))
            }
            (Some(steps), ..) => Fix::new(steps).checked("it then moves"),
            (None, Some(mut steps), _) => {
                steps.push(FixStep::manual(format!("{}.", text::capitalized(in_turn))));
                Fix::new(steps).checked("the drain then finishes, and its pods have nodes in the end")
            }
            (None, None, Some(steps)) => {
                Fix::new(steps).checked("the drain then finishes, though not all its pods are sure to find a node")
            }
            (None, None, None) => Fix::advice(
                "No change that was tried lets it move. Add a node that it can use, or accept that it waits for its own.",
            ),
        }
    }

    fn moves_one_by_one(&self, fate: &Fate, draft: &Draft<'a>) -> bool {
        let run = self.run;
        run.room.scenario.disruption == Disruption::Drain && {
            let room = self.rolling_room.get_or_init(|| Room::new(run.room.simulator, self.rolling, &run.cohorts));
            matches!(self.replay(room, fate, &draft.members, &draft.variation).outcomes[..], [(Outcome::Moves, _)])
        }
    }

    fn replay(&self, room: &Room<'_, 'a>, fate: &Fate, members: &Cohort<'a>, variation: &Variation<'a>) -> Endings {
        let earlier_workloads = members[..fate.members.start].chunk_by(|a, b| a.workload == b.workload).count();
        search::endings(room, members, variation, self.run.effort / 4).swap_remove(earlier_workloads)
    }

    /// Depth first: a change that removes one obstacle may bare the next.
    fn improve(&self, draft: &Draft<'a>, obstacles: &[Obstacle], attempt: &mut Attempt) -> Option<Vec<FixStep>> {
        let (room, fate) = (&self.run.room, attempt.fate);
        for changed in obstacles.iter().flat_map(|obstacle| self.changes(draft, obstacle)) {
            attempt.tries_left = attempt.tries_left.checked_sub(1)?;
            let endings = self.replay(room, fate, &changed.members, &changed.variation);
            let (worst, moment) = endings.outcomes.iter().min_by_key(|(outcome, _)| *outcome)?;
            if *worst == Outcome::Moves {
                return Some(changed.steps);
            }
            if *worst != Outcome::Blocked
                && fate.endings.outcomes.iter().any(|(outcome, _)| *outcome == Outcome::Blocked)
            {
                attempt.unblocking.get_or_insert_with(|| changed.steps.clone());
            }
            if attempt.in_turn.is_none() && self.moves_one_by_one(fate, &changed) {
                attempt.in_turn = Some(changed.steps.clone());
            }
            if changed.changes < MOST_CHANGES {
                let mut play = Play::new(room, &changed.members, &changed.variation, true);
                moment.iter().for_each(|moment| play.go_to(moment));
                let mut next = cause::of(&play, fate.members.clone(), *worst).obstacles;
                // A change that left its own obstacle standing was the wrong one, and is no first step.
                next.retain(|obstacle| !obstacles.contains(obstacle));
                if let Some(steps) = self.improve(&changed, &next, attempt) {
                    return Some(steps);
                }
            }
        }
        None
    }

    fn changes(&self, draft: &Draft<'a>, obstacle: &Obstacle) -> Vec<Draft<'a>> {
        let budgets = &self.run.room.simulator.budgets.all;
        let now = |number: usize| draft.variation.budgets.get(&number).map_or(Some(&budgets[number]), Option::as_ref);
        match *obstacle {
            Obstacle::Overlap(position) => {
                let numbers = draft.members[position].budgets.iter().filter(|&&number| now(number).is_some());
                let mut numbers: Vec<_> = numbers.copied().collect();
                numbers.sort_by_key(|&number| loosening::claim_to_stay(&budgets[number]));
                numbers.pop();
                let mut changed =
                    draft.with_steps(numbers.iter().map(|&number| loosening::removal(&budgets[number])).collect());
                changed.variation.budgets.extend(numbers.into_iter().map(|number| (number, None)));
                vec![changed]
            }
            Obstacle::Budget(position, number) => {
                let is_ready = draft.members[position].pod.status.ready;
                let options = now(number).into_iter().flat_map(|budget| loosening::options(budget, is_ready));
                let change = |(budget, step): (Budget<'a>, FixStep)| {
                    let mut changed = draft.with_steps(vec![step]);
                    changed.variation.budgets.insert(number, Some(budget));
                    changed
                };
                options.map(change).collect()
            }
            Obstacle::Rules(position, ref constraints) => {
                constraints.iter().flat_map(|constraint| self.rule_changes(draft, position, constraint)).collect()
            }
            Obstacle::Room(_) if draft.variation.has_room => Vec::new(),
            Obstacle::Room(position) => {
                let requests = resources::wanted(draft.members[position].pod.spec());
                let amounts = requests
                    .iter()
                    .filter(|(name, _)| *name != resources::PODS)
                    .map(|(name, amount)| describe::amount(name, amount));
                let size =
                    Some(text::list(amounts, 4)).filter(|size| !size.is_empty()).map(|size| format!(" ({size} each)"));
                let text =
                    format!("Add a node, or free room for its pods{} on one that stays.", size.unwrap_or_default());
                let mut changed = draft.with_steps(vec![FixStep::manual(text)]);
                changed.variation.has_room = true;
                vec![changed]
            }
            Obstacle::NoSuccessor(position) => vec![self.with_successor(draft, position)],
        }
    }

    fn with_successor(&self, draft: &Draft<'a>, position: usize) -> Draft<'a> {
        let stuck = &draft.members[position];
        let text = match stuck.successor {
            Successor::Nobody => "Run it under a Deployment or a Job.".to_owned(),
            Successor::NeverDeleted => {
                "Give its toleration of `node.kubernetes.io/unreachable` a `tolerationSeconds`.".to_owned()
            }
            Successor::NameTaken => format!(
                "Once the failed node is surely off, release its pods and volumes with `kubectl taint node {} {}`.",
                text::shell_word(stuck.pod.node.as_deref().unwrap_or_default()),
                "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
            ),
            Successor::InOrder { .. } | Successor::Prompt => {
                "Make its earlier pods ready first, or recreate it with `podManagementPolicy: Parallel`.".to_owned()
            }
        };
        let mut changed = draft.with_steps(vec![FixStep::manual(text)]);
        for member in changed.members.iter_mut().filter(|member| member.workload == stuck.workload) {
            member.lingers &= stuck.successor != Successor::NameTaken;
            let keeps_its_name = member.lingers && member.pod.workload.kind == kind::STATEFUL_SET;
            member.successor = if keeps_its_name { Successor::NameTaken } else { Successor::Prompt };
        }
        changed
    }

    fn rule_changes(&self, draft: &Draft<'a>, position: usize, constraint: &Constraint) -> Vec<Draft<'a>> {
        let spec = draft.members[position].profile.candidate.spec();
        let edit = |text: String, change: &dyn Fn(&mut PodSpec)| self.edited(draft, position, &text, change);
        let drafts = match constraint {
            Constraint::Spread(at) => {
                let (key, policy) = (&spec.spread[*at].topology_key, &spec.spread[*at].node_taints_policy);
                let honor = (*policy != Some(InclusionPolicy::Honor)).then(|| {
                    edit(format!("Set `nodeTaintsPolicy: Honor` on its topology spread over `{key}`."), &|spec| {
                        let over_key = spec.spread.iter_mut().filter(|spread| spread.topology_key == *key);
                        over_key.for_each(|spread| spread.node_taints_policy = Some(InclusionPolicy::Honor));
                    })
                });
                let soften = edit(
                    format!("Set `whenUnsatisfiable: ScheduleAnyway` on its topology spread over `{key}`."),
                    &|spec| {
                        for spread in spec.spread.iter_mut().filter(|spread| spread.topology_key == *key) {
                            (spread.when_unsatisfiable, spread.min_domains) = (WhenUnsatisfiable::ScheduleAnyway, None);
                        }
                    },
                );
                vec![honor.flatten(), soften]
            }
            Constraint::AntiAffinity(_) | Constraint::Repelled if !spec.affinity.anti_required.is_empty() => {
                let at = if let Constraint::AntiAffinity(at) = constraint { *at } else { 0 };
                let key = &spec.affinity.anti_required[at].topology_key;
                vec![edit(format!("Make its anti-affinity by `{key}` preferred instead of required."), &|spec| {
                    let terms = spec.affinity.anti_required.extract_if(.., |term| term.topology_key == *key);
                    spec.affinity.anti_preferred.extend(terms.map(|term| Preferred { weight: 100, term }));
                })]
            }
            Constraint::NodeName(_) => {
                vec![edit("Remove `nodeName` from its template.".to_owned(), &|spec| spec.node_name = None)]
            }
            // Other labels stand for something that the pod needs, such as a GPU.
            Constraint::Selector { key, .. } if key == HOSTNAME || key.ends_with("/zone") => {
                vec![edit(format!("Remove `{key}` from its nodeSelector."), &|spec| spec.node_selector.remove(key))]
            }
            _ => Vec::new(),
        };
        drafts.into_iter().flatten().collect()
    }

    /// The draft once all pods of the member's workload have this change. One workload at most is edited.
    fn edited(
        &self,
        draft: &Draft<'a>,
        position: usize,
        text: &str,
        change: &dyn Fn(&mut PodSpec),
    ) -> Option<Draft<'a>> {
        let (simulator, edited) = (self.run.room.simulator, draft.members[position].workload);
        let workload = simulator.workload(edited);
        let mut staying = match &draft.variation.edited {
            Some((earlier, _)) if *earlier != edited => return None,
            Some((_, staying)) => staying.clone(),
            None => {
                let pods = workload.live_pods().filter(|pod| pod.deleted.is_none());
                let placed = pods.filter_map(|pod| Some((simulator.engine.nodes.position(pod.node.as_ref()?)?, pod)));
                let placed = placed.filter(|(node, _)| !self.run.room.scenario.nodes.contains(*node));
                placed.map(|(node, pod)| (node, profile::replacement(pod))).collect()
            }
        };
        let mut templates = HashMap::new();
        for (_, candidate) in &mut staying {
            let template = templates.entry(Arc::as_ptr(&candidate.template)).or_insert_with(|| {
                let mut copy = candidate.clone();
                change(copy.spec_mut());
                (copy.template, Arc::clone(&candidate.template))
            });
            candidate.template = Arc::clone(&template.0);
        }
        let mut changed = draft.with_steps(fix::edit(simulator.cluster(), workload, text, change));
        let mut profiles = HashMap::new();
        for (member, before) in
            changed.members.iter_mut().zip(&draft.members).filter(|(member, _)| member.workload == edited)
        {
            let remake = || {
                let mut candidate = before.profile.candidate.clone();
                candidate.spec_mut().node_name.clone_from(&before.profile.pinned_to);
                change(candidate.spec_mut());
                let pinned_to = candidate.spec_mut().node_name.take();
                Rc::new(simulator.profiles.make(simulator.engine, &simulator.capacity, pinned_to, candidate))
            };
            member.profile = Rc::clone(profiles.entry(Rc::as_ptr(&before.profile)).or_insert_with(remake));
        }
        changed.variation.edited = Some((edited, staying));
        Some(changed)
    }
}

impl Draft<'_> {
    fn with_steps(&self, steps: Vec<FixStep>) -> Self {
        let mut changed = Self { changes: self.changes + 1, ..self.clone() };
        changed.steps.extend(steps);
        changed
    }
}
