//! A snapshot goes in; state, incidents, usage and findings come out.
//!
//! An ingest has three steps. It [`load`]s what the database knows and works out what the snapshot adds to that.
//! It has the rules [`judge`] the cluster. Only then does it take the write lock, and [`write`] everything in one
//! transaction. If another ingest of the same cluster came between, the affected steps are done again.
//!
//! Only a scan that is at least as new as the newest changes the current state and the findings.
//! Late scans and watch batches add to the history.

mod admission;
pub(crate) mod advice;
pub(crate) mod alerts;
mod changes;
mod context;
mod counters;
mod error;
mod findings;
mod incidents;
mod judge;
mod load;
mod placement;
mod sizing;
mod state;
pub mod stored_scan;
mod timeline;
pub(crate) mod triage;
mod write;

use chrono::SubsecRound;

#[doc(hidden)]
pub use self::context::WorkloadRows as Subjects;
use self::load::Loaded;
pub use self::{
    admission::{check_cluster_name, check_time},
    changes::{Changes, FindingChange, IncidentChange, Transition},
    context::{Context, WorkloadRows},
    error::Error,
};
pub use crate::push::Receipt;
use crate::{
    analysis::{cluster::Cluster, compaction, ownership},
    clock,
    config::Config,
    model::{ScanHints, Snapshot},
    store::{self, Store, Transaction, clusters},
};

/// After this many scans have overtaken one, it keeps the write lock while it is judged, so that it is sure to end.
const UNLOCKED_ATTEMPTS: usize = 2;
const LARGE_PODS: usize = 10_000;

/// Stores a snapshot under this cluster name, else under that of the only cluster.
pub async fn ingest(
    store: &Store,
    config: &Config,
    cluster: Option<&str>,
    snapshot: Snapshot,
) -> Result<Receipt, Error> {
    Ok(ingest_with_changes(store, config, cluster, snapshot).await?.0)
}

/// As [`ingest`], and also tells what it changed.
pub async fn ingest_with_changes(
    store: &Store,
    config: &Config,
    cluster: Option<&str>,
    mut snapshot: Snapshot,
) -> Result<(Receipt, Changes), Error> {
    let (store, config, name) = (store.clone(), config.clone(), cluster.map(str::to_owned));
    let runtime = tokio::runtime::Handle::current();
    // Judging a large cluster takes seconds of CPU, which must not hold up the pages.
    tokio::task::spawn_blocking(move || {
        snapshot.header.taken_at = snapshot.header.taken_at.trunc_subsecs(0);
        ownership::resolve(&mut snapshot, &config.all_one_off_labels());
        compaction::settle(&mut snapshot);
        make_room(&snapshot);
        let written = runtime.block_on(run(&store, &config, name.as_deref(), &Cluster::new(&snapshot)));
        let commit = async {
            let (db, outcome) = written?;
            db.commit().await.map_err(store::Error::from)?;
            Ok(outcome)
        };
        // Freeing a large snapshot takes about as long as waiting for the disk.
        let (outcome, ()) = runtime.block_on(futures::future::join(commit, async { drop(snapshot) }));
        release_memory();
        outcome
    })
    .await?
}

/// Leaves the transaction to be committed.
async fn run(
    store: &Store,
    config: &Config,
    name: Option<&str>,
    cluster: &Cluster<'_>,
) -> Result<(Transaction, (Receipt, Changes)), Error> {
    let mut lock: Option<Transaction> = None;
    let mut attempts = 0;
    loop {
        let Loaded { admitted, mut incidents, history, advice } = match &mut lock {
            Some(db) => load::load(db, config, name, cluster).await?,
            None => load::load(&mut *store.read().await?, config, name, cluster).await?,
        };
        make_room(cluster.snapshot);
        let judged = history.as_ref().map(|history| judge::judge(cluster, config, history, advice)).transpose()?;
        make_room(cluster.snapshot);

        let mut db = match lock.take() {
            Some(db) => db,
            None => store.write().await?,
        };
        let name_now = admission::cluster_name(&mut db, name).await?;
        let version = clusters::version(&mut db, &name_now).await?;
        if name_now != admitted.name || !version.has_state_of(&admitted.version) {
            attempts += 1;
            lock = (attempts >= UNLOCKED_ATTEMPTS).then_some(db);
            continue;
        }
        // What came between judged nothing, so the findings stand as if it had come afterwards.
        let is_history_stale = version != admitted.version;
        if is_history_stale {
            incidents = incidents::plan(&mut db, &admitted, cluster).await?;
        }
        let work = write::Work { admitted: &admitted, incidents, judged, is_history_stale };
        let outcome = write::write(&mut db, config, cluster, work).await?;
        return Ok((db, outcome));
    }
}

/// The allocator would keep freed memory for some seconds, and an idle server's for good.
fn release_memory() {
    mimalloc::collect(true);
}

/// Releases memory between the steps of a large scan. A small one would gain little, and slow the pages down.
fn make_room(snapshot: &Snapshot) {
    if snapshot.pods.len() >= LARGE_PODS {
        release_memory();
    }
}

/// What a scanner must know before it scans. Without a store, it is as for a new database.
pub async fn hints(store: Option<&Store>, config: &Config, cluster: Option<&str>) -> Result<ScanHints, Error> {
    let (annotation_keys, one_off_labels) = (config.teams.annotations.clone(), config.all_one_off_labels());
    let mut hints = ScanHints { annotation_keys, one_off_labels, ..ScanHints::default() };
    let Some(store) = store else { return cluster.map_or(Ok(()), check_cluster_name).map(|()| hints) };
    let mut db = store.read().await?;
    let name = admission::cluster_name(&mut db, cluster).await?;
    if let Some(known) = clusters::named(&mut db, &name).await? {
        hints.prometheus_read_until =
            known.prometheus_read_until.filter(|until| *until <= admission::horizon(clock::now()));
        hints.prometheus_namespaces = known.prometheus_namespaces;
    }
    Ok(hints)
}
