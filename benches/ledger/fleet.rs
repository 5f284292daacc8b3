//! Many clusters that push to one server in the same minute.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use futures::future::try_join_all;
use podledger::{
    collect::dump,
    model::{Origin, Snapshot},
};

use crate::{
    Bench,
    dumps::dump_of,
    server::{Server, encoded},
};

const PODS: usize = 2000;

pub async fn run(bench: &mut Bench) -> Result<()> {
    let clusters = bench.scaled(1000);
    let snapshot = dump::read(&[dump_of(bench, PODS)?], &dump::Options::default())?;
    let after = |minutes: i64| snapshot.header.taken_at + TimeDelta::minutes(minutes);
    let server = Server::for_clusters(&bench.database("fleet"), clusters).await?;
    let rescan_cpu_seconds = async |first_minute: i64| {
        let before = server.cpu_seconds()?;
        for minute in first_minute..first_minute + 10 {
            server.push(encoded(&snapshot, after(minute))?).await?;
        }
        anyhow::Ok(server.cpu_seconds()? - before)
    };
    server.push(encoded(&snapshot, after(0))?).await?;
    let alone = rescan_cpu_seconds(1).await?;

    // The first round fills the database, and the second is what every later one costs.
    for (round, minute) in [("first scans", 15), ("rescans", 20)] {
        let (body, start, cpu_before) = (encoded(&snapshot, after(minute))?, Instant::now(), server.cpu_seconds()?);
        let push = async |cluster: usize| {
            tokio::time::sleep(Duration::from_millis(60 * cluster as u64)).await;
            ensure!(server.push_as(cluster, body.clone()).await?.is_current, "the push was not ingested in full");
            Ok(())
        };
        let mut slowest_batch = 0f64;
        tokio::select! {
            pushed = try_join_all((0..clusters).map(push)) => drop(pushed?),
            failed = watch(&server, &snapshot, &mut slowest_batch) => failed?,
        }
        eprintln!("{round}: {:.1} s of CPU", server.cpu_seconds()? - cpu_before);
        let what = format!("{clusters} clusters of {PODS} pods, {round}");
        bench.judge(
            &format!("{what}: until all are stored"),
            start.elapsed().as_secs_f64(),
            "s",
            0.3 * clusters as f64,
        );
        bench.judge(&format!("{what}: the slowest watch batch"), slowest_batch, "s", 5.0);
    }
    bench.judge("The fleet's server: memory", server.peak_mib()?, "MiB", 512.0);
    bench.judge(
        "One cluster's rescan in the fleet, against alone: CPU",
        rescan_cpu_seconds(21).await? / alone,
        "×",
        1.5,
    );
    eprintln!("the fleet's file: {} MiB", bench.folder.join("fleet.db").metadata()?.len() >> 20);
    Ok(())
}

/// The pages that are about all clusters, and some that are about one of them.
const PAGES: [&str; 16] = [
    "/?cluster=*",
    "/down?cluster=*",
    "/findings?cluster=*",
    "/findings?cluster=*&findings.page=3&findings.sort=name",
    "/findings?cluster=*&team=team-001",
    "/placement?cluster=*",
    "/teams?cluster=*",
    "/timeline?cluster=*",
    "/incidents?cluster=*",
    "/changes?cluster=*",
    "/sizing?cluster=*",
    "/search?q=service-0001",
    "/",
    "/findings",
    "/sizing",
    "/workloads/team-000/Deployment/service-00001",
];

pub async fn pages(bench: &mut Bench) -> Result<()> {
    let clusters = bench.scaled(200);
    let snapshot = dump::read(&[dump_of(bench, PODS)?], &dump::Options::default())?;
    let server = Server::for_clusters(&bench.database("fleet-pages"), clusters).await?;
    let body = encoded(&snapshot, snapshot.header.taken_at)?;
    try_join_all((0..clusters).map(|cluster| server.push_as(cluster, body.clone()))).await?;
    let pages = PAGES.map(|address| (address.to_owned(), vec![address.to_owned()]));
    let slowest = server.slowest_of(pages.into(), &body).await?;
    bench.judge(&format!("{clusters} clusters: p95 of the slowest page, during ingests"), slowest, "ms", 100.0);
    Ok(())
}

/// Sends a watch batch every second, and keeps the seconds that the slowest took.
async fn watch(server: &Server, scan: &Snapshot, slowest: &mut f64) -> Result<()> {
    let mut batch = Snapshot { header: scan.header.clone(), pods: scan.pods[..20].to_vec(), ..Snapshot::default() };
    batch.header.origin = Origin::Watch;
    let body = encoded(&batch, batch.header.taken_at)?;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let start = Instant::now();
        server.push_as(0, body.clone()).await?;
        *slowest = slowest.max(start.elapsed().as_secs_f64());
    }
}
