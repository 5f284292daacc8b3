//! Rules about where pods can run.
//!
//! Each workload gets one [`Assessment`]. Its rules are asked from the deepest cause to the shallowest, and
//! the first that explains the trouble silences its consequences.

mod assessment;
mod attachment_limit;
mod blocked_by_anti_affinity;
mod contradictory_affinity;
mod ineffective_rule;
mod invalid_placement_rule;
mod missing_priority_class;
mod no_capacity;
mod no_matching_node;
mod obstacle;
mod pinned_node;
mod pod_affinity_unmet;
pub(crate) mod raised_requests;
mod rollout_deadlock;
mod root_causes;
mod spread_blocked;
mod stranded;
mod too_few_domains;
mod unschedulable;
mod unusable_claim;

use std::collections::HashSet;

use self::{
    assessment::Assessment,
    root_causes::{Check::*, Entry},
};
use super::{Evaluation, Rule};
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        placement::{Candidate, Engine, Settings, Step, admission::Admission, provisionable::ProvisionableNodes},
    },
    model::{Input, NodeHistory, Outlook, WorkloadRef, kind},
};

/// Each rule, with when it is asked. Where only one answer counts, the earlier rule wins.
const TABLE: &[Entry] = &[
    (&invalid_placement_rule::RULE, &[OfSpec(invalid_placement_rule::check)]),
    (&contradictory_affinity::RULE, &[OfSpec(contradictory_affinity::check)]),
    (&pinned_node::RULE, &[OfSpec(pinned_node::check)]),
    (&no_matching_node::RULE, &[OfObstacle(no_matching_node::STEPS, no_matching_node::check)]),
    (&pod_affinity_unmet::RULE, &[OfObstacle(&[Step::PodAffinity], pod_affinity_unmet::check)]),
    (&blocked_by_anti_affinity::RULE, &[OfObstacle(&[Step::AntiAffinity], blocked_by_anti_affinity::check)]),
    (&spread_blocked::RULE, &[OfObstacle(&[Step::Spread], spread_blocked::check), Forecast(spread_blocked::foresee)]),
    (&no_capacity::RULE, &[OfObstacle(&[Step::Size, Step::HostPorts, Step::Resources], no_capacity::check)]),
    (&unusable_claim::RULE, &[OfObstacle(&[Step::Claims], unusable_claim::check), OfRefusal(unusable_claim::unbound)]),
    (&attachment_limit::RULE, &[OfRefusal(attachment_limit::check)]),
    (&unschedulable::RULE, &[OfRefusal(unschedulable::check)]),
    (&too_few_domains::RULE, &[OfReplicas(too_few_domains::check)]),
    (&rollout_deadlock::RULE, &[OfRollout(rollout_deadlock::check)]),
    (&stranded::RULE, &[OfRunningPods(stranded::check)]),
    (&ineffective_rule::RULE, &[Aside(ineffective_rule::check)]),
    (&missing_priority_class::RULE, &[Always(missing_priority_class::check)]),
];

pub const RULES: &[&Rule] = super::rules_of!(TABLE, entry => entry.0);

/// The placement rules over one cluster.
pub struct Placement<'a> {
    pub engine: Engine<'a>,
    /// The nodes that can appear.
    pub supply: ProvisionableNodes<'a>,
    /// Workloads whose template comes from a manifest, and has not been applied.
    pub proposed: HashSet<WorkloadRef>,
    pub(crate) admission: Admission<'a>,
}

impl<'a> Placement<'a> {
    pub fn new(cluster: &'a Cluster<'a>, history: &'a NodeHistory) -> Self {
        let engine = Engine::new(cluster);
        let supply = ProvisionableNodes::new(&engine, history);
        Self { engine, supply, proposed: HashSet::new(), admission: Admission::default() }
    }

    pub fn with_settings(mut self, settings: &Settings) -> Self {
        self.engine.signs.configure(settings);
        self
    }

    /// Judges every workload, and shows `on_outlook` where the next pod of each could run.
    pub fn evaluate(&self, evaluation: &mut Evaluation, mut on_outlook: impl FnMut(&'a WorkloadRef, Outlook)) {
        let cluster = self.engine.cluster;
        if self.engine.knows_nodes() {
            for workload in &cluster.workloads {
                if let Some(outlook) = self.judge(workload, evaluation) {
                    on_outlook(workload.id, outlook);
                }
            }
            return;
        }
        // A gap in coverage is stated for all rules alike; an empty list of nodes is not one.
        if cluster.coverage().covers_everywhere(Input::Nodes) {
            let blind = RULES.iter().filter(|rule| rule.needs.contains(&Input::Nodes));
            blind.for_each(|rule| evaluation.skip_rule(rule, "the cluster has no nodes"));
        }
        for workload in cluster.workloads.iter().filter(|workload| workload.live_pods().any(|pod| pod.node.is_none())) {
            evaluation.findings.extend(root_causes::without_nodes(TABLE, &self.assess(workload)));
        }
    }

    /// The next pod that the workload would make, with what admission adds to it.
    pub fn next_pod(&self, workload: &Workload<'a>) -> Candidate<'a> {
        self.admission.next_pod(&self.engine, workload)
    }

    /// Judges one workload. Without nodes, only the rules that need no cluster run.
    pub fn judge(&self, workload: &'a Workload<'a>, evaluation: &mut Evaluation) -> Option<Outlook> {
        if !workload.is_active() || workload.id.kind == kind::STATIC_POD {
            return None;
        }
        let (assessment, known) = (self.assess(workload), evaluation.findings.len());
        root_causes::judge(TABLE, &assessment, evaluation);
        evaluation.findings.iter_mut().skip(known).for_each(|finding| *finding = finding.compacted());
        self.engine.knows_nodes().then(|| assessment.outlook())
    }

    fn assess(&self, workload: &'a Workload<'a>) -> Assessment<'_, 'a> {
        Assessment::new(&self.engine, &self.supply, &self.admission, &self.proposed, workload)
    }
}
