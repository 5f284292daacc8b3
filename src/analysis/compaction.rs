//! Lets the pods of a StatefulSet share one template, as those of a Deployment do.
//!
//! They differ in their claims and in two labels, so each has a template of its own, which is half of all memory.

use std::{collections::HashSet, sync::Arc};

use super::placement::{PodIndex, waiting::IDENTITY_LABELS};
use crate::model::{LabelSelector, Pod, PodTemplate, Snapshot, TemplatePool, WorkloadRef, kind};

pub(crate) struct Compaction {
    /// Those with a template, so that no pod of theirs stands in for one.
    stateful_sets: HashSet<WorkloadRef>,
}

impl Compaction {
    /// `None` if there is nothing to gain, or if some selector tells such pods apart.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let sets =
            snapshot.controllers.iter().filter(|set| set.id.kind == kind::STATEFUL_SET && set.template.is_some());
        let compaction = Self { stateful_sets: sets.map(|set| set.id.clone()).collect() };
        let reads_identity = |selector: &LabelSelector| {
            let mut keys =
                selector.labels.keys().chain(selector.expressions.iter().map(|requirement| &requirement.key));
            keys.any(|key| IDENTITY_LABELS.contains(&key.as_str()))
        };
        let of_controllers = snapshot.controllers.iter().filter_map(|controller| controller.template.as_ref());
        let mut templates = snapshot.pods.iter().map(|pod| &pod.template).chain(of_controllers);
        (snapshot.pods.iter().any(|pod| compaction.covers(pod))
            && !snapshot.budgets.iter().filter_map(|budget| budget.selector.as_ref()).any(reads_identity)
            && !templates.any(|template| PodIndex::selects_by(&template.spec, &IDENTITY_LABELS)))
        .then_some(compaction)
    }

    /// A pod that waits for a node is judged by itself, and stays as it is.
    fn covers(&self, pod: &Pod) -> bool {
        pod.node.is_some() && self.stateful_sets.contains(&*pod.workload)
    }

    /// The rules conclude the same afterwards, but the snapshot can no longer be encoded.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        let mut pool = TemplatePool::default();
        for pod in snapshot.pods.iter_mut().filter(|pod| self.covers(pod)) {
            let mut template: PodTemplate = Arc::unwrap_or_clone(std::mem::take(&mut pod.template));
            template.labels.retain(|key, _| !IDENTITY_LABELS.contains(&key));
            pod.own_claims = std::mem::take(&mut template.spec.volume_claims).into();
            // A copy, since a few survivors would keep every page of the old ones in memory.
            pod.template = pool.share(template.clone());
        }
    }
}
