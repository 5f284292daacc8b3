//! Probes, metrics, logs and stopping.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use super::*;

fn value(metrics: &str, series: &str) -> Option<i64> {
    metrics.lines().find_map(|line| line.strip_prefix("podledger_")?.strip_prefix(series)?.trim().parse().ok())
}

#[tokio::test]
async fn metrics_agree_with_the_reports_and_name_nothing_in_a_cluster() {
    let server = Served::start(&[TOKENS]);
    for name in ["t1", "t5"] {
        push(&server.url, PROD, name).finish().ok();
    }
    server.post(&format!("{SNAPSHOTS}?cluster=stranger")).reply().await.refuses(401, "token");
    let metrics = server.get("/metrics").reply().await.ok().body;
    let findings = server.get("/api/v1/findings").reply().await.ok().json();
    let rows = findings["rows"].as_array().unwrap();
    assert!(!rows.is_empty());
    for severity in ["critical", "warning", "info"] {
        let count = rows.iter().filter(|row| row["severity"] == severity).count() as i64;
        assert_eq!(value(&metrics, &format!(r#"findings{{cluster="prod",severity="{severity}"}}"#)), Some(count));
    }
    let scanned_at: podledger::model::Time = findings["scanned_at"].as_str().unwrap().parse().unwrap();
    let age = value(&metrics, r#"last_scan_age_seconds{cluster="prod"}"#).unwrap();
    assert!((0..600).contains(&((podledger::clock::now() - scanned_at).num_seconds().max(0) - age)));
    assert_eq!(value(&metrics, r#"pushes_total{cluster="prod",code="200"}"#), Some(2));
    assert_eq!(value(&metrics, r#"pushes_total{cluster="",code="401"}"#), Some(1));
    // A cluster that never reported has no findings series, which would read as none found.
    let of_test: Vec<_> = metrics.lines().filter(|line| line.contains(r#""test""#)).collect();
    assert_eq!(of_test, [r#"podledger_cluster_scanned{cluster="test"} 0"#]);
    let mut labels: Vec<_> = metrics.split(['{', ',']).filter_map(|part| Some(part.split_once("=\"")?.0)).collect();
    labels
        .retain(|label| !["cluster", "severity", "rule", "cause", "input", "code", "version", "state"].contains(label));
    assert_eq!(labels, [""; 0]);
}

#[tokio::test]
async fn incidents_are_counted_up_to_now_and_are_absent_where_nobody_looked() {
    let (server, now) = (Served::start(&[TOKENS]), podledger::clock::now());
    for (token, hours_ago) in [(PROD, 5), (PROD, 0), (TEST, 30)] {
        let at = (now - chrono::TimeDelta::hours(hours_ago)).to_rfc3339();
        let scan = snapshot(&at, &[oom_killed(&format!("p{hours_ago}"), &at)]);
        server.post(SNAPSHOTS).bearer_auth(token).body(encoded(&scan)).reply().await.ok();
    }
    let metrics = server.get("/metrics").reply().await.ok().body;
    let kills = |window, cluster| {
        value(&metrics, &format!(r#"incidents_last_{window}{{cluster="{cluster}",cause="oom-killed"}}"#))
    };
    assert_eq!([kills("hour", "prod"), kills("day", "prod"), kills("day", "test")], [Some(1), Some(2), None]);
}

#[tokio::test]
async fn a_server_is_ready_before_any_scan_and_not_without_its_file() {
    let server = Served::start(&[]);
    server.get("/readyz").reply().await.ok();
    std::fs::remove_file(server.database()).unwrap();
    server.get("/readyz").reply().await.refuses(503, "database");
    server.get("/healthz").reply().await.ok();
}

#[tokio::test]
async fn with_json_logs_every_line_is_a_record() {
    let logging = [("PODLEDGER_LOG_FORMAT", "json"), ("PODLEDGER_LOG_LEVEL", "debug")];
    let mut server = Served::start(&[TOKENS, logging[0], logging[1]]);
    let scans =
        [PROD, "not-a-token-of-anyone"].map(|token| push(&server.url, token, "t1").envs(logging).finish().stderr);
    server.get("/findings?code=kept-private").reply().await;
    assert_eq!(server.take_process().terminate(), Some(0));
    let log = server.log() + &scans.concat();
    let records: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let has = |field: &str, wanted: &str| records.iter().any(|record| record[field] == wanted);
    assert!(has("message", "stored a scan") && has("path", "/findings") && has("level", "ERROR"), "{log}");
    assert!(!log.contains("kept-private") && !log.contains("token-of"));
}

#[tokio::test]
async fn a_push_in_hand_is_stored_before_the_server_stops() {
    let mut server = Served::start(&[TOKENS]);
    let body = encoded(&snapshot("2026-01-05T08:00:00Z", &[pod("a")]));
    let mut connection = TcpStream::connect(server.address()).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {PROD}\r\nContent-Length: {}", body.len());
    write!(connection, "POST {SNAPSHOTS} HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n").unwrap();
    let mut answer = BufReader::new(connection.try_clone().unwrap()).lines().map(Result::unwrap);
    assert!(answer.next().unwrap().contains(" 100 "));

    let process = server.take_process();
    let stopping = std::thread::spawn(|| process.terminate());
    wait_for("the port to close", || TcpStream::connect(server.address()).err());
    connection.write_all(&body).unwrap();
    assert!(answer.any(|line| line.contains(" 200 ")));
    assert_eq!(stopping.join().unwrap(), Some(0));
    assert!(!server.folder.path().join("podledger.db-wal").exists());
    assert_eq!(sql(&server.database(), "SELECT name FROM pods").await, ["a"]);
}
