//! The forecast against the order in which the recorded kubelet really evicted.

use super::*;

#[tokio::test]
async fn the_forecast_is_the_order_in_which_the_kubelet_evicted() {
    let rows = scanned(&[3]).await.rows("eviction-order").await;
    let (ranked, exempt): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row["rank"].is_number());
    assert!(ranked.iter().zip(1..).all(|(row, rank)| row["rank"] == rank && row["estimated"] == false));
    assert_eq!(
        exempt.iter().map(|row| text(row, "name")).collect::<Vec<_>>(),
        ["node-proxy", "cluster-dns", "node-agent"]
    );

    let mut evictions = scanned(&[5]).await.rows("incidents?cause=evicted-memory").await;
    evictions.reverse();
    let forecast: Vec<&str> = ranked.iter().map(|row| text(row, "pod")).collect();
    let evicted: Vec<&str> =
        evictions.iter().map(|row| text(row, "pod")).filter(|pod| forecast.contains(pod)).collect();
    assert_eq!((forecast.len(), forecast), (12, evicted));
}

#[tokio::test]
async fn the_scores_are_those_that_the_kernel_had() {
    for (number, containers) in [(1, 5), (3, 14), (5, 13)] {
        let rows = scanned(&[number]).await.rows("eviction-order").await;
        let measured = std::fs::read_to_string(data(&format!("kubelet/t{number}/oom-score-adj.tsv"))).unwrap();
        let mut compared = 0;
        for cells in measured.lines().skip(2).map(|line| line.split('\t').collect::<Vec<_>>()) {
            let row = rows.iter().find(|row| format!("{}/{}", text(row, "namespace"), text(row, "pod")) == cells[0]);
            // `pricing` was resized in place, and keeps its old score until it restarts.
            if let Some(row) = row.filter(|row| row["pod"] != "pricing") {
                assert_eq!(row["oom_score_adj"][cells[1]].to_string(), cells[5], "t{number} {cells:?}");
                compared += 1;
            }
        }
        assert_eq!(compared, containers, "t{number}");
    }
}

#[tokio::test]
async fn without_usage_the_order_is_called_an_estimate_and_risk_is_not_judged() {
    let ledger = scanned(&[3]).await;
    assert_eq!(ledger.site().get("/eviction").await.ok().text(".estimate"), "");
    let risks = ledger.rows("findings?rule=eviction-risk").await;
    assert_eq!(risks.iter().map(|row| text(row, "name")).collect::<Vec<_>>(), ["payments"]);

    ledger.scan(&capture("t4")).await;
    let rows = ledger.rows("eviction-order").await;
    assert!(
        rows.iter().all(|row| row["memory_usage_bytes"].is_null()) && rows.iter().any(|row| row["estimated"] == true)
    );
    assert!(
        ledger
            .site()
            .get("/eviction")
            .await
            .ok()
            .text(".estimate")
            .contains("an estimate from requests, limits and priority")
    );
    assert_eq!(ledger.rows("findings?rule=eviction-risk").await.len(), 1, "it must not count as fixed");
}

#[tokio::test]
async fn a_queue_holds_the_newest_scan_alone() {
    let after_others = scanned(&[3, 5, 7, 1]).await;
    let alone = scanned(&[7]).await;
    for report in ["eviction-order", "node-memory"] {
        assert_eq!(after_others.rows(report).await, alone.rows(report).await);
    }
    alone.ingest(snapshot("2027-01-01T00:00:00Z", &[db_pod("a", 0, "64Mi")])).await;
    assert_eq!(alone.rows("eviction-order").await.len(), 1);
    let nodes = alone.rows("node-memory").await;
    assert_eq!((nodes.len(), &nodes[0]["limits_bytes"], &nodes[0]["used_bytes"]), (1, &json!(64 << 20), &Value::Null));
}

#[tokio::test]
async fn a_node_has_its_memory_summed() {
    let node = scanned(&[3]).await.rows("node-memory").await.remove(0);
    let mebibytes = |field: &str| node[field].as_i64().unwrap() >> 20;
    assert_eq!(node["allocatable_bytes"], 2_435_664_i64 << 10);
    assert_eq!((mebibytes("requested_bytes"), mebibytes("used_bytes")), (928, 564));
}

#[tokio::test]
async fn a_search_of_the_queues_finds_each_row_that_shows_the_words() {
    let ledger = Ledger::new().await;
    for name in ["t2", "t5"] {
        ledger.scan(&capture(name)).await;
        let all = ledger.rows("eviction-order").await;
        let shown = |row: &serde_json::Value| {
            let text = |column: &str| row[column].as_str().unwrap().to_lowercase();
            format!("{} {}/{} {} {}", text("node"), text("namespace"), text("pod"), text("reason"), text("qos_class"))
        };
        let last = shown(all.last().unwrap());
        let (node, pod) = (last.split(' ').next().unwrap(), last.split(' ').nth(1).unwrap());
        for words in [node, pod, &pod.to_uppercase(), "burst", &format!("{node}+request"), "nonesuch"] {
            let holds = |row: &&_| words.split('+').all(|word| shown(row).contains(&word.to_lowercase()));
            let expected: Vec<_> = all.iter().filter(holds).cloned().collect();
            assert_eq!(expected.is_empty(), words == "nonesuch", "{name}: {words}");
            assert_eq!(ledger.rows(&format!("eviction-order?q={words}")).await, expected, "{name}: {words}");
        }
    }
}
