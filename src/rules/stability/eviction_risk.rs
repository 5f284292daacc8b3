//! An important workload that stands ahead of less important ones in its node's queue.

use std::collections::{BTreeMap, HashMap};

use super::remedies;
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        eviction::{Importance, Place, Queue, Standards, Standing},
        requests,
        sizing::patch::Change,
    },
    model::{Finding, Input, MEMORY, Resources, Severity, WorkloadRef, text},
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

pub fn check(cluster: &Cluster, queues: &[Queue], standards: &Standards, evaluation: &mut Evaluation) {
    let graded = cluster.workloads.iter().map(|workload| (workload.id, (workload, standards.importance(workload))));
    let important: HashMap<_, _> = graded.filter(|(_, (_, importance))| *importance != Importance::Ordinary).collect();
    let mut exposed: BTreeMap<&WorkloadRef, Vec<Exposure>> = BTreeMap::new();
    let mut unmeasured = Vec::new();
    for queue in queues {
        let is_important: Vec<bool> =
            queue.places.iter().map(|own| important.contains_key(&*own.pod.workload)).collect();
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
        evaluation.findings.extend(describe(cluster, workload, importance, &exposures));
    }
}

fn describe(cluster: &Cluster, workload: &Workload, importance: Importance, all: &[Exposure]) -> Option<Finding> {
    let worst = all.iter().max_by_key(|exposure| exposure.place.excess())?;
    let (place, usage) = (worst.place, worst.place.usage?);
    let why = match importance {
        Importance::Marked => "is marked important".to_owned(),
        _ => format!("has priority {}", place.pod.priority()),
    };
    let request = match place.request.0 {
        0 => "and requests none".to_owned(),
        _ => format!("over a request of {}", place.request),
    };
    let message = format!(
        "It {why}, but `{}` uses {usage} of memory {request}, so `{}` would evict it before {}, such as `{}/{}`.",
        place.pod.name,
        worst.queue.name,
        text::count(worst.outlasting, "less important pod"),
        worst.example.pod.namespace,
        worst.example.pod.name,
    );
    let (raises, changes) = raises(cluster, place);
    let (snippets, caveats) = remedies::resize(cluster, workload, &changes);
    let fix = match &raises[..] {
        [] => format!("Raise the pod's memory request to {}.", remedies::request_covering(usage)),
        _ => format!("Raise the memory request of {}.", text::list(&raises, usize::MAX)),
    };
    let is_pressed =
        |own: &Exposure| own.queue.node.is_some_and(|node| node.pressure.iter().any(|own| own == "MemoryPressure"));
    let replicas = format!("This holds for {} of its {}.", all.len(), text::count(workload.live_pods().count(), "pod"));
    Some(
        RULE.finding(workload.id, message, format!("{fix} A higher limit or priority does not put it behind them."))
            .with_severity(if all.iter().any(is_pressed) { Severity::Critical } else { RULE.severity })
            .with_weight(
                Finding::DANGER + all.len() as f64 + worst.queue.memory.used_percent().unwrap_or(0.0).min(200.0),
            )
            .with_evidence((all.len() > 1).then_some(replicas).into_iter().chain(caveats))
            .with_snippets(snippets),
    )
}

/// For each container over its own request: the new request in words, and as a change.
fn raises(cluster: &Cluster, place: &Place) -> (Vec<String>, Vec<Change>) {
    let (mut raises, mut changes) = (Vec::new(), Vec::new());
    let readings = cluster.usage(place.pod).filter(|_| place.pod.spec().resources.is_none());
    for reading in readings.iter().flat_map(|usage| &usage.containers) {
        let Some(container) = place.pod.spec().container(&reading.name) else { continue };
        let own = requests::in_force(place.pod, container);
        let Some(used) = reading.memory.filter(|used| Some(*used) > own.requests.memory()) else { continue };
        // A request above the limit would be refused.
        let advised = own.limits.memory().into_iter().fold(remedies::request_covering(used), Ord::min);
        let mut change = Resources::default();
        change.requests.set(MEMORY, advised.into());
        raises.push(format!("{} to {advised}", container.title()));
        changes.push(Change::new(&container.name, change));
    }
    (raises, changes)
}
