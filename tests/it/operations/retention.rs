use chrono::TimeDelta;
use podledger::{collect::dump, ingest, model::Time, store::upkeep};

use super::*;

const START: &str = "2020-01-01T08:00:00Z";

fn day(number: i64) -> Time {
    START.parse::<Time>().unwrap() + TimeDelta::days(number)
}

/// A pod of the day that was OOM-killed, and one that stays, with a new image each day. Both have usage.
fn scan_of_day(number: i64) -> Snapshot {
    let (at, name) = (day(number).to_rfc3339(), format!("day{number}"));
    let (brief, mut lasting) = (oom_killed(&name, &at), pod("lasting"));
    lasting["spec"]["containers"][0]["image"] = json!(format!("app:{number}"));
    let usage = |name: &str| {
        json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "timestamp": at, "window": "15s",
            "metadata": {"name": name, "namespace": "shop"},
            "containers": [{"name": "app", "usage": {"cpu": "10m", "memory": "50Mi"}}]})
    };
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}});
    snapshot(&at, &[brief, lasting, node, usage(&name), usage("lasting")])
}

async fn push_days(server: &Served, days: impl Iterator<Item = i64>) {
    for number in days {
        server.post(SNAPSHOTS).bearer_auth(PROD).body(encoded(&scan_of_day(number))).reply().await.ok();
    }
}

#[tokio::test]
async fn no_table_grows_once_retention_applies() {
    let server = Served::with_config("retention: {incidents: 20d, findings: 20d, trends: 20d, usage: 20d}", &[TOKENS]);
    push_days(&server, (0..80).step_by(2)).await;
    let level = row_counts(&server.database()).await;
    push_days(&server, (80..100).step_by(2)).await;
    assert_eq!(row_counts(&server.database()).await, level);
    for table in ["incidents", "findings", "trends", "revisions", "usage_days", "nodes"] {
        assert!(level.iter().any(|count| count.starts_with(&format!("{table}:"))), "nothing tests {table}: {level:?}");
    }
}

#[tokio::test]
async fn incidents_last_400_days_of_their_own_clusters_time() {
    let ledger = Ledger::new().await;
    let scan = async |cluster, number| {
        ingest::ingest(&ledger.store, &ledger.config, Some(cluster), scan_of_day(number)).await.unwrap();
        upkeep::prune(&ledger.store, &ledger.config.retention, cluster, day(1000)).await.unwrap();
    };
    let pods_with_incidents = async |cluster| {
        let rows = ledger.rows(&format!("incidents?cluster={cluster}&since=3000d")).await;
        let mut pods: Vec<_> = rows.iter().map(|row| row["pod"].as_str().unwrap().to_owned()).collect();
        pods.sort();
        pods
    };
    for (cluster, number) in [("old", 0), ("live", 0), ("live", 2), ("live", 401)] {
        scan(cluster, number).await;
    }
    assert_eq!(pods_with_incidents("old").await, ["day0"]);
    assert_eq!(pods_with_incidents("live").await, ["day2", "day401"]);

    for number in [999, 2000] {
        scan("wrong-clock", number).await;
    }
    assert_eq!(pods_with_incidents("wrong-clock").await, ["day2000", "day999"]);
}

#[tokio::test]
async fn a_scan_into_a_file_prunes_too() {
    let ledger = Ledger::new().await;
    for at in ["2020-01-01T00:00:00Z", "2020-06-01T00:00:00Z", "2021-06-01T00:00:00Z"] {
        on_database(&ledger.path(), &["scan", "--at", at]).arg("--from").args(capture("t1")).finish().ok();
    }
    let days = sql(&ledger.path(), "SELECT date(taken_at, 'unixepoch') FROM scans").await;
    assert_eq!(days, ["2020-06-01", "2021-06-01"]);
}

#[test]
fn a_span_that_would_starve_the_reports_is_refused_by_key() {
    let error = podledger::config::Config::parse("retention: {incidents: 400m}").unwrap_err();
    assert!(error.starts_with("retention.incidents:"), "{error}");
}

#[tokio::test]
async fn forgetting_a_cluster_leaves_just_the_others() {
    let (both, one) = (Ledger::new().await, Ledger::new().await);
    for (ledger, cluster) in [(&both, "gone"), (&both, "kept"), (&one, "kept")] {
        for name in ["t1", "t5"] {
            let scan = dump::read(&capture(name), &dump::Options::default()).unwrap();
            ingest::ingest(&ledger.store, &ledger.config, Some(cluster), scan).await.unwrap();
        }
    }
    on_database(&both.path(), &["forget", "gone"]).finish().fails_with("--yes");
    on_database(&both.path(), &["forget", "other", "--yes"]).finish().fails_with("holds gone and kept");
    on_database(&both.path(), &["forget", "gone", "--yes"]).finish().ok();
    assert_eq!(row_counts(&both.path()).await, row_counts(&one.path()).await);
}
