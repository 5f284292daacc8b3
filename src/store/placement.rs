//! Unscheduled pods with their verdicts, each workload's outlook, and the nodes that can come back.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

use chrono::TimeDelta;

use super::{
    Db, Result, Scope,
    nodes::{self, NodeRow},
    sql::{Batch, Sql, Value, hash_of, values},
    table::{Insert, OnConflict, insert, table},
};
use crate::model::{Coverage, Explanation, Input, Node, NodeHistory, Outlook, Pod, Snapshot, Time, waiting_since};
#[doc(hidden)]
pub use crate::report::tables::placement::{LISTINGS, PENDING};

/// How long a node that has gone, or an autoscaler's deed, counts as a sign of what can appear.
const MEMORY: TimeDelta = TimeDelta::days(14);

table! {
    struct AutoscaledNode<'a> in autoscaled_nodes, fixed(cluster_id, node) { cluster_id: i64, node: &'a str, seen_at: Time }
}

table! {
    struct OutlookRecord in placement_outlooks, fixed(workload_id) { workload_id: i64, outlook: Value, digest: i64 }
}

table! {
    struct NodeListRecord in node_lists { id: i64, names: Value }
}

table! {
    struct ExplanationRecord in placement_accounts { id: i64, summary: String, account: Value }
}

table! {
    struct PendingRecord in pending_pods, fixed(workload_id, pod) {
        workload_id: i64,
        pod: String,
        since: Option<Time>,
        scheduler_message: Option<String>,
        account_id: i64,
        node_list_id: Option<i64>,
        feasible_count: Option<usize>,
    }
}

/// Thousands of pods can share one list of thousands of nodes, so it is looked up after they are sorted.
pub(crate) const FEASIBLE_NODES: (&str, &str) =
    ("node_list_id", "(SELECT names FROM node_lists WHERE id = node_list_id)");

pub(crate) fn pending_pods(scope: &Scope) -> Sql {
    let select = "SELECT w.namespace, p.pod, w.kind, w.name, w.team, p.since, p.feasible_count, p.scheduler_message, p.node_list_id, \
              (SELECT names FROM node_lists WHERE id = p.node_list_id) AS feasible_nodes, a.summary, \
              a.account -> 'reasons' AS reasons, a.account ->> 'fix' AS fix, a.account -> 'rejections' AS rejections, \
              coalesce(a.account -> '$.detail.funnel', '[]') AS funnel, a.account -> 'not_modelled' AS not_modelled \
            FROM pending_pods p CROSS JOIN workloads w ON w.id = p.workload_id \
            CROSS JOIN placement_accounts a ON a.id = p.account_id WHERE";
    Sql::new(select, values![]).join(scope.workloads())
}

#[derive(Debug, sqlx::FromRow)]
pub struct PendingPod {
    pub kind: String,
    pub name: String,
    pub since: Option<Time>,
    pub scheduler_message: Option<String>,
    #[sqlx(json)]
    pub account: Explanation,
    #[sqlx(json(nullable))]
    pub feasible_nodes: Option<Vec<String>>,
}

#[derive(Debug, sqlx::FromRow)]
pub struct PendingCounts {
    pub pods: i64,
    pub without_node: i64,
    pub oldest: Option<Time>,
}

pub async fn pending_pod(db: &mut Db, cluster_id: i64, namespace: &str, pod: &str) -> Result<Option<PendingPod>> {
    let query = "SELECT kind, name, since, scheduler_message, account, names AS feasible_nodes \
        FROM workloads w JOIN pending_pods p ON p.workload_id = w.id JOIN placement_accounts a ON a.id = p.account_id \
        LEFT JOIN node_lists l ON l.id = p.node_list_id WHERE cluster_id = ? AND namespace = ? AND pod = ?";
    Sql::new(query, values![cluster_id, namespace, pod]).optional(db).await
}

pub async fn pending_counts(db: &mut Db, scope: &Scope) -> Result<PendingCounts> {
    let query = "SELECT count(*) AS pods, count(*) FILTER (WHERE feasible_count = 0) AS without_node, min(since) AS oldest \
        FROM pending_pods p CROSS JOIN workloads w ON w.id = p.workload_id WHERE";
    Sql::new(query, values![]).join(scope.workloads()).one(db).await
}

pub async fn has_pending(db: &mut Db, workload_id: i64) -> Result<bool> {
    Sql::new("SELECT EXISTS (SELECT 1 FROM pending_pods WHERE workload_id = ?)", values![workload_id]).scalar(db).await
}

pub async fn outlook(db: &mut Db, workload_id: i64) -> Result<Option<Outlook>> {
    let query = Sql::new("SELECT outlook FROM placement_outlooks WHERE workload_id = ?", values![workload_id]);
    Ok(query.column::<sqlx::types::Json<Outlook>>(db).await?.pop().map(|json| json.0))
}

/// What earlier scans show about the nodes that can appear, as of this time.
pub async fn node_history(db: &mut Db, cluster_id: i64, now: Time) -> Result<NodeHistory> {
    let since = now - MEMORY;
    let select = "SELECT node FROM autoscaled_nodes WHERE cluster_id = ? AND seen_at > ?";
    let autoscaled: HashSet<String> =
        Sql::new(select, values![cluster_id, since]).column(db).await?.into_iter().collect();
    // Spot nodes come and go by the thousand, and the newest of each sort says all that they do.
    let (mut gone_nodes, mut sorts) = (Vec::new(), HashSet::new());
    let take = |NodeRow { node, gone_at }| {
        if sorts.insert(hash_of(&(likeness(&node), autoscaled.contains(&node.name)))) {
            gone_nodes.extend(gone_at.map(|time| (node, time)));
        }
    };
    nodes::gone_since(cluster_id, since).each(db, take).await?;
    Ok(NodeHistory { gone_nodes, autoscaled })
}

/// The same for a scan that is not stored yet, so also with the nodes that it is the first to miss.
pub(crate) async fn node_history_for(db: &mut Db, cluster_id: i64, scan: &Snapshot) -> Result<NodeHistory> {
    let (now, coverage) = (scan.header.taken_at, &scan.header.coverage);
    let mut history = node_history(db, cluster_id, now).await?;
    if !coverage.covers_everywhere(Input::Nodes) {
        return Ok(history);
    }
    let present: HashSet<_> = scan.nodes.iter().map(|node| &node.name).collect();
    let mut missed = Vec::new();
    for name in nodes::present_names(db, cluster_id).await? {
        if !present.contains(&name) && !coverage.may_have_skipped_named("", &name) {
            missed.extend(nodes::find(db, cluster_id, &name).await?.map(|row| (row.node, now)));
        }
    }
    history.gone_nodes.splice(..0, missed);
    Ok(history)
}

#[doc(hidden)]
pub use node_history as past;

/// Equal for the nodes of one group. A taint's value with a digit is left out: on a departing node it is a time or an id.
fn likeness(node: &Node) -> impl Hash {
    let labels: Vec<_> = node.labels.iter().filter(|(key, _)| *key != "kubernetes.io/hostname").collect();
    let is_stable = |value: &&String| !value.contains(|c: char| c.is_ascii_digit());
    let taints: Vec<_> =
        node.taints.iter().map(|taint| (&taint.key, Some(&taint.value).filter(is_stable), &taint.effect)).collect();
    (labels, taints, &node.allocatable)
}

pub async fn note_autoscaled(db: &mut Db, cluster_id: i64, nodes: Vec<&str>, now: Time) -> Result<()> {
    let forget = "DELETE FROM autoscaled_nodes WHERE cluster_id = ? AND seen_at <= ?";
    Sql::new(forget, values![cluster_id, now - MEMORY]).execute(db).await?;
    insert(db, OnConflict::Update, nodes.into_iter().map(|node| AutoscaledNode { cluster_id, node, seen_at: now }))
        .await
}

/// The ids of the workloads that the scan looked at.
fn scanned_workloads(cluster_id: i64, coverage: &Coverage) -> Sql {
    let select = Sql::new(
        "(SELECT id FROM workloads INDEXED BY present_workloads WHERE cluster_id = ? AND gone_at IS NULL AND",
        values![cluster_id],
    );
    select.join(Sql::scanned("namespace", coverage)).then(")")
}

/// An outlook in its stored form, which takes a fraction of the room.
pub(crate) struct EncodedOutlook(Value);

impl EncodedOutlook {
    pub fn of(outlook: &Outlook) -> Self {
        // A copy has no spare room.
        Self(Value::clone(&Value::json(outlook)))
    }
}

/// Replaces the outlooks of the scanned namespaces, and writes only those that changed.
pub struct Outlooks {
    unmatched: HashMap<i64, i64>,
    changed: Vec<OutlookRecord>,
}

impl Outlooks {
    pub async fn new(db: &mut Db, cluster_id: i64, coverage: &Coverage) -> Result<Self> {
        let select = Sql::new("SELECT workload_id, digest FROM placement_outlooks WHERE workload_id IN", values![]);
        let stored = select.join(scanned_workloads(cluster_id, coverage)).all(db).await?;
        Ok(Self { unmatched: stored.into_iter().collect(), changed: Vec::new() })
    }

    #[doc(hidden)]
    pub fn put(&mut self, workload_id: i64, outlook: &Outlook) {
        self.put_encoded(workload_id, EncodedOutlook::of(outlook));
    }

    pub(crate) fn put_encoded(&mut self, workload_id: i64, EncodedOutlook(json): EncodedOutlook) {
        let hash = hash_of(&json);
        if self.unmatched.remove(&workload_id) != Some(hash) {
            self.changed.push(OutlookRecord { workload_id, outlook: json, digest: hash });
        }
    }

    pub async fn finish(self, db: &mut Db) -> Result<()> {
        let delete = Batch::new("DELETE FROM placement_outlooks WHERE workload_id IN (VALUES {rows})");
        delete.run(db, self.unmatched.into_keys().map(|id| values![id])).await?;
        insert(db, OnConflict::Update, self.changed).await
    }
}

/// Replaces the unscheduled pods of the scanned namespaces.
pub struct PendingWriter {
    pods: Insert<PendingRecord>,
    explanations: Insert<ExplanationRecord>,
    /// The explanations and node lists that the replaced pods had, and that no new one has yet.
    released: HashSet<i64>,
}

/// A stored list of feasible nodes.
#[derive(Clone, Copy)]
pub struct NodeList {
    id: i64,
    length: usize,
}

pub async fn add_node_list(db: &mut Db, names: &[&str]) -> Result<NodeList> {
    let list = NodeList { id: hash_of(&names), length: names.len() };
    insert(db, OnConflict::Ignore, [NodeListRecord { id: list.id, names: Value::json(&names) }]).await?;
    Ok(list)
}

impl PendingWriter {
    pub async fn new(db: &mut Db, cluster_id: i64, coverage: &Coverage) -> Result<Self> {
        let delete = Sql::new("DELETE FROM pending_pods WHERE workload_id IN", values![]);
        let delete = delete.join(scanned_workloads(cluster_id, coverage)).then(" RETURNING account_id, node_list_id");
        let deleted: Vec<(i64, Option<i64>)> = delete.all(db).await?;
        Ok(Self {
            released: deleted.into_iter().flat_map(|(explanation, list)| [Some(explanation), list]).flatten().collect(),
            pods: Insert::new(OnConflict::Update),
            explanations: Insert::new(OnConflict::Ignore),
        })
    }

    /// Takes pods of one workload that share a verdict.
    pub async fn add(
        &mut self,
        db: &mut Db,
        workload_id: i64,
        pods: &[&Pod],
        explanation: &Explanation,
        feasible: Option<NodeList>,
    ) -> Result<()> {
        let json = Value::json(explanation);
        let id = hash_of(&json);
        for used in [Some(id), feasible.map(|list| list.id)].iter().flatten() {
            self.released.remove(used);
        }
        self.explanations
            .push(db, ExplanationRecord { id, summary: explanation.reasons.join(" "), account: json })
            .await?;
        for pod in pods {
            let said = pod.status.unscheduled.as_ref().map(|condition| condition.message.clone());
            let record = PendingRecord {
                workload_id,
                pod: pod.name.clone(),
                since: waiting_since(pod),
                scheduler_message: said.filter(|message| !message.is_empty()),
                account_id: id,
                node_list_id: feasible.map(|list| list.id),
                feasible_count: feasible.map(|list| list.length),
            };
            self.pods.push(db, record).await?;
        }
        Ok(())
    }

    pub async fn finish(self, db: &mut Db) -> Result<()> {
        self.pods.finish(db).await?;
        self.explanations.finish(db).await?;
        // The sweep reads the rows of every cluster, so a scan that frees nothing is spared it.
        if self.released.is_empty() {
            return Ok(());
        }
        for unused in [
            "DELETE FROM placement_accounts WHERE id NOT IN (SELECT account_id FROM pending_pods)",
            "DELETE FROM node_lists WHERE id NOT IN (SELECT node_list_id FROM pending_pods WHERE node_list_id NOTNULL)",
        ] {
            Sql::new(unused, values![]).execute(db).await?;
        }
        Ok(())
    }
}
