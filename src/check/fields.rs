//! Finds the line of the field that a finding is about.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{
    collect::{
        files::{self, limits},
        manifests::{
            Location,
            fragments::{self, Fragment},
            outline,
        },
    },
    model::{Family, Finding, FixStep, PathSegment, kind},
    rules,
};

/// Reads each file once.
pub struct Locator<'a> {
    built_from: &'a HashMap<String, Vec<PathBuf>>,
    files: HashMap<PathBuf, (String, Vec<Fragment>)>,
}

impl<'a> Locator<'a> {
    /// `built_from` is that of the manifests.
    pub fn new(built_from: &'a HashMap<String, Vec<PathBuf>>) -> Self {
        Self { built_from, files: HashMap::new() }
    }

    /// Where the field is written, or as much of its path as is. For stdin, the place of the object.
    pub fn field(&mut self, object: &Location, finding: &Finding) -> Location {
        let (paths, built_from) = (paths(finding), self.built_from.get(&object.file));
        let itself = [PathBuf::from(&object.file)];
        let mut best = ((false, 0), object.clone());
        for path in built_from.map_or(&itself[..], Vec::as_slice).iter().filter(|_| object.file != "stdin") {
            let (text, fragments) = self.files.entry(path.clone()).or_insert_with(|| {
                let text = files::text::read_to_string(path, limits::OBJECT_BYTES).unwrap_or_default();
                let fragments = fragments::all(&text);
                (text, fragments)
            });
            let line_of = |fragment: &Fragment, offset| outline::line_number(text, fragment.lines.start + offset);
            for fragment in
                fragments.iter().filter(|fragment| fragment.may_concern(&finding.subject.kind, &finding.subject.name))
            {
                let Some(node) = fragment.outline(text) else { continue };
                let lines = line_of(fragment, 0)..=line_of(fragment, node.range.end);
                if built_from.is_none() && !lines.contains(&object.line) {
                    continue;
                }
                for segments in &paths {
                    let (depth, offset) = node.follow(segments);
                    let rank = (depth == segments.len(), if depth == segments.len() { 0 } else { depth });
                    if rank > best.0 {
                        let file = if built_from.is_some() { as_typed(path) } else { object.file.clone() };
                        best = (rank, Location { file, line: line_of(fragment, offset) });
                    }
                }
            }
        }
        best.1
    }
}

fn as_typed(canonical: &Path) -> String {
    let here = std::env::current_dir().and_then(|folder| folder.canonicalize()).unwrap_or_default();
    files::name_of(canonical.strip_prefix(here).unwrap_or(canonical))
}

/// The fields that may be at fault, the likeliest first.
fn paths(finding: &Finding) -> Vec<Vec<PathSegment>> {
    let patches = finding.detail.steps.iter().filter_map(FixStep::manifest_change);
    let own = patches
        .filter(|patch| (&patch.object.kind, &patch.object.name) == (&finding.subject.kind, &finding.subject.name));
    let mut paths: Vec<Vec<_>> = own.flat_map(|patch| &patch.changes).map(|change| change.path().collect()).collect();
    let keys = |dotted: &str| dotted.split('.').map(|key| PathSegment::Key(key.to_owned())).collect::<Vec<_>>();
    let pod_spec = keys(match finding.subject.kind.as_str() {
        kind::CRON_JOB => "spec.jobTemplate.spec.template.spec",
        kind::POD => "spec",
        _ => "spec.template.spec",
    });
    let family = rules::by_id(finding.rule).map(|rule| rule.family);
    if let Some(name) = &finding.container {
        for list in ["containers", "initContainers"] {
            let container = [PathSegment::Item("name".to_owned(), name.as_str().into())];
            paths.push([&pod_spec[..], &keys(list), &container, &keys("resources")].concat());
        }
    } else if family == Some(Family::Resilience) {
        paths.extend(["spec.maxUnavailable", "spec.minAvailable", "spec.replicas", "spec.selector"].map(keys));
    } else if family == Some(Family::Placement) {
        let fields =
            ["nodeName", "nodeSelector", "affinity", "topologySpreadConstraints", "tolerations", "priorityClassName"];
        // A sentence that names a field is about that one.
        let (named, others): (Vec<_>, Vec<_>) =
            fields.into_iter().partition(|field| finding.message.contains(field) || finding.fix.contains(field));
        paths.extend(named.into_iter().chain(others).map(|field| [pod_spec.clone(), keys(field)].concat()));
    } else {
        paths.push([pod_spec, keys("containers"), vec![PathSegment::Index(0)], keys("resources")].concat());
    }
    paths
}
