//! A conclusion that someone should act on.

use serde::{Deserialize, Serialize};

use super::{WorkloadRef, is_default};

/// Ordered from mildest to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// Its identity over time is its rule, subject and container, so a rule reports each of those once.
///
/// In `message`, `fix` and `evidence`, text between backticks is shown as code. All is plain text.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub subject: WorkloadRef,
    pub container: Option<String>,
    /// What is wrong, with its numbers, in a sentence or two.
    pub message: String,
    /// What to change.
    pub fix: String,
    /// Orders findings of one severity, higher first. Danger is 1000 and up; waste stays below.
    pub weight: f64,
    pub detail: Detail,
}

/// What a finding shows when it is opened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub funnel: Vec<FunnelStep>,
    #[serde(skip_serializing_if = "is_default")]
    pub snippets: Vec<Snippet>,
}

/// How many nodes are left after one placement filter. The first step holds all nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunnelStep {
    /// Reads on from the number: `nodes`, `after the selector`.
    pub label: String,
    pub nodes: usize,
}

/// YAML or a command, ready to copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snippet {
    pub title: String,
    pub text: String,
}

impl Finding {
    /// The least weight of a finding about danger.
    pub const DANGER: f64 = 1000.0;

    pub fn in_container(self, name: &str) -> Self {
        Self { container: Some(name.to_owned()), ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn with_weight(self, weight: f64) -> Self {
        Self { weight, ..self }
    }

    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.detail.evidence.extend(lines.into_iter().map(compact));
        self.detail.evidence.shrink_to_fit();
        self
    }

    pub fn with_snippets(mut self, snippets: impl IntoIterator<Item = Snippet>) -> Self {
        self.detail.snippets.extend(snippets.into_iter().map(|own| Snippet { text: compact(own.text), ..own }));
        self.detail.snippets.shrink_to_fit();
        self
    }
}

/// An ingest holds tens of thousands of findings at once, and formatted text has up to half its room spare.
fn compact(text: String) -> String {
    text.as_str().to_owned()
}
