//! Changes an object of a Kustomize overlay, and proves by a build that nothing else changed.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{files::Files, objects, rewrite::line_break, wish::Edit};
use crate::{
    collect::{
        files::Source,
        manifests::kustomize::{self, Overlay},
    },
    model::{ApiObject, FieldChange, Patch, PathSegment, block_yaml},
};

/// One object of an overlay, as it is built now and as it should be.
pub struct Job<'a> {
    pub overlay: &'a Overlay,
    pub all: &'a [Overlay],
    pub object: &'a ApiObject,
    pub before: &'a Value,
    pub wanted: &'a Value,
    pub changes: Vec<FieldChange>,
}

impl Job<'_> {
    pub fn changes_of(edits: &[Edit]) -> Vec<FieldChange> {
        edits.iter().map(|edit| edit.change.clone()).collect()
    }

    /// The error is a clause.
    pub fn run(&self, files: &mut Files) -> Result<(), String> {
        let copy =
            Copy::of(self.overlay).map_err(|error| format!("its overlay cannot be copied for a trial: {error}"))?;
        let mut expected = copy.build(files).ok_or("a copy of its overlay does not build")?;
        expected.iter_mut().filter(|value| *value == self.before).for_each(|value| value.clone_from(self.wanted));
        // First in the files that set the values, and else all in a new patch, which comes last and so wins.
        for (in_place, with_namespace) in [(true, false), (false, false), (false, true)] {
            let mut trial = files.clone();
            let mut rest = self.changes.clone();
            rest.retain(|change| !in_place || self.edit_in_place(&mut trial, change).is_none());
            let is_complete = rest.is_empty() || self.add_patch(&mut trial, rest, with_namespace).is_some();
            if is_complete
                && copy.build(&trial).is_some_and(|built| objects::is_same(&built.into(), &expected.clone().into()))
            {
                *files = trial;
                return Ok(());
            }
        }
        Err("no edit or patch of its overlay builds to that result and to no other change".to_owned())
    }

    fn folder(&self) -> &Path {
        self.overlay.file.parent().unwrap_or(&self.overlay.file)
    }

    /// The files in the overlay's own folder that no other overlay uses, the one that counts first.
    fn own_files(&self) -> impl Iterator<Item = &PathBuf> {
        let is_shared =
            |path: &PathBuf| self.all.iter().any(|other| other.file != self.overlay.file && other.files.contains(path));
        self.overlay.files.iter().filter(move |path| path.starts_with(self.folder()) && !is_shared(path))
    }

    /// Whether the `target` of a patch may select the object. Its fields are regular expressions.
    fn may_be(&self, target: &Value) -> bool {
        let plain =
            |key: &str| target[key].as_str().filter(|word| word.chars().all(|c| c.is_alphanumeric() || c == '-'));
        plain("kind").is_none_or(|kind| kind == self.object.kind)
            && plain("name").is_none_or(|name| self.object.name.contains(name))
    }

    /// The files that the overlay applies to other objects alone.
    fn patch_files_of_others(&self, files: &Files) -> Vec<PathBuf> {
        let kustomization =
            files.fragments(&self.overlay.file).into_iter().next().map(|fragment| fragment.value).unwrap_or_default();
        let entries =
            ["patches", "patchesJson6902"].into_iter().filter_map(|key| kustomization[key].as_array()).flatten();
        let (own, others): (Vec<_>, Vec<_>) = entries.partition(|entry| self.may_be(&entry["target"]));
        let paths =
            others.iter().map(|entry| &entry["path"]).filter(|path| own.iter().all(|entry| entry["path"] != **path));
        paths.filter_map(|path| self.folder().join(path.as_str()?).canonicalize().ok()).collect()
    }

    /// Changes the fragment that sets the field. Failing that, it adds the field to a fragment about the object.
    fn edit_in_place(&self, files: &mut Files, change: &FieldChange) -> Option<()> {
        let mut fallback = None;
        let pointer = objects::resolve(self.before, change)?;
        let of_others = self.patch_files_of_others(files);
        for path in self.own_files().filter(|path| !of_others.contains(path)) {
            let fragments = files.fragments(path).into_iter().enumerate().rev();
            for (position, fragment) in fragments.filter(|(_, fragment)| self.may_be(&fragment.target)) {
                let concerns = fragment.may_concern(&self.object.kind, &self.object.name);
                let mut value = fragment.value;
                if set_in_operation(&mut value, &pointer, change, self.before).is_some() {
                    return files.replace(path, position, value);
                } else if concerns && !objects::get(&value, change).is_null() {
                    objects::apply(&mut value, change)?;
                    return files.replace(path, position, value);
                } else if concerns && fallback.is_none() && !has_index(change) {
                    change.write_into(&mut value);
                    fallback = Some((path, position, value));
                }
            }
        }
        fallback.and_then(|(path, position, value)| files.replace(path, position, value))
    }

    fn add_patch(&self, files: &mut Files, changes: Vec<FieldChange>, with_namespace: bool) -> Option<()> {
        let mut kustomization = files.fragments(&self.overlay.file).into_iter().next()?.value;
        // Patches are applied before the overlay's own prefix and suffix.
        let affix = |key: &str| kustomization[key].as_str().unwrap_or_default();
        let name = self.object.name.strip_prefix(affix("namePrefix")).unwrap_or(&self.object.name);
        let name = name.strip_suffix(affix("nameSuffix")).unwrap_or(name).to_owned();

        let changes = changes.iter().map(|change| self.without_index(change)).collect();
        let mut patch =
            json!({"apiVersion": self.before["apiVersion"], "kind": self.object.kind, "metadata": {"name": name}});
        objects::merge(
            &mut patch,
            &serde_json::from_str(&Patch { object: self.object.clone(), changes }.strategic()).ok()?,
        );
        let stem = format!("podledger-{}-{name}", self.object.kind)
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut names =
            (1..100).map(|number| if number == 1 { format!("{stem}.yaml") } else { format!("{stem}-{number}.yaml") });
        let file_name = names.find(|name| !files.exists(&self.folder().join(name)))?;
        let text = format!("{}\n", block_yaml(&patch)).replace('\n', line_break(&files.text(&self.overlay.file)?));
        files.set(&self.folder().join(&file_name), text);

        let mut entry = json!({"path": file_name, "target": {"kind": self.object.kind, "name": name}});
        if with_namespace {
            entry["target"]["namespace"] = self.object.namespace.as_str().into();
        }
        let mut entries = kustomization["patches"].as_array().cloned().unwrap_or_default();
        entries.push(entry);
        kustomization.as_object_mut()?.insert("patches".to_owned(), entries.into());
        files.replace(&self.overlay.file, 0, kustomization)
    }

    /// A strategic merge cannot pick an item by its position, so it sets that whole list.
    fn without_index(&self, change: &FieldChange) -> FieldChange {
        if !has_index(change) {
            return change.clone();
        }
        let keys =
            change.path().map_while(|segment| if let PathSegment::Key(key) = segment { Some(key) } else { None });
        let keys: Vec<String> = keys.collect();
        FieldChange::set(&keys.iter().map(String::as_str).collect::<Vec<_>>(), objects::at(self.wanted, &keys).clone())
    }
}

fn has_index(change: &FieldChange) -> bool {
    change.path().any(|segment| matches!(segment, PathSegment::Index(_)))
}

/// Changes the last operation of a JSON patch that gives the field the value that it has in `built`.
fn set_in_operation(patch: &mut Value, pointer: &[String], change: &FieldChange, built: &Value) -> Option<()> {
    patch.as_array_mut()?.iter_mut().rev().find_map(|operation| {
        let steps =
            operation["path"].as_str()?.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        let rest = pointer.strip_prefix(steps.collect::<Vec<_>>().as_slice())?;
        let value = operation
            .get_mut("value")
            .filter(|value| objects::is_same(objects::at(value, rest), objects::at(built, pointer)))?;
        objects::put(value, rest, &change.value);
        Some(())
    })
}

/// An overlay and its bases in a temporary folder, where changes can be tried.
struct Copy<'a> {
    overlay: &'a Overlay,
    root: tempfile::TempDir,
}

impl<'a> Copy<'a> {
    fn of(overlay: &'a Overlay) -> io::Result<Self> {
        let copy = Self { overlay, root: tempfile::tempdir()? };
        // Kustomize reads no file outside the folder of the kustomization that names it.
        let folders: HashSet<&Path> = overlay.kustomizations.iter().filter_map(|file| file.parent()).collect();
        for folder in folders {
            let hidden = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
            let below = Source::all(&[folder]).map_err(io::Error::other)?.into_iter().map(|source| source.path);
            hidden.chain(below).try_for_each(|path| copy.write(&path, &fs::read(&path)?))?;
        }
        Ok(copy)
    }

    fn place(&self, path: &Path) -> PathBuf {
        self.root.path().join(path.strip_prefix("/").unwrap_or(path))
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let place = self.place(path);
        place.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&place, content))
    }

    fn build(&self, files: &Files) -> Option<Vec<Value>> {
        // An earlier trial may have changed others than this one does.
        for path in self.overlay.files.iter().chain(files.changed().map(|(path, _)| path)) {
            files.text(path).map_or(Ok(()), |text| self.write(path, text.as_bytes())).ok()?;
        }
        objects::all_in(&kustomize::build(&self.place(&self.overlay.file), &self.overlay.name).ok()??)
    }
}
