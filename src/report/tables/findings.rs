//! The tables of findings, teams and suppressions.

use crate::store::{
    availability, findings,
    listing::{Column, Kind, Listing},
    suppressions,
    timeline::workloads::with_release,
    triage,
};

pub static LISTINGS: &[&Listing] = &[&OPEN, &DOWN, &CHANGES, &TEAMS, &TRIAGE, &SUPPRESSED, &IDLE];

/// The columns of a listing of findings: its own first ones, those that all share, and its last ones.
macro_rules! finding_columns {
    ($($first:expr),* ; $($last:expr),*) => { &[
        $($first,)*
        Column::new("severity", "Severity", Kind::Severity),
        Column::new("rule", "Rule", Kind::Rule).facet(),
        Column::new("namespace", "Namespace", Kind::Namespace),
        Column::data("kind", Kind::Text).facet(),
        Column::new("name", "Workload", Kind::Workload).facet(),
        Column::data("container", Kind::Text).facet(),
        Column::new("team", "Team", Kind::Team),
        Column::new("message", "Finding", Kind::Prose).linking("/findings/{key}"),
        $($last,)*
        Column::data("family", Kind::Badge).facet(),
        Column::data("helm_release", Kind::Text).facet(),
        Column::data("key", Kind::Text),
    ] };
}

pub static OPEN: Listing = Listing {
    name: "findings",
    row: "open finding",
    source: |scope| with_release(findings::open(scope)),
    columns: finding_columns![;
        Column::new("fix", "Fix", Kind::Prose),
        Column::data("commands", Kind::Json).derived_by(findings::commands_of),
        Column::data("first_seen", Kind::Time),
        Column::new("opened_at", "Since", Kind::Time),
        Column::data("returns", Kind::Number),
        Column::data("unchecked_since", Kind::Time)
    ],
    order: findings::BY_URGENCY,
    empty: "No open findings here.",
};

pub static DOWN: Listing = Listing {
    name: "down",
    row: "workload that lacks ready replicas now, with the finding that says why",
    source: |scope| with_release(availability::in_scope(scope)),
    columns: finding_columns![;
        Column::new("ready_replicas", "Ready", Kind::Number),
        Column::new("wanted_replicas", "Wanted", Kind::Number),
        Column::new("down_since", "Since", Kind::Time),
        Column::data("fix", Kind::Prose),
        Column::data("unchecked_since", Kind::Time)
    ],
    order: availability::BY_URGENCY,
    empty: "No workload is known to be down here.",
};

pub static CHANGES: Listing = Listing {
    name: "changes",
    row: "finding that appeared, returned or was fixed in the period",
    source: |scope| with_release(findings::changes(scope)),
    columns: finding_columns![Column::new("change", "Change", Kind::Badge).facet(); Column::new("time", "When", Kind::Time)],
    order: findings::BY_URGENCY,
    empty: "No finding appeared, returned or was fixed in this period.",
};

pub static TEAMS: Listing = Listing {
    name: "teams",
    row: "team",
    source: findings::by_team,
    columns: &[
        Column::new("team", "Team", Kind::Team),
        Column::new("critical", "Critical", Kind::Number),
        Column::new("warning", "Warning", Kind::Number),
        Column::new("info", "Info", Kind::Number),
        Column::new("workloads", "Workloads", Kind::Number),
        Column::new("pods", "Pods", Kind::Number),
        Column::new("cpu_request_millicores", "CPU requested", Kind::Millicores),
        Column::new("memory_request_bytes", "Memory requested", Kind::Bytes),
    ],
    order: "critical DESC, warning DESC, team",
    empty: "There are no workloads here.",
};

pub static TRIAGE: Listing = Listing {
    name: "triage",
    row: "open finding that is acknowledged or snoozed, or has a note or a ticket",
    source: |scope| with_release(triage::marked(scope)),
    columns: finding_columns![Column::new("state", "State", Kind::Badge).facet();
        Column::new("until", "Until", Kind::Time),
        Column::new("reason", "Reason", Kind::Prose),
        Column::data("note", Kind::Prose),
        Column::data("ticket", Kind::Text),
        Column::new("triaged_by", "By", Kind::Text),
        Column::data("triaged_at", Kind::Time)
    ],
    order: findings::BY_URGENCY,
    empty: "No open finding is acknowledged or snoozed, or has a note or a ticket.",
};

pub static SUPPRESSED: Listing = Listing {
    name: "suppressed",
    row: "open finding that is suppressed",
    source: |scope| with_release(suppressions::hidden(scope)),
    columns: finding_columns![;
        Column::new("reason", "Hidden because", Kind::Prose),
        Column::new("source", "By", Kind::Prose),
        Column::new("until", "Until", Kind::Time)
    ],
    order: findings::BY_URGENCY,
    empty: "No finding is suppressed.",
};

pub static IDLE: Listing = Listing {
    name: "idle-suppressions",
    row: "suppression that hides nothing",
    source: suppressions::idle,
    columns: &[
        Column::new("source", "Entry", Kind::Text),
        Column::new("scope", "For", Kind::Prose),
        Column::new("reason", "Reason", Kind::Prose),
        Column::new("problem", "Hides nothing because", Kind::Prose),
    ],
    order: "source, scope",
    empty: "Every suppression hides something.",
};
