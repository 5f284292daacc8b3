//! Recording rollouts and changes of scale, and the Helm release that each workload belongs to.

use std::collections::HashMap;

use crate::{
    model::Time,
    store::{
        Db, Result,
        sql::{Sql, Value, values},
        table::{self, OnConflict, table},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    RolledOut,
    Scaled,
    /// Read from `revisions`.
    Revised,
    /// Read from `workloads`.
    Deleted,
}

table! {
    #[derive(Clone, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
    pub struct WorkloadState in workload_states, fixed(workload_id) {
        workload_id: i64,
        /// The template hashes of its live pods, sorted, with spaces between them.
        templates: String,
        replicas: Option<i32>,
        helm_release: Option<String>,
    }
}

table! {
    pub struct ChangeRecord in workload_changes {
        cluster_id: i64,
        time: Time,
        workload_id: i64,
        change: &'static str,
        replicas_before: Option<i32>,
        replicas: Option<i32>,
        /// `None` if the time is exact. Otherwise it happened after this scan, and `time` is the next one's.
        previous_scan: Option<Time>,
    }
}

/// By the workload's id.
pub async fn states(db: &mut Db, cluster_id: i64) -> Result<HashMap<i64, WorkloadState>> {
    let query = "SELECT s.* FROM workloads w INDEXED BY present_workloads CROSS JOIN workload_states s ON s.workload_id = w.id \
        WHERE w.cluster_id = ? AND w.gone_at IS NULL";
    let all: Vec<WorkloadState> = Sql::new(query, values![cluster_id]).all(db).await?;
    Ok(all.into_iter().map(|state| (state.workload_id, state)).collect())
}

pub async fn add(db: &mut Db, states: Vec<WorkloadState>, changes: Vec<ChangeRecord>) -> Result<()> {
    table::insert(db, OnConflict::Update, states).await?;
    table::insert(db, OnConflict::Ignore, changes).await
}

/// The Helm release of each of these findings that has one, by its key.
pub async fn releases_of_findings(db: &mut Db, keys: &[&str]) -> Result<HashMap<String, String>> {
    let query = "SELECT f.key, helm_release FROM json_each(?) k CROSS JOIN findings f ON f.key = k.value \
        CROSS JOIN workload_states USING (workload_id) WHERE helm_release IS NOT NULL";
    Ok(Sql::new(query, values![Value::json(&keys)]).all::<(String, String)>(db).await?.into_iter().collect())
}

/// Adds `helm_release` to rows of findings.
pub fn with_release(findings: Sql) -> Sql {
    let select =
        "SELECT *, (SELECT helm_release FROM workload_states WHERE workload_id = f.workload_id) AS helm_release FROM (";
    Sql::new(select, values![]).join(findings).then(") f")
}
