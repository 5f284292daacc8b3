//! Rules about requests and limits. Each judges one container and proposes new values for it; this
//! module adds the patch, and folds the findings about an injector's default into one.

mod cpu_over_requested;
mod cpu_throttled;
mod cpu_under_requested;
mod guaranteed_spoiled;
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

use self::{
    injector_defaults::InjectorDefaults,
    verdict::{Check, Subject},
};
use super::{Evaluation, Rule};
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        sizing::{ContainerSizing, Settings, Sizing},
    },
    model::{Millicores, Role},
};

pub const RULES: &[&Rule] = &[
    &memory_near_limit::RULE,
    &memory_under_requested::RULE,
    &cpu_throttled::RULE,
    &cpu_under_requested::RULE,
    &no_requests::RULE,
    &suspicious_quantity::RULE,
    &limit_far_above_request::RULE,
    &guaranteed_spoiled::RULE,
    &memory_over_requested::RULE,
    &cpu_over_requested::RULE,
];

const SPEC_CHECKS: [(&Rule, Check); 4] = [
    (&no_requests::RULE, no_requests::check),
    (&suspicious_quantity::RULE, suspicious_quantity::check),
    (&limit_far_above_request::RULE, limit_far_above_request::check),
    (&guaranteed_spoiled::RULE, guaranteed_spoiled::check),
];

/// A rule that needs measurements.
struct UsageCheck {
    rule: &'static Rule,
    check: Check,
    /// Whether a container has what the rule needs.
    measured: fn(&ContainerSizing) -> bool,
    /// Why it was not evaluated, if no container has.
    lacking: &'static str,
    /// Whether an injector's default is reported once for the cluster. Danger stays with its workload.
    is_waste: bool,
}

const USAGE_CHECKS: [UsageCheck; 6] = [
    memory_near_limit::CHECK,
    memory_under_requested::CHECK,
    cpu_throttled::CHECK,
    cpu_under_requested::CHECK,
    memory_over_requested::CHECK,
    cpu_over_requested::CHECK,
];

const NO_SAMPLES: &str = "there are no usage samples, from metrics.k8s.io or Prometheus";
const NO_WEEK: &str = "no container has 7 days of usage history yet";

/// The rules that need no history, as for manifests.
pub fn evaluate_specs(cluster: &Cluster, settings: &Settings, evaluation: &mut Evaluation) {
    let sizings: Vec<_> = cluster.workloads.iter().map(|workload| Sizing::of_spec(cluster, workload)).collect();
    run(cluster, &sizings, settings, &[], evaluation);
}

/// All sizing rules.
pub fn evaluate(cluster: &Cluster, sizings: &[Sizing], settings: &Settings, evaluation: &mut Evaluation) {
    let mut possible = Vec::new();
    for usage in &USAGE_CHECKS {
        let unmeasured = |sizing: &&Sizing| long_running(sizing).any(|container| !(usage.measured)(container));
        if sizings.is_empty() || sizings.iter().flat_map(long_running).any(usage.measured) {
            evaluation.undecided.extend(sizings.iter().filter(unmeasured).map(|own| (usage.rule.id, own.id.clone())));
            possible.push(usage);
        } else {
            evaluation.skip_rule(usage.rule, usage.lacking);
        }
    }
    run(cluster, sizings, settings, &possible, evaluation);
}

fn long_running(sizing: &Sizing) -> impl Iterator<Item = &ContainerSizing> {
    sizing.containers.iter().filter(|container| container.role != Role::Init)
}

fn run(cluster: &Cluster, sizings: &[Sizing], settings: &Settings, usage: &[&UsageCheck], into: &mut Evaluation) {
    let largest_node: Option<Millicores> = cluster.snapshot.nodes.iter().filter_map(|node| node.capacity.cpu()).max();
    let mut defaults = InjectorDefaults::default();
    for sizing in sizings {
        let Some(workload) = cluster.workload(&sizing.id).filter(|own| Workload::is_active(own)) else { continue };
        for (container, spec) in sizing.containers.iter().zip(&workload.running().spec.containers) {
            let subject = Subject { sizing, container, spec, settings, largest_node, shared_replicas: None };
            let measured = usage.iter().filter(|own| container.role != Role::Init && (own.measured)(container));
            let checks = SPEC_CHECKS.into_iter().map(|(rule, check)| (rule, check, true));
            for (rule, check, shareable) in checks.chain(measured.map(|own| (own.rule, own.check, own.is_waste))) {
                if shareable && container.source.is_injector_default() {
                    defaults.add(rule, check, subject);
                } else {
                    into.findings.extend(check(&subject).map(|verdict| verdict.into_finding(rule, &subject)));
                }
            }
        }
    }
    into.findings.extend(defaults.findings());
}
