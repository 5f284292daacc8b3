//! Whether a pod of the advised size has a node to run on.

use std::borrow::Cow;

use super::{Sizing, Values};
use crate::{
    analysis::requests,
    model::{Bytes, Millicores, Node, PodSpec, Resources},
};

/// What a pod would ask of a node after the advice.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    cpu: Option<Millicores>,
    memory: Option<Bytes>,
    /// The highest limit that the advice raises.
    memory_limit: Option<Bytes>,
}

impl Demand {
    /// `None` if the advice raises nothing, and so makes nothing harder to place.
    pub fn of(sizing: &Sizing, spec: &PodSpec) -> Option<Self> {
        let raised = |pick: fn(&Values) -> Option<i64>| {
            let above = sizing.containers.iter().filter(move |own| pick(&own.advice.values) > pick(&own.current));
            above.filter_map(move |own| pick(&own.advice.values)).max()
        };
        let memory_limit = raised(|own| own.memory_limit.map(|own| own.0)).map(Bytes);
        let request =
            raised(|own| own.cpu_request.map(|own| own.0)).or(raised(|own| own.memory_request.map(|own| own.0)));
        if request.is_none() && memory_limit.is_none() {
            return None;
        }
        let mut total = requests::aggregate(spec, |container| {
            let advised = sizing.container(&container.name).map(|own| own.advice.values.or(own.current));
            Cow::Owned(Resources::from(advised.unwrap_or_default()).requests)
        });
        total.add(&spec.overhead);
        Some(Self { cpu: total.cpu(), memory: total.memory(), memory_limit })
    }

    pub fn fits(&self, node: &Node) -> bool {
        self.requests_fit(node) && self.memory_limit <= node.allocatable.memory()
    }

    fn requests_fit(&self, node: &Node) -> bool {
        self.cpu <= node.allocatable.cpu() && self.memory <= node.allocatable.memory()
    }

    /// Says so if none of these nodes, even empty, holds it. Without nodes nothing can be said.
    pub fn warning(&self, eligible: &[&Node]) -> Option<String> {
        if eligible.iter().any(|node| self.fits(node)) {
            return None;
        }
        let largest = eligible.iter().max_by_key(|node| (node.allocatable.memory(), node.allocatable.cpu()))?;
        let (cpu, memory) = (largest.allocatable.cpu()?, largest.allocatable.memory()?);
        let need = match self.memory_limit.filter(|_| eligible.iter().any(|node| self.requests_fit(node))) {
            Some(limit) => format!("The advised memory limit of {limit} is"),
            None => format!(
                "A pod of the advised size requests {} CPU and {} of memory, which is",
                self.cpu.unwrap_or_default(),
                self.memory.unwrap_or_default()
            ),
        };
        Some(format!(
            "{need} more than any eligible node holds: the largest, `{}`, has {cpu} CPU and {memory} allocatable. Add larger nodes or split the work.",
            largest.name
        ))
    }
}
