//! Acknowledgements, snoozes, notes and ticket links. The first two are mirrored in `findings.suppressed`, so that
//! every count leaves them out as it does what is suppressed.

use std::collections::HashMap;

use super::{
    Db, Result, Scope,
    sql::{Sql, Value, values},
};
use crate::model::{
    Severity, Time,
    triage::{Decision, Mark},
};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct MarkRow {
    #[sqlx(try_from = "String")]
    pub mark: Mark,
    pub text: String,
    pub until: Option<Time>,
    pub made_by: String,
    pub made_at: Time,
    pub ended_at: Option<Time>,
    /// A clause, such as `undone by kim@example.com`.
    pub ended_how: Option<String>,
}

/// Newest first, with those that have ended.
pub async fn of_finding(db: &mut Db, key: &str) -> Result<Vec<MarkRow>> {
    let select =
        "SELECT t.* FROM findings f CROSS JOIN triage t ON t.finding_id = f.id WHERE f.key = ? ORDER BY t.id DESC";
    Sql::new(select, values![key]).all(db).await
}

/// The open findings that have a mark.
pub fn marked(scope: &Scope) -> Sql {
    let select = "SELECT w.*, CASE aside.mark WHEN 'snooze' THEN 'snoozed' WHEN 'acknowledge' THEN 'acknowledged' ELSE 'noted' END AS state, \
          aside.until AS until, nullif(aside.text, '') AS reason, note.text AS note, ticket.text AS ticket, \
          coalesce(aside.made_by, note.made_by, ticket.made_by) AS triaged_by, \
          coalesce(aside.made_at, note.made_at, ticket.made_at) AS triaged_at \
        FROM (SELECT DISTINCT finding_id FROM triage WHERE cluster_id = ? AND ended_at IS NULL) m \
        CROSS JOIN findings w ON w.id = m.finding_id \
        LEFT JOIN triage aside ON aside.finding_id = w.id AND aside.ended_at IS NULL AND aside.mark IN ('acknowledge', 'snooze') \
        LEFT JOIN triage note ON note.finding_id = w.id AND note.ended_at IS NULL AND note.mark = 'note' \
        LEFT JOIN triage ticket ON ticket.finding_id = w.id AND ticket.ended_at IS NULL AND ticket.mark = 'ticket' \
        WHERE w.closed_at IS NULL AND";
    Sql::new(select, values![scope.cluster_id]).join(scope.workloads())
}

/// The severity at which each finding was put aside, by its key.
pub async fn put_aside(db: &mut Db, cluster_id: i64, now: Time) -> Result<HashMap<String, Severity>> {
    let select = "SELECT f.key, t.severity FROM triage t CROSS JOIN findings f ON f.id = t.finding_id \
        WHERE t.cluster_id = ? AND t.ended_at IS NULL AND (t.mark = 'acknowledge' OR t.until > ?)";
    Ok(Sql::new(select, values![cluster_id, now]).all::<(String, Severity)>(db).await?.into_iter().collect())
}

/// The id, the cluster and the team of each of these findings that is open.
pub async fn open_among(db: &mut Db, keys: &[String]) -> Result<Vec<(i64, i64, String)>> {
    let select =
        "SELECT id, cluster_id, team FROM findings WHERE key IN (SELECT value FROM json_each(?)) AND closed_at IS NULL";
    Sql::new(select, values![Value::json(&keys)]).all(db).await
}

/// Returns how many findings it changed.
pub async fn record(db: &mut Db, finding_ids: &[i64], decision: &Decision, by: &str, now: Time) -> Result<u64> {
    let (ending, how): (Vec<&str>, _) = match *decision {
        Decision::Undo(mark) => (vec![mark.into()], "undone"),
        Decision::Set { mark, .. } if mark.puts_aside() => {
            (vec![Mark::Acknowledge.into(), Mark::Snooze.into()], "replaced")
        }
        Decision::Set { mark, .. } => (vec![mark.into()], "replaced"),
    };
    let end = "UPDATE triage SET ended_at = ?, ended_how = ? WHERE ended_at IS NULL \
        AND finding_id IN (SELECT value FROM json_each(?)) AND mark IN (SELECT value FROM json_each(?))";
    let ids = Value::json(&finding_ids);
    let ended =
        Sql::new(end, values![now, format!("{how} by {by}"), ids.clone(), Value::json(&ending)]).execute(db).await?;
    let Decision::Set { mark, text, until } = decision else { return Ok(ended) };
    let add = "INSERT INTO triage (cluster_id, finding_id, mark, text, until, severity, made_by, made_at) \
        SELECT cluster_id, id, ?, ?, ?, severity, ?, ? FROM findings WHERE id IN (SELECT value FROM json_each(?))";
    Sql::new(add, values![<&str>::from(mark), text, *until, by, now, ids]).execute(db).await
}

/// Ends what no longer holds, and makes the findings show the rest. A snooze outlasts a fix, so that a finding
/// which comes and goes stays quiet.
pub async fn settle(db: &mut Db, cluster_id: i64, now: Time) -> Result<()> {
    let end = "UPDATE triage AS t SET ended_at = ?2, ended_how = CASE WHEN f.severity > t.severity THEN 'the finding got more severe' \
          WHEN t.until <= ?2 THEN 'its date came' ELSE 'the finding was fixed' END \
        FROM findings f WHERE f.id = t.finding_id AND t.cluster_id = ?1 AND t.ended_at IS NULL AND t.mark IN ('acknowledge', 'snooze') \
          AND (f.severity > t.severity OR t.until <= ?2 OR t.mark = 'acknowledge' AND f.closed_as = 'fixed')";
    Sql::new(end, values![cluster_id, now]).execute(db).await?;
    let show = "UPDATE findings AS f INDEXED BY findings_put_aside SET suppressed = 0 WHERE cluster_id = ? AND suppressed > 1 \
        AND (closed_at IS NOT NULL OR NOT EXISTS (SELECT 1 FROM triage \
          WHERE finding_id = f.id AND ended_at IS NULL AND +mark IN ('acknowledge', 'snooze')))";
    Sql::new(show, values![cluster_id]).execute(db).await?;
    let hide = "UPDATE findings AS f SET suppressed = iif(t.mark = 'snooze', 3, 2) FROM triage t \
        WHERE t.cluster_id = ? AND t.ended_at IS NULL AND t.mark IN ('acknowledge', 'snooze') AND f.id = t.finding_id \
          AND f.closed_at IS NULL AND f.suppressed NOT IN (1, iif(t.mark = 'snooze', 3, 2))";
    Sql::new(hide, values![cluster_id]).execute(db).await.map(drop)
}

pub async fn clusters_with_due_snoozes(db: &mut Db, now: Time) -> Result<Vec<i64>> {
    Sql::new("SELECT DISTINCT cluster_id FROM triage WHERE ended_at IS NULL AND until <= ?", values![now])
        .column(db)
        .await
}
