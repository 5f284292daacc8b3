//! Reading what happened in a period. Each list is newest first, and ends at a limit.

use sqlx::types::Json;

use super::{nodes::NodeChange, periods::Periods, workloads::Change};
use crate::{
    model::{Container, Severity, Time, WorkloadRef, incident::Cause},
    store::{
        Db, Result, Scope,
        sql::{Sql, values},
        stability::totals::IncidentsOf,
    },
};

/// The workload that something happened to.
#[derive(Clone, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Owned {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub team: String,
}

impl Owned {
    pub fn id(&self) -> WorkloadRef {
        WorkloadRef::new(&self.namespace, &self.kind, &self.name)
    }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Incident {
    pub id: String,
    pub time: Time,
    pub cause: Cause,
    pub count: u64,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub node: Option<String>,
    #[sqlx(flatten)]
    pub workload: Owned,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct WorkloadChange {
    pub time: Time,
    pub change: Change,
    pub previous_scan: Option<Time>,
    pub replicas_before: Option<i32>,
    pub replicas: Option<i32>,
    pub containers_before: Option<Json<Vec<Container>>>,
    pub containers: Option<Json<Vec<Container>>>,
    #[sqlx(flatten)]
    pub workload: Owned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type, strum::IntoStaticStr)]
#[sqlx(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingTurn {
    Opened,
    Returned,
    Fixed,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct FindingChange {
    pub time: Time,
    pub turn: FindingTurn,
    pub key: String,
    pub rule: String,
    pub severity: Severity,
    #[sqlx(flatten)]
    pub workload: Owned,
}

#[derive(Debug, sqlx::FromRow)]
pub(crate) struct InCluster<T> {
    pub cluster_id: i64,
    #[sqlx(flatten)]
    pub row: T,
}

/// The first rows of a `SELECT` whose first column is a time, in brackets. They are chosen before anything is joined.
fn newest(rows: Sql, limit: usize) -> Sql {
    Sql::new("(", values![]).join(rows).with("ORDER BY 1 DESC LIMIT ?)", values![limit])
}

fn newest_of_all(selects: impl IntoIterator<Item = Sql>, limit: usize) -> Sql {
    let each = selects.into_iter().map(|rows| Sql::new("SELECT * FROM", values![]).join(newest(rows, limit)));
    newest(each.reduce(|all, next| all.then("UNION ALL").join(next)).unwrap_or_default(), limit)
}

pub(crate) async fn incidents(
    db: &mut Db,
    periods: Periods<'_>,
    of: IncidentsOf<'_>,
    limit: usize,
) -> Result<Vec<InCluster<Incident>>> {
    let rows = Sql::new("SELECT time, id, cause, count, pod, container, node, workload_id", values![]);
    let chosen = match of {
        IncidentsOf::All => periods.in_cluster("cluster_id"),
        IncidentsOf::Workload(id) => Sql::new("WHERE workload_id = ?", values![id]),
        IncidentsOf::Node(node) => periods.in_cluster("cluster_id").with("AND node = ?", values![node]),
    };
    let rows = rows.join(periods.from("incidents")).join(chosen).join(periods.during("time"));
    Sql::new("SELECT i.*, cluster_id, namespace, kind, name, team FROM", values![])
        .join(newest(rows.join(periods.of_workloads()), limit))
        .then("i CROSS JOIN workloads w ON w.id = workload_id ORDER BY time DESC")
        .all(db)
        .await
}

/// For a workload, those of the nodes on which it has or lately had a pod, or had an incident in the period.
pub(crate) async fn node_changes(
    db: &mut Db,
    periods: Periods<'_>,
    of: IncidentsOf<'_>,
    limit: usize,
) -> Result<Vec<InCluster<NodeChange>>> {
    let query = Sql::new("SELECT n.*", values![]).join(periods.from("node_changes n"));
    let query = query.join(periods.in_cluster("cluster_id")).join(periods.during("time"));
    let query = match of {
        IncidentsOf::All => query,
        IncidentsOf::Node(node) => query.with("AND node = ?", values![node]),
        IncidentsOf::Workload(id) => {
            let hosts = "AND node IN (SELECT node FROM pods WHERE workload_id = ? \
                UNION SELECT node FROM incident_sums WHERE workload_id = ? AND seconds = 86400";
            let until = periods.0.iter().map(|scope| scope.until).max();
            query.with(hosts, values![id, id]).join(periods.after_start("last")).with("AND start <= ?)", values![until])
        }
    };
    query.with("ORDER BY time DESC LIMIT ?", values![limit]).all(db).await
}

/// Of one workload, by its row id, or of all in the scope.
pub(crate) async fn workload_changes(
    db: &mut Db,
    periods: Periods<'_>,
    workload: Option<i64>,
    limit: usize,
) -> Result<Vec<InCluster<WorkloadChange>>> {
    let select = |columns, table, time| {
        let chosen = match workload {
            Some(id) => Sql::new("WHERE workload_id = ?", values![id]),
            None => periods.in_cluster("cluster_id"),
        };
        Sql::new(columns, values![]).join(periods.from(table)).join(chosen).join(periods.during(time))
    };
    let recorded = "SELECT time, workload_id, change, previous_scan, replicas_before, replicas";
    let recorded = select(recorded, "workload_changes", "time").join(periods.of_workloads());
    // A workload's first revision is how it was found, and no change.
    let revised = select("SELECT since, workload_id, 'revised', NULL, NULL, NULL", "revisions r", "since")
        .then("AND EXISTS (SELECT 1 FROM revisions WHERE workload_id = r.workload_id AND since < r.since)")
        .join(periods.of_workloads());
    // Jobs and one-off pods come and go all day. Without a QoS class, no scan ever held the workload.
    let deleted = "SELECT gone_at, id AS workload_id, 'deleted', NULL, NULL, NULL";
    let deleted = select(deleted, "workloads w", "gone_at")
        .then("AND kind IN ('Deployment', 'StatefulSet', 'DaemonSet', 'Rollout', 'CronJob') AND qos_class IS NOT NULL")
        .join(periods.filters());
    let columns = "SELECT c.*, w.cluster_id, namespace, kind, name, team, \
        (SELECT containers FROM revisions WHERE change = 'revised' AND workload_id = w.id AND since < time \
            ORDER BY since DESC LIMIT 1) AS containers_before, \
        (SELECT containers FROM revisions WHERE change = 'revised' AND workload_id = w.id AND since = time) AS containers FROM";
    Sql::new(columns, values![])
        .join(newest_of_all([recorded, revised, deleted], limit))
        .then("c CROSS JOIN workloads w ON w.id = c.workload_id ORDER BY time DESC")
        .all(db)
        .await
}

/// Suppressed findings are left out, and so is the end of one whose workload merely finished.
pub(crate) async fn finding_changes(
    db: &mut Db,
    periods: Periods<'_>,
    of: IncidentsOf<'_>,
    limit: usize,
) -> Result<Vec<InCluster<FindingChange>>> {
    let select = |columns, tables, time| {
        let chosen = match of {
            IncidentsOf::All => periods.in_cluster("cluster_id"),
            // The plus keeps SQLite from reading the whole cluster's findings.
            IncidentsOf::Workload(id) => periods.in_cluster("+cluster_id").with("AND workload_id = ?", values![id]),
            IncidentsOf::Node(node) => periods
                .in_cluster("cluster_id")
                .with("AND namespace = '' AND kind = 'Node' AND name = ?", values![node]),
        };
        let rows = Sql::new(columns, values![]).join(periods.from(tables)).join(chosen).join(periods.during(time));
        rows.then("AND suppressed = 0").join(periods.filters())
    };
    // A finding's own row holds its latest period, and an index covers it.
    let opened = |table| {
        select("SELECT opened_at AS time, iif(returns > 0, 'returned', 'opened') AS turn, id", table, "opened_at")
    };
    // Without filters, an index in the order of time lets SQLite stop early.
    let still_open = match matches!(of, IncidentsOf::All) && !periods.0.iter().any(Scope::is_narrowed) {
        true => opened("findings w INDEXED BY open_findings_by_time").then("AND closed_as IS NULL"),
        false => opened("findings w").then("AND closed_at IS NULL"),
    };
    let earlier = |columns, time| {
        select(columns, "findings w INDEXED BY returned_findings CROSS JOIN finding_periods p ON finding_id = id", time)
            .then("AND returns > 0 AND number < returns")
    };
    let fixed = select("SELECT closed_at, 'fixed', id", "findings w", "closed_at").then("AND closed_as = 'fixed'");
    let turns = newest_of_all(
        [
            still_open,
            opened("findings w").join(periods.after_start("closed_at")),
            fixed,
            earlier("SELECT p.opened_at, iif(number > 0, 'returned', 'opened'), id", "p.opened_at"),
            earlier("SELECT p.closed_at, 'fixed', id", "p.closed_at").then("AND p.closed_as = 'fixed'"),
        ],
        limit,
    );
    Sql::new("SELECT time, turn, cluster_id, key, rule, severity, namespace, kind, name, team FROM", values![])
        .join(turns)
        .then("CROSS JOIN findings USING (id) ORDER BY time DESC")
        .all(db)
        .await
}

/// The timeline's entries, which `report` has folded and put into the scope.
pub fn entries(scope: &Scope) -> Sql {
    entries_in(Sql::new("SELECT", values![]), scope.computed_rows.as_deref().unwrap_or("[]"))
}

/// The same from the JSON of several clusters' entries, with the column `cluster`.
pub(crate) fn entries_of_clusters(rows: &str) -> Sql {
    entries_in(Sql::new("SELECT value ->> 'cluster' AS cluster,", values![]), rows)
}

fn entries_in(select: Sql, rows: &str) -> Sql {
    let columns = "e.key AS position, value ->> 'time' AS time, value ->> 'until' AS until, value ->> 'lane' AS lane, \
          value ->> 'event' AS event, value ->> 'count' AS count, value ->> 'namespace' AS namespace, value ->> 'kind' AS kind, \
          value ->> 'name' AS name, value ->> 'team' AS team, value ->> 'node' AS node, value ->> 'message' AS message, \
          value ->> 'incident' AS incident, value ->> 'finding' AS finding FROM json_each(?) e";
    select.with(columns, values![rows])
}
