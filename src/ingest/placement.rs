//! The placement part of an ingest: findings, each workload's outlook, and a verdict for each unscheduled pod.

use std::collections::HashMap;

use super::context::Context;
use crate::{
    analysis::placement::NodeSet,
    model::{Explanation, Pod, WorkloadRef},
    rules::{Evaluation, placement::Placement},
    store::{
        Db, Result,
        placement::{self, EncodedOutlook, Outlooks, PendingWriter},
    },
};

/// What placement has to store besides its findings.
pub(super) struct Verdicts<'a> {
    outlooks: Vec<(&'a WorkloadRef, EncodedOutlook)>,
    autoscaled_nodes: Vec<&'a str>,
    unscheduled: Vec<Unscheduled<'a>>,
    /// Each distinct set of feasible nodes, with its number.
    node_sets: HashMap<NodeSet, usize>,
    /// By their position in a set.
    node_names: Vec<&'a str>,
}

/// Pods of one workload that share a verdict.
struct Unscheduled<'a> {
    workload: &'a WorkloadRef,
    pods: Vec<&'a Pod>,
    explanation: Explanation,
    node_set: Option<usize>,
}

impl<'a> Verdicts<'a> {
    pub fn of(rules: &Placement<'a>, evaluation: &mut Evaluation) -> Self {
        let Placement { engine, supply: provisionable, .. } = rules;
        let (mut outlooks, mut unscheduled, mut node_sets) = (Vec::new(), Vec::new(), HashMap::new());
        rules.evaluate(evaluation, |workload, outlook| outlooks.push((workload, EncodedOutlook::of(&outlook))));
        for workload in &engine.cluster.workloads {
            for (pods, explanation, feasible) in Explanation::of_waiting(engine, provisionable, workload) {
                let next = node_sets.len();
                let node_set = feasible.map(|nodes| *node_sets.entry(nodes).or_insert(next));
                // A copy has no spare room in its lists and texts.
                let explanation = Explanation::clone(&explanation);
                unscheduled.push(Unscheduled { workload: workload.id, pods, explanation, node_set });
            }
        }
        let node_names = engine.nodes.names(&engine.nodes.all()).collect();
        Self {
            outlooks,
            autoscaled_nodes: provisionable.autoscaled.iter().copied().collect(),
            unscheduled,
            node_sets,
            node_names,
        }
    }

    pub async fn write(self, db: &mut Db, context: &Context<'_>) -> Result<()> {
        let (cluster_id, coverage) = (context.cluster_id, context.cluster.coverage());
        let mut outlooks = Outlooks::new(db, cluster_id, coverage).await?;
        for (workload, outlook) in self.outlooks {
            if let Some(id) = context.subjects.id(workload) {
                outlooks.put_encoded(id, outlook);
            }
        }
        outlooks.finish(db).await?;
        placement::note_autoscaled(db, cluster_id, self.autoscaled_nodes, context.cluster.now()).await?;

        let mut writer = PendingWriter::new(db, cluster_id, coverage).await?;
        let mut lists = HashMap::new();
        for (nodes, number) in self.node_sets {
            let names: Vec<_> = nodes.iter().map(|position| self.node_names[position]).collect();
            lists.insert(number, placement::add_node_list(db, &names).await?);
        }
        for Unscheduled { workload, pods, explanation, node_set } in self.unscheduled {
            if let Some(id) = context.subjects.id(workload) {
                writer.add(db, id, &pods, &explanation, node_set.map(|number| lists[&number])).await?;
            }
        }
        writer.finish(db).await
    }
}
