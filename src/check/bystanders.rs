//! What manifests do to the workloads that they do not hold.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        placement::{Assume, Overlay},
    },
    collect::manifests::Location,
    config::Config,
    model::{
        Controller, Finding, LabelSelector, Labels, Object, Phase, Pod, PodAffinityTerm, PodSpec, PodStatus, Severity,
        WorkloadRef, kind, text,
    },
    report::placement::Stored,
    rules::{self, Evaluation, placement::Placement},
};

/// More replicas than this are not placed, as they would close no further domain.
const MOST_PLACED: usize = 500;

/// The workloads that some manifests may affect, and how they stand before those are applied.
#[derive(Default)]
pub(super) struct Bystanders {
    /// Each with the object that may affect it.
    causes: BTreeMap<WorkloadRef, Cause>,
    /// The changed workloads that matter to one of them.
    arriving: Vec<WorkloadRef>,
    before: HashMap<String, Severity>,
}

#[derive(Clone)]
struct Cause {
    location: Location,
    /// ``the Deployment `web` ``.
    title: String,
    workload: Option<WorkloadRef>,
}

impl Bystanders {
    pub fn of(stored: &Stored, objects: &[(Location, Object)], config: &Config) -> Self {
        let (cluster, mut found) = (Cluster::new(&stored.snapshot), Self::default());
        let others = || cluster.workloads.iter().filter(|workload| workload.is_active());
        for (location, object) in objects {
            let in_namespace = |name: &str| others().filter(|other| other.id.namespace == name).collect();
            let (kind, name, workload, affected): (&str, _, _, Vec<&Workload>) = match object {
                Object::Controller(new) => {
                    let old = cluster.workload(&new.id);
                    let related = others().filter(|other| is_related(old, new, other));
                    (
                        &new.id.kind,
                        &new.id.name,
                        Some(new.id.clone()),
                        if moves_others(old, new) { related.collect() } else { Vec::new() },
                    )
                }
                Object::LimitRange(range) => ("LimitRange", &range.name, None, in_namespace(&range.namespace)),
                Object::Quota(quota) => ("ResourceQuota", &quota.name, None, in_namespace(&quota.namespace)),
                _ => continue,
            };
            found.arriving.extend(workload.clone().filter(|_| !affected.is_empty()));
            let cause = Cause { location: location.clone(), title: format!("the {kind} `{name}`"), workload };
            for other in affected {
                found.causes.entry(other.id.clone()).or_insert_with(|| cause.clone());
            }
        }
        for (_, object) in objects {
            if let Object::Controller(judged_itself) = object {
                found.causes.remove(&judged_itself.id);
            }
        }
        found.before = found.judge(stored, config).iter().map(|finding| (finding.key(""), finding.severity)).collect();
        found
    }

    /// The findings that they gain once the manifests, which `stored` now holds, have rolled out.
    pub fn harmed(&self, stored: &mut Stored, config: &Config) -> Vec<(Location, Finding)> {
        if self.causes.is_empty() {
            return Vec::new();
        }
        let rollouts = self.roll_out(stored, config);
        let pods = &mut stored.snapshot.pods;
        let old: Vec<Pod> = pods.extract_if(.., |pod| rollouts.contains_key(&*pod.workload)).collect();
        let kept = pods.len();
        pods.extend(rollouts.values().flat_map(|rollout| rollout.pods.clone()));
        let mut findings = self.judge(stored, config);
        stored.snapshot.pods.splice(kept.., old);

        findings.retain(|finding| self.before.get(&finding.key("")) < Some(&finding.severity));
        let blamed = |mut finding: Finding| {
            let cause = self.causes.get(&finding.subject)?;
            finding.message = format!("This is a side effect of {}. {}", cause.title, finding.message);
            if let Some(rollout) =
                cause.workload.as_ref().and_then(|id| rollouts.get(id)).filter(|rollout| rollout.had_choice)
            {
                let nodes =
                    text::list(rollout.pods.iter().filter_map(|pod| Some(format!("`{}`", pod.node.as_ref()?))), 5);
                finding.severity = finding.severity.min(Severity::Warning);
                finding
                    .detail
                    .evidence
                    .push(format!("This holds if the new pods land on {nodes}. The scheduler may choose otherwise."));
            }
            Some((cause.location.clone(), finding))
        };
        findings.into_iter().filter_map(blamed).collect()
    }

    fn judge(&self, stored: &Stored, config: &Config) -> Vec<Finding> {
        if self.causes.is_empty() {
            return Vec::new();
        }
        let (cluster, mut evaluation) = (Cluster::new(&stored.snapshot), Evaluation::default());
        let placement = Placement::new(&cluster, &stored.past).with_settings(&config.placement);
        for workload in self.causes.keys().filter_map(|id| cluster.workload(id)) {
            placement.judge(workload, &mut evaluation);
        }
        rules::availability::evaluate_manifests(
            &cluster,
            &self.causes.keys().cloned().collect::<HashSet<_>>(),
            &mut evaluation,
        );
        evaluation.findings
    }

    /// Replaces the pods of each changed workload, on the nodes that the scheduler would prefer.
    fn roll_out(&self, stored: &Stored, config: &Config) -> BTreeMap<WorkloadRef, Rollout> {
        let cluster = Cluster::new(&stored.snapshot);
        let placement = Placement::new(&cluster, &stored.past).with_settings(&config.placement);
        let (nodes, mut overlay, mut all) = (&placement.engine.nodes, Overlay::new(&placement.engine), BTreeMap::new());
        for workload in self.arriving.iter().filter_map(|id| cluster.workload(id)) {
            workload.live_pods().for_each(|pod| overlay.remove(pod));
            let (next, is_daemon_set) = (placement.next_pod(workload), workload.id.kind == kind::DAEMON_SET);
            let stated = workload.controller.and_then(|controller| usize::try_from(controller.replicas?).ok());
            let (mut used, mut open, mut pods) = (nodes.none(), nodes.none(), Vec::new());
            for number in 0..if is_daemon_set { nodes.len() } else { stated.unwrap_or(1) }.min(MOST_PLACED) {
                let feasible = overlay.feasible(&next, Assume::NOW);
                let feasible = if is_daemon_set { feasible.without(&used) } else { feasible };
                let Some(node) = overlay.least_allocated(&next, &feasible) else { break };
                overlay.place(&next, node);
                used.set(node, true);
                open = open.or(&feasible);
                let name = format!("{}-new-{number}", workload.id.name);
                pods.push(Pod {
                    namespace: workload.id.namespace.clone(),
                    uid: name.clone(),
                    name,
                    workload: Arc::new(workload.id.clone()),
                    node: Some(nodes.node(node).name.clone()),
                    template: next.template.clone(),
                    status: PodStatus { phase: Phase::Running, ..PodStatus::default() },
                    ..Pod::default()
                });
            }
            all.insert(workload.id.clone(), Rollout { pods, had_choice: !open.is_subset(&used) });
        }
        all
    }
}

struct Rollout {
    pods: Vec<Pod>,
    /// Some node would have taken one of the pods, and got none.
    had_choice: bool,
}

/// Whether its pods will differ in something that the rules of other pods can see.
fn moves_others(old: Option<&Workload>, new: &Controller) -> bool {
    let old = old.and_then(|workload| workload.controller);
    let Some((was, is)) = old.and_then(|old| old.template.as_ref()).zip(new.template.as_ref()) else { return true };
    let [before, after] = [was, is].map(|pod| (&pod.labels, &pod.spec.affinity, &pod.spec.node_selector));
    before != after || old.map(|old| old.replicas) != Some(new.replicas)
}

/// Whether a required rule of one may select the pods of the other. The engine then tells what comes of that.
fn is_related(old: Option<&Workload>, new: &Controller, other: &Workload) -> bool {
    let Some(template) = &new.template else { return false };
    let is_near = new.id.namespace == other.id.namespace;
    let selects = |spec: &PodSpec, labels: &Labels| {
        let matches =
            |selector: &Option<LabelSelector>| selector.as_ref().is_some_and(|selector| selector.matches(labels));
        let reaches =
            |term: &&PodAffinityTerm| is_near || !term.namespaces.is_empty() || term.namespace_selector.is_some();
        let mut terms = spec.affinity.anti_required.iter().chain(&spec.affinity.pod_required).filter(reaches);
        terms.any(|term| matches(&term.selector))
            || is_near && spec.spread.iter().any(|spread| matches(&spread.selector))
    };
    selects(&template.spec, &other.next_pod.labels)
        || selects(&other.next_pod.spec, &template.labels)
        || old.is_some_and(|old| selects(&other.next_pod.spec, &old.next_pod.labels))
}
