//! What to do about a finding, as steps that a person can read and a program can carry out.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ApiObject, FieldChange, Patch, Snippet};
use crate::model::{is_default, kind, text::shell_word};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixStep {
    /// Whole sentences, the first in the imperative.
    pub text: String,
    /// `None` if only a person can do it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: Option<FixAction>,
    /// For a time, no replica serves. The text says so too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downtime: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FixAction {
    /// A lasting change, which belongs in the manifest too.
    Patch(Patch),
    /// A change that a later step takes back, or that step. It does not belong in the manifest.
    PassingPatch(Patch),
    /// A change of the manifest that no command can make.
    Manifest(Patch),
    /// A change of an immutable Job or pod, which is deleted and made anew from its live definition.
    Recreate(Patch),
    /// The arguments of each of some kubectl commands.
    Kubectl(Vec<Vec<String>>),
}

impl FixStep {
    pub fn new(text: impl Into<String>, action: FixAction) -> Self {
        Self { action: Some(action), ..Self::manual(text) }
    }

    pub fn manual(text: impl Into<String>) -> Self {
        Self { text: text.into(), action: None, downtime: false }
    }

    pub fn patch(text: impl Into<String>, object: ApiObject, changes: Vec<FieldChange>) -> Self {
        Self::new(text, FixAction::Patch(Patch { object, changes }))
    }

    pub fn kubectl(text: impl Into<String>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(text, FixAction::Kubectl(vec![arguments.into_iter().map(Into::into).collect()]))
    }

    /// Marks it as causing downtime, with a sentence that says how.
    pub fn with_downtime(self, sentence: &str) -> Self {
        Self { text: joined([self.text.as_str(), sentence]), downtime: true, ..self }
    }

    /// What it changes for good, and so what belongs in Git.
    pub fn manifest_change(&self) -> Option<&Patch> {
        match self.action.as_ref()? {
            FixAction::Patch(patch) | FixAction::Manifest(patch) | FixAction::Recreate(patch) => Some(patch),
            FixAction::PassingPatch(_) | FixAction::Kubectl(_) => None,
        }
    }

    /// Lines for a POSIX shell.
    pub fn commands(&self) -> Vec<String> {
        match &self.action {
            Some(FixAction::Patch(patch) | FixAction::PassingPatch(patch)) => {
                patch.arguments().map(kubectl).into_iter().collect()
            }
            Some(FixAction::Recreate(patch)) => vec![recreation(patch)],
            Some(FixAction::Kubectl(commands)) => commands.iter().map(kubectl).collect(),
            Some(FixAction::Manifest(_)) | None => Vec::new(),
        }
    }

    /// The YAML for Git, then the commands.
    pub fn snippets(&self) -> Vec<Snippet> {
        let commands = self.commands();
        let title = if commands.len() == 1 { "Command" } else { "Commands" };
        let commands = (!commands.is_empty()).then(|| Snippet { title: title.to_owned(), text: commands.join("\n") });
        self.manifest_change().map(Patch::yaml).into_iter().chain(commands).collect()
    }
}

fn kubectl(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    arguments.into_iter().fold("kubectl".to_owned(), |line, word| format!("{line} {}", shell_word(word.as_ref())))
}

/// The definition comes from the cluster, since a scan keeps no commands or environment to write one from.
fn recreation(patch: &Patch) -> String {
    let mut changes = Vec::from(["uid", "resourceVersion"].map(|field| FieldChange::remove(&["metadata", field])));
    changes.push(FieldChange::remove(&["status"]));
    if patch.object.kind == kind::JOB {
        // The API server derives these from the uid, and refuses those of the old Job.
        changes.extend(["selector", "manualSelector"].map(|field| FieldChange::remove(&["spec", field])));
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            let removal = FieldChange::remove(&["metadata", "labels", label]);
            changes.extend([removal.clone(), removal.under(&["spec", "template"])]);
        }
    } else {
        // Admission derives these from the PriorityClass, and refuses others.
        changes.extend(["priority", "preemptionPolicy"].map(|field| FieldChange::remove(&["spec", field])));
    }
    changes.extend(patch.changes.iter().cloned());
    let body = Patch { object: patch.object.clone(), changes }.strategic();
    let mut read = patch.object.arguments(&["get"]);
    read.extend(["-o", "json"].map(str::to_owned));
    let edit = kubectl(["patch", "--local", "-f", "-", "-o", "json", "-p", &body]);
    format!("{} | {edit} | kubectl replace --force -f -", kubectl(read))
}

/// Steps, with what else the `fix` sentence says. It is displayed as that sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fix {
    /// Sentences that come before the steps, such as a condition.
    pub preface: Vec<String>,
    pub steps: Vec<FixStep>,
    /// What came of playing the steps through, as a clause.
    pub checked: Option<String>,
    /// Other ways out, as imperative clauses.
    pub alternatives: Vec<String>,
}

impl Fix {
    pub fn new(steps: Vec<FixStep>) -> Self {
        Self { steps, ..Self::default() }
    }

    /// A fix without steps.
    pub fn advice(sentences: impl Into<String>) -> Self {
        Self::default().after(sentences)
    }

    /// Puts sentences before all that it says so far.
    pub fn after(mut self, sentences: impl Into<String>) -> Self {
        self.preface.insert(0, sentences.into());
        self
    }

    pub fn checked(self, outcome: impl Into<String>) -> Self {
        Self { checked: Some(outcome.into()), ..self }
    }

    pub fn or(mut self, alternative: impl Into<String>) -> Self {
        self.alternatives.push(alternative.into());
        self
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checked = self.checked.as_ref().map(|outcome| format!("Checked: {outcome}."));
        let others = (!self.alternatives.is_empty()).then(|| format!("Or {}.", self.alternatives.join(", or ")));
        let steps = self.steps.iter().map(|step| &step.text);
        f.write_str(&joined(self.preface.iter().chain(steps).chain(&checked).chain(&others).map(String::as_str)))
    }
}

pub(super) fn joined<'a>(sentences: impl IntoIterator<Item = &'a str>) -> String {
    sentences.into_iter().filter(|sentence| !sentence.is_empty()).collect::<Vec<_>>().join(" ")
}
