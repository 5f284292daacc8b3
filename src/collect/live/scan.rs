//! Lists every kind into one snapshot. Pods are required; any other list that fails is a gap.

use std::time::Duration;

use futures::{StreamExt, stream};

use super::{ApiError, Connection, Deadline, ListRequest, Listed, PageRead};
use crate::{
    collect::{assemble, convert::ApiResource},
    model::{Input, Snapshot, text},
};

/// Under the five minutes between two scheduled scans.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);
/// Few enough to leave the API server to its other clients.
const LISTS_AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub struct ScanOptions {
    /// Empty means all.
    pub namespaces: Vec<String>,
    /// Kept beside the built-in allow-list.
    pub annotation_keys: Vec<String>,
    /// Lets the pods of a StatefulSet share a template. Such a snapshot is fit only to be pushed or ingested.
    pub compact: bool,
    pub timeout: Duration,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self { namespaces: Vec::new(), annotation_keys: Vec::new(), compact: false, timeout: DEFAULT_TIMEOUT }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("cannot list pods{} at {server}: {cause}{}", place(namespace), advice(namespace, cause))]
    Pods { server: String, namespace: Option<String>, cause: ApiError },
    #[error("no pod from {server} could be read; the first is {first}")]
    NoReadablePods { server: String, first: String },
    #[error("{server} has no namespace `{wanted}`{}", nearest.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default())]
    UnknownNamespace { server: String, wanted: String, nearest: Option<String> },
}

fn place(namespace: &Option<String>) -> String {
    namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default()
}

fn advice(namespace: &Option<String>, cause: &ApiError) -> &'static str {
    match (cause, namespace) {
        (ApiError::Forbidden, None) => "; with rights in some namespaces only, name them with -n",
        (ApiError::Forbidden, Some(_)) => "; the account needs the verb `list` on pods there",
        (ApiError::NotServed, _) => "; is this the address of a Kubernetes API server?",
        (ApiError::TimedOut, _) => "; --timeout allows more",
        _ => "",
    }
}

pub async fn scan(
    connection: &Connection,
    options: &ScanOptions,
    on_page: &(dyn Fn(PageRead) + Sync),
) -> Result<Snapshot, ScanError> {
    let version =
        async { Ok(tokio::time::timeout(options.timeout, connection.version()).await.ok().and_then(Result::ok)) };
    let (mut snapshot, version) = tokio::try_join!(list_all(connection, options, on_page), version)?;
    check_namespaces(connection, &snapshot)?;
    snapshot.header.kubernetes_version = version;
    // The end, so that nothing in the snapshot is newer than the snapshot.
    snapshot.header.taken_at = crate::clock::now();
    assemble::settle(&mut snapshot);
    Ok(snapshot)
}

async fn list_all(
    connection: &Connection,
    options: &ScanOptions,
    on_page: &(dyn Fn(PageRead) + Sync),
) -> Result<Snapshot, ScanError> {
    let mut namespaces = options.namespaces.clone();
    namespaces.sort();
    namespaces.dedup();
    let deadline = Deadline::after(options.timeout);
    let mut lists = Vec::new();
    for (input, resource) in ApiResource::scanned() {
        let is_scoped = input.is_namespaced() && !namespaces.is_empty();
        let scopes = if is_scoped { namespaces.iter().map(|name| Some(name.as_str())).collect() } else { vec![None] };
        lists.extend(scopes.into_iter().map(|namespace| async move {
            let request = ListRequest {
                resource,
                namespace,
                annotation_keys: &options.annotation_keys,
                compact: options.compact,
                deadline,
                on_page,
            };
            (input, resource, namespace, connection.list_as_snapshot(&request).await)
        }));
    }

    let mut snapshot = Snapshot::default();
    snapshot.header.coverage.namespaces.clone_from(&namespaces);
    let mut results = stream::iter(lists).buffer_unordered(LISTS_AT_ONCE);
    while let Some((input, resource, namespace, result)) = results.next().await {
        let server = connection.server().to_owned();
        match result {
            Ok((part, Listed { skipped, .. })) => {
                if let (Input::Pods, [], [first, ..]) = (input, part.pods.as_slice(), skipped.as_slice()) {
                    return Err(ScanError::NoReadablePods { server, first: first.to_string() });
                }
                assemble::append(&mut snapshot, part);
                skipped.into_iter().for_each(|object| snapshot.header.coverage.skip(object));
            }
            Err(cause) if input == Input::Pods => {
                return Err(ScanError::Pods { server, namespace: namespace.map(str::to_owned), cause });
            }
            Err(ApiError::NotServed) if resource.is_add_on() => {}
            Err(cause) => add_gap(&mut snapshot, input, namespace, &cause),
        }
    }
    Ok(snapshot)
}

fn add_gap(snapshot: &mut Snapshot, input: Input, namespace: Option<&str>, cause: &ApiError) {
    let reason = match (input, cause) {
        (Input::PodMetrics, ApiError::NotServed) => "metrics.k8s.io is not served; install metrics-server".to_owned(),
        _ => cause.to_string(),
    };
    // What is not served is missing everywhere, and is said once.
    let namespace = namespace.filter(|_| *cause != ApiError::NotServed);
    let coverage = &mut snapshot.header.coverage;
    if !coverage.lacks_everywhere(input) {
        coverage.add_gap(input, namespace, reason);
    }
}

/// The API lists a misspelt namespace as empty, which would read as healthy.
fn check_namespaces(connection: &Connection, snapshot: &Snapshot) -> Result<(), ScanError> {
    let wanted = &snapshot.header.coverage.namespaces;
    let existing = || snapshot.namespaces.iter().map(|namespace| namespace.name.as_str());
    let missing: Vec<_> = wanted.iter().filter(|name| !existing().any(|found| found == *name)).collect();
    match missing.as_slice() {
        _ if snapshot.namespaces.is_empty() => {}
        [] => {}
        [first, ..] if missing.len() == wanted.len() => {
            let nearest = text::nearest(first, existing()).map(super::error::one_line);
            return Err(ScanError::UnknownNamespace {
                server: connection.server().to_owned(),
                wanted: (*first).clone(),
                nearest,
            });
        }
        // One of several may have been deleted, which must not stop a scheduled scan.
        some => tracing::warn!("the cluster has no namespace {}", text::list(some, 8)),
    }
    Ok(())
}
