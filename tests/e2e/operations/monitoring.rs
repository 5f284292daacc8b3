//! A real Prometheus scrapes `/metrics`, and evaluates the sample alerts.

use std::{collections::BTreeSet, fs};

use super::*;

const TOKEN: &str = "token-of-the-prod-cluster";

#[tokio::test]
async fn prometheus_scrapes_with_the_token_and_raises_the_sample_alerts() {
    let tokens = format!("a \"quoted\\\" name={TOKEN},silent=token-that-is-never-used");
    let metrics_token = "token-for-metrics-only";
    let server = Served::start(&[
        ("PODLEDGER_PUSH_TOKENS", &tokens),
        ("PODLEDGER_PASSWORD", "long enough"),
        ("PODLEDGER_METRICS_TOKEN", metrics_token),
    ]);
    let late = (podledger::clock::now() - chrono::TimeDelta::minutes(40)).to_rfc3339();
    let mut scan = podledger(["scan", "--push", &server.url, "--at", &late, "--from"]);
    scan.args(capture("t5")).env("PODLEDGER_PUSH_TOKEN", TOKEN).finish().ok();

    let alerts = chart().join("files/alerts.yaml");
    let exposed = server.get("/metrics").bearer_auth(metrics_token).reply().await.ok().body;
    let rules = fs::read_to_string(&alerts).unwrap();
    for name in rules.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("podledger_"))
    {
        assert!(exposed.lines().any(|line| line.starts_with(name)), "no metric {name}");
    }

    let config = json!({"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [alerts],
        "scrape_configs": [{"job_name": "podledger", "authorization": {"credentials": metrics_token},
            "static_configs": [{"targets": [server.address()]}]}]});
    fs::write(server.folder.path().join("prometheus.yml"), config.to_string()).unwrap();
    let port = free_port();
    let mut prometheus = Command::new("prometheus");
    prometheus
        .current_dir(&server.folder)
        .args([&format!("--web.listen-address=127.0.0.1:{port}"), "--log.level=error"]);
    let _prometheus = prometheus.start();
    wait_for_port(port);

    let expected = BTreeSet::from([
        ("PodledgerCriticalFindings", r#"a "quoted\" name"#),
        ("PodledgerNeverScanned", "silent"),
        ("PodledgerScanStale", r#"a "quoted\" name"#),
    ]);
    for attempts_left in (0..240).rev() {
        let reply = client().get(format!("http://127.0.0.1:{port}/api/v1/alerts")).reply().await;
        let answer = if reply.status == 200 { reply.json() } else { Value::Null };
        let labels = items(&answer["data"]["alerts"]).iter().map(|alert| &alert["labels"]);
        let raised: BTreeSet<_> =
            labels.map(|own| (string(&own["alertname"]), own["cluster"].as_str().unwrap_or_default())).collect();
        if raised.is_superset(&expected) && raised.iter().all(|(name, _)| *name != "PodledgerDown") {
            break;
        }
        assert!(attempts_left > 0, "{raised:?}");
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
}
