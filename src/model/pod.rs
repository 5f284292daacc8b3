//! A pod: its identity, its shared template, and what has happened to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Owner, PodSpec, PodTemplate, QosClass, ResourceList, Resources, Time, WorkloadRef, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    /// `<namespace>/<name>` where the input has none, as in a manifest.
    pub uid: String,
    /// Kept only for pods without an owner, which are grouped by it.
    #[serde(skip_serializing_if = "is_default")]
    pub generate_name: Option<String>,
    pub created: Option<Time>,
    /// When deletion was asked for: `deletionTimestamp` less the grace period.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: Option<Time>,
    /// Present with `deleted`.
    #[serde(skip_serializing_if = "is_default")]
    pub deletion: Option<Box<Deletion>>,
    /// A watch saw the object go.
    #[serde(skip_serializing_if = "is_default")]
    pub gone: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<Owner>,
    /// Filled by `analysis::ownership` and shared by the workload's pods.
    #[serde(skip)]
    pub workload: Arc<WorkloadRef>,
    /// `spec.nodeName`.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// The node that a DaemonSet made this pod for. The affinity term that says so is left out of
    /// the template, so that the DaemonSet's pods share one.
    #[serde(skip_serializing_if = "is_default")]
    pub daemon_node: Option<String>,
    /// The mirror of a pod that a kubelet runs from a file.
    #[serde(skip_serializing_if = "is_default")]
    pub is_static: bool,
    /// The uid by which the kubelet knows a static pod. It stays when the mirror is made again.
    #[serde(skip_serializing_if = "is_default")]
    pub mirror_hash: Option<Box<str>>,
    /// Outside the serde form: the push format and the store each hold a template once.
    #[serde(skip)]
    pub template: Arc<PodTemplate>,
    /// Empty, unless the snapshot was read as compact and this is a StatefulSet's pod.
    #[serde(skip)]
    pub own: OwnParts,
    pub status: PodStatus,
}

/// What was taken out of a pod's template. A pod that has any is called compact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OwnParts {
    pub(crate) claims: Box<[String]>,
    /// Which of the two labels of its identity it has. Their values follow from its name.
    pub(super) labels: [bool; 2],
}

/// What a pod that is being deleted waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Deletion {
    pub grace_seconds: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub finalizers: Vec<String>,
}

impl Pod {
    pub fn spec(&self) -> &PodSpec {
        &self.template.spec
    }

    /// The names of its PersistentVolumeClaims. Its spec may lack them.
    pub fn volume_claims(&self) -> &[String] {
        if self.own.claims.is_empty() { &self.spec().volume_claims } else { &self.own.claims }
    }

    pub fn priority(&self) -> i32 {
        self.spec().priority.unwrap_or(0)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase, Phase::Succeeded | Phase::Failed)
    }

    /// One word for its state, much as `kubectl get pods` gives: `Running`, `CrashLoopBackOff`, `Evicted`.
    pub fn status_word(&self) -> &str {
        fn trouble(status: &ContainerStatus) -> Option<&str> {
            match &status.state {
                ContainerState::Waiting(reason) if reason != "PodInitializing" => Some(reason),
                ContainerState::Terminated(end) if end.reason != "Completed" => Some(&end.reason),
                _ => None,
            }
        }
        let terminating = (self.deleted.is_some() && !self.is_finished()).then_some("Terminating");
        let word =
            terminating.or(self.status.reason.as_deref()).or_else(|| self.status.containers.iter().find_map(trouble));
        word.filter(|word| !word.is_empty()).unwrap_or(self.status.phase.into())
    }

    pub fn container_status(&self, name: &str) -> Option<&ContainerStatus> {
        self.status.containers.iter().find(|status| status.name == name)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub phase: Phase,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// The class that the API server gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub qos_class: Option<QosClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// When `Ready` turned `True`, while it is.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_since: Option<Time>,
    /// `Ready`, if the pod has not finished and it is not `True`. Only readiness gates have a message.
    #[serde(skip_serializing_if = "is_default")]
    pub not_ready: Option<Box<Condition>>,
    /// The newest `lastTransitionTime` of any condition.
    #[serde(skip_serializing_if = "is_default")]
    pub last_transition: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub nominated_node: Option<String>,
    /// `DisruptionTarget`, if `True`.
    #[serde(skip_serializing_if = "is_default")]
    pub disruption: Option<Box<Condition>>,
    /// `PodScheduled`, if `False`.
    #[serde(skip_serializing_if = "is_default")]
    pub unscheduled: Option<Box<Condition>>,
    /// `PodResizePending` has the reason `Infeasible`.
    #[serde(skip_serializing_if = "is_default")]
    pub resize_infeasible: bool,
    /// The extended resources that a device claim supplies, so that no node need list them.
    #[serde(skip_serializing_if = "is_default")]
    pub claimed_resources: Box<[String]>,
    /// Init containers and sidecars, then the regular ones.
    #[serde(skip_serializing_if = "is_default")]
    pub containers: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub reason: String,
    pub message: String,
    pub since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerStatus {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub restart_count: u32,
    pub state: ContainerState,
    /// Its status says `ready: false`.
    #[serde(skip_serializing_if = "is_default")]
    pub not_ready: bool,
    /// It runs, and has not yet passed its startup probe.
    #[serde(skip_serializing_if = "is_default")]
    pub not_started: bool,
    /// Why it waits, where the kubelet or the runtime names a cause.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<Box<str>>,
    /// `lastState.terminated`.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Option<Box<Termination>>,
    /// Present only while the status reports other resources than the spec asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub resize: Option<Box<Resize>>,
}

impl ContainerStatus {
    /// How its latest run that has ended did so.
    pub fn last_end(&self) -> Option<&Termination> {
        if let ContainerState::Terminated(end) = &self.state { Some(end) } else { self.previous.as_deref() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContainerState {
    #[default]
    Unknown,
    /// With the reason, such as `CrashLoopBackOff`.
    Waiting(String),
    /// Since when.
    Running(Option<Time>),
    Terminated(Box<Termination>),
}

/// How a container ended. Its message is not kept: a container can write anything there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Termination {
    pub reason: String,
    pub exit_code: i32,
    pub started: Option<Time>,
    pub finished: Option<Time>,
    pub container_id: Option<String>,
    /// Why the runtime could not start it. The container never ran, so this text is not its own.
    #[serde(skip_serializing_if = "is_default")]
    pub start_error: Option<String>,
}

/// The state of an in-place resize that has not been completed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Resize {
    /// The status's `resources`: what the container runs with.
    pub enacted: Resources,
    /// The status's `allocatedResources`: what the kubelet has set aside.
    pub allocated: ResourceList,
}

/// One reading of metrics.k8s.io.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodUsage {
    pub namespace: String,
    pub pod: String,
    pub time: Time,
    pub containers: Vec<ContainerUsage>,
}

impl PodUsage {
    /// The pod's working set; `None` if no container reported one.
    pub fn memory(&self) -> Option<super::Bytes> {
        self.containers.iter().filter_map(|container| container.memory).reduce(|a, b| a + b)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerUsage {
    pub name: String,
    pub cpu: Option<super::Millicores>,
    pub memory: Option<super::Bytes>,
}
