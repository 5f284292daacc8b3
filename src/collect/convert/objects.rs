//! The smaller kinds: namespaces, priority classes, autoscalers, limit ranges, volumes and usage.

use super::{
    Converter,
    field::{Amounts, Flag, Stamp, api_structs, exact, non_empty},
    meta::{Meta, Reference},
    placement::NodeSelector,
};
use crate::model::{self, CPU, MEMORY, Object, Quantity, UtilizationTarget};

api_structs! {
    pub struct Namespace<'a> { #[serde(borrow)] metadata: Meta<'a> }

    pub struct PriorityClass<'a> {
        #[serde(borrow)]
        metadata: Meta<'a>,
        value: i32,
        global_default: Flag,
        preemption_policy: String,
    }

    pub struct Hpa<'a> { #[serde(borrow)] metadata: Meta<'a>, spec: HpaSpec }

    pub struct HpaSpec {
        scale_target_ref: Reference,
        min_replicas: Option<i32>,
        max_replicas: i32,
        metrics: Vec<Metric>,
        #[serde(rename = "targetCPUUtilizationPercentage")]
        target_cpu_percent: Option<i32>,
    }

    pub struct Metric { #[serde(alias = "containerResource")] resource: ResourceMetric }

    pub struct ResourceMetric { name: String, container: String, target: MetricTarget }

    pub struct MetricTarget { average_utilization: Option<i32> }

    pub struct Vpa<'a> { #[serde(borrow)] metadata: Meta<'a>, spec: VpaSpec }

    pub struct VpaSpec { target_ref: Reference, update_policy: UpdatePolicy }

    pub struct UpdatePolicy { update_mode: String }

    pub struct LimitRange<'a> { #[serde(borrow)] metadata: Meta<'a>, spec: LimitRangeSpec }

    pub struct LimitRangeSpec { limits: Vec<Limit> }

    pub struct Limit {
        r#type: String,
        default: Amounts,
        default_request: Amounts,
        min: Amounts,
        max: Amounts,
        max_limit_request_ratio: Amounts,
    }

    pub struct Volume<'a> { #[serde(borrow)] metadata: Meta<'a>, spec: VolumeSpec }

    pub struct VolumeSpec { node_affinity: VolumeAffinity }

    pub struct VolumeAffinity { required: Option<NodeSelector> }

    pub struct Claim<'a> { #[serde(borrow)] metadata: Meta<'a>, spec: ClaimSpec, status: ClaimStatus }

    pub struct ClaimSpec { volume_name: String, access_modes: Vec<String> }

    pub struct ClaimStatus { phase: String }

    pub struct PodMetrics<'a> { #[serde(borrow)] metadata: Meta<'a>, timestamp: Stamp, containers: Vec<ContainerMetrics> }

    pub struct ContainerMetrics { name: String, usage: Amounts }
}

/// What the API gives an HPA that names no metric.
const DEFAULT_CPU_PERCENT: i32 = 80;

impl HpaSpec {
    fn utilization(&mut self) -> Vec<UtilizationTarget> {
        if self.metrics.is_empty() {
            let percent = self.target_cpu_percent.unwrap_or(DEFAULT_CPU_PERCENT);
            return vec![UtilizationTarget { resource: CPU.to_owned(), container: None, percent, index: 0 }];
        }
        let share = |(index, Metric { resource: own })| {
            let percent = own.target.average_utilization?;
            Some(UtilizationTarget { resource: own.name, container: non_empty(own.container), percent, index })
        };
        self.metrics.drain(..).enumerate().filter_map(share).collect()
    }
}

impl Converter {
    pub(super) fn namespace(&mut self, api: Namespace) -> Result<Object, &'static str> {
        let meta = self.identify(api.metadata)?;
        let annotations = meta.annotations.kept(&self.annotation_keys);
        Ok(Object::Namespace(model::Namespace { name: meta.name, labels: meta.labels.0, annotations }))
    }

    pub(super) fn priority_class(&mut self, api: PriorityClass) -> Result<Object, &'static str> {
        Ok(Object::PriorityClass(model::PriorityClass {
            name: self.identify(api.metadata)?.name,
            value: api.value,
            global_default: api.global_default.0,
            never_preempts: api.preemption_policy == "Never",
        }))
    }

    pub(super) fn hpa(&mut self, mut api: Hpa) -> Result<Object, &'static str> {
        let Meta { namespace, name, .. } = self.identify(api.metadata)?;
        Ok(Object::Hpa(model::Hpa {
            namespace,
            name,
            utilization: api.spec.utilization(),
            target: api.spec.scale_target_ref.into(),
            min_replicas: api.spec.min_replicas.unwrap_or(1),
            max_replicas: api.spec.max_replicas,
        }))
    }

    pub(super) fn vpa(&mut self, api: Vpa) -> Result<Object, &'static str> {
        let Meta { namespace, name, .. } = self.identify(api.metadata)?;
        let update_mode = non_empty(api.spec.update_policy.update_mode).unwrap_or_else(|| "Auto".to_owned());
        Ok(Object::Vpa(model::Vpa { namespace, name, target: api.spec.target_ref.into(), update_mode }))
    }

    pub(super) fn limit_range(&mut self, api: LimitRange) -> Result<Object, &'static str> {
        let Meta { namespace, name, .. } = self.identify(api.metadata)?;
        let mut range = model::LimitRange { namespace, name, ..model::LimitRange::default() };
        // In admission, a later entry's default replaces an earlier one's.
        for limit in api.spec.limits.iter().rev().filter(|limit| limit.r#type == "Container") {
            range.default_limits.fill_from(&limit.default.0);
            range.default_requests.fill_from(&limit.default_request.0);
            range.min.fill_from(&limit.min.0);
            range.max.fill_from(&limit.max.0);
            range.max_limit_request_ratio.fill_from(&limit.max_limit_request_ratio.0);
        }
        Ok(Object::LimitRange(Box::new(range)))
    }

    pub(super) fn volume(&mut self, api: Volume) -> Result<Object, &'static str> {
        let Meta { name, labels, .. } = self.identify(api.metadata)?;
        let node_affinity = api.spec.node_affinity.required.map(Into::into);
        Ok(Object::Volume(model::PersistentVolume { name, labels: labels.0, node_affinity }))
    }

    pub(super) fn claim(&mut self, api: Claim) -> Result<Object, &'static str> {
        let meta = self.identify(api.metadata)?;
        let volume = non_empty(api.spec.volume_name);
        let completed = meta.annotations.has("pv.kubernetes.io/bind-completed") || api.status.phase == "Bound";
        Ok(Object::Claim(model::VolumeClaim {
            namespace: meta.namespace,
            name: meta.name,
            bound: volume.is_some() && completed,
            volume,
            deleting: meta.deletion_timestamp.0.is_some(),
            single_pod: api.spec.access_modes.iter().any(|mode| mode == "ReadWriteOncePod"),
        }))
    }

    pub(super) fn usage(&mut self, api: PodMetrics) -> Result<Object, &'static str> {
        let meta = self.identify(api.metadata)?;
        let time = api.timestamp.0.or(meta.creation_timestamp.0).ok_or("it has no timestamp")?;
        self.saw(Some(time));
        let containers = exact(api.containers, |ContainerMetrics { name, usage }| model::ContainerUsage {
            name,
            cpu: usage.0.get(CPU).map(Quantity::millicores),
            memory: usage.0.get(MEMORY).map(Quantity::bytes),
        });
        Ok(Object::Usage(model::PodUsage { namespace: meta.namespace, pod: meta.name, time, containers }))
    }
}
