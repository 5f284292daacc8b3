//! Finds the Kubernetes objects in files as people save them, holding few of them at a time.
//!
//! [`text`] unpacks and decodes, `non_data` passes over what is not data, [`json`] or `yaml` cuts the
//! rest into pieces, and `typed` gives each piece its kind.

mod ahead;
mod error;
pub mod json;
mod non_data;
pub mod text;
mod typed;
mod window;
pub(super) mod yaml;

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

pub use error::{FileError, Problem};

use super::kinds::ApiResource;

/// Far above what a cluster produces: etcd refuses an object of more than 1.5 MiB.
pub mod limits {
    /// Of one object, with YAML aliases expanded. A file may hold any number of objects.
    pub const OBJECT_BYTES: usize = 16 << 20;
    pub const DEPTH: usize = 200;
    /// In one YAML object with its aliases expanded, and under all anchors of one document.
    pub const YAML_VALUES: usize = 500_000;
    /// Beyond that, the values that aliases may add to a file for each one that is written out.
    pub const ALIAS_FACTOR: usize = 50;
}

/// What a file holds, in its order. Objects of unknown kinds are left out, unless they describe pods.
pub enum Found<'a> {
    Object {
        resource: &'static ApiResource,
        json: &'a [u8],
        line: usize,
    },
    /// Something in an object's place that has no kind.
    Kindless {
        json: &'a [u8],
        line: usize,
    },
    /// An object of a kind that is not read, with a list of containers somewhere in it.
    OtherWorkload {
        json: &'a [u8],
        line: usize,
    },
    /// The end of a list of one kind. `head` is the list without its items.
    List {
        kind: &'a str,
        resource: Option<&'static ApiResource>,
        items: usize,
        head: &'a [u8],
    },
}

/// JSON text, whatever the file's format. A list's start and end carry its other fields so far.
enum Piece<'a> {
    Document { json: &'a [u8], line: usize },
    ListStart(&'a [u8]),
    Item { json: &'a [u8], line: usize },
    ListEnd(&'a [u8]),
}

type Sink<'a> = &'a mut dyn FnMut(Piece) -> Result<(), Problem>;

/// Reads UTF-8 JSON or YAML.
pub fn read(source: impl Read, found: &mut dyn FnMut(Found)) -> Result<(), Problem> {
    let mut window = window::Window::new(source);
    let mut typer = typed::Typer::new(found);
    let sink: Sink = &mut |piece| typer.accept(piece);
    match non_data::find_data(&mut window)? {
        non_data::Format::Json => json::split(&mut window, sink)?,
        non_data::Format::Yaml => yaml::split(&mut window, sink)?,
    }
    typer.finish()
}

/// Reads one JSON list as the API serves it, and returns its `head`: the list without its items.
pub fn read_list(source: impl Read, item: &mut dyn FnMut(&[u8])) -> Result<Vec<u8>, Problem> {
    let mut last_head = None;
    json::split(&mut window::Window::new(source), &mut |piece| {
        match piece {
            Piece::ListStart(_) => {}
            Piece::Item { json, .. } => item(json),
            Piece::ListEnd(head) | Piece::Document { json: head, .. } => last_head = Some(head.to_vec()),
        }
        Ok(())
    })?;
    let head = last_head.ok_or(Problem::CutShort)?;
    let is_list = json::members(&head).any(|(key, value)| key == b"kind" && value.ends_with(b"List\""));
    if is_list { Ok(head) } else { Err(Problem::NoObjects) }
}

/// The token with which a list goes on, given its `head`.
pub fn continue_token(head: &[u8]) -> Option<String> {
    list_metadata(head, "continue").filter(|token: &String| !token.is_empty())
}

/// A field in the `metadata` of a list's `head`.
pub fn list_metadata<T: serde::de::DeserializeOwned>(head: &[u8], key: &str) -> Option<T> {
    let (_, metadata) = json::members(head).find(|(name, _)| *name == b"metadata")?;
    let (_, value) = json::members(metadata).find(|(name, _)| *name == key.as_bytes())?;
    serde_json::from_slice(value).ok()
}

/// One file to read.
pub struct Source {
    pub path: PathBuf,
    /// It was found in a folder, where files of other kinds may lie.
    pub in_folder: bool,
}

impl Source {
    /// The files at these paths, a folder's in the order of their names. `-` is stdin.
    pub fn all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, FileError> {
        let mut sources = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            if path != Path::new("-") && path.is_dir() {
                walk(path, &mut sources)?;
            } else {
                sources.push(Self { path: path.to_owned(), in_folder: false });
            }
        }
        Ok(sources)
    }

    /// As messages name it.
    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// Whether its name says that it is JSON or YAML.
    pub fn is_named_as_data(&self) -> bool {
        let name = self.path.to_string_lossy().to_lowercase();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        [".json", ".yaml", ".yml"].iter().any(|ending| name.ends_with(ending))
    }

    /// Whether a file that could not be parsed names no kind that is read, so that nothing is lost without it.
    pub(super) fn is_unrelated(&self, problem: &Problem) -> bool {
        let names_known_kind = |content: String| {
            content.split("kind").skip(1).any(|rest| {
                let value = rest.trim_start_matches(['"', '\'']).trim_start().strip_prefix(':').unwrap_or_default();
                let mut words =
                    value.trim_start().trim_start_matches(['"', '\'']).split(|c: char| !c.is_alphanumeric());
                let kind = words.next().unwrap_or_default();
                kind == "List" || ApiResource::find("", kind.trim_end_matches("List")).is_some()
            })
        };
        self.in_folder
            && matches!(problem, Problem::Syntax { .. })
            && text::read_to_string(&self.path, limits::OBJECT_BYTES).is_ok_and(|content| !names_known_kind(content))
    }

    pub fn read(&self, found: &mut dyn FnMut(Found)) -> Result<(), FileError> {
        let content = text::open(&self.path).and_then(text::with_line_feeds).map_err(Problem::from);
        content
            .and_then(|content| ahead::read(content, found))
            .map_err(|problem| FileError { file: self.name(), problem })
    }
}

pub(crate) fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        "stdin".to_owned()
    } else {
        crate::model::text::printable(&path.to_string_lossy()).into_owned()
    }
}

fn walk(folder: &Path, sources: &mut Vec<Source>) -> Result<(), FileError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|error| FileError { file: name_of(folder), problem: Problem::Io(error) })?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        // A link to a folder is not followed, since it may lead in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            walk(&entry.path(), sources)?;
        } else if entry.path().is_file() {
            sources.push(Source { path: entry.path(), in_folder: true });
        }
    }
    Ok(())
}
