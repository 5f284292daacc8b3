//! Workloads, open findings and advice, summed at each ingest so that pages need not read them all.
//!
//! A row is of one namespace, team and severity: a finding's own, or the worst among a workload's findings.

use std::collections::HashMap;

use super::{
    Db, Result, Scope,
    sql::{Batch, Sql, values},
};
use crate::model::{Severity, history::CUT_HOURS};

const WORKLOADS: &str = "INSERT INTO sums (cluster_id, namespace, team, severity, workloads, pods, \
        cpu_request_millicores, memory_request_bytes, containers, containers_sampled, containers_with_week, \
        reclaimable_cpu_millicores, reclaimable_memory_bytes, missing_cpu_millicores, missing_memory_bytes) \
    SELECT ?1, namespace, team, severity, count(*), sum(pods), total(cpu_request_millicores), total(memory_request_bytes), \
        sum(containers), sum(sampled), sum(with_week), total(spare_cpu), total(spare_memory), sum(short_cpu), sum(short_memory) \
    FROM (SELECT namespace, team, pods, w.cpu_request_millicores, w.memory_request_bytes, severity, \
            count(*) FILTER (WHERE role != 'init') AS containers, \
            count(*) FILTER (WHERE role != 'init' AND covered_hours > 0) AS sampled, \
            count(*) FILTER (WHERE role != 'init' AND covered_hours >= ?2) AS with_week, \
            max(total(cpu_surplus_millicores), 0) AS spare_cpu, max(total(memory_surplus_bytes), 0) AS spare_memory, \
            max(sum(0.0 - cpu_surplus_millicores), 0.0) AS short_cpu, max(sum(0.0 - memory_surplus_bytes), 0.0) AS short_memory \
        FROM workloads w INDEXED BY present_workloads LEFT JOIN sizing s ON s.workload_id = w.id \
        WHERE w.cluster_id = ?1 AND gone_at IS NULL GROUP BY w.id) \
    GROUP BY namespace, team, severity";

const FINDINGS: &str = "INSERT INTO sums (cluster_id, namespace, team, severity, findings) \
    SELECT ?1, namespace, team, severity, count(*) FROM findings \
    WHERE cluster_id = ?1 AND closed_at IS NULL AND suppressed = 0 GROUP BY namespace, team, severity";

/// Gives each workload the severity of its worst finding, and returns those by id.
pub async fn grade_workloads(db: &mut Db, cluster_id: i64) -> Result<HashMap<i64, Severity>> {
    let worst = "SELECT workload_id, max(severity) FROM findings \
        WHERE cluster_id = ? AND closed_at IS NULL AND suppressed = 0 GROUP BY +workload_id";
    let worst: HashMap<i64, Severity> = Sql::new(worst, values![cluster_id]).all(db).await?.into_iter().collect();
    let graded =
        "SELECT id, severity FROM workloads INDEXED BY graded_workloads WHERE cluster_id = ? AND severity IS NOT NULL";
    let graded: HashMap<i64, Severity> = Sql::new(graded, values![cluster_id]).all(db).await?.into_iter().collect();
    let changed = worst.keys().chain(graded.keys()).filter(|id| worst.get(id) != graded.get(id));
    let grade = Batch::new("UPDATE workloads SET severity = column2 FROM (VALUES {rows}) WHERE id = column1");
    grade.run(db, changed.map(|id| values![*id, worst.get(id).copied()])).await?;
    Ok(worst)
}

/// Must follow [`grade_workloads`], and the last change to a cluster's advice.
pub async fn refresh(db: &mut Db, cluster_id: i64) -> Result<()> {
    Sql::new("DELETE FROM sums WHERE cluster_id = ?", values![cluster_id]).execute(db).await?;
    Sql::new(WORKLOADS, values![cluster_id, CUT_HOURS]).execute(db).await?;
    Sql::new(FINDINGS, values![cluster_id]).execute(db).await.map(drop)
}

/// A number of rows that the sums hold.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Summed {
    OpenFindings,
    /// Without init containers.
    Containers,
}

impl Summed {
    pub(super) fn counting(self, scope: &Scope) -> Sql {
        match self {
            Self::OpenFindings => select("SELECT coalesce(sum(findings), 0)", scope),
            Self::Containers => select("SELECT coalesce(sum(containers), 0)", scope),
        }
    }
}

/// Selects from the scope's rows.
pub(super) fn select(columns: &'static str, scope: &Scope) -> Sql {
    Sql::new(columns, values![]).then("FROM sums w WHERE").join(scope.workloads())
}
