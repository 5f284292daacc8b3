//! Extreme and misplaced values go through the whole product without a panic or an error page.

use podledger::{collect::dump, ingest};
use serde_json::Value;

use super::crawl;
use crate::{
    scan::{
        fuzz::{rounds, spoil},
        list, recorded,
    },
    support::Ledger,
};

#[tokio::test]
async fn a_cluster_of_spoiled_objects_is_stored_and_shown() {
    let items_of = |name| serde_json::from_str::<Value>(&recorded(name)).unwrap()["items"].as_array().unwrap().clone();
    let mut clean = items_of("t5/cluster.json.gz");
    clean.extend(items_of("t5/pod-metrics.json").into_iter().map(|mut usage| {
        usage["kind"] = "PodMetrics".into();
        usage
    }));
    for seed in rounds(2) {
        let (rng, ledger) = (&mut fastrand::Rng::with_seed(seed), Ledger::new().await);
        for at in ["2026-12-25T03:05:00Z", "2026-12-25T03:10:00Z", "2026-12-26T03:10:00Z"] {
            let mut items = clean.clone();
            items.iter_mut().for_each(|item| (0..rng.usize(..4)).for_each(|_| spoil(rng, item)));
            let options = dump::Options { at: at.parse().ok(), ..dump::Options::default() };
            let snapshot = dump::read_bytes(list(items).to_string().as_bytes(), &options).unwrap();
            let stored = ingest::ingest(&ledger.store, &ledger.config, None, snapshot).await;
            assert!(stored.is_ok(), "seed {seed}: {stored:?}");
        }
        println!("seed {seed}");
        assert!(crawl(&ledger.site(), 80).await.len() > 20);
    }
}
