//! The life of findings, their teams, and their suppression.

use podledger::model::{Input, Origin, Skipped, Snapshot};
use serde_json::{Value, json};

use crate::{objects::*, support::*};

const OPEN: &str = "findings?rule=no-requests";

fn day(number: u32, parts: &[&[Value]]) -> Snapshot {
    snapshot(&format!("2026-01-{number:02}T08:00:00Z"), &cluster(parts))
}

async fn changes(ledger: &Ledger, period: &str) -> Vec<String> {
    let rows = ledger.rows(&format!("changes?rule=no-requests&sort=name&{period}")).await;
    rows.iter().map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["change"].as_str().unwrap())).collect()
}

#[tokio::test]
async fn a_finding_keeps_its_identity_when_it_is_fixed_and_returns() {
    let ledger = Ledger::new().await;
    ledger.ingest(day(1, &[&careless("shop", "web"), &careless("shop", "old")])).await;
    let first = ledger.rows(&format!("{OPEN}&name=web")).await.remove(0);
    ledger.ingest(day(3, &[&careful("shop", "web"), &careless("shop", "old")])).await;
    assert_eq!(field(&ledger.rows(OPEN).await, "name"), ["old"]);
    ledger.ingest(day(5, &[&careless("shop", "web"), &careless("shop", "young")])).await;

    let again = ledger.rows(&format!("{OPEN}&name=web")).await.remove(0);
    assert_eq!((&again["key"], &again["first_seen"]), (&first["key"], &json!("2026-01-01T08:00:00Z")));
    assert_eq!((&again["opened_at"], &again["returns"]), (&json!("2026-01-05T08:00:00Z"), &json!(1)));
    assert_eq!(changes(&ledger, "since=2026-01-01&until=2026-01-02").await, ["old new", "web new"]);
    assert_eq!(changes(&ledger, "since=2026-01-02&until=2026-01-04").await, ["web fixed"]);
    assert_eq!(changes(&ledger, "since=2026-01-04").await, ["old fixed", "web returned", "young new"]);
    let page = ledger.site().get(&format!("/findings/{}", first["key"].as_str().unwrap())).await.ok();
    assert_eq!(page.texts(".facts dt")[3..], ["Returned", "Fixed", "First seen"]);
}

#[tokio::test]
async fn two_dates_compare_classes_and_requests() {
    let ledger = Ledger::new().await;
    ledger.ingest(day(1, &[&careless("shop", "web"), &careful("mail", "relay")])).await;
    ledger.ingest(day(3, &[&careful("shop", "web"), &careful("mail", "relay")])).await;
    ledger.ingest(day(9, &[&careful("mail", "relay")])).await;
    let moved = json!({"namespace": "shop", "guaranteed": 1, "burstable": 0, "best_effort": -1,
        "cpu_request_millicores": 100, "memory_request_bytes": 64 << 20});
    assert_eq!(ledger.rows("shifts?since=2026-01-02&until=2026-01-04").await, [moved]);
    let page = ledger.site().get("/changes?since=2026-01-02&until=2026-01-04").await.ok();
    assert_eq!(page.texts("#moved tbody tr:last-child td"), ["Memory requested", "64Mi", "128Mi", "+64Mi"]);
}

#[tokio::test]
async fn what_a_scan_could_not_see_is_not_fixed() {
    type Blind = fn(&mut Snapshot);
    let cases: [(&str, Blind); 5] = [
        ("another namespace", |scan| scan.header.coverage.namespaces = vec!["mail".into()]),
        ("no deployments", |scan| scan.header.coverage.add_gap(Input::Deployments, None, "forbidden")),
        ("a late scan", |scan| scan.header.taken_at = "2025-12-31T08:00:00Z".parse().unwrap()),
        ("a watch batch", |scan| scan.header.origin = Origin::Watch),
        ("a malformed object", |scan| {
            let [kind, namespace, name, reason] = ["Deployment", "shop", "web", "bad"].map(String::from);
            scan.header.coverage.skip(Skipped { kind, namespace, name, reason });
        }),
    ];
    for (case, blind) in cases {
        let ledger = Ledger::new().await;
        ledger.ingest(day(1, &[&careless("shop", "web")])).await;
        let mut scan = day(2, &[&careful("mail", "relay")]);
        blind(&mut scan);
        ledger.ingest(scan).await;
        assert_eq!(field(&ledger.rows(OPEN).await, "name"), ["web"], "{case}");
        ledger.ingest(day(3, &[&careful("shop", "web")])).await;
        assert_eq!(changes(&ledger, "since=1d").await, ["web fixed"], "{case}");
    }
}

#[tokio::test]
async fn a_scan_of_one_namespace_leaves_the_others_as_they_were() {
    let ledger = Ledger::new().await;
    ledger.ingest(day(1, &[&careless("shop", "web"), &careless("mail", "relay")])).await;
    let mut scoped = day(2, &[&careful("mail", "relay")]);
    scoped.header.coverage.namespaces = vec!["mail".into()];
    ledger.ingest(scoped).await;
    assert_eq!(field(&ledger.rows("pods").await, "qos_class"), ["BestEffort", "Guaranteed"]);
    assert_eq!(field(&ledger.rows(OPEN).await, "unchecked_since"), ["2026-01-02T08:00:00Z"]);
    let page = ledger.site().get("/workloads/shop/Deployment/web").await.ok();
    assert!(page.text(".notice").contains("left this namespace out"));
}

#[tokio::test]
async fn the_finding_of_a_one_off_expires_and_resumes_without_counting() {
    let run = [json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running"},
        "metadata": {"namespace": "ci", "name": "build-x1", "generateName": "build-"},
        "spec": on_node(json!({"containers": [{"name": "app"}]}))})];
    let ledger = Ledger::new().await;
    ledger.ingest(day(1, &[&run])).await;
    ledger.ingest(day(3, &[])).await;
    assert_eq!((ledger.rows(OPEN).await.len(), changes(&ledger, "since=1d").await.len()), (0, 0));
    ledger.ingest(day(5, &[&run])).await;
    assert_eq!((ledger.rows(OPEN).await.len(), changes(&ledger, "since=1d").await.len()), (1, 0));
}

#[tokio::test]
async fn teams_come_from_workloads_then_namespaces_then_patterns() {
    let ledger = Ledger::with_config("teams: {labels: [owner], namespaces: {payments: ['pay-*']}}").await;
    let labelled = app("pay-eu", "fraud", &json!({}), json!({"labels": {"owner": "risk"}}));
    let shop =
        [json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"owner": "store"}}})];
    let parts: [&[Value]; 5] =
        [&labelled, &careless("pay-eu", "api"), &shop, &careless("shop", "web"), &careless("lab", "toy")];
    ledger.ingest(day(1, &parts)).await;
    let expected = ["payments", "risk", "store", "unowned"];
    assert_eq!(field(&ledger.rows(OPEN).await, "team"), expected);
    assert_eq!(field(&ledger.rows("qos?team=risk").await, "namespace"), ["pay-eu"]);

    let mut blind = day(2, &parts);
    (blind.namespaces, blind.controllers) = (Vec::new(), Vec::new());
    for input in [Input::Namespaces, Input::Deployments] {
        blind.header.coverage.add_gap(input, None, "forbidden");
    }
    ledger.ingest(blind).await;
    assert_eq!(field(&ledger.rows("workloads").await, "team"), expected);
}

#[tokio::test]
async fn what_is_suppressed_stays_listed_and_comes_back_when_the_entry_expires() {
    let config = "suppress:\n\
        - {rule: no-requests, namespace: 'lab-*', reason: Experiments, until: 2026-01-02}\n\
        - {workload: StatefulSet/web, reason: Wrong kind}";
    let ledger = Ledger::with_config(config).await;
    let annotated = |name, ignore| {
        app(
            "shop",
            name,
            &json!({}),
            json!({"annotations": {"podledger.io/ignore": ignore, "podledger.io/ignore-reason": "Known"}}),
        )
    };
    let parts: [&[Value]; 4] = [
        &careless("lab-1", "toy"),
        &annotated("cart", "no-requests:app"),
        &annotated("web", "no-requests:other"),
        &annotated("typo", "no-request"),
    ];
    ledger.ingest(day(2, &parts)).await;
    assert_eq!(field(&ledger.rows(OPEN).await, "name"), ["typo", "web"]);
    assert_eq!(field(&ledger.rows("suppressed").await, "reason"), ["Experiments", "Known"]);
    let unmatched = "no finding matches it";
    let typo = "there is no rule `no-request`; did you mean `no-requests`?";
    assert_eq!(field(&ledger.rows("idle-suppressions").await, "problem"), [unmatched, unmatched, typo]);

    ledger.ingest(day(3, &parts)).await;
    assert_eq!(field(&ledger.rows(OPEN).await, "name"), ["toy", "typo", "web"]);
    assert_eq!(field(&ledger.rows("idle-suppressions").await, "problem")[0], "it expired on 2026-01-02");
}

#[tokio::test]
async fn a_change_of_resources_is_recorded_once() {
    let ledger = Ledger::new().await;
    ledger.ingest(day(1, &[&careless("shop", "web")])).await;
    for number in [2, 3] {
        ledger.ingest(day(number, &[&careful("shop", "web")])).await;
    }
    let page = ledger.site().get("/workloads/shop/Deployment/web").await.ok();
    assert_eq!(page.texts("#revisions dt"), ["2026-01-02 08:00 UTC"]);
    assert!(page.text("#revisions dd").contains("the memory limit of app went from none to 64Mi"));
}
