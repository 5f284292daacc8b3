//! The life of findings: which are confirmed, which are fixed, and which a scan cannot speak for.

use std::collections::HashSet;

use super::Context;
use crate::{
    analysis::{cluster::Cluster, ownership},
    model::{Finding, WorkloadRef},
    rules::{self, Evaluation, suppression::Suppressor},
    store::{
        Db, Result,
        finding_life::{Confirmed, Outcome, Stored, Writer},
        suppressions,
    },
};

pub async fn record(db: &mut Db, context: &mut Context<'_>, cluster_name: &str, evaluation: &Evaluation) -> Result<()> {
    let cluster = context.cluster;
    let mut suppressor = Suppressor::new(&context.config.suppress, cluster_name, cluster, cluster.now());
    let mut writer = Writer::new(db, context.cluster_id, cluster.now()).await?;
    let mut seen = HashSet::new();
    for finding in &evaluation.findings {
        let key = key(cluster_name, finding);
        let Some(rule) = rules::by_id(finding.rule).filter(|_| seen.insert(key)) else { continue };
        let confirmed = Confirmed {
            key: format!("{key:016x}"),
            finding,
            family: rule.family,
            workload_id: context.subjects.ensure(db, &finding.subject).await?,
            team: context.subjects.team(&finding.subject),
            subject_read: cluster.coverage().covers_kind_of(&finding.subject),
            suppression: suppressor.hides(finding),
        };
        writer.confirm(db, confirmed).await?;
    }
    let undecided = evaluation.undecided.iter().map(|(rule, subject)| (*rule, subject)).collect();
    writer.finish(db, |stored| outcome(stored, cluster, evaluation, &undecided)).await?;
    suppressions::set_idle(db, context.cluster_id, suppressor.idle()).await
}

/// A finding's identity. Links and stored history depend on it, so it must never change.
fn key(cluster_name: &str, finding: &Finding) -> u64 {
    let WorkloadRef { namespace, kind, name } = &finding.subject;
    let parts = [cluster_name, finding.rule, namespace, kind, name, finding.container.as_deref().unwrap_or_default()];
    xxhash_rust::xxh3::xxh3_64(parts.join("\0").as_bytes())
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
    if is_workload && !cluster.workload(&subject).is_some_and(|workload| workload.is_active()) {
        // If its kind was never read, it may only be between runs or scaled to zero.
        return if ownership::is_one_off(&subject) || !kind_read { Outcome::Expired } else { Outcome::Fixed };
    }
    let skipped = evaluation.not_evaluated.iter().any(|own| {
        own.rule == rule.id && own.namespace.as_deref().is_none_or(|place| place == namespace || !is_workload)
    });
    if skipped || !rule.has_input(coverage, namespace) || undecided.contains(&(rule.id, &subject)) {
        return Outcome::Unchecked;
    }
    Outcome::Fixed
}
