//! Reads unscheduled pods, outlooks, and the newest scan as a whole.

use std::collections::{HashMap, HashSet};

use crate::{
    analysis::{ownership, sizing::Sizing},
    model::{NodeHistory, Outlook, Severity, Snapshot, Time, WorkloadRef},
    report::{ClusterReader, rows::WorkloadRow},
    store::{
        Result,
        placement::{self, PendingCounts, PendingPod},
        resilience, states, triage,
    },
};

/// A cluster as its newest scan saw it, with its pods' workloads resolved.
#[derive(Default)]
pub struct Stored {
    pub name: String,
    pub snapshot: Snapshot,
    /// The nodes that earlier scans saw.
    pub past: NodeHistory,
    /// What is known of the usage of the workloads that were asked about.
    pub sizings: HashMap<WorkloadRef, Sizing>,
    /// By key, the severity at which each finding was acknowledged or snoozed.
    pub put_aside: HashMap<String, Severity>,
    /// The workloads that the reader may be told of. `None` for all.
    pub visible: Option<HashSet<WorkloadRef>>,
}

impl Stored {
    pub(crate) fn may_show(&self, workload: &WorkloadRef) -> bool {
        self.visible.as_ref().is_none_or(|visible| visible.contains(workload))
    }
}

impl ClusterReader<'_> {
    pub(crate) async fn pending_counts(&mut self) -> Result<PendingCounts> {
        placement::pending_counts(self.db, &self.scope).await
    }

    pub(crate) async fn pending_pod(&mut self, namespace: &str, name: &str) -> Result<Option<PendingPod>> {
        let Some(pod) = placement::pending_pod(self.db, self.cluster.id, namespace, name).await? else {
            return Ok(None);
        };
        let visible = self.workload(&WorkloadRef::new(namespace, &pod.kind, &pod.name)).await?;
        Ok(visible.map(|_| pod))
    }

    pub(crate) async fn has_pending(&mut self, workload: &WorkloadRow) -> Result<bool> {
        placement::has_pending(self.db, workload.id).await
    }

    pub(crate) async fn outlook(&mut self, workload: &WorkloadRow) -> Result<Option<Outlook>> {
        placement::outlook(self.db, workload.id).await
    }

    /// `None` before the first scan. It holds the objects of all teams, so whatever is told of it must mind `visible`.
    pub(crate) async fn newest_scan(&mut self, one_off_labels: &[Vec<String>], now: Time) -> Result<Option<Stored>> {
        let Some(mut snapshot) = states::get(self.db, self.cluster.id).await? else { return Ok(None) };
        ownership::resolve(&mut snapshot, one_off_labels);
        let past = placement::node_history(self.db, self.cluster.id, snapshot.header.taken_at).await?;
        let visible = match self.sees_all_teams() {
            true => None,
            false => Some(resilience::teams(self.db, &self.scope).await?.into_iter().map(|(id, _)| id).collect()),
        };
        let put_aside = triage::put_aside(self.db, self.cluster.id, now).await?;
        Ok(Some(Stored {
            name: self.cluster.name.clone(),
            snapshot,
            past,
            sizings: HashMap::new(),
            put_aside,
            visible,
        }))
    }

    /// Leaves out the workloads that the database does not know.
    pub(crate) async fn sizings(&mut self, workloads: &[WorkloadRef]) -> Result<HashMap<WorkloadRef, Sizing>> {
        let mut found = HashMap::new();
        for id in workloads {
            if let Some(row) = self.workload(id).await? {
                found.extend(self.sizing(&row).await?.map(|sizing| (id.clone(), sizing)));
            }
        }
        Ok(found)
    }
}
