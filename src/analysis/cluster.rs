//! A snapshot with its workloads put together and its objects indexed, built once for all rules.

use std::{collections::BTreeMap, hash::Hash, sync::Arc};

use super::{defaults, maps::HashMap, ownership, qos, usage_index::UsageIndex};
use crate::model::{
    Controller, Coverage, DisruptionBudget, Hpa, Labels, LimitRange, Namespace, Node, Owner, Pod, PodTemplate,
    PodUsage, ResourceQuota, RuntimeClass, ScaledObject, Snapshot, StorageClass, Time, Vpa, WorkloadRef, minor_version,
};

/// Needs a snapshot that [`ownership::resolve`] has seen.
pub struct Cluster<'a> {
    pub snapshot: &'a Snapshot,
    /// Sorted by namespace, kind and name.
    pub workloads: Vec<Workload<'a>>,
    /// The API server's, else the newest kubelet's.
    minor_version: Option<u32>,
    nodes: HashMap<&'a str, &'a Node>,
    namespaces: HashMap<&'a str, &'a Namespace>,
    limit_ranges: HashMap<&'a str, Vec<&'a LimitRange>>,
    quotas: HashMap<&'a str, Vec<&'a ResourceQuota>>,
    budgets: HashMap<&'a str, Vec<&'a DisruptionBudget>>,
    usage: UsageIndex<'a>,
}

pub struct Workload<'a> {
    pub id: &'a WorkloadRef,
    /// `None` for bare pods, and for a controller that the scan did not read.
    pub controller: Option<&'a Controller>,
    /// Newest first, finished ones included.
    pub pods: Vec<&'a Pod>,
    /// What its next pod would be made from: the controller's template with API, LimitRange and
    /// priority defaults, else its newest pod's. Only the latter shows injected containers.
    pub next_pod: Arc<PodTemplate>,
    pub hpa: Option<&'a Hpa>,
    /// The first of `vpas`.
    pub vpa: Option<&'a Vpa>,
    /// All that target it, those that change pods first.
    pub vpas: Vec<&'a Vpa>,
    pub scaled_object: Option<&'a ScaledObject>,
    /// The API group of an add-on's kind, which may share its name with one of Kubernetes' own. Empty for those.
    pub group: &'a str,
}

impl<'a> Cluster<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut cluster = Self {
            snapshot,
            workloads: Vec::new(),
            minor_version: snapshot.header.kubernetes_version.as_deref().and_then(minor_version).or_else(|| {
                snapshot.nodes.iter().filter_map(|node| minor_version(node.kubelet_version.as_deref()?)).max()
            }),
            nodes: snapshot.nodes.iter().map(|node| (node.name.as_str(), node)).collect(),
            namespaces: snapshot.namespaces.iter().map(|namespace| (namespace.name.as_str(), namespace)).collect(),
            limit_ranges: grouped(&snapshot.limit_ranges, |range| range.namespace.as_str()),
            quotas: grouped(&snapshot.quotas, |quota| quota.namespace.as_str()),
            budgets: grouped(&snapshot.budgets, |budget| budget.namespace.as_str()),
            usage: UsageIndex::new(&snapshot.usage),
        };
        cluster.workloads = cluster.assemble_workloads();
        cluster
    }

    fn assemble_workloads(&self) -> Vec<Workload<'a>> {
        let snapshot = self.snapshot;
        let mut parts: BTreeMap<&WorkloadRef, (Option<&Controller>, Vec<&Pod>)> = BTreeMap::new();
        for controller in ownership::workload_controllers(snapshot) {
            parts.entry(&controller.id).or_default().0 = Some(controller);
        }
        for pod in &snapshot.pods {
            parts.entry(&pod.workload).or_default().1.push(pod);
        }
        let target = |namespace: &str, owner: &Owner| WorkloadRef::new(namespace, &owner.kind, &owner.name);
        let hpas: HashMap<_, _> = snapshot.hpas.iter().map(|hpa| (target(&hpa.namespace, &hpa.target), hpa)).collect();
        let all_vpas = grouped(&snapshot.vpas, |vpa| target(&vpa.namespace, &vpa.target));
        let scaled_objects = grouped(&snapshot.scaled_objects, |scaled| target(&scaled.namespace, &scaled.target));
        let groups = ownership::add_on_groups(snapshot);
        let assemble = |(id, (controller, mut pods)): (&'a WorkloadRef, (Option<&'a Controller>, Vec<&'a Pod>))| {
            pods.sort_by(|a, b| b.created.cmp(&a.created).then_with(|| a.name.cmp(&b.name)));
            let next_pod = match controller.and_then(|controller| controller.template.as_ref()) {
                Some(template) => self.with_defaults(&id.namespace, template, pods.first().copied()),
                None => Arc::clone(&pods.iter().find(|pod| !pod.is_finished()).or(pods.first())?.template),
            };
            let mut vpas = all_vpas.get(id).cloned().unwrap_or_default();
            vpas.sort_by_key(|vpa| !vpa.is_active());
            let of_owner = || groups.get(&(id.namespace.as_str(), id.kind.as_str(), id.name.as_str())).copied();
            Some(Workload {
                id,
                controller,
                pods,
                next_pod,
                hpa: hpas.get(id).copied(),
                vpa: vpas.first().copied(),
                vpas,
                scaled_object: scaled_objects.get(id).and_then(|found| found.first().copied()),
                group: controller
                    .map(|controller| &*controller.group)
                    .or_else(of_owner)
                    .unwrap_or(ownership::inferred_group(id)),
            })
        };
        parts.into_iter().filter_map(assemble).collect()
    }

    /// The template as the API server would store a pod made from it in this namespace.
    fn with_defaults(&self, namespace: &str, written: &Arc<PodTemplate>, newest: Option<&Pod>) -> Arc<PodTemplate> {
        let mut template = PodTemplate::clone(written);
        template
            .spec
            .resources
            .take_if(|block| block.is_empty() && !qos::empty_block_counts(self.minor_version, newest));
        defaults::apply(&mut template.spec, self.limit_ranges(namespace), &self.snapshot.priority_classes);
        if template == **written { Arc::clone(written) } else { Arc::new(template) }
    }

    /// The time of the scan, which is "now" to every rule.
    pub fn now(&self) -> Time {
        self.snapshot.header.taken_at
    }

    pub fn coverage(&self) -> &'a Coverage {
        &self.snapshot.header.coverage
    }

    pub fn workload(&self, id: &WorkloadRef) -> Option<&Workload<'a>> {
        let index = self.workloads.binary_search_by(|workload| workload.id.cmp(id)).ok()?;
        self.workloads.get(index)
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).copied()
    }

    pub fn namespace(&self, name: &str) -> Option<&'a Namespace> {
        self.namespaces.get(name).copied()
    }

    pub fn limit_ranges(&self, namespace: &str) -> &[&'a LimitRange] {
        self.limit_ranges.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn quotas(&self, namespace: &str) -> &[&'a ResourceQuota] {
        self.quotas.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn budgets(&self, namespace: &str) -> &[&'a DisruptionBudget] {
        self.budgets.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn runtime_class(&self, name: &str) -> Option<&'a RuntimeClass> {
        self.snapshot.runtime_classes.iter().find(|class| class.name == name)
    }

    pub fn storage_class(&self, name: &str) -> Option<&'a StorageClass> {
        self.snapshot.storage_classes.iter().find(|class| class.name == name)
    }

    /// The newest reading. Metrics carry no uid, so one from before the pod existed is its namesake's.
    pub fn usage(&self, pod: &Pod) -> Option<&'a PodUsage> {
        let usage = self.usage.get(&pod.namespace, &pod.name)?;
        pod.created.is_none_or(|created| usage.time >= created).then_some(usage)
    }
}

fn grouped<'a, T, Key: Eq + Hash>(objects: &'a [T], key: impl Fn(&'a T) -> Key) -> HashMap<Key, Vec<&'a T>> {
    let mut groups: HashMap<Key, Vec<&T>> = HashMap::default();
    objects.iter().for_each(|object| groups.entry(key(object)).or_default().push(object));
    groups
}

impl<'a> Workload<'a> {
    /// Its pods that are not Succeeded or Failed, newest first.
    pub fn live_pods(&self) -> impl Iterator<Item = &'a Pod> + Clone {
        self.pods.iter().copied().filter(|pod| !pod.is_finished())
    }

    /// What runs now, injected containers included: its newest live pod's template, else `next_pod`.
    pub fn running(&self) -> &Arc<PodTemplate> {
        self.live_pods().next().map_or(&self.next_pod, |pod| &pod.template)
    }

    /// Whether it has pods or can get some. Rules have nothing to say about the rest.
    pub fn is_active(&self) -> bool {
        self.controller.is_some_and(|controller| !controller.finished && !controller.deleting)
            || self.live_pods().next().is_some()
    }

    /// An annotation of the controller, else of its pods.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata(key, |controller| &controller.annotations, |template| &template.annotations)
    }

    /// A label of the controller, else of its pods.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata(key, |controller| &controller.labels, |template| &template.labels)
    }

    fn metadata(
        &self,
        key: &str,
        of_controller: fn(&Controller) -> &Labels,
        pods: fn(&PodTemplate) -> &Labels,
    ) -> Option<&str> {
        let on_controller = self.controller.and_then(|controller| of_controller(controller).get(key));
        let on_pods = || pods(&self.next_pod).get(key).or_else(|| pods(self.running()).get(key));
        on_controller.or_else(on_pods).map(String::as_str)
    }
}
