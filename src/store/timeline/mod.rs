//! What the timeline needs beside incidents and findings: how nodes and workloads changed.

pub mod history;
pub mod nodes;
pub(crate) mod periods;
pub mod workloads;

use super::{
    Db, Result,
    sql::{Sql, values},
};
use crate::model::Time;

/// Forgets a cluster's changes from before this time.
pub async fn prune(db: &mut Db, cluster_id: i64, before: Time) -> Result<()> {
    for statement in [
        "DELETE FROM node_changes WHERE cluster_id = ? AND time < ?",
        "DELETE FROM workload_changes WHERE cluster_id = ? AND time < ?",
    ] {
        Sql::new(statement, values![cluster_id, before]).execute(db).await?;
    }
    Ok(())
}
