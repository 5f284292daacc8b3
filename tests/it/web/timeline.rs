//! The timeline of a night on which a node is drained, and of a real kubelet's bad day.

use serde_json::{Value, json};

use super::fleet::{clusters_shown, in_order};
use crate::{objects::*, support::*};

fn at(clock: &str) -> String {
    format!("2026-01-05T{clock}Z")
}

fn node(name: &str, created: &str, spec: Value, conditions: Value) -> Value {
    let size = json!({"cpu": "64", "memory": "256Gi", "pods": "200"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "creationTimestamp": created}, "spec": spec,
        "status": {"capacity": size, "allocatable": size, "conditions": conditions}})
}

fn old_node(name: &str, spec: Value) -> Value {
    node(name, "2025-01-01T00:00:00Z", spec, json!([{"type": "Ready", "status": "True"}]))
}

fn event(kind: &str, name: &str, reason: &str, clock: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Event", "type": "Normal", "reason": reason, "message": reason,
        "metadata": {"namespace": "default", "name": format!("{name}.{reason}"), "uid": format!("{name}-{reason}")},
        "involvedObject": {"kind": kind, "name": name}, "count": 1, "firstTimestamp": at(clock), "lastTimestamp": at(clock)})
}

/// An app whose pod has this template and image, and was made at this time.
fn revision(name: &str, hash: &str, image: &str, clock: &str, replicas: i32) -> [Value; 2] {
    let [mut deployment, mut pod] = careful("shop", name);
    deployment["spec"]["replicas"] = replicas.into();
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    pod["spec"]["containers"][0]["image"] = image.into();
    pod["metadata"]["name"] = format!("{name}-{hash}-1").into();
    pod["metadata"]["creationTimestamp"] = at(clock).into();
    pod["metadata"]["labels"]["pod-template-hash"] = hash.into();
    pod["metadata"]["ownerReferences"][0]["name"] = format!("{name}-{hash}").into();
    [deployment, pod]
}

/// Fourteen pods on b2, which are evicted over 40 seconds from 02:10:40 on if `is_drained`.
fn tenants(is_drained: bool) -> Vec<Value> {
    let tenant = |number: usize| {
        let [deployment, mut pod] = careful("shop", &format!("tenant{number}"));
        pod["spec"]["nodeName"] = "b2".into();
        if is_drained {
            let second = 40 + number * 40 / 13;
            let time = at(&format!("02:{}:{:02}", 10 + second / 60, second % 60));
            pod["metadata"]["deletionTimestamp"] = time.clone().into();
            pod["metadata"]["deletionGracePeriodSeconds"] = 0.into();
            pod["status"]["conditions"] = json!([{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI",
                "message": "Eviction API: evicting", "lastTransitionTime": time}]);
        }
        [deployment, pod]
    };
    (0..14).flat_map(tenant).collect()
}

async fn night() -> Ledger {
    let ledger = Ledger::with_config("retention: {incidents: 14d}").await;
    live_through_the_night(&ledger, "default").await;
    ledger
}

async fn live_through_the_night(ledger: &Ledger, name: &str) {
    let ingest = async |scan| podledger::ingest::ingest(&ledger.store, &ledger.config, Some(name), scan).await.unwrap();
    let apps = |web: [Value; 2], api: [Value; 2], queue: [Value; 2]| [web, api, queue].concat();
    let old = |name| revision(name, "aaa", "app:1", "00:00:00", 1);
    let nodes = ["b2", "b3", "b4"].map(|name| old_node(name, json!({})));
    let before =
        cluster(&[&nodes, &tenants(false), &apps(old("web"), old("api"), old("queue")), &careful("shop", "legacy")]);
    ingest(snapshot(&at("02:05:00"), &before)).await;

    let lost = json!([{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "lastTransitionTime": at("02:07:30")}]);
    let nodes = [
        old_node("b2", json!({"unschedulable": true})),
        node("b3", "2025-01-01T00:00:00Z", json!({}), lost),
        node(
            "b5",
            &at("02:11:30"),
            json!({}),
            json!([{"type": "Ready", "status": "False", "lastTransitionTime": at("02:11:30")}]),
        ),
        event("Node", "b2", "NodeNotSchedulable", "02:10:35"),
        event("Node", "b3", "NodeNotReady", "02:07:31"),
    ];
    let changed = apps(
        revision("web", "bbb", "app:2", "02:06:00", 1),
        revision("api", "ccc", "app:1", "02:08:00", 1),
        revision("queue", "aaa", "app:1", "00:00:00", 0),
    );
    let after = cluster(&[&nodes, &tenants(true), &changed]);
    for _ in 0..2 {
        ingest(snapshot(&at("02:12:00"), &after)).await;
    }
}

fn told(rows: &[Value]) -> Vec<String> {
    let line = |row: &Value| format!("{} {}", &row["time"].as_str().unwrap()[11..19], row["message"].as_str().unwrap());
    rows.iter().rev().map(line).collect()
}

#[tokio::test]
async fn it_tells_what_else_happened_when_pods_vanished() {
    let ledger = night().await;
    let after_scan = "That was at some time after the scan of 2026-01-05 02:05 UTC.";
    assert_eq!(
        told(&ledger.rows("timeline?lane=rollouts,nodes,drains").await),
        [
            "02:06:00 In Deployment shop/web, the image of `app` went from `app:1` to `app:2`.".to_owned(),
            "02:07:30 Node b3 stopped being ready.".to_owned(),
            "02:08:00 Deployment shop/api began a rollout.".to_owned(),
            "02:10:35 Node b2 was cordoned.".to_owned(),
            "02:10:40 14 pods left node b2 in 40 seconds. Drained or moved: shop/tenant0, shop/tenant1, shop/tenant10 and 11 more.".to_owned(),
            "02:11:30 Node b5 joined the cluster.".to_owned(),
            format!("02:12:00 Deployment shop/queue was scaled from 1 to 0 replicas. {after_scan}"),
            "02:12:00 Deployment shop/legacy was gone from the scan.".to_owned(),
            format!("02:12:00 Node b4 left the cluster. {after_scan}"),
        ]
    );
    let printed = podledger(["report", "timeline", "--where", "lane=drains", "--db"]).arg(ledger.path()).finish().ok();
    assert!(printed.stdout.contains("14 pods left node b2 in 40 seconds"), "{printed:?}");
}

#[tokio::test]
async fn an_incident_links_to_its_minutes_and_a_workload_and_a_node_have_their_own() {
    let ledger = night().await;
    let site = ledger.site();
    let id = ledger.rows("routine-moves").await[0]["id"].as_str().unwrap().to_owned();
    let around = site.get(&format!("/incidents/{id}")).await.ok().attributes("#around a", "href").remove(0);
    let page = site.get(&around).await.ok();
    assert_eq!(page.text("h1"), "Around 2026-01-05 02:11 UTC");
    assert!(page.text("#table-timeline").contains("Node b2 was cordoned.") && page.texts(".lanes .event").len() > 5);
    assert_eq!(
        site.get("/timeline?around=2026-01-04T02:10:00Z").await.ok().attributes("#table-timeline", "data-total"),
        ["0"]
    );

    let tenant = site.get("/workloads/shop/Deployment/tenant3").await.ok();
    let list = tenant.text("#timeline");
    assert!(list.contains("Pod shop/tenant3-abc-1 left node b2.") && list.contains("Node b2 was cordoned."), "{list}");
    assert!(!list.contains("b3") && !list.contains("shop/web"), "{list}");
    let exported = site.get(&tenant.attributes("#table-timeline .exports a", "href")[1]).await.ok().json();
    assert_eq!(
        tenant.attributes("#table-timeline", "data-total"),
        [exported["rows"].as_array().unwrap().len().to_string()]
    );

    let list = site.get("/nodes/b2").await.ok().text("#timeline");
    assert!(list.contains("14 pods left node b2") && !list.contains("rollout") && !list.contains("b4"), "{list}");
}

#[tokio::test]
async fn an_event_that_comes_late_dates_a_change_that_a_scan_only_noticed() {
    let ledger = night().await;
    let mut late = snapshot(&at("02:13:00"), &[event("Node", "b4", "RemovingNode", "02:09:00")]);
    late.header.origin = podledger::model::Origin::Watch;
    ledger.ingest(late).await;
    assert_eq!(told(&ledger.rows("timeline?event=removed").await), ["02:09:00 Node b4 left the cluster."]);
}

#[tokio::test]
async fn a_node_joins_again_only_if_it_was_made_anew_since_the_last_scan() {
    let ledger = Ledger::new().await;
    for (scan, created) in
        [("02:00:00", "01:00:00.5"), ("02:05:00", "01:00:00.5"), ("02:10:00", "01:05:00"), ("02:15:00", "02:12:00")]
    {
        ledger.ingest(snapshot(&at(scan), &[node("b2", &at(created), json!({}), json!([]))])).await;
    }
    assert_eq!(field(&ledger.rows("timeline?event=added").await, "time"), [at("01:00:00"), at("02:12:00")]);
}

#[tokio::test]
async fn changes_are_forgotten_with_the_incidents() {
    let ledger = night().await;
    let later = snapshot("2026-01-25T00:00:00Z", &cluster(&[&careful("shop", "web")]));
    let now = later.header.taken_at;
    ledger.ingest(later).await;
    let of_that_night = "timeline?until=2026-01-06&event=cordoned,scaled,evicted-api";
    assert_eq!(field(&ledger.rows(of_that_night).await, "event"), ["cordoned", "evicted-api", "scaled"]);
    podledger::store::upkeep::prune(&ledger.store, &ledger.config.retention, "default", now).await.unwrap();
    assert_eq!(ledger.rows(of_that_night).await, [json!(null); 0]);
}

#[tokio::test]
async fn each_incident_of_a_real_node_is_in_exactly_one_entry() {
    let ledger = Ledger::new().await;
    for name in ["t2", "t4", "t5"] {
        ledger.scan(&capture(name)).await;
    }
    let sum = |rows: &[Value]| rows.iter().map(|row| row["count"].as_i64().unwrap()).sum::<i64>();
    let (entries, incidents) = (ledger.rows("timeline?lane=incidents,drains").await, ledger.rows("incidents").await);
    assert_eq!(sum(&entries), sum(&incidents));
    assert!(entries.len() < incidents.len(), "{entries:?}");
    assert!(
        told(&ledger.rows("timeline?lane=findings").await).iter().any(|line| line.contains("found by the first scan"))
    );
}

#[tokio::test]
async fn the_page_of_all_clusters_tells_what_each_of_them_does() {
    let ledger = night().await;
    live_through_the_night(&ledger, "twin").await;
    // Its period ends days later, and so holds nothing of that night.
    live_through_the_night(&ledger, "later").await;
    let later = snapshot("2026-01-20T00:00:00Z", &cluster(&[&careless("shop", "web")]));
    podledger::ingest::ingest(&ledger.store, &ledger.config, Some("later"), later).await.unwrap();
    for filter in ["", "namespace=shop", "severity=warning"] {
        let rows = ledger.rows(&format!("timeline?cluster=*&since=7d&{filter}")).await;
        let page = ledger.site().get(&format!("/timeline?cluster=*&since=7d&{filter}")).await.ok();
        let clusters = clusters_shown(&page, "timeline");
        let texts = page.texts("#table-timeline tbody tr");
        assert!((3..=50).contains(&rows.len()) && texts.len() == rows.len(), "{filter}: {texts:#?} {rows:#?}");
        for row in &rows {
            let message = row["message"].as_str().unwrap().replace('`', "");
            let is_it = |(cluster, text): (&String, &String)| row["cluster"] == *cluster && text.contains(&message);
            assert!(clusters.iter().zip(&texts).any(is_it), "{filter}: {row}");
        }
    }
}

#[tokio::test]
async fn the_page_of_all_clusters_says_what_it_leaves_out() {
    let ledger = super::sums::storm(2100).await;
    live_through_the_night(&ledger, "calm").await;
    let page = ledger.site().get("/timeline?cluster=*").await.ok();
    assert!(page.text(".caveats").contains("too many incidents to list together"), "{}", page.text(".caveats"));
    let narrowed = ledger.site().get("/timeline?cluster=*&namespace=lab").await.ok();
    assert_eq!(narrowed.texts(".caveats"), [""; 0]);
}

#[tokio::test]
async fn each_time_that_a_finding_opened_or_was_fixed_is_told() {
    let ledger = Ledger::new().await;
    for (minute, is_careless) in [(0, true), (10, false), (20, true), (30, false), (40, true)] {
        let web = if is_careless { careless("shop", "web") } else { careful("shop", "web") };
        ledger.ingest(snapshot(&at(&format!("02:{minute:02}:00")), &cluster(&[&web]))).await;
    }
    let rows = ledger.rows("timeline?lane=findings&q=no-requests&sort=time").await;
    assert_eq!(in_order(&rows, "event"), ["opened", "fixed", "returned", "fixed", "returned"]);
    assert_eq!(in_order(&rows, "time"), [0, 10, 20, 30, 40].map(|minute| at(&format!("02:{minute:02}:00"))));
}
