//! What the given paths hold: plain manifests, overlays and charts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    files::{Files, shown},
    objects,
};
use crate::collect::{
    files::{FileError, Problem, name_of},
    manifests::{
        self,
        kustomize::{self, Overlay},
        outline,
    },
};

pub struct Tree {
    pub definitions: Vec<Definition>,
    pub overlays: Vec<Overlay>,
    /// Canonical folders.
    pub charts: Vec<PathBuf>,
}

/// An object as it would be applied.
pub struct Definition {
    pub value: Value,
    pub home: Home,
}

pub enum Home {
    /// A file, and the position of the fragment in it.
    File(PathBuf, usize),
    /// A position in [`Tree::overlays`].
    Overlay(usize),
}

impl Tree {
    pub fn read(paths: &[PathBuf], exclude: &[String], notes: &mut Vec<String>) -> Result<Self, FileError> {
        let mut sources = manifests::sources(paths, exclude)?;
        let charts =
            manifests::take_out_charts(&mut sources).iter().map(|chart| canonical(chart)).collect::<Result<_, _>>()?;
        let (overlays, mut definitions) = (kustomize::overlays(&mut sources)?, Vec::new());
        kustomize::take_out(&mut sources, overlays.iter().flat_map(|overlay| &overlay.files).collect());
        for (position, overlay) in overlays.iter().enumerate() {
            match overlay.build()? {
                Ok(output) => {
                    let built = objects::all_in(&output).unwrap_or_default();
                    definitions
                        .extend(built.into_iter().map(|value| Definition { value, home: Home::Overlay(position) }));
                }
                Err(reason) => {
                    notes.push(format!("Left {} alone, since no change to it can be proved: {reason}.", overlay.name))
                }
            }
        }
        let (files, mut seen) = (Files::default(), Vec::new());
        for source in sources.iter().filter(|source| !source.in_folder || source.is_named_as_data()) {
            let path = canonical(&source.path)?;
            if seen.contains(&path) {
                continue;
            }
            let fragments = files.fragments(&path);
            if fragments.is_empty() && files.text(&path).and_then(|text| outline::parse(&text)).is_none() {
                notes.push(format!("Left {} alone: it is not valid YAML or JSON in UTF-8.", source.name()));
            }
            let home = |position| Home::File(path.clone(), position);
            definitions.extend(
                fragments
                    .into_iter()
                    .enumerate()
                    .map(|(at, fragment)| Definition { value: fragment.value, home: home(at) }),
            );
            seen.push(path);
        }
        Ok(Self { definitions, overlays, charts })
    }

    /// The file or the kustomization, as messages name it.
    pub fn name_of(&self, home: &Home) -> String {
        match home {
            Home::File(path, _) => shown(path),
            Home::Overlay(position) => self.overlays[*position].name.clone(),
        }
    }
}

pub fn canonical(path: &Path) -> Result<PathBuf, FileError> {
    path.canonicalize().map_err(|cause| FileError { file: name_of(path), problem: Problem::Io(cause) })
}
