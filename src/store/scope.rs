//! The part of the database that a report is about.

use chrono::TimeDelta;

use super::{
    clusters::ClusterRow,
    sql::{Sql, values},
};
use crate::{
    analysis::sizing::Prices,
    model::{Severity, Time},
};

#[derive(Clone, Debug)]
pub struct Scope {
    pub cluster_id: i64,
    pub team: Option<String>,
    pub namespace: Option<String>,
    /// Findings at least this severe, and in other lists the workloads that have one.
    pub severity: Option<Severity>,
    /// The period holds what happened after `since`, up to and including `until`.
    pub since: Time,
    pub until: Time,
    /// Whether the period was asked for. Lists of what holds now ignore it otherwise.
    pub period_chosen: bool,
    /// The cluster's newest scan.
    pub scanned_at: Time,
    /// For the lists that state money.
    pub prices: Option<Prices>,
}

impl Scope {
    /// A whole cluster, over the time that ends with its newest data.
    pub fn new(cluster: &ClusterRow, length: TimeDelta) -> Self {
        let until = cluster.heard_at;
        Self {
            cluster_id: cluster.id,
            team: None,
            namespace: None,
            severity: None,
            since: until.checked_sub_signed(length).unwrap_or_default().max(Time::default()),
            until,
            period_chosen: false,
            scanned_at: cluster.scanned_at.unwrap_or(until),
            prices: None,
        }
    }

    pub fn priced(self, prices: Option<&Prices>) -> Self {
        Self { prices: prices.cloned(), ..self }
    }

    pub fn during(&self, since: Time, until: Time) -> Self {
        Self { since, until, ..self.clone() }
    }

    /// Whether it leaves out some of the cluster's workloads.
    pub fn is_narrowed(&self) -> bool {
        self.team.is_some() || self.namespace.is_some() || self.severity.is_some()
    }

    /// The condition on a table aliased `w` that has `cluster_id`, `team` and `namespace`.
    pub fn owned(&self) -> Sql {
        Sql::new("w.cluster_id = ?", values![self.cluster_id])
            .when("AND w.team = ?", self.team.as_ref())
            .when("AND w.namespace = ?", self.namespace.as_ref())
    }

    /// The same on one that has a `severity` too: workloads, findings, and sums of them.
    pub fn workloads(&self) -> Sql {
        self.owned().when("AND w.severity >= ?", self.severity)
    }

    /// The condition that this column holds a time in the period.
    pub fn period(&self, column: &'static str) -> Sql {
        Sql::new(column, Vec::new()).with("> ? AND", values![self.since]).then(column).with("<= ?", values![self.until])
    }
}
