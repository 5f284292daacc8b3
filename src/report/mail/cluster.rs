//! One cluster's part of the weekly mail.

use std::collections::HashSet;

use chrono::TimeDelta;

use crate::{
    config::Config,
    model::{Coverage, Down, FixStep, Snippet, Time, incident::Tally, text},
    report::{
        ClusterReader, Reader, Scope, freshness,
        rows::{Change, ChangeCounts, ClusterRow, Counts, FindingRow, IncidentsOf, Pause, Point},
        sizing::Reclaim,
        stability::Period,
        walls::{Folded, Wall},
    },
    store::{Result, availability, mail, scans},
};

/// No list in the mail is longer.
pub const LISTED: usize = 5;

/// What happened after `since`, up to and including `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Week {
    /// The start of the week before.
    pub before: Time,
    pub since: Time,
    pub until: Time,
}

/// Enough findings to fill the list of actions, though each workload gives only one.
const CANDIDATES: usize = LISTED * 8;

pub struct ClusterWeek {
    pub cluster: ClusterRow,
    pub scope: Scope,
    pub first_scan: Option<Time>,
    pub sight: Sight,
    pub sight_before: Sight,
    /// What the newest scan could not see or judge, a sentence each.
    pub unseen: Vec<String>,
    pub incidents: Period,
    pub incidents_before: Tally,
    pub changes: ChangeCounts,
    new: Vec<Folded>,
    returned: Vec<Folded>,
    fixed: Vec<Folded>,
    /// At the start and at the end of the week. `None` without a scan in it.
    pub qos: Option<(Point, Point)>,
    /// These are as of the newest scan, since they are what is left to do.
    pub down: DownNow,
    pub open: Counts,
    /// Acknowledged or snoozed, and so in no other count.
    pub put_aside: i64,
    pub actions: Vec<Action>,
    pub reclaim: Reclaim,
    /// What a drain or a lost zone would do, in a sentence. A team's mail has none.
    pub resilience: Option<String>,
}

/// The workloads that lack ready replicas.
pub struct DownNow {
    pub without_replica: i64,
    /// Those that have some.
    pub degraded: i64,
    /// The finding that explains each of the worst.
    pub worst: Vec<Action>,
}

/// How well a week was scanned.
pub struct Sight {
    pub scans: i64,
    pub partial_scans: i64,
    pub pauses: Vec<Pause>,
}

pub struct Action {
    pub finding: FindingRow,
    /// For a finding that has no steps.
    pub snippets: Vec<Snippet>,
    pub steps: Vec<FixStep>,
    pub down: Option<Down>,
    /// The like findings that it stands for.
    pub wall: Option<Wall>,
}

impl Sight {
    async fn load(reader: &mut ClusterReader<'_>, config: &Config) -> Result<Self> {
        let (scans, partial_scans) = scans::count(reader.db, &reader.scope).await?;
        let pauses = match scans {
            0 => vec![Pause { since: reader.scope.since, until: reader.scope.until }],
            _ => reader.unscanned(config.stale_after()).await?,
        };
        Ok(Self { scans, partial_scans, pauses })
    }

    pub fn unscanned(&self) -> TimeDelta {
        self.pauses.iter().map(|pause| pause.until - pause.since).sum()
    }
}

impl ClusterWeek {
    pub(super) async fn load(
        reader: &mut Reader<'_>,
        config: &Config,
        cluster: &ClusterRow,
        team: Option<&str>,
        week: Week,
    ) -> Result<Self> {
        let whole = Scope::new(cluster, TimeDelta::zero()).during(week.since, week.until);
        let reader = &mut reader.within(cluster, &Scope { team: team.map(str::to_owned), ..whole });
        let end = reader.trend_at(week.until).await?.filter(|end| week.since < end.time && end.time <= week.until);
        Ok(Self {
            first_scan: reader.first_scan().await?,
            sight: Sight::load(reader, config).await?,
            sight_before: Sight::load(&mut reader.during(week.before, week.since), config).await?,
            unseen: unseen(reader).await?,
            incidents: reader.incident_period(IncidentsOf::All).await?,
            incidents_before: reader.during(week.before, week.since).incident_tally(IncidentsOf::All).await?,
            changes: reader.change_counts().await?,
            new: reader.changed_folded(Change::New, LISTED).await?,
            returned: reader.changed_folded(Change::Returned, LISTED).await?,
            fixed: reader.changed_folded(Change::Fixed, LISTED).await?,
            qos: reader.trend_at(week.since).await?.zip(end),
            down: DownNow::load(reader).await?,
            open: reader.finding_counts(None).await?,
            put_aside: reader.put_aside_count().await?,
            actions: actions(reader).await?,
            reclaim: Reclaim::load(reader.db, &reader.scope, config.sizing.prices.as_ref()).await?,
            resilience: reader.resilience_line().await?,
            cluster: cluster.clone(),
            scope: reader.scope.clone(),
        })
    }

    pub(super) fn changed(&self, change: Change) -> &[Folded] {
        match change {
            Change::New => &self.new,
            Change::Returned => &self.returned,
            Change::Fixed => &self.fixed,
        }
    }
}

/// Twice as many as are listed, since some are shown among those that are down.
async fn actions(reader: &mut ClusterReader<'_>) -> Result<Vec<Action>> {
    let mut entries = reader.most_urgent_folded(CANDIDATES).await?;
    let mut workloads = HashSet::new();
    entries.retain(|entry| entry.wall.is_some() || workloads.insert(entry.finding.subject()));
    let mut actions = Vec::new();
    for Folded { finding, wall } in entries.into_iter().take(LISTED * 2) {
        actions.push(Action { wall, ..Action::load(reader, finding).await? });
    }
    Ok(actions)
}

impl DownNow {
    async fn load(reader: &mut ClusterReader<'_>) -> Result<Self> {
        let (all, without_replica) = mail::down_counts(reader.db, &reader.scope).await?;
        let mut worst = Vec::new();
        for row in availability::most_urgent(reader.db, &reader.scope, LISTED).await? {
            worst.push(Action::load(reader, row.finding).await?);
        }
        Ok(Self { without_replica, degraded: all - without_replica, worst })
    }
}

impl Action {
    async fn load(reader: &mut ClusterReader<'_>, finding: FindingRow) -> Result<Self> {
        let detail = reader.finding_detail(&finding).await?;
        Ok(Self { finding, snippets: detail.snippets, steps: detail.steps, down: detail.down, wall: None })
    }
}

/// A team is not told the names of others' namespaces and objects.
async fn unseen(reader: &mut ClusterReader<'_>) -> Result<Vec<String>> {
    let cluster = reader.cluster;
    if reader.scope.team.is_none() {
        return Ok([cluster.coverage.sentences(), freshness::unjudged(&cluster.not_evaluated)].concat());
    }
    let namespaces = reader.namespaces_in_scope().await?;
    let concerns_team = |namespace: &Option<String>| namespace.as_ref().is_none_or(|name| namespaces.contains(name));
    let gaps = cluster.coverage.gaps.iter().filter(|gap| concerns_team(&gap.namespace)).cloned().collect();
    let rules: Vec<_> = cluster.not_evaluated.iter().filter(|rule| concerns_team(&rule.namespace)).cloned().collect();
    let left_out: Vec<_> = namespaces.iter().filter(|name| !cluster.coverage.in_scope(name)).collect();
    let mut sentences = Coverage { gaps, ..Coverage::default() }.sentences();
    if !left_out.is_empty() {
        sentences.insert(0, format!("The newest scan left out {}.", text::list(left_out, 8)));
    }
    sentences.extend(freshness::unjudged(&rules));
    Ok(sentences)
}
