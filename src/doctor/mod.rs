//! Checks of all that podledger depends on. None changes anything, and each that fails says how to mend it.

pub mod cluster;
pub mod database;
pub mod services;

use std::fmt::{Display, Write};

use serde::Serialize;

use crate::model::text::{self, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Not set up here, and not needed.
    Skipped,
    /// podledger works, and sees less.
    Warning,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub subject: String,
    pub status: Status,
    pub finding: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(subject: impl Display, finding: impl Display) -> Self {
        Self { subject: subject.to_string(), status: Status::Ok, finding: finding.to_string(), fix: None }
    }

    pub fn skipped(subject: impl Display, why: impl Display) -> Self {
        Self { status: Status::Skipped, ..Self::ok(subject, why) }
    }

    pub fn warning(subject: impl Display, finding: impl Display, fix: impl Display) -> Self {
        Self { status: Status::Warning, fix: Some(fix.to_string()), ..Self::ok(subject, finding) }
    }

    pub fn failed(subject: impl Display, finding: impl Display, fix: impl Display) -> Self {
        Self { status: Status::Failed, ..Self::warning(subject, finding, fix) }
    }
}

pub fn count(checks: &[Check], status: Status) -> usize {
    checks.iter().filter(|check| check.status == status).count()
}

/// A line for each check, with its fix below it.
pub fn render(checks: &[Check]) -> String {
    let width = checks.iter().map(|check| check.subject.chars().count()).max().unwrap_or(0);
    let mut out = String::new();
    for Check { subject, status, finding, fix } in checks {
        let mark = match status {
            Status::Ok => "ok",
            Status::Skipped => "-",
            Status::Warning => "WARN",
            Status::Failed => "FAIL",
        };
        _ = writeln!(out, "{mark:4}  {:width$}  {}", printable(subject), printable(finding));
        if let Some(fix) = fix {
            _ = writeln!(out, "{:4}  {:width$}  Fix: {}", "", "", printable(fix));
        }
    }
    let [failures, warnings] = [Status::Failed, Status::Warning].map(|status| count(checks, status));
    _ = writeln!(out, "\n{}, {}.", text::count(failures, "failure"), text::count(warnings, "warning"));
    out
}
