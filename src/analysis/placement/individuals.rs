//! Workloads whose pods are made one by one, as an operator makes them, each with its own volumes and rules.

use super::{
    Candidate, Engine,
    filters::{node_affinity, taints},
};
use crate::{
    analysis::cluster::Workload,
    model::{Pod, PodSpec, kind},
};

/// Kinds that stamp all their pods from one template, so that the newest pod can stand in for it.
const STAMPING: [&str; 9] = [
    kind::DEPLOYMENT,
    kind::REPLICA_SET,
    kind::ROLLOUT,
    kind::DAEMON_SET,
    kind::JOB,
    kind::CRON_JOB,
    kind::REPLICATION_CONTROLLER,
    kind::DEPLOYMENT_CONFIG,
    kind::POD,
];

/// Whether no pod of the workload can be taken as the template of the rest.
pub(crate) fn are_individuals(workload: &Workload) -> bool {
    let has_template = workload.controller.is_some_and(|controller| controller.template.is_some());
    !has_template && !STAMPING.contains(&workload.id.kind.as_str())
}

/// Whether the pods differ in nothing that limits their number, so that they can be counted as replicas.
pub(crate) fn have_same_rules(workload: &Workload) -> bool {
    let newest = &workload.next_pod.spec;
    let ports =
        |spec: &PodSpec| spec.long_running().flat_map(|container| container.host_ports.clone()).collect::<Vec<_>>();
    workload.live_pods().map(Pod::spec).all(|spec| {
        (&spec.node_selector, &spec.affinity, &spec.tolerations, &spec.spread)
            == (&newest.node_selector, &newest.affinity, &newest.tolerations, &newest.spread)
            && ports(spec) == ports(newest)
    })
}

/// Takes the newest pod's own volumes off the candidate that was made from it.
pub(crate) fn keep_shared_claims(candidate: &mut Candidate, workload: &Workload) {
    candidate.claims.retain(|claim| workload.live_pods().all(|pod| pod.volume_claims().contains(claim)));
}

/// Whether the candidate could not go back to the node of this pod, for that node's labels, taints or cordon.
pub(crate) fn is_displaced(engine: &Engine, candidate: &Candidate, pod: &Pod) -> bool {
    let Some(position) = pod.node.as_ref().and_then(|name| engine.nodes.position(name)) else { return false };
    let (node, spec) = (engine.nodes.node(position), candidate.spec());
    node.unschedulable
        || taints::untolerated(node, &spec.tolerations).any(|taint| taints::lasts(engine, taint))
        || !node_affinity::selected(&engine.nodes, spec).contains(position)
        || !engine.reach_of(&pod.namespace, &candidate.claims).contains(position)
}
