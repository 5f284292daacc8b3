//! What alerts are made from: findings, incidents, and when each cluster last reported.

use std::collections::BTreeSet;

use sqlx::types::Json;

use crate::{
    model::{Severity, Time},
    store::{
        Db, Result,
        sql::{Sql, Value, values},
    },
};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct FindingSource {
    pub key: String,
    pub rule: String,
    pub severity: Severity,
    pub team: String,
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub container: Option<String>,
    pub message: String,
    pub fix: String,
    pub opened_at: Time,
    pub returns: i64,
    /// `fixed` or `expired`.
    pub closed_as: Option<String>,
    pub suppressed: bool,
}

/// The most urgent first.
pub async fn open_findings(db: &mut Db, cluster_id: i64, least: Severity) -> Result<Vec<FindingSource>> {
    let select = "SELECT key, rule, severity, team, namespace, kind, name, container, message, fix, opened_at, returns, \
          closed_as, suppressed FROM findings \
        WHERE cluster_id = ? AND closed_at IS NULL AND suppressed IN (0, 1, 2, 3) AND severity >= ? \
        ORDER BY severity DESC, weight DESC, key";
    Sql::new(select, values![cluster_id, least]).all(db).await
}

pub async fn finding(db: &mut Db, key: &str) -> Result<Option<FindingSource>> {
    let select = "SELECT key, rule, severity, team, namespace, kind, name, container, message, fix, opened_at, returns, \
        closed_as, suppressed FROM findings WHERE key = ?";
    Sql::new(select, values![key]).optional(db).await
}

pub async fn open_findings_of(db: &mut Db, workload_id: i64) -> Result<Vec<FindingSource>> {
    let select = "SELECT key, rule, severity, team, namespace, kind, name, container, message, fix, opened_at, returns, \
        closed_as, suppressed FROM findings WHERE workload_id = ? AND closed_at IS NULL";
    Sql::new(select, values![workload_id]).all(db).await
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Owner {
    pub team: String,
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

pub async fn owner(db: &mut Db, workload_id: i64) -> Result<Owner> {
    Sql::new("SELECT team, namespace, kind, name FROM workloads WHERE id = ?", values![workload_id]).one(db).await
}

/// Each team with each namespace in which it has a workload.
pub async fn owners(db: &mut Db, cluster_id: i64) -> Result<Vec<(String, String)>> {
    let select = "SELECT DISTINCT team, namespace FROM workloads INDEXED BY present_workloads WHERE cluster_id = ? AND gone_at IS NULL";
    Sql::new(select, values![cluster_id]).all(db).await
}

/// The rules whose findings can be news. `None` before the cluster's first scan.
pub async fn known_rules(db: &mut Db, cluster_id: i64) -> Result<Option<BTreeSet<String>>> {
    let query = Sql::new("SELECT rules FROM alert_clusters WHERE cluster_id = ?", values![cluster_id]);
    Ok(query.optional::<(Json<BTreeSet<String>>,)>(db).await?.map(|row| row.0.0))
}

pub async fn note_scan(db: &mut Db, cluster_id: i64, rules: &BTreeSet<String>, silent_since: Time) -> Result<()> {
    let put = "INSERT INTO alert_clusters (cluster_id, rules, silent_since) VALUES (?, ?, ?) \
        ON CONFLICT DO UPDATE SET rules = excluded.rules, silent_since = excluded.silent_since";
    Sql::new(put, values![cluster_id, Value::json(rules), silent_since]).execute(db).await.map(drop)
}

#[derive(Clone, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Silence {
    pub cluster_id: i64,
    pub cluster: String,
    pub scanned_at: Time,
    pub silent_since: Time,
}

/// The clusters from which no scan has come since before this time.
pub async fn silences(db: &mut Db, before: Time) -> Result<Vec<Silence>> {
    let select = "SELECT cluster_id, name AS cluster, scanned_at, silent_since FROM alert_clusters \
        JOIN clusters ON id = cluster_id WHERE silent_since < ? AND scanned_at IS NOT NULL ORDER BY cluster_id";
    Sql::new(select, values![before]).all(db).await
}
