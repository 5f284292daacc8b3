//! The smaller kinds, which qualify what is said about pods.

use serde::{Deserialize, Serialize};

use super::{Labels, NodeSelectorTerm, Owner, ResourceList};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub name: String,
    pub labels: Labels,
    /// Only those that are read.
    pub annotations: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PriorityClass {
    pub name: String,
    pub value: i32,
    pub global_default: bool,
    pub never_preempts: bool,
}

/// The `Container` entries of a LimitRange, merged, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    pub namespace: String,
    pub name: String,
    pub default_limits: ResourceList,
    pub default_requests: ResourceList,
    pub min: ResourceList,
    pub max: ResourceList,
    pub max_limit_request_ratio: ResourceList,
}

/// A HorizontalPodAutoscaler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hpa {
    pub namespace: String,
    pub name: String,
    pub target: Owner,
    pub min_replicas: i32,
    pub max_replicas: i32,
    pub utilization: Vec<UtilizationTarget>,
}

/// An HPA metric that is a share of requests, and so moves when they do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UtilizationTarget {
    pub resource: String,
    /// `None` for the whole pod.
    pub container: Option<String>,
    pub percent: i32,
    /// Its place in `spec.metrics`, for a patch.
    pub index: usize,
}

/// A VerticalPodAutoscaler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vpa {
    pub namespace: String,
    pub name: String,
    pub target: Owner,
    /// `Auto` unless stated; `Off` only recommends.
    pub update_mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PersistentVolume {
    pub name: String,
    pub labels: Labels,
    pub node_affinity: Option<Vec<NodeSelectorTerm>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VolumeClaim {
    pub namespace: String,
    pub name: String,
    /// `spec.volumeName`.
    pub volume: Option<String>,
    /// It names a volume, and has the annotation `pv.kubernetes.io/bind-completed` or the phase `Bound`.
    pub bound: bool,
    pub deleting: bool,
    /// Its access modes include `ReadWriteOncePod`.
    pub single_pod: bool,
}
