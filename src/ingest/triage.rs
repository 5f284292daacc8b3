//! Brings counts and alerts in line with triage between two scans.

use super::alerts;
use crate::{
    model::Time,
    store::{Db, Error, Result, Store, clusters, sums, triage},
};

/// Makes a change to triage, and lets it take effect in the same transaction. `change` returns the ids of the clusters
/// that it touched, beside its result.
pub(crate) async fn change<T: Send + 'static>(
    store: &Store,
    now: Time,
    change: impl AsyncFnOnce(&mut Db) -> Result<(Vec<i64>, T)> + Send + 'static,
) -> Result<T> {
    let (store, runtime) = (store.clone(), tokio::runtime::Handle::current());
    let work = async move || {
        let mut db = store.write().await?;
        let (touched, result) = change(&mut db).await?;
        for cluster in clusters::all(&mut db).await?.iter().filter(|cluster| touched.contains(&cluster.id)) {
            triage::settle(&mut db, cluster.id, now).await?;
            sums::grade_workloads(&mut db, cluster.id).await?;
            sums::refresh(&mut db, cluster.id).await?;
            alerts::reconsider(&mut db, cluster, now).await?;
        }
        db.commit().await?;
        Ok(result)
    };
    // As an ingest does, it goes on to its end even if the request is given up.
    let ended = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    ended.unwrap_or_else(|failure| Err(Error::Sql(failure.to_string())))
}

pub(crate) async fn end_due_snoozes(store: &Store, now: Time) -> Result<()> {
    let due = triage::clusters_with_due_snoozes(&mut *store.read().await?, now).await?;
    if due.is_empty() { Ok(()) } else { change(store, now, async move |_: &mut Db| Ok((due, ()))).await }
}
