//! Pods and their status.

use chrono::TimeDelta;

use super::{
    Converter, cause,
    field::{Amounts, Flag, Stamp, Word, api_structs, non_empty},
    meta::Meta,
    spec::{PodSpec, Resources},
};
use crate::model::{self, CPU, ContainerState, MEMORY, Object, Operator, Phase, PodTemplate, ResourceList, Time, kind};

api_structs! {
    pub struct Pod<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        spec: PodSpec,
        #[serde(borrow)]
        status: Status<'a>,
    }

    pub struct Status<'a> {
        #[serde(borrow)]
        phase: Word<'a>,
        reason: String,
        message: String,
        #[serde(borrow)]
        qos_class: Word<'a>,
        start_time: Stamp,
        nominated_node_name: String,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
        extended_resource_claim_status: ExtendedClaim,
    }

    pub struct ExtendedClaim { request_mappings: Vec<RequestMapping> }

    pub struct RequestMapping { resource_name: String }

    pub struct Condition<'a> {
        #[serde(borrow)]
        r#type: Word<'a>,
        #[serde(borrow)]
        status: Word<'a>,
        #[serde(borrow)]
        reason: Word<'a>,
        #[serde(borrow)]
        message: Word<'a>,
        last_transition_time: Stamp,
        last_update_time: Stamp,
        last_heartbeat_time: Stamp,
    }

    pub struct ContainerStatus {
        name: String,
        restart_count: u32,
        ready: Option<Flag>,
        started: Option<Flag>,
        state: State,
        last_state: State,
        resources: Option<Resources>,
        allocated_resources: Amounts,
    }

    pub struct State { waiting: Option<Waiting>, running: Option<Running>, terminated: Option<Box<Terminated>> }

    pub struct Waiting { reason: String, message: String }

    pub struct Running { started_at: Stamp }

    pub struct Terminated {
        reason: String,
        message: String,
        exit_code: i64,
        started_at: Stamp,
        finished_at: Stamp,
        #[serde(rename = "containerID")]
        container_id: String,
    }
}

impl Condition<'_> {
    pub fn is_true(&self) -> bool {
        &*self.status == "True"
    }

    pub fn newest(&self) -> Option<Time> {
        self.last_transition_time.0.max(self.last_update_time.0).max(self.last_heartbeat_time.0)
    }

    /// With this in place of its message.
    pub fn with_message(&self, message: String) -> Box<model::Condition> {
        Box::new(model::Condition { reason: self.reason.to_owned(), message, since: self.last_transition_time.0 })
    }

    fn convert(&self) -> Box<model::Condition> {
        self.with_message(self.message.to_owned())
    }
}

impl Terminated {
    fn convert(self) -> Box<model::Termination> {
        let never_ran = matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun");
        Box::new(model::Termination {
            start_error: never_ran.then(|| cause::of_start_error(&self.message)).flatten(),
            reason: self.reason,
            // Windows reports unsigned 32-bit codes.
            exit_code: self.exit_code as i32,
            started: self.started_at.0,
            finished: self.finished_at.0,
            container_id: non_empty(self.container_id),
        })
    }
}

impl Converter {
    pub(super) fn pod(&mut self, api: Pod) -> Result<Object, &'static str> {
        let mut meta = self.identify(api.metadata)?;
        if api.spec.containers.is_empty() {
            return Err("it has no containers");
        }
        let mut spec = model::PodSpec::from(api.spec);
        // The class shows whether this API server took an empty pod-level block for none.
        let hides_nothing = matches!(&*api.status.qos_class, "Guaranteed" | "Burstable");
        spec.resources.take_if(|block| block.is_empty() && hides_nothing);
        let mirror_hash = meta.annotations.get("kubernetes.io/config.mirror");
        let owner = meta.take_owner().filter(|owner| !owner.is_built_in(kind::NODE));
        let of_daemon_set = owner.as_ref().is_some_and(|owner| owner.kind == kind::DAEMON_SET);
        let grace = TimeDelta::seconds(meta.deletion_grace_period_seconds.into());
        let mut pod = model::Pod {
            uid: meta.take_uid(),
            generate_name: non_empty(meta.generate_name).filter(|_| owner.is_none()),
            created: meta.creation_timestamp.0,
            deleted: meta.deletion_timestamp.0.map(|deadline| deadline - grace),
            deletion: meta.deletion_timestamp.0.is_some().then(|| {
                let finalizers = std::mem::take(&mut meta.finalizers);
                Box::new(model::Deletion { grace_seconds: meta.deletion_grace_period_seconds, finalizers })
            }),
            gone: false,
            owner,
            workload: self.unresolved.clone(),
            node: spec.node_name.take(),
            daemon_node: if of_daemon_set { take_daemon_node(&mut spec) } else { None },
            is_static: mirror_hash.is_some(),
            mirror_hash: mirror_hash.and_then(non_empty).map(Into::into),
            own: model::OwnParts::default(),
            status: self.pod_status(api.status, &spec),
            template: self.templates.newest(),
            namespace: meta.namespace,
            name: meta.name,
        };
        let template =
            PodTemplate { labels: meta.labels.0, annotations: meta.annotations.kept(&self.annotation_keys), spec };
        match self.compact && pod.can_be_compact() {
            true => pod.compact(template, &mut self.templates),
            false => pod.template = self.templates.share(template),
        }
        Ok(Object::Pod(Box::new(pod)))
    }

    fn pod_status(&mut self, api: Status, spec: &model::PodSpec) -> model::PodStatus {
        let mut containers = Vec::with_capacity(api.init_container_statuses.len() + api.container_statuses.len());
        let statuses = api.init_container_statuses.into_iter().chain(api.container_statuses);
        containers.extend(statuses.map(|status| self.container_status(status, spec)));
        let mappings = api.extended_resource_claim_status.request_mappings;
        let mut status = model::PodStatus {
            phase: if api.phase.is_empty() { Phase::Pending } else { api.phase.parse().unwrap_or(Phase::Unknown) },
            reason: non_empty(api.reason),
            message: non_empty(api.message),
            qos_class: api.qos_class.parse().ok(),
            started: api.start_time.0,
            nominated_node: non_empty(api.nominated_node_name),
            claimed_resources: mappings.into_iter().map(|mapping| mapping.resource_name).collect(),
            containers,
            ..model::PodStatus::default()
        };
        for condition in &api.conditions {
            status.last_transition = status.last_transition.max(condition.last_transition_time.0);
            self.saw(condition.newest());
            match (&*condition.r#type, &*condition.status) {
                ("Ready", "True") => (status.ready, status.ready_since) = (true, condition.last_transition_time.0),
                ("Ready", _) if !matches!(status.phase, Phase::Succeeded | Phase::Failed) => {
                    let names_gates = &*condition.reason == "ReadinessGatesNotReady";
                    let message = if names_gates { cause::bounded(&condition.message) } else { String::new() };
                    status.not_ready = Some(condition.with_message(message));
                }
                ("DisruptionTarget", "True") => status.disruption = Some(condition.convert()),
                ("PodScheduled", "False") => status.unscheduled = Some(condition.convert()),
                ("PodResizePending", _) => status.resize_infeasible = &*condition.reason == "Infeasible",
                _ => {}
            }
        }
        self.saw(status.started);
        status
    }

    fn container_status(&mut self, api: ContainerStatus, spec: &model::PodSpec) -> model::ContainerStatus {
        for state in [&api.state, &api.last_state] {
            self.saw(state.running.as_ref().and_then(|run| run.started_at.0));
            self.saw(state.terminated.as_ref().and_then(|end| end.started_at.0.max(end.finished_at.0)));
        }
        let message = api.state.waiting.as_ref().and_then(|wait| cause::of_waiting(&wait.reason, &wait.message));
        let state = match api.state {
            State { terminated: Some(end), .. } => ContainerState::Terminated(end.convert()),
            State { running: Some(run), .. } => ContainerState::Running(run.started_at.0),
            State { waiting: Some(wait), .. } => ContainerState::Waiting(wait.reason),
            _ => ContainerState::Unknown,
        };
        let allocated = api.allocated_resources.0;
        let resize = api.resources.map(|enacted| model::Resize { enacted: enacted.into(), allocated });
        let is_pending =
            |resize: &model::Resize| spec.container(&api.name).is_some_and(|wanted| differs(resize, &wanted.resources));
        model::ContainerStatus {
            restart_count: api.restart_count,
            not_ready: api.ready.is_some_and(|ready| !ready.0),
            not_started: matches!(state, ContainerState::Running(_)) && api.started.is_some_and(|started| !started.0),
            message: message.map(Into::into),
            state,
            previous: api.last_state.terminated.map(|end| end.convert()),
            resize: resize.filter(is_pending).map(Box::new),
            name: api.name,
        }
    }
}

/// Only CPU and memory can be resized. A status that reports nothing says nothing.
fn differs(status: &model::Resize, wanted: &model::Resources) -> bool {
    let other = |reported: &ResourceList, wanted: &ResourceList| {
        !reported.is_empty() && [CPU, MEMORY].iter().any(|name| reported.positive(name) != wanted.positive(name))
    };
    other(&status.enacted.requests, &wanted.requests)
        || other(&status.enacted.limits, &wanted.limits)
        || other(&status.allocated, &wanted.requests)
}

/// Removes the one term by which the DaemonSet controller pins its pod.
fn take_daemon_node(spec: &mut model::PodSpec) -> Option<String> {
    let [term] = spec.affinity.node_required.as_deref()? else { return None };
    let ([], [field]) = (term.expressions.as_slice(), term.fields.as_slice()) else { return None };
    let ("metadata.name", Operator::In, [node]) = (field.key.as_str(), &field.operator, field.values.as_slice()) else {
        return None;
    };
    let node = node.clone();
    spec.affinity.node_required = None;
    Some(node)
}
