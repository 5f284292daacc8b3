//! A tour of the product that runs every statement which is put together from parts.

use std::collections::{BTreeSet, VecDeque};

use podledger::report;
use serde_json::{Value, json};

use crate::support::*;

pub const TRACING: [(&str, &str); 2] = [("PODLEDGER_LOG_LEVEL", "trace"), ("PODLEDGER_LOG_FORMAT", "json")];
/// Each leads some statements down another branch.
const FILTERS: [&str; 5] = ["", "team=payments", "namespace=shop&severity=warning", "until=7d", "q=check"];
/// Addresses that no link leads to.
const UNLINKED: [&str; 16] = [
    "/sizing?cluster=*",
    "/incidents?cluster=*",
    "/findings?cluster=*&findings.sort=name",
    "/findings?cluster=*&findings.sort=-cluster",
    "/incidents?incidents.sort=pod",
    "/incidents?incidents.sort=-name",
    "/incidents?incidents.sort=count",
    "/incidents?incidents.sort=-count",
    "/metrics",
    "/search?q=shop/check",
    "/nodes/unheard-of",
    "/?cluster=*&team=payments",
    "/incidents?incidents.q=shop/check",
    "/incidents?incidents.name=checkout",
    "/eviction?eviction-order.q=over",
    "/api/v1/findings?cluster=*&sort=rule",
];

/// The text of each statement that SQLite ran.
pub async fn statements_run() -> BTreeSet<String> {
    let mut demo = podledger(["demo", "--listen", "127.0.0.1:0", "--db", "podledger.db"]);
    let folder = tempfile::tempdir().unwrap();
    let served = Served::from_command(demo.envs(TRACING).current_dir(&folder), folder);
    visit_pages(&served).await;
    let snooze = json!({"action": "snooze", "reason": "later", "until": "1d"});
    served.post("/api/v1/findings/triage?cluster=*&rule=no-requests").json(&snooze).reply().await.ok();

    let mut log = String::new();
    let mut run = |arguments: &[&str]| {
        let mut command = podledger(arguments);
        log += &command.envs(TRACING).current_dir(&served.folder).finish().ok().stderr;
    };
    let [early, late] = ["t2", "t5"].map(|name| capture(name)[0].display().to_string());
    run(&["digest", "--out", "-"]);
    run(&["scan", "--cluster", "real", "--from", &late]);
    run(&["scan", "--cluster", "real", "--from", &early]);
    run(&["scan", "--cluster", "real", "--from", &late, "-n", "default"]);
    // Retention shrinks the first scan's hours to a day when the second comes.
    for days_ago in [20, 0] {
        let at = (podledger::clock::now() - chrono::TimeDelta::days(days_ago)).to_rfc3339();
        std::fs::write(served.folder.path().join("usage.json"), pod_with_usage(&at).to_string()).unwrap();
        run(&["scan", "--cluster", "old", "--from", "usage.json", "--at", &at]);
    }
    served.get("/timeline?cluster=*&severity=info").reply().await.ok();
    run(&["forget", "real", "--yes"]);

    statements_in(&(served.log() + &log))
}

fn pod_with_usage(at: &str) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": "web"});
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": "Running"},
            "spec": {"nodeName": "n1", "containers": [{"name": "app"}]}},
        {"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": metadata, "timestamp": at,
            "window": "15s", "containers": [{"name": "app", "usage": {"cpu": "10m", "memory": "20Mi"}}]},
    ]})
}

pub fn statements_in(log: &str) -> BTreeSet<String> {
    let query = |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["query"].as_str()?.to_owned());
    log.lines().filter_map(query).collect()
}

/// Follows links to a few pages of each section, and asks for every section and report under each filter.
async fn visit_pages(served: &Served) {
    let week_ago = (podledger::clock::now() - chrono::TimeDelta::days(7)).date_naive().to_string();
    let filtered = |path: &str| FILTERS.map(|filter| format!("{path}?{}", filter.replace("7d", &week_ago)));
    let reports = report::listings().flat_map(|listing| filtered(&format!("/api/v1/{}", listing.name)));
    let mut waiting: VecDeque<String> = filtered("/").into_iter().chain(UNLINKED.map(str::to_owned)).collect();
    waiting.extend(reports);
    let mut seen = BTreeSet::<String>::new();
    while let Some(address) = waiting.pop_front() {
        let page = served.get(&address).reply().await;
        assert!(!page.status.is_server_error(), "{address}: {}", page.body);
        for link in page.attributes("a[href^='/']", "href") {
            let path = link.split(['?', '#']).next().unwrap();
            let section = path.split('/').nth(1);
            let in_section = seen.iter().filter(|other| other.split('/').nth(1) == section).count();
            if in_section < 8 && section != Some("api") && seen.insert(path.to_owned()) {
                waiting.extend(filtered(path).into_iter().take(if in_section < 2 { FILTERS.len() } else { 1 }));
            }
        }
    }
}
