//! Nodes and Karpenter NodePools.

use super::{
    Converter,
    field::{Amounts, Flag, Pairs, api_structs, exact, non_empty},
    meta::Meta,
    placement::{Requirement, Taint},
    pod::Condition,
};
use crate::model::{self, Object};

api_structs! {
    pub struct Node<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        spec: NodeSpec,
        #[serde(borrow)]
        status: NodeStatus<'a>,
    }

    pub struct NodeSpec { taints: Vec<Taint>, unschedulable: Flag }

    pub struct NodeStatus<'a> {
        capacity: Amounts,
        allocatable: Option<Amounts>,
        #[serde(borrow)]
        conditions: Vec<Condition<'a>>,
        node_info: NodeInfo,
    }

    pub struct NodeInfo { kubelet_version: String }

    pub struct NodePool<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        spec: PoolSpec,
        status: PoolStatus,
    }

    pub struct PoolSpec { template: PoolTemplate, limits: Amounts }

    pub struct PoolTemplate { metadata: Labelled, spec: ClaimSpec }

    pub struct Labelled { labels: Pairs }

    pub struct ClaimSpec { requirements: Vec<Requirement>, taints: Vec<Taint> }

    pub struct PoolStatus { resources: Amounts }
}

impl Converter {
    pub(super) fn node(&mut self, api: Node) -> Result<Object, &'static str> {
        let meta = self.identify(api.metadata)?;
        let NodeStatus { capacity, allocatable, conditions, node_info } = api.status;
        self.saw(conditions.iter().filter_map(Condition::newest).max());
        let is_pressure = |own: &&Condition| {
            own.is_true() && matches!(&*own.r#type, "MemoryPressure" | "DiskPressure" | "PIDPressure")
        };
        Ok(Object::Node(Box::new(model::Node {
            created: meta.creation_timestamp.0,
            annotations: meta.annotations.kept(&self.annotation_keys),
            labels: meta.labels.0,
            name: meta.name,
            taints: exact(api.spec.taints, Into::into),
            unschedulable: api.spec.unschedulable.0,
            // The API's own default.
            allocatable: allocatable.map_or_else(|| capacity.0.clone(), |own| own.0),
            capacity: capacity.0,
            ready: conditions.iter().find(|own| &*own.r#type == "Ready").map(Condition::is_true),
            pressure: conditions.iter().filter(is_pressure).map(|own| own.r#type.to_owned()).collect(),
            kubelet_version: non_empty(node_info.kubelet_version),
        })))
    }

    pub(super) fn node_pool(&mut self, api: NodePool) -> Result<Object, &'static str> {
        let template = api.spec.template;
        Ok(Object::NodePool(Box::new(model::NodePool {
            name: self.identify(api.metadata)?.name,
            labels: template.metadata.labels.0,
            requirements: exact(template.spec.requirements, Into::into),
            taints: exact(template.spec.taints, Into::into),
            limits: api.spec.limits.0,
            in_use: api.status.resources.0,
        })))
    }
}
