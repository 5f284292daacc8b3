//! The rules by which a pod chooses nodes, and nodes refuse pods, as they are written.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{LabelSelector, NodeSelectorTerm, is_default, open_enum};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Affinity {
    /// Alternatives. `None` matches every node; the API refuses an empty list.
    #[serde(skip_serializing_if = "is_default")]
    pub node_required: Option<Vec<NodeSelectorTerm>>,
    #[serde(skip_serializing_if = "is_default")]
    pub node_preferred: Vec<Preferred<NodeSelectorTerm>>,
    #[serde(skip_serializing_if = "is_default")]
    pub pod_required: Vec<PodAffinityTerm>,
    #[serde(skip_serializing_if = "is_default")]
    pub pod_preferred: Vec<Preferred<PodAffinityTerm>>,
    #[serde(skip_serializing_if = "is_default")]
    pub anti_required: Vec<PodAffinityTerm>,
    #[serde(skip_serializing_if = "is_default")]
    pub anti_preferred: Vec<Preferred<PodAffinityTerm>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Preferred<Term> {
    pub weight: i64,
    pub term: Term,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct PodAffinityTerm {
    pub topology_key: String,
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "is_default")]
    pub match_label_keys: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub mismatch_label_keys: Vec<String>,
}

open_enum! { WhenUnsatisfiable { DoNotSchedule, ScheduleAnyway } }
open_enum! { InclusionPolicy { Honor, Ignore } }

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SpreadConstraint {
    pub topology_key: String,
    pub max_skew: i64,
    pub when_unsatisfiable: WhenUnsatisfiable,
    #[serde(default, skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_domains: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_affinity_policy: Option<InclusionPolicy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_taints_policy: Option<InclusionPolicy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_label_keys: Vec<String>,
}

open_enum! { TaintEffect { NoSchedule, PreferNoSchedule, NoExecute } }
open_enum! { TolerationOperator { Equal, Exists } }

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    pub effect: TaintEffect,
}

/// As `kubectl taint` writes it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration {
    /// Empty matches every key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// `None` means `Equal`.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: Option<TolerationOperator>,
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
    /// `None` matches every effect.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<TaintEffect>,
    #[serde(skip_serializing_if = "is_default")]
    pub seconds: Option<i64>,
}
