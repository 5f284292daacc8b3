//! Three clusters, read as one.

use chrono::TimeDelta;
use podledger::{clock, report::period::rfc3339};
use serde_json::{Value, json};

use crate::{objects::*, support::*};

pub fn of_team(team: &str, namespace: &str, name: &str) -> [Value; 2] {
    app(namespace, name, &json!({}), json!({"labels": {"team": team}}))
}

/// `east` has only the team payments, `west` has research too, and `yonder` has only research and is stale.
pub async fn three_clusters() -> Ledger {
    let ledger = Ledger::new().await;
    let (cart, notebook) = (of_team("payments", "shop", "cart"), of_team("research", "lab", "notebook"));
    for (name, hours, objects) in [
        ("east", 0, cluster(&[&cart])),
        ("west", 0, cluster(&[&cart, &notebook])),
        ("yonder", 72, cluster(&[&notebook])),
    ] {
        let scan = snapshot(&rfc3339(clock::now() - TimeDelta::hours(hours)), &objects);
        podledger::ingest::ingest(&ledger.store, &ledger.config, Some(name), scan).await.unwrap();
    }
    ledger
}

#[tokio::test]
async fn every_report_of_all_clusters_has_the_rows_of_each() {
    let ledger = three_clusters().await;
    for listing in podledger::report::listings() {
        let all = ledger.rows(&format!("{}?cluster=*", listing.name)).await;
        let mut expected = Vec::new();
        for name in ["east", "west", "yonder"] {
            let rows = ledger.rows(&format!("{}?cluster={name}", listing.name)).await;
            expected.extend(rows.into_iter().map(|mut row| {
                row["cluster"] = name.into();
                row
            }));
        }
        assert!(all.len() == expected.len() && expected.iter().all(|row| all.contains(row)), "{}", listing.name);
    }
    let second = ledger.rows("findings?cluster=*&sort=-cluster&limit=2&offset=1").await;
    assert_eq!(field(&second, "cluster"), ["west", "west"]);
    assert_eq!(field(&ledger.rows("findings?cluster=*&team=research").await, "cluster"), ["west", "yonder"]);
    assert!(
        ledger.site().get("/api/v1/findings?cluster=*&team=reserch").await.body.contains("did you mean `research`")
    );

    let printed = podledger(["report", "findings", "--all-clusters", "--format", "json", "--db"])
        .arg(ledger.path())
        .finish()
        .ok()
        .json();
    assert_eq!(printed["coverage"], json!({"complete": false, "stale_clusters": ["yonder"], "partial_clusters": []}));
    assert_eq!(printed["rows"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn pages_name_a_stale_cluster_and_link_each_row_into_its_own() {
    let ledger = three_clusters().await;
    let site = ledger.site();
    let page = site.get("/findings?cluster=*").await.ok();
    assert_eq!(page.texts("[role=alert] a"), ["yonder"]);
    assert_eq!(page.attributes("#table-findings", "data-total"), ["4"]);
    assert!(
        page.attributes("td[data-title=Workload] a", "href")
            .contains(&"/workloads/lab/Deployment/notebook?cluster=yonder".to_owned())
    );
    assert_eq!(site.get("/qos?cluster=*").await.ok().texts("#choices a"), ["east", "west", "yonder"]);
    assert_eq!(site.get("/workloads/shop/Deployment/cart?cluster=east").await.ok().texts("#elsewhere td a"), ["west"]);
    assert!(site.get("/?cluster=east&team=payments").await.ok().text("#clusters").contains("It has no team payments."));
    for path in podledger::web::routes().into_iter().map(|route| route.path).filter(|path| !path.contains('{')) {
        site.get(&format!("{path}?cluster=*&team=research")).await.ok();
    }
}

#[tokio::test]
async fn search_and_a_key_look_everywhere() {
    let ledger = three_clusters().await;
    let found = ledger.site().get("/search?q=notebook").await.ok().attributes("#results a", "href");
    assert!(
        ["west", "yonder"]
            .iter()
            .all(|name| found.contains(&format!("/workloads/lab/Deployment/notebook?cluster={name}"))),
        "{found:?}"
    );
    let key = ledger.rows("findings?cluster=yonder").await[0]["key"].as_str().unwrap().to_owned();
    assert_eq!(ledger.site().get(&format!("/findings/{key}")).await.ok().text(".cluster summary"), "yonder");
}

#[tokio::test]
async fn pages_of_all_clusters_hold_the_rows_of_the_report_in_its_order() {
    let ledger = Ledger::new().await;
    for (name, workloads) in [("east", 0..40), ("north", 0..0), ("south", 35..36), ("west", 20..50)] {
        let apps: Vec<_> =
            workloads.flat_map(|number| of_team(&format!("t{}", number % 3), "shop", &format!("w{number}"))).collect();
        let scan = snapshot(&rfc3339(clock::now()), &cluster(&[&apps, &careful("lab", "fine")]));
        podledger::ingest::ingest(&ledger.store, &ledger.config, Some(name), scan).await.unwrap();
    }
    for (sort, filter) in
        [("", ""), ("name", ""), ("-team", ""), ("-cluster", ""), ("cluster", "team=t1"), ("name", "q=w3")]
    {
        let rows = ledger.rows(&format!("findings?cluster=*&sort={sort}&{filter}")).await;
        for (index, expected) in rows.chunks(25).enumerate() {
            let filter = filter.replace("q=", "findings.q=");
            let address = format!("/findings?cluster=*&findings.sort={sort}&findings.page={}&{filter}", index + 1);
            let page = ledger.site().get(&address).await.ok();
            let links = page.attributes("#table-findings a[href^='/findings/']", "href");
            let keys: Vec<_> = links.iter().filter_map(|link| link.split(['/', '?']).nth(2)).collect();
            assert_eq!(keys, Vec::from_iter(expected.iter().filter_map(|row| row["key"].as_str())), "{address}");
            assert_eq!(page.attributes("#table-findings", "data-total"), [rows.len().to_string()]);
        }
        assert!(rows.len() > 20, "{sort} {filter}");
    }
}

pub fn in_order<'a>(rows: &'a [Value], column: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[column].as_str().unwrap()).collect()
}

/// The cluster of each row.
pub fn clusters_shown(page: &Reply, table: &str) -> Vec<String> {
    page.texts(&format!("#table-{table} tbody tr > td:first-child"))
}

#[tokio::test]
async fn with_more_clusters_than_rows_a_page_still_holds_the_first_of_all() {
    let ledger = Ledger::new().await;
    for cluster_number in 0..52 {
        let name = |number: usize| format!("w{:03}", (number * 37 + cluster_number * 11) % (100 + cluster_number));
        let apps: Vec<_> = (0..12).flat_map(|number| of_team("t", "shop", &name(number))).collect();
        let scan = snapshot(&rfc3339(clock::now()), &cluster(&[&apps]));
        let name = format!("c{cluster_number:02}");
        podledger::ingest::ingest(&ledger.store, &ledger.config, Some(&name), scan).await.unwrap();
    }
    for (table, filter) in [("findings", ""), ("sizing", "lifetime=long-running")] {
        for sort in ["", "name", "-name", "-cluster"] {
            let rows = ledger.rows(&format!("{table}?cluster=*&sort={sort}&{filter}")).await;
            for (number, wanted) in (1..=2).zip(rows.chunks(25)) {
                let address = format!("/{table}?cluster=*&{table}.sort={sort}&{table}.page={number}");
                let page = ledger.site().get(&address).await.ok();
                assert_eq!(clusters_shown(&page, table), in_order(wanted, "cluster"), "{address}");
                assert_eq!(page.attributes(&format!("#table-{table}"), "data-total"), [rows.len().to_string()]);
            }
        }
    }
}
