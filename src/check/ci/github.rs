//! The workflow commands of GitHub Actions.

use super::Annotation;
use crate::model::Severity;

pub fn commands(all: &[Annotation]) -> String {
    let line = |annotation: &Annotation| {
        let level = match annotation.finding.severity {
            Severity::Critical => "error",
            Severity::Warning => "warning",
            Severity::Info => "notice",
        };
        let (file, title) = (property(annotation.file()), property(&annotation.title()));
        format!("::{level} file={file},line={},title={title}::{}\n", annotation.place.line, data(&annotation.text()))
    };
    all.iter().map(line).collect()
}

/// A line break would let a manifest's text start a command of its own.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
