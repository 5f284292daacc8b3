//! Decides which alerts are due, and writes them to the outbox in the transaction that brought the news.
//!
//! Each route has a record of what it knows. A scan's open findings are compared with that record, so whatever
//! changes a finding, it is told once. The `alerts` module sends what is queued here.

mod findings;
mod incidents;
mod queue;
mod silence;

use std::collections::BTreeSet;

use chrono::TimeDelta;
pub(crate) use silence::note_silence;

use self::{findings::News, queue::Queue};
use super::changes::{Changes, Transition};
use crate::{
    model::{Header, NotEvaluated, Origin, Time},
    rules,
    store::{
        Db, Result,
        alerts::{
            routes::{self, RouteRow},
            sources,
        },
        clusters::{self, ClusterRow},
    },
};

/// A snapshot that is older than this when it arrives is a backfill, and no news.
const BACKFILL_AGE: TimeDelta = TimeDelta::days(1);

/// What an ingest has just written.
pub(super) struct Ingested<'a> {
    pub cluster: &'a ClusterRow,
    pub header: &'a Header,
    pub is_current: bool,
    /// The newest scan before this ingest.
    pub previous_scan: Option<Time>,
    pub not_evaluated: &'a [NotEvaluated],
    pub changes: &'a Changes,
}

pub(super) async fn record(db: &mut Db, ingested: Ingested<'_>, stale_after: TimeDelta, now: Time) -> Result<()> {
    let Ingested { cluster, header, is_current, previous_scan, not_evaluated, changes } = ingested;
    let (routes, age) = (routes::all(db).await?, now - header.taken_at);
    let mut queues = queues(&routes, cluster, header.taken_at, now);
    if is_current {
        let known = sources::known_rules(db, cluster.id).await?;
        let resumed = changes.findings.iter().filter(|change| change.transition == Transition::Resumed);
        let resumed = resumed.map(|change| change.key.as_str()).collect();
        let news = match &known {
            None => News::FirstScan,
            Some(_) if age > BACKFILL_AGE => News::Backfill,
            Some(rules) => News::Of { rules, resumed: &resumed },
        };
        findings::compare(db, &mut queues, news).await?;
        // An old dump that has just come in is no sign of a scanner that has stopped.
        let silent_since = if age > stale_after { now } else { header.taken_at };
        sources::note_scan(db, cluster.id, &rules_after(known, not_evaluated), silent_since).await?;
    }
    let happened_after = match (header.origin, previous_scan) {
        _ if age > BACKFILL_AGE => None,
        (Origin::Watch, None) => header.watched_since,
        (Origin::Watch, Some(_)) => Some(header.taken_at - incidents::NEWS_FOR),
        (_, previous) => {
            previous.filter(|_| is_current).map(|previous| previous.min(header.taken_at - incidents::NEWS_FOR))
        }
    };
    match happened_after {
        Some(after) => incidents::queue(db, &queues, &changes.incidents, after.max(now - BACKFILL_AGE)).await,
        None => Ok(()),
    }
}

/// Takes back what was put aside since the last scan, and tells of what no longer is.
pub(super) async fn reconsider(db: &mut Db, cluster: &ClusterRow, now: Time) -> Result<()> {
    let (routes, known) = (routes::all(db).await?, sources::known_rules(db, cluster.id).await?);
    let Some((scanned_at, rules)) = cluster.scanned_at.zip(known) else { return Ok(()) };
    findings::compare(db, &mut queues(&routes, cluster, scanned_at, now), News::Triage { rules: &rules }).await
}

/// Makes these the routes. What a new or changed one finds open is summed up, and not sent one by one.
pub(crate) async fn set_routes(db: &mut Db, wanted: &[RouteRow], stale_after: TimeDelta, now: Time) -> Result<()> {
    let before = routes::all(db).await?;
    for gone in before.iter().filter(|old| wanted.iter().all(|route| route.name != old.name)) {
        routes::remove(db, &gone.name).await?;
    }
    for route in wanted.iter().filter(|route| !before.contains(route)) {
        routes::put(db, route).await?;
    }
    let is_known =
        |route: &RouteRow| before.iter().any(|old| old.name == route.name && old.policy.filter == route.policy.filter);
    let new: Vec<RouteRow> = wanted.iter().filter(|route| !is_known(route)).cloned().collect();
    if new.is_empty() {
        return Ok(());
    }
    let silences = sources::silences(db, now - stale_after).await?;
    for cluster in clusters::all(db).await? {
        let Some(scanned_at) = cluster.scanned_at else { continue };
        let mut queues = queues(&new, &cluster, scanned_at, now);
        if silences.iter().any(|silence| silence.cluster_id == cluster.id) {
            silence::take_as_known(db, &mut queues).await?;
        }
        findings::compare(db, &mut queues, News::NewRoute).await?;
    }
    Ok(())
}

fn queues<'a>(routes: &'a [RouteRow], cluster: &'a ClusterRow, scanned_at: Time, now: Time) -> Vec<Queue<'a>> {
    let covering = routes.iter().filter(|route| route.policy.filter.covers_cluster(&cluster.name));
    covering.map(|route| Queue::new(route, cluster.id, &cluster.name, scanned_at, now)).collect()
}

/// A rule that an upgrade adds becomes known once it has been evaluated, which may need a wider role first.
fn rules_after(known: Option<BTreeSet<String>>, not_evaluated: &[NotEvaluated]) -> BTreeSet<String> {
    let was_skipped = |id: &str| not_evaluated.iter().any(|skipped| skipped.rule == id && skipped.namespace.is_none());
    let is_first_scan = known.is_none();
    let evaluated = rules::all().map(|rule| rule.id).filter(|id| is_first_scan || !was_skipped(id));
    known.into_iter().flatten().chain(evaluated.map(str::to_owned)).collect()
}
