//! Pods. One that has gone is kept a while, since its events can arrive after it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Db, Result, Scope,
    sql::{Batch, Sql, Value, hash_of, values},
    table::{OnConflict, insert, table},
};
use crate::model::{Bytes, Coverage, Millicores, Phase, Pod, PodSpec, QosClass, Time};
#[doc(hidden)]
pub use crate::report::tables::inventory::PODS;

pub(crate) fn listed(scope: &Scope) -> Sql {
    let select = "SELECT w.namespace, w.kind, w.name, p.name AS pod, p.id, p.node, p.created, p.status, p.restarts, \
               p.qos_class, p.cpu_request_millicores, p.memory_request_bytes \
             FROM workloads w CROSS JOIN pods p ON p.workload_id = w.id WHERE p.gone_at IS NULL AND";
    Sql::new(select, values![]).join(scope.workloads())
}

/// What is concluded about a pod for its row.
#[derive(Hash)]
pub struct Facts {
    pub workload_id: i64,
    pub status: String,
    pub qos_class: QosClass,
    pub cpu_request: Millicores,
    pub memory_request: Bytes,
}

/// A pod as a scan or a watch last showed it.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct PodRow {
    pub uid: String,
    pub workload_id: i64,
    pub node: Option<String>,
    pub created: Option<Time>,
    pub qos_class: QosClass,
    /// Its containers, resources and priority alone.
    #[sqlx(json)]
    pub spec: PodSpec,
}

/// The pods that have had this name, newest first.
pub async fn named(db: &mut Db, cluster_id: i64, namespace: &str, name: &str) -> Result<Vec<PodRow>> {
    let query = "SELECT uid, workload_id, node, created, qos_class, spec FROM pods JOIN specs ON specs.id = spec_id \
        WHERE cluster_id = ? AND namespace = ? AND name = ? ORDER BY created DESC";
    Sql::new(query, values![cluster_id, namespace, name]).all(db).await
}

pub(crate) async fn present_uids(db: &mut Db, cluster_id: i64) -> Result<HashSet<String>> {
    let query = "SELECT uid FROM pods WHERE cluster_id = ? AND gone_at IS NULL AND uid != ''";
    Ok(Sql::new(query, values![cluster_id]).column(db).await?.into_iter().collect())
}

/// The uids of these workloads' present pods, each with its workload's id.
pub(crate) async fn present_in(db: &mut Db, workload_ids: impl Iterator<Item = i64>) -> Result<HashMap<String, i64>> {
    let query = "SELECT uid, workload_id FROM json_each(?) k CROSS JOIN pods ON workload_id = k.value \
        WHERE gone_at IS NULL AND uid != ''";
    let ids = Value::json(&workload_ids.collect::<Vec<_>>());
    Ok(Sql::new(query, values![ids]).all(db).await?.into_iter().collect())
}

/// Writes the pods of a snapshot, where they differ from their rows.
pub struct Writer {
    cluster_id: i64,
    /// Set when the snapshot is not the newest scan: its pods are then noted as past ones.
    gone_at: Option<Time>,
    /// By their hash, the ids of the row and of the spec of the present pods that the snapshot has not shown yet.
    unmatched: HashMap<i64, (i64, i64)>,
    /// By the hash of what is kept of a spec.
    spec_ids: HashMap<i64, i64>,
    /// The address of the previous pod's template, which its replicas share, and its spec's id.
    last_spec: Option<(usize, i64)>,
    /// Those that are yet to be written.
    new_specs: Vec<SpecRecord>,
    on_conflict: OnConflict,
}

table! {
    struct SpecRecord in specs {
        id: i64,
        spec: Value,
    }
}

table! {
    struct PodRecord in pods, fixed(cluster_id, namespace, name, uid) {
        cluster_id: i64,
        namespace: String,
        name: String,
        uid: String,
        workload_id: i64,
        spec_id: i64,
        node: Option<String>,
        created: Option<Time>,
        phase: Phase,
        status: String,
        restarts: i64,
        qos_class: QosClass,
        cpu_request_millicores: Millicores,
        memory_request_bytes: Bytes,
        digest: i64,
        gone_at: Option<Time>,
    }
}

impl Writer {
    pub async fn for_newest_scan(db: &mut Db, cluster_id: i64, coverage: &Coverage) -> Result<Self> {
        let select = "SELECT digest, id, spec_id FROM pods INDEXED BY present_pods WHERE cluster_id = ? AND gone_at IS NULL \
            AND ? AND (namespace, name) NOT IN (SELECT value ->> 0, value ->> 1 FROM json_each(?)) AND";
        // A pod that was skipped as malformed has not gone.
        let skipped: Vec<_> = coverage.skipped.iter().map(|object| [&object.namespace, &object.name]).collect();
        let names_all_skipped = coverage.skipped_count <= skipped.len();
        let present = Sql::new(select, values![cluster_id, names_all_skipped, Value::json(&skipped)]);
        let present = present.join(Sql::scanned("namespace", coverage));
        let mut writer = Self::new(cluster_id, None, OnConflict::Update);
        present.each(db, |(hash, id, spec_id)| _ = writer.unmatched.insert(hash, (id, spec_id))).await?;
        Ok(writer)
    }

    pub fn for_history(cluster_id: i64, seen: Time) -> Self {
        let learn_node = "ON CONFLICT DO UPDATE SET node = excluded.node WHERE node IS NULL AND gone_at IS NOT NULL";
        Self::new(cluster_id, Some(seen), OnConflict::Clause(learn_node))
    }

    fn new(cluster_id: i64, gone_at: Option<Time>, on_conflict: OnConflict) -> Self {
        let (unmatched, spec_ids) = (HashMap::new(), HashMap::new());
        Self { cluster_id, gone_at, unmatched, spec_ids, last_spec: None, new_specs: Vec::new(), on_conflict }
    }

    #[doc(hidden)]
    pub async fn put(&mut self, db: &mut Db, pod: &Pod, facts: Facts) -> Result<()> {
        self.put_all(db, [(pod, facts)].into_iter()).await
    }

    pub(crate) async fn put_all(&mut self, db: &mut Db, pods: impl Iterator<Item = (&Pod, Facts)>) -> Result<()> {
        insert(db, self.on_conflict, pods.filter_map(|(pod, facts)| self.row_if_changed(pod, facts))).await?;
        insert(db, OnConflict::Ignore, std::mem::take(&mut self.new_specs)).await
    }

    fn row_if_changed(&mut self, pod: &Pod, facts: Facts) -> Option<PodRecord> {
        let spec_id = self.spec_id(pod);
        let restarts: i64 = pod.status.containers.iter().map(|status| i64::from(status.restart_count)).sum();
        let (identity, phase) = ((&pod.namespace, &pod.name, &pod.uid), pod.status.phase);
        let hash = hash_of(&(identity, spec_id, &pod.node, pod.created, phase, restarts, &facts));
        if self.unmatched.remove(&hash).is_some() {
            return None;
        }
        Some(PodRecord {
            cluster_id: self.cluster_id,
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            workload_id: facts.workload_id,
            spec_id,
            node: pod.node.clone(),
            created: pod.created,
            phase,
            status: facts.status,
            restarts,
            qos_class: facts.qos_class,
            cpu_request_millicores: facts.cpu_request,
            memory_request_bytes: facts.memory_request,
            digest: hash,
            gone_at: self.gone_at,
        })
    }

    fn spec_id(&mut self, pod: &Pod) -> i64 {
        let address = Arc::as_ptr(&pod.template) as usize;
        if let Some((_, id)) = self.last_spec.filter(|(last, _)| *last == address) {
            return id;
        }
        // A StatefulSet's pods have a template each, but differ only in what is not kept.
        let PodSpec { containers, resources, overhead, priority_class, priority, restart_policy, .. } = pod.spec();
        let hash = hash_of(&(containers, resources, overhead, priority_class, priority, restart_policy));
        let id = match self.spec_ids.get(&hash) {
            Some(id) => *id,
            None => self.add_spec(pod.spec().clone()),
        };
        self.spec_ids.insert(hash, id);
        self.last_spec = Some((address, id));
        id
    }

    fn add_spec(&mut self, whole: PodSpec) -> i64 {
        let PodSpec { containers, resources, overhead, priority_class, priority, restart_policy, .. } = whole;
        let kept =
            PodSpec { containers, resources, overhead, priority_class, priority, restart_policy, ..PodSpec::default() };
        let spec = Value::json(&kept);
        let id = hash_of(&spec);
        self.new_specs.push(SpecRecord { id, spec });
        id
    }

    /// Marks as gone the rows that were neither matched nor rewritten.
    pub async fn finish(self, db: &mut Db, now: Time) -> Result<()> {
        let mark = "UPDATE pods SET gone_at = column3 FROM (VALUES {rows}) WHERE id = column1 AND digest = column2";
        Batch::new(mark).run(db, self.unmatched.iter().map(|(hash, (id, _))| values![*id, *hash, now])).await?;
        // A pod that was resized has left its spec, and a past pod that is on record has not taken the new one.
        let untaken = self.spec_ids.into_values().filter(|_| self.gone_at.is_some());
        forget_unused_specs(db, self.unmatched.into_values().map(|(_, spec_id)| spec_id).chain(untaken).collect()).await
    }
}

/// Forgets pods that went before this time, and the specs that only they had.
pub async fn prune(db: &mut Db, cluster_id: i64, before: Time) -> Result<()> {
    let forget = "DELETE FROM pods INDEXED BY gone_pods WHERE cluster_id = ? AND gone_at < ? RETURNING spec_id";
    let spec_ids = Sql::new(forget, values![cluster_id, before]).column(db).await?;
    forget_unused_specs(db, spec_ids.into_iter().collect()).await
}

/// Clusters share their specs, so looking at all of them would make each scan cost as much as the whole fleet.
async fn forget_unused_specs(db: &mut Db, ids: HashSet<i64>) -> Result<()> {
    let forget = "DELETE FROM specs WHERE id IN (SELECT value FROM json_each(?)) \
        AND NOT EXISTS (SELECT 1 FROM pods WHERE spec_id = specs.id)";
    Sql::new(forget, values![Value::json(&ids)]).execute(db).await.map(drop)
}
