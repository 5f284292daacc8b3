//! Unfinished pods and their requests by QoS class, per node.
//!
//! Summing most of a large cluster's pods takes too long for a page, so each ingest stores the sums
//! for the wide filters: every severity, for all teams and for each that has a tenth of the pods, and 1,000.
//! Without ownership labels, `unowned` is such a team. Narrower filters are summed when asked for.

use std::collections::BTreeMap;

use super::{
    Db, Result, Scope,
    qos::{Share, sums},
    sql::{Sql, Value, values},
};
use crate::model::{Bytes, Millicores, QosClass};
#[doc(hidden)]
pub use crate::report::tables::qos::BY_NODE;

const ALL_TEAMS: &str = "";
const ANY_SEVERITY: i64 = -1;
/// The columns that [`sums`] yields by node, and that are stored.
const SUMS: &str = "node, pods, guaranteed, burstable, best_effort, \
    cpu_request_millicores, guaranteed_cpu_request_millicores, burstable_cpu_request_millicores, \
    memory_request_bytes, guaranteed_memory_request_bytes, burstable_memory_request_bytes";

/// A row for each node, with a column for each class.
pub(crate) fn in_scope(scope: &Scope) -> Sql {
    let pods = "SELECT p.node, p.qos_class, 1 AS pods, p.cpu_request_millicores, p.memory_request_bytes \
        FROM workloads w CROSS JOIN pods p ON p.workload_id = w.id \
        WHERE p.gone_at IS NULL AND p.node IS NOT NULL AND p.phase NOT IN ('Succeeded', 'Failed') AND";
    let pods = Sql::new(pods, values![]).join(scope.workloads());
    if scope.namespace.is_some() || scope.visible_teams.is_some() {
        return sums("node", pods);
    }
    let stored_sums = stored(Sql::new("SELECT", values![]).then(SUMS), scope);
    let Some(team) = &scope.team else { return stored_sums };
    let is_small = "AND NOT EXISTS (SELECT 1 FROM qos_by_node WHERE cluster_id = ? AND team = ?)";
    stored_sums.then("UNION ALL").join(sums("node", pods.with(is_small, values![scope.cluster_id, team])))
}

/// How many of the scope's unfinished pods are on nodes, if its sums are stored.
pub async fn stored_pod_count(db: &mut Db, scope: &Scope) -> Result<Option<i64>> {
    if scope.namespace.is_some() || scope.visible_teams.is_some() {
        Ok(None)
    } else {
        stored(Sql::new("SELECT sum(pods)", values![]), scope).scalar(db).await
    }
}

fn stored(select: Sql, scope: &Scope) -> Sql {
    let (team, severity) = (scope.team.as_deref(), scope.severity.map_or(ANY_SEVERITY.into(), Value::from));
    let rows = "FROM qos_by_node WHERE cluster_id = ? AND team = ? AND least_severity = ?";
    select.with(rows, values![scope.cluster_id, team.unwrap_or(ALL_TEAMS), severity])
}

/// A class without pods is left out.
pub async fn of_node(db: &mut Db, cluster_id: i64, node: &str) -> Result<BTreeMap<QosClass, Share>> {
    // BestEffort pods request nothing themselves, but a RuntimeClass can add its overhead.
    let query = "WITH held AS (SELECT * FROM occupied_nodes WHERE cluster_id = ? AND node = ?) \
        SELECT 'Guaranteed', guaranteed, guaranteed_cpu_request_millicores, guaranteed_memory_request_bytes FROM held \
        UNION ALL SELECT 'Burstable', burstable, burstable_cpu_request_millicores, burstable_memory_request_bytes FROM held \
        UNION ALL SELECT 'BestEffort', best_effort, \
            cpu_request_millicores - guaranteed_cpu_request_millicores - burstable_cpu_request_millicores, \
            memory_request_bytes - guaranteed_memory_request_bytes - burstable_memory_request_bytes FROM held";
    let rows: Vec<(QosClass, i64, Millicores, Bytes)> = Sql::new(query, values![cluster_id, node]).all(db).await?;
    let shares = rows.into_iter().map(|(class, pods, cpu, memory)| (class, Share { pods, cpu, memory }));
    Ok(shares.filter(|(_, share)| share.pods > 0).collect())
}

/// Must follow the pods, the workloads' severities and [`super::qos::set`].
pub async fn refresh(db: &mut Db, cluster_id: i64) -> Result<()> {
    let groups = "WITH large_teams AS (SELECT team FROM qos_by_namespace WHERE cluster_id = ?1 GROUP BY team \
            HAVING sum(pods) >= 1000 AND 10 * sum(pods) >= (SELECT sum(pods) FROM qos_by_namespace WHERE cluster_id = ?1)), \
        alike AS MATERIALIZED (SELECT iif(w.team IN large_teams, w.team, NULL) AS large_team, \
                coalesce(w.severity, ?2) AS severity, p.node, p.qos_class, count(*) AS pods, \
                total(p.cpu_request_millicores) AS cpu_request_millicores, \
                total(p.memory_request_bytes) AS memory_request_bytes \
            FROM pods p INDEXED BY present_pods CROSS JOIN workloads w ON w.id = p.workload_id \
            WHERE p.cluster_id = ?1 AND p.gone_at IS NULL AND p.node IS NOT NULL AND p.phase NOT IN ('Succeeded', 'Failed') \
            GROUP BY 3, 1, 2, 4), \
        severities (least_severity) AS (VALUES (?2), (0), (1), (2)) \
        INSERT INTO qos_by_node (cluster_id, team, least_severity,";
    let by_filter = "SELECT * FROM (SELECT ?3 AS team, * FROM alike UNION ALL \
            SELECT large_team, * FROM alike WHERE large_team IS NOT NULL) \
        CROSS JOIN severities WHERE severity >= least_severity";
    Sql::new("DELETE FROM qos_by_node WHERE cluster_id = ?", values![cluster_id]).execute(db).await?;
    let rows = sums("team, least_severity, node", Sql::new(by_filter, values![]));
    let into = Sql::new(groups, values![cluster_id, ANY_SEVERITY, ALL_TEAMS]).then(SUMS);
    into.then(") SELECT ?1, team, least_severity,")
        .then(SUMS)
        .then("FROM (")
        .join(rows)
        .then(")")
        .execute(db)
        .await
        .map(drop)
}
