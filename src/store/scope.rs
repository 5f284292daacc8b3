//! The part of the database that a report is about.

use std::sync::Arc;

use chrono::TimeDelta;

use super::{
    Db, Result,
    clusters::ClusterRow,
    sql::{Sql, values},
};
use crate::model::{Prices, Severity, Time};

#[derive(Clone, Debug)]
pub struct Scope {
    pub cluster_id: i64,
    /// The teams that the reader may see at all, whatever the filters. `None` for every team.
    pub visible_teams: Option<Arc<[String]>>,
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
    /// A JSON array, for a listing whose rows are worked out or narrowed down beforehand.
    pub computed_rows: Option<Arc<str>>,
}

impl Scope {
    /// A whole cluster, over the time that ends with its newest data.
    pub fn new(cluster: &ClusterRow, length: TimeDelta) -> Self {
        let until = cluster.heard_at;
        Self {
            cluster_id: cluster.id,
            visible_teams: None,
            team: None,
            namespace: None,
            severity: None,
            since: until.checked_sub_signed(length).unwrap_or_default().max(Time::default()),
            until,
            period_chosen: false,
            scanned_at: cluster.scanned_at.unwrap_or(until),
            prices: None,
            computed_rows: None,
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
        self.visible_teams.is_some() || self.team.is_some() || self.namespace.is_some() || self.severity.is_some()
    }

    pub(crate) fn may_see(&self, team: &str) -> bool {
        self.visible_teams.as_ref().is_none_or(|visible| visible.iter().any(|name| name == team))
    }

    /// The namespaces in which it has or had a workload, or that belong to its teams. Sorted.
    pub(crate) async fn namespaces(&self, db: &mut Db) -> Result<Vec<String>> {
        Sql::new("SELECT namespace FROM workloads w WHERE namespace != '' AND", values![])
            .join(self.owned())
            .then("UNION")
            .then("SELECT namespace FROM namespaces w WHERE")
            .join(self.owned())
            .then("ORDER BY 1")
            .column(db)
            .await
    }

    /// The condition on a table aliased `w` that has `cluster_id`, `team` and `namespace`.
    pub fn owned(&self) -> Sql {
        Sql::new("w.cluster_id = ?", values![self.cluster_id]).join(self.owners())
    }

    /// The same on one that has a `severity` too: workloads, findings, and sums of them.
    pub fn workloads(&self) -> Sql {
        Sql::new("w.cluster_id = ?", values![self.cluster_id]).join(self.filters())
    }

    /// What [`Self::workloads`] asks beside the cluster, each condition with its `AND`.
    pub(super) fn filters(&self) -> Sql {
        self.owners().when("AND w.severity >= ?", self.severity)
    }

    fn owners(&self) -> Sql {
        among_teams(self.visible_teams.as_deref())
            .when("AND w.team = ?", self.team.as_ref())
            .when("AND w.namespace = ?", self.namespace.as_ref())
    }

    /// The condition that this column holds a time in the period.
    pub fn period(&self, column: &'static str) -> Sql {
        Sql::new(column, Vec::new()).with("> ? AND", values![self.since]).then(column).with("<= ?", values![self.until])
    }
}

/// The condition on `w.team`, with its `AND`. Empty for all teams.
pub(super) fn among_teams(teams: Option<&[String]>) -> Sql {
    teams.map_or_else(Sql::default, |teams| Sql::new("AND", values![]).join(Sql::one_of("w.team", teams)))
}
