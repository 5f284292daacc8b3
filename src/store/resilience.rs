//! The grid of each cluster's newest scan, and what a simulation reads beside the stored snapshot.

use sqlx::types::Json;

use super::{
    Db, Result, Scope,
    sql::{Sql, Value, values},
};
use crate::model::{Bytes, Millicores, WorkloadRef, resilience::Grid};

/// The requests that the sizing advice gives one container.
#[derive(sqlx::FromRow)]
pub(crate) struct AdvisedRequests {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub container: String,
    pub cpu: Option<Millicores>,
    pub memory: Option<Bytes>,
}

/// `None` for a scan without nodes.
pub(crate) async fn set_grid(db: &mut Db, cluster_id: i64, grid: Option<&Grid>) -> Result<()> {
    // An update would write the new pages before it frees the old ones, and so grow the file.
    Sql::new("DELETE FROM resilience_grids WHERE cluster_id = ?", values![cluster_id]).execute(db).await?;
    if let Some(grid) = grid {
        let insert = "INSERT INTO resilience_grids (cluster_id, grid) VALUES (?, ?)";
        Sql::new(insert, values![cluster_id, Value::json(grid)]).execute(db).await?;
    }
    Ok(())
}

pub(crate) async fn grid(db: &mut Db, cluster_id: i64) -> Result<Option<Grid>> {
    let query = Sql::new("SELECT grid FROM resilience_grids WHERE cluster_id = ?", values![cluster_id]);
    Ok(query.optional::<(Json<Grid>,)>(db).await?.map(|(Json(grid),)| grid))
}

/// The present workloads in the scope, each with its team.
pub(crate) async fn teams(db: &mut Db, scope: &Scope) -> Result<Vec<(WorkloadRef, String)>> {
    let select = "SELECT w.namespace, w.kind, w.name, w.team FROM workloads w WHERE w.gone_at IS NULL AND";
    let rows = Sql::new(select, values![]).join(scope.workloads()).all(db).await?;
    Ok(rows.into_iter().map(|(namespace, kind, name, team)| (WorkloadRef { namespace, kind, name }, team)).collect())
}

pub(crate) async fn advised_requests(db: &mut Db, cluster_id: i64) -> Result<Vec<AdvisedRequests>> {
    let query = "SELECT w.namespace, w.kind, w.name, s.container, s.recommended_cpu_request_millicores AS cpu, \
        s.recommended_memory_request_bytes AS memory \
        FROM workloads w INDEXED BY present_workloads CROSS JOIN sizing s ON s.workload_id = w.id WHERE w.cluster_id = ? AND w.gone_at IS NULL \
        AND (s.recommended_cpu_request_millicores IS NOT s.cpu_request_millicores \
            OR s.recommended_memory_request_bytes IS NOT s.memory_request_bytes)";
    Sql::new(query, values![cluster_id]).all(db).await
}

/// The source of a table whose rows a simulation computes, so that none is stored.
pub(crate) fn computed(_: &Scope) -> Sql {
    Sql::new("SELECT NULL WHERE false", values![])
}
