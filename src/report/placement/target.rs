//! Finds the pod or workload that `podledger explain` was asked about.

use crate::{
    analysis::cluster::{Cluster, Workload},
    model::{Pod, WorkloadRef, kind, text},
};

const SHORT_KINDS: [(&str, &str); 6] = [
    ("deploy", kind::DEPLOYMENT),
    ("sts", kind::STATEFUL_SET),
    ("ds", kind::DAEMON_SET),
    ("rs", kind::REPLICA_SET),
    ("cj", kind::CRON_JOB),
    ("po", kind::POD),
];

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("{0:?} is not NAMESPACE/NAME or NAMESPACE/KIND/NAME")]
    Form(String),
    #[error("the newest scan did not look at the namespace {0}")]
    OutOfScope(String),
    #[error("the newest scan has no pod or workload {typed}{}", .near.as_ref().map(|near| format!("; did you mean {near}?")).unwrap_or_default())]
    Unknown { typed: String, near: Option<String> },
    #[error("{0} is ambiguous; name one of {1}")]
    Ambiguous(String, String),
}

/// What `explain` was asked about.
pub struct Target<'a> {
    pub(super) workload: &'a Workload<'a>,
    pub(super) pod: Option<&'a Pod>,
}

impl<'a> Target<'a> {
    /// From `NAMESPACE/[KIND/]NAME`. A kind may be in any case, plural, or short as for kubectl.
    pub fn find(cluster: &'a Cluster<'a>, typed: &str) -> Result<Self, TargetError> {
        Self::find_among(cluster, typed, |_| true)
    }

    /// The other workloads are neither found nor suggested.
    pub(crate) fn find_among(
        cluster: &'a Cluster<'a>,
        typed: &str,
        is_visible: impl Fn(&WorkloadRef) -> bool,
    ) -> Result<Self, TargetError> {
        let visible = cluster.workloads.iter().filter(|workload| is_visible(workload.id));
        let (namespace, typed_kind, name) = match typed.splitn(3, '/').collect::<Vec<_>>()[..] {
            [namespace, name] => (namespace, None, name),
            [namespace, kind, name] => (namespace, Some(kind), name),
            _ => return Err(TargetError::Form(typed.to_owned())),
        };
        let is_kind = |kind: &str| {
            typed_kind.is_none_or(|typed| {
                [typed, typed.trim_end_matches('s')].iter().any(|form| form.eq_ignore_ascii_case(kind))
                    || SHORT_KINDS.contains(&(typed, kind))
            })
        };
        let workloads = visible.clone().filter(|workload| workload.id.namespace == namespace);
        let named: Vec<_> =
            workloads.clone().filter(|workload| workload.id.name == name && is_kind(&workload.id.kind)).collect();
        let as_pod = |workload: &'a Workload<'a>| {
            let pod = workload.pods.iter().find(|pod| pod.name == name && is_kind(kind::POD))?;
            Some(Self { workload, pod: Some(pod) })
        };
        match named[..] {
            [workload] => Ok(as_pod(workload).unwrap_or(Self { workload, pod: None })),
            [] if !cluster.coverage().in_scope(namespace) => Err(TargetError::OutOfScope(namespace.to_owned())),
            [] => workloads.clone().find_map(as_pod).ok_or_else(|| {
                let near = text::nearest(name, workloads.clone().map(|workload| workload.id.name.as_str()));
                let has = |workload: &&Workload| Some(workload.id.name.as_str()) == near;
                let near =
                    workloads.clone().find(has).or_else(|| visible.clone().find(|workload| workload.id.name == name));
                TargetError::Unknown { typed: typed.to_owned(), near: near.map(|workload| workload.id.to_string()) }
            }),
            _ => Err(TargetError::Ambiguous(typed.to_owned(), text::list(named.iter().map(|workload| workload.id), 8))),
        }
    }
}
