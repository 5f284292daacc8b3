//! Where the replicas of a workload are, for the rules on replicas that all share a node or a zone.

use std::cell::OnceCell;

use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        fix,
        placement::{Eligibility, HOSTNAME, pod_terms},
        resilience::zone_of,
    },
    model::{
        Finding, Fix, FixStep, InclusionPolicy, Node, RestartPolicy, Severity, SpreadConstraint, Statement,
        WhenUnsatisfiable, kind,
    },
    rules::Rule,
};

pub struct Concentrations<'c, 'a> {
    cluster: &'c Cluster<'a>,
    eligibility: OnceCell<Eligibility<'a>>,
    has_several_zones: bool,
}

/// A workload with several replicas that are all in one zone, or on nodes without one.
pub struct Concentration<'c, 'a> {
    all: &'c Concentrations<'c, 'a>,
    workload: &'c Workload<'a>,
    pub replicas: usize,
    /// The node that holds them all, if one does and the cluster has others.
    pub node: Option<&'a Node>,
    /// Their zone, if the cluster has others.
    pub zone: Option<&'a str>,
}

impl<'c, 'a> Concentrations<'c, 'a> {
    pub fn new(cluster: &'c Cluster<'a>) -> Self {
        let mut zones = cluster.snapshot.nodes.iter().filter_map(zone_of);
        let first = zones.next();
        Self { cluster, eligibility: OnceCell::new(), has_several_zones: zones.any(|zone| Some(zone) != first) }
    }

    pub fn of_pods(&'c self, workload: &'c Workload<'a>) -> Option<Concentration<'c, 'a>> {
        let pods = workload.live_pods().filter(|pod| pod.deleted.is_none());
        let mut hosts = pods.filter_map(|pod| pod.node.as_ref()).map(|name| self.cluster.node(name));
        let first = hosts.next()??;
        let (mut replicas, mut is_one_node) = (1, true);
        for host in hosts {
            let host = host.filter(|host| zone_of(host) == zone_of(first))?;
            (replicas, is_one_node) = (replicas + 1, is_one_node && host.name == first.name);
        }
        // One replica and its surge pod are not several replicas.
        let wanted = workload.controller.and_then(|controller| controller.replicas).is_none_or(|wanted| wanted > 1);
        self.concentration(workload, replicas, first, is_one_node).filter(|_| wanted)
    }

    /// Where the template confines its pods to. Failing that, where they are, unless the template spreads or moves them.
    pub fn of_template(&'c self, workload: &'c Workload<'a>) -> Option<Concentration<'c, 'a>> {
        let (spec, eligible) = (&workload.next_pod.spec, self.eligibility().nodes_for(&workload.next_pod.spec));
        let least = workload.hpa.map_or(0, |hpa| hpa.min_replicas).max(workload.controller?.replicas?);
        let confined = eligible.first().filter(|first| eligible.iter().all(|node| zone_of(node) == zone_of(first)));
        let confined = confined
            .and_then(|first| self.concentration(workload, usize::try_from(least).ok()?, first, eligible.len() == 1));
        let spreads = !spec.spread.is_empty() || pod_terms(&spec.affinity).next().is_some();
        let is_eligible = |name: &String| eligible.binary_search_by(|node| node.name.cmp(name)).is_ok();
        let may_stay = workload.live_pods().filter_map(|pod| pod.node.as_ref()).all(is_eligible);
        confined.or_else(|| self.of_pods(workload).filter(|_| may_stay && !spreads))
    }

    fn concentration(
        &'c self,
        workload: &'c Workload<'a>,
        replicas: usize,
        node: &'a Node,
        is_one_node: bool,
    ) -> Option<Concentration<'c, 'a>> {
        let is_service = workload.next_pod.spec.restart_policy == RestartPolicy::Always
            && ![kind::DAEMON_SET, kind::STATIC_POD, kind::ONE_OFF_PODS].contains(&workload.id.kind.as_str());
        let zone = zone_of(node).filter(|_| self.has_several_zones);
        let node = Some(node).filter(|_| is_one_node && self.cluster.snapshot.nodes.len() > 1);
        (is_service && replicas > 1 && (node.is_some() || zone.is_some())).then_some(Concentration {
            all: self,
            workload,
            replicas,
            node,
            zone,
        })
    }

    fn eligibility(&self) -> &Eligibility<'a> {
        self.eligibility.get_or_init(|| Eligibility::new(&self.cluster.snapshot.nodes))
    }
}

impl Concentration<'_, '_> {
    /// `key` is the label over which the replicas should be spread, and `is_elsewhere` tells the nodes that would do.
    pub fn finding(
        &self,
        rule: &Rule,
        statement: Statement,
        key: &str,
        is_elsewhere: impl Fn(&Node) -> bool,
    ) -> Finding {
        let (workload, spec) = (self.workload, &self.workload.next_pod.spec);
        let finding = rule.finding(workload.id, "", "").stating(statement.count("replicas", self.replicas, "replica"));
        let is_confined = !self.all.eligibility().nodes_for(spec).iter().any(|node| is_elsewhere(node));
        let keeps_together =
            spec.affinity.pod_required.iter().any(|term| [key, HOSTNAME].contains(&term.topology_key.as_str()));
        if is_confined || keeps_together {
            let fix = "If that is not meant, widen its selector, affinity or tolerations, or add a node that it may use elsewhere.";
            return finding
                .stating("Its own rules allow nothing else.")
                .with_severity(Severity::Info)
                .with_fix(Fix::advice(fix));
        }
        if workload.live_pods().any(|pod| !pod.volume_claims().is_empty()) {
            let fix = format!(
                "Give it a topology spread constraint over `{key}`. A replica whose volume is tied to its place moves only \
                with a new volume, so replace those one at a time."
            );
            return finding.with_fix(Fix::advice(fix));
        }
        let Some(selector) = workload.controller.and_then(|controller| controller.selector.clone()) else {
            return finding.with_fix(Fix::new(vec![FixStep::manual(format!(
                "Give its pods a topology spread constraint over `{key}`."
            ))]));
        };
        let text = format!(
            "Spread it over `{key}` with a constraint that leaves cordoned and tainted nodes out of the count."
        );
        let steps = fix::edit(self.all.cluster, workload, &text, |spec| {
            spec.spread.retain(|spread| spread.topology_key != key);
            spec.spread.push(SpreadConstraint {
                topology_key: key.to_owned(),
                max_skew: 1,
                when_unsatisfiable: WhenUnsatisfiable::DoNotSchedule,
                selector: Some(selector),
                min_domains: None,
                node_affinity_policy: None,
                node_taints_policy: Some(InclusionPolicy::Honor),
                match_label_keys: Vec::from_iter(
                    (workload.id.kind == kind::DEPLOYMENT).then(|| "pod-template-hash".to_owned()),
                ),
            });
        });
        let is_spread_already = spec
            .spread
            .iter()
            .any(|spread| spread.topology_key == key && spread.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule);
        let restart =
            "It has a constraint that spreads new pods, but pods that run are never moved. Delete them one at a time.";
        finding.with_fix(if is_spread_already { Fix::advice(restart) } else { Fix::new(steps) })
    }
}
