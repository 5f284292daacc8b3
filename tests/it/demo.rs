//! The sample cluster.

use std::collections::BTreeSet;

use podledger::{demo, mail::Issue, model::incident::Cause, rules};
use serde_json::Value;
use strum::VariantNames;

use crate::support::*;

fn column(rows: &[Value], name: &str) -> BTreeSet<String> {
    rows.iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
}

fn set<'a>(names: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    names.into_iter().map(str::to_owned).collect()
}

/// One test, as the ingest takes a while.
#[tokio::test]
async fn the_sample_shows_everything_and_tells_its_stories() {
    let ledger = Ledger { config: demo::config(), ..Ledger::new().await };
    let now = "2026-03-04T17:43:21Z".parse().unwrap();
    demo::fill(&ledger.store, now).await.unwrap();

    let findings = ledger.rows("findings").await;
    // No cluster can hold what its API server refuses, so only `check` reports that rule.
    let possible = rules::all().map(|rule| rule.id).filter(|id| *id != "invalid-placement-rule");
    assert_eq!(column(&findings, "rule"), set(possible));
    assert_eq!(column(&ledger.rows("incidents").await, "cause"), set(Cause::VARIANTS.iter().copied()));
    assert_eq!(column(&findings, "team"), set(["data", "discovery", "payments", "platform", "storefront", "unowned"]));
    assert_eq!(column(&ledger.rows("changes?since=7d").await, "change"), set(["fixed", "new", "returned"]));
    assert_eq!(column(&ledger.rows("suppressed").await, "name"), set(["prometheus", "wiki"]));

    let rules_of = async |name: &str| column(&ledger.rows(&format!("findings?name={name}")).await, "rule");
    assert!(rules_of("checkout").await.contains("repeated-oom"));
    assert_eq!(rules_of("ledger-api").await, set(["rollout-deadlock"]));
    assert_eq!(rules_of("frontend").await, set([]));

    let mut db = ledger.store.read().await.unwrap();
    let mail = Issue::new(&ledger.config, None).render(&mut db, now).await.unwrap();
    assert!(mail.subject.contains("sample data") && !mail.subject.contains("missing"), "{}", mail.subject);
    assert!(
        mail.text.contains("HIT HARDEST\n- shop/checkout") && mail.text.contains("checkout:2.14.0"),
        "{}",
        mail.text
    );
    assert!(mail.text.contains("takes 7 days.\n- payments: 11"), "{}", mail.text);
}

#[tokio::test]
async fn the_command_serves_the_sample_labelled_as_such_and_leaves_no_file() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let server = podledger(["demo", "--listen", &format!("127.0.0.1:{port}")]).env("TMPDIR", folder.path()).start();
    wait_for_port(port);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let page = client.get(format!("http://127.0.0.1:{port}/")).send().await.unwrap().text().await.unwrap();
    assert!(page.to_lowercase().contains("sample data") && page.contains("checkout"), "{page}");
    assert_eq!(server.terminate(), Some(0));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn the_sample_is_kept_out_of_a_real_database() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    podledger(["demo", "--listen", "127.0.0.1:0", "--db"]).arg(ledger.path()).finish().fails_with("a file of its own");
    assert_eq!(ledger.rows("scans").await.len(), 1);
}
