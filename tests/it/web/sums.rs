//! Pages count incidents by stored sums. Whatever is added, corrected or deleted, those must equal the rows.

use podledger::{
    model::Time,
    report::period::rfc3339,
    store::sql::{Sql, Value},
};

use crate::{objects::*, support::*};

const END: i64 = 1_767_600_000;

/// This many incidents of three workloads, scattered over the five days before [`END`].
pub async fn storm(incidents: i64) -> Ledger {
    let ledger = Ledger::new().await;
    let apps = [careful("shop", "web"), careful("shop", "cart"), careful("lab", "toy")].concat();
    ledger.ingest(snapshot(&time(END), &cluster(&[&apps]))).await;
    let evidence = "INSERT INTO dossiers (id, cluster_id, namespace, name, uid, sources_digest, sources_seen, first_seen, \
        last_seen, notable, dossier) VALUES (999, 1, 'shop', 'x', 'x', 0, 0, 0, 0, 1, '{}')";
    let add = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1) \
        INSERT INTO incidents (cluster_id, id, dossier_id, digest, workload_id, time, cause, count, pod, container, node, evidence) \
        SELECT 1, printf('%016x', n), 999, 0, w.id, ?2 - n * 7919 % 432000, \
            CASE n % 5 WHEN 0 THEN 'evicted-api' WHEN 1 THEN 'evicted-memory' ELSE 'oom-killed' END, 1, \
            w.name || '-p' || (n % 4), iif(n % 5 > 1, 'app', NULL), nullif('node' || (n % 7), 'node0'), '[]' \
        FROM numbers CROSS JOIN workloads w ON w.name = CASE n % 3 WHEN 0 THEN 'web' WHEN 1 THEN 'cart' ELSE 'toy' END";
    change(&ledger, evidence, Vec::new()).await;
    change(&ledger, add, vec![incidents.into(), END.into()]).await;
    ledger
}

async fn change(ledger: &Ledger, statement: &'static str, values: Vec<Value>) {
    let mut db = ledger.store.write().await.unwrap();
    assert!(Sql::new(statement, values).execute(&mut db).await.unwrap() > 0, "{statement}");
    db.commit().await.unwrap();
}

fn time(seconds: i64) -> String {
    rfc3339(Time::from_timestamp(seconds, 0).unwrap())
}

#[tokio::test]
async fn pages_agree_with_the_rows_for_any_period_and_search() {
    let ledger = storm(900).await;
    change(&ledger, "UPDATE incidents SET time = time - 5000, cause = 'probe-killed' WHERE rowid % 10 = 2", Vec::new())
        .await;
    change(&ledger, "DELETE FROM incidents WHERE rowid % 11 = 3", Vec::new()).await;
    let asked =
        [("", ""), ("namespace=shop", ""), ("", "web-p2"), ("", "NODE3+evicted"), ("", "lab/toy"), ("", "nonesuch")];
    for (since, until) in [(END - 500_000, END), (END - 300_123, END - 4_321), (END - 20_000, END - 9_000)] {
        for (filter, words) in asked {
            let scope = format!("since={}&until={}&{filter}", time(since), time(until));
            let rows = ledger.rows(&format!("incidents?{scope}&nature=unplanned&q={words}")).await;
            let page = ledger.site().get(&format!("/incidents?{scope}&incidents.q={words}")).await.ok();
            assert_eq!(page.attributes("#table-incidents", "data-total"), [rows.len().to_string()], "{}", page.address);
            let shown = page.attributes("#table-incidents td.time a", "href");
            assert_eq!(shown.len(), rows.len().min(25), "{}", page.address);
            assert!(
                shown.iter().zip(&rows).all(|(href, row)| href.contains(row["id"].as_str().unwrap())),
                "{}",
                page.address
            );
            if words.is_empty() {
                let kills = rows.iter().filter(|row| row["cause"] == "oom-killed").count();
                assert!(page.text(".headline").starts_with(&format!("At least {kills} OOM kills")), "{}", page.address);
                let newest = rows[0]["time"].as_str().unwrap()[..16].replace('T', " ");
                assert!(page.text("#worst-workloads").contains(&newest), "{}", page.address);
            }
        }
    }
}

#[tokio::test]
async fn sorted_pages_hold_the_rows_that_a_plain_sort_gives() {
    let ledger = storm(400).await;
    let vary = "UPDATE incidents SET count = 1 + rowid % 3, memory_limit_bytes = nullif(rowid % 13, 0) << 20";
    change(&ledger, vary, Vec::new()).await;
    let columns = ["cause", "count", "namespace", "name", "pod", "container", "node", "memory_limit_bytes"];
    for sort in columns.iter().flat_map(|column| [column.to_string(), format!("-{column}")]) {
        for scope in [format!("since={}", time(END - 500_000)), format!("since={}&namespace=shop", time(END - 300_123))]
        {
            let rows = ledger.rows(&format!("incidents?{scope}&nature=unplanned&sort={sort}")).await;
            for number in [1, 4, rows.len().div_ceil(25)] {
                let address = format!("/incidents?{scope}&incidents.sort={sort}&incidents.page={number}");
                let shown = ledger.site().get(&address).await.ok().attributes("#table-incidents td.time a", "href");
                let ids: Vec<_> = shown.iter().filter_map(|href| href.split(['/', '?']).nth(2)).collect();
                let expected = rows.iter().skip(25 * (number - 1)).take(25).filter_map(|row| row["id"].as_str());
                assert_eq!(ids, expected.collect::<Vec<_>>(), "{address}");
            }
        }
    }
}

#[tokio::test]
async fn a_spell_begins_with_the_first_incident_after_three_calm_days() {
    let ledger = storm(900).await;
    change(&ledger, "UPDATE incidents SET time = time - 400000 WHERE time < ?", vec![(END - 200_000).into()]).await;
    let rows =
        ledger.rows(&format!("incidents?name=toy&nature=unplanned&sort=time&since={}", time(END - 200_001))).await;
    let first = rows[0]["time"].as_str().unwrap()[..16].replace('T', " ");
    let onset = ledger.site().get("/workloads/lab/Deployment/toy").await.ok().text(".onset");
    assert!(onset.contains(&format!("since {first} UTC")), "{first}: {onset}");
}

#[tokio::test]
async fn a_storm_too_long_to_list_is_still_counted_on_the_timeline() {
    let ledger = storm(3500).await;
    let rows = ledger.rows("timeline?lane=incidents,drains").await;
    let listed: i64 = rows.iter().filter_map(|row| row["count"].as_i64()).sum();
    let rest = rows.iter().find(|row| row["event"] == "too-many").unwrap()["message"].as_str().unwrap();
    let counts = rest.split("list:").nth(1).unwrap().split(' ').filter_map(|word| word.parse::<i64>().ok());
    assert_eq!(listed + counts.sum::<i64>(), 3500, "{rest}");
}
