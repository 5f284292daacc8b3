//! Finding things by a part of their name.

use super::{
    Db, Result,
    listing::containing,
    sql::{Sql, values},
};
use crate::model::WorkloadRef;

/// A workload that was found, by its own name or by one of its pods'.
#[derive(Debug)]
pub struct Hit {
    pub subject: WorkloadRef,
    pub pod: Option<String>,
    pub is_gone: bool,
}

/// Matches against `namespace/Kind/name` and `namespace/name`. Exact names come first.
pub async fn workloads(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<Hit>> {
    let name = text.rsplit('/').next().unwrap_or(text);
    let query = r"SELECT namespace, kind, name, NULL, gone_at IS NOT NULL FROM workloads
        WHERE cluster_id = ?1 AND namespace != '' AND name LIKE ?2 ESCAPE '\'
          AND (?2 = ?3 OR namespace || '/' || name LIKE ?3 ESCAPE '\' OR namespace || '/' || kind || '/' || name LIKE ?3 ESCAPE '\')
        ORDER BY name != ?4, gone_at IS NOT NULL, length(name), namespace, name LIMIT ?5";
    hits(db, Sql::new(query, values![cluster_id, containing(name), containing(text), name, limit])).await
}

pub async fn pods(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<Hit>> {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    let select = r"SELECT w.namespace, w.kind, w.name, p.name, p.gone_at IS NOT NULL
        FROM pods p CROSS JOIN workloads w ON w.id = p.workload_id WHERE p.cluster_id = ? AND p.name LIKE ? ESCAPE '\'";
    let query = Sql::new(select, values![cluster_id, containing(name)]).when("AND p.namespace = ?", namespace);
    hits(db, query.with("LIMIT ?", values![limit])).await
}

pub async fn nodes(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<String>> {
    let query = r"SELECT name FROM nodes WHERE cluster_id = ?1 AND name LIKE ?2 ESCAPE '\'
        UNION SELECT node FROM occupied_nodes WHERE cluster_id = ?1 AND node LIKE ?2 ESCAPE '\' ORDER BY 1 LIMIT ?3";
    Sql::new(query, values![cluster_id, containing(text), limit]).column(db).await
}

async fn hits(db: &mut Db, query: Sql) -> Result<Vec<Hit>> {
    let hit =
        |(namespace, kind, name, pod, is_gone)| Hit { subject: WorkloadRef { namespace, kind, name }, pod, is_gone };
    Ok(query.all(db).await?.into_iter().map(hit).collect())
}
