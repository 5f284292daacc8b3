//! The pod that is being judged: one that exists, or the next that a workload would make.

use std::{borrow::Cow, sync::Arc};

use crate::{
    analysis::cluster::Workload,
    model::{
        LabelSelector, Labels, NodeSelectorTerm, Operator, Pod, PodAffinityTerm, PodSpec, PodTemplate, Requirement,
        SpreadConstraint, TaintEffect, Toleration, TolerationOperator, WorkloadRef, kind,
    },
};

pub const NAME_FIELD: &str = "metadata.name";
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// Stands for the hash or id of a revision or run that does not exist yet.
const NEXT: &str = "next";

#[derive(Clone)]
pub struct Candidate<'a> {
    pub workload: &'a WorkloadRef,
    /// `None` for a pod that is yet to be made.
    pub pod: Option<&'a Pod>,
    pub template: Arc<PodTemplate>,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<String>,
    /// An old pod that is deleted before this one is made.
    pub replaces: Option<&'a Pod>,
    /// The API server has already written `matchLabelKeys` into its selectors.
    admitted: bool,
}

impl<'a> Candidate<'a> {
    pub fn of_pod(pod: &'a Pod) -> Self {
        let ephemeral = pod.spec().ephemeral_volumes.iter().map(|volume| format!("{}-{volume}", pod.name));
        let claims = pod.volume_claims().iter().cloned().chain(ephemeral).collect();
        let template = Arc::clone(&pod.template);
        let mut candidate =
            Self { workload: &pod.workload, pod: Some(pod), template, claims, replaces: None, admitted: true };
        if let Some(node) = &pod.daemon_node {
            let fields = vec![Requirement::new(NAME_FIELD, Operator::In, &[node])];
            candidate.spec_mut().affinity.node_required = Some(vec![NodeSelectorTerm { fields, ..Default::default() }]);
        }
        candidate
    }

    /// The first pod of the workload's next revision or run, with what controllers and admission add.
    pub fn next_of(workload: &Workload<'a>) -> Self {
        let admitted = workload.controller.is_none_or(|controller| controller.template.is_none());
        let template = Arc::clone(&workload.next_pod);
        let claims = template.spec.volume_claims.clone();
        let mut candidate = Self { workload: workload.id, pod: None, template, claims, replaces: None, admitted };
        if !admitted {
            let template = Arc::make_mut(&mut candidate.template);
            add_controller_labels(&mut template.labels, workload.id);
            add_standard_tolerations(&mut template.spec, workload.id);
        }
        candidate
    }

    /// Takes over the tolerations that admission gave this pod and that no template shows.
    pub fn tolerate_as(&mut self, pod: &Pod) {
        for toleration in &pod.spec().tolerations {
            if !self.spec().tolerations.contains(toleration) {
                self.spec_mut().tolerations.push(toleration.clone());
            }
        }
    }

    /// The labels that the same pod had one revision earlier.
    pub fn earlier_labels(&self) -> Labels {
        let earlier = |value: &String| if value == NEXT { "earlier".to_owned() } else { value.clone() };
        self.labels().iter().map(|(key, value)| (key.clone(), earlier(value))).collect()
    }

    pub fn namespace(&self) -> &'a str {
        &self.workload.namespace
    }

    pub fn daemon_node(&self) -> Option<&'a str> {
        self.pod?.daemon_node.as_deref()
    }

    pub fn labels(&self) -> &Labels {
        &self.template.labels
    }

    pub fn spec(&self) -> &PodSpec {
        &self.template.spec
    }

    pub fn spec_mut(&mut self) -> &mut PodSpec {
        &mut Arc::make_mut(&mut self.template).spec
    }

    pub fn priority(&self) -> i32 {
        self.spec().priority.unwrap_or(0)
    }

    /// The term's selector as the scheduler would see it.
    pub fn selector_of<'t>(&self, term: &'t PodAffinityTerm) -> Option<Cow<'t, LabelSelector>> {
        let mut selector = Cow::Borrowed(term.selector.as_ref()?);
        if !self.admitted {
            self.add_own_values(&mut selector, &term.match_label_keys, Operator::In);
            self.add_own_values(&mut selector, &term.mismatch_label_keys, Operator::NotIn);
        }
        Some(selector)
    }

    /// Before 1.34 the scheduler alone applied these keys, so stored pods need them too.
    pub fn spread_selector<'t>(&self, spread: &'t SpreadConstraint) -> Option<Cow<'t, LabelSelector>> {
        let mut selector = Cow::Borrowed(spread.selector.as_ref()?);
        self.add_own_values(&mut selector, &spread.match_label_keys, Operator::In);
        Some(selector)
    }

    fn add_own_values(&self, selector: &mut Cow<LabelSelector>, keys: &[String], operator: Operator) {
        for (key, value) in keys.iter().filter_map(|key| Some((key, self.labels().get(key)?))) {
            selector.to_mut().expressions.push(Requirement::new(key, operator.clone(), &[value]));
        }
    }
}

fn add_controller_labels(labels: &mut Labels, workload: &WorkloadRef) {
    const JOB_NAMES: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];
    const JOB_IDS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
    let mut add = |keys: &[&str], value: &str| {
        let missing: Vec<_> = keys.iter().filter(|key| !labels.contains_key(key)).collect();
        labels.extend(missing.into_iter().map(|&key| (key.to_owned(), value.to_owned())));
    };
    match workload.kind.as_str() {
        kind::DEPLOYMENT => add(&[TEMPLATE_HASH], NEXT),
        kind::ROLLOUT => add(&["rollouts-pod-template-hash"], NEXT),
        kind::STATEFUL_SET | kind::DAEMON_SET => add(&["controller-revision-hash"], NEXT),
        kind::JOB | kind::CRON_JOB => {
            add(&JOB_NAMES, if workload.kind == kind::JOB { &workload.name } else { NEXT });
            add(&JOB_IDS, NEXT);
        }
        _ => {}
    }
}

fn add_standard_tolerations(spec: &mut PodSpec, workload: &WorkloadRef) {
    let mut added = vec![("not-ready", TaintEffect::NoExecute), ("unreachable", TaintEffect::NoExecute)];
    if workload.kind == kind::DAEMON_SET {
        let conditions = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
        let conditions = conditions.chain(spec.host_network.then_some("network-unavailable"));
        added.extend(conditions.map(|name| (name, TaintEffect::NoSchedule)));
    }
    spec.tolerations.extend(added.into_iter().map(|(name, effect)| Toleration {
        key: format!("node.kubernetes.io/{name}"),
        operator: Some(TolerationOperator::Exists),
        effect: Some(effect),
        ..Toleration::default()
    }));
}
