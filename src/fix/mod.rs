//! Writes proposals into manifests, overlays and Helm values. It touches no cluster, and runs no git.

mod files;
mod helm;
mod objects;
mod overlays;
pub mod pull_request;
mod rewrite;
mod sharing;
mod tree;
mod wish;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use self::{
    files::{Files, shown},
    helm::{Charts, Holder, NewValues},
    overlays::Job,
    tree::{Home, Tree},
    wish::{Edit, Wish},
};
use crate::{
    collect::files::FileError,
    config::fix::Mapping,
    model::{ApiObject, FieldChange, Patch, WorkloadRef, proposal::Proposal, text},
};

const NOT_IN_PLACE: &str = "its YAML cannot be changed in place, as where a merge key brings in a field that must go";

pub struct Options<'a> {
    /// For objects that name none.
    pub namespace: String,
    pub exclude: Vec<String>,
    /// The values files of the local chart.
    pub values: Vec<PathBuf>,
    pub mappings: &'a [Mapping],
}

#[derive(Default)]
pub struct Plan<'p> {
    pub files: Files,
    pub edits: Vec<Edit<'p>>,
    /// What was left alone, and what a reviewer must know. A note may end with a block of YAML.
    pub notes: Vec<String>,
}

impl<'p> Plan<'p> {
    pub fn workloads(&self) -> BTreeMap<&'p WorkloadRef, Vec<&Edit<'p>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        self.edits.iter().for_each(|edit| all.entry(&edit.proposals[0].workload).or_default().push(edit));
        all
    }
}

pub fn plan<'p>(paths: &[PathBuf], proposals: &'p [Proposal], options: &Options) -> Result<Plan<'p>, FileError> {
    let mut plan = Plan::default();
    let tree = Tree::read(paths, &options.exclude, &mut plan.notes)?;
    let values_files = options.values.iter().map(|path| tree::canonical(path)).collect::<Result<_, _>>()?;
    let (wishes, mut planner) = (Wish::all(proposals), Planner { plan, tree, values_files, options });
    let mut absent = Vec::new();
    for wish in &wishes {
        match planner.grant(wish, &wishes) {
            Ok(true) => {}
            Ok(false) => absent.push(wish),
            Err(why) => planner.leave(wish, &why),
        }
    }
    absent.into_iter().for_each(|wish| planner.note_absent(wish));
    let Planner { mut plan, tree, .. } = planner;
    plan.notes.extend(sharing::warnings(&plan.files, &tree.overlays));
    Ok(plan)
}

struct Planner<'p, 'o> {
    plan: Plan<'p>,
    tree: Tree,
    values_files: Vec<PathBuf>,
    options: &'o Options<'o>,
}

impl<'p> Planner<'p, '_> {
    /// Whether the paths hold the object. The error is a clause on why it is left as it is.
    fn grant(&mut self, wish: &Wish<'p>, all: &[Wish<'p>]) -> Result<bool, String> {
        let found = self.tree.definitions.iter().enumerate();
        let found: Vec<_> =
            found.filter(|(_, found)| objects::is(&found.value, wish.object, &self.options.namespace)).collect();
        match found.as_slice() {
            [] => return self.grant_through_helm(wish, all),
            &[(position, found)] => {
                let (edits, wanted) = wish.edits_of(&found.value)?;
                self.redefine(position, wish.object, Job::changes_of(&edits), wanted)?;
                self.plan.edits.extend(edits);
            }
            several
                if several
                    .iter()
                    .all(|(_, found)| wish.edits_of(&found.value).is_ok_and(|(edits, _)| edits.is_empty())) => {}
            several => {
                let places = text::list(several.iter().map(|(_, found)| self.tree.name_of(&found.home)), 5);
                return Err(format!(
                    "{places} each define it, and the advice is one cluster's; give only that cluster's path"
                ));
            }
        }
        Ok(true)
    }

    fn redefine(
        &mut self,
        position: usize,
        object: &ApiObject,
        changes: Vec<FieldChange>,
        wanted: Value,
    ) -> Result<(), String> {
        let (definition, all) = (&self.tree.definitions[position], &self.tree.overlays);
        match &definition.home {
            _ if changes.is_empty() => {}
            Home::File(path, fragment) => {
                self.plan.files.replace(path, *fragment, wanted.clone()).ok_or(NOT_IN_PLACE)?
            }
            Home::Overlay(overlay) => {
                Job { overlay: &all[*overlay], all, object, before: &definition.value, wanted: &wanted, changes }
                    .run(&mut self.plan.files)?;
            }
        }
        self.tree.definitions[position].value = wanted;
        Ok(())
    }

    fn grant_through_helm(&mut self, wish: &Wish<'p>, wishes: &[Wish<'p>]) -> Result<bool, String> {
        let edits = wish.blind_edits();
        let mapped: Vec<_> = edits.iter().filter_map(|edit| helm::mapped(self.options.mappings, edit)).collect();
        if !mapped.is_empty() {
            if mapped.len() < edits.len() {
                return Err("`fix.helm` in the config maps only some of these fields".to_owned());
            }
            let mut trial = self.plan.files.clone();
            let mut made = Vec::new();
            for ((file, value), edit) in mapped.into_iter().zip(edits) {
                let file = tree::canonical(file).map_err(|error| error.to_string())?;
                made.extend(set_values(&mut trial, &file, &[value])?.then_some(edit));
            }
            self.plan.files = trial;
            self.plan.edits.extend(made);
            return Ok(true);
        }
        let charts = Charts { tree: &self.tree, values_files: &self.values_files, wishes };
        let Some(NewValues { holder, values, edits }) = charts.place(wish, &self.plan.files)? else { return Ok(false) };
        match holder {
            Holder::File(path) => _ = set_values(&mut self.plan.files, &path, &values)?,
            Holder::HelmRelease(position) => {
                let mut wanted = self.tree.definitions[position].value.clone();
                let changes: Vec<_> = values.into_iter().map(|value| value.under(&["spec", "values"])).collect();
                changes.iter().for_each(|change| _ = objects::apply(&mut wanted, change));
                let [namespace, name] =
                    ["namespace", "name"].map(|key| wanted["metadata"][key].as_str().unwrap_or_default());
                let release = ApiObject::new("helm.toolkit.fluxcd.io", "HelmRelease", namespace, name);
                self.redefine(position, &release, changes, wanted)?;
            }
        }
        self.plan.edits.extend(edits);
        Ok(true)
    }

    /// Gives the YAML for a person to add.
    fn leave(&mut self, wish: &Wish, why: &str) {
        let ApiObject { kind, namespace, name, .. } = wish.object;
        let place = match &wish.first_proposal().helm_release {
            Some(release) => format!("Add this through the values of the Helm release `{namespace}/{release}`"),
            None => "This is the change".to_owned(),
        };
        let yaml = Patch { object: wish.object.clone(), changes: Job::changes_of(&wish.blind_edits()) }.yaml();
        let block: String = yaml.text.lines().map(|line| format!("\n    {line}")).collect();
        self.plan.notes.push(format!("Left {namespace}/{kind}/{name} alone: {why}. {place} ({}):{block}", yaml.title));
    }

    /// Most objects that the paths lack are simply in another repository, and need no word.
    fn note_absent(&mut self, wish: &Wish) {
        let proposal = wish.first_proposal();
        let lacks_namespace = |value: &Value| objects::is(value, wish.object, &wish.object.namespace);
        // A values file tells its release only by its name or its folder.
        let may_hold_values = |found: &tree::Definition, release: &String| {
            found.value["kind"].is_null() && matches!(&found.home, Home::File(path, _) if shown(path).contains(release))
        };
        let release = proposal.helm_release.as_ref();
        if self.plan.edits.iter().any(|edit| edit.proposals.iter().any(|other| other.workload == proposal.workload)) {
            self.leave(wish, &format!("the paths do not hold it, though it must change with {}", proposal.workload));
        } else if self.tree.definitions.iter().any(|found| lacks_namespace(&found.value)) {
            let ApiObject { kind, namespace, name, .. } = wish.object;
            self.plan.notes.push(format!(
                "The {kind} `{name}` names no namespace. If it is the one in `{namespace}`, add `-n {}`.",
                text::shell_word(namespace)
            ));
        } else if release
            .is_some_and(|release| self.tree.definitions.iter().any(|found| may_hold_values(found, release)))
        {
            self.leave(wish, "its chart is not among the given paths");
        }
    }
}

/// Changes a values file, or the values of a file's HelmRelease. Returns whether any value was new.
fn set_values(files: &mut Files, path: &Path, values: &[FieldChange]) -> Result<bool, String> {
    let fragments = files.fragments(path);
    let releases: Vec<_> =
        fragments.iter().enumerate().filter(|(_, fragment)| fragment.value["kind"] == "HelmRelease").collect();
    let (position, prefix): (usize, &[&str]) = match releases.as_slice() {
        [] if fragments.len() <= 1 => (0, &[]),
        [(position, _)] => (*position, &["spec", "values"]),
        _ => return Err(format!("{} is neither one values file nor holds one HelmRelease", shown(path))),
    };
    let mut wanted = fragments.get(position).map_or(json!({}), |fragment| fragment.value.clone());
    let mut is_new = false;
    for change in values.iter().map(|value| value.clone().under(prefix)) {
        if !objects::is_same(objects::get(&wanted, &change), &change.value) {
            is_new |= objects::apply(&mut wanted, &change).is_some();
        }
    }
    if is_new {
        files.replace(path, position, wanted).ok_or(NOT_IN_PLACE)?;
    }
    Ok(is_new)
}
