//! `podledger report`, and the database that it reads.

use std::{fs, path::Path};

use podledger::store::{Store, sql::Sql};
use serde_json::{Value, json};

use crate::{objects::*, support::*};

fn report(db: &Path, arguments: &[&str]) -> Finished {
    podledger(["report"]).args(arguments).arg("--db").arg(db).finish()
}

fn classes(rows: &[Value]) -> [i64; 3] {
    ["guaranteed", "burstable", "best_effort"].map(|class| rows.iter().map(|row| row[class].as_i64().unwrap()).sum())
}

#[tokio::test]
async fn each_form_of_a_real_dump_gives_its_known_classes_by_namespace_node_and_priority() {
    let forms =
        [("cluster.json.gz", [2, 11, 3]), ("cluster.yaml.gz", [2, 11, 3]), ("cluster-info-dump.txt.gz", [2, 12, 3])];
    for (file, expected) in forms {
        let ledger = Ledger::new().await;
        ledger.scan(&[data("kubelet/t5").join(file)]).await;
        for listing in ["qos", "qos-priorities", "trend"] {
            assert_eq!(classes(&ledger.rows(listing).await), expected, "{file} {listing}");
        }
        let unscheduled = ledger.rows("pending").await.len() as i64;
        assert_eq!(
            classes(&ledger.rows("qos-nodes").await).iter().sum::<i64>() + unscheduled,
            expected.iter().sum::<i64>()
        );
    }
}

#[tokio::test]
async fn nodes_are_summed_alike_for_large_and_small_teams_at_every_severity() {
    let of_team = |team| json!({"labels": {"team": team}});
    let burstable = json!({"requests": {"cpu": "250m", "memory": "64Mi"}, "limits": {"memory": "64Mi"}});
    let mut objects = cluster(&[
        &careless("shop", "stray"),
        &app("lab", "notebook", &json!({}), of_team("research")),
        &app("lab", "runner", &burstable, of_team("research")),
    ]);
    objects.extend((0..1000).flat_map(|index| careful("shop", &format!("web-{index}"))));
    let mut elsewhere = careful("shop", "remote");
    elsewhere[1]["spec"]["nodeName"] = "spare".into();
    objects.extend(elsewhere);
    let ledger = Ledger::new().await;
    ledger.ingest(snapshot("2026-01-05T08:00:00Z", &objects)).await;

    let (both, one) = (&["spare", "worker"][..], &["worker"][..]);
    for (filter, nodes, expected, millicores) in [
        ("", both, [1001, 1, 2], 100_350),
        ("severity=info", one, [0, 0, 2], 0),
        ("severity=critical", &[], [0, 0, 0], 0),
        ("team=unowned", both, [1001, 0, 1], 100_100),
        ("team=unowned&severity=info", one, [0, 0, 1], 0),
        ("team=research", one, [0, 1, 1], 250),
        ("team=research&severity=info", one, [0, 0, 1], 0),
        ("namespace=lab", one, [0, 1, 1], 250),
    ] {
        let rows = ledger.rows(&format!("qos-nodes?{filter}")).await;
        let cpu: i64 = rows.iter().map(|row| row["cpu_request_millicores"].as_i64().unwrap()).sum();
        assert_eq!((&field(&rows, "node")[..], classes(&rows), cpu), (nodes, expected, millicores), "{filter}");
        assert_eq!(field(&ledger.rows(&format!("node-memory?{filter}")).await, "node"), nodes, "{filter}");
    }
}

#[tokio::test]
async fn a_workload_says_why_it_has_its_class() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    let reviews = ledger.rows("workloads?name=reviews").await.remove(0);
    assert_eq!(reviews["qos_class"], "Guaranteed");
    assert!(reviews["qos_reason"].as_str().unwrap().contains("pod-level"));
}

#[tokio::test]
async fn repeating_a_scan_changes_no_report() {
    let ledger = Ledger::new().await;
    let mut rounds = Vec::new();
    for _ in 0..2 {
        ledger.scan(&capture("t5")).await;
        let mut all = Vec::new();
        for listing in podledger::report::listings() {
            all.push((listing.name, ledger.rows(listing.name).await));
        }
        rounds.push(all);
    }
    assert_eq!(rounds[0], rounds[1]);
}

#[tokio::test]
async fn the_trend_keeps_the_last_scan_of_each_hour_in_any_order() {
    for order in [["t1", "t3", "t5", "t7"], ["t7", "t1", "t5", "t3"]] {
        let ledger = Ledger::new().await;
        for name in order {
            ledger.scan(&capture(name)).await;
        }
        let trend = ledger.rows("trend").await;
        assert_eq!(field(&trend, "time"), ["2026-12-25T02:55:10Z", "2026-12-25T03:07:18Z"], "{order:?}");
        assert_eq!(classes(&trend[..1]), [2, 12, 4]);
    }
}

#[tokio::test]
async fn every_report_prints_in_every_format_and_its_json_is_the_apis() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    for name in ["qos", "eviction-order", "sizing", "incidents", "pending", "findings"] {
        let print = |format| report(&ledger.path(), &[name, "--format", format]).ok();
        let json = print("json");
        assert_eq!(json.stdout, ledger.site().get(&format!("/api/v1/{name}")).await.body);
        let rows = json.json()["rows"].as_array().unwrap().len();
        assert!(rows > 0, "{name}");
        assert_eq!(
            csv::Reader::from_reader(print("csv").stdout.as_bytes()).records().map(Result::unwrap).count(),
            rows
        );
        assert_eq!(print("markdown").stdout.lines().filter(|line| line.starts_with('|')).count(), rows + 2);
        let table = print("table");
        assert!(table.stdout.lines().count() > rows && table.stderr.contains("not in the dump"), "{table:?}");
    }
}

#[tokio::test]
async fn the_html_file_holds_the_four_reports_and_refers_to_nothing_outside() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    let file = ledger.folder.path().join("report.html");
    report(&ledger.path(), &["--out", file.to_str().unwrap()]).ok();
    let page = Reply { body: fs::read_to_string(file).unwrap(), ..ledger.site().get("/").await };
    assert_eq!(page.texts("h1").len(), 4);
    assert!(page.text("main").contains("model-trainer") && page.text("main").contains("oom-killed"));
    assert!(page.attributes("[href]", "href").iter().all(|href| href.starts_with('#')));
    assert_eq!(page.texts("[src], script, link, form"), [""; 0]);
    report(&ledger.path(), &["qos", "--out", ledger.path().to_str().unwrap()]).fails_with("is a database");
}

#[tokio::test]
async fn a_wrong_name_is_an_error_and_never_an_empty_report() {
    let ledger = Ledger::new().await;
    let db = ledger.path();
    report(&db, &["qos"]).fails_with("holds no scan yet");
    for name in ["east", "west"] {
        let scan = snapshot("2026-01-05T08:00:00Z", &cluster(&[&careless("shop", name)]));
        podledger::ingest::ingest(&ledger.store, &ledger.config, Some(name), scan).await.unwrap();
    }
    report(&db, &["qos"]).fails_with("east and west");
    report(&db, &["qos", "--cluster", "east", "-n", "shpo"]).fails_with("did you mean `shop`");
    report(&db, &["qos", "--cluster", "east", "--since", "soon"]).fails_with("such as 7d");
    report(&db.with_file_name("absent.db"), &["qos"]).fails_with("there is no database");
    let west = report(&db, &["workloads", "--cluster", "west", "--format", "json"]).ok().json();
    assert_eq!(field(west["rows"].as_array().unwrap(), "name"), ["west"]);
}

#[tokio::test]
async fn the_database_is_in_wal_mode_on_a_sqlite_past_the_wal_reset_bug() {
    let ledger = Ledger::new().await;
    let mut db = Store::open(&ledger.path()).await.unwrap().read().await.unwrap();
    let query = Sql::new("SELECT journal_mode, sqlite_version() FROM pragma_journal_mode", Vec::new());
    let (mode, version): (String, String) = query.one(&mut db).await.unwrap();
    assert_eq!(mode, "wal");
    assert!(version.split('.').map(|part| part.parse().unwrap()).collect::<Vec<u32>>() >= vec![3, 51, 3]);
}

#[tokio::test]
async fn stored_sums_equal_their_rows_under_every_filter() {
    let ledger = Ledger::new().await;
    for name in ["t3", "t5"] {
        ledger.scan(&capture(name)).await;
    }
    let mut pods = Vec::new();
    for filter in ["", "severity=warning", "severity=critical", "namespace=shop&severity=info"] {
        let count = async |report: &str| ledger.rows(&format!("{report}{filter}")).await.len() as i64;
        let sum = async |report: &str, field: &str| {
            ledger.rows(&format!("{report}?{filter}")).await.iter().map(|row| row[field].as_i64().unwrap()).sum::<i64>()
        };
        let findings = sum("teams", "critical").await + sum("teams", "warning").await + sum("teams", "info").await;
        assert_eq!(findings, count("findings?").await, "{filter}");
        assert_eq!(sum("teams", "workloads").await, count("workloads?").await, "{filter}");
        assert_eq!(sum("reclaim", "containers").await, count("sizing?lifetime=long-running&").await, "{filter}");
        assert_eq!(sum("qos", "pods").await, sum("workloads", "pods").await, "{filter}");
        pods.push(sum("teams", "pods").await);
    }
    assert!(pods[0] == 16 && pods[0] > pods[1] && pods[1] > pods[2] && pods[2] > 0, "{pods:?}");
}
