//! The advice and the fixes of open findings, as changes to manifests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    ClusterReader,
    rows::{FindingRow, WorkloadRow},
};
use crate::{
    analysis::sizing::{Change, Sizing, explain, patch},
    model::{
        Family, FieldChange, FixStep, Resources, Role, WorkloadRef,
        proposal::{Direction, Proposal},
    },
    rules,
    store::{Result, resilience, timeline::workloads},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    /// Only the fixes of these rules, and no advice. Empty for all.
    pub rules: Vec<String>,
    pub direction: Option<Direction>,
}

impl ClusterReader<'_> {
    /// Where two proposals of a workload set one field, the earlier counts.
    pub(crate) async fn proposals(&mut self, wanted: &Wanted) -> Result<Vec<Proposal>> {
        let present = resilience::teams(self.db, &self.scope).await?.into_iter().map(|(id, _)| id);
        let mut ids: BTreeSet<WorkloadRef> = present.collect();
        // A budget has findings too, and is no workload.
        ids.extend(self.most_urgent_findings(usize::MAX).await?.iter().map(FindingRow::subject));
        let (mut states, mut all) = (workloads::states(self.db, self.cluster.id).await?, Vec::new());
        for id in ids {
            let Some(row) = self.workload(&id).await? else { continue };
            let helm_release = states.remove(&row.id).and_then(|state| state.helm_release);
            let blank = Proposal { workload: id, team: row.state.team.clone(), helm_release, ..Proposal::default() };
            all.extend(self.proposals_of(&row, &blank, wanted).await?);
        }
        Ok(all)
    }

    async fn proposals_of(&mut self, row: &WorkloadRow, blank: &Proposal, wanted: &Wanted) -> Result<Vec<Proposal>> {
        let (sizing, mut open) = (self.sizing(row).await?.unwrap_or_default(), self.findings_of(row).await?);
        open.retain(|finding| finding.closed_at.is_none());
        let (put_aside, open): (Vec<_>, Vec<_>) = open.into_iter().partition(FindingRow::is_put_aside);
        let (mut first, mut last) = (Vec::new(), Vec::new());
        for finding in
            open.into_iter().filter(|finding| wanted.rules.is_empty() || wanted.rules.contains(&finding.rule))
        {
            let detail = self.finding_detail(&finding).await?;
            // The advice holds all that the sizing rules ask for, and an HPA's target must follow that whole.
            let turn = if is_of_sizing(&finding) { &mut last } else { &mut first };
            let why = format!("{} {}", finding.message, finding.fix);
            let proposal = Proposal { rule: Some(finding.rule), why, evidence: detail.evidence, ..blank.clone() };
            let proposal = with_steps(proposal, &detail.steps, &sizing);
            turn.extend(wanted.direction.is_none_or(|direction| goes_only(&proposal, direction)).then_some(proposal));
        }
        if wanted.rules.is_empty() {
            first.push(advice(blank, &sizing, &put_aside, wanted.direction));
        }
        Ok(first.into_iter().chain(last).filter(|proposal| !proposal.patches.is_empty()).collect())
    }
}

fn is_of_sizing(finding: &FindingRow) -> bool {
    rules::by_id(&finding.rule).is_some_and(|rule| rule.family == Family::Sizing)
}

fn goes_only(proposal: &Proposal, wanted: Direction) -> bool {
    let changes = proposal.patches.iter().flat_map(|patch| &patch.changes);
    let directions: Vec<_> = changes.filter_map(|change| proposal.direction(change)).collect();
    !directions.is_empty() && directions.iter().all(|direction| *direction == wanted)
}

/// Leaves alone the containers whose size someone has chosen to live with.
fn advice(blank: &Proposal, sizing: &Sizing, put_aside: &[FindingRow], direction: Option<Direction>) -> Proposal {
    let is_put_aside = |change: &Change| {
        let is_about = |finding: &FindingRow| finding.container.as_ref().is_none_or(|name| *name == change.container);
        put_aside.iter().any(|finding| is_of_sizing(finding) && is_about(finding))
    };
    let mut changes = sizing.changes();
    changes.retain(|change| !is_put_aside(change));
    if let Some(direction) = direction {
        changes = changes.iter().filter_map(|change| part_of(change, sizing, direction)).collect();
    }
    let changed = changes.iter().filter_map(|change| sizing.container(&change.container));
    let evidence =
        changed.filter_map(|container| Some(format!("`{}`: {}", container.name, explain::all(sizing, container)?)));
    let proposal = Proposal {
        why: "The sizing advice, from the usage that was measured.".to_owned(),
        evidence: evidence.chain(patch::constraints(sizing, &changes)).collect(),
        ..blank.clone()
    };
    with_steps(proposal, &patch::steps(sizing, &changes), sizing)
}

/// The amounts that move in this direction.
fn part_of(change: &Change, sizing: &Sizing, direction: Direction) -> Option<Change> {
    let container = Some(change.container.as_str()).filter(|name| *name != Change::POD);
    let (now, mut part) = (running(sizing, container), Resources::default());
    for (name, amount) in change.resources.requests.iter() {
        if Direction::of(now.requests.get(name), amount, false) == Some(direction) {
            part.requests.set(name, amount);
        }
    }
    for (name, amount) in change.resources.limits.iter() {
        let holds_request = part.requests.get(name).or(now.requests.get(name)) <= Some(amount);
        if Direction::of(now.limits.get(name), amount, true) == Some(direction) && holds_request {
            part.limits.set(name, amount);
        }
    }
    (part != Resources::default()).then(|| Change::new(&change.container, part))
}

fn running(sizing: &Sizing, container: Option<&str>) -> Resources {
    match container {
        Some(name) => sizing.container(name).map(|container| container.current).unwrap_or_default().into(),
        None if sizing.pod_level.is_some() => sizing.pod_values().into(),
        // An operator's field is that of its main container.
        None => sizing
            .containers
            .iter()
            .find(|container| container.role == Role::Regular)
            .map(|main| main.current)
            .unwrap_or_default()
            .into(),
    }
}

fn with_steps(proposal: Proposal, steps: &[FixStep], sizing: &Sizing) -> Proposal {
    let patches: Vec<_> = steps.iter().filter_map(FixStep::manifest_change).cloned().collect();
    let as_it_runs = |change: &FieldChange| {
        let field = change.amount()?;
        let resources = running(sizing, field.container.as_deref());
        let mut now = change.clone();
        now.value =
            if field.is_limit { resources.limits } else { resources.requests }.get(&field.resource)?.to_string().into();
        Some(now)
    };
    let further = steps.iter().filter(|step| step.manifest_change().is_none() && step.action.is_some());
    Proposal {
        running: patches.iter().flat_map(|patch| &patch.changes).filter_map(as_it_runs).collect(),
        further_steps: further.map(|step| (step.text.clone(), step.commands())).collect(),
        replicas: sizing.replicas,
        patches,
        ..proposal
    }
}
