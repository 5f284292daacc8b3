//! Reading findings. [`super::finding_life`] writes them.

use std::collections::BTreeMap;

use sqlx::types::Json;

use super::{
    Db, Result, Scope,
    sql::{Sql, Value, values},
    sums,
};
use crate::model::{Detail, Family, Severity, Suppression, Time, WorkloadRef};
#[doc(hidden)]
pub use crate::report::tables::findings::{CHANGES, OPEN, TEAMS};

pub(crate) const BY_URGENCY: &str = "severity DESC, weight DESC, key";

pub(crate) fn by_team(scope: &Scope) -> Sql {
    let columns = "SELECT team, sum(workloads) AS workloads, sum(pods) AS pods, \
            total(cpu_request_millicores) AS cpu_request_millicores, total(memory_request_bytes) AS memory_request_bytes, \
            sum(findings * (severity IS 2)) AS critical, sum(findings * (severity IS 1)) AS warning, \
            sum(findings * (severity IS 0)) AS info";
    sums::select(columns, scope).group_by("team")
}

/// The column `commands` holds the steps, for [`commands_of`].
pub(crate) fn open(scope: &Scope) -> Sql {
    let select = "SELECT *, \
          (SELECT coalesce(detail -> 'steps', '[]') FROM finding_details WHERE finding_id = w.id) AS commands \
        FROM findings w WHERE closed_at IS NULL AND suppressed = 0 AND";
    Sql::new(select, values![]).join(scope.workloads())
}

pub(crate) fn commands_of(steps: &str) -> serde_json::Result<Value> {
    Ok(Value::json(&Detail { steps: serde_json::from_str(steps)?, ..Detail::default() }.commands()))
}

/// Each finding once, by the last thing that happened to it in the period.
pub(crate) fn changes(scope: &Scope) -> Sql {
    let (since, until) = (scope.since, scope.until);
    if until >= scope.scanned_at {
        // A finding's own row holds its latest period, and an index covers it.
        let select = "SELECT *, coalesce(closed_at, opened_at) AS time, \
               CASE WHEN closed_at IS NOT NULL THEN 'fixed' WHEN returns > 0 THEN 'returned' ELSE 'new' END AS change \
             FROM findings w WHERE suppressed = 0 AND (closed_at IS NULL AND opened_at > ? OR closed_as = 'fixed' AND closed_at > ?) AND";
        return Sql::new(select, values![since, since]).join(scope.workloads());
    }
    let select = "SELECT w.*, iif(p.closed_at <= ?, p.closed_at, p.opened_at) AS time, \
           CASE WHEN p.closed_at <= ? THEN 'fixed' WHEN p.number > 0 THEN 'returned' ELSE 'new' END AS change \
         FROM findings w CROSS JOIN finding_periods p ON p.finding_id = w.id \
         WHERE suppressed = 0 AND (w.opened_at > ? OR w.closed_at > ? OR returns > 0) AND p.opened_at <= ? \
           AND iif(p.closed_at <= ?, p.closed_as = 'fixed' AND p.closed_at > ?, p.opened_at > ?) \
           AND (p.number = returns OR (SELECT opened_at FROM finding_periods WHERE finding_id = w.id AND number = p.number + 1) > ?) AND";
    Sql::new(select, values![until, until, since, since, until, until, since, since, until]).join(scope.workloads())
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct FindingRow {
    id: i64,
    pub key: String,
    pub cluster_id: i64,
    pub rule: String,
    pub severity: Severity,
    pub weight: f64,
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub container: Option<String>,
    pub team: String,
    pub message: String,
    pub fix: String,
    pub first_seen: Time,
    /// The start of its latest period.
    pub opened_at: Time,
    pub closed_at: Option<Time>,
    /// `fixed` or `expired`.
    pub closed_as: Option<String>,
    pub returns: i64,
    /// Since when scans could neither confirm nor close it.
    pub unchecked_since: Option<Time>,
    suppression: Option<Json<Suppression>>,
    suppressed: i64,
}

impl FindingRow {
    pub fn subject(&self) -> WorkloadRef {
        WorkloadRef::new(&self.namespace, &self.kind, &self.name)
    }

    pub fn suppression(&self) -> Option<&Suppression> {
        self.suppression.as_deref()
    }

    /// Whether it is suppressed, acknowledged or snoozed, and so is left out of counts.
    pub fn is_put_aside(&self) -> bool {
        self.suppressed != 0
    }

    pub async fn detail(&self, db: &mut Db) -> Result<Detail> {
        let query = Sql::new("SELECT detail FROM finding_details WHERE finding_id = ?", values![self.id]);
        let mut detail = query.optional::<(Json<Detail>,)>(db).await?.map(|row| row.0.0).unwrap_or_default();
        detail.spell_out();
        Ok(detail)
    }

    /// Newest first.
    pub async fn periods(&self, db: &mut Db) -> Result<Vec<Period>> {
        Sql::new("SELECT * FROM finding_periods WHERE finding_id = ? ORDER BY number DESC", values![self.id])
            .all(db)
            .await
    }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Period {
    /// 0 for the first; each later one is a return.
    pub number: i64,
    pub opened_at: Time,
    pub closed_at: Option<Time>,
    pub closed_as: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    New,
    Returned,
    Fixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct ChangeCounts {
    pub new: i64,
    pub returned: i64,
    pub fixed: i64,
}

/// Open findings that are not suppressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Counts {
    pub critical: i64,
    pub warning: i64,
    pub info: i64,
}

impl Counts {
    pub fn total(&self) -> i64 {
        self.critical + self.warning + self.info
    }
}

pub async fn by_key(db: &mut Db, key: &str) -> Result<Option<FindingRow>> {
    Sql::new("SELECT * FROM findings WHERE key = ?", values![key]).optional(db).await
}

/// All that it ever had: open ones first, and among them the most urgent.
pub async fn of_workload(db: &mut Db, workload_id: i64) -> Result<Vec<FindingRow>> {
    let query = "SELECT * FROM findings WHERE workload_id = ? ORDER BY closed_at DESC NULLS FIRST, severity DESC, weight DESC, key";
    Sql::new(query, values![workload_id]).all(db).await
}

pub async fn most_urgent(db: &mut Db, scope: &Scope, limit: usize) -> Result<Vec<FindingRow>> {
    open(scope).then("ORDER BY").then(BY_URGENCY).with("LIMIT ?", values![limit]).all(db).await
}

/// The most urgent findings that changed so in the period.
pub async fn changed(db: &mut Db, scope: &Scope, change: Change, limit: usize) -> Result<Vec<FindingRow>> {
    // Finding no row would else take reading them all.
    let any_returned =
        "SELECT EXISTS (SELECT 1 FROM findings INDEXED BY returned_findings WHERE cluster_id = ? AND returns > 0)";
    if change == Change::Returned && !Sql::new(any_returned, values![scope.cluster_id]).scalar::<bool>(db).await? {
        return Ok(Vec::new());
    }
    let chosen = Sql::new("SELECT * FROM findings WHERE id IN (SELECT id FROM (", values![]).join(changes(scope));
    // Where the period ends now, the change implies this, and the index can use it.
    let state = match change {
        Change::New => "AND closed_at IS NULL AND returns = 0",
        Change::Returned => "AND closed_at IS NULL AND returns > 0",
        Change::Fixed => "AND closed_at > 0",
    };
    let chosen = chosen.then(if scope.until >= scope.scanned_at { state } else { "" });
    let chosen = chosen.with(") WHERE change = ? ORDER BY", values![<&str>::from(change)]).then(BY_URGENCY);
    chosen.with("LIMIT ?) ORDER BY", values![limit]).then(BY_URGENCY).all(db).await
}

pub async fn change_counts(db: &mut Db, scope: &Scope) -> Result<ChangeCounts> {
    let select = "SELECT count(*) FILTER (WHERE change = 'new') AS new, count(*) FILTER (WHERE change = 'fixed') AS fixed, \
        count(*) FILTER (WHERE change = 'returned') AS returned FROM (";
    Sql::new(select, values![]).join(changes(scope)).then(")").one(db).await
}

const COUNTS: &str = "count(*) FILTER (WHERE severity = 2) AS critical, count(*) FILTER (WHERE severity = 1) AS warning, \
    count(*) FILTER (WHERE severity = 0) AS info FROM (";

pub async fn counts(db: &mut Db, scope: &Scope, family: Option<Family>) -> Result<Counts> {
    let rows = open(scope).when("AND family = ?", family.map(<&str>::from));
    Sql::new("SELECT", values![]).then(COUNTS).join(rows).then(")").one(db).await
}

/// The same for all families, from the sums of the newest scan or triage.
pub(crate) async fn stored_counts(db: &mut Db, scope: &Scope) -> Result<Counts> {
    let Json([critical, warning, info]) = summed_counts(scope).scalar(db).await?;
    Ok(Counts { critical, warning, info })
}

/// The critical, warning and info findings, as a JSON array.
pub(super) fn summed_counts(scope: &Scope) -> Sql {
    let columns = "SELECT json_array(coalesce(sum(findings * (severity IS 2)), 0), \
        coalesce(sum(findings * (severity IS 1)), 0), coalesce(sum(findings * (severity IS 0)), 0))";
    sums::select(columns, scope)
}

pub async fn counts_by_rule(db: &mut Db, scope: &Scope) -> Result<BTreeMap<String, Counts>> {
    let rows =
        Sql::new("SELECT rule,", values![]).then(COUNTS).join(open(scope)).then(") GROUP BY rule").all(db).await?;
    Ok(rows.into_iter().map(|(rule, critical, warning, info)| (rule, Counts { critical, warning, info })).collect())
}
