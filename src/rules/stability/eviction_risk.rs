//! An important workload that stands ahead of less important ones in its node's queue.

use std::collections::{BTreeMap, HashMap};

use super::remedies::{self, Sizings};
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        sizing::{Sizing, formula},
        stability::eviction::{Importance, Place, Queue, Standards, Standing},
    },
    model::{Amount, Finding, Fix, Input, Quantity, Severity, Statement, WorkloadRef, text},
    rules::{Evaluation, Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "eviction-risk",
    family: Family::Stability,
    severity: Severity::Warning,
    summary: "An important workload uses more memory than it requests, and would be evicted before less important pods.",
    why: "Under memory pressure the kubelet first takes the pods that exceed their request, and only then looks at \
          priority: one byte over, a pod of priority 1,000,000 goes before a batch job that is within its request. A \
          workload is important if its priority is above the cluster's default, or if the annotation \
          `podledger.io/important: \"true\"` or the config marks it. It is critical while the node reports memory \
          pressure.",
    fix: "Raise the memory request until it covers real use. A higher limit does not help, and a higher priority \
          only moves it behind the other pods that exceed their request.",
    needs: &[Input::PodMetrics, Input::PriorityClasses],
};

/// An important pod, and the less important ones that would outlast it.
struct Exposure<'a> {
    queue: &'a Queue<'a>,
    place: &'a Place<'a>,
    outlasting: usize,
    example: &'a Place<'a>,
}

pub fn check(
    cluster: &Cluster,
    queues: &[Queue],
    sizings: &Sizings,
    standards: &Standards,
    evaluation: &mut Evaluation,
) {
    let graded = cluster.workloads.iter().map(|workload| (workload.id, (workload, standards.importance(workload))));
    let important: HashMap<_, _> = graded.filter(|(_, (_, importance))| *importance != Importance::Ordinary).collect();
    let mut exposed: BTreeMap<&WorkloadRef, Vec<Exposure>> = BTreeMap::new();
    let mut unmeasured = Vec::new();
    for queue in queues {
        let is_important: Vec<bool> =
            queue.places.iter().map(|place| important.contains_key(&*place.pod.workload)).collect();
        for (index, place) in queue.places.iter().enumerate().filter(|(index, _)| is_important[*index]) {
            if matches!(place.standing, Standing::NoRequest | Standing::MayExceed | Standing::NoStats) {
                unmeasured.push(&*place.pod.workload);
            }
            if place.standing != Standing::OverRequest || place.pod.deleted.is_some() {
                continue;
            }
            let behind = queue.places.iter().zip(&is_important).skip(index + 1);
            let mut lesser = behind.filter_map(|(other, is_important)| {
                let is_lesser = !is_important || other.pod.priority() < place.pod.priority();
                let is_surely_behind = other.rank.is_some() && other.standing != Standing::MayExceed;
                (is_lesser && is_surely_behind && other.pod.workload != place.pod.workload).then_some(other)
            });
            if let Some(example) = lesser.next() {
                let exposure = Exposure { queue, place, outlasting: 1 + lesser.count(), example };
                exposed.entry(&place.pod.workload).or_default().push(exposure);
            }
        }
    }
    unmeasured.sort_unstable();
    unmeasured.dedup();
    let undecided = unmeasured.into_iter().filter(|id| !exposed.contains_key(id));
    evaluation.undecided.extend(undecided.map(|id| (RULE.id, id.clone())));
    for (id, exposures) in exposed {
        let (workload, importance) = important[id];
        evaluation.findings.extend(describe(workload, sizings.get(id).copied(), importance, &exposures));
    }
}

fn describe(workload: &Workload, sizing: Option<&Sizing>, importance: Importance, all: &[Exposure]) -> Option<Finding> {
    let worst = all.iter().max_by_key(|exposure| exposure.place.excess())?;
    let (place, usage) = (worst.place, worst.place.usage?);
    let why = match importance {
        Importance::Marked => "is marked important".to_owned(),
        _ => format!("has priority {}", place.pod.priority()),
    };
    let message = Statement::new(match place.request.0 {
        0 => {
            "It {why}, but `{pod}` uses {usage} of memory and requests none, so `{node}` would evict it before {outlasting}."
        }
        _ => {
            "It {why}, but `{pod}` uses {usage} of memory over a request of {request}, so `{node}` would evict it before {outlasting}."
        }
    });
    let message = message
        .text("why", why)
        .text("pod", &place.pod.name)
        .amount("usage", usage)
        .amount("request", place.request)
        .text("node", worst.queue.name)
        .count("outlasting", worst.outlasting, "less important pod");
    let other = worst.example.pod;
    let example = Statement::new("One of those is `{pod}`.").amount_of(
        "pod",
        Amount::Text(format!("{}/{}", other.namespace, other.name)),
        &other.workload,
    );
    let advice = |raises: &str| {
        format!("Raise the memory request of {raises}. A higher limit or priority does not put it behind them.")
    };
    let fix = match sizing.and_then(remedies::request_raises) {
        Some(raises) => raises.fix(&advice(&raises.phrase)),
        None => Fix::advice(advice(&format!("the pod to {}", Quantity::from(formula::memory_request(usage))))),
    };
    let is_pressed = |exposure: &Exposure| {
        exposure.queue.node.is_some_and(|node| node.pressure.iter().any(|condition| condition == "MemoryPressure"))
    };
    let replicas = format!("This holds for {} of its {}.", all.len(), text::count(workload.live_pods().count(), "pod"));
    Some(
        RULE.finding(workload.id, "", "")
            .stating(message)
            .with_severity(if all.iter().any(is_pressed) { Severity::Critical } else { RULE.severity })
            .with_weight(
                Finding::DANGER + all.len() as f64 + worst.queue.memory.used_percent().unwrap_or(0.0).min(200.0),
            )
            .with_evidence_of(example)
            .with_evidence((all.len() > 1).then_some(replicas))
            .with_fix(fix),
    )
}
