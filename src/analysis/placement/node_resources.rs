//! What nodes have left of each resource. Each sum is made on first use, and each size of request
//! is compared with it once.

use std::{cell::RefCell, rc::Rc};

use super::{NodeIndex, NodeSet, PodIndex, Resident, pod_index::will_leave};
use crate::{
    analysis::maps::HashMap,
    analysis::requests,
    model::{CPU, Pod, Quantity, ResourceList, kind},
};

pub const PODS: &str = "pods";

/// What decides whether a pod's requests count in a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Holder {
    priority: i32,
    is_nominee: bool,
    will_leave: bool,
    is_daemon: bool,
}

/// Which pods hold their requests.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Holders {
    None,
    Daemons,
    Some {
        lasting_only: bool,
        least_priority: i32,
        /// The least priority at which a nominated pod counts, if any does.
        nominees_from: Option<i32>,
    },
}

/// Amounts by node, in the scheduler's units.
pub(crate) type Column = Rc<[i64]>;

#[derive(Default)]
pub struct NodeResources {
    free: RefCell<HashMap<(Holders, String), Column>>,
    fitting: RefCell<HashMap<(Holders, String, i64), NodeSet>>,
}

impl Holder {
    pub const LEAST: Self = Self::placed(i32::MIN);

    pub fn of(pod: &Pod) -> Self {
        Self {
            priority: pod.priority(),
            is_nominee: pod.node.is_none(),
            will_leave: will_leave(pod),
            is_daemon: pod.is_static || pod.workload.kind == kind::DAEMON_SET,
        }
    }

    /// A pod that an overlay has placed.
    pub const fn placed(priority: i32) -> Self {
        Self { priority, is_nominee: false, will_leave: false, is_daemon: false }
    }
}

impl Holders {
    pub const BOUND: Self = Self::Some { lasting_only: false, least_priority: i32::MIN, nominees_from: None };

    pub fn include(self, holder: Holder) -> bool {
        match self {
            Self::None => false,
            Self::Daemons => holder.is_daemon && !holder.is_nominee,
            Self::Some { nominees_from, .. } if holder.is_nominee => {
                nominees_from.is_some_and(|least| holder.priority >= least)
            }
            Self::Some { lasting_only, least_priority, .. } => {
                holder.priority >= least_priority && !(lasting_only && holder.will_leave)
            }
        }
    }
}

impl NodeResources {
    pub(super) fn fitting(
        &self,
        nodes: &NodeIndex,
        pods: &PodIndex,
        holders: Holders,
        resource: &str,
        units: i64,
    ) -> NodeSet {
        let compare = || {
            let free = self.free(nodes, pods, holders, resource);
            nodes.none().with((0..free.len()).filter(|&node| units <= free[node]))
        };
        self.fitting.borrow_mut().entry((holders, resource.to_owned(), units)).or_insert_with(compare).clone()
    }

    pub(super) fn free(&self, nodes: &NodeIndex, pods: &PodIndex, holders: Holders, resource: &str) -> Column {
        let mut columns = self.free.borrow_mut();
        Rc::clone(columns.entry((holders, resource.to_owned())).or_insert_with(|| sum(nodes, pods, holders, resource)))
    }
}

fn sum(nodes: &NodeIndex, pods: &PodIndex, holders: Holders, resource: &str) -> Column {
    let allocatable = |node| nodes.node(node).allocatable.get(resource).map_or(0, |amount| units(resource, amount));
    let mut free: Vec<i64> = (0..nodes.len()).map(allocatable).collect();
    for group in pods.groups.iter().filter(|_| holders != Holders::None) {
        let mut usual = None;
        let counts = |resident: &&Resident| holders.include(Holder::of(resident.pod));
        for &Resident { pod, node } in group.residents.iter().filter(counts) {
            let is_resizing = pod.status.containers.iter().any(|status| status.resize.is_some());
            let measure = || held(pod, resource);
            let share = if is_resizing { measure() } else { *usual.get_or_insert_with(measure) };
            free[node] = free[node].saturating_sub(share);
        }
    }
    free.into()
}

/// The positive amounts, with one of `pods`.
pub(crate) fn with_pod_slot(requests: &ResourceList) -> ResourceList {
    requests.iter().filter(|(_, amount)| amount.is_positive()).chain([(PODS, Quantity::from_units(1))]).collect()
}

/// All that a pod holds on its node.
pub(crate) fn held_by(pod: &Pod) -> ResourceList {
    with_pod_slot(&requests::of_placed(pod))
}

pub(crate) fn held(pod: &Pod, resource: &str) -> i64 {
    match resource {
        PODS => 1,
        _ => requests::of_placed(pod).positive(resource).map_or(0, |amount| units(resource, amount)),
    }
}

/// The scheduler rounds once for a pod: CPU to millicores, the rest to whole units.
pub(crate) fn units(resource: &str, amount: Quantity) -> i64 {
    if resource == CPU { amount.millicores().0 } else { amount.units() }
}

/// The reverse of [`units`].
pub(crate) fn quantity(resource: &str, units: i64) -> Quantity {
    if resource == CPU { Quantity::from_millis(units) } else { Quantity::from_units(units) }
}
