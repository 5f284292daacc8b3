//! Usage is kept by the hour for 14 days, then by the day, then not at all.

use super::packing;
use crate::{
    analysis::sizing::DayUsage,
    model::{
        Time,
        history::{WINDOW_DAYS, day_of},
    },
    store::{
        Db, Result,
        sql::{Batch, Sql, values},
    },
};

/// `max` is NULL if either side is, hence `coalesce`. A day is there already only if hours came late.
const ADD_DAYS: &str = "INSERT INTO usage_days SELECT * FROM (VALUES {rows}) \
    WHERE EXISTS (SELECT 1 FROM usage_series WHERE id = column1) ON CONFLICT DO UPDATE SET \
    cpu_p95_millicores = coalesce(max(cpu_p95_millicores, excluded.cpu_p95_millicores), \
        cpu_p95_millicores, excluded.cpu_p95_millicores), \
    cpu_peak_millicores = coalesce(max(cpu_peak_millicores, excluded.cpu_peak_millicores), \
        cpu_peak_millicores, excluded.cpu_peak_millicores), \
    memory_peak_bytes = coalesce(max(memory_peak_bytes, excluded.memory_peak_bytes), \
        memory_peak_bytes, excluded.memory_peak_bytes)";

const OF_CLUSTER: &str = "AND series_id IN (SELECT s.id FROM workloads w JOIN usage_series s ON s.workload_id = w.id WHERE w.cluster_id = ?)";

/// Shrinks the days that are more than 14 before the cluster's `newest` scan, and drops the days
/// that ended by `before`. Returns how many rows went.
pub async fn prune(db: &mut Db, cluster_id: i64, newest: Time, before: Time) -> Result<u64> {
    let (today, first_kept) = (day_of(newest), day_of(before));
    let drop_hours =
        |day| Sql::new("DELETE FROM usage_hours WHERE cluster_id = ? AND day < ?", values![cluster_id, day]);
    let mut removed = drop_hours(first_kept).execute(db).await?;
    let oldest = || Sql::new("SELECT min(day) FROM usage_hours WHERE cluster_id = ?", values![cluster_id]);
    while let Some(day) = oldest().scalar::<Option<i64>>(db).await?.filter(|day| *day < today - WINDOW_DAYS) {
        let mut days = Vec::new();
        Sql::new("SELECT series_id, hours FROM usage_hours WHERE cluster_id = ? AND day = ?", values![cluster_id, day])
            .each(db, |(id, bytes): (i64, Vec<u8>)| days.push((id, DayUsage::of(day, &packing::unpack(day, &bytes)))))
            .await?;
        let row = |(id, own): (i64, DayUsage)| values![id, day, own.cpu_p95, own.cpu_peak, own.memory_peak];
        Batch::new(ADD_DAYS).run(db, days.into_iter().map(row)).await?;
        removed += drop_hours(day + 1).execute(db).await?;
    }
    for (delete, day) in
        [("DELETE FROM usage_days WHERE day < ?", first_kept), ("DELETE FROM usage_windows WHERE day < ?", today)]
    {
        removed += Sql::new(delete, values![day]).with(OF_CLUSTER, values![cluster_id]).execute(db).await?;
    }
    Ok(removed)
}
