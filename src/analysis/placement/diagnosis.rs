//! Conflicts that have a known cause, and whose plain reading would lead to the wrong fix.

use chrono::TimeDelta;

use super::{
    Constraint, Step, Trial, Verdict, admission,
    conflict::Conflict,
    describe::{self, quoted},
    filters::taints,
};
use crate::{
    analysis::{
        addons::fargate,
        cluster::Workload,
        fix::{self, Handover, Target},
    },
    model::{
        ApiObject, FieldChange, Fix, FixStep, Labels, NodeSelectorTerm, Operator, Pod, PodAffinityTerm, PodSpec,
        Requirement, Severity, kind, text,
    },
};

/// Every namespace has this label.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const OS: &str = "kubernetes.io/os";
/// For how long a node counts as starting.
const STARTUP: TimeDelta = TimeDelta::minutes(10);

pub(crate) struct Diagnosis {
    /// Whole sentences, which stand in for those of the conflict.
    pub cause: String,
    pub fix: Fix,
    /// The most that a finding may claim.
    pub ceiling: Severity,
}

impl Diagnosis {
    pub fn of<'a>(trial: Trial<'_, 'a>, verdict: &Verdict<'a>, conflict: &Conflict<'_, 'a>) -> Option<Self> {
        let workload = trial.engine.cluster.workload(trial.candidate.workload)?;
        daemon_on_fargate(trial)
            .or_else(|| outside_fargate_profiles(trial, conflict, workload))
            .or_else(|| daemon_under_injected_selector(trial, verdict, workload))
            .or_else(|| other_operating_system(trial, conflict, workload))
            .or_else(|| node_is_starting(trial, conflict))
            .or_else(|| volumes_in_one_place(trial, conflict))
            .or_else(|| lax_namespace_selector(trial, conflict, workload))
    }

    fn new(cause: String, fix: Fix) -> Self {
        Self { cause, fix, ceiling: Severity::Critical }
    }
}

/// A DaemonSet that tolerates every taint gets a pod for each Fargate node.
pub(super) fn daemon_on_fargate(trial: Trial) -> Option<Diagnosis> {
    let cluster = trial.engine.cluster;
    let node = cluster.node(trial.candidate.daemon_node()?).filter(|node| fargate::is_node(node))?;
    let keep_off = |spec: &mut PodSpec| {
        let terms = spec.affinity.node_required.get_or_insert_with(|| vec![NodeSelectorTerm::default()]);
        terms.iter_mut().for_each(|term| term.expressions.push(fargate::other_nodes()));
    };
    let text = format!("Add `{}` to its required node affinity.", fargate::other_nodes());
    let steps = fix::edit(cluster, cluster.workload(trial.candidate.workload)?, &text, keep_off);
    let cause = format!("It is meant for `{}`, a Fargate node, and Fargate runs no DaemonSets.", node.name);
    Some(Diagnosis::new(cause, Fix::new(steps)))
}

fn outside_fargate_profiles(trial: Trial, conflict: &Conflict, workload: &Workload) -> Option<Diagnosis> {
    let Trial { engine, candidate, .. } = trial;
    let is_about_nodes = [Step::Taints, Step::Size, Step::Resources].contains(&conflict.culprit.constraint.step());
    if !is_about_nodes || !conflict.among().iter().all(|node| fargate::is_node(engine.nodes.node(node))) {
        return None;
    }
    let only = "The only nodes that its rules allow belong to Fargate, which makes each node for one pod.";
    let id = workload.id;
    let check_profile = FixStep::manual(format!(
        "Make sure that a Fargate profile selects the namespace `{}` and the labels of these pods.",
        id.namespace
    ));
    if id.kind == kind::DAEMON_SET {
        let fix = Fix::advice("Nothing, if it is meant for EC2 nodes. On Fargate, run it as a sidecar instead.");
        let cause = format!("{only} Fargate runs no DaemonSets.");
        return Some(Diagnosis { cause, fix, ceiling: Severity::Info });
    }
    if fargate::is_declined_by(&workload.next_pod) {
        let removal = vec![FieldChange::remove(&["metadata", "annotations", fargate::COMPUTE_TYPE])];
        let text = format!("Remove the annotation `{}` from the template.", fargate::COMPUTE_TYPE);
        let steps = Target::of(engine.cluster, workload).steps(&text, removal, &Handover::default());
        let cause = format!("{only} The annotation `{}: ec2` keeps it out of every profile.", fargate::COMPUTE_TYPE);
        return Some(Diagnosis::new(cause, Fix::new([vec![check_profile], steps].concat()).or("add an EC2 node")));
    }
    let Some(pod) = candidate.pod else {
        let cause = format!("{only} Fargate profiles cannot be read, and no pod shows that one selects it.");
        return Some(Diagnosis { cause, fix: Fix::new(vec![check_profile]), ceiling: Severity::Info });
    };
    let cause = format!(
        "{only} A pod goes to Fargate only if a profile selects it when it is created. This one was made before its \
         Fargate profile, or has none."
    );
    Some(Diagnosis::new(cause, Fix::new(vec![check_profile, recreation(workload, pod)])))
}

fn recreation(workload: &Workload, pod: &Pod) -> FixStep {
    let (id, text) = (workload.id, "Recreate its waiting pods, so that the profile sees them.");
    if id.kind == kind::DEPLOYMENT {
        let deployment = ApiObject::new("apps", &id.kind, &id.namespace, &id.name);
        return FixStep::kubectl(text, deployment.arguments(&["rollout", "restart"]));
    } else if pod.owner.is_none() {
        return FixStep::manual(text);
    }
    let waiting = workload.live_pods().filter(|pod| pod.node.is_none()).map(|pod| format!("pod/{}", pod.name));
    FixStep::kubectl(text, ["-n", &id.namespace, "delete"].map(str::to_owned).into_iter().chain(waiting))
}

/// The selector pairs that a daemon pod has, that its template lacks, and that its node fails.
pub(crate) fn injected_into_daemon(trial: Trial, verdict: &Verdict) -> Vec<(Constraint, admission::Source)> {
    let Some(node) = trial.candidate.daemon_node().and_then(|name| trial.nodes().position(name)) else {
        return Vec::new();
    };
    let failed = verdict.checks.iter().filter(|check| !check.passes.contains(node));
    failed
        .filter_map(|check| Some((check.constraint.clone(), admission::source_of(trial, &check.constraint)?)))
        .collect()
}

fn daemon_under_injected_selector(trial: Trial, verdict: &Verdict, workload: &Workload) -> Option<Diagnosis> {
    let injected = injected_into_daemon(trial, verdict);
    let (_, source) = injected.first()?;
    let pairs: Labels = (injected.iter())
        .filter_map(|(constraint, _)| match constraint {
            Constraint::Selector { key, value } => Some((key.clone(), value.clone())),
            _ => None,
        })
        .collect();
    let names = quoted(pairs.iter().map(|(key, value)| format!("{key}={value}")));
    let text = format!("Add {names} to the template's nodeSelector, so that pods are made only for nodes that match.");
    let steps = fix::edit(trial.engine.cluster, workload, &text, |spec| spec.node_selector.add_all(&pairs));
    let mut fix = Fix::new(steps);
    if matches!(source, admission::Source::Namespace(_)) {
        fix = fix.or("move the DaemonSet to a namespace without a default selector, if it must run on every node");
    }
    let cause = format!(
        "Its pods get the nodeSelector {names} from {source}, and `{}` does not match it. The DaemonSet still makes a \
         pod for that node, since it chooses nodes by its template alone.",
        trial.candidate.daemon_node()?
    );
    Some(Diagnosis::new(cause, fix))
}

/// Charts ship a DaemonSet for Windows to every cluster. Without its selector it would start images that cannot run.
fn other_operating_system(trial: Trial, conflict: &Conflict, workload: &Workload) -> Option<Diagnosis> {
    let system =
        conflict.checks().filter(|check| check.passes.is_empty()).find_map(|check| match &check.constraint {
            Constraint::Selector { key, value } if key == OS => Some(value),
            Constraint::NodeRequirement(rule) if rule.key == OS && rule.operator == Operator::In => rule.values.first(),
            _ => None,
        })?;
    let is_real = ["linux", "windows"].contains(&system.as_str()) && !trial.nodes().topology(OS).nodes.is_empty();
    let advice = match workload.id.kind.as_str() {
        kind::DAEMON_SET => format!("Nothing, unless this cluster should have `{system}` nodes."),
        _ => format!("Add a `{system}` node. Its images would not run on the present ones."),
    };
    is_real.then(|| Diagnosis::new(conflict.sentence(), Fix::advice(advice)))
}

/// A node that would do has only just come, and has no taints but those of its start.
fn node_is_starting(trial: Trial, conflict: &Conflict) -> Option<Diagnosis> {
    let Trial { engine, candidate, .. } = trial;
    (conflict.culprit.constraint == Constraint::Taints).then_some(())?;
    let (node, age, taint) = conflict.among().iter().map(|node| engine.nodes.node(node)).find_map(|node| {
        let age = Some(engine.cluster.now() - node.created?).filter(|age| *age < STARTUP)?;
        let refused: Vec<_> = taints::untolerated(node, &candidate.spec().tolerations).collect();
        refused.iter().all(|taint| !taints::lasts(engine, taint)).then_some((node, age, *refused.first()?))
    })?;
    let cause = format!(
        "The node `{}` came {} ago, and still has its startup taint `{taint}`.",
        node.name,
        text::duration(age)
    );
    let fix = Fix::advice("Wait for the node to finish starting. If the taint stays, check the agent that removes it.");
    Some(Diagnosis { cause, fix, ceiling: Severity::Warning })
}

/// Two pods that must be apart, and whose volumes are together.
fn volumes_in_one_place<'a>(trial: Trial<'_, 'a>, conflict: &Conflict<'_, 'a>) -> Option<Diagnosis> {
    let Trial { engine, candidate, .. } = trial;
    let pod = candidate.pod.filter(|_| conflict.culprit.constraint.step() == Step::AntiAffinity)?;
    let claim = conflict.checks().find_map(|check| match &check.constraint {
        Constraint::VolumeAffinity { claim } | Constraint::VolumeZone { claim } => Some(claim),
        _ => None,
    })?;
    let place = engine.reach_of(&pod.namespace, std::slice::from_ref(claim));
    let is_tied_there = |other: &&Pod| {
        let claims = other.volume_claims();
        !claims.contains(claim) && engine.reach_of(&other.namespace, claims) == place
    };
    let other = conflict.blockers().iter().map(|blocker| blocker.resident.pod).find(is_tied_there)?;
    let mut untied = candidate.clone();
    untied.claims.clear();
    let elsewhere = engine.judge(&untied, trial.assume).feasible();
    let cause = format!(
        "The volumes of `{}` and `{}` are both tied to {}, and anti-affinity allows only one of the two pods there.",
        pod.name,
        other.name,
        describe::nodes(trial.nodes(), &place),
    );
    let text = format!(
        "Give `{}` a new volume elsewhere: once its data is safe on other replicas or in a backup, delete the claim \
         `{claim}` and then the pod. The data on that volume is lost.",
        pod.name
    );
    let fix = Fix::new(vec![FixStep::manual(text)]);
    Some(Diagnosis::new(
        cause,
        match elsewhere.is_empty() {
            true => fix.after("Add a node in a domain that none of those pods is in."),
            false => fix
                .checked(format!("without that volume it could run on {}", describe::nodes(trial.nodes(), &elsewhere))),
        },
    ))
}

/// From 1.34 to 1.36 the scheduler lets a selector of only `NotIn` and `DoesNotExist` select every namespace.
fn lax_namespace_selector<'a>(
    trial: Trial<'_, 'a>,
    conflict: &Conflict<'_, 'a>,
    workload: &Workload,
) -> Option<Diagnosis> {
    let Trial { engine, candidate, .. } = trial;
    let is_lax = |term: &PodAffinityTerm| {
        let selector = term.namespace_selector.as_ref();
        selector.is_some_and(|selector| !selector.is_empty() && selector.matches(&Labels::default()))
    };
    let position = conflict.checks().find_map(|check| match check.constraint {
        Constraint::AntiAffinity(position) if is_lax(&candidate.spec().affinity.anti_required[position]) => {
            Some(position)
        }
        _ => None,
    })?;
    // Every namespace passes this, so it changes what the term selects only where the scheduler is at fault.
    let exists = Requirement::new(NAMESPACE_NAME, Operator::Exists, &[]);
    let tighten = |spec: &mut PodSpec| {
        let lax = spec.affinity.anti_required.iter_mut().filter(|term| is_lax(term));
        lax.flat_map(|term| &mut term.namespace_selector)
            .for_each(|selector| selector.expressions.push(exists.clone()));
    };
    let mut tightened = candidate.clone();
    tighten(tightened.spec_mut());
    let nodes = Some(engine.judge(&tightened, trial.assume).feasible()).filter(|nodes| !nodes.is_empty())?;
    let selector = candidate.spec().affinity.anti_required[position].namespace_selector.as_ref()?;
    let cause = format!(
        "The cause is a regression in kube-scheduler 1.34 to 1.36 (kubernetes#141526): it lets the \
         `namespaceSelector` `{selector}` select every namespace, so pods that the rule leaves out keep this one away."
    );
    let text = format!("Add `{exists}` to that `namespaceSelector`, which every namespace meets.");
    let fix = Fix::new(fix::edit(engine.cluster, workload, &text, tighten))
        .after(format!("With one more expression, the scheduler allows {}.", describe::nodes(trial.nodes(), &nodes)))
        .or("upgrade Kubernetes to a release without the regression");
    Some(Diagnosis::new(cause, fix))
}
