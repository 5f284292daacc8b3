//! Rules about what was killed, and what will be.

mod eviction_risk;
mod node_under_pressure;
mod remedies;
mod repeated_eviction;
mod repeated_oom;
#[cfg(test)]
mod tests;
mod unprotected_workload;

use self::remedies::Sizings;
use super::{Evaluation, Rule};
use crate::{
    analysis::{
        cluster::Cluster,
        sizing::Sizing,
        stability::eviction::{Queue, Settings, Standards},
    },
    model::incident::Recent,
};

/// What these rules can draw on.
struct Facts<'a> {
    cluster: &'a Cluster<'a>,
    queues: &'a [Queue<'a>],
    recent: &'a Recent,
    sizings: Sizings<'a>,
    settings: &'a Settings,
    standards: Standards<'a>,
}

type Check = fn(&Facts, &mut Evaluation);

const TABLE: &[(&Rule, Check)] = &[
    (&repeated_oom::RULE, |on, found| repeated_oom::check(on.cluster, on.recent, &on.sizings, on.settings, found)),
    (&repeated_eviction::RULE, |on, found| {
        repeated_eviction::check(on.cluster, on.recent, &on.sizings, on.settings, found)
    }),
    (&node_under_pressure::RULE, |on, found| {
        node_under_pressure::check(on.cluster, on.queues, on.recent, on.settings, found)
    }),
    (&eviction_risk::RULE, |on, found| eviction_risk::check(on.cluster, on.queues, &on.sizings, &on.standards, found)),
    (&unprotected_workload::RULE, |on, found| unprotected_workload::check(on.cluster, &on.standards, found)),
];

pub const RULES: &[&Rule] = super::rules_of!(TABLE, entry => entry.0);

/// Fixes take their amounts from `sizings`, so that two findings never advise different ones.
pub fn evaluate(
    cluster: &Cluster,
    queues: &[Queue],
    recent: &Recent,
    sizings: &[Sizing],
    settings: &Settings,
    evaluation: &mut Evaluation,
) {
    let sizings = sizings.iter().map(|sizing| (&sizing.id, sizing)).collect();
    let facts = Facts { cluster, queues, recent, sizings, settings, standards: Standards::new(cluster, settings) };
    TABLE.iter().for_each(|(_, check)| check(&facts, evaluation));
}
