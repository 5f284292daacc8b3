//! Everything that one scan, or one batch of a watch, saw.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{history::UsageRecord, *};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub header: Header,
    /// In a watch batch a pod may occur several times, oldest state first.
    pub pods: Vec<Pod>,
    pub controllers: Vec<Controller>,
    pub nodes: Vec<Node>,
    pub node_pools: Vec<NodePool>,
    pub namespaces: Vec<Namespace>,
    pub priority_classes: Vec<PriorityClass>,
    pub events: Vec<Event>,
    pub hpas: Vec<Hpa>,
    pub vpas: Vec<Vpa>,
    pub limit_ranges: Vec<LimitRange>,
    pub volumes: Vec<PersistentVolume>,
    pub claims: Vec<VolumeClaim>,
    pub usage: Vec<PodUsage>,
    /// Past usage, read from Prometheus.
    pub history: Vec<UsageRecord>,
}

/// When and how a snapshot was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub taken_at: Time,
    pub origin: Origin,
    pub kubernetes_version: Option<String>,
    pub coverage: Coverage,
    /// For a watch batch: since when, up to `taken_at`, the watch ran without a break.
    pub watched_since: Option<Time>,
    /// How far Prometheus has been read, once this snapshot is stored.
    pub prometheus_read_until: Option<Time>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    #[default]
    Live,
    Dump,
    /// Changes only: it adds to the history and leaves the current state alone.
    Watch,
    /// The demo's made-up cluster.
    Sample,
}

/// What a scanner must know from the database that it feeds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScanHints {
    pub prometheus_read_until: Option<Time>,
    /// The namespaces that it was read for. Empty means all.
    pub prometheus_namespaces: Vec<String>,
    /// Annotations that the config reads, and that must so be kept.
    pub annotation_keys: Vec<String>,
    /// How one-off pods are grouped.
    pub one_off_labels: Vec<Vec<String>>,
}

/// Any one thing that a snapshot holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Pod(Box<Pod>),
    Controller(Box<Controller>),
    Node(Box<Node>),
    NodePool(Box<NodePool>),
    Namespace(Namespace),
    PriorityClass(PriorityClass),
    Event(Box<Event>),
    Hpa(Hpa),
    Vpa(Vpa),
    LimitRange(Box<LimitRange>),
    Volume(PersistentVolume),
    Claim(VolumeClaim),
    Usage(PodUsage),
    History(UsageRecord),
}

impl Snapshot {
    pub fn add(&mut self, object: Object) {
        match object {
            Object::Pod(pod) => self.pods.push(*pod),
            Object::Controller(controller) => self.controllers.push(*controller),
            Object::Node(node) => self.nodes.push(*node),
            Object::NodePool(pool) => self.node_pools.push(*pool),
            Object::Namespace(namespace) => self.namespaces.push(namespace),
            Object::PriorityClass(class) => self.priority_classes.push(class),
            Object::Event(event) => self.events.push(*event),
            Object::Hpa(hpa) => self.hpas.push(hpa),
            Object::Vpa(vpa) => self.vpas.push(vpa),
            Object::LimitRange(range) => self.limit_ranges.push(*range),
            Object::Volume(volume) => self.volumes.push(volume),
            Object::Claim(claim) => self.claims.push(claim),
            Object::Usage(usage) => self.usage.push(usage),
            Object::History(record) => self.history.push(record),
        }
    }
}

/// Hands out one allocation for equal templates, so that 500 replicas cost one.
#[derive(Debug, Default)]
pub struct TemplatePool(HashSet<Arc<PodTemplate>>);

impl TemplatePool {
    pub fn share(&mut self, template: PodTemplate) -> Arc<PodTemplate> {
        if let Some(shared) = self.0.get(&template) {
            return Arc::clone(shared);
        }
        let shared = Arc::new(template);
        self.0.insert(Arc::clone(&shared));
        shared
    }
}
