//! Ends snoozes on their date, also in a cluster from which no scan comes.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::{clock, ingest, store::Store};

const INTERVAL: Duration = Duration::from_secs(60);

pub(super) async fn end_when_due(store: Store, stop: CancellationToken) {
    loop {
        if let Err(error) = ingest::triage::end_due_snoozes(&store, clock::now()).await {
            tracing::warn!(%error, "cannot end the snoozes that are due");
        }
        if stop.run_until_cancelled(tokio::time::sleep(INTERVAL)).await.is_none() {
            return;
        }
    }
}
