//! Each positive request, and the pod itself, must fit into what a node has left.

#[doc(hidden)]
pub use crate::analysis::placement::node_resources::NodeResources as Ledger;
pub use crate::analysis::placement::node_resources::PODS;
use crate::{
    analysis::{
        placement::{
            Constraint, NodeSet, Resident, Trial, Verdict,
            node_resources::{self, Holder, Holders, held, units},
            pod_index::will_leave,
        },
        requests,
    },
    model::{Pod, PodSpec, Quantity, ResourceList},
};

pub(super) fn filter<'a>(trial: Trial<'_, 'a>, verdict: &mut Verdict<'a>) {
    let engine = trial.engine;
    for (resource, amount) in wanted(trial.candidate.spec()).iter() {
        let units = units(resource, amount);
        let large_enough = engine.fitting(Holders::None, resource, units);
        verdict.add(Constraint::Size { resource: resource.to_owned(), amount }, large_enough);
        if !trial.assume.room {
            let mut passes = engine.fitting(holders(trial), resource, units);
            for (node, free) in corrected(trial, resource) {
                passes.set(node, units <= free);
            }
            verdict.add(Constraint::Free { resource: resource.to_owned(), amount }, passes);
        }
    }
}

/// The positive requests, with one of `pods`.
pub fn wanted(spec: &PodSpec) -> ResourceList {
    node_resources::with_pod_slot(&requests::of_spec(spec))
}

/// The node among these that has most of a resource left, or most in all, and how much.
pub fn roomiest(trial: Trial, among: &NodeSet, resource: &str, when_empty: bool) -> Option<(usize, Quantity)> {
    let mut free = trial.engine.free(if when_empty { Holders::None } else { holders(trial) }, resource).to_vec();
    if !when_empty {
        corrected(trial, resource).into_iter().for_each(|(node, left)| free[node] = left);
    }
    let amounts = among.iter().map(|node| (node, free[node].max(0)));
    let (node, most) = amounts.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    Some((node, node_resources::quantity(resource, most)))
}

fn holders(trial: Trial) -> Holders {
    let priority = trial.candidate.priority();
    let counts_nominees = !trial.assume.settled && !trial.engine.pods.nominees.is_empty();
    Holders::Some {
        lasting_only: trial.assume.settled,
        least_priority: if trial.assume.preempting { priority } else { i32::MIN },
        nominees_from: counts_nominees.then_some(priority),
    }
}

/// What is left on the few nodes where this trial differs from the shared sums.
fn corrected(trial: Trial, resource: &str) -> Vec<(usize, i64)> {
    let (candidate, holders) = (trial.candidate, holders(trial));
    let is_summed = |pod: &Pod| holders.include(Holder::of(pod));
    let mut freed = if trial.assume.alone { workload_shares(trial, resource, is_summed) } else { Vec::new() };
    let nominee = candidate.pod.filter(|pod| pod.node.is_none() && !pod.is_finished());
    let single_pods = candidate.replaces.into_iter().chain(nominee.filter(|pod| !trial.has_given_way(pod)));
    let single_pods = single_pods.filter(|pod| is_summed(pod) && !(trial.assume.alone && trial.is_own(pod)));
    freed.extend(single_pods.filter_map(|pod| share(trial, pod, resource)));
    if let Some(changes) = trial.changes {
        let requested = changes.requested.get(resource).into_iter().flatten();
        let requested = requested.filter(|((_, holder), _)| holders.include(*holder));
        freed.extend(requested.map(|((node, _), amount)| (*node, amount.saturating_neg())));
        if trial.assume.alone {
            freed.extend(placed_shares(trial, resource));
        }
    }
    if freed.is_empty() { freed } else { apply(&trial.engine.free(holders, resource), freed) }
}

/// The nodes that would have room if they held only DaemonSets, static pods and the workload's own.
pub fn beside_own_pods(trial: Trial) -> NodeSet {
    let engine = trial.engine;
    let lasts = |pod: &Pod| pod.node.is_some() && !will_leave(pod) && !Holders::Daemons.include(Holder::of(pod));
    wanted(trial.candidate.spec()).iter().fold(trial.existing_nodes(), |left, (resource, amount)| {
        let units = units(resource, amount);
        let shares = workload_shares(trial, resource, lasts).into_iter().chain(placed_shares(trial, resource));
        let taken = shares.map(|(node, share)| (node, -share)).collect();
        let mut passes = engine.fitting(Holders::Daemons, resource, units);
        for (node, free) in apply(&engine.free(Holders::Daemons, resource), taken) {
            passes.set(node, units <= free);
        }
        left.and(&passes)
    })
}

/// The node and the request of each of the workload's scanned pods that counts.
fn workload_shares(trial: Trial, resource: &str, counts: impl Fn(&Pod) -> bool) -> Vec<(usize, i64)> {
    let groups = trial.engine.pods.of_workload(trial.candidate.workload);
    let residents = groups.iter().flat_map(|group| &group.residents);
    let is_there = |resident: &Resident| trial.changes.is_none_or(|changes| !changes.has_left(resident));
    let residents = residents.filter(|resident| counts(resident.pod) && is_there(resident));
    residents.map(|resident| (resident.node, held(resident.pod, resource))).collect()
}

/// The same for the workload's pods that an overlay has placed.
fn placed_shares(trial: Trial, resource: &str) -> Vec<(usize, i64)> {
    let all = trial.changes.into_iter().flat_map(|changes| &changes.arrivals);
    let mut shares = Vec::new();
    for arrivals in all.filter(|arrivals| arrivals.candidate.workload == trial.candidate.workload) {
        let each = wanted(arrivals.candidate.spec()).get(resource).map_or(0, |amount| units(resource, amount));
        shares.extend(arrivals.pods_by_node.iter().map(|(&node, pods)| (node, each.saturating_mul(*pods))));
    }
    shares
}

fn share(trial: Trial, pod: &Pod, resource: &str) -> Option<(usize, i64)> {
    let node = trial.nodes().position(pod.node.as_ref().or(pod.status.nominated_node.as_ref())?)?;
    let has_left = trial.changes.is_some_and(|changes| changes.has_left(&Resident { pod, node }));
    (!has_left && !pod.is_finished()).then(|| (node, held(pod, resource)))
}

/// Each changed node once, with what it has left.
fn apply(free: &[i64], mut changes: Vec<(usize, i64)>) -> Vec<(usize, i64)> {
    changes.sort_by_key(|(node, _)| *node);
    let left = |of_node: &[(usize, i64)]| {
        let node = of_node[0].0;
        (node, of_node.iter().fold(free[node], |left, (_, change)| left.saturating_add(*change)))
    };
    changes.chunk_by(|a, b| a.0 == b.0).map(left).collect()
}
