//! The last step of an ingest: everything is written, in the caller's transaction.

use super::{
    admission::Admitted,
    alerts::{self, Ingested},
    changes::Changes,
    context::{Context, WorkloadRows},
    counters, findings,
    incidents::Plan,
    judge::Judged,
    sizing, state, timeline,
};
use crate::{
    analysis::cluster::Cluster,
    clock,
    config::Config,
    model::{Input, Origin, Snapshot, eviction::Queue},
    push::Receipt,
    rules::Evaluation,
    store::{
        self, Db, Result, Scope, clusters,
        findings::Counts,
        scans,
        stability::{classes, observations, queues},
        states,
        upkeep::future,
    },
};

pub(super) struct Work<'a> {
    pub admitted: &'a Admitted,
    pub incidents: Plan,
    /// `None` unless it is the newest scan.
    pub judged: Option<Judged<'a>>,
    /// Whether a late scan or a watch batch was stored after this one was loaded.
    pub is_history_stale: bool,
}

pub(super) async fn write(
    db: &mut Db,
    config: &Config,
    cluster: &Cluster<'_>,
    work: Work<'_>,
) -> Result<(Receipt, Changes)> {
    let Work { admitted, incidents, mut judged, is_history_stale } = work;
    // Teams and suppressions are applied also to what a scan of some namespaces left out.
    let whole = judged.as_mut().and_then(|judged| judged.whole.take());
    let whole = whole.as_ref().unwrap_or(cluster);
    let &Admitted { ref name, is_current, previous_scan, .. } = admitted;
    if let Some(horizon) = admitted.frozen_beyond {
        tracing::warn!(cluster = name, "the stored scans that are dated in the future give way to this one");
        future::bring_back(db, admitted.cluster_id(), horizon, cluster.now()).await?;
    }
    let row = clusters::hear_from(db, name, &cluster.snapshot.header).await?;
    clusters::advance_version(db, row.id, is_current).await?;
    record_observation(db, row.id, cluster.snapshot).await?;

    // It is large, and so is freed before the other writers load their rows.
    if let Some(judged) = &mut judged {
        states::set(db, row.id, std::mem::take(&mut judged.scan)).await?;
    }

    let subjects = WorkloadRows::load(db, row.id, whole, config, is_current).await?;
    let mut context = Context { cluster_id: row.id, cluster, config, is_current, previous_scan, subjects };
    let regrouped = state::record(db, &mut context, whole).await?;
    let arrival = timeline::Arrival { cluster_id: row.id, cluster, is_current, previous_scan };
    timeline::record(db, arrival, |workload| context.subjects.id(workload)).await?;
    let mut changes = Changes { is_first_scan: is_current && previous_scan.is_none(), ..Changes::default() };
    changes.incidents = incidents.write(db, &mut context).await?;
    sizing::record_usage(db, &mut context).await?;
    let mut not_evaluated = Vec::new();
    if let Some(judged) = judged {
        if !is_history_stale {
            judged.advice.record_windows(db, &context).await?;
        }
        let evaluation = record_judged(db, &context, judged).await?;
        super::make_room(cluster.snapshot);
        changes.findings = findings::record(db, &mut context, whole, name, &evaluation, &regrouped).await?;
        store::triage::settle(db, row.id, clock::now()).await?;
        state::record_sums(db, &context, whole).await?;
        not_evaluated = evaluation.not_evaluated;
    }
    counters::record(db, row.id, &changes.incidents, cluster.now()).await?;
    let (header, not_evaluated) = (&cluster.snapshot.header, not_evaluated.as_slice());
    let ingested = Ingested { cluster: &row, header, is_current, previous_scan, not_evaluated, changes: &changes };
    alerts::record(db, ingested, config.stale_after(), clock::now()).await?;

    let everything = Scope::new(&row, chrono::TimeDelta::zero());
    let Counts { critical, warning, info } = store::findings::counts(db, &everything, None).await?;
    Ok((Receipt { cluster: name.clone(), is_current, critical, warning, info }, changes))
}

/// Notes that the cluster was looked at, and how fully.
async fn record_observation(db: &mut Db, cluster_id: i64, snapshot: &Snapshot) -> Result<()> {
    let header = &snapshot.header;
    if header.origin != Origin::Watch {
        scans::record(db, cluster_id, snapshot).await?;
        observations::note_coverage(db, cluster_id, header.taken_at, &header.coverage).await?;
    } else if let Some(since) = header.watched_since.filter(|since| *since <= header.taken_at) {
        scans::record_watch(db, cluster_id, since, header.taken_at).await?;
    }
    Ok(())
}

/// Writes all but the scan itself and the findings, which it hands back.
async fn record_judged(db: &mut Db, context: &Context<'_>, judged: Judged<'_>) -> Result<Evaluation> {
    let Judged { history, advice, evaluation, placement, grid, queues, .. } = judged;
    let (cluster, cluster_id, snapshot) = (context.cluster, context.cluster_id, context.cluster.snapshot);
    placement.write(db, context).await?;
    store::resilience::set_grid(db, cluster_id, grid.as_ref()).await?;
    advice.record(db, context, &evaluation.findings).await?;

    let is_nearly_full = |queue: &Queue| {
        queue.memory.is_nearly_full(&context.config.stability)
            || (!queue.is_measured(cluster.coverage()) && history.recent.nearly_full_nodes.contains(queue.name))
    };
    queues::set(db, cluster_id, &queues, |workload| context.subjects.id(workload), is_nearly_full).await?;
    if cluster.coverage().covers_everywhere(Input::PriorityClasses) {
        classes::set(db, cluster_id, &snapshot.priority_classes).await?;
    }

    clusters::set_current(db, cluster_id, &snapshot.header, &evaluation.not_evaluated).await?;
    if snapshot.header.rebuilt || snapshot.cluster_uid().is_some() {
        clusters::set_uid(db, cluster_id, snapshot.cluster_uid()).await?;
    }
    Ok(evaluation)
}
