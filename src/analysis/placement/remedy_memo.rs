//! What was found by playing a workload through, kept for its other waiting pods.

use std::{cell::RefCell, collections::HashMap};

use crate::model::{Snippet, WorkloadRef};

/// A fix as the explanation of one pod shows it.
pub(super) type ShownFix = (String, Vec<Snippet>);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Asked<'a> {
    pub workload: &'a WorkloadRef,
    pub leaves_room_aside: bool,
    /// Where the workload has no template, the address of the pod's own, and the node of a DaemonSet's pod.
    pub pod: Option<(usize, &'a Option<String>)>,
}

/// A StatefulSet can have a thousand waiting pods, each explained on its own, and they all have one remedy.
#[derive(Default)]
pub(crate) struct RemedyMemo<'a> {
    pub(super) fixes: RefCell<HashMap<Asked<'a>, Option<ShownFix>>>,
    /// The lowest PriorityClass with which all replicas would fit.
    pub(super) classes: RefCell<HashMap<&'a WorkloadRef, Option<&'a str>>>,
}
