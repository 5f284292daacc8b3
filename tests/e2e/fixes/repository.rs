//! `podledger fix` on a repository with plain manifests, overlays and a chart, applied to real controllers.

use std::{fs, path::Path, process::Command};

use podledger::collect::dump;
use serde_json::json;

use super::cluster::{Cluster, KINDS};
use crate::support::*;

const PATHS: [&str; 3] = ["plain", "overlays/prod", "charts"];
const USED: [&str; 6] = ["plain", "prod-untouched", "prod-patched", "prod-inline", "prod-operated", "store-writer"];

fn shell(cluster: &Cluster, folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.env("KUBECONFIG", cluster.plane.kubeconfig()).env("HOME", cluster.plane.folder.path()).current_dir(folder);
    shell.args(["-ec", script]).finish().ok().stdout
}

/// Scans as if an hour had passed, so that no rule is still being patient, and returns the findings.
async fn scan(cluster: &Cluster, ledger: &Ledger) -> Vec<String> {
    cluster.come_to_rest();
    let mut scan =
        dump::read_bytes(cluster.plane.get(&[KINDS, "-A"]).to_string().as_bytes(), &dump::Options::default()).unwrap();
    scan.header.taken_at = podledger::clock::now();
    for pod in &mut scan.pods {
        pod.created = pod.created.map(|time| time - chrono::TimeDelta::hours(1));
    }
    USED.iter().for_each(|name| add_usage(&mut scan, ("default", name), 80, 400));
    ledger.ingest(scan).await;
    let rows = ledger.rows("findings").await;
    rows.iter().map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["rule"].as_str().unwrap())).collect()
}

#[tokio::test]
async fn what_fix_writes_closes_the_findings_once_it_is_applied() {
    let (cluster, ledger, folder) = (Cluster::start(), Ledger::new().await, tempfile::tempdir().unwrap());
    let (tree, size) = (folder.path(), json!({"cpu": "64", "memory": "256Gi", "pods": "110"}));
    cluster.create(&[
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker", "labels": {"disk": "ssd"}},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}}),
    ]);
    let source = repository().join("tests/e2e/fixes/tree/.");
    Command::new("cp").arg("-r").arg(&source).arg(tree).finish().ok();
    fs::create_dir(tree.join(".git")).unwrap();
    let deploy = "kubectl apply -f plain; kubectl apply -k overlays/prod; helm upgrade --install store charts/store";
    shell(&cluster, tree, deploy);
    let before = scan(&cluster, &ledger).await;
    for expected in
        USED.map(|name| format!("{name} memory-over-requested")).into_iter().chain(["lost no-matching-node".to_owned()])
    {
        assert!(before.contains(&expected), "{expected}: {before:?}");
    }
    let run = |verb: &str, arguments: &[&str]| {
        podledger([verb]).args(arguments).arg("--db").arg(ledger.path()).current_dir(tree).finish()
    };
    let read = |name: &str| fs::read_to_string(tree.join(name)).unwrap();
    let line = read("plain/apps.yaml").lines().position(|line| line.contains("sdd")).unwrap() + 1;
    assert!(
        run("check", &["plain", "--format", "github"]).stdout.contains(&format!("file=plain/apps.yaml,line={line},"))
    );

    // A Flux HelmRelease of the same chart gets the values instead of the chart.
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: store}\nspec:\n  chart:\n    \
        spec: {chart: ./charts/store, sourceRef: {kind: GitRepository, name: all}}\n";
    fs::write(tree.join("release.yaml"), release).unwrap();
    let diff = run("fix", &["release.yaml", "charts"]).ok().stdout;
    assert!(diff.contains("+  values:\n+    writer:\n") && diff.matches("+++ ").count() == 1, "{diff}");

    let staging = shell(&cluster, tree, "kubectl kustomize overlays/staging");
    let written = run("fix", &[&PATHS[..], &["--write"]].concat()).ok();
    assert!(
        written.stderr.contains("Changed 7 workloads in 5 files.") && !written.stderr.contains("Left "),
        "{written:?}"
    );
    assert_eq!(shell(&cluster, tree, "kubectl kustomize overlays/staging"), staging);
    assert!(
        read("plain/apps.yaml").contains("disk: ssd # fast")
            && read("overlays/prod/size.yaml").contains("Mi # prod is busier")
    );
    assert!(read("overlays/prod/kustomization.yaml").contains("path: podledger-deployment-untouched.yaml"));
    assert_eq!(read("charts/store/values.yaml").matches("2Gi").count(), 1);
    assert_eq!(run("fix", &[&PATHS[..], &["--write"]].concat()).ok().stdout, "");

    shell(&cluster, tree, deploy);
    USED.iter().chain(&["lost"]).for_each(|name| cluster.wait_until_healthy("Deployment", name));
    assert_eq!(scan(&cluster, &ledger).await, [""; 0]);
}

#[tokio::test]
async fn a_base_is_changed_only_when_it_is_named_and_then_with_a_warning() {
    let (ledger, folder) = (Ledger::new().await, tempfile::tempdir().unwrap());
    Command::new("cp").arg("-r").arg(repository().join("tests/e2e/fixes/tree/.")).arg(folder.path()).finish().ok();
    let mut deployment: serde_json::Value =
        serde_saphyr::from_multiple(&fs::read_to_string(folder.path().join("base/apps.yaml")).unwrap())
            .unwrap()
            .remove(0);
    deployment["metadata"]["namespace"] = "default".into();
    let mut scan = snapshot("2026-03-01T00:30:00Z", &[deployment]);
    add_usage(&mut scan, ("default", "untouched"), 80, 400);
    ledger.ingest(scan).await;
    let fix = |path| podledger(["fix", path, "--db"]).arg(ledger.path()).current_dir(&folder).finish().ok();
    assert_eq!(fix(".").stdout, "");
    let named = fix("base");
    let warning =
        "base/apps.yaml is shared, so its change also reaches overlays/prod/kustomization.yaml and overlays/staging/";
    assert!(named.stdout.contains("+++ b/base/apps.yaml") && named.stderr.contains(warning), "{named:?}");
}
