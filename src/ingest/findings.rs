//! The life of findings: which are confirmed, which are fixed, and which a scan cannot speak for.

use std::collections::HashSet;

use super::{context::Context, state::Regrouped};
use crate::{
    analysis::{cluster::Cluster, ownership, resilience::budgets},
    model::{Finding, WorkloadRef, finding_key as key},
    rules::{self, Evaluation, Rule, suppression::Suppressor},
    store::{
        Db, Result,
        finding_life::{self, Confirmed, FindingChange, Outcome, Stored, Writer},
        suppressions,
    },
};

/// `whole` is the cluster with the namespaces that the scan left out.
pub(super) async fn record(
    db: &mut Db,
    context: &mut Context<'_>,
    whole: &Cluster<'_>,
    cluster_name: &str,
    evaluation: &Evaluation,
    regrouped: &Regrouped,
) -> Result<Vec<FindingChange>> {
    let cluster = context.cluster;
    let mut seen = HashSet::new();
    let mut found: Vec<(String, &Rule, &Finding)> = Vec::new();
    for finding in &evaluation.findings {
        let key = key(cluster_name, finding.rule, &finding.subject, finding.container.as_deref());
        found.extend(rules::by_id(finding.rule).filter(|_| seen.insert(key.clone())).map(|rule| (key, rule, finding)));
    }
    drop(seen);
    let mut writer =
        Writer::for_keys(db, context.cluster_id, cluster.now(), found.iter().map(|(key, ..)| key.as_str())).await?;
    writer.hand_over(|stored| {
        let successor = regrouped.get(&stored.subject())?;
        Some(key(cluster_name, &stored.rule, successor, stored.container.as_deref()))
    });

    let mut suppressor = Suppressor::new(&context.config.suppress, cluster_name, whole, cluster.now());
    let mut changed = Vec::new();
    for (key, rule, finding) in found {
        let confirmed = Confirmed {
            key,
            finding,
            family: rule.family,
            workload_id: context.subjects.ensure(db, &finding.subject).await?,
            team: context.subjects.team(&finding.subject),
            subject_read: cluster.coverage().covers_kind_of(&finding.subject),
            suppression: suppressor.hides(finding),
        };
        changed.extend(writer.confirm_row(db, confirmed).await?.map(|id| (id, finding)));
    }

    let of_families = evaluation.undecided_families.iter().map(|(family, subject)| (<&str>::from(family), subject));
    let undecided = evaluation.undecided.iter().map(|(rule, subject)| (*rule, subject)).chain(of_families).collect();
    let outcome_of = |stored: &Stored| match outcome(stored, cluster, evaluation, &undecided) {
        Outcome::Fixed if regrouped.contains_key(&stored.subject()) => Outcome::Expired,
        other => other,
    };
    let suppression_of = |stored: &Stored| {
        let workload = stored.subject();
        // An annotation that this scan could not read stands until its own end.
        let was_read = whole.workload(&workload).is_some() && whole.coverage().covers_kind_of(&workload);
        let remembered = stored.suppression().filter(|_| !was_read);
        suppressor.hides_unchecked(&stored.rule, &workload, stored.container.as_deref(), remembered)
    };
    let changes = writer.conclude(db, outcome_of, suppression_of).await?;
    finding_life::write_details(db, &changed).await?;
    suppressions::set_idle(db, context.cluster_id, suppressor.idle()).await?;
    Ok(changes)
}

fn outcome(
    stored: &Stored,
    cluster: &Cluster,
    evaluation: &Evaluation,
    undecided: &HashSet<(&str, &WorkloadRef)>,
) -> Outcome {
    let Some(rule) = rules::by_id(&stored.rule) else { return Outcome::Expired };
    let (subject, coverage) = (stored.subject(), cluster.coverage());
    let namespace = subject.namespace.as_str();
    let kind_read = coverage.covers_kind_of(&subject);
    let out_of_sight = !coverage.in_scope(namespace)
        || coverage.may_have_skipped_named(namespace, &subject.name)
        || (stored.subject_read && !kind_read);
    if out_of_sight {
        return Outcome::Unchecked;
    }
    let is_workload = !namespace.is_empty();
    let is_budget = subject.kind == budgets::KIND;
    if is_workload && !is_budget && !cluster.workload(&subject).is_some_and(|workload| workload.is_active()) {
        // If its kind was never read, it may only be between runs or scaled to zero.
        return if ownership::ends_without_a_fix(&subject) || !kind_read { Outcome::Expired } else { Outcome::Fixed };
    }
    let was_skipped = evaluation.not_evaluated.iter().any(|skipped| {
        skipped.rule == rule.id && skipped.namespace.as_deref().is_none_or(|place| place == namespace || !is_workload)
    });
    let is_undecided = [rule.id, rule.family.into()].into_iter().any(|name| undecided.contains(&(name, &subject)));
    if was_skipped || !rule.has_input(coverage, namespace) || is_undecided {
        return Outcome::Unchecked;
    }
    Outcome::Fixed
}
