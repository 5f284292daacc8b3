//! Makes one snapshot of saved kubectl or API output, and works out what that output does not cover.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use super::{
    assemble,
    convert::{self, ApiResource, Converter},
    dating::Dating,
    files::{self, FileError, Found, Problem, Source},
};
use crate::model::{Input, Origin, Snapshot, Time, text};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// When the dump was taken. Unless given, it is the newest believable timestamp in it.
    pub at: Option<Time>,
    /// Keeps these namespaces only. Empty means all.
    pub namespaces: Vec<String>,
    /// Kept beside the built-in allow-list.
    pub annotation_keys: Vec<String>,
    /// Lets the pods of a StatefulSet share a template. Such a snapshot is fit only to be pushed or ingested.
    pub compact: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}: no pods found, and a scan needs them; save them with `kubectl get pods -A -o json`")]
    NoPods(String),
    #[error("{files}: no pod could be read; the first is {first}")]
    NoReadablePods { files: String, first: String },
    #[error("{0}: the pod list stops at a `continue` token; add its other pages, or use `kubectl get pods -A -o json`")]
    PartialPods(String),
}

/// Reads files, folders and `-` (stdin) into one snapshot.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Snapshot, DumpError> {
    let mut dump = Dump::new(options);
    for source in Source::all(paths)? {
        // A container may log anything, Kubernetes objects too.
        if source.in_folder
            && (source.path.ends_with("logs.txt") || source.path.extension().is_some_and(|ending| ending == "log"))
        {
            continue;
        }
        let (typed_before, coverage_before) = (dump.typed, dump.snapshot.header.coverage.clone());
        match source.read(&mut |found| dump.add(found)) {
            Err(error) if source.in_folder && dump.typed == typed_before && is_stranger(&source, &error.problem) => {
                tracing::debug!("passing over {error}");
                dump.snapshot.header.coverage = coverage_before;
            }
            Err(error) if source.is_unrelated(&error.problem) => {
                tracing::warn!("passing over a broken file that holds no kind that is read: {error}");
                dump.snapshot.header.coverage = coverage_before;
            }
            result => result?,
        }
    }
    dump.finish(text::list(paths.iter().map(|path| files::name_of(path.as_ref())), 3))
}

/// Reads a dump that is in memory, in any of the encodings that a file may have.
pub fn read_bytes(content: &[u8], options: &Options) -> Result<Snapshot, DumpError> {
    let name = "the dump".to_owned();
    let mut dump = Dump::new(options);
    let content = files::text::decode(content).map_err(Problem::from);
    let result = content.and_then(|content| files::read(content, &mut |found| dump.add(found)));
    result.map_err(|problem| FileError { file: name.clone(), problem })?;
    dump.finish(name)
}

fn is_stranger(source: &Source, problem: &Problem) -> bool {
    problem.is_other_content() || !source.is_named_as_data()
}

struct Dump<'a> {
    options: &'a Options,
    converter: Converter,
    dating: Dating,
    snapshot: Snapshot,
    /// How many objects and lists of known kinds there were.
    typed: usize,
    present: HashSet<Input>,
    /// Kinds with a page that has a `continue` token, and kinds with a last page.
    continued: HashSet<Input>,
    ended: HashSet<Input>,
    namespaces: BTreeSet<String>,
    pods: Tally,
    pod_lists: Tally,
    is_cluster_info: bool,
}

#[derive(Default)]
struct Tally {
    all: usize,
    /// Malformed pods, or lists without an item.
    void: usize,
}

impl Tally {
    fn count(&mut self, is_void: bool) {
        self.all += 1;
        self.void += usize::from(is_void);
    }
}

impl<'a> Dump<'a> {
    fn new(options: &'a Options) -> Self {
        let mut snapshot = Snapshot::default();
        snapshot.header.origin = Origin::Dump;
        snapshot.header.coverage.namespaces.clone_from(&options.namespaces);
        Self {
            options,
            converter: Converter::new(&options.annotation_keys).compact(options.compact),
            dating: Dating::new(crate::clock::now()),
            snapshot,
            typed: 0,
            present: HashSet::new(),
            continued: HashSet::new(),
            ended: HashSet::new(),
            namespaces: BTreeSet::new(),
            pods: Tally::default(),
            pod_lists: Tally::default(),
            is_cluster_info: false,
        }
    }

    fn add(&mut self, found: Found) {
        match found {
            Found::Object { resource, json, .. } => self.add_object(resource, json),
            Found::Kindless { json, .. } => {
                self.snapshot.header.coverage.skip(convert::skipped(None, json, "it has no kind".to_owned()));
            }
            Found::OtherWorkload { .. } => {}
            Found::List { kind, resource, items, head } => {
                // Nothing else lists this long-superseded kind by itself.
                self.is_cluster_info |= kind == "ReplicationController";
                let Some(input) = resource.and_then(|resource| resource.input) else { return };
                self.typed += 1;
                self.present.insert(input);
                if files::continue_token(head).is_some() { &mut self.continued } else { &mut self.ended }.insert(input);
                if input == Input::Pods {
                    self.pod_lists.count(items == 0);
                }
            }
        }
    }

    fn add_object(&mut self, resource: &ApiResource, json: &[u8]) {
        self.typed += 1;
        self.present.extend(resource.input);
        let converted = self.converter.convert(resource, json);
        self.dating.add(resource.input, self.converter.last_times());
        if resource.input == Some(Input::Pods) {
            self.pods.count(converted.is_err());
        }
        let coverage = &mut self.snapshot.header.coverage;
        match converted {
            Ok(Some(object)) => {
                let namespace = assemble::namespace_of(&object);
                if let Some(name) = namespace.filter(|name| !self.namespaces.contains(*name)) {
                    self.namespaces.insert(name.to_owned());
                }
                // As in a live scan, which finds the events of nodes in `default`.
                let namespace = namespace.or(resource.is_namespaced().then_some("default"));
                if namespace.is_none_or(|name| coverage.in_scope(name)) {
                    self.snapshot.add(object);
                }
            }
            Err(skipped) if skipped.namespace.is_empty() || coverage.in_scope(&skipped.namespace) => {
                coverage.skip(skipped)
            }
            Ok(None) | Err(_) => {}
        }
    }

    fn finish(mut self, files: String) -> Result<Snapshot, DumpError> {
        let is_partial = |input| self.continued.contains(&input) && !self.ended.contains(&input);
        if is_partial(Input::Pods) {
            return Err(DumpError::PartialPods(files));
        }
        if !self.present.contains(&Input::Pods) && !self.is_idle_cluster() {
            return Err(DumpError::NoPods(files));
        }
        let first_bad_pod =
            self.snapshot.header.coverage.skipped.iter().find(|object| object.kind == ApiResource::PODS.kind);
        if let Some(first) = first_bad_pod.filter(|_| self.pods.void == self.pods.all) {
            return Err(DumpError::NoReadablePods { files, first: first.to_string() });
        }
        for (input, resource) in ApiResource::scanned().filter(|(input, _)| *input != Input::Pods) {
            if is_partial(input) {
                self.snapshot.remove(input);
                self.snapshot.header.coverage.add_gap(input, None, "the dump holds only some pages of the list");
            } else if !self.present.contains(&input) && !resource.is_add_on() {
                self.snapshot.header.coverage.add_gap(input, None, "not in the dump");
            }
        }
        if self.options.namespaces.is_empty() && self.is_of_some_namespaces() {
            self.snapshot.header.coverage.namespaces = self.namespaces.into_iter().collect();
        }
        let dating = self.dating;
        self.snapshot.header.taken_at = self.options.at.unwrap_or_else(|| dating.taken_at());
        assemble::settle(&mut self.snapshot);
        Ok(self.snapshot)
    }

    /// A mixed `List` cannot say that it has no pods. Nodes, and workloads with none ready, make it believable.
    fn is_idle_cluster(&self) -> bool {
        let Snapshot { nodes, controllers, .. } = &self.snapshot;
        !nodes.is_empty()
            && !controllers.is_empty()
            && controllers.iter().all(|controller| controller.ready_replicas.unwrap_or(0) == 0)
    }

    /// Whether it was plainly taken without `-A`, so that the other namespaces are unknown, not empty.
    fn is_of_some_namespaces(&self) -> bool {
        if self.is_cluster_info {
            // With `-A` it lists pods in every namespace, and kube-public and kube-node-lease have none.
            return self.pod_lists.all < 4 || self.pod_lists.void < 2;
        }
        self.namespaces.len() == 1 && self.present.iter().all(|input| input.is_namespaced())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::QosClass;

    fn recorded(name: &str) -> Snapshot {
        read(&[format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))], &Options::default()).unwrap()
    }

    #[test]
    fn every_form_of_a_recorded_dump_gives_its_pods() {
        for (name, expected) in
            [("cluster.json.gz", [2, 11, 3]), ("cluster.yaml.gz", [2, 11, 3]), ("cluster-info-dump.txt.gz", [2, 12, 3])]
        {
            let snapshot = recorded(&format!("kubelet/t5/{name}"));
            let of = |class| {
                snapshot.pods.iter().filter(|pod| !pod.is_finished() && pod.status.qos_class == Some(class)).count()
            };
            assert_eq!([QosClass::Guaranteed, QosClass::Burstable, QosClass::BestEffort].map(of), expected, "{name}");
            let coverage = &snapshot.header.coverage;
            assert_eq!((&coverage.skipped, &coverage.namespaces), (&vec![], &vec![]), "{name}");
        }
    }

    #[test]
    fn only_an_unfinished_resize_is_recorded() {
        let snapshot = recorded("kubelet/t5/cluster.json.gz");
        let resizing =
            snapshot.pods.iter().filter(|pod| pod.status.containers.iter().any(|status| status.resize.is_some()));
        assert_eq!(
            resizing.map(|pod| (pod.name.as_str(), pod.status.resize_infeasible)).collect::<Vec<_>>(),
            [("tax", true)]
        );
    }

    #[test]
    fn overlapping_files_give_each_object_once() {
        let snapshot = recorded("kubelet/t5");
        assert_eq!(
            (snapshot.nodes.len(), snapshot.priority_classes.len(), snapshot.header.coverage.skipped_count),
            (1, 4, 0)
        );
        assert_eq!(snapshot.events.iter().filter(|event| event.reason == "Evicted").count(), 22);
        assert!(snapshot.header.coverage.covers_everywhere(Input::PodMetrics));
    }
}
