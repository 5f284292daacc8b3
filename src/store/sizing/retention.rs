//! Usage is kept by the hour for 14 days, then by the day, then not at all.

use super::packing;
use crate::{
    model::{
        Bytes, Millicores, Time,
        history::{DayUsage, WINDOW_DAYS, day_of},
    },
    store::{
        Db, Result,
        sql::{Sql, values},
        table::{OnConflict, insert, table},
    },
};

table! {
    struct ShrunkDay in usage_days {
        series_id: i64,
        day: i64,
        cpu_p95_millicores: Option<Millicores>,
        cpu_peak_millicores: Option<Millicores>,
        memory_peak_bytes: Option<Bytes>,
    }
}

/// `max` is NULL if either side is, hence `coalesce`. A day is there already only if hours came late.
const KEEP_HIGHEST: &str = "ON CONFLICT DO UPDATE SET \
    cpu_p95_millicores = coalesce(max(cpu_p95_millicores, excluded.cpu_p95_millicores), \
        cpu_p95_millicores, excluded.cpu_p95_millicores), \
    cpu_peak_millicores = coalesce(max(cpu_peak_millicores, excluded.cpu_peak_millicores), \
        cpu_peak_millicores, excluded.cpu_peak_millicores), \
    memory_peak_bytes = coalesce(max(memory_peak_bytes, excluded.memory_peak_bytes), \
        memory_peak_bytes, excluded.memory_peak_bytes)";

const OF_ALL_WORKLOADS: &str = "AND series_id IN \
    (SELECT s.id FROM workloads w JOIN usage_series s ON s.workload_id = w.id WHERE w.cluster_id = ?)";
const OF_PRESENT_WORKLOADS: &str = "AND series_id IN \
    (SELECT s.id FROM workloads w INDEXED BY present_workloads CROSS JOIN usage_series s ON s.workload_id = w.id WHERE w.cluster_id = ? AND w.gone_at IS NULL)";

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
        // Hours may outlive their series.
        let select = "SELECT series_id, hours FROM usage_hours \
            WHERE cluster_id = ? AND day = ? AND EXISTS (SELECT 1 FROM usage_series WHERE id = series_id)";
        Sql::new(select, values![cluster_id, day])
            .each(db, |(id, bytes): (i64, Vec<u8>)| days.push((id, DayUsage::of(day, &packing::unpack(day, &bytes)))))
            .await?;
        let row = |(series_id, usage): (i64, DayUsage)| ShrunkDay {
            series_id,
            day,
            cpu_p95_millicores: usage.cpu_p95,
            cpu_peak_millicores: usage.cpu_peak,
            memory_peak_bytes: usage.memory_peak,
        };
        insert(db, OnConflict::Clause(KEEP_HIGHEST), days.into_iter().map(row)).await?;
        removed += drop_hours(day + 1).execute(db).await?;
    }
    // Gone workloads may be very many, so they are walked only when a day has ended, and not at each scan.
    let whose = if removed > 0 { OF_ALL_WORKLOADS } else { OF_PRESENT_WORKLOADS };
    for (delete, day) in
        [("DELETE FROM usage_days WHERE day < ?", first_kept), ("DELETE FROM usage_windows WHERE day < ?", today)]
    {
        removed += Sql::new(delete, values![day]).with(whose, values![cluster_id]).execute(db).await?;
    }
    Ok(removed)
}
