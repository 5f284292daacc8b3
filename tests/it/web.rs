//! The pages and the API.

use crate::support::*;

#[tokio::test]
async fn smoke() {
    let ledger = Ledger::new().await;
    for name in ["t3", "t5", "t5", "t1", "t7"] {
        ledger.scan(&capture(name)).await;
    }
    for listing in podledger::report::listings() {
        ledger.rows(&format!("{}?q=a&severity=info&team=unowned&until=2026-12-25T03:04:00Z", listing.name)).await;
        println!("{} {:?}", listing.name, ledger.rows(listing.name).await.first().map(|row| row.to_string()));
    }
    assert!(ledger.site().get("/qos").await.ok().text("#table-qos").contains("shop"));
}
