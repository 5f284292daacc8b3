//! When a cluster was looked at, by scans and by watches.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::{
    Db, Result, Scope,
    sql::{Sql, values},
    table::{OnConflict, insert, table},
};
use crate::model::{Origin, Snapshot, Time};
#[doc(hidden)]
pub use crate::report::tables::inventory::SCANS;

pub(crate) fn listed(scope: &Scope) -> Sql {
    Sql::new("SELECT taken_at AS time, * FROM scans WHERE cluster_id = ? AND", values![scope.cluster_id])
        .join(scope.period("taken_at"))
}

/// A time in which nobody looked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub since: Time,
    pub until: Time,
}

table! {
    struct ScanRecord in scans, fixed(cluster_id, taken_at) {
        cluster_id: i64,
        taken_at: Time,
        origin: Origin,
        pods: usize,
        unseen: Option<String>,
    }
}

pub async fn record(db: &mut Db, cluster_id: i64, snapshot: &Snapshot) -> Result<()> {
    let header = &snapshot.header;
    let unseen = (!header.coverage.is_complete()).then(|| header.coverage.sentences().join(" "));
    let (taken_at, origin, pods) = (header.taken_at, header.origin, snapshot.pods.len());
    insert(db, OnConflict::Update, [ScanRecord { cluster_id, taken_at, origin, pods, unseen }]).await
}

/// Adds a watched period, joined with those that it touches.
pub async fn record_watch(db: &mut Db, cluster_id: i64, since: Time, until: Time) -> Result<()> {
    let touching = "DELETE FROM watches WHERE cluster_id = ? AND since <= ? AND until >= ? RETURNING since, until";
    let joined: Vec<(Time, Time)> = Sql::new(touching, values![cluster_id, until, since]).all(db).await?;
    let (since, until) = joined.into_iter().fold((since, until), |all, one| (all.0.min(one.0), all.1.max(one.1)));
    let add = "INSERT INTO watches (cluster_id, since, until) VALUES (?, ?, ?)";
    Sql::new(add, values![cluster_id, since, until]).execute(db).await.map(drop)
}

/// The time of the first scan that is still on record.
pub async fn first(db: &mut Db, cluster_id: i64) -> Result<Option<Time>> {
    Sql::new("SELECT min(taken_at) FROM scans WHERE cluster_id = ?", values![cluster_id]).scalar(db).await
}

/// The same for each cluster that has had a scan, by its id.
pub(crate) async fn first_of_each(db: &mut Db) -> Result<HashMap<i64, Time>> {
    let query = "SELECT * FROM (SELECT id, (SELECT min(taken_at) FROM scans WHERE cluster_id = id) AS first FROM clusters) \
        WHERE first IS NOT NULL";
    Ok(Sql::new(query, values![]).all(db).await?.into_iter().collect())
}

/// How many scans the period holds, and how many of them could not see everything.
pub async fn count(db: &mut Db, scope: &Scope) -> Result<(i64, i64)> {
    let query = "SELECT count(*), count(unseen) FROM scans WHERE cluster_id = ? AND";
    Sql::new(query, values![scope.cluster_id]).join(scope.period("taken_at")).one(db).await
}

/// The parts of the period that lie in a pause longer than `longest` between scans, or before the first.
pub async fn unscanned(db: &mut Db, scope: &Scope, longest: TimeDelta) -> Result<Vec<Pause>> {
    Ok(pauses(scanned(db, scope).await?, scope, longest))
}

/// As [`unscanned`], less the time in which a watch ran.
pub async fn unobserved(db: &mut Db, scope: &Scope, longest: TimeDelta) -> Result<Vec<Pause>> {
    let watches = "SELECT since, until FROM watches WHERE cluster_id = ? AND until >= ? AND since <= ?";
    let mut seen: Vec<(Time, Time)> =
        Sql::new(watches, values![scope.cluster_id, scope.since, scope.until]).all(db).await?;
    seen.extend(scanned(db, scope).await?);
    Ok(pauses(seen, scope, longest))
}

/// Each scan in the period, as a span of no length. One row of text is read far faster than thousands.
async fn scanned(db: &mut Db, scope: &Scope) -> Result<Vec<(Time, Time)>> {
    let times = "SELECT group_concat(taken_at) FROM scans WHERE cluster_id = ? AND taken_at BETWEEN ? AND ?";
    let times: Option<String> = Sql::new(times, values![scope.cluster_id, scope.since, scope.until]).scalar(db).await?;
    let times = times.unwrap_or_default();
    Ok(times
        .split(',')
        .filter_map(|text| Time::from_timestamp(text.parse().ok()?, 0))
        .map(|time| (time, time))
        .collect())
}

fn pauses(mut seen: Vec<(Time, Time)>, scope: &Scope, longest: TimeDelta) -> Vec<Pause> {
    seen.sort();
    if seen.is_empty() {
        return vec![Pause { since: scope.since, until: scope.until }];
    }
    let mut pauses = Vec::new();
    let mut reached = scope.since;
    for (since, until) in seen.into_iter().chain([(scope.until, scope.until)]) {
        if since - reached > longest {
            pauses.push(Pause { since: reached, until: since });
        }
        reached = reached.max(until);
    }
    pauses
}
