//! The search for a short series of edits with which all replicas fit.

use std::borrow::Cow;

use super::{
    capacity,
    edit::{Edit, Situation},
    node_rules, pod_rules,
    replicas::Replicas,
};
use crate::{
    analysis::{
        fix::{Target, fields},
        placement::{Assume, Candidate, Check, Engine, NodeSet, Overlay, Verdict, conflict::Conflict, validate},
    },
    model::{FieldChange, PodSpec},
};

const MOST_EDITS: usize = 5;
/// How many edited pods are played before the search gives up.
const BUDGET: usize = 30;

pub(super) struct Search<'e, 'a> {
    engine: &'e Engine<'a>,
    pub replicas: Replicas<'a>,
    pub target: Target,
    next: Candidate<'a>,
    written: Cow<'a, PodSpec>,
}

/// One run of the search.
#[derive(Clone, Copy)]
struct Bounds<'b, 'e, 'a> {
    assume: Assume,
    edits_rules: bool,
    is_allowed: &'b dyn Fn(&Edit<'e, 'a>) -> bool,
}

impl<'e, 'a> Search<'e, 'a> {
    pub fn new(engine: &'e Engine<'a>, replicas: Replicas<'a>, next: &Candidate<'a>) -> Self {
        let written = match replicas.has_template {
            true => Cow::Borrowed(fields::written_spec(replicas.workload)),
            false => {
                let mut spec = next.spec().clone();
                // Admission gives these to every pod.
                spec.tolerations.retain(|toleration| !toleration.key.starts_with("node.kubernetes.io/"));
                Cow::Owned(spec)
            }
        };
        Self { engine, target: Target::of(engine.cluster, replicas.workload), replicas, next: next.clone(), written }
    }

    pub fn start(&self) -> Edit<'e, 'a> {
        Edit::none(self.next.clone(), Overlay::new(self.engine))
    }

    /// What must change in the template for this to be its next pod. `None` if no template can give it.
    pub fn field_changes(&self, edited: &Candidate) -> Option<Vec<FieldChange>> {
        fields::between(&self.written, self.next.spec(), edited.spec())
    }

    /// Continues the series until the rules leave a place for each replica, however full the nodes are.
    pub fn for_rules(&self, made: Vec<Edit<'e, 'a>>) -> Option<Vec<Edit<'e, 'a>>> {
        self.shortest(made, Bounds { assume: Assume::LASTING, edits_rules: true, is_allowed: &|_| true })
    }

    /// Continues the series until each replica has room in the cluster as it is.
    pub fn for_room(&self, made: Vec<Edit<'e, 'a>>, edits_rules: bool) -> Option<Vec<Edit<'e, 'a>>> {
        self.shortest(made, Bounds { assume: Assume::NOW, edits_rules, is_allowed: &|_| true })
    }

    /// A later edit can make an earlier one needless, as when it removes the whole rule that the other had loosened.
    fn shortest(&self, given: Vec<Edit<'e, 'a>>, bounds: Bounds<'_, 'e, 'a>) -> Option<Vec<Edit<'e, 'a>>> {
        let series = |bounds: Bounds<'_, 'e, 'a>| {
            let mut edits = given.clone();
            self.extend(&mut edits, bounds, &mut { BUDGET }).then_some(edits)
        };
        let without_one = |edits: &[Edit<'e, 'a>]| {
            edits[given.len()..].split_last()?.1.iter().find_map(|needless| {
                let is_allowed =
                    |edit: &Edit<'e, 'a>| !edit.is_same(needless) && edits.iter().any(|made| made.is_same(edit));
                series(Bounds { is_allowed: &is_allowed, ..bounds }).filter(|fewer| fewer.len() < edits.len())
            })
        };
        let mut edits = series(bounds)?;
        while let Some(fewer) = without_one(&edits) {
            edits = fewer;
        }
        Some(edits)
    }

    /// Depth first: likely typos, then the rule that leaves no node, then those that narrowed the choice.
    fn extend(&self, made: &mut Vec<Edit<'e, 'a>>, bounds: Bounds<'_, 'e, 'a>, budget: &mut usize) -> bool {
        let latest = made.last().cloned().unwrap_or_else(|| self.start());
        if self.replicas.have_a_node_each(&latest.overlay, &latest.candidate, bounds.assume) {
            return true;
        }
        let Err(stuck) = self.replicas.at_rest(&latest.overlay, &latest.candidate, bounds.assume) else { return true };
        let trial = stuck.overlay.trial(&stuck.candidate, bounds.assume);
        let mut verdict = trial.judge();
        stuck.node.iter().for_each(|node| verdict.restrict_to(node));
        let Some(conflict) = Conflict::of(trial, &verdict).filter(|_| made.len() < MOST_EDITS) else { return false };
        let mut edits = Vec::new();
        for check in conflict.checks() {
            let hopefuls = hopefuls(&verdict, check);
            let situation = Situation { replicas: &self.replicas, latest: &latest, trial, check, hopefuls };
            edits.extend(capacity::edits(&situation));
            if bounds.edits_rules {
                edits.extend(node_rules::edits(&situation));
                edits.extend(pod_rules::edits(&situation));
            }
        }
        edits.retain(bounds.is_allowed);
        edits.sort_by_key(|edit| !edit.mends_typo);
        for edit in edits.into_iter().filter(|edit| self.is_possible(&edit.candidate)) {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            made.push(edit);
            if self.extend(made, bounds, budget) {
                return true;
            }
            made.pop();
        }
        false
    }

    /// Whether a template can give this pod, and the API server would take it.
    fn is_possible(&self, edited: &Candidate) -> bool {
        self.field_changes(edited).is_some()
            && self.target.refusal(self.next.spec(), edited.spec()).is_none()
            && validate::refusals(edited.spec()).len() <= validate::refusals(self.next.spec()).len()
    }
}

fn hopefuls(verdict: &Verdict, apart_from: &Check) -> NodeSet {
    let others = verdict.checks.iter().filter(|check| check.constraint != apart_from.constraint);
    let narrow =
        |left: NodeSet, check: &Check| if left.intersects(&check.passes) { left.and(&check.passes) } else { left };
    others.fold(verdict.passing([]), narrow)
}
