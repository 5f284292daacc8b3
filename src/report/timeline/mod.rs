//! What happened in a period, in one list: rollouts, nodes, drains, incidents and findings, with bursts folded.

mod bursts;
mod findings;
mod fleet;
mod incidents;
mod nodes;
mod rollouts;

use std::{cmp::Reverse, slice, sync::Arc};

use chrono::TimeDelta;
pub(crate) use rollouts::container_changes;
use serde::Serialize;

use super::{ClusterReader, tables::timeline::Lane};
use crate::{
    model::{Time, incident::observation::Span, text},
    store::{
        self, Result,
        stability::totals::IncidentsOf,
        timeline::{
            history::{self, InCluster, Owned},
            periods::Periods,
        },
    },
};

/// How many incidents are read. The earlier ones of the period become one entry, so that a storm costs no more.
const MOST_INCIDENTS: usize = 2000;
/// The same for one workload or node, whose page has much else to load.
const MOST_INCIDENTS_OF_ONE: usize = 500;
/// The same for the changes of nodes, of workloads and of findings.
const MOST_CHANGES: usize = 1000;
/// How far to either side the minutes around a moment reach.
pub(crate) const AROUND: TimeDelta = TimeDelta::minutes(15);

/// One thing that happened, or a burst of like things.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Entry {
    /// Set in the timeline of several clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(with = "chrono::serde::ts_seconds")]
    pub time: Time,
    /// The time of a burst's last part.
    #[serde(with = "chrono::serde::ts_seconds")]
    pub until: Time,
    pub lane: Lane,
    /// An incident's cause, or a word such as `cordoned`.
    event: &'static str,
    /// `None` for an entry that stands for more than were read.
    count: Option<u64>,
    /// These five are set where all parts of a burst agree.
    namespace: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    team: Option<String>,
    node: Option<String>,
    pub message: String,
    /// The id of its first incident.
    incident: Option<String>,
    /// The key of its only finding.
    finding: Option<String>,
}

pub(crate) struct Timeline {
    /// Newest first.
    pub entries: Vec<Entry>,
}

impl Entry {
    fn new(lane: Lane, event: &'static str, span: Span, count: u64, message: String) -> Self {
        let (cluster, namespace, kind, name, team, node, incident, finding) = Default::default();
        let (time, until, count) = (span.from, span.until, Some(count));
        Self { cluster, time, until, lane, event, count, namespace, kind, name, team, node, message, incident, finding }
    }

    fn about<'a>(self, workloads: impl Iterator<Item = &'a Owned> + Clone) -> Self {
        let only = bursts::shared(workloads.clone()).filter(|workload| !workload.namespace.is_empty());
        let namespace =
            bursts::shared(workloads.clone().map(|workload| &workload.namespace)).filter(|name| !name.is_empty());
        Self {
            team: bursts::shared(workloads.map(|workload| &workload.team)).filter(|_| namespace.is_some()).cloned(),
            namespace: namespace.cloned(),
            kind: only.map(|workload| workload.kind.clone()),
            name: only.map(|workload| workload.name.clone()),
            ..self
        }
    }

    /// Stands for what happened in this span and was not read.
    fn unlisted(lane: Lane, span: Span, what: &str) -> Self {
        let until = text::minute(span.until);
        let message =
            format!("Up to {until}, there are too many to list: {what}. Choose a shorter period to see them.");
        Self { count: None, ..Self::new(lane, "too-many", span, 0, message) }
    }
}

impl Timeline {
    fn of(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| (Reverse((a.time, a.lane)), &a.message).cmp(&(Reverse((b.time, b.lane)), &b.message)));
        Self { entries }
    }

    /// What it could not list, a sentence each.
    pub fn omissions(&self) -> Vec<String> {
        self.entries.iter().filter(|entry| entry.count.is_none()).map(|entry| entry.message.clone()).collect()
    }

    /// The entries as the rows of [`super::tables::timeline::TIMELINE`].
    pub fn rows(&self) -> Result<Arc<str>> {
        serde_json::to_string(&self.entries).map(Arc::from).map_err(|error| store::Error::Encoding(error.to_string()))
    }
}

/// Keeps `most` rows or fewer, oldest first. If there were more, it returns the time up to which they were dropped.
fn cut<T>(newest_first: &mut Vec<InCluster<T>>, most: usize, time: impl Fn(&T) -> Time) -> Option<Time> {
    let dropped_until = newest_first.get(most).map(|found| time(&found.row));
    newest_first.retain(|found| Some(time(&found.row)) > dropped_until);
    newest_first.reverse();
    dropped_until
}

fn rows<T>(found: Vec<InCluster<T>>) -> Vec<T> {
    found.into_iter().map(|found| found.row).collect()
}

impl ClusterReader<'_> {
    pub(crate) async fn timeline(&mut self, of: IncidentsOf<'_>) -> Result<Timeline> {
        let first_scan = self.first_scan().await?;
        let (since, length) = (self.scope.since, self.scope.until - self.scope.since);
        let start = since + TimeDelta::seconds(1);
        let unlisted = |lane, what, until: Option<Time>| {
            until.map(|until| {
                Entry::unlisted(lane, Span { from: first_scan.unwrap_or(start).clamp(start, until), until }, what)
            })
        };
        let (scope, mut entries) = (self.scope.clone(), Vec::new());
        let periods = Periods(slice::from_ref(&scope));

        // The sums know at once whether there is any, where a search for the newest would read them all.
        if let Some(first) = store::stability::totals::first_time(self.db, &self.scope, of).await? {
            let most = if matches!(of, IncidentsOf::All) { MOST_INCIDENTS } else { MOST_INCIDENTS_OF_ONE };
            let mut found = history::incidents(self.db, periods, of, most + 1).await?;
            if let Some(until) = cut(&mut found, most, |incident| incident.time) {
                let earlier = self.during(since, until).incident_tally(of).await?;
                entries.push(incidents::unlisted(Span { from: first, until }, &earlier));
            }
            entries.extend(incidents::entries(rows(found), length));
        }

        let mut found = history::node_changes(self.db, periods, of, MOST_CHANGES + 1).await?;
        entries.extend(unlisted(
            Lane::Nodes,
            "more changes of nodes",
            cut(&mut found, MOST_CHANGES, |change| change.time),
        ));
        entries.extend(nodes::entries(rows(found)));

        if !matches!(of, IncidentsOf::Node(_)) {
            let workload = if let IncidentsOf::Workload(id) = of { Some(id) } else { None };
            let mut found = history::workload_changes(self.db, periods, workload, MOST_CHANGES + 1).await?;
            entries.extend(unlisted(
                Lane::Rollouts,
                "more changes of workloads",
                cut(&mut found, MOST_CHANGES, |change| change.time),
            ));
            entries.extend(rollouts::entries(rows(found)));
        }

        let mut found = history::finding_changes(self.db, periods, of, MOST_CHANGES + 1).await?;
        entries.extend(unlisted(
            Lane::Findings,
            "more findings that opened or closed",
            cut(&mut found, MOST_CHANGES, |change| change.time),
        ));
        entries.extend(findings::entries(rows(found), first_scan));

        Ok(Timeline::of(entries))
    }
}
