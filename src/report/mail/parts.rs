//! The parts of the weekly mail, as its two templates read them.

use super::wording::Tone;
use crate::{
    model::{QosClass, Severity, Snippet},
    report::{Link, rows::Change},
};

pub struct View {
    pub news: String,
    pub audience: String,
    pub week: String,
    pub is_sample: bool,
    pub missing_scans: Vec<String>,
    pub blind_spots: Vec<String>,
    pub down: Vec<Action>,
    pub more_down: Option<Link>,
    pub tiles: Vec<Tile>,
    pub other_trouble: String,
    pub worst: Vec<Worst>,
    pub actions: Vec<Action>,
    /// `3 critical, 12 warning, 4 info`; empty if none is open.
    pub open: String,
    /// How many more are acknowledged or snoozed.
    pub put_aside: i64,
    /// Whether the lack of findings can be believed.
    pub is_complete: bool,
    pub was_scanned: bool,
    pub changes: Vec<Changes>,
    pub holds_first_scan: bool,
    pub qos: Option<Qos>,
    pub reclaim: Reclaim,
    /// With several clusters, their own lines have it.
    pub resilience: Option<(Link, String)>,
    /// Empty if there is one.
    pub clusters: Vec<ClusterLine>,
    pub more_clusters: usize,
    pub attachment: Option<String>,
    pub reports: Vec<Link>,
}

pub struct Tile {
    pub title: &'static str,
    pub count: String,
    pub verdict: String,
    pub tone: Tone,
    /// This week's and the last one's.
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: &'static str,
    /// Of the longest.
    pub percent: u64,
}

pub struct Worst {
    pub workload: Link,
    pub incidents: String,
    pub percent: u64,
    pub onset: Option<String>,
}

pub struct Finding {
    pub severity: Severity,
    pub rule: String,
    /// Named after the workload; leads to the finding.
    pub link: Link,
}

pub struct Action {
    pub finding: Finding,
    /// `0 of 3 ready`.
    pub readiness: Option<String>,
    pub message: String,
    pub fix: String,
    pub steps: Vec<Step>,
    /// Whether the steps have commands that are too long for a mail.
    pub lacks_commands: bool,
}

pub struct Step {
    /// Empty where the fix has just said it.
    pub text: String,
    /// The YAML for Git, and the command.
    pub snippets: Vec<Snippet>,
}

pub struct Changes {
    pub change: Change,
    pub count: i64,
    pub findings: Vec<Finding>,
    pub more: i64,
}

pub struct Qos {
    /// The week's start and end, each with every class's share in percent.
    pub bars: Vec<(&'static str, Vec<(QosClass, u64)>)>,
    /// Each class with its pods, and how they changed.
    pub classes: Vec<(QosClass, String)>,
}

pub struct Reclaim {
    pub summary: String,
    pub namespaces: Vec<(Link, String)>,
}

pub struct ClusterLine {
    pub link: Link,
    pub summary: String,
}
