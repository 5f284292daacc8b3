//! The pods that occupy nodes, in groups that no other pod's rules can tell apart, indexed by label.

use std::{cell::OnceCell, sync::Arc};

use super::{
    NodeIndex,
    crowd::Crowd,
    label_index::{Label, LabelIndex},
};
use crate::{
    analysis::cluster::Cluster,
    analysis::maps::{HashMap, HashSet},
    model::{Affinity, LabelSelector, Labels, Pod, PodAffinityTerm, PodSpec, PodTemplate, RestartPolicy, WorkloadRef},
};

/// A pod that is bound or nominated to a node.
#[derive(Clone, Copy)]
pub struct Resident<'a> {
    pub pod: &'a Pod,
    pub node: usize,
}

/// Residents of one workload that are alike to other pods: in the labels that some selector reads,
/// in their affinity, and in their containers. Their volumes may differ, as in a StatefulSet.
pub struct Group<'a> {
    pub namespace: &'a str,
    pub workload: &'a WorkloadRef,
    /// That of the first resident.
    pub template: &'a PodTemplate,
    pub residents: Vec<Resident<'a>>,
    pub(super) crowd: OnceCell<Option<Box<Crowd>>>,
}

/// What placement can see of a template: its spec, and the labels that some selector reads.
/// Without the others, the pods of a StatefulSet or an indexed Job are alike.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness<'a> {
    labels: Vec<(&'a String, &'a String)>,
    spec: &'a PodSpec,
}

/// A namespace and a label that a term's targets must have; `None` where it demands none.
type Anchor<'a> = (Option<&'a str>, Option<Label<'a>>);

#[derive(Default)]
pub struct PodIndex<'a> {
    /// In the order of their workloads, and so of their namespaces.
    pub groups: Vec<Group<'a>>,
    selected_keys: HashSet<&'a str>,
    labels: LabelIndex<'a>,
    by_host_port: HashMap<i32, Vec<usize>>,
    anti_terms: HashMap<Anchor<'a>, Vec<(usize, &'a PodAffinityTerm)>>,
    pub nominees: Vec<Resident<'a>>,
}

impl<'a> PodIndex<'a> {
    pub fn new(cluster: &'a Cluster<'a>, nodes: &NodeIndex) -> Self {
        let mut index = Self::default();
        let templates = cluster.snapshot.pods.iter().map(|pod| &pod.template);
        for template in templates.chain(cluster.workloads.iter().map(|workload| &workload.next_pod)) {
            index.note_selected_keys(&template.spec);
        }
        for workload in &cluster.workloads {
            let mut by_address = HashMap::default();
            let mut by_appearance = HashMap::default();
            for pod in workload.live_pods() {
                let node = pod.node.as_ref().or(pod.status.nominated_node.as_ref());
                let Some(node) = node.and_then(|name| nodes.position(name)) else { continue };
                let group = *by_address.entry(Arc::as_ptr(&pod.template)).or_insert_with(|| {
                    let Likeness { labels, spec } = index.likeness(&pod.template);
                    let appearance = (labels, &spec.affinity, &spec.containers, &spec.resources, &spec.overhead);
                    *by_appearance.entry(appearance).or_insert_with(|| index.add_group(pod))
                });
                index.groups[group].residents.push(Resident { pod, node });
                if pod.node.is_none() {
                    index.nominees.push(Resident { pod, node });
                }
            }
        }
        (0..index.groups.len()).for_each(|group| index.add_anti_terms(group));
        index
    }

    /// Whether a rule of this spec reads one of these labels.
    pub(crate) fn selects_by(spec: &'a PodSpec, keys: &[&str]) -> bool {
        let mut index = Self::default();
        index.note_selected_keys(spec);
        keys.iter().any(|key| index.selected_keys.contains(key))
    }

    fn note_selected_keys(&mut self, spec: &'a PodSpec) {
        let of_terms = pod_terms(&spec.affinity)
            .map(|term| (&term.selector, &term.match_label_keys, term.mismatch_label_keys.as_slice()));
        let of_spread = spec.spread.iter().map(|spread| (&spread.selector, &spread.match_label_keys, &[][..]));
        for (selector, matched, mismatched) in of_terms.chain(of_spread) {
            let named = selector.iter().flat_map(|selector| {
                selector.labels.keys().chain(selector.expressions.iter().map(|requirement| &requirement.key))
            });
            self.selected_keys.extend(named.chain(matched).chain(mismatched).map(String::as_str));
        }
    }

    pub fn likeness(&self, template: &'a PodTemplate) -> Likeness<'a> {
        let labels = template.labels.iter().filter(|(key, _)| self.selected_keys.contains(key.as_str()));
        Likeness { labels: labels.collect(), spec: &template.spec }
    }

    fn add_group(&mut self, pod: &'a Pod) -> usize {
        let (group, namespace) = (self.groups.len(), pod.namespace.as_str());
        self.groups.push(Group {
            namespace,
            workload: &pod.workload,
            template: &pod.template,
            residents: Vec::new(),
            crowd: OnceCell::new(),
        });
        let labels = self.likeness(&pod.template).labels;
        self.labels.push(namespace, labels);
        let host_ports = pod.spec().long_running().flat_map(|container| &container.host_ports);
        for port in host_ports.map(|host_port| host_port.port).collect::<HashSet<_>>() {
            self.by_host_port.entry(port).or_default().push(group);
        }
        group
    }

    /// Files each term under its rarest label, since charts put labels into selectors that all pods share.
    fn add_anti_terms(&mut self, group: usize) {
        let Group { namespace, template, .. } = self.groups[group];
        for term in &template.spec.affinity.anti_required {
            let Some(selector) = &term.selector else { continue };
            for namespace in namespaces_of(term, namespace) {
                let labels = match self.labels.rarest(selector, namespace) {
                    Some(labels) => labels.into_iter().map(Some).collect(),
                    None => vec![None],
                };
                for label in labels {
                    self.anti_terms.entry((namespace, label)).or_default().push((group, term));
                }
            }
        }
    }

    /// The groups that match a selector, in one namespace or in all.
    pub fn matching(&self, selector: &LabelSelector, namespace: Option<&str>) -> Vec<&Group<'a>> {
        let near = self.labels.near(selector, namespace).into_iter().map(|group| &self.groups[group]);
        near.filter(|group| selector.matches(&group.template.labels)).collect()
    }

    pub(crate) fn of_workload(&self, workload: &WorkloadRef) -> &[Group<'a>] {
        let from_first = &self.groups[self.groups.partition_point(|group| group.workload < workload)..];
        &from_first[..from_first.iter().take_while(|group| group.workload == workload).count()]
    }

    pub fn using_host_port(&self, port: i32) -> impl Iterator<Item = &Group<'a>> {
        self.by_host_port.get(&port).into_iter().flatten().map(|&group| &self.groups[group])
    }

    /// Required anti-affinity terms of residents that may select such a pod: a superset.
    pub fn anti_terms_near(&self, namespace: &str, labels: &Labels) -> Vec<(&Group<'a>, &'a PodAffinityTerm)> {
        let anti_terms: &HashMap<Anchor, Vec<(usize, &'a PodAffinityTerm)>> = &self.anti_terms;
        let labels = labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let anchors = labels.flat_map(|label| [(Some(namespace), label), (None, label)]);
        let terms = anchors.filter_map(|anchor| anti_terms.get(&anchor)).flatten();
        terms.map(|&(group, term)| (&self.groups[group], term)).collect()
    }
}

/// Every pod affinity and anti-affinity term, required or preferred.
pub fn pod_terms(affinity: &Affinity) -> impl Iterator<Item = &PodAffinityTerm> {
    let preferred = affinity.pod_preferred.iter().chain(&affinity.anti_preferred).map(|preferred| &preferred.term);
    affinity.pod_required.iter().chain(&affinity.anti_required).chain(preferred)
}

/// The namespaces in which to look for the targets of a term of a pod in `home`. `None` stands for all.
pub(super) fn namespaces_of<'t>(term: &'t PodAffinityTerm, home: &'t str) -> Vec<Option<&'t str>> {
    if term.namespace_selector.is_some() {
        return vec![None];
    }
    let mut listed: Vec<_> = term.namespaces.iter().map(|name| Some(name.as_str())).collect();
    listed.sort_unstable();
    listed.dedup();
    if listed.is_empty() { vec![Some(home)] } else { listed }
}

/// Whether the pod goes by itself: it is terminating, or runs to completion.
pub(super) fn will_leave(pod: &Pod) -> bool {
    pod.deleted.is_some() || pod.spec().restart_policy != RestartPolicy::Always
}
