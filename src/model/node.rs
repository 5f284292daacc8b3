//! Nodes, and the pools from which more can appear.

use serde::{Deserialize, Serialize};

use super::{Labels, Requirement, ResourceList, Taint, Time, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub created: Option<Time>,
    pub labels: Labels,
    /// Only those that are read.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "is_default")]
    pub taints: Vec<Taint>,
    /// Cordoned.
    #[serde(skip_serializing_if = "is_default")]
    pub unschedulable: bool,
    pub capacity: ResourceList,
    pub allocatable: ResourceList,
    /// `None` if the condition is absent.
    pub ready: Option<bool>,
    /// Those of `MemoryPressure`, `DiskPressure` and `PIDPressure` that are `True`.
    #[serde(skip_serializing_if = "is_default")]
    pub pressure: Vec<String>,
    pub kubelet_version: Option<String>,
}

/// A Karpenter NodePool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePool {
    pub name: String,
    /// The labels of its node template.
    pub labels: Labels,
    pub requirements: Vec<Requirement>,
    /// Without `startupTaints`, which pods need not tolerate.
    pub taints: Vec<Taint>,
    pub limits: ResourceList,
    /// `status.resources`: what counts against the limits now.
    pub in_use: ResourceList,
}

/// The minor number of a version such as `v1.34.3-eks-1`.
pub fn minor_version(version: &str) -> Option<u32> {
    let minor = version.split('.').nth(1)?;
    minor.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
