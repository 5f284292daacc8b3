//! A change that belongs in a workload's manifests: its sizing advice, or the fix of one of its findings.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldChange, Patch, Quantity, WorkloadRef};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub workload: WorkloadRef,
    pub team: String,
    pub helm_release: Option<String>,
    /// `None` for the sizing advice.
    pub rule: Option<String>,
    /// Whole sentences.
    pub why: String,
    pub evidence: Vec<String>,
    pub patches: Vec<Patch>,
    /// The requests and limits among those, with the values that the pods run with.
    pub running: Vec<FieldChange>,
    pub replicas: usize,
    /// What must be done in the cluster as well, each with its commands.
    pub further_steps: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Raise,
    Cut,
}

impl Direction {
    /// `None` if nothing changes. A missing request is nothing, and a missing limit is no bound.
    pub fn of(old: Option<Quantity>, new: Quantity, is_limit: bool) -> Option<Self> {
        match old.map_or(if is_limit { Ordering::Less } else { Ordering::Greater }, |old| new.cmp(&old)) {
            Ordering::Greater => Some(Self::Raise),
            Ordering::Less => Some(Self::Cut),
            Ordering::Equal => None,
        }
    }
}

/// A manifest may write a whole amount as a number.
pub fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

impl Proposal {
    /// What the pods run with in the field of this change.
    pub fn running_value(&self, change: &FieldChange) -> Option<Quantity> {
        quantity(&self.running.iter().find(|running| running.overlaps(change))?.value)
    }

    /// `None` unless it changes a request or a limit.
    pub fn direction(&self, change: &FieldChange) -> Option<Direction> {
        Direction::of(self.running_value(change), quantity(&change.value)?, change.amount()?.is_limit)
    }
}
