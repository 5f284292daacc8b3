//! Each container's values, usage and advice, as of the newest scan.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use sqlx::types::Json;

use super::among;
#[doc(hidden)]
pub use crate::ingest::advice::put;
#[doc(hidden)]
pub use crate::report::sizing::of_workload;
#[doc(hidden)]
pub use crate::report::tables::sizing::{INIT_CONTAINERS, SIZING};
use crate::{
    model::{Bytes, Millicores, Role, Time, WorkloadRef, incident::Cause},
    store::{
        Db, Result, Scope,
        sql::{Sql, Value, values},
        table::{OnConflict, insert, table},
    },
};

pub(crate) fn containers(scope: &Scope) -> Sql {
    let from =
        "FROM sizing s CROSS JOIN workloads w ON w.id = s.workload_id WHERE w.gone_at IS NULL AND s.cluster_id = ?";
    let by_urgency = Sql::new(EVERYTHING, values![]).with(from, values![scope.cluster_id]);
    current(EVERYTHING, scope).or_in_usual_order(Some(by_urgency).filter(|_| !scope.is_narrowed()))
}

pub(crate) fn init_containers(scope: &Scope) -> Sql {
    let from = "FROM workloads w CROSS JOIN sizing s INDEXED BY init_containers ON s.workload_id = w.id WHERE s.role = 'init' AND w.gone_at IS NULL AND";
    Sql::new(EVERYTHING, values![]).then(from).join(scope.workloads())
}

/// A raise of one value outweighs a cut of another in `action`, so such a cut is the `second_action`.
const EVERYTHING: &str = "SELECT w.namespace, w.kind, w.name, w.team, s.*, \
    iif(s.role = 'init', 'init', 'long-running') AS lifetime, \
    iif(s.action = 'raise' AND (s.recommended_cpu_request_millicores < s.cpu_request_millicores \
        OR s.recommended_memory_request_bytes < s.memory_request_bytes \
        OR s.recommended_memory_limit_bytes < s.memory_limit_bytes), 'cut', NULL) AS second_action";
pub(crate) const ORDER: &str = "role = 'init', urgency DESC, namespace, kind, name, container";

/// Selects from the containers in the scope, aliased `s`, and their workloads, `w`.
fn current(select: &'static str, scope: &Scope) -> Sql {
    let from = "FROM workloads w CROSS JOIN sizing s ON s.workload_id = w.id WHERE w.gone_at IS NULL AND";
    Sql::new(select, values![]).then(from).join(scope.workloads())
}

table! {
    /// Usage is that of the busiest replica, and surplus is over all replicas.
    pub(crate) struct ContainerAdvice<'a> in sizing, fixed(workload_id, container) {
        workload_id: i64,
        container: &'a str,
        cluster_id: Option<i64>,
        role: Role,
        replicas: usize,
        action: &'static str,
        /// Higher comes first.
        urgency: i64,
        cpu_request_millicores: Option<Millicores>,
        cpu_limit_millicores: Option<Millicores>,
        memory_request_bytes: Option<Bytes>,
        memory_limit_bytes: Option<Bytes>,
        recommended_cpu_request_millicores: Option<Millicores>,
        recommended_cpu_limit_millicores: Option<Millicores>,
        recommended_memory_request_bytes: Option<Bytes>,
        recommended_memory_limit_bytes: Option<Bytes>,
        cpu_usage_millicores: Option<Millicores>,
        memory_usage_bytes: Option<Bytes>,
        cpu_p95_millicores: Option<Millicores>,
        memory_peak_bytes: Option<Bytes>,
        covered_hours: u32,
        cpu_surplus_millicores: Option<Millicores>,
        memory_surplus_bytes: Option<Bytes>,
        confidence: Option<&'static str>,
        reason: Option<String>,
    }
}

table! {
    struct Detail in sizing_details, fixed(workload_id) {
        workload_id: i64,
        detail: Value,
    }
}

pub(crate) async fn put_containers(db: &mut Db, containers: impl Iterator<Item = ContainerAdvice<'_>>) -> Result<()> {
    insert(db, OnConflict::Update, containers).await
}

/// What [`detail`] gives back, by workload id.
pub(crate) async fn put_details(db: &mut Db, details: &[(i64, &impl Serialize)]) -> Result<()> {
    let rows = details.iter().map(|&(workload_id, detail)| Detail { workload_id, detail: Value::json(detail) });
    insert(db, OnConflict::Update, rows).await
}

/// The id of each of these workloads' cluster.
pub(crate) async fn clusters_of(db: &mut Db, workload_ids: Vec<i64>) -> Result<HashMap<i64, i64>> {
    let query = Sql::new("SELECT id, cluster_id FROM workloads WHERE", values![]).join(among("id", workload_ids));
    Ok(query.all(db).await?.into_iter().collect())
}

/// Removes the rows of these workloads' containers, except those that `keep` wants.
pub async fn retain(db: &mut Db, workload_ids: Vec<i64>, keep: impl Fn(i64, &str) -> bool) -> Result<()> {
    let mut stale = Vec::new();
    Sql::new("SELECT workload_id, container FROM sizing WHERE", values![])
        .join(among("workload_id", workload_ids))
        .each(db, |(id, name): (i64, String)| stale.extend((!keep(id, &name)).then_some((id, name))))
        .await?;
    for (id, name) in stale {
        Sql::new("DELETE FROM sizing WHERE workload_id = ? AND container = ?", values![id, name]).execute(db).await?;
        // It is written again if the workload is still sized.
        Sql::new("DELETE FROM sizing_details WHERE workload_id = ?", values![id]).execute(db).await?;
    }
    Ok(())
}

/// The first containers of [`containers`] that have some hours to show: the workload's id and name, and the container.
pub async fn most_urgent(db: &mut Db, scope: &Scope, count: usize) -> Result<Vec<(i64, WorkloadRef, String)>> {
    let query = current("SELECT w.id, w.namespace, w.kind, w.name, s.container", scope).with(
        "AND s.urgency > 0 AND s.covered_hours > 1 ORDER BY s.urgency DESC, w.id, s.container LIMIT ?",
        values![count],
    );
    let named = |(id, namespace, kind, name, container)| (id, WorkloadRef { namespace, kind, name }, container);
    Ok(query.all(db).await?.into_iter().map(named).collect())
}

/// When a workload's container was OOM-killed in the period.
pub async fn oom_kill_times(db: &mut Db, scope: &Scope, workload_id: i64, container: &str) -> Result<Vec<Time>> {
    let select = "SELECT time FROM incidents WHERE workload_id = ? AND container = ? AND cause = ? AND";
    Sql::new(select, values![workload_id, container, Cause::OomKilled]).join(scope.period("time")).column(db).await
}

/// One time for each hour since `since` in which the container was OOM-killed at this limit.
pub(crate) async fn oom_kills_at_limit(
    db: &mut Db,
    workload_id: i64,
    container: &str,
    limit: Bytes,
    since: Time,
) -> Result<Vec<Time>> {
    let query = "SELECT max(time) FROM incidents WHERE workload_id = ? AND time > ? AND cause = ? AND container = ? \
        AND memory_limit_bytes = ? GROUP BY time / 3600";
    Sql::new(query, values![workload_id, since, Cause::OomKilled, container, limit]).column(db).await
}

/// All that explains a workload's advice, in the form in which it was stored.
pub(crate) async fn detail<T: DeserializeOwned + Send + Unpin + 'static>(
    db: &mut Db,
    workload_id: i64,
) -> Result<Option<T>> {
    let query = Sql::new("SELECT detail FROM sizing_details WHERE workload_id = ?", values![workload_id]);
    Ok(query.optional::<(Json<T>,)>(db).await?.map(|(Json(detail),)| detail))
}

/// By container, what its busiest replica used in the newest scan.
pub(crate) async fn usage_now(
    db: &mut Db,
    workload_id: i64,
) -> Result<Vec<(String, Option<Millicores>, Option<Bytes>)>> {
    let query = "SELECT container, cpu_usage_millicores, memory_usage_bytes FROM sizing WHERE workload_id = ?";
    Sql::new(query, values![workload_id]).all(db).await
}
