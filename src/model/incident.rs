//! Things that happened to pods and nodes.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Bytes, Millicores, QosClass, Time, WorkloadRef, is_default, text};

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

/// Causes that may be added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum CauseGroup {
    OomKill,
    /// A pod that was running lost its place, and nobody had asked for that.
    Eviction,
    /// SIGKILL without proof of an OOM kill.
    OtherKill,
    UnknownRestart,
    Rejection,
    /// Its victim is an OOM kill already.
    NodeOom,
    /// Drains and autoscaler moves.
    Routine,
}

impl Cause {
    /// The evictions by which a kubelet relieves its node.
    pub const NODE_PRESSURE: [Self; 3] = [Self::EvictedMemory, Self::EvictedDisk, Self::EvictedPids];

    /// OOM kills and evictions: what a headline counts as certain.
    pub fn harmful() -> impl Iterator<Item = Self> {
        CauseGroup::OomKill.causes().chain(CauseGroup::Eviction.causes())
    }

    pub fn id(self) -> &'static str {
        self.into()
    }

    pub fn group(self) -> CauseGroup {
        use Cause::*;
        match self {
            OomKilled => CauseGroup::OomKill,
            ProbeKilled | KilledUnknown => CauseGroup::OtherKill,
            UnobservedRestart => CauseGroup::UnknownRestart,
            EvictedMemory | EvictedDisk | EvictedPids | EvictedStorageLimit | EvictedTaint | Preempted
            | NodeShutdown | NodeLost => CauseGroup::Eviction,
            Rejected => CauseGroup::Rejection,
            NodeOom => CauseGroup::NodeOom,
            EvictedApi => CauseGroup::Routine,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::OomKilled => "OOM kill",
            Self::ProbeKilled => "Killed by a probe",
            Self::KilledUnknown => "Killed, cause unknown",
            Self::UnobservedRestart => "Restart of unknown cause",
            Self::EvictedMemory => "Evicted for memory",
            Self::EvictedDisk => "Evicted for disk",
            Self::EvictedPids => "Evicted for process IDs",
            Self::EvictedStorageLimit => "Evicted at its storage limit",
            Self::EvictedApi => "Drained or moved",
            Self::EvictedTaint => "Evicted by a taint",
            Self::Preempted => "Preempted",
            Self::NodeShutdown => "Node shut down",
            Self::NodeLost => "Node lost",
            Self::NodeOom => "Node out of memory",
            Self::Rejected => "Rejected by its node",
        }
    }

    /// What it means and what helps. Text between backticks is code.
    pub fn advice(self) -> &'static str {
        match self {
            Self::OomKilled => {
                "The kernel killed the container for want of memory. At a limit, only a higher limit or less use \
                 helps; a higher request or priority does not."
            }
            Self::ProbeKilled => {
                "The kubelet stopped the container because its liveness or startup probe failed. Find out why it \
                 did not answer, or give the probe more time."
            }
            Self::KilledUnknown => {
                "Exit code 137 means only SIGKILL. It may be an OOM kill that the runtime did not label, a probe \
                 whose event has expired, or the program's own exit code. The node's kernel log tells."
            }
            Self::UnobservedRestart => {
                "The restart count rose by more than the terminations that were seen. `podledger watch` records \
                 those that fall between scans."
            }
            Self::EvictedMemory => {
                "The node ran low on memory, and the kubelet takes pods that exceed their request first. Raise the \
                 memory request to cover real use, or raise the priority; a higher limit does not help."
            }
            Self::EvictedDisk => {
                "The node ran low on disk space or inodes. Request `ephemeral-storage` to cover what the pod \
                 writes, and find what fills the disk."
            }
            Self::EvictedPids => {
                "The node ran low on process IDs, and the kubelet takes the lowest priority first. Find the pod \
                 that leaks processes, and set the kubelet's `podPidsLimit`."
            }
            Self::EvictedStorageLimit => {
                "The pod wrote more than its own `ephemeral-storage` limit or emptyDir `sizeLimit`. Raise that \
                 limit or write less; the node was not short."
            }
            Self::EvictedApi => {
                "A drain, an autoscaler or a descheduler moved the pod through the Eviction API. That is routine; \
                 a PodDisruptionBudget paces it."
            }
            Self::EvictedTaint => {
                "Its node got a `NoExecute` taint that the pod does not tolerate, as happens when a node stops \
                 answering. Look at the node."
            }
            Self::Preempted => {
                "A pod of higher priority needed the room. Give this one a higher PriorityClass, or add capacity."
            }
            Self::NodeShutdown => {
                "Its node was shut down without a drain, as spot instances are. Spread replicas over several nodes."
            }
            Self::NodeLost => "Its node disappeared while the pod ran there. Spread replicas over several nodes.",
            Self::NodeOom => {
                "The whole machine ran out of memory before the kubelet could evict. Set requests that cover real \
                 use, and reserve more for the system. A container that died of it is listed as an OOM kill."
            }
            Self::Rejected => {
                "The kubelet refused to admit the pod; nothing was evicted. That happens to pods that set `nodeName` and so \
                 skip the scheduler, and on nodes under pressure."
            }
        }
    }
}

impl CauseGroup {
    pub fn causes(self) -> impl Iterator<Item = Cause> {
        <Cause as strum::VariantArray>::VARIANTS.iter().copied().filter(move |cause| cause.group() == self)
    }
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Incident {
    /// Tells it from the other incidents of its pod, and stays when later evidence corrects it.
    pub key: String,
    pub time: Time,
    pub cause: Cause,
    /// Above 1 only for restarts that were not seen one by one, and a node's repeated OOM event.
    pub count: u32,
    /// The node itself for [`Cause::NodeOom`].
    pub workload: WorkloadRef,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub node: Option<String>,
    pub exit_code: Option<i32>,
    /// `None` if neither the pod nor its workload was ever seen.
    pub setup: Option<Setup>,
    /// The PriorityClass of the pod that preempted this one.
    pub preemptor_class: Option<String>,
    /// Sentences, in which text between backticks is code.
    pub evidence: Vec<String>,
}

/// What was in force at an incident: for its container if it has one, else for the whole pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Setup {
    pub qos_class: QosClass,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority_class: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cpu_request: Option<Millicores>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cpu_limit: Option<Millicores>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_request: Option<Bytes>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_limit: Option<Bytes>,
    /// The container has no memory limit of its own, and `memory_limit` is the pod's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit_is_pod_level: bool,
}

/// What the rules need of the ledger.
#[derive(Clone, Debug, Default)]
pub struct Recent {
    pub by_workload: BTreeMap<WorkloadRef, Vec<Series>>,
    /// The last day's incidents on each node.
    pub by_node: HashMap<String, Tally>,
    /// The nodes whose memory was nearly used up when it was last measured.
    pub nearly_full_nodes: HashSet<String>,
}

/// The incidents of a workload that share their cause, container and settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Series {
    pub cause: Cause,
    pub container: Option<String>,
    pub count: u64,
    pub first: Time,
    pub last: Time,
    pub memory_request: Option<Bytes>,
    pub memory_limit: Option<Bytes>,
    /// `None` if the settings are unknown.
    pub priority: Option<i32>,
}

/// Counts by cause. It offers no grand total, since the causes are not all summable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally(BTreeMap<Cause, u64>);

impl Tally {
    pub fn add(&mut self, cause: Cause, count: u64) {
        if count > 0 {
            *self.0.entry(cause).or_default() += count;
        }
    }

    pub fn of(&self, cause: Cause) -> u64 {
        self.0.get(&cause).copied().unwrap_or(0)
    }

    pub fn of_group(&self, group: CauseGroup) -> u64 {
        group.causes().map(|cause| self.of(cause)).sum()
    }

    pub fn oom_kills(&self) -> u64 {
        self.of(Cause::OomKilled)
    }

    /// Without drains and rejections.
    pub fn evictions(&self) -> u64 {
        self.of_group(CauseGroup::Eviction)
    }

    /// The causes that occurred.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Cause, u64)> {
        self.0.iter().map(|(cause, count)| (*cause, *count))
    }

    /// Whether nothing happened but routine moves.
    pub fn is_calm(&self) -> bool {
        self.iter().all(|(cause, _)| cause.group() == CauseGroup::Routine)
    }

    /// Each kind of trouble apart: `4 OOM kills, 1 eviction and 9 restarts of unknown cause`.
    pub fn summary(&self) -> String {
        let parts = [
            (self.oom_kills(), "OOM kill", ""),
            (self.evictions(), "eviction", ""),
            (self.of(Cause::NodeOom), "node OOM", ""),
            (self.of(Cause::ProbeKilled), "probe kill", ""),
            (self.of(Cause::Rejected), "rejection", ""),
            (self.of(Cause::KilledUnknown), "kill", " of unknown cause"),
            (self.of(Cause::UnobservedRestart), "restart", " of unknown cause"),
        ];
        let occurred = parts.into_iter().filter(|(number, ..)| *number > 0);
        text::list(occurred.map(|(number, noun, rest)| text::count(number, noun) + rest), usize::MAX)
    }

    /// `At least 4 OOM kills and 2 evictions, and 9 restarts of unknown cause`. Always "at least":
    /// even a watch misses the kills that a runtime does not label.
    pub fn headline(&self) -> String {
        let some = |number: u64, noun: &str| (number > 0).then(|| text::count(number, noun));
        let certain = [some(self.oom_kills(), "OOM kill"), some(self.evictions(), "eviction")];
        let certain = text::list(certain.into_iter().flatten(), 2);
        let unknown = [some(self.of(Cause::KilledUnknown), "kill"), some(self.of(Cause::UnobservedRestart), "restart")];
        let unknown = text::list(unknown.into_iter().flatten(), 2);
        match (certain.is_empty(), unknown.is_empty()) {
            (true, true) => "No OOM kill or eviction was seen".to_owned(),
            (true, false) => format!("No OOM kill or eviction was seen, but {unknown} of unknown cause"),
            (false, true) => format!("At least {certain}"),
            (false, false) => format!("At least {certain}, and {unknown} of unknown cause"),
        }
    }
}

impl FromIterator<(Cause, u64)> for Tally {
    fn from_iter<I: IntoIterator<Item = (Cause, u64)>>(counts: I) -> Self {
        let mut tally = Self::default();
        counts.into_iter().for_each(|(cause, count)| tally.add(cause, count));
        tally
    }
}

#[cfg(test)]
mod tests {
    use super::{Cause::*, *};

    #[test]
    fn the_headline_sums_only_what_may_be_summed() {
        let cases: [(&[(Cause, u64)], &str); 4] = [
            (&[(OomKilled, 4), (UnobservedRestart, 9)], "At least 4 OOM kills, and 9 restarts of unknown cause"),
            (
                &[(OomKilled, 1), (NodeOom, 1), (ProbeKilled, 5), (Preempted, 1), (EvictedDisk, 1), (Rejected, 7)],
                "At least 1 OOM kill and 2 evictions",
            ),
            (&[(EvictedApi, 30)], "No OOM kill or eviction was seen"),
            (&[(KilledUnknown, 2)], "No OOM kill or eviction was seen, but 2 kills of unknown cause"),
        ];
        for (counts, expected) in cases {
            assert_eq!(counts.iter().copied().collect::<Tally>().headline(), expected);
        }
    }
}
