//! Incidents, summed.

use chrono::TimeDelta;

pub use super::sums::IncidentsOf;
use super::{
    recent,
    sums::{cells, counts, widened},
};
use crate::{
    model::{
        Time, WorkloadRef,
        incident::{Cause, Recent, Tally},
    },
    store::{
        Db, Result, Scope,
        sql::{Sql, Value, values},
    },
};

#[doc(hidden)]
pub use IncidentsOf as Subject;

fn selected(scope: &Scope, of: IncidentsOf) -> Sql {
    Sql::new("FROM (", values![]).join(cells(scope, of, None)).then(")")
}

pub async fn by_cause(db: &mut Db, scope: &Scope, of: IncidentsOf<'_>) -> Result<Tally> {
    let scope = &widened(db, scope).await?;
    let query =
        Sql::new("SELECT cause, sum(count) FROM (", values![]).join(counts(scope, of, None)).then(") GROUP BY 1");
    Ok(query.all::<(Cause, u64)>(db).await?.into_iter().collect())
}

/// The scope should have been widened.
pub(in crate::store) fn by_cause_as_json(scope: &Scope) -> Sql {
    let select = "SELECT json_group_object(cause, count) FROM (SELECT cause, sum(count) AS count";
    Sql::new(select, values![]).join(selected(scope, IncidentsOf::All)).then("GROUP BY 1)")
}

/// One workload's part of these incidents.
pub async fn of_workload(db: &mut Db, scope: &Scope, of: IncidentsOf<'_>, workload_id: i64) -> Result<Tally> {
    let scope = &widened(db, scope).await?;
    let node = if let IncidentsOf::Node(node) = of { Some(node) } else { None };
    let query =
        Sql::new("SELECT cause, sum(count)", values![]).join(selected(scope, IncidentsOf::Workload(workload_id)));
    Ok(query.when("WHERE node = ?", node).then("GROUP BY 1").all::<(Cause, u64)>(db).await?.into_iter().collect())
}

/// Counts for each step since `origin`, by the number of the step.
pub async fn by_step(
    db: &mut Db,
    scope: &Scope,
    of: IncidentsOf<'_>,
    origin: Time,
    step: TimeDelta,
) -> Result<Vec<(u32, Cause, u64)>> {
    let scope = &widened(db, scope).await?;
    let seconds = step.num_seconds().max(1);
    // Steps that do not begin at a multiple of their length would cut through the sums.
    let aligned = TimeDelta::seconds(if origin.timestamp() % seconds == 0 { seconds } else { 1 });
    let select = Sql::new("SELECT (time - ?) / ?, cause, sum(count) FROM (", values![origin, seconds]);
    select.join(counts(scope, of, Some(aligned))).then(") GROUP BY 1, 2").all(db).await
}

pub async fn first_time(db: &mut Db, scope: &Scope, of: IncidentsOf<'_>) -> Result<Option<Time>> {
    let scope = &widened(db, scope).await?;
    let earliest = |scope: &Scope, step| cells(scope, of, step).then("ORDER BY 1 LIMIT 1");
    let Some::<(Time,)>((mut first,)) = earliest(scope, None).optional(db).await? else { return Ok(None) };
    // Each pass narrows it down: to its day, to its hour, to its second.
    for length in [TimeDelta::days(1), TimeDelta::hours(1)] {
        let within = scope.during(scope.since.max(first - TimeDelta::seconds(1)), scope.until.min(first + length));
        (first,) = earliest(&within, Some(length / 24)).optional(db).await?.unwrap_or((first,));
    }
    Ok(Some(first))
}

/// The times of the first and the last of a workload's incidents of these causes on each day up to this time, in order.
/// They show every pause of more than a day.
pub(crate) async fn daily_bounds(db: &mut Db, workload_id: i64, causes: &[Cause], until: Time) -> Result<Vec<Time>> {
    let bounds = "WITH causes (cause) AS (SELECT value FROM json_each(?2)), \
        days AS (SELECT DISTINCT start, min(start + 86399, ?3) AS stop FROM incident_sums \
            WHERE workload_id = ?1 AND seconds = 86400 AND start <= ?3 AND cause IN causes) \
        SELECT time FROM ( \
            SELECT (SELECT time FROM incidents WHERE workload_id = ?1 AND time BETWEEN start AND stop AND cause IN causes \
                ORDER BY time LIMIT 1) AS time FROM days \
            UNION SELECT (SELECT time FROM incidents WHERE workload_id = ?1 AND time BETWEEN start AND stop AND cause IN causes \
                ORDER BY time DESC LIMIT 1) FROM days) \
        WHERE time IS NOT NULL ORDER BY time";
    Sql::new(bounds, values![workload_id, Value::json(&causes), until]).column(db).await
}

/// Groups with OOM kills and evictions come first, then those with other trouble.
fn worst_first(limit: usize) -> Sql {
    let is_harm = Sql::one_of("cause", Cause::harmful());
    Sql::new("ORDER BY total(count) FILTER (WHERE", values![])
        .join(is_harm)
        .with(") DESC, total(count) DESC, max(time) DESC, 1 LIMIT ?", values![limit])
}

/// The workloads with the most incidents, without routine moves. Each comes with its row id and its last incident's time.
pub async fn worst_workloads(
    db: &mut Db,
    scope: &Scope,
    of: IncidentsOf<'_>,
    limit: usize,
) -> Result<Vec<(i64, WorkloadRef, Time)>> {
    let scope = &widened(db, scope).await?;
    let worst =
        Sql::new("SELECT id, namespace, kind, name, last FROM (SELECT workload_id, max(time) AS last", values![])
            .join(selected(scope, of))
            .with("WHERE cause != ?", values![Cause::EvictedApi])
            .with(
                "AND workload_id NOT IN (SELECT id FROM workloads WHERE cluster_id = ? AND namespace = '') GROUP BY 1",
                values![scope.cluster_id],
            )
            .join(worst_first(limit))
            .then(") CROSS JOIN workloads ON id = workload_id");
    let rows: Vec<(i64, String, String, String, Time)> = worst.all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(id, namespace, kind, name, last)| (id, WorkloadRef { namespace, kind, name }, last))
        .collect())
}

/// The nodes with the most incidents, without routine moves, each with its counts and its last incident's time.
pub async fn worst_nodes(db: &mut Db, scope: &Scope, limit: usize) -> Result<Vec<(String, Tally, Time)>> {
    let scope = &widened(db, scope).await?;
    let unplanned = || selected(scope, IncidentsOf::All).with("WHERE cause != ?", values![Cause::EvictedApi]);
    let worst = Sql::new("SELECT node, max(time)", values![]).join(unplanned()).then("AND node IS NOT NULL GROUP BY 1");
    let worst: Vec<(String, Time)> = worst.join(worst_first(limit)).all(db).await?;
    let named = Sql::one_of("node", worst.iter().map(|(node, _)| node));
    let counts = Sql::new("SELECT node, cause, sum(count)", values![])
        .join(unplanned())
        .then("AND")
        .join(named)
        .then("GROUP BY 1, 2");
    let counts: Vec<(String, Cause, u64)> = counts.all(db).await?;
    let tally = |node: &str| counts.iter().filter(|row| row.0 == node).map(|row| (row.1, row.2)).collect();
    Ok(worst.into_iter().map(|(node, last)| (node.clone(), tally(&node), last)).collect())
}

/// How many incidents there are of each cause. That is less than its count where one stands for several.
pub(crate) async fn rows_by_cause(db: &mut Db, scope: &Scope) -> Result<Tally> {
    let scope = &widened(db, scope).await?;
    let query = Sql::new("SELECT cause, sum(incidents)", values![]).join(selected(scope, IncidentsOf::All));
    Ok(query.then("GROUP BY 1").all::<(Cause, u64)>(db).await?.into_iter().collect())
}

#[doc(hidden)]
pub async fn recent(db: &mut Db, cluster_id: i64, now: Time, window: TimeDelta) -> Result<Recent> {
    let windows = recent::Windows { incidents: window, oom_kills: window };
    Ok(recent::load(db, cluster_id, now, windows, &Default::default()).await?.0)
}
