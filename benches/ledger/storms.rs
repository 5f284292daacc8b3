//! Pods that are killed again and again, and a server that is read while it holds all those incidents.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use futures::future::try_join_all;
use podledger::collect::dump;
use serde_json::{Value, json};

use crate::{
    Bench,
    objects::*,
    process::{Cost, PODLEDGER, output},
    server::{Server, encoded},
};

const NODES: usize = 100;

/// A pod that has been OOM-killed every five minutes, this many times.
fn looping_pod(number: usize, kills: usize) -> Value {
    let (namespace, name) = (format!("team-{}", number / 300), format!("app-{}", number / 10));
    let mut pod =
        Workload::new("Deployment", &namespace, &name, spec("100m", json!({}))).pod(number, Some(number % NODES));
    if kills > 0 {
        let end = minute(5 * kills);
        let ended = json!({"reason": "OOMKilled", "exitCode": 137, "containerID": format!("containerd://{kills:032x}{number:032x}"),
            "startedAt": stamp(end - TimeDelta::seconds(20)), "finishedAt": stamp(end)});
        pod["status"]["containerStatuses"] = json!([{"name": "app", "ready": true, "restartCount": kills,
            "state": {"running": {"startedAt": stamp(end)}}, "lastState": {"terminated": ended}}]);
    }
    pod
}

fn dump_after(bench: &Bench, pods: usize, kills: usize) -> Result<PathBuf> {
    bench.dump(nodes(NODES).chain((0..pods).map(|number| looping_pod(number, kills))))
}

/// A database in which a watch has seen each of these kills.
fn storm(bench: &Bench, pods: usize, kills: usize) -> Result<PathBuf> {
    let (database, recording) = (bench.database("storm"), bench.folder.join("watch.json"));
    scan("before the storm", &dump_after(bench, pods, 0)?, minute(1), &database)?;
    let mut out = BufWriter::new(File::create(&recording)?);
    for number in 0..pods {
        for kill in 1..=kills {
            writeln!(out, "{}", json!({"type": "MODIFIED", "object": looping_pod(number, kill)}))?;
        }
    }
    out.flush()?;
    output(Command::new(PODLEDGER).args(["watch", "--db"]).arg(&database).arg("--from").arg(&recording))?;
    std::fs::remove_file(recording)?;
    Ok(database)
}

pub fn crash_loop(bench: &mut Bench) -> Result<()> {
    let next_kills = |earlier: usize| {
        let database = storm(bench, 200, earlier)?;
        let next =
            |kill| scan(&format!("kill {kill}"), &dump_after(bench, 200, kill)?, minute(5 * kill + 1), &database);
        (earlier + 1..earlier + 4).map(next).collect::<Result<_>>().map(|runs| Cost::median(runs).cpu_seconds)
    };
    let ratio = next_kills(200)? / next_kills(2)?;
    bench.judge("One more kill of 200 pods that have had 200, against their third: CPU", ratio, "×", 3.0);
    Ok(())
}

pub async fn many_incidents(bench: &mut Bench) -> Result<()> {
    let (pods, kills) = (bench.scaled(2500), 400);
    let (database, what) = (storm(bench, pods, kills)?, format!("{} incidents", pods * kills));
    let pushes = (kills + 1..kills + 25).map(|kill| {
        let snapshot = dump::read(&[dump_after(bench, pods, kill)?], &dump::Options::default())?;
        encoded(&snapshot, minute(5 * kill + 1))
    });
    let pushes: Vec<Vec<u8>> = pushes.collect::<Result<_>>()?;

    let growth = export_growth_mib(&database, "/api/v1/incidents?since=7d").await?;
    bench.judge(&format!("Two exports of {what} at once: memory above idle"), growth, "MiB", 64.0);
    let server = Server::start(&database).await?;
    let slowest = server.slowest_of(server.pages().await?, &pushes[0]).await?;
    bench.judge(&format!("{what}: p95 of the slowest page, during ingests"), slowest, "ms", 100.0);
    let search = ["app-1", "no-such-text"].map(|text| format!("/incidents?incidents.q={text}"));
    let slowest = server.slowest_of([("search".to_owned(), search.into())].into(), &pushes[0]).await?;
    bench.judge(&format!("{what}: p95 of a text search, during ingests"), slowest, "ms", 300.0);
    behind_readers(bench, &server, &database, &pushes[1..]).await
}

/// Sixteen clients ask without a pause for a page that must sort every incident.
async fn behind_readers(bench: &mut Bench, server: &Server, database: &Path, pushes: &[Vec<u8>]) -> Result<()> {
    let log = PathBuf::from(format!("{}-wal", database.display()));
    let push_all = async |pushes: &[Vec<u8>]| {
        let (mut push_seconds, mut ready_ms, mut log_mib) = (Vec::new(), 0f64, 0f64);
        for push in pushes {
            let start = Instant::now();
            // By the time of the answer, the server may have emptied the log again.
            tokio::select! {
                pushed = server.push(push.clone()) => pushed?,
                failed = watch_size(&log, &mut log_mib) => failed?,
            }
            push_seconds.push(start.elapsed().as_secs_f64());
            let start = Instant::now();
            server.get("/readyz").await?;
            ready_ms = ready_ms.max(start.elapsed().as_secs_f64() * 1000.0);
        }
        push_seconds.sort_by(f64::total_cmp);
        anyhow::Ok((push_seconds[pushes.len() / 2], ready_ms, log_mib))
    };
    let read = async || {
        loop {
            let status = server.request("/incidents?incidents.sort=memory_limit_bytes").await?.status();
            ensure!(status.is_success() || status.as_u16() == 503, "a page answered {status}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let (alone, _, quiet_log) = push_all(&pushes[..5]).await?;
    let (crowded, ready_ms, crowded_log) = tokio::select! {
        failed = try_join_all((0..16).map(|_| read())) => return failed.map(|_: Vec<()>| ()),
        measured = push_all(&pushes[5..]) => measured?,
    };
    // The readers take their share of the two cores, which is not waiting for them.
    bench.judge("A push behind 16 slow readers, against one alone: time", crowded / alone, "×", 4.0);
    bench.judge("The slowest `/readyz` behind 16 slow readers", ready_ms, "ms", 1000.0);
    bench.judge("The write-ahead log under 16 slow readers", crowded_log, "MiB", 4.0 * quiet_log.max(16.0));
    Ok(())
}

/// Keeps the largest size that the file has had, and never ends.
async fn watch_size(file: &Path, largest_mib: &mut f64) -> Result<()> {
    loop {
        *largest_mib = largest_mib.max(file.metadata()?.len() as f64 / f64::from(1 << 20));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Each gated pod's row repeats the list of its feasible nodes.
pub async fn gated_export(bench: &mut Bench) -> Result<()> {
    let gated = json!({"restartPolicy": "Never", "schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]});
    let (pods, database) = (bench.scaled(10_000), bench.database("gated"));
    let job = Workload::new("Job", "batch", "queued", spec("100m", gated));
    let dump = bench.dump(nodes(bench.scaled(2000)).chain(job.objects(vec![None; pods])))?;
    scan("gated pods", &dump, minute(600), &database)?;
    let growth = export_growth_mib(&database, "/api/v1/pending").await?;
    bench.judge(&format!("Two exports of {pods} gated pods at once: memory above idle"), growth, "MiB", 64.0);
    Ok(())
}

async fn export_growth_mib(database: &Path, address: &str) -> Result<f64> {
    let server = Server::start(database).await?;
    server.get("/").await?;
    let idle = server.peak_mib()?;
    let export = async || {
        let (mut response, mut bytes) = (server.request(address).await?.error_for_status()?, 0);
        while let Some(chunk) = response.chunk().await? {
            bytes += chunk.len();
        }
        eprintln!("{address}: {bytes} bytes");
        anyhow::Ok(())
    };
    tokio::try_join!(export(), export())?;
    Ok(server.peak_mib()? - idle)
}
