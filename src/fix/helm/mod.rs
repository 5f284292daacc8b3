//! Turns the changes of an object that Helm makes into changes of values, where their place is certain.

mod chart;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::chart::Rendering;
use super::{
    files::{Files, shown},
    objects,
    tree::Tree,
    wish::{Edit, Wish},
};
use crate::{
    config::fix::Mapping,
    model::{FieldChange, PathSegment, proposal::quantity},
};

/// Where a release keeps its values.
#[derive(Clone, PartialEq)]
pub enum Holder {
    File(PathBuf),
    /// A position in [`Tree::definitions`].
    HelmRelease(usize),
}

/// New values, each for one edit of the object.
pub struct NewValues<'p> {
    pub holder: Holder,
    pub values: Vec<FieldChange>,
    pub edits: Vec<Edit<'p>>,
}

/// The error is a clause on why the place is not certain. `Ok(None)` if the tree has no sign of the release.
pub type Placed<'p> = Result<Option<NewValues<'p>>, String>;

pub struct Charts<'a> {
    pub tree: &'a Tree,
    /// Those of `--values`, canonical.
    pub values_files: &'a [PathBuf],
    pub wishes: &'a [Wish<'a>],
}

impl Charts<'_> {
    pub fn place<'p>(&self, wish: &Wish<'p>, files: &Files) -> Placed<'p> {
        let (namespace, release) = (&wish.object.namespace, wish.first_proposal().helm_release.as_deref());
        let releases = self.tree.definitions.iter().enumerate();
        let releases: Vec<_> = releases
            .filter(|(_, found)| release.is_some_and(|name| is_release(&found.value, name, namespace)))
            .collect();
        if let (Some(name), [(position, found), others @ ..]) = (release, releases.as_slice()) {
            let chart = self.tree.charts.iter().find(|chart| is_chart_of(&found.value, chart));
            return match chart {
                _ if !others.is_empty() => {
                    Err("the paths hold several HelmReleases of that name; give only this cluster's".to_owned())
                }
                None => Err("the chart of its HelmRelease is not among the given paths".to_owned()),
                Some(chart) => {
                    let values = Some(&found.value["spec"]["values"]).filter(|values| values.is_object()).cloned();
                    let rendering = Rendering::new(chart, name, namespace, values.unwrap_or(json!({})), files)?;
                    prove(rendering, wish, Holder::HelmRelease(*position)).map(Some)
                }
            };
        }
        let Some(name) = release else { return Ok(None) };
        let mut overrides = json!({});
        for path in self.values_files {
            files.fragments(path).first().iter().for_each(|fragment| objects::merge(&mut overrides, &fragment.value));
        }
        let (mut making, mut failure) = (Vec::new(), None);
        for chart in &self.tree.charts {
            match Rendering::new(chart, name, namespace, overrides.clone(), files) {
                Ok(rendering) => making.extend(rendering.object(wish.object).is_some().then_some((chart, rendering))),
                Err(why) => failure = Some(why),
            }
        }
        match (making.pop(), making.is_empty()) {
            (None, _) => failure.map_or(Ok(None), Err),
            (Some(_), false) => Err("several of the charts make it; give only its own".to_owned()),
            (Some((chart, rendering)), true) => {
                let holder = Holder::File(self.values_file(chart, wish, files)?);
                prove(rendering, wish, holder).map(Some)
            }
        }
    }

    /// A chart's own values are changed only if nothing shows that they serve more than one installation.
    fn values_file(&self, chart: &Path, wish: &Wish, files: &Files) -> Result<PathBuf, String> {
        let release_of =
            |wish: &Wish| Some((wish.first_proposal().helm_release.clone()?, wish.object.namespace.clone()));
        let makes_another = |other: &&Wish| {
            let Some((name, namespace)) =
                release_of(other).filter(|release| Some(release) != release_of(wish).as_ref())
            else {
                return false;
            };
            Rendering::new(chart, &name, &namespace, json!({}), files)
                .is_ok_and(|rendering| rendering.object(other.object).is_some())
        };
        if let Some(other) = self.wishes.iter().find(makes_another) {
            let (name, namespace) = release_of(other).unwrap_or_default();
            return Err(format!(
                "the chart also makes the release `{namespace}/{name}`; choose one with --team, or map it in the config"
            ));
        }
        let is_variant = |name: &str| {
            name.starts_with("values") && name != "values.yaml" && (name.ends_with(".yaml") || name.ends_with(".yml"))
        };
        let mut entries = std::fs::read_dir(chart).into_iter().flatten().flatten();
        match (self.values_files.last(), entries.any(|entry| is_variant(&entry.file_name().to_string_lossy()))) {
            (Some(last), _) => Ok(last.clone()),
            (None, true) => {
                Err(format!("{} has several values files; name this cluster's with --values", shown(chart)))
            }
            (None, false) => Ok(chart.join("values.yaml")),
        }
    }
}

fn is_release(object: &Value, name: &str, namespace: &str) -> bool {
    let (spec, metadata) = (&object["spec"], &object["metadata"]);
    let own = metadata["name"].as_str().unwrap_or_default();
    // This is how Flux names a release.
    let usual = spec["targetNamespace"].as_str().map_or_else(|| own.to_owned(), |target| format!("{target}-{own}"));
    object["kind"] == "HelmRelease"
        && spec["releaseName"].as_str().unwrap_or(&usual) == name
        && spec["targetNamespace"].as_str().or(metadata["namespace"].as_str()).is_none_or(|stated| stated == namespace)
}

fn is_chart_of(release: &Value, chart: &Path) -> bool {
    let source = &release["spec"]["chart"]["spec"];
    let path = source["chart"].as_str().map(|path| path.trim_start_matches("./"));
    source["sourceRef"]["kind"] == "GitRepository" && path.is_some_and(|path| !path.is_empty() && chart.ends_with(path))
}

fn prove<'p>(mut rendering: Rendering, wish: &Wish<'p>, holder: Holder) -> Result<NewValues<'p>, String> {
    let (edits, _) =
        wish.edits_of(rendering.object(wish.object).ok_or("its chart does not make it with these values")?)?;
    let mut values = Vec::new();
    for edit in &edits {
        let running = edit.proposals[0].running_value(edit.change);
        if running.is_some() && quantity(&edit.old).is_some_and(|rendered| Some(rendered) != running) {
            return Err(format!(
                "the pods' `{}` is not what these values give, so others are in use; name them with --values",
                edit.change.field()
            ));
        }
        let proved = rendering.prove(wish.object, edit.change);
        let (path, value) =
            proved.ok_or_else(|| format!("no value of the chart sets `{}` and nothing else", edit.change.field()))?;
        values.push(FieldChange::set(&path.iter().map(String::as_str).collect::<Vec<_>>(), value));
    }
    Ok(NewValues { holder, values, edits })
}

/// The file that a mapping names for this edit, and the change of its values.
pub fn mapped<'m>(mappings: &'m [Mapping], edit: &Edit) -> Option<(&'m Path, FieldChange)> {
    let object = edit.object;
    let (mut keys, mut container) = (Vec::new(), None);
    for segment in edit.change.path() {
        match segment {
            PathSegment::Key(key) => keys.push(key),
            PathSegment::Item(_, name) => (keys, container) = (Vec::new(), name.as_str().map(str::to_owned)),
            PathSegment::Index(_) => return None,
        }
    }
    let is_meant = |mapping: &&Mapping| {
        mapping.namespace == object.namespace
            && (mapping.workload == object.name || mapping.workload == format!("{}/{}", object.kind, object.name))
            && (container.is_none() || mapping.container == container)
    };
    mappings.iter().filter(is_meant).find_map(|mapping| {
        let at = keys
            .iter()
            .position(|key| mapping.values.contains_key(key) && (key != "resources" || container.is_some()))?;
        let path: Vec<&str> =
            mapping.values[&keys[at]].split('.').chain(keys[at + 1..].iter().map(String::as_str)).collect();
        Some((mapping.file.as_path(), FieldChange::set(&path, edit.change.value.clone())))
    })
}
