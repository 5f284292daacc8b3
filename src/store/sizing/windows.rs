//! Each series' usage over the days that advice rests on. The days before today are folded once a
//! day, or when late data changes one; other scans read that result and today's hours.

use std::collections::HashMap;

use super::{among, hours};
use crate::{
    analysis::sizing::{LOOKBACK_DAYS, Window},
    store::{
        Db, Result,
        sql::{Batch, Sql, Value, values},
    },
};

/// By series, up to and including `today`.
pub async fn load(db: &mut Db, cluster_id: i64, series_ids: &[i64], today: i64) -> Result<HashMap<i64, Window>> {
    let mut windows = HashMap::with_capacity(series_ids.len());
    Sql::new("SELECT series_id, folded FROM usage_windows WHERE day = ? AND", values![today])
        .join(among("series_id", series_ids.iter().copied()))
        // One that another version wrote, and this one cannot read, is folded again.
        .each(db, |(id, text): (i64, String)| {
            windows.extend(serde_json::from_str(&text).ok().map(|own: Window| (id, own)))
        })
        .await?;
    let missing: Vec<_> = series_ids.iter().copied().filter(|id| !windows.contains_key(id)).collect();
    if !missing.is_empty() {
        windows.extend(fold_past(db, cluster_id, &missing, today).await?);
    }
    let add = |id, day: Vec<_>| windows.entry(id).or_default().add_day(&day, today);
    hours::each_day(db, cluster_id, series_ids, today..=today, add).await?;
    Ok(windows)
}

async fn fold_past(db: &mut Db, cluster_id: i64, series_ids: &[i64], today: i64) -> Result<HashMap<i64, Window>> {
    let past = today - LOOKBACK_DAYS..=today - 1;
    let mut windows: HashMap<i64, Window> = series_ids.iter().map(|id| (*id, Window::default())).collect();
    for (id, day) in hours::shrunk_days(db, series_ids, past.clone()).await? {
        windows.entry(id).or_default().add_earlier_peak(day.day, day.memory_peak, today);
    }
    let add = |id, day: Vec<_>| windows.entry(id).or_default().add_day(&day, today);
    hours::each_day(db, cluster_id, series_ids, past, add).await?;
    let mut rows = Batch::new("INSERT OR REPLACE INTO usage_windows VALUES {rows}");
    for id in series_ids {
        rows.push(db, values![*id, today, Value::json(&windows.get(id))]).await?;
    }
    rows.finish(db).await?;
    Ok(windows)
}
