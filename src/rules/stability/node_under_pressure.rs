//! A node that keeps evicting, or is about to.

use std::cmp::Reverse;

use crate::{
    analysis::{
        cluster::Cluster,
        stability::eviction::{Queue, Settings},
    },
    model::{
        Amount, Bytes, Finding, Input, Pod, Severity, Statement, WorkloadRef,
        incident::{Cause, Recent},
        kind, text,
    },
    rules::{Evaluation, Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "node-under-pressure",
    family: Family::Stability,
    severity: Severity::Warning,
    summary: "A node evicted three or more pods for memory, disk or PIDs in the last day, reports pressure now, or \
              has 90% of its allocatable memory in use.",
    why: "The scheduler places pods by their requests, so pods that use more than they request overfill a node that \
          looks half empty, and it is refilled after each eviction. The finding is critical when two of the three \
          signs hold. Without usage data a node is judged by its evictions and conditions alone.",
    fix: "Raise the requests of the pods that exceed theirs, so that the scheduler puts less on the node. If all are \
          within their requests, reserve more memory for the system or add nodes.",
    needs: &[Input::Nodes],
};

const NAMED_PODS: usize = 3;

pub fn check(cluster: &Cluster, queues: &[Queue], recent: &Recent, settings: &Settings, evaluation: &mut Evaluation) {
    for queue in queues {
        let subject = WorkloadRef::new("", kind::NODE, queue.name);
        match judge(&subject, queue, recent, settings) {
            Some(finding) => evaluation.findings.push(finding),
            None if !queue.is_measured(cluster.coverage()) && recent.nearly_full_nodes.contains(queue.name) => {
                evaluation.undecided.push((RULE.id, subject));
            }
            None => {}
        }
    }
}

fn judge(subject: &WorkloadRef, queue: &Queue, recent: &Recent, settings: &Settings) -> Option<Finding> {
    let (node, memory) = (queue.node?, &queue.memory);
    let evicted = |cause| recent.by_node.get(queue.name).map_or(0, |tally| tally.of(cause));
    let evictions: u64 = Cause::NODE_PRESSURE.map(evicted).iter().sum();
    let is_nearly_full = memory.is_nearly_full(settings);
    let mut signs = Vec::new();
    if evictions >= settings.node_evictions.into() {
        signs.push(Statement::new("{it} evicted at least {evictions} in the last day.").count(
            "evictions",
            evictions,
            "pod",
        ));
    }
    if !node.pressure.is_empty() {
        let conditions = text::list(node.pressure.iter().map(|condition| format!("`{condition}`")), 3);
        signs.push(Statement::new("{it} reports {conditions}.").text("conditions", conditions));
    }
    if let (true, Some(used), Some(allocatable)) = (is_nearly_full, memory.used, memory.allocatable) {
        let in_use = Statement::new("{it} has {used} of its {allocatable} allocatable memory in use.");
        signs.push(in_use.amount("used", used).amount("allocatable", allocatable));
    }
    if signs.is_empty() {
        return None;
    }

    let is_short_of =
        |condition: &str, cause| node.pressure.iter().any(|reported| reported == condition) || evicted(cause) > 0;
    let mut fixes = Vec::new();
    if is_nearly_full || is_short_of("MemoryPressure", Cause::EvictedMemory) {
        fixes.push(memory_fix(queue));
    }
    if is_short_of("DiskPressure", Cause::EvictedDisk) {
        fixes.push("Find what fills its disk, and set `ephemeral-storage` requests and limits on it.".to_owned());
    }
    if is_short_of("PIDPressure", Cause::EvictedPids) {
        fixes.push("Find the pod that leaks processes, and set the kubelet's `podPidsLimit`.".to_owned());
    }
    let causes = Cause::NODE_PRESSURE.into_iter().chain([Cause::NodeOom]).filter(|cause| evicted(*cause) > 0);
    let next =
        queue.places.iter().filter(|place| place.rank.is_some()).take(NAMED_PODS).zip(["first", "second", "third"]);
    let next = next
        .map(|(place, turn)| about("Under memory pressure, `{pod}` would go {turn}.", place.pod).text("turn", turn));
    let over = over_request(queue).into_iter().take(NAMED_PODS).map(|(excess, pod)| {
        about("`{pod}` exceeds its memory request by {excess}.", pod).amount_of("excess", excess, &pod.workload)
    });
    let severity = if signs.len() > 1 { Severity::Critical } else { RULE.severity };
    let signs = signs.into_iter().zip(["The node", "It", "It"]).map(|(sign, it)| sign.text("it", it));
    let finding = signs
        .fold(RULE.finding(subject, "", fixes.join(" ")), Finding::stating)
        .with_severity(severity)
        .with_weight(1.5 * Finding::DANGER + evictions as f64 + memory.used_percent().unwrap_or(0.0).min(200.0))
        .with_evidence(causes.map(|cause| format!("{}: {} in the last day.", cause.title(), evicted(cause))));
    Some(over.chain(next).fold(finding, Finding::with_evidence_of))
}

fn about(template: &'static str, pod: &Pod) -> Statement {
    Statement::new(template).amount_of("pod", Amount::Text(format!("{}/{}", pod.namespace, pod.name)), &pod.workload)
}

/// The pods that use more than they request, the furthest over first.
fn over_request<'q>(queue: &'q Queue) -> Vec<(Bytes, &'q Pod)> {
    let mut over: Vec<_> = queue.places.iter().filter_map(|place| Some((place.excess()?, place.pod))).collect();
    over.retain(|(excess, _)| *excess > Bytes(0));
    over.sort_by_key(|(excess, _)| Reverse(*excess));
    over
}

/// The pods may be any team's, so their figures are left to the evidence.
fn memory_fix(queue: &Queue) -> String {
    let over = over_request(queue);
    let named = over.iter().map(|(_, pod)| format!("`{}/{}`", pod.namespace, pod.name));
    match (queue.memory.used, over.is_empty()) {
        (None, _) => "Raise the memory requests of the pods that use more than they request.".to_owned(),
        (_, true) => "No pod exceeds its memory request now: reserve more for the system, or add nodes.".to_owned(),
        _ => format!("Raise the memory requests of the pods that exceed theirs: {}.", text::list(named, NAMED_PODS)),
    }
}
