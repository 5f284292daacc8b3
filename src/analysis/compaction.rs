//! Decides which pods of a scan may stay compact: those about which the rules then conclude the same.

use std::collections::HashSet;

use super::placement::PodIndex;
use crate::model::{IDENTITY_LABELS, LabelSelector, Origin, OwnParts, Snapshot, TemplatePool, WorkloadRef, kind};

/// Gives all others their whole templates back. The pods' workloads must be resolved.
pub(crate) fn settle(snapshot: &mut Snapshot) {
    if !snapshot.pods.iter().any(|pod| pod.is_compact()) {
        return;
    }
    // A scan of some namespaces is judged together with the others, whose selectors are not known yet.
    let is_whole_scan = snapshot.header.origin != Origin::Watch && snapshot.header.coverage.namespaces.is_empty();
    let is_harmless = is_whole_scan && !has_selector_of_single_pods(snapshot);
    // Without a template, one of the pods stands in for it.
    let sets = snapshot.controllers.iter().filter(|set| set.id.kind == kind::STATEFUL_SET && set.template.is_some());
    let sets: HashSet<&WorkloadRef> = sets.filter(|_| is_harmless).map(|set| &set.id).collect();
    let mut pool = TemplatePool::default();
    for pod in snapshot.pods.iter_mut().filter(|pod| pod.is_compact() && !sets.contains(&*pod.workload)) {
        pod.template = pool.share(std::sync::Arc::unwrap_or_clone(pod.whole_template()));
        pod.own = OwnParts::default();
    }
}

fn has_selector_of_single_pods(snapshot: &Snapshot) -> bool {
    let reads_identity = |selector: &LabelSelector| {
        let mut keys = selector.labels.keys().chain(selector.expressions.iter().map(|requirement| &requirement.key));
        keys.any(|key| IDENTITY_LABELS.contains(&key.as_str()))
    };
    let of_controllers = snapshot.controllers.iter().filter_map(|controller| controller.template.as_ref());
    let mut templates = snapshot.pods.iter().map(|pod| &pod.template).chain(of_controllers);
    snapshot.budgets.iter().filter_map(|budget| budget.selector.as_ref()).any(reads_identity)
        || templates.any(|template| PodIndex::selects_by(&template.spec, &IDENTITY_LABELS))
}
