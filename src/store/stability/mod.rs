//! Incidents and their evidence, the eviction forecast and the PriorityClasses.

pub mod classes;
pub mod evidence;
mod incident_changes;
pub mod incidents;
pub mod observations;
pub(crate) mod queue_search;
pub mod queues;
pub(crate) mod recent;
pub(super) mod series;
mod sorted;
pub(crate) mod sums;
pub mod totals;

#[doc(hidden)]
pub use self::{evidence as dossiers, observations as looks};
use super::{
    Db, Result, Scope,
    sql::{Sql, values},
};
use crate::model::Time;
#[doc(hidden)]
pub use crate::report::tables::stability::LISTINGS;

/// The condition on a row's `workload_id`, with its `AND`. Empty for a whole cluster.
///
/// These listings also look their workload's columns up row by row: a join would be made for each
/// of a hundred thousand rows just to count them.
fn of_workloads_in(scope: &Scope) -> Sql {
    match scope.is_narrowed() {
        true => Sql::new("AND workload_id IN (SELECT id FROM workloads w WHERE", values![])
            .join(scope.workloads())
            .then(")"),
        false => Sql::default(),
    }
}

/// How long the evidence about a pod that is gone, and had no incident, waits for late scans.
const UNEVENTFUL_KEPT: chrono::TimeDelta = chrono::TimeDelta::days(7);

/// One that an event without a uid names may be the proof that the pod was not evicted.
const UNEVENTFUL_EVIDENCE: &str = "DELETE FROM dossiers AS d \
    WHERE cluster_id = ?1 AND last_seen < (SELECT heard_at FROM clusters WHERE id = ?1) - ?2 \
      AND NOT EXISTS (SELECT 1 FROM incidents WHERE dossier_id = d.id) \
      AND NOT EXISTS (SELECT 1 FROM pods WHERE cluster_id = ?1 AND namespace = d.namespace AND name = d.name AND uid = d.uid) \
      AND NOT EXISTS (SELECT 1 FROM dossiers WHERE cluster_id = ?1 AND namespace = d.namespace AND name = d.name AND uid = '')";

/// Forgets a cluster's incidents from before this time, and the evidence that only they rested on.
/// Returns how many incidents that were.
pub async fn prune(db: &mut Db, cluster_id: i64, before: Time) -> Result<u64> {
    let incidents = Sql::new("DELETE FROM incidents WHERE cluster_id = ? AND time < ?", values![cluster_id, before]);
    let forgotten = incidents.execute(db).await?;
    series::prune(db, cluster_id, before).await?;
    let evidence = "DELETE FROM dossiers WHERE cluster_id = ? AND last_seen < ? \
        AND NOT EXISTS (SELECT 1 FROM incidents WHERE dossier_id = dossiers.id)";
    Sql::new(evidence, values![cluster_id, before]).execute(db).await?;
    Sql::new(UNEVENTFUL_EVIDENCE, values![cluster_id, UNEVENTFUL_KEPT.num_seconds()]).execute(db).await?;
    Sql::new("DELETE FROM partial_scans WHERE cluster_id = ? AND taken_at < ?", values![cluster_id, before])
        .execute(db)
        .await?;
    Ok(forgotten)
}
