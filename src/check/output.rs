//! What `podledger check` prints.

use serde_json::json;
use strum::VariantArray;

use super::Outcome;
use crate::{
    model::{Severity, text},
    report::placement::Lines,
};

/// Each finding opens with `file:line: severity:`, as editors and CI logs expect of a compiler.
pub fn text(outcome: &Outcome) -> String {
    let mut lines = Lines::default();
    for (location, finding) in &outcome.findings {
        let container = finding.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
        lines.add(0, format!("{location}: {}: {} in {}{container}", finding.severity, finding.rule, finding.subject));
        lines.finding(finding);
        lines.gap();
    }
    lines.add(0, summary(outcome));
    lines.into_string()
}

pub(crate) fn summary(outcome: &Outcome) -> String {
    let count =
        |severity: &Severity| outcome.findings.iter().filter(|(_, finding)| finding.severity == *severity).count();
    let counts = Severity::VARIANTS.iter().rev().map(|severity| (count(severity), severity.into()));
    let hidden = [
        (outcome.suppressed, "suppressed"),
        (outcome.put_aside, "acknowledged or snoozed"),
        (outcome.in_baseline, "in the baseline"),
    ];
    let counts = counts.chain(hidden).filter(|(count, _)| *count > 0);
    let found = text::list(
        counts
            .map(|(count, name)| if name == "warning" { text::count(count, name) } else { format!("{count} {name}") }),
        usize::MAX,
    );
    let found = if found.is_empty() { "no findings" } else { &found };
    format!("Checked {}: {found}.", text::count(outcome.workloads, "workload"))
}

/// The rows have the fields of `report findings`, with the file and the line.
pub fn json(outcome: &Outcome) -> String {
    let rows = outcome.findings.iter().map(|(location, finding)| {
        json!({
            "file": location.file,
            "line": location.line,
            "rule": finding.rule,
            "severity": finding.severity,
            "namespace": finding.subject.namespace,
            "kind": finding.subject.kind,
            "name": finding.subject.name,
            "container": finding.container,
            "message": finding.message,
            "fix": finding.fix,
            "evidence": finding.detail.evidence,
            "funnel": finding.detail.funnel,
            "snippets": finding.detail.snippets,
            "commands": finding.detail.commands(),
        })
    });
    let whole = json!({
        "workloads": outcome.workloads,
        "suppressed": outcome.suppressed,
        "put_aside": outcome.put_aside,
        "in_baseline": outcome.in_baseline,
        "not_evaluated": outcome.not_evaluated,
        "rows": rows.collect::<Vec<_>>(),
    });
    format!("{whole:#}\n")
}
