//! Rules about what was killed, and what will be.

mod eviction_risk;
mod node_under_pressure;
mod remedies;
mod repeated_eviction;
mod repeated_oom;
#[cfg(test)]
mod tests;
mod unprotected_workload;

use super::{Evaluation, Rule};
use crate::{
    analysis::{
        cluster::Cluster,
        eviction::{Queue, Settings, Standards},
    },
    model::incident::Recent,
};

pub const RULES: &[&Rule] = &[
    &repeated_oom::RULE,
    &repeated_eviction::RULE,
    &node_under_pressure::RULE,
    &eviction_risk::RULE,
    &unprotected_workload::RULE,
];

/// The rules that need nothing but specs, and so can judge manifests too.
pub fn evaluate_specs(cluster: &Cluster, settings: &Settings, evaluation: &mut Evaluation) {
    unprotected_workload::check(cluster, &Standards::new(cluster, settings), evaluation);
}

pub fn evaluate(
    cluster: &Cluster,
    queues: &[Queue],
    recent: &Recent,
    settings: &Settings,
    evaluation: &mut Evaluation,
) {
    repeated_oom::check(cluster, recent, settings, evaluation);
    repeated_eviction::check(cluster, recent, settings, evaluation);
    node_under_pressure::check(cluster, queues, recent, settings, evaluation);
    eviction_risk::check(cluster, queues, &Standards::new(cluster, settings), evaluation);
    evaluate_specs(cluster, settings, evaluation);
}
