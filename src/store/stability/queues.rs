//! Each node's eviction queue and memory, as of the newest scan.

use std::collections::{BTreeMap, HashMap};

#[doc(hidden)]
pub use crate::report::tables::stability::{EVICTION_ORDER, NODE_MEMORY};
use crate::{
    model::{
        Bytes, QosClass, WorkloadRef,
        eviction::{Place, Queue, Standing},
    },
    store::{
        Db, Result, Scope, qos_nodes,
        sql::{Batch, Sql, Value, hash_of, values},
        table::{OnConflict, insert, table},
    },
};

/// The scope's computed rows, if it has any, are the nodes to look at.
pub(crate) fn places(scope: &Scope) -> Sql {
    let select = "SELECT *, memory_usage_bytes - memory_request_bytes AS memory_excess_bytes, \
        (SELECT kind FROM workloads WHERE id = workload_id) AS kind, \
        (SELECT name FROM workloads WHERE id = workload_id) AS name, \
        iif(standing IN (?, ?), NULL, position) AS rank, standing IN (?, ?, ?) AS estimated, CASE standing";
    let [exempt, estimated] = [Standing::is_exempt, Standing::is_estimate]
        .map(|holds| Standing::all().filter(move |standing| holds(*standing)));
    let mut sql = Sql::new(select, exempt.chain(estimated).map(|standing| standing.id().into()).collect());
    for standing in Standing::all() {
        sql = sql.with("WHEN ? THEN ?", values![standing.id(), standing.reason()]);
    }
    sql.with("END AS reason FROM queue_places WHERE cluster_id = ?", values![scope.cluster_id])
        .when("AND node IN (SELECT value FROM json_each(?))", scope.computed_rows.as_deref())
        .join(super::of_workloads_in(scope))
}

pub(crate) fn node_memory(scope: &Scope) -> Sql {
    let select =
        "SELECT *, round(100.0 * used_bytes / allocatable_bytes) AS used_percent FROM node_queues WHERE cluster_id = ?";
    let all = Sql::new(select, values![scope.cluster_id]);
    let hosts = Sql::new("AND node IN (SELECT node FROM (", values![]).join(qos_nodes::in_scope(scope)).then("))");
    if scope.is_narrowed() { all.join(hosts) } else { all }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct NodeMemoryRow {
    pub pods: i64,
    pub pods_without_limit: i64,
    pub pods_unmeasured: i64,
    pub allocatable_bytes: Option<Bytes>,
    pub requested_bytes: Bytes,
    pub limits_bytes: Bytes,
    pub used_bytes: Option<Bytes>,
    pub pressure: Option<String>,
}

pub async fn memory(db: &mut Db, cluster_id: i64, node: &str) -> Result<Option<NodeMemoryRow>> {
    Sql::new("SELECT * FROM node_queues WHERE cluster_id = ? AND node = ?", values![cluster_id, node])
        .optional(db)
        .await
}

/// How many pods are on nodes, and how many running ones among them have no usage reading.
pub async fn pod_counts(db: &mut Db, cluster_id: i64) -> Result<(i64, i64)> {
    let query =
        "SELECT coalesce(sum(pods), 0), coalesce(sum(pods_unmeasured), 0) FROM node_queues WHERE cluster_id = ?";
    Sql::new(query, values![cluster_id]).one(db).await
}

/// The namespace, name and working set of each pod in a queue that has a reading.
pub(crate) async fn memory_use(db: &mut Db, cluster_id: i64) -> Result<Vec<(String, String, Bytes)>> {
    let query = "SELECT namespace, pod, memory_usage_bytes FROM queue_places \
        WHERE cluster_id = ? AND memory_usage_bytes IS NOT NULL";
    Sql::new(query, values![cluster_id]).all(db).await
}

/// Where one pod of a workload stands.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct PlaceRow {
    pub node: String,
    pub pod: String,
    pub position: i64,
    pub pods: i64,
    #[sqlx(try_from = "String")]
    pub standing: Standing,
    pub memory_request_bytes: Bytes,
    pub memory_usage_bytes: Option<Bytes>,
}

/// The workload's pods that are nearest the front of their queues.
pub async fn foremost(db: &mut Db, cluster_id: i64, workload_id: i64, limit: usize) -> Result<Vec<PlaceRow>> {
    let query = "SELECT p.*, q.pods FROM node_queues q CROSS JOIN queue_places p USING (cluster_id, node) \
        WHERE cluster_id = ?1 AND p.workload_id = ?2 AND node IN (SELECT node FROM pods WHERE workload_id = ?2 AND gone_at IS NULL) \
        ORDER BY position, node LIMIT ?3";
    Sql::new(query, values![cluster_id, workload_id, limit]).all(db).await
}

/// Replaces all of a cluster's queues, and leaves alone those that have not changed.
pub async fn set(
    db: &mut Db,
    cluster_id: i64,
    queues: &[Queue<'_>],
    workload_id: impl Fn(&WorkloadRef) -> Option<i64>,
    is_nearly_full: impl Fn(&Queue) -> bool,
) -> Result<()> {
    let known = Sql::new("SELECT node, digest, pods FROM node_queues WHERE cluster_id = ?", values![cluster_id]);
    let known: Vec<(String, i64, u32)> = known.all(db).await?;
    let mut unmatched: HashMap<_, _> = known.into_iter().map(|(node, hash, pods)| (node, (hash, pods))).collect();
    let (mut changed, mut summaries, mut shortened) = (Vec::new(), Vec::new(), Vec::new());
    let places = queues.iter().flat_map(|queue| {
        let mut rows = Vec::new();
        for (place, position) in queue.places.iter().zip(1..) {
            let workload_id = workload_id(&place.pod.workload).unwrap_or_default();
            rows.push(place_record(cluster_id, queue, place, position, workload_id));
        }
        let summary = queue_record(cluster_id, queue, is_nearly_full(queue));
        let (hash, before) = (hash_of(&(&summary, &rows)), unmatched.remove(queue.name));
        if before.is_some_and(|(known, _)| known == hash) {
            return Vec::new();
        }
        if before.is_some_and(|(_, pods)| pods as usize > rows.len()) {
            shortened.push((queue.name, rows.len()));
        }
        changed.push(queue);
        summaries.push(QueueRecord { digest: hash, ..summary });
        rows
    });
    insert(db, OnConflict::Update, places).await?;
    insert(db, OnConflict::Update, summaries).await?;
    insert(db, OnConflict::Update, changed.iter().map(|queue| super::queue_search::names(cluster_id, queue))).await?;

    let lengths = shortened.into_iter().chain(unmatched.keys().map(|node| (node.as_str(), 0)));
    let trim = "DELETE FROM queue_places WHERE (cluster_id, node, position) IN (SELECT cluster_id, node, position \
        FROM (VALUES {rows}) CROSS JOIN queue_places ON cluster_id = column1 AND node = column2 AND position > column3)";
    Batch::new(trim).run(db, lengths.map(|(node, length)| values![cluster_id, node, length])).await?;
    for delete in [
        "DELETE FROM node_queues WHERE (cluster_id, node) IN (SELECT * FROM (VALUES {rows}))",
        "DELETE FROM queue_names WHERE (cluster_id, node) IN (SELECT * FROM (VALUES {rows}))",
    ] {
        Batch::new(delete).run(db, unmatched.keys().map(|node| values![cluster_id, node])).await?;
    }
    Ok(())
}

table! {
    #[derive(Hash)]
    struct PlaceRecord<'a> in queue_places, fixed(cluster_id, node, position) {
        cluster_id: i64,
        node: &'a str,
        position: usize,
        workload_id: i64,
        namespace: &'a str,
        pod: &'a str,
        standing: &'a str,
        qos_class: QosClass,
        priority: i32,
        memory_request_bytes: Bytes,
        memory_usage_bytes: Option<Bytes>,
        oom_score_adj: Value,
    }
}

fn place_record<'a>(
    cluster_id: i64,
    queue: &'a Queue,
    place: &'a Place,
    position: usize,
    workload_id: i64,
) -> PlaceRecord<'a> {
    let pod = place.pod;
    let names = pod.spec().containers.iter().map(|container| &container.name);
    let scores: BTreeMap<_, _> = names.zip(&place.oom_score_adj).collect();
    PlaceRecord {
        cluster_id,
        node: queue.name,
        position,
        workload_id,
        namespace: &pod.namespace,
        pod: &pod.name,
        standing: place.standing.id(),
        qos_class: place.qos_class,
        priority: pod.priority(),
        memory_request_bytes: place.request,
        memory_usage_bytes: place.usage,
        oom_score_adj: Value::json(&scores),
    }
}

table! {
    #[derive(Hash)]
    struct QueueRecord<'a> in node_queues, fixed(cluster_id, node) {
        cluster_id: i64,
        node: &'a str,
        digest: i64,
        pods: usize,
        pods_over_request: Option<usize>,
        pods_without_limit: u32,
        pods_unmeasured: u32,
        allocatable_bytes: Option<Bytes>,
        requested_bytes: Bytes,
        limits_bytes: Bytes,
        used_bytes: Option<Bytes>,
        pressure: Option<String>,
        first_to_go: Option<String>,
        nearly_full: bool,
    }
}

fn queue_record<'a>(cluster_id: i64, queue: &'a Queue, nearly_full: bool) -> QueueRecord<'a> {
    let memory = &queue.memory;
    let over_request = queue.places.iter().filter(|place| place.excess() > Some(Bytes(0))).count();
    let first = queue.places.first().filter(|place| place.rank.is_some());
    QueueRecord {
        cluster_id,
        node: queue.name,
        digest: 0,
        pods: queue.places.len(),
        pods_over_request: memory.used.map(|_| over_request),
        pods_without_limit: memory.pods_without_limit,
        pods_unmeasured: memory.pods_unmeasured,
        allocatable_bytes: memory.allocatable,
        requested_bytes: memory.requested,
        limits_bytes: memory.limits,
        used_bytes: memory.used,
        pressure: queue.node.filter(|node| !node.pressure.is_empty()).map(|node| node.pressure.join(", ")),
        first_to_go: first.map(|place| format!("{}/{}", place.pod.namespace, place.pod.name)),
        nearly_full,
    }
}
