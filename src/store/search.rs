//! Finding things by a part of their name.

use std::sync::Arc;

use super::{
    Db, Result,
    listing::containing,
    scope::among_teams,
    sql::{Sql, values},
    workloads::WorkloadRow,
};
use crate::model::WorkloadRef;

/// Where to look.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    pub clusters: Vec<i64>,
    /// `None` for all.
    pub teams: Option<Arc<[String]>>,
}

impl Reach {
    fn cluster(id: i64) -> Self {
        Self { clusters: vec![id], teams: None }
    }

    fn clusters(&self, column: &'static str) -> Sql {
        Sql::one_of(column, self.clusters.iter().copied())
    }

    /// The condition on a table aliased `w` that has `cluster_id` and `team`.
    fn owned(&self) -> Sql {
        self.clusters("w.cluster_id").join(among_teams(self.teams.as_deref()))
    }
}

/// A workload that was found, by its own name or by one of its pods'.
#[derive(Debug)]
pub struct Hit {
    pub cluster_id: i64,
    pub subject: WorkloadRef,
    pub pod: Option<String>,
    pub is_gone: bool,
}

/// The clusters in which one of the teams has or had a workload or a namespace.
pub(crate) async fn occupied_clusters(db: &mut Db, reach: &Reach) -> Result<Vec<i64>> {
    let teams = || among_teams(reach.teams.as_deref());
    Sql::new("SELECT id FROM clusters c WHERE", values![])
        .join(reach.clusters("id"))
        .then("AND (EXISTS (SELECT 1 FROM workloads w WHERE w.cluster_id = c.id")
        .join(teams())
        .then(") OR EXISTS (SELECT 1 FROM namespaces w WHERE w.cluster_id = c.id")
        .join(teams())
        .then("))")
        .column(db)
        .await
}

/// The clusters that have or had this team or namespace, whichever `column` names.
pub(crate) async fn clusters_with(db: &mut Db, reach: &Reach, column: &'static str, name: &str) -> Result<Vec<i64>> {
    let holds = |table| {
        let rows = Sql::new(table, values![]).join(among_teams(reach.teams.as_deref()));
        rows.then("AND").then(column).with("= ?)", values![name])
    };
    Sql::new("SELECT id FROM clusters c WHERE", values![])
        .join(reach.clusters("id"))
        .join(holds("AND (EXISTS (SELECT 1 FROM workloads w WHERE w.cluster_id = c.id"))
        .join(holds("OR EXISTS (SELECT 1 FROM namespaces w WHERE w.cluster_id = c.id"))
        .then(")")
        .column(db)
        .await
}

/// Each pair of a team and a namespace that has a workload or a finding now.
pub(crate) async fn summed_owners(db: &mut Db, reach: &Reach) -> Result<Vec<(String, String)>> {
    Sql::new("SELECT DISTINCT team, namespace FROM sums w WHERE", values![]).join(reach.owned()).all(db).await
}

/// The present workloads of this name, the worst off first, each with the id of its cluster.
pub(crate) async fn namesakes(db: &mut Db, reach: &Reach, workload: &WorkloadRef) -> Result<Vec<(i64, WorkloadRow)>> {
    #[derive(sqlx::FromRow)]
    struct Namesake {
        cluster_id: i64,
        #[sqlx(flatten)]
        row: WorkloadRow,
    }
    let select = "SELECT * FROM workloads w WHERE namespace = ? AND kind = ? AND name = ? AND gone_at IS NULL AND";
    let query = Sql::new(select, values![&workload.namespace, &workload.kind, &workload.name]).join(reach.owned());
    let found: Vec<Namesake> = query.then("ORDER BY severity DESC, cluster_id").all(db).await?;
    Ok(found.into_iter().map(|namesake| (namesake.cluster_id, namesake.row)).collect())
}

/// Matches against `namespace/Kind/name` and `namespace/name`. Exact names come first.
pub(crate) async fn workloads_in(db: &mut Db, reach: &Reach, text: &str, limit: usize) -> Result<Vec<Hit>> {
    let name = text.rsplit('/').next().unwrap_or(text);
    let select = "SELECT cluster_id, namespace, kind, name, NULL, gone_at IS NOT NULL FROM workloads w WHERE";
    let mut query = Sql::new(select, values![])
        .join(reach.owned())
        .with(r"AND namespace != '' AND name LIKE ? ESCAPE '\'", values![containing(name)]);
    if name != text {
        let paths = r"AND (namespace || '/' || name LIKE ? ESCAPE '\' OR namespace || '/' || kind || '/' || name LIKE ? ESCAPE '\')";
        query = query.with(paths, values![containing(text), containing(text)]);
    }
    let order = "ORDER BY name != ?, gone_at IS NOT NULL, length(name), namespace, name, cluster_id LIMIT ?";
    hits(db, query.with(order, values![name, limit])).await
}

pub(crate) async fn pods_in(db: &mut Db, reach: &Reach, text: &str, limit: usize) -> Result<Vec<Hit>> {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    let select = r"SELECT p.cluster_id, w.namespace, w.kind, w.name, p.name, p.gone_at IS NOT NULL
        FROM pods p CROSS JOIN workloads w ON w.id = p.workload_id WHERE p.name LIKE ? ESCAPE '\' AND";
    let query = Sql::new(select, values![containing(name)])
        .join(reach.clusters("p.cluster_id"))
        .join(among_teams(reach.teams.as_deref()))
        .when("AND p.namespace = ?", namespace);
    hits(db, query.with("LIMIT ?", values![limit])).await
}

/// Each with the id of its cluster.
pub(crate) async fn nodes_in(db: &mut Db, reach: &Reach, text: &str, limit: usize) -> Result<Vec<(i64, String)>> {
    Sql::new(r"SELECT cluster_id, name FROM nodes WHERE name LIKE ? ESCAPE '\' AND", values![containing(text)])
        .join(reach.clusters("cluster_id"))
        .with(
            r"UNION SELECT cluster_id, node FROM occupied_nodes WHERE node LIKE ? ESCAPE '\' AND",
            values![containing(text)],
        )
        .join(reach.clusters("cluster_id"))
        .with("ORDER BY 2, 1 LIMIT ?", values![limit])
        .all(db)
        .await
}

/// Teams or namespaces, whichever `column` names, each with the id of its cluster.
pub(crate) async fn owners_in(
    db: &mut Db,
    reach: &Reach,
    column: &'static str,
    text: &str,
    limit: usize,
) -> Result<Vec<(i64, String)>> {
    let matching = |table| {
        let select = Sql::new("SELECT cluster_id,", values![]).then(column).then(table).join(reach.owned());
        select.then("AND").then(column).with(r"LIKE ? ESCAPE '\'", values![containing(text)])
    };
    let both = matching("FROM workloads w WHERE").then("UNION").join(matching("FROM namespaces w WHERE"));
    both.with("ORDER BY 2, 1 LIMIT ?", values![limit]).all(db).await
}

async fn hits(db: &mut Db, query: Sql) -> Result<Vec<Hit>> {
    let hit = |(cluster_id, namespace, kind, name, pod, is_gone)| Hit {
        cluster_id,
        subject: WorkloadRef { namespace, kind, name },
        pod,
        is_gone,
    };
    Ok(query.all(db).await?.into_iter().map(hit).collect())
}

#[doc(hidden)]
pub async fn workloads(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<Hit>> {
    workloads_in(db, &Reach::cluster(cluster_id), text, limit).await
}

#[doc(hidden)]
pub async fn pods(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<Hit>> {
    pods_in(db, &Reach::cluster(cluster_id), text, limit).await
}

#[doc(hidden)]
pub async fn nodes(db: &mut Db, cluster_id: i64, text: &str, limit: usize) -> Result<Vec<String>> {
    Ok(nodes_in(db, &Reach::cluster(cluster_id), text, limit).await?.into_iter().map(|(_, name)| name).collect())
}
