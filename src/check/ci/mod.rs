//! The formats that CI systems show beside the lines of a change. Each is a file.

pub mod github;
pub mod gitlab;
pub mod sarif;

use crate::{
    collect::manifests::Location,
    model::{Finding, text},
};

/// A finding, at the field that it is about.
pub struct Annotation<'a> {
    pub place: Location,
    pub finding: &'a Finding,
}

impl Annotation<'_> {
    /// Relative paths as a repository has them.
    fn file(&self) -> &str {
        self.place.file.trim_start_matches("./")
    }

    fn title(&self) -> String {
        let container = self.finding.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
        text::printable(&format!("{} in {}{container}", self.finding.rule, self.finding.subject)).into_owned()
    }

    fn text(&self) -> String {
        text::printable(&format!("{} Fix: {}", self.finding.message, self.finding.fix)).into_owned()
    }
}

/// Each annotation with an id that stays when lines move. Overlays may have one finding several times.
fn with_fingerprints<'r, 'a>(all: &'r [Annotation<'a>]) -> impl Iterator<Item = (&'r Annotation<'a>, String)> {
    let mut seen = std::collections::HashMap::<String, usize>::new();
    all.iter().map(move |annotation| {
        let key = annotation.finding.key("");
        let number = seen.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        (annotation, format!("{key}:{number}"))
    })
}
