//! Work on a whole scan holds it in memory, so a server does one such job at a time.

use std::time::Duration;

use tokio::sync::Semaphore;

use super::StoreError;

static BUSY: Semaphore = Semaphore::const_new(1);

pub(crate) struct Turn {
    _permit: tokio::sync::SemaphorePermit<'static>,
}

impl Turn {
    pub async fn wait(patience: Duration) -> Result<Self, StoreError> {
        let permit = tokio::time::timeout(patience, BUSY.acquire()).await;
        permit.ok().and_then(Result::ok).map(|_permit| Self { _permit }).ok_or(StoreError::Busy)
    }
}

/// The scan's memory goes back to the system before the next job begins.
impl Drop for Turn {
    fn drop(&mut self) {
        mimalloc::collect(true);
    }
}
