//! The first step of an ingest: all that it reads, from one view of the database and without changing it.

use chrono::TimeDelta;

use super::{
    admission::{self, Admitted},
    error::Error,
    incidents::{self, Plan},
    sizing::{self, Advice},
    stored_scan,
};
use crate::{
    analysis::cluster::Cluster,
    clock,
    config::Config,
    model::{NodeHistory, Snapshot, history::LOOKBACK_DAYS, incident::Recent},
    store::{
        self, Db,
        stability::recent::{self, Windows},
    },
};

pub(super) struct Loaded {
    pub admitted: Admitted,
    pub incidents: Plan,
    /// Only the newest scan is judged, and has one.
    pub history: Option<History>,
    /// Empty unless it is judged.
    pub advice: Advice,
}

/// What the rules need beyond the snapshot. It includes what the snapshot itself is about to add.
pub(super) struct History {
    pub recent: Recent,
    pub nodes: NodeHistory,
    /// For a scan of some namespaces: that scan, with the others as they were last seen.
    pub whole_cluster: Option<Snapshot>,
}

pub(super) async fn load(
    db: &mut Db,
    config: &Config,
    name: Option<&str>,
    cluster: &Cluster<'_>,
) -> Result<Loaded, Error> {
    let admitted = admission::admit(db, name, cluster.snapshot, clock::now()).await?;
    let incidents = incidents::plan(db, &admitted, cluster).await?;
    if !admitted.is_current {
        return Ok(Loaded { admitted, incidents, history: None, advice: Advice::default() });
    }
    let (history, advice) = history(db, config, admitted.cluster_id(), cluster, &incidents).await?;
    store::free_cache(db).await?;
    Ok(Loaded { admitted, incidents, history: Some(history), advice })
}

async fn history(
    db: &mut Db,
    config: &Config,
    cluster_id: i64,
    cluster: &Cluster<'_>,
    plan: &Plan,
) -> store::Result<(History, Advice)> {
    let now = cluster.now();
    let windows = Windows { incidents: config.stability.window(), oom_kills: TimeDelta::days(LOOKBACK_DAYS) };
    let (recent, oom_kills) = recent::load(db, cluster_id, now, windows, &plan.difference).await?;
    let advice = sizing::advise(db, cluster_id, cluster, config, &oom_kills).await?;
    let nodes = store::placement::node_history_for(db, cluster_id, cluster.snapshot).await?;
    let whole_cluster = stored_scan::completed(db, cluster_id, cluster.snapshot, config).await?;
    Ok((History { recent, nodes, whole_cluster }, advice))
}
