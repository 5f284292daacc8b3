//! SARIF 2.1.0, as code scanning takes it.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Annotation, with_fingerprints};
use crate::{model::Severity, rules};

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// `notes` are the sentences on what was left out or could not be judged.
pub fn log(all: &[Annotation], notes: &[String]) -> String {
    let ids: BTreeSet<&str> = all.iter().map(|annotation| annotation.finding.rule).collect();
    let described = ids.into_iter().map(|id| match rules::by_id(id) {
        Some(rule) => json!({
            "id": id,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.why},
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": level(rule.severity)},
        }),
        None => json!({"id": id}),
    });
    let results = with_fingerprints(all).map(|(annotation, fingerprint)| {
        let path = utf8_percent_encode(annotation.file(), NOT_IN_A_PATH);
        let uri = format!("{}{path}", if annotation.file().starts_with('/') { "file://" } else { "" });
        json!({
            "ruleId": annotation.finding.rule,
            "level": level(annotation.finding.severity),
            "message": message(&format!("{}: {}", annotation.title(), annotation.text())),
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": annotation.place.line}}}],
            "partialFingerprints": {"podledger/v1": fingerprint},
        })
    });
    let notifications = notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "podledger", "version": env!("CARGO_PKG_VERSION"), "rules": described.collect::<Value>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications.collect::<Value>()}],
            "results": results.collect::<Value>(),
        }],
    });
    format!("{log:#}\n")
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

/// In SARIF, square brackets can make a link and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](").replace('{', "{{").replace('}', "}}")})
}
