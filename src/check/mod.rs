//! Judges manifests as if they were applied to the stored cluster.

mod apply;
pub(crate) mod baseline;
mod bystanders;
pub(crate) mod ci;
pub(crate) mod fields;
pub mod output;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use serde::{Deserialize, Serialize};

pub(crate) use self::apply::as_applied;
use self::bystanders::Bystanders;
pub use crate::report::placement::Stored;
use crate::{
    analysis::{cluster::Cluster, placement::admission::Injected},
    collect::manifests::Location,
    config::Config,
    model::{Detail, Finding, Input, Object, Time, WorkloadRef},
    report::freshness,
    rules::{self, Evaluation, placement::Placement, suppression::Suppressor},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// In the order of the files.
    pub findings: Vec<(Location, Finding)>,
    pub workloads: usize,
    pub suppressed: usize,
    /// Sentences on what could not be judged.
    pub not_evaluated: Vec<String>,
    /// The cluster that they were judged against.
    pub cluster: Option<String>,
    /// How many findings someone has acknowledged or snoozed there.
    pub put_aside: usize,
    /// How many findings a baseline knows.
    pub in_baseline: usize,
}

/// Without a stored cluster, only the rules that need none run. `now` decides which suppressions have expired.
pub fn run(objects: Vec<(Location, Object)>, stored: Option<Stored>, config: &Config, now: Time) -> Outcome {
    let mut outcome = Outcome::default();
    let has_cluster = stored.is_some();
    outcome.cluster = stored.as_ref().map(|stored| stored.name.clone());
    let mut stored = stored.unwrap_or_default();
    if !has_cluster {
        for input in [Input::Nodes, Input::PriorityClasses] {
            stored.snapshot.header.coverage.add_gap(input, None, "there is no database");
        }
        outcome
            .not_evaluated
            .push("No database: only the rules that need no cluster ran. Give --db or --server for the rest.".into());
    } else if stored.snapshot.nodes.is_empty() {
        outcome.not_evaluated.push("The scan has no nodes: only the placement rules that need no cluster ran.".into());
    }
    let rounds = rounds(objects);
    let injected = injected_before(&stored, &rounds);
    for round in rounds {
        let bystanders = Bystanders::of(&stored, &round, config);
        let changes = apply::all(&mut stored.snapshot, round);
        judge(&stored, &changes, &injected, config, now, &mut outcome);
        let side_effects = bystanders.harmed(&mut stored, config);
        if !side_effects.is_empty() {
            outcome.add(side_effects, &stored, &Cluster::new(&stored.snapshot), config, now);
        }
    }
    if outcome.workloads == 0 {
        outcome.not_evaluated.push("The manifests hold no workload of a kind that podledger reads.".into());
    }
    outcome
        .findings
        .sort_by_cached_key(|(location, finding)| (location.clone(), Reverse(finding.severity), finding.rule));
    outcome
}

/// A workload or a budget that the manifests change.
struct Change {
    location: Location,
    /// They hold its template, and not only its HPA.
    is_replaced: bool,
}

/// Several files may define one workload, as overlays do. Each definition is judged in a round of its own.
fn rounds(objects: Vec<(Location, Object)>) -> Vec<Vec<(Location, Object)>> {
    let mut rounds = vec![Vec::new()];
    let mut seen: HashMap<WorkloadRef, usize> = HashMap::new();
    for (location, object) in objects {
        let Some(object) = apply::as_applied(object) else { continue };
        let round = match &object {
            Object::Controller(controller) => {
                *seen.entry(controller.id.clone()).and_modify(|round| *round += 1).or_default()
            }
            _ => 0,
        };
        rounds.resize_with(rounds.len().max(round + 1), Vec::new);
        rounds[round].push((location, object));
    }
    rounds
}

/// What admission gave the pods of the workloads that are about to be replaced. Only their old templates can show it.
fn injected_before(stored: &Stored, rounds: &[Vec<(Location, Object)>]) -> HashMap<WorkloadRef, Option<Injected>> {
    let cluster = Cluster::new(&stored.snapshot);
    let injected = |id: &WorkloadRef| Injected::into_pods_of(&cluster, cluster.workload(id)?);
    let replaced = rounds.iter().flatten().filter_map(|(_, object)| match object {
        Object::Controller(controller) => Some((controller.id.clone(), injected(&controller.id))),
        _ => None,
    });
    replaced.collect()
}

fn judge(
    stored: &Stored,
    changes: &BTreeMap<WorkloadRef, Change>,
    injected: &HashMap<WorkloadRef, Option<Injected>>,
    config: &Config,
    now: Time,
    outcome: &mut Outcome,
) {
    let cluster = Cluster::new(&stored.snapshot);
    let replaced = changes.iter().filter(|(_, change)| change.is_replaced).map(|(id, _)| id.clone());
    let mut placement = Placement::new(&cluster, &stored.past).with_settings(&config.placement);
    placement.proposed = replaced.collect();
    placement.admission.before_manifests.clone_from(injected);
    let mut evaluation = Evaluation::default();
    // The pods that run now say nothing about the size of those to come.
    let templates = apply::templates_alone(&stored.snapshot, &placement.proposed);
    let templates = Cluster::new(&templates);
    rules::sizing::evaluate_specs(&templates, &config.sizing, &mut evaluation);
    rules::sizing::evaluate_against_history(&templates, &stored.sizings, &config.sizing, &mut evaluation);
    for workload in changes.keys().filter_map(|id| cluster.workload(id)) {
        placement.judge(workload, &mut evaluation);
        outcome.workloads += 1;
    }
    rules::availability::evaluate_manifests(&cluster, &placement.proposed, &mut evaluation);
    let undecided =
        evaluation.undecided.iter().map(|(rule, id)| format!("The scan is too partial to judge {rule} for {id}."));
    outcome.not_evaluated.extend(undecided.chain(freshness::unjudged(&evaluation.not_evaluated)));
    let of_resilience = rules::resilience::check(&cluster, &changes.keys().cloned().collect(), !stored.name.is_empty());
    let of_workloads = evaluation.findings.into_iter().map(|finding| (finding.subject.clone(), finding));
    let located = |(cause, finding)| Some((changes.get(&cause)?.location.clone(), finding));
    outcome.add(of_workloads.chain(of_resilience).filter_map(located).collect(), stored, &cluster, config, now);
}

impl Outcome {
    fn add(&mut self, found: Vec<(Location, Finding)>, stored: &Stored, cluster: &Cluster, config: &Config, now: Time) {
        let mut suppressor = Suppressor::new(&config.suppress, &stored.name, cluster, now);
        for (location, finding) in found {
            if suppressor.hides(&finding).is_some() {
                self.suppressed += 1;
            } else if stored.put_aside.get(&finding.key(&stored.name)) >= Some(&finding.severity) {
                self.put_aside += 1;
            } else if stored.may_show(&finding.subject) {
                self.findings.push((location, finding));
            } else {
                self.findings.push((
                    location,
                    Finding {
                        message: "This change would give a workload of another team this finding.".to_owned(),
                        fix: "Agree on the change with that team first.".to_owned(),
                        container: None,
                        detail: Detail::default(),
                        ..finding
                    },
                ));
            }
        }
    }
}
