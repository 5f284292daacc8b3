//! Stores the advice of the newest scan, and reads the hours by which a leak is told.

use chrono::TimeDelta;

use crate::{
    analysis::sizing::{ContainerSizing, Leak, Sizing, explain},
    model::{
        Time,
        history::{Hours, WINDOW_DAYS, day_of},
    },
    store::{
        Db, Result,
        sizing::{
            advice::{self, ContainerAdvice},
            hours,
            series::Series,
        },
        stability::recent::LastOomKill,
    },
};

/// Replaces the rows of these workloads. `urgency` orders the containers, higher first.
pub async fn put(
    db: &mut Db,
    workloads: &[(i64, &Sizing)],
    urgency: impl Fn(&Sizing, &ContainerSizing) -> i64,
) -> Result<()> {
    let clusters = advice::clusters_of(db, workloads.iter().map(|(id, _)| *id).collect()).await?;
    advice::put_details(db, workloads).await?;
    let containers =
        workloads.iter().flat_map(|&(id, sizing)| sizing.containers.iter().map(move |each| (id, sizing, each)));
    let rows =
        containers.map(|(id, sizing, each)| row((clusters.get(&id).copied(), id), sizing, each, urgency(sizing, each)));
    advice::put_containers(db, rows).await
}

fn row<'a>(
    (cluster_id, workload_id): (Option<i64>, i64),
    sizing: &Sizing,
    container: &'a ContainerSizing,
    urgency: i64,
) -> ContainerAdvice<'a> {
    let (current, advised, evidence) = (container.current, container.advice.values, &container.evidence);
    let (cpu_surplus_millicores, memory_surplus_bytes) = sizing.surplus(container);
    ContainerAdvice {
        workload_id,
        container: &container.name,
        cluster_id,
        role: container.role,
        replicas: sizing.replicas,
        action: container.action().into(),
        urgency,
        cpu_request_millicores: current.cpu_request,
        cpu_limit_millicores: current.cpu_limit,
        memory_request_bytes: current.memory_request,
        memory_limit_bytes: current.memory_limit,
        recommended_cpu_request_millicores: advised.cpu_request,
        recommended_cpu_limit_millicores: advised.cpu_limit,
        recommended_memory_request_bytes: advised.memory_request,
        recommended_memory_limit_bytes: advised.memory_limit,
        cpu_usage_millicores: evidence.cpu_now,
        memory_usage_bytes: evidence.memory_now,
        cpu_p95_millicores: evidence.usage.cpu_p95,
        memory_peak_bytes: evidence.usage.memory_peak,
        covered_hours: evidence.usage.memory_hours,
        cpu_surplus_millicores,
        memory_surplus_bytes,
        confidence: container.advice.confidence.map(Into::into),
        reason: explain::all(sizing, container),
    }
}

/// Whether a container that was OOM-killed leaks. Its newest kill and `new_hours` need not be stored yet.
pub(super) async fn leak(
    db: &mut Db,
    cluster_id: i64,
    (workload_id, container): (i64, &str),
    series: Option<&Series>,
    new_hours: &Hours,
    kill: LastOomKill,
    now: Time,
) -> Result<Option<Leak>> {
    let since = now - TimeDelta::days(WINDOW_DAYS);
    let Some(limit) = kill.highest_limit.filter(|_| kill.time > since) else { return Ok(None) };
    let mut kills = advice::oom_kills_at_limit(db, workload_id, container, limit, since).await?;
    if !kills.contains(&kill.time) {
        kills.push(kill.time);
    }
    if kills.len() < 2 {
        return Ok(None);
    }
    let mut all_hours = new_hours.clone();
    let series_ids: Vec<_> = series.iter().map(|series| series.id).collect();
    let add = |_, day: Vec<_>| day.iter().for_each(|hour| all_hours.merge(hour));
    hours::each_day(db, cluster_id, &series_ids, day_of(since)..=day_of(now), add).await?;
    Ok(Leak::find(all_hours.as_slice(), &kills, limit))
}
