//! Finds steps after which all of a workload's replicas run, by making changes and playing them through.
//!
//! [`search`] edits the next pod until all [`replicas`] fit once the old pods have gone. [`controllers`] then
//! plays the way there, and finds the help that the controller needs.

mod capacity;
mod controllers;
mod edit;
mod node_rules;
mod pod_rules;
mod replicas;
mod search;

use std::sync::Arc;

pub use self::{
    capacity::preemption,
    node_rules::respelt,
    pod_rules::{prefer_apart, prefer_spread},
};
use self::{edit::Edit, replicas::Replicas, search::Search};
use super::{
    Assume, Candidate, Engine, Overlay, Trial, admission,
    describe::quoted,
    remedy_memo::{Asked, ShownFix},
};
use crate::{
    analysis::{
        defaults,
        fix::{Handover, Loosening, Target, revision},
    },
    model::{Fix, FixStep, Input, PodSpec, Snippet, kind, text},
};

/// A longer command names many pods. The finding has it, and the explanation of each of those pods does not repeat it.
const LONGEST_SHOWN: usize = 4096;

pub struct Remedy {
    /// The sentence of `fix`.
    pub text: String,
    /// Those of the steps of `fix`.
    pub snippets: Vec<Snippet>,
    /// It starts by correcting what looks like a slip of the keyboard.
    pub mends_typo: bool,
    pub fix: Fix,
}

/// As [`plan`], for a caller that knows nothing of admission or autoscalers.
pub fn find(trial: Trial) -> Option<Remedy> {
    let workload = trial.engine.cluster.workload(trial.candidate.workload)?;
    plan(trial, &replicas::next_pod(trial.engine.cluster, workload), false)
}

/// The remedy of a waiting pod's workload, worked out once for all its pods.
pub(super) fn for_pod(trial: Trial) -> Option<ShownFix> {
    let shown = || {
        let Remedy { text, mut snippets, .. } = find(trial)?;
        if snippets.iter().any(|snippet| snippet.text.len() > LONGEST_SHOWN) {
            snippets.clear();
        }
        Some((text, snippets))
    };
    let (id, memo) = (trial.candidate.workload, &trial.engine.remedies.fixes);
    let pod = match (admission::written_spec(trial.engine.cluster.workload(id)?), trial.candidate.pod) {
        (Some(_), _) => None,
        (None, Some(pod)) if pod.spec().ephemeral_volumes.is_empty() => {
            Some((Arc::as_ptr(&pod.template).addr(), &pod.daemon_node))
        }
        (None, _) => return shown(),
    };
    memo.borrow_mut()
        .entry(Asked { workload: id, leaves_room_aside: trial.assume.room, pod })
        .or_insert_with(shown)
        .clone()
}

/// The remedy for a pod that has no node in this trial. `next` is the next pod of its workload. Where
/// `nodes_can_come`, a lack of room is left to the autoscaler. `None` if no short series of edits helps.
pub fn plan<'a>(trial: Trial<'_, 'a>, next: &Candidate<'a>, nodes_can_come: bool) -> Option<Remedy> {
    trial.judge().blocked_at()?;
    let replicas = Replicas::of(trial.engine, trial.candidate)?;
    let next = if replicas.has_template { next } else { trial.candidate };
    let search = Search::new(trial.engine, replicas, next);
    let edits = if trial.assume.room {
        let edits = search.for_rules(Vec::new())?;
        let asks_for_room = trial.candidate.pod.is_some() || edits.iter().any(|edit| edit.lowers.is_some());
        (asks_for_room && !nodes_can_come).then(|| search.for_room(edits.clone(), false)).flatten().unwrap_or(edits)
    } else {
        search.for_room(Vec::new(), true)?
    };
    if edits.is_empty() && !has_outdated_pods(&search.replicas, trial) {
        return None;
    }
    conclude(&search, &edits)
}

/// The remedy that starts with this change of the next pod. `clause` says what it is, in the imperative.
/// `None` if admission adds what it changes.
pub fn plan_edit<'a>(
    engine: &Engine<'a>,
    next: &Candidate<'a>,
    clause: &str,
    change: impl FnOnce(&mut PodSpec),
) -> Option<Remedy> {
    let search = Search::new(engine, Replicas::of(engine, next)?, next);
    let mut first = search.start().changing(clause.to_owned(), change);
    if first.candidate.spec().priority_class != next.spec().priority_class {
        let spec = first.candidate.spec_mut();
        spec.priority = None;
        defaults::apply(spec, &[], &engine.cluster.snapshot.priority_classes);
    }
    search.field_changes(&first.candidate).filter(|changes| !changes.is_empty())?;
    let Some(mut edits) = engine.knows_nodes().then(|| search.for_rules(vec![first.clone()])).flatten() else {
        return steps_of(&search, &[first], &Handover::default(), "").map(|steps| Remedy::new(Fix::new(steps), false));
    };
    if search.replicas.pods.iter().any(|pod| pod.node.is_none()) {
        edits = search.for_room(edits.clone(), false).unwrap_or(edits);
    }
    conclude(&search, &edits)
}

/// As [`plan_edit`], with the clause alone as advice where no patch can make the change.
pub(crate) fn fix_by<'a>(
    engine: &Engine<'a>,
    next: &Candidate<'a>,
    clause: &str,
    change: impl FnOnce(&mut PodSpec),
) -> Fix {
    let advice = || Fix::advice(format!("{}.", text::capitalized(clause)));
    plan_edit(engine, next, clause, change).map_or_else(advice, |remedy| remedy.fix)
}

/// The gentlest strategy under which a rollout of the present template ends, if the present one hangs.
pub(crate) fn unblocking<'a>(engine: &Engine<'a>, next: &Candidate<'a>) -> Option<Loosening> {
    let replicas = Replicas::of(engine, next)?;
    let assume = Assume { settled: true, ..Assume::NOW };
    let overlay = Overlay::new(engine);
    replicas.at_rest(&overlay, next, assume).ok()?;
    controllers::handover(&replicas, &overlay, next, assume).loosening
}

/// What comes of a template with higher requests.
pub(crate) enum Raise {
    /// Also where that cannot be told, or the present pods do not fit either.
    Fits,
    LacksRoom,
    /// All replicas fit, once these steps have got the old ones out of the way.
    NeedsHelp(Vec<FixStep>),
}

pub(crate) fn play_raise<'a>(engine: &Engine<'a>, next: &Candidate<'a>, raised: &Candidate<'a>) -> Raise {
    let is_played =
        |replicas: &Replicas| replicas.has_template && replicas.is_played_whole(next) && !replicas.runs_to_completion();
    let Some(replicas) = Replicas::of(engine, next).filter(is_played) else { return Raise::Fits };
    let (overlay, assume) = (Overlay::new(engine), Assume { settled: true, ..Assume::NOW });
    if replicas.fit_beside_the_old(&overlay, raised, assume) {
        return Raise::Fits;
    }
    if replicas.at_rest(&overlay, raised, assume).is_err() {
        return if replicas.at_rest(&overlay, next, assume).is_ok() { Raise::LacksRoom } else { Raise::Fits };
    }
    let handover = controllers::handover(&replicas, &overlay, raised, assume);
    Raise::NeedsHelp(Target::of(engine.cluster, replicas.workload).help(&handover))
}

impl Remedy {
    /// Names another way out, in an imperative clause.
    pub fn or(self, alternative: impl Into<String>) -> Self {
        Self::new(self.fix.or(alternative), self.mends_typo)
    }

    /// Puts sentences before all that it says so far.
    pub fn after(self, sentences: impl Into<String>) -> Self {
        Self::new(self.fix.after(sentences), self.mends_typo)
    }

    fn new(fix: Fix, mends_typo: bool) -> Self {
        Self {
            text: fix.to_string(),
            snippets: fix.steps.iter().flat_map(FixStep::snippets).collect(),
            mends_typo,
            fix,
        }
    }
}

/// Whether the pod's trouble can come from a template that is no longer the workload's.
fn has_outdated_pods(replicas: &Replicas, trial: Trial) -> bool {
    let (workload, Some(pod)) = (replicas.workload, trial.candidate.pod) else { return false };
    match workload.id.kind.as_str() {
        kind::DEPLOYMENT => {
            let is_paused = workload.controller.is_some_and(|controller| controller.suspended);
            is_paused || replicas.pods.iter().any(|other| other.owner != pod.owner)
        }
        kind::JOB | kind::POD => false,
        _ => revision::is_outdated(workload, pod).unwrap_or(trial.assume.room && replicas.has_template),
    }
}

fn conclude<'e, 'a>(search: &Search<'e, 'a>, edits: &[Edit<'e, 'a>]) -> Option<Remedy> {
    let (replicas, start) = (&search.replicas, search.start());
    let Edit { candidate, overlay, .. } = edits.last().unwrap_or(&start);
    let with_room = replicas.at_rest(overlay, candidate, Assume::NOW).ok();
    let assume = if with_room.is_some() { Assume::NOW } else { Assume::LASTING };
    let mut handover = controllers::handover(replicas, overlay, candidate, assume);
    let for_quota = search.target.handover_for(start.candidate.spec(), candidate.spec());
    if handover.loosening.is_none() && for_quota.loosening.is_some() {
        handover = for_quota;
    }
    let nodes = replicas.emptied(overlay).feasible(candidate, assume);
    let places = match nodes.len() {
        1..=2 => quoted(overlay.engine.nodes.names(&nodes)),
        count => text::count(count, "node"),
    };
    let is_played = replicas.is_played_whole(candidate) && search.target.is_plain();
    let spec = candidate.spec();
    let knows_classes = overlay.engine.cluster.coverage().covers_everywhere(Input::PriorityClasses);
    let lacks_class = knows_classes && spec.priority_class.is_some() && spec.priority.is_none();
    let is_admitted = search.target.admits(spec) && !lacks_class;
    let (remark, checked) = match with_room {
        None => (format!("Its rules then allow {places}, where not all its pods have room just now."), None),
        Some(_) if !is_admitted => {
            (format!("Its rules then allow {places}, but the API server refuses to create some of its pods."), None)
        }
        Some(_) if !is_played => {
            (format!("One such pod then fits on {places}; its rollout was not played through."), None)
        }
        Some(play) => {
            let preempting = if play.preempts { ", by preempting pods of lower priority" } else { "" };
            let outcome = match replicas.wanted {
                _ if replicas.is_daemon_set() => "each of its nodes then gets a pod".to_owned(),
                1 if !nodes.is_empty() => format!("it then fits on {places}"),
                1 => "it then gets a node".to_owned(),
                wanted => format!("all {wanted} replicas then get a node"),
            };
            (String::new(), Some(format!("{outcome}{preempting}")))
        }
    };
    let mut fix = Fix { checked, ..Fix::new(steps_of(search, edits, &handover, &remark)?) };
    if edits.is_empty() {
        fix = fix.after("The template is right already.");
    }
    Some(Remedy::new(fix, edits.first().is_some_and(|edit| edit.mends_typo)))
}

/// `None` if there is nothing to do.
fn steps_of(search: &Search, edits: &[Edit], handover: &Handover, remark: &str) -> Option<Vec<FixStep>> {
    let mut steps: Vec<_> = edits.iter().flat_map(|edit| edit.steps_before.clone()).collect();
    let changes = edits.last().map_or(Some(Vec::new()), |edit| search.field_changes(&edit.candidate))?;
    if !changes.is_empty() || edits.is_empty() {
        let is_last_word = |(position, edit): &(usize, &Edit)| {
            edit.lowers.is_none() || edits[position + 1..].iter().all(|later| later.lowers != edit.lowers)
        };
        let clauses = edits.iter().enumerate().filter(is_last_word).map(|(_, edit)| &edit.clause);
        let clauses = text::list(clauses.filter(|clause| !clause.is_empty()), usize::MAX);
        let text = format!("{}. {remark}", text::capitalized(&clauses));
        steps.extend(search.target.steps(text.trim_end(), changes, handover));
    }
    (!steps.is_empty()).then_some(steps)
}
