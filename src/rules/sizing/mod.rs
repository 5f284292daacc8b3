//! Rules about requests and limits. Each judges one container and proposes new values for it; this
//! module adds the patch, and folds the findings about an injector's default into one.

mod cpu_over_requested;
mod cpu_throttled;
mod cpu_under_requested;
mod guaranteed_spoiled;
mod heap_exceeds_limit;
mod injector_defaults;
mod limit_far_above_request;
mod memory_near_limit;
mod memory_over_requested;
mod memory_under_requested;
mod no_requests;
mod suspicious_quantity;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashMap;

use self::{
    injector_defaults::InjectorDefaults,
    verdict::{Check, SizedContainer},
};
use super::{Evaluation, Rule};
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        sizing::{ContainerSizing, Settings, Sizing, Values},
    },
    model::{Millicores, Role, WorkloadRef},
};

macro_rules! register {
    ($($rule:ident),+ $(,)?) => {
        pub const RULES: &[&Rule] = &[$(&$rule::RULE),+];
        const CHECKS: &[(&Rule, Check)] = &[$((&$rule::RULE, $rule::CHECK)),+];
    };
}

register! {
    memory_near_limit,
    heap_exceeds_limit,
    memory_under_requested,
    cpu_throttled,
    cpu_under_requested,
    no_requests,
    suspicious_quantity,
    limit_far_above_request,
    guaranteed_spoiled,
    memory_over_requested,
    cpu_over_requested,
}

/// The rules that need no history, as for manifests.
pub fn evaluate_specs(cluster: &Cluster, settings: &Settings, evaluation: &mut Evaluation) {
    let sizings: Vec<_> = cluster.workloads.iter().map(|workload| Sizing::of_spec(cluster, workload)).collect();
    let checks: Vec<_> = CHECKS.iter().filter(|(_, check)| check.measurements.is_none()).copied().collect();
    run(cluster, &sizings, settings, &checks, evaluation);
    spell_out(evaluation);
}

/// Holds the memory limits of manifests against what is known of the workloads that they replace.
pub(crate) fn evaluate_against_history(
    cluster: &Cluster,
    history: &HashMap<WorkloadRef, Sizing>,
    settings: &Settings,
    evaluation: &mut Evaluation,
) {
    let with_history = |workload: &Workload| {
        let known = history.get(workload.id)?;
        let evidence = |name: &str, _: &Values| {
            known.container(name).map(|container| container.evidence.clone()).unwrap_or_default()
        };
        Some(Sizing::of(cluster, workload, settings, evidence))
    };
    let sizings: Vec<_> = cluster.workloads.iter().filter_map(with_history).collect();
    let check = Check::of_danger(memory_near_limit::check_manifest, None);
    run(cluster, &sizings, settings, &[(&memory_near_limit::RULE, check)], evaluation);
    spell_out(evaluation);
}

/// All sizing rules.
pub fn evaluate(cluster: &Cluster, sizings: &[Sizing], settings: &Settings, evaluation: &mut Evaluation) {
    evaluate_bare(cluster, sizings, settings, evaluation);
    spell_out(evaluation);
}

fn spell_out(evaluation: &mut Evaluation) {
    evaluation.findings.iter_mut().for_each(|finding| finding.detail.spell_out());
}

/// The same for an ingest. The snippets of a stored finding are made when it is read.
pub(crate) fn evaluate_bare(cluster: &Cluster, sizings: &[Sizing], settings: &Settings, evaluation: &mut Evaluation) {
    let mut possible = Vec::new();
    for &(rule, check) in CHECKS {
        if let Some(needed) = check.measurements {
            if !sizings.is_empty() && !sizings.iter().flat_map(long_running).any(needed.are_there) {
                evaluation.skip_rule(rule, needed.if_none);
                continue;
            }
            let unmeasured = sizings.iter().filter(|sizing| !long_running(sizing).all(needed.are_there));
            evaluation.undecided.extend(unmeasured.map(|sizing| (rule.id, sizing.id.clone())));
        }
        possible.push((rule, check));
    }
    run(cluster, sizings, settings, &possible, evaluation);
}

fn long_running(sizing: &Sizing) -> impl Iterator<Item = &ContainerSizing> {
    sizing.containers.iter().filter(|container| container.role != Role::Init)
}

fn run(
    cluster: &Cluster,
    sizings: &[Sizing],
    settings: &Settings,
    checks: &[(&'static Rule, Check)],
    into: &mut Evaluation,
) {
    let largest_node: Option<Millicores> = cluster.snapshot.nodes.iter().filter_map(|node| node.capacity.cpu()).max();
    let mut defaults = InjectorDefaults::default();
    for sizing in sizings {
        let Some(workload) = cluster.workload(&sizing.id).filter(|workload| workload.is_active()) else { continue };
        for (container, spec) in sizing.containers.iter().zip(&workload.running().spec.containers) {
            let sized =
                SizedContainer { workload, sizing, container, spec, settings, largest_node, shared_replicas: None };
            for &(rule, check) in checks.iter().filter(|(_, check)| check.applies_to(container)) {
                if !check.is_danger && container.source.is_injector_default() {
                    defaults.add(rule, check.judge, sized);
                } else {
                    into.findings
                        .extend((check.judge)(&sized).map(|verdict| verdict.into_finding(rule, &sized).compacted()));
                }
            }
        }
    }
    into.findings.extend(defaults.findings());
}
