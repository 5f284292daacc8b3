//! Reads manifests for `check`: every object with the place where it is written.

pub(crate) mod fragments;
pub(crate) mod kustomize;
pub(crate) mod outline;

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    convert::{self, Converter},
    files::{self, FileError, Found, Problem, Source},
};
use crate::model::{Object, Skipped, text};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For objects that name no namespace; `default` unless given.
    pub namespace: Option<String>,
    /// Kept beside the built-in allow-list.
    pub annotation_keys: Vec<String>,
    /// Patterns for the files and folders to leave out.
    pub exclude: Vec<String>,
}

/// Where an object starts. Displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// In the order of the files. Kinds that podledger does not read are left out.
#[derive(Debug, Default)]
pub struct Manifests {
    pub objects: Vec<(Location, Object)>,
    /// Objects that the API server could not decode either, each with the field at fault.
    pub malformed: Vec<(Location, Skipped)>,
    /// Sentences on what may run pods, and was not read.
    pub left_out: Vec<String>,
    /// For each kustomization that was built, the files that it is built from. The first to set a field counts.
    pub built_from: HashMap<String, Vec<PathBuf>>,
}

/// Reads files, `-` (stdin), and the JSON and YAML files in folders. In a folder, kustomizations are built and charts
/// are left out.
///
/// Empty files pass, as do a folder's other YAML files, unless nothing at all is found: that is
/// what a failed `helm template` leaves in a pipe.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Manifests, FileError> {
    let converter =
        Converter::new(&options.annotation_keys).in_namespace(options.namespace.as_deref().unwrap_or("default"));
    let mut reader = Reader { converter, manifests: Manifests::default() };
    let mut sources = sources(paths, &options.exclude)?;
    let chart = leave_out_charts(&mut sources, &mut reader.manifests.left_out);
    let built = kustomize::build_all(&mut sources, &mut reader.manifests.left_out)?;
    let (mut any_read, mut first_passed) = (!built.is_empty(), chart);
    for (kustomize::Overlay { name: file, files, .. }, content) in built {
        reader.manifests.built_from.insert(file.clone(), files);
        // Lines of the output are in no file.
        let at = |_| Location { file: file.clone(), line: 1 };
        match files::read(content.as_slice(), &mut |found| reader.add(found, &at)) {
            Err(problem) if !problem.is_other_content() => return Err(FileError { file, problem }),
            _ => {}
        }
    }
    for source in sources.iter().filter(|source| !source.in_folder || source.is_named_as_data()) {
        let at = |line| Location { file: source.name(), line };
        let malformed_before = reader.manifests.malformed.len();
        let Err(error) = source.read(&mut |found| reader.add(found, &at)) else {
            any_read = true;
            continue;
        };
        if source.is_unrelated(&error.problem) {
            reader.manifests.left_out.push(format!("Left out a broken file that holds no kind that is read: {error}."));
        } else if !(matches!(error.problem, Problem::Empty) || source.in_folder && error.problem.is_other_content()) {
            return Err(error);
        }
        reader.manifests.malformed.truncate(malformed_before);
        first_passed.get_or_insert(error);
    }
    if any_read {
        return Ok(reader.manifests);
    }
    let file = text::list(paths.iter().map(|path| files::name_of(path.as_ref())), 3);
    Err(first_passed.unwrap_or(FileError { file, problem: Problem::NoObjects }))
}

/// The files at these paths, without those that a pattern matches. It may match any run of a path's parts.
pub(crate) fn sources(paths: &[impl AsRef<Path>], exclude: &[String]) -> Result<Vec<Source>, FileError> {
    let tidy = |pattern: &String| {
        WildMatch::new(pattern.trim_start_matches("./").trim_start_matches("**/").trim_end_matches('/'))
    };
    let patterns: Vec<_> = exclude.iter().map(tidy).collect();
    let is_excluded = |path: &Path| {
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let mut stretches = (0..parts.len()).flat_map(|first| (first..parts.len()).map(move |last| first..=last));
        stretches.any(|stretch| {
            let text = parts[stretch].join("/").replace("//", "/");
            patterns.iter().any(|pattern| pattern.matches(&text))
        })
    };
    let mut sources = Source::all(paths)?;
    sources.retain(|source| patterns.is_empty() || !is_excluded(&source.path));
    Ok(sources)
}

/// Takes the files of charts out of `sources`, and returns the folders of the charts that are in no other.
pub(crate) fn take_out_charts(sources: &mut Vec<Source>) -> Vec<PathBuf> {
    let marks = sources.iter().filter(|source| source.in_folder && source.path.ends_with("Chart.yaml"));
    let charts: Vec<_> = marks.filter_map(|mark| Some(mark.path.parent()?.to_owned())).collect();
    sources.retain(|source| !source.in_folder || !charts.iter().any(|chart| source.path.starts_with(chart)));
    let is_outermost = |chart: &&PathBuf| !charts.iter().any(|other| other != *chart && chart.starts_with(other));
    charts.iter().filter(is_outermost).cloned().collect()
}

/// Returns what to say if there is nothing but charts.
fn leave_out_charts(sources: &mut Vec<Source>, left_out: &mut Vec<String>) -> Option<FileError> {
    let mut first = None;
    for file in take_out_charts(sources).iter().map(|chart| files::name_of(chart)) {
        let command = format!("helm template {} | podledger check -", text::shell_word(&file));
        left_out.push(format!("Left out the unrendered chart {file}. Check it with `{command}`."));
        first.get_or_insert(FileError { file, problem: Problem::Chart(command) });
    }
    first
}

struct Reader {
    converter: Converter,
    manifests: Manifests,
}

impl Reader {
    fn add(&mut self, found: Found, at: &dyn Fn(usize) -> Location) {
        let manifests = &mut self.manifests;
        match found {
            Found::Object { resource, json, line } => match self.converter.convert(resource, json) {
                Ok(Some(object)) if is_helm_test(&object) => {
                    manifests.left_out.push(format!("Left out the `helm test` hook at {}.", at(line)));
                }
                Ok(object) => manifests.objects.extend(object.map(|object| (at(line), object))),
                Err(skipped) => manifests.malformed.push((at(line), skipped)),
            },
            Found::Kindless { json, line } => {
                manifests.malformed.push((at(line), convert::skipped(None, json, "it has no kind".to_owned())));
            }
            Found::OtherWorkload { json, line } => {
                let object: Value = serde_json::from_slice(json).unwrap_or_default();
                if has_containers(&object["spec"]) {
                    let word = |value: &Value| text::printable(value.as_str().unwrap_or_default()).into_owned();
                    let (kind, name) = (word(&object["kind"]), word(&object["metadata"]["name"]));
                    manifests
                        .left_out
                        .push(format!("Left out the {kind} `{name}` at {}: that kind is not read.", at(line)));
                }
            }
            Found::List { .. } => {}
        }
    }
}

/// It runs only when someone asks for `helm test`.
fn is_helm_test(object: &Object) -> bool {
    let annotations = match object {
        Object::Pod(pod) => &pod.template.annotations,
        Object::Controller(controller) => &controller.annotations,
        _ => return false,
    };
    annotations.get("helm.sh/hook").is_some_and(|hooks| hooks.split(',').all(|hook| hook.trim().starts_with("test")))
}

/// A CustomResourceDefinition has that key too, but for a schema and not for a list.
fn has_containers(value: &Value) -> bool {
    match value {
        Value::Object(members) => value["containers"][0].is_object() || members.values().any(has_containers),
        Value::Array(items) => items.iter().any(has_containers),
        _ => false,
    }
}
