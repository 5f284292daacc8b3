//! Rules about workloads that lack ready pods, or that the API server will not give new ones.
//!
//! They run after the other families. Each workload that is down is one [`Outage`], and gets one
//! finding for its root cause, unless another family's finding names that cause already.

mod check;
mod crash_loop;
mod creation_refused;
mod cron_job_failing;
mod image_pull_failed;
mod memory_limit_too_small;
mod missing_config;
mod named_elsewhere;
mod never_ready;
mod next_pods;
mod node_not_ready;
mod outage;
mod probe_kills;
mod quota_blocks_rollout;
mod quota_exceeded;
mod rejection_loop;
mod resources_refused;
mod sandbox_failed;
mod start_error;
mod stuck_terminating;
mod unavailable;
mod volume_not_mounted;

use std::collections::{HashMap, HashSet};

use self::{
    check::Check,
    next_pods::{NextPods, QuotaUse},
    outage::Outage,
};
use super::{Evaluation, Family, Rule};
use crate::{
    analysis::{
        availability::{Health, Index},
        cluster::Cluster,
    },
    model::{Finding, WorkloadRef},
};

/// From the deepest cause to the shallowest: the first that explains a workload's trouble is its finding.
const CHECKS: &[Check] = &[
    memory_limit_too_small::CHECK,
    missing_config::CHECK,
    image_pull_failed::CHECK,
    volume_not_mounted::CHECK,
    sandbox_failed::CHECK,
    start_error::CHECK,
    probe_kills::CHECK,
    crash_loop::CHECK,
    rejection_loop::CHECK,
    resources_refused::CHECK,
    quota_exceeded::CHECK,
    creation_refused::CHECK,
    stuck_terminating::CHECK,
    node_not_ready::CHECK,
    never_ready::CHECK,
    unavailable::CHECK,
    cron_job_failing::CHECK,
    quota_blocks_rollout::CHECK,
];

pub const RULES: &[&Rule] = super::rules_of!(CHECKS, check => check.rule);

/// `evaluation` must hold the findings of placement and stability.
pub fn evaluate(cluster: &Cluster, evaluation: &mut Evaluation) {
    let (index, quota_use) = (Index::new(cluster), QuotaUse::new(cluster, &HashSet::new()));
    let mut outages = HashMap::new();
    for workload in cluster.workloads.iter().filter(|workload| workload.is_active()) {
        match Health::of(cluster, &index, workload) {
            Some(health) if health.since.is_some() => {
                outages.insert(workload.id, Outage::new(cluster, &index, workload, health));
            }
            // A new pod that has yet to fail as the last one did is no fix.
            Some(health) if health.is_short() || !health.starting.is_empty() => {
                evaluation.undecided_families.push((Family::Availability, workload.id.clone()));
            }
            _ => {}
        }
    }
    let mut others: HashMap<&WorkloadRef, Vec<&mut Finding>> = HashMap::new();
    for finding in &mut evaluation.findings {
        if let Some(workload) = cluster.workload(&finding.subject).filter(|_| named_elsewhere::can_name_cause(finding))
        {
            others.entry(workload.id).or_default().push(finding);
        }
    }

    let mut findings = node_not_ready::of_nodes(cluster);
    for workload in cluster.workloads.iter().filter(|workload| workload.is_active()) {
        let others = others.remove(workload.id).unwrap_or_default();
        if let Some(outage) = outages.remove(workload.id) {
            findings.extend(explain(outage, others));
        } else if let Some(failing) = cron_job_failing::check(cluster, &index, workload, &others) {
            findings.push(failing);
        } else {
            findings.extend(NextPods::of(cluster, &quota_use, workload, false).and_then(|next| foresee(&next)));
        }
    }
    evaluation.findings.extend(findings);
}

/// Judges whether the API server would create the pods of these workloads, whose templates come from manifests.
pub fn evaluate_manifests(cluster: &Cluster, proposed: &HashSet<WorkloadRef>, evaluation: &mut Evaluation) {
    let quota_use = QuotaUse::new(cluster, proposed);
    let workloads = cluster.workloads.iter().filter(|workload| proposed.contains(workload.id));
    let next_pods = workloads.filter_map(|workload| NextPods::of(cluster, &quota_use, workload, true));
    evaluation.findings.extend(next_pods.filter_map(|next| foresee(&next)));
}

fn foresee(next: &NextPods) -> Option<Finding> {
    CHECKS.iter().find_map(|check| check.foresee?(next))
}

fn explain(mut outage: Outage, mut others: Vec<&mut Finding>) -> Option<Finding> {
    let named = named_elsewhere::take_explained(&mut outage, &others);
    // Pods that wait for one that is down are not ready either.
    let mut checks = CHECKS.iter().filter(|check| named.is_none() || !check.may_be_consequence);
    let finding = checks.find_map(|check| check.explain?(&outage)).map(|finding| outage.completed(finding));
    let mut stands_for_outage = finding.as_ref().is_some_and(|finding| finding.detail.down.is_some());
    if let Some(other) = named.and_then(|position| others.get_mut(position)) {
        named_elsewhere::adopt(&outage, other, !stands_for_outage);
    }
    for other in others.iter_mut().filter(|other| other.detail.down.is_some()) {
        if std::mem::replace(&mut stands_for_outage, true) {
            other.detail.down = None;
        }
    }
    finding
}
