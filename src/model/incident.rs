//! Things that happened to pods and nodes.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    OomKilled,
    ProbeKilled,
    KilledUnknown,
    UnobservedRestart,
    EvictedMemory,
    EvictedDisk,
    EvictedPids,
    EvictedStorageLimit,
    EvictedApi,
    EvictedTaint,
    Preempted,
    NodeShutdown,
    NodeLost,
    NodeOom,
    Rejected,
}
