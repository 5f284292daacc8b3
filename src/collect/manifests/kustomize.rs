//! Builds the kustomizations in a folder with the user's own `kustomize` or `kubectl`. Nothing remote is fetched.

use std::{
    collections::{BTreeMap, HashSet, btree_map::Entry},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::{
    collect::files::{self, FileError, Problem, Source, limits},
    model::text,
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Each entry is a file, or a folder with a kustomization.
const RESOURCE_KEYS: [&str; 3] = ["resources", "bases", "components"];
/// Each entry configures a plug-in, which may be one of Kustomize's own.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
const CHART_KEYS: [&str; 2] = ["helmCharts", "helmChartInflationGenerator"];
/// An address in these is only text.
const TEXT_KEYS: [&str; 5] = ["commonAnnotations", "metadata", "literals", "patch", "annotations"];

/// What one kustomization names. Paths are canonical.
#[derive(Default)]
struct Kustomization {
    resources: Vec<PathBuf>,
    patches: Vec<PathBuf>,
    /// Other kustomizations.
    bases: Vec<PathBuf>,
    is_component: bool,
    /// It names something that is not on this disk, or a plug-in.
    reaches_out: bool,
}

impl Kustomization {
    fn read(file: &Path) -> Result<Self, FileError> {
        let error = |problem| FileError { file: files::name_of(file), problem };
        let content = files::text::read_to_string(file, limits::OBJECT_BYTES).map_err(|cause| error(cause.into()))?;
        let document: Value = serde_saphyr::from_str(&content)
            .map_err(|_| error(Problem::Kustomize("it is not valid YAML".to_owned())))?;
        let entries = |key: &str| document[key].as_array().into_iter().flatten();
        let on_disk = |entry: &str| file.parent()?.join(entry).canonicalize().ok();
        let mut found = Self {
            is_component: document["kind"] == "Component",
            reaches_out: names_an_address(&document) || CHART_KEYS.iter().any(|key| !document[key].is_null()),
            ..Self::default()
        };
        for entry in RESOURCE_KEYS.into_iter().flat_map(entries).filter_map(Value::as_str) {
            // Kustomize takes these for remote even if a folder has that name.
            found.reaches_out |= entry.contains(':') || entry.to_lowercase().starts_with("github.com");
            match on_disk(entry) {
                Some(path) if path.is_dir() => found.bases.extend(in_folder(&path)),
                Some(path) => found.resources.push(path),
                None if is_repository(entry) => found.reaches_out = true,
                None => return Err(error(Problem::Kustomize(format!("there is no `{}`", text::printable(entry))))),
            }
        }
        let patches = ["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(entries);
        found.patches = patches.filter_map(|patch| on_disk(patch["path"].as_str().or(patch.as_str())?)).collect();
        for entry in PLUGIN_KEYS.into_iter().flat_map(entries) {
            let entry = entry.as_str().unwrap_or_default();
            let file = on_disk(entry).filter(|_| !is_repository(entry));
            let written = file.as_ref().and_then(|file| files::text::read_to_string(file, limits::OBJECT_BYTES).ok());
            let Some(plugins) = builtin_plugins(written.as_deref().unwrap_or(entry)) else {
                found.reaches_out = true;
                continue;
            };
            let lists = plugins.iter().filter_map(|plugin| plugin["paths"].as_array()).flatten();
            let paths = plugins.iter().map(|plugin| &plugin["path"]).chain(lists).filter_map(Value::as_str);
            found.patches.extend(paths.filter_map(on_disk).chain(file));
        }
        Ok(found)
    }
}

/// `None` if one of them may run a program or fetch something.
fn builtin_plugins(yaml: &str) -> Option<Vec<Value>> {
    let plugins: Vec<Value> = serde_saphyr::from_multiple(yaml).ok()?;
    let stays_here = |plugin: &Value| {
        let is_chart = plugin["kind"].as_str().is_none_or(|kind| kind.starts_with("Helm"));
        // An annotation there makes a function of any plug-in.
        let is_function = !plugin["metadata"]["annotations"].is_null() || !plugin["metadata"]["configFn"].is_null();
        plugin["apiVersion"] == "builtin" && !is_chart && !is_function && !names_an_address(plugin)
    };
    (!plugins.is_empty() && plugins.iter().all(stays_here)).then_some(plugins)
}

fn in_folder(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().find_map(|name| folder.join(name).canonicalize().ok())
}

/// As `github.com/org/repo`, `git@host:repo` and any URL are.
fn is_repository(entry: &str) -> bool {
    entry.contains(':') || entry.split_once('/').is_some_and(|(host, _)| host.trim_start_matches('.').contains('.'))
}

fn names_an_address(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("://") && !text.contains('\n'),
        Value::Array(items) => items.iter().any(names_an_address),
        Value::Object(members) => {
            members.iter().any(|(key, value)| !TEXT_KEYS.contains(&key.as_str()) && names_an_address(value))
        }
        _ => false,
    }
}

/// A kustomization that no other includes.
pub struct Overlay {
    /// Its file, canonical.
    pub file: PathBuf,
    /// That file as messages name it.
    pub name: String,
    /// Its own file and those of its bases.
    pub kustomizations: Vec<PathBuf>,
    /// All that it is built from. Where two set one field, the earlier counts.
    pub files: Vec<PathBuf>,
    /// The manifests among those.
    resources: Vec<PathBuf>,
    reaches_out: bool,
}

impl Overlay {
    /// The inner error says why it cannot be built here, as a clause.
    pub fn build(&self) -> Result<Result<Vec<u8>, &'static str>, FileError> {
        if self.reaches_out {
            return Ok(Err("it uses something remote, or a plug-in"));
        }
        Ok(build(&self.file, &self.name)?.ok_or("neither `kustomize` nor `kubectl` is installed"))
    }

    /// Reads a kustomization that may lie anywhere.
    pub fn at(file: &Path) -> Result<Self, FileError> {
        let error = |cause: std::io::Error| FileError { file: files::name_of(file), problem: cause.into() };
        let canonical = file.canonicalize().map_err(error)?;
        Ok(Self::new(&canonical, files::name_of(file), &read_with_bases(vec![canonical.clone()])?))
    }

    /// Takes each kustomization once, since they may include each other.
    fn new(file: &PathBuf, name: String, all: &BTreeMap<PathBuf, Kustomization>) -> Self {
        let (kustomizations, files, resources) = Default::default();
        let mut overlay = Self { file: file.clone(), name, kustomizations, files, resources, reaches_out: false };
        let mut unseen = vec![file];
        while let Some(file) = unseen.pop() {
            let Some(part) = all.get(file).filter(|_| !overlay.kustomizations.contains(file)) else { continue };
            unseen.extend(&part.bases);
            overlay.kustomizations.push(file.clone());
            overlay.files.extend([file].into_iter().chain(part.patches.iter().rev()).chain(&part.resources).cloned());
            overlay.resources.extend(part.resources.iter().cloned());
            overlay.reaches_out |= part.reaches_out;
        }
        overlay
    }
}

pub fn is_kustomization(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

fn read_with_bases(mut unread: Vec<PathBuf>) -> Result<BTreeMap<PathBuf, Kustomization>, FileError> {
    let mut all = BTreeMap::new();
    while let Some(file) = unread.pop() {
        if let Entry::Vacant(unknown) = all.entry(file) {
            let kustomization = Kustomization::read(unknown.key())?;
            unread.extend(kustomization.bases.iter().cloned());
            unknown.insert(kustomization);
        }
    }
    Ok(all)
}

/// The overlays among the sources. Their kustomizations and patches are taken out of `sources`, as no manifests.
pub fn overlays(sources: &mut Vec<Source>) -> Result<Vec<Overlay>, FileError> {
    let given: Vec<(PathBuf, String)> = sources
        .iter()
        .filter(|source| source.in_folder && is_kustomization(&source.path))
        .filter_map(|source| Some((source.path.canonicalize().ok()?, source.name())))
        .collect();
    let all = read_with_bases(given.iter().map(|(file, _)| file.clone()).collect())?;
    let included: HashSet<&PathBuf> = all.values().flat_map(|kustomization| &kustomization.bases).collect();
    take_out(sources, all.iter().flat_map(|(file, found)| found.patches.iter().chain([file])).collect());
    let roots = given.into_iter().filter(|(file, _)| !included.contains(file) && !all[file].is_component);
    Ok(roots.map(|(file, name)| Overlay::new(&file, name, &all)).collect())
}

pub fn take_out(sources: &mut Vec<Source>, used: HashSet<&PathBuf>) {
    if !used.is_empty() {
        sources
            .retain(|source| !source.in_folder || !source.path.canonicalize().is_ok_and(|path| used.contains(&path)));
    }
}

/// Builds each overlay, and returns it with its output. What went into one is taken out of `sources`. Of one that
/// cannot be built here, only the patches are.
pub fn build_all(sources: &mut Vec<Source>, left_out: &mut Vec<String>) -> Result<Vec<(Overlay, Vec<u8>)>, FileError> {
    let mut built = Vec::new();
    for overlay in overlays(sources)? {
        match overlay.build()? {
            Ok(output) => built.push((overlay, output)),
            Err(reason) => left_out.push(format!(
                "Did not build {}, as {reason}. Its patches are left out, and its manifests are judged as they are \
                 written. Pipe the output of `kustomize build` into `podledger check -` to judge the result.",
                overlay.name
            )),
        }
    }
    take_out(sources, built.iter().flat_map(|(overlay, _)| &overlay.resources).collect());
    Ok(built)
}

/// `None` if neither program is installed.
pub fn build(file: &Path, name: &str) -> Result<Option<Vec<u8>>, FileError> {
    let error = |problem| FileError { file: name.to_owned(), problem };
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        match Command::new(program).arg(verb).args(file.parent()).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(Some(output.stdout)),
            // Its message may quote a manifest.
            Ok(_) => {
                let folder = text::shell_word(&file.parent().map(files::name_of).unwrap_or_default());
                return Err(error(Problem::Kustomize(format!("`{program} {verb} {folder}` says why"))));
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(error(cause.into())),
        }
    }
    Ok(None)
}
