//! A workload's unscheduled pods, in as few groups as need a verdict each.

use std::collections::HashMap;

use super::{Candidate, Engine};
use crate::{
    analysis::cluster::Workload,
    model::{IDENTITY_LABELS, Pod, PodSpec},
};

/// Sets of like pods that differ from each other only in the names of claims which are in the same state.
/// Every pod of a family has the same feasible nodes.
pub(crate) type Family<'a> = Vec<Vec<&'a Pod>>;

/// Oldest first.
pub(crate) fn families<'a>(engine: &Engine<'a>, workload: &Workload<'a>) -> Vec<Family<'a>> {
    let sets = engine.unscheduled(workload);
    if sets.len() < 2 {
        return sets.into_iter().map(|pods| vec![pods]).collect();
    }
    let (mut families, mut positions) = (Vec::<Family>::new(), HashMap::new());
    for pods in sets {
        let (pod, candidate) = (pods[0], Candidate::of_pod(pods[0]));
        let state = |name: &String| {
            let claim = engine.storage.claim(&pod.namespace, name)?;
            let has_volume = engine.storage.volume_of(&pod.namespace, name).is_some();
            let if_exclusive =
                claim.single_pod.then(|| engine.storage.sole_users(claim).iter().any(|user| user.node.is_some()));
            Some((claim.bound, has_volume, claim.deleting, &claim.storage_class, if_exclusive))
        };
        let key = (
            PodSpec { volume_claims: Vec::new(), ..pod.spec().clone() },
            Vec::from_iter(pod.template.labels.iter().filter(|(key, _)| !IDENTITY_LABELS.contains(&key.as_str()))),
            Vec::from_iter(candidate.claims.iter().map(state)),
            engine.reach_of(&pod.namespace, &candidate.claims),
            (&pod.daemon_node, &pod.status.nominated_node),
        );
        match *positions.entry(key).or_insert(families.len()) {
            position if position < families.len() => families[position].push(pods),
            _ => families.push(vec![pods]),
        }
    }
    families
}
