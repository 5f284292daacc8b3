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
    pub storage_classes: Vec<StorageClass>,
    pub runtime_classes: Vec<RuntimeClass>,
    pub budgets: Vec<DisruptionBudget>,
    pub quotas: Vec<ResourceQuota>,
    pub scaled_objects: Vec<ScaledObject>,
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
    /// Whoever scans says that this is a new cluster under the old name.
    #[serde(skip_serializing_if = "is_default")]
    pub rebuilt: bool,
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
    /// The kinds that it can take. A server of the first release does not say.
    #[serde(default = "InputNames::of_first_release")]
    pub inputs: InputNames,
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
    StorageClass(StorageClass),
    RuntimeClass(Box<RuntimeClass>),
    Budget(Box<DisruptionBudget>),
    Quota(Box<ResourceQuota>),
    ScaledObject(ScaledObject),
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
            Object::StorageClass(class) => self.storage_classes.push(class),
            Object::RuntimeClass(class) => self.runtime_classes.push(*class),
            Object::Budget(budget) => self.budgets.push(*budget),
            Object::Quota(quota) => self.quotas.push(*quota),
            Object::ScaledObject(scaled) => self.scaled_objects.push(scaled),
        }
    }

    /// Drops everything that came from this input.
    pub(crate) fn remove(&mut self, input: Input) {
        match input {
            Input::Pods => self.pods.clear(),
            Input::Nodes => self.nodes.clear(),
            Input::NodePools => self.node_pools.clear(),
            Input::Namespaces => self.namespaces.clear(),
            Input::PriorityClasses => self.priority_classes.clear(),
            Input::Events => self.events.clear(),
            Input::HorizontalPodAutoscalers => self.hpas.clear(),
            Input::VerticalPodAutoscalers => self.vpas.clear(),
            Input::LimitRanges => self.limit_ranges.clear(),
            Input::PersistentVolumes => self.volumes.clear(),
            Input::PersistentVolumeClaims => self.claims.clear(),
            Input::PodMetrics => self.usage.clear(),
            Input::Prometheus => self.history.clear(),
            Input::PodDisruptionBudgets => self.budgets.clear(),
            Input::ResourceQuotas => self.quotas.clear(),
            Input::RuntimeClasses => self.runtime_classes.clear(),
            Input::StorageClasses => self.storage_classes.clear(),
            Input::ScaledObjects => self.scaled_objects.clear(),
            Input::Deployments
            | Input::ReplicaSets
            | Input::StatefulSets
            | Input::DaemonSets
            | Input::Jobs
            | Input::CronJobs => {
                self.controllers.retain(|controller| Input::of_kind(&controller.id.kind) != Some(input));
            }
        }
    }

    /// Leaves out the kinds for which an older server would refuse the whole push, and returns them.
    pub fn keep_inputs(&mut self, taken: &InputNames) -> Vec<Input> {
        let left_out = taken.missing();
        left_out.iter().for_each(|input| self.remove(*input));
        self.header.coverage.gaps.retain(|gap| !left_out.contains(&gap.input));
        self.header.coverage.withheld.clone_from(&left_out);
        left_out
    }

    /// The uid of `kube-system`, which lasts as long as the cluster does.
    pub fn cluster_uid(&self) -> Option<&str> {
        self.namespaces.iter().find(|namespace| namespace.name == "kube-system")?.uid.as_deref()
    }
}

/// Hands out one allocation for equal templates, so that 500 replicas cost one.
#[derive(Debug, Default)]
pub struct TemplatePool {
    all: HashSet<Arc<PodTemplate>>,
    newest: Arc<PodTemplate>,
}

impl TemplatePool {
    /// To stand in for a pod's own while the pod is put together.
    pub(crate) fn newest(&self) -> Arc<PodTemplate> {
        Arc::clone(&self.newest)
    }

    pub fn share(&mut self, mut template: PodTemplate) -> Arc<PodTemplate> {
        // Lists are sorted, so this spares most replicas the hash.
        if *self.newest == template {
            return self.newest();
        }
        if let Some(shared) = self.all.get(&template) {
            return Arc::clone(shared);
        }
        template.share_with(&self.newest);
        self.newest = Arc::new(template);
        self.all.insert(Arc::clone(&self.newest));
        Arc::clone(&self.newest)
    }
}
