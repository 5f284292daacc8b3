//! The files as they are and as they are to be. Nothing reaches the disk before [`Files::write`].

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use serde_json::Value;
use similar::TextDiff;

use super::rewrite::{line_break, rewrite};
use crate::{
    collect::{
        files::{FileError, Problem, limits, name_of},
        manifests::{
            fragments::{self, Fragment},
            outline,
        },
    },
    model::block_yaml,
};

/// By canonical path, so a link is followed and stays a link.
#[derive(Clone, Default)]
pub struct Files(BTreeMap<PathBuf, File>);

#[derive(Clone)]
struct File {
    /// `None` for a new one.
    old: Option<String>,
    new: String,
}

impl Files {
    /// `None` unless it is UTF-8 of a sane size.
    pub fn text(&self, path: &Path) -> Option<String> {
        let is_sane =
            || fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= limits::OBJECT_BYTES as u64);
        self.0.get(path).map(|file| file.new.clone()).or_else(|| is_sane().then(|| fs::read_to_string(path).ok())?)
    }

    pub fn fragments(&self, path: &Path) -> Vec<Fragment> {
        self.text(path).map(|text| fragments::all(&text)).unwrap_or_default()
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.0.contains_key(path) || path.symlink_metadata().is_ok()
    }

    pub fn set(&mut self, path: &Path, new: String) {
        let old = self.0.get(path).map_or_else(|| fs::read_to_string(path).ok(), |file| file.old.clone());
        self.0.insert(path.to_owned(), File { old, new });
    }

    /// Gives the fragment at this position another value. `None` if it cannot be edited in place.
    pub fn replace(&mut self, path: &Path, position: usize, wanted: Value) -> Option<()> {
        let mut text = self.text(path)?;
        let Some(fragment) = fragments::all(&text).into_iter().nth(position) else {
            // A values file may hold nothing but comments.
            outline::parse(&text).filter(Vec::is_empty)?;
            let (end, gap) = (line_break(&text), !text.is_empty() && !text.ends_with(['\n', '\r']));
            text += &format!("{}{}\n", if gap { "\n" } else { "" }, block_yaml(&wanted)).replace('\n', end);
            self.set(path, text);
            return Some(());
        };
        let old = &text[fragment.lines.clone()];
        let mut document = outline::parse(old)?.pop()?.value();
        match fragment.item {
            Some(position) => *document.get_mut("items")?.get_mut(position)? = wanted,
            None => document = wanted,
        }
        let new = rewrite(old, &document)?;
        text.replace_range(fragment.lines, &new);
        outline::parse(&text)?;
        self.set(path, text);
        Some(())
    }

    /// The changed files with their new text.
    pub fn changed(&self) -> impl Iterator<Item = (&PathBuf, &str)> {
        self.0
            .iter()
            .filter(|(_, file)| file.old.as_ref() != Some(&file.new))
            .map(|(path, file)| (path, file.new.as_str()))
    }

    pub fn changed_count(&self) -> usize {
        self.changed().count()
    }

    /// As `git apply` and `patch -p1` take it.
    pub fn diff(&self) -> String {
        let of_file = |(path, new): (&PathBuf, &str)| {
            let (old, name) = (self.0[path].old.as_deref(), shown(path));
            let from = if old.is_some() { format!("a/{name}") } else { "/dev/null".to_owned() };
            TextDiff::from_lines(old.unwrap_or_default(), new)
                .unified_diff()
                .header(&from, &format!("b/{name}"))
                .to_string()
        };
        self.changed().map(of_file).collect()
    }

    /// Writes all drafts before it renames the first, so that a full disk changes nothing.
    pub fn write(&self) -> Result<(), FileError> {
        let error = |path: &Path, cause: io::Error| FileError { file: shown(path), problem: Problem::Io(cause) };
        let draft = |path: &Path, new: &str| {
            if fs::read_to_string(path).ok() != self.0[path].old {
                return Err(io::Error::other("it was changed meanwhile; nothing was written"));
            }
            let folder = path.parent().unwrap_or(path);
            let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
            if let Ok(old) = fs::metadata(path) {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.write_all(new.as_bytes()).and_then(|()| draft.as_file().sync_all()).map(|()| draft)
        };
        let drafts =
            self.changed().map(|(path, new)| Ok((path, draft(path, new).map_err(|cause| error(path, cause))?)));
        let mut drafts = drafts.collect::<Result<Vec<_>, FileError>>()?;
        // A new patch must be there before the kustomization that names it.
        drafts.sort_by_key(|(path, _)| self.0[*path].old.is_some());
        drafts
            .into_iter()
            .try_for_each(|(path, draft)| draft.persist(path).map(drop).map_err(|failure| error(path, failure.error)))
    }
}

/// A canonical path as seen from the working directory.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
    let shared = here.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = here.components().skip(shared).map(|_| Component::ParentDir);
    name_of(&up.chain(path.components().skip(shared)).collect::<PathBuf>())
}
