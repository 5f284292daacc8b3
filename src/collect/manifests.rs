//! Reads manifests for `check`: every object with the place where it is written.

use std::{fmt, path::Path};

use super::{
    convert::{self, Converter},
    files::{FileError, Found, Problem, Source},
};
use crate::model::{Object, Skipped};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For objects that name no namespace; `default` unless given.
    pub namespace: Option<String>,
    /// Kept beside the built-in allow-list.
    pub annotation_keys: Vec<String>,
}

/// Where an object starts. Displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

/// Reads files, `-` (stdin), and the JSON and YAML files in folders.
///
/// Empty files pass, as do a folder's other YAML files, unless nothing at all is found: that is
/// what a failed `helm template` leaves in a pipe.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Manifests, FileError> {
    let mut converter =
        Converter::new(&options.annotation_keys).in_namespace(options.namespace.as_deref().unwrap_or("default"));
    let mut manifests = Manifests::default();
    let (mut any_read, mut first_passed) = (false, None);
    for source in Source::all(paths)?.iter().filter(|source| !source.in_folder || source.is_named_as_data()) {
        let at = |line| Location { file: source.name(), line };
        let malformed_before = manifests.malformed.len();
        let result = source.read(&mut |found| match found {
            Found::Object { resource, json, line } => match converter.convert(resource, json) {
                Ok(object) => manifests.objects.extend(object.map(|object| (at(line), object))),
                Err(skipped) => manifests.malformed.push((at(line), skipped)),
            },
            Found::Kindless { json, line } => {
                manifests.malformed.push((at(line), convert::skipped(None, json, "it has no kind".to_owned())));
            }
            Found::List { .. } => {}
        });
        match result {
            Ok(()) => any_read = true,
            Err(error)
                if matches!(error.problem, Problem::Empty)
                    || (source.in_folder && error.problem.is_other_content()) =>
            {
                manifests.malformed.truncate(malformed_before);
                first_passed.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
    }
    if any_read {
        return Ok(manifests);
    }
    let file = crate::model::text::list(paths.iter().map(|path| super::files::name_of(path.as_ref())), 3);
    Err(first_passed.unwrap_or(FileError { file, problem: Problem::NoObjects }))
}
