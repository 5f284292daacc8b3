//! Events, in one shape for core/v1 and events.k8s.io/v1, old writers and new.

use serde::{Deserialize, Serialize};

use super::{Labels, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// `<namespace>/<name>` where the input has none.
    pub uid: String,
    pub reason: String,
    pub message: String,
    /// Its type is `Warning`, not `Normal`.
    pub warning: bool,
    pub action: String,
    /// `source.component`, else `reportingComponent`.
    pub source: String,
    /// The node whose kubelet wrote it.
    pub host: Option<String>,
    pub object: ObjectRef,
    pub related: Option<ObjectRef>,
    /// Cumulative, so never added up across listings. At least 1.
    pub count: u32,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The kubelet's `starved_resource` and `offending_*`.
    pub annotations: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: Option<String>,
    /// From a `fieldPath` such as `spec.containers{app}`.
    pub container: Option<String>,
}
