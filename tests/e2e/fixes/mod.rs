//! Fixes, followed to the letter on real controllers until all replicas are ready.

mod broken;
mod cluster;
mod repository;

use std::ops::Range;

use serde_json::{Value, json};

use self::{
    broken::{Broken, Fault, NAME},
    cluster::Cluster,
};
use crate::support::{Run, wait_for};

/// `PODLEDGER_FIX_SEEDS=100..200` tries others.
fn seeds() -> Range<u64> {
    let stated = std::env::var("PODLEDGER_FIX_SEEDS").unwrap_or_else(|_| "0..8".to_owned());
    let (first, end) = stated.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// `None` once the workload is healthy and has nothing left to mend. Slow controllers are given time.
fn next_finding(cluster: &Cluster, kind: &str) -> Option<Value> {
    wait_for("a finding with commands, or a healthy workload", || {
        let is_healthy = cluster.is_healthy(kind, NAME);
        let mut findings = cluster.findings();
        findings.retain(|row| row["name"] == NAME && row["family"] == "placement");
        // A Job that runs well is not made anew for a rule that merely does nothing.
        let are_harmless = findings.iter().all(|row| kind == "Job" && row["severity"] == "info");
        let next = findings.into_iter().find(|row| row["commands"] != json!([]));
        (next.is_some() || (is_healthy && are_harmless)).then_some(next)
    })
}

/// Follows the findings of one broken workload, and returns how many it took.
fn mend(cluster: &Cluster, broken: &Broken) -> Result<usize, String> {
    cluster.create(&broken.surroundings);
    if broken.surroundings.iter().any(|object| object["kind"] == "StatefulSet") {
        cluster.come_to_rest();
    }
    for revision in &broken.revisions {
        cluster.plane.apply(revision);
        cluster.come_to_rest();
    }
    // A workload with two faults can have a finding for each.
    for followed in 0..4 {
        let Some(finding) = next_finding(cluster, broken.kind) else { return Ok(followed) };
        println!("  {}: {}", finding["rule"], finding["fix"]);
        cluster.follow(&finding)?;
        if finding["rule"] == "rollout-deadlock" {
            cluster.plane.kubectl(&["rollout", "restart", broken.kind, NAME]).finish().ok();
        }
        if finding["fix"].as_str().unwrap().contains("Checked:") {
            cluster.wait_until_healthy(broken.kind, NAME);
        }
        cluster.come_to_rest();
    }
    Err("its findings do not end".to_owned())
}

/// Mends each in turn, and returns how many findings each took.
fn mend_all(workloads: impl Iterator<Item = (String, Broken)>) -> Vec<usize> {
    let cluster = Cluster::start();
    let (mut followed, mut failures) = (Vec::new(), Vec::new());
    for (title, broken) in workloads {
        println!("{title}, a {}", broken.kind);
        match mend(&cluster, &broken) {
            Ok(count) => followed.push(count),
            Err(failure) => {
                let pods = cluster.plane.kubectl(&["get", "pods", "-o", "wide"]).finish().stdout;
                failures.push(format!("{title}: {failure}\n{}\n{pods}", Value::from(broken.revisions)));
            }
        }
        cluster.clear();
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    followed
}

#[test]
fn the_commands_of_each_finding_bring_all_replicas_of_random_workloads_up() {
    let followed = mend_all(seeds().map(|seed| (format!("seed {seed}"), Broken::new(seed))));
    let mended = followed.iter().filter(|count| **count > 0).count();
    assert!(mended * 2 >= followed.len(), "most of these workloads were not broken: {followed:?}");
}

#[test]
fn old_pods_that_stand_in_the_way_are_dealt_with() {
    let mut crowded = Broken::by(Fault::TooLargeTogether, "DaemonSet", json!({}));
    crowded.surroundings.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tenant"},
        "spec": {"nodeName": "n1", "containers": [broken::container("app", "1")]}}));
    let stated_type = json!({"replicas": 2, "updateStrategy": {"type": "RollingUpdate"}});
    let workloads = [
        ("four on three hosts", Broken::by(Fault::ApartByHost, "Deployment", json!({"replicas": 4}))),
        ("four ordered on three hosts", Broken::by(Fault::ApartByHost, "StatefulSet", json!({"replicas": 4}))),
        ("three that fill the hosts", Broken::by(Fault::HostPort, "Deployment", json!({"replicas": 3}))),
        ("four that are too large", Broken::by(Fault::TooLargeTogether, "Deployment", json!({"replicas": 4}))),
        ("no partition", Broken::by(Fault::AbsentLabel, "StatefulSet", stated_type)),
        ("repelled", Broken::by(Fault::RepelledByNeighbour, "Deployment", json!({"replicas": 2}))),
        ("no room on one node", crowded),
    ];
    let followed = mend_all(workloads.into_iter().map(|(title, broken)| (title.to_owned(), broken)));
    assert!(followed.iter().all(|count| *count > 0), "{followed:?}");
}
