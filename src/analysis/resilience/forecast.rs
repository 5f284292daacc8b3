//! What a drain or an outage would do to each workload, with the reasons and the fixes.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::{
    cause::{self, Cause},
    doubts::{self, Doubt},
    hindrances::{self, Hindrance},
    member::{self, Member},
    packing::{self, Packing},
    play::{Moment, Play, Variation},
    remedies::Remedies,
    run::{Downtime, Fate, Run},
    scenario::{Disruption, Scenario},
    simulator::Simulator,
};
use crate::{
    analysis::placement::describe::quoted,
    model::{Fix, Input, ResourceList, WorkloadRef, resilience::Outcome, text},
};

pub(crate) struct Forecast {
    pub disruption: Disruption,
    pub nodes: Vec<String>,
    /// The worst first.
    pub workloads: Vec<WorkloadForecast>,
    /// The pods that find no room even when all are packed tightly, and their requests.
    pub pods_without_room: usize,
    pub missing: ResourceList,
    pub preempted: Vec<Preempted>,
    /// Sentences on the nodes, and on what the scan lacks.
    pub notes: Vec<String>,
    /// The scan holds all that is needed to call the scenario safe.
    pub is_complete: bool,
}

pub(crate) struct WorkloadForecast {
    pub workload: WorkloadRef,
    pub outcome: Outcome,
    /// The names of its pods on the chosen nodes.
    pub pods: Vec<String>,
    pub reason: String,
    pub fix: Option<Fix>,
    pub downtime: Option<Downtime>,
    pub needs_new_node: bool,
    pub hindrances: Vec<Hindrance>,
    /// The workloads whose pods it is likely to preempt.
    pub victims: Vec<WorkloadRef>,
}

/// A likely victim of a displaced pod of higher priority.
pub(crate) struct Preempted {
    pub workload: WorkloadRef,
    pub pod: String,
    pub by: WorkloadRef,
    pub finds_room: bool,
}

impl Simulator<'_, '_> {
    /// The nodes must be distinct.
    pub fn forecast(&self, disruption: Disruption, nodes: Vec<usize>) -> Forecast {
        let index = &self.engine.nodes;
        let rolling = Scenario::new(index, Disruption::RollingDrain, nodes.clone());
        let scenario = Scenario::new(index, disruption, nodes);
        let run = Run::new(self, &scenario);
        let Packing { pods_without_room, missing, victims } = packing::pack(&run);
        let mut victims_by_preemptor: BTreeMap<usize, BTreeSet<&WorkloadRef>> = BTreeMap::new();
        for victim in &victims {
            victims_by_preemptor.entry(victim.preemptor).or_default().insert(&victim.pod.workload);
        }
        let remedies = Remedies::new(&run, &rolling);
        let forecast = |fate: &Fate| of_workload(&run, &remedies, fate, victims_by_preemptor.get(&fate.workload));
        let mut workloads: Vec<_> = run.fates.iter().map(forecast).collect();
        workloads.sort_by(|a, b| {
            (a.outcome, a.downtime.is_none(), &a.workload).cmp(&(b.outcome, b.downtime.is_none(), &b.workload))
        });
        let preempted = victims.iter().map(|victim| Preempted {
            workload: WorkloadRef::clone(&victim.pod.workload),
            pod: victim.pod.name.clone(),
            by: self.workload(victim.preemptor).id.clone(),
            finds_room: victim.finds_room,
        });
        Forecast {
            disruption,
            nodes: scenario.order.iter().map(|&node| self.node_name(node).to_owned()).collect(),
            workloads,
            pods_without_room,
            missing,
            preempted: preempted.collect(),
            notes: self.notes(&scenario),
            is_complete: self.has_all_pods() && (scenario.is_outage() || doubts::knows_budgets(self, "")),
        }
    }

    pub(super) fn has_all_pods(&self) -> bool {
        self.cluster().coverage().covers_everywhere(Input::Pods)
    }

    fn notes(&self, scenario: &Scenario) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.has_all_pods() {
            notes.push("The scan lacks the pods of some namespaces. They are not listed here, and no outcome counts their requests.".to_owned());
        }
        if scenario.is_outage() {
            return notes;
        }
        if !doubts::knows_budgets(self, "") {
            notes.push(
                "The scan lacks PodDisruptionBudgets, so this drain cannot be called safe: a budget may block any pod."
                    .to_owned(),
            );
        }
        let mut kept: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in scenario.order.iter().map(|&node| self.engine.nodes.node(node)) {
            hindrances::keeping_annotation(node)
                .into_iter()
                .for_each(|key| kept.entry(key).or_default().push(&node.name));
        }
        notes.extend(
            kept.into_iter()
                .map(|(key, names)| format!("Autoscalers keep {}, because of the annotation `{key}`.", quoted(names))),
        );
        notes
    }
}

/// Why the workload has the outcome that it has, in a few sentences.
pub(super) fn explain(run: &Run, fate: &Fate) -> Cause {
    let mut outcomes: Vec<_> = fate.endings.outcomes.iter().collect();
    outcomes.sort_by_key(|(outcome, _)| *outcome);
    let mut cause = match outcomes.first() {
        Some((worst, moment)) if *worst != Outcome::Moves => cause_at(run, fate, *worst, moment.as_ref()),
        _ => Cause { sentences: Vec::new(), obstacles: Vec::new() },
    };
    if outcomes.len() > 1 {
        let words: Vec<_> = outcomes.iter().map(|(outcome, _)| format!("`{outcome}`")).collect();
        let chance =
            format!("The order of evictions and the scheduler's choices decide between {}.", text::list(words, 4));
        cause.sentences.splice(..0, [chance, "This can happen:".to_owned()]);
    }
    match &fate.doubt {
        Some(Doubt::NewNode(offer)) => {
            cause.sentences.extend(["So it rests on a new node from an autoscaler.".to_owned(), offer.clone()])
        }
        Some(Doubt::Other(sentence)) => cause.sentences.push(sentence.to_string()),
        None => {}
    }
    cause
}

fn cause_at(run: &Run, fate: &Fate, outcome: Outcome, moment: Option<&Moment>) -> Cause {
    let unchanged = Variation::default();
    let mut play = Play::new(&run.room, &run.cohorts[fate.cohort], &unchanged, true);
    moment.into_iter().for_each(|moment| play.go_to(moment));
    let mut cause = cause::of(&play, fate.members.clone(), outcome);
    if let Some(node) = play.node_out().filter(|_| moment.is_some()) {
        cause.sentences.insert(0, format!("While `{}` is out:", run.room.simulator.node_name(node)));
    }
    cause
}

fn of_workload(
    run: &Run,
    remedies: &Remedies,
    fate: &Fate,
    victims: Option<&BTreeSet<&WorkloadRef>>,
) -> WorkloadForecast {
    let (simulator, scenario) = (run.room.simulator, run.room.scenario);
    let displaced: Vec<_> = run.members_of(fate).iter().filter(|member| member.home.is_some()).collect();
    let Cause { mut sentences, obstacles } = explain(run, fate);
    let is_operated =
        |member: &&Member| member.budgets.iter().any(|&budget| simulator.budgets.all[budget].operator.is_some());
    let rests_on_operator = fate.doubt.is_some() && displaced.iter().any(is_operated);
    let needs_fix = !obstacles.is_empty() && !rests_on_operator;
    if fate.outcome == Outcome::Moves {
        sentences.extend(how_it_moves(run, fate, &displaced));
    }
    match victims {
        Some(_) => sentences.push("To get room it preempts pods of lower priority.".to_owned()),
        None if fate.endings.preempts_on.is_some() => {
            sentences.push("To get room it may preempt pods of lower priority.".to_owned())
        }
        None => {}
    }
    if let Some(claim) = displaced.iter().find_map(|member| run.held_claim(member)).filter(|_| fate.endings.may_return)
    {
        sentences.push(format!("The replacement cannot start until the failed node is removed, as the volume of `{claim}` stays attached to it."));
    }
    sentences.extend(fate.downtime.filter(|_| fate.outcome != Outcome::Lost).map(|downtime| match downtime {
        Downtime::Temporarily => "For a time it has no ready replica.".to_owned(),
        Downtime::Indefinitely => "It is left without a ready replica.".to_owned(),
    }));
    let pods = displaced.iter().filter(|_| !scenario.is_outage());
    let hindrances: BTreeSet<_> = pods.flat_map(|member| Hindrance::of(member.pod)).collect();
    sentences.extend(hindrances.iter().map(|found| match found {
        Hindrance::BarePod if fate.outcome == Outcome::Lost => format!("{}.", found.consequence()),
        _ => format!("It has {}, so {}.", found.feature(), found.consequence()),
    }));
    let mut pods: Vec<_> = displaced.iter().map(|member| member.pod.name.clone()).collect();
    pods.sort();
    WorkloadForecast {
        workload: simulator.workload(fate.workload).id.clone(),
        outcome: fate.outcome,
        pods,
        reason: joined(sentences),
        fix: needs_fix.then(|| remedies.find(fate, &obstacles)),
        downtime: fate.downtime,
        needs_new_node: matches!(fate.doubt, Some(Doubt::NewNode(_))),
        hindrances: hindrances.into_iter().collect(),
        victims: victims.into_iter().flatten().map(|&victim| victim.clone()).collect(),
    }
}

fn how_it_moves(run: &Run, fate: &Fate, displaced: &[&Member]) -> Vec<String> {
    let scenario = run.room.scenario;
    let mut sentences = vec![match displaced.len() {
        1 => "Its pod gets a node again.".to_owned(),
        pods => format!("Its {} get nodes again.", text::count(pods, "pod")),
    }];
    if scenario.is_outage() {
        let seconds = displaced
            .iter()
            .filter_map(|member| member::outage_toleration(member.pod))
            .max()
            .filter(|seconds| *seconds > 0);
        let wait = seconds.and_then(TimeDelta::try_seconds).map(text::duration);
        sentences.extend(wait.map(|wait| format!("That starts only after its toleration of {wait}.")));
    } else if displaced.iter().any(|member| member.profile.ignores_cordons) {
        sentences.push("It is not kept out by a cordon, so it may land on a drained node again.".to_owned());
    }
    if let Some(moment) = &fate.endings.waits {
        sentences.push("It may have to wait for a node to return.".to_owned());
        sentences.extend(cause_at(run, fate, Outcome::Stranded, Some(moment)).sentences);
    }
    let (storage, first) = (&run.room.simulator.engine.storage, displaced[0]);
    let is_shared = |name: &&String| {
        let mut siblings =
            run.room.simulator.workload(fate.workload).live_pods().filter(|pod| pod.name != first.pod.name);
        storage.claim(&first.pod.namespace, name).is_some_and(|claim| claim.single_node)
            && siblings.any(|pod| pod.volume_claims().contains(name))
    };
    if let Some(claim) = first.pod.volume_claims().iter().find(is_shared) {
        sentences.push(format!(
            "Its pods share the ReadWriteOnce claim `{claim}`, so they all start only if they land on one node."
        ));
    }
    sentences
}

/// A sentence that ends in a colon leads into the next.
pub(super) fn joined(sentences: Vec<String>) -> String {
    sentences.into_iter().fold(String::new(), |mut text, sentence| {
        let mut letters = sentence.chars();
        let first = letters.next().map(|first| if text.ends_with(':') { first.to_ascii_lowercase() } else { first });
        text.extend((!text.is_empty()).then_some(' ').into_iter().chain(first).chain(letters));
        text
    })
}
