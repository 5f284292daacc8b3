//! A conclusion that someone should act on.

mod fix;
mod patch;
mod statement;

use serde::{Deserialize, Serialize};

pub use self::{
    fix::{Fix, FixAction, FixStep},
    patch::{ApiObject, FieldChange, Patch, PathSegment, block_yaml},
    statement::{Amount, Fact, Statement},
};
use super::{Time, WorkloadRef, is_default};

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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(deserialize_with = "leaked")]
    pub rule: RuleId,
    pub severity: Severity,
    pub subject: WorkloadRef,
    pub container: Option<String>,
    /// What is wrong, with its numbers, in a sentence or two.
    pub message: String,
    /// What to change.
    pub fix: String,
    /// Orders findings of one severity, higher first. Danger is 1000 and up; waste stays below.
    #[serde(skip)]
    pub weight: f64,
    pub detail: Detail,
}

/// An alias, since serde would want to borrow a `&str` from its input.
type RuleId = &'static str;

/// Only a command reads findings, from a server that may know more rules than it does, and it then ends.
fn leaked<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<RuleId, D::Error> {
    Ok(String::deserialize(deserializer)?.leak())
}

/// What a finding shows when it is opened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub funnel: Vec<FunnelStep>,
    /// Text to copy. It includes that of the `steps`.
    #[serde(skip_serializing_if = "is_default")]
    pub snippets: Vec<Snippet>,
    /// What to do, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<FixStep>,
    /// The sentences of the message and the evidence that have figures, with those figures.
    #[serde(skip_serializing_if = "is_default")]
    pub statements: Vec<Statement>,
    /// Set on the finding that explains why a workload lacks ready replicas.
    #[serde(skip_serializing_if = "is_default")]
    pub down: Option<Down>,
}

/// How far a workload is from the replicas that it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Down {
    pub ready: u32,
    pub wanted: u32,
    pub since: Option<Time>,
}

impl Detail {
    /// Shell lines that carry out the fix, if they are run in order.
    pub fn commands(&self) -> Vec<String> {
        self.steps.iter().flat_map(FixStep::commands).collect()
    }

    /// Adds the snippets that [`Finding::with_bare_fix`] left out.
    pub(crate) fn spell_out(&mut self) {
        if self.snippets.is_empty() {
            self.snippets = self.steps.iter().flat_map(FixStep::snippets).collect();
        }
    }

    /// The snippets that belong to no step, such as a command that shows a log.
    pub fn other_snippets(&self) -> Vec<Snippet> {
        let of_steps: Vec<_> = self.steps.iter().flat_map(FixStep::snippets).collect();
        self.snippets.iter().filter(|snippet| !of_steps.contains(snippet)).cloned().collect()
    }

    /// The first figure of this name.
    pub fn amount(&self, name: &str) -> Option<&Amount> {
        let mut facts = self.statements.iter().flat_map(|statement| &statement.facts);
        facts.find(|fact| fact.name == name).map(|fact| &fact.amount)
    }

    /// Whether both have something to apply, and it is the same.
    pub fn has_same_remedy(&self, other: &Self) -> bool {
        !self.snippets.is_empty() && self.snippets == other.snippets
    }

    /// The other workloads that its sentences tell of.
    pub(crate) fn others(&self) -> impl Iterator<Item = &WorkloadRef> {
        self.statements.iter().flat_map(Statement::others)
    }

    /// Drops each line of evidence that tells of one of these workloads.
    pub(crate) fn forget(&mut self, hidden: &[WorkloadRef]) {
        let is_hidden = |statement: &mut Statement| statement.others().any(|other| hidden.contains(other));
        let lines: Vec<String> =
            self.statements.extract_if(.., is_hidden).map(|statement| statement.to_string()).collect();
        self.evidence.retain(|line| !lines.contains(line));
    }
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
    /// A copy has no spare room in its lists and texts. That counts where a scan makes tens of thousands.
    pub(crate) fn compacted(&self) -> Self {
        self.clone()
    }

    /// The least weight of a finding about danger.
    pub const DANGER: f64 = 1000.0;

    pub(crate) fn key(&self, cluster_name: &str) -> String {
        key(cluster_name, self.rule, &self.subject, self.container.as_deref())
    }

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
        let compacted = |snippet: Snippet| Snippet { text: compact(snippet.text), ..snippet };
        self.detail.snippets.extend(snippets.into_iter().map(compacted));
        self.detail.snippets.shrink_to_fit();
        self
    }

    /// Adds a sentence to the message.
    pub fn stating(mut self, statement: impl Into<Statement>) -> Self {
        let sentence = self.record(statement.into());
        self.message = compact(fix::joined([self.message.as_str(), &sentence]));
        self
    }

    /// Adds a line of evidence.
    pub fn with_evidence_of(mut self, statement: Statement) -> Self {
        let line = self.record(statement);
        self.with_evidence([line])
    }

    fn record(&mut self, mut statement: Statement) -> String {
        let sentence = statement.to_string();
        if statement.has_figures() {
            statement.facts.shrink_to_fit();
            self.detail.statements.reserve_exact(1);
            self.detail.statements.push(statement);
        }
        sentence
    }

    /// Adds steps, and leaves the `fix` sentence as it is.
    pub fn with_steps(mut self, steps: impl IntoIterator<Item = FixStep>) -> Self {
        let known = self.detail.steps.len();
        self.detail.steps.extend(steps);
        self.detail.steps.shrink_to_fit();
        let snippets: Vec<_> = self.detail.steps[known..].iter().flat_map(FixStep::snippets).collect();
        self.with_snippets(snippets)
    }

    /// Adds a step to a fix that is made already, and its text to that end of the sentence.
    pub(crate) fn insert_step(&mut self, position: usize, step: FixStep) {
        let (fix, text) = (self.fix.as_str(), step.text.as_str());
        self.fix = fix::joined(if position == 0 { [text, fix] } else { [fix, text] });
        let others = self.detail.other_snippets();
        self.detail.steps.insert(position, step);
        self.detail.snippets = self.detail.steps.iter().flat_map(FixStep::snippets).chain(others).collect();
    }

    /// Sets the steps, and makes the `fix` sentence from them.
    pub fn with_fix(mut self, fix: Fix) -> Self {
        self.fix = compact(fix.to_string());
        (self.detail.steps, self.detail.snippets) = Default::default();
        self.with_steps(fix.steps)
    }

    /// The same without the snippets, which are the larger half of a finding and are needed only if it is shown.
    pub(crate) fn with_bare_fix(mut self, fix: Fix) -> Self {
        self.fix = compact(fix.to_string());
        (self.detail.steps, self.detail.snippets) = (fix.steps, Vec::new());
        self.detail.steps.shrink_to_fit();
        self
    }
}

/// A finding's identity. Links, baselines and stored history depend on it, so it must never change.
pub(crate) fn key(cluster_name: &str, rule: &str, subject: &WorkloadRef, container: Option<&str>) -> String {
    let WorkloadRef { namespace, kind, name } = subject;
    let parts = [cluster_name, rule, namespace, kind, name, container.unwrap_or_default()];
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(parts.join("\0").as_bytes()))
}

/// An ingest holds tens of thousands of findings at once, and formatted text has up to half its room spare.
fn compact(text: String) -> String {
    text.as_str().to_owned()
}
