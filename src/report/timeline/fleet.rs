//! The timeline of several clusters. It reads as much of them together as of one, so its cost does not grow with the fleet.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::{Entry, Lane, MOST_CHANGES, Timeline, cut, findings, incidents, nodes, rollouts};
use crate::{
    model::{Time, incident::observation::Span, text},
    report::{
        Member, Reader,
        tables::{self, timeline::TIMELINE},
    },
    store::{
        Result,
        listing::{Row, Selection},
        query::Query,
        scans,
        stability::totals::IncidentsOf::All,
        timeline::{
            history::{self, InCluster},
            periods::Periods,
        },
    },
};

impl Reader<'_> {
    pub(crate) async fn timeline(&mut self, members: &[Member]) -> Result<Timeline> {
        let scopes: Vec<_> = members.iter().map(|member| self.within(&member.cluster, &member.scope).scope).collect();
        let (periods, limit) = (Periods(&scopes), MOST_CHANGES + 1);
        let first_scans = scans::first_of_each(self.db).await?;
        let mut gathered = Gathered { members, entries: Vec::new() };

        let found = history::incidents(self.db, periods, All, limit).await?;
        let fold = |found, member: &Member| incidents::entries(found, member.scope.until - member.scope.since);
        gathered.add((Lane::Incidents, "incidents"), found, |incident| incident.time, fold);

        let found = history::node_changes(self.db, periods, All, limit).await?;
        gathered.add((Lane::Nodes, "changes of nodes"), found, |change| change.time, |found, _| nodes::entries(found));

        let found = history::workload_changes(self.db, periods, None, limit).await?;
        let fold = |found, _: &Member| rollouts::entries(found);
        gathered.add((Lane::Rollouts, "changes of workloads"), found, |change| change.time, fold);

        let found = history::finding_changes(self.db, periods, All, limit).await?;
        let fold = |found, member: &Member| findings::entries(found, first_scans.get(&member.cluster.id).copied());
        gathered.add((Lane::Findings, "findings that opened or closed"), found, |change| change.time, fold);
        Ok(Timeline::of(gathered.entries))
    }

    /// The selected ones among the [`Timeline::rows`] of several clusters, and their number.
    pub(crate) async fn counted_entries(&mut self, rows: &str, selection: &Selection) -> Result<(Vec<Row>, i64)> {
        let (listing, source) = (tables::with_cluster(&TIMELINE), history::entries_of_clusters(rows));
        Query { listing, source, selection }.counted_rows(self.db).await
    }
}

struct Gathered<'a> {
    members: &'a [Member],
    entries: Vec<Entry>,
}

impl Gathered<'_> {
    /// Folds each cluster's rows by themselves.
    fn add<T>(
        &mut self,
        (lane, what): (Lane, &str),
        mut newest_first: Vec<InCluster<T>>,
        time: impl Fn(&T) -> Time,
        fold: impl Fn(Vec<T>, &Member) -> Vec<Entry>,
    ) {
        if let Some(until) = cut(&mut newest_first, MOST_CHANGES, time) {
            let start = self.members.iter().map(|member| member.scope.since + TimeDelta::seconds(1)).min();
            let span = Span { from: start.map_or(until, |start| start.min(until)), until };
            let message = format!(
                "Up to {}, the clusters have too many {what} to list together. Choose a cluster, a team or a shorter \
                 period to see them.",
                text::minute(until)
            );
            self.entries.push(Entry { message, ..Entry::unlisted(lane, span, what) });
        }
        let mut by_cluster = HashMap::<i64, Vec<T>>::new();
        for InCluster { cluster_id, row } in newest_first {
            by_cluster.entry(cluster_id).or_default().push(row);
        }
        for member in self.members {
            let entries = by_cluster.remove(&member.cluster.id).map(|rows| fold(rows, member)).unwrap_or_default();
            let named = |entry| Entry { cluster: Some(member.cluster.name.clone()), ..entry };
            self.entries.extend(entries.into_iter().map(named));
        }
    }
}
