//! What manifests do to the workloads that they do not hold.

use serde_json::{Value, json};

use super::*;
use crate::objects::{careful, cluster};

/// Each finding as its rule, its workload and its message.
async fn findings(objects: &[Value], manifests: &str) -> Vec<String> {
    let ledger = Ledger::new().await;
    ledger.ingest(snapshot("2026-03-01T00:00:00Z", objects)).await;
    let report = Repository::with(&[("a.yaml", manifests)])
        .command("check . --format json --db")
        .arg(ledger.path())
        .finish()
        .json();
    let line = |row: &Value| ["rule", "name", "message"].map(|field| row[field].as_str().unwrap()).join(" ");
    report["rows"].as_array().unwrap().iter().map(line).collect()
}

fn with_hostname(mut objects: Vec<Value>) -> Vec<Value> {
    objects[0]["metadata"]["labels"] = json!({"kubernetes.io/hostname": "worker"});
    objects
}

fn rule(kind: &str, app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}

#[tokio::test]
async fn a_new_anti_affinity_that_shuts_out_another_workload_is_reported() {
    let template =
        json!({"metadata": {"labels": {"app": "backup"}}, "spec": careful("shop", "x")[0]["spec"]["template"]["spec"]});
    let backup = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"namespace": "shop", "name": "backup"},
        "spec": {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": template}}}});
    let objects = with_hostname(cluster(&[&careful("shop", "web"), &[backup]]));
    let repelling = |app| deployment("web", SIZED, &format!("affinity: {}", rule("podAntiAffinity", app)));
    let found = findings(&objects, &repelling("backup")).await;
    let expected = "blocked-by-anti-affinity backup This is a side effect of the Deployment `web`.";
    assert!(found.len() == 1 && found[0].starts_with(expected), "{found:?}");
    assert_eq!(findings(&objects, &deployment("web", SIZED, "")).await, [""; 0]);
}

#[tokio::test]
async fn a_dropped_label_and_a_new_limit_range_are_reported_where_they_hurt() {
    let mut follower = careful("shop", "follower");
    follower[0]["spec"]["template"]["spec"]["affinity"] = rule("podAffinity", "web");
    follower[1]["spec"]["affinity"] = rule("podAffinity", "web");
    let objects = with_hostname(cluster(&[&careful("shop", "web"), &follower]));
    let found = findings(&objects, &deployment("web", SIZED, "").replace("app: web", "app: site")).await;
    assert!(
        found.len() == 1 && found[0].contains(" follower This is a side effect of the Deployment `web`."),
        "{found:?}"
    );

    let range = |memory| {
        json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"namespace": "shop", "name": "small"},
        "spec": {"limits": [{"type": "Container", "max": {"memory": memory}}]}})
        .to_string()
    };
    let found = findings(&objects, &range("32Mi")).await;
    assert!(
        found.len() == 2 && found.iter().all(|line| line.contains("side effect of the LimitRange `small`")),
        "{found:?}"
    );
    assert_eq!(findings(&objects, &range("1Gi")).await, [""; 0]);
}
