//! The sample cluster.

use crate::support::*;

#[tokio::test]
async fn the_demo_keeps_its_sample_out_of_a_real_database() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    podledger(["demo", "--listen", "127.0.0.1:0", "--db"]).arg(ledger.path()).finish().fails_with("a file of its own");
    assert_eq!(ledger.rows("scans").await.len(), 1);
}
