//! GitLab's code quality report.

use serde_json::{Value, json};

use super::{Annotation, with_fingerprints};
use crate::model::Severity;

pub fn report(all: &[Annotation]) -> String {
    let issues = with_fingerprints(all).map(|(annotation, fingerprint)| {
        json!({
            "type": "issue",
            "check_name": annotation.finding.rule,
            "description": format!("{}: {}", annotation.title(), annotation.text()),
            "categories": ["Bug Risk"],
            "fingerprint": fingerprint,
            "severity": match annotation.finding.severity {
                Severity::Critical => "critical",
                Severity::Warning => "major",
                Severity::Info => "info",
            },
            "location": {"path": annotation.file(), "lines": {"begin": annotation.place.line, "end": annotation.place.line}},
        })
    });
    format!("{:#}\n", issues.collect::<Value>())
}
