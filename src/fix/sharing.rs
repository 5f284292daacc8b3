//! Finds the overlays beyond the given paths that use a changed file.

use std::{
    collections::{BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use super::files::{Files, shown};
use crate::{
    collect::manifests::kustomize::{self, Overlay},
    model::text,
};

const MOST_FOLDERS: usize = 20_000;

/// A sentence for each changed file that others than the `given` overlays are built from.
pub fn warnings(files: &Files, given: &[Overlay]) -> Vec<String> {
    let roots: BTreeSet<&Path> = files.changed().filter_map(|(path, _)| surroundings(path)).collect();
    let mut found: BTreeSet<PathBuf> = roots.into_iter().flat_map(kustomizations_below).collect();
    found.retain(|file| given.iter().all(|overlay| !overlay.kustomizations.contains(file)));
    let others: Vec<Overlay> = found.iter().filter_map(|file| Overlay::at(file).ok()).collect();
    let warning = |(path, _): (&PathBuf, &str)| {
        let users = others.iter().filter(|other| other.files.contains(path) && other.file.parent() != path.parent());
        let users = text::list(users.map(|other| shown(&other.file)), 8);
        (!users.is_empty()).then(|| {
            format!(
                "{} is shared, so its change also reaches {users}. To change one overlay alone, give its folder.",
                shown(path)
            )
        })
    };
    files.changed().filter_map(warning).collect()
}

/// The repository, or else the folder above the file's own, where a base has its overlays.
fn surroundings(file: &Path) -> Option<&Path> {
    file.ancestors().find(|folder| folder.join(".git").exists()).or_else(|| file.ancestors().nth(2))
}

fn kustomizations_below(root: &Path) -> Vec<PathBuf> {
    let (mut unread, mut found) = (VecDeque::from([root.to_owned()]), Vec::new());
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = unread.pop_front() else { break };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_hidden {
                unread.push_back(entry.path());
            } else if kustomize::is_kustomization(&entry.path()) {
                found.push(entry.path());
            }
        }
    }
    found
}
