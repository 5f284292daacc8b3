//! The findings that a tree had when the gate was adopted, so that only new and worse ones fail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::model::Severity;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    podledger_baseline: u32,
    /// Whether the rules that need a cluster had run.
    with_cluster: bool,
    findings: Vec<Entry>,
}

/// Its key holds no file, line, figure or cluster, so it outlasts edits and serves for every environment.
#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    rule: String,
    workload: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    container: Option<String>,
    severity: Severity,
}

impl Baseline {
    pub fn of(outcome: &Outcome) -> Self {
        let mut entries = BTreeMap::new();
        for (_, finding) in &outcome.findings {
            let (rule, workload, container) =
                (finding.rule.to_owned(), finding.subject.to_string(), finding.container.clone());
            let new = Entry { key: finding.key(""), rule, workload, container, severity: finding.severity };
            let entry = entries.entry((new.workload.clone(), finding.rule, new.container.clone())).or_insert(new);
            entry.severity = entry.severity.max(finding.severity);
        }
        Self {
            podledger_baseline: VERSION,
            with_cluster: outcome.cluster.is_some(),
            findings: entries.into_values().collect(),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let baseline: Self = serde_json::from_str(text).map_err(|error| format!("it is not a baseline: {error}"))?;
        match baseline.podledger_baseline {
            VERSION => Ok(baseline),
            other => Err(format!("it has format {other}, which a newer podledger wrote")),
        }
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn len(&self) -> usize {
        self.findings.len()
    }

    /// Takes the findings that it knows out of the outcome, and returns a sentence for each entry that hid nothing.
    pub fn apply(&self, outcome: &mut Outcome) -> Vec<String> {
        let known: BTreeMap<&str, &Entry> = self.findings.iter().map(|entry| (entry.key.as_str(), entry)).collect();
        let (mut unmatched, found) = (known.clone(), outcome.findings.len());
        outcome.findings.retain_mut(|(_, finding)| {
            let Some(entry) = known.get(finding.key("").as_str()) else { return true };
            unmatched.remove(entry.key.as_str());
            if finding.severity > entry.severity {
                finding
                    .detail
                    .evidence
                    .push(format!("The baseline has this finding as {}, so it has got worse.", entry.severity));
            }
            finding.severity > entry.severity
        });
        outcome.in_baseline = found - outcome.findings.len();
        if self.with_cluster && outcome.cluster.is_none() && !unmatched.is_empty() {
            return vec!["The baseline was written against a cluster, so this run cannot tell which entries are no longer needed.".to_owned()];
        }
        let needless = self.findings.iter().filter(|entry| unmatched.contains_key(entry.key.as_str()));
        let sentence = |entry: &Entry| {
            let container = entry.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
            format!("No longer needed in the baseline: {} in {}{container}.", entry.rule, entry.workload)
        };
        needless.map(sentence).collect()
    }
}
