//! The order in which pushes are ingested. Memory must not grow with the number of clusters, and the kills in a
//! watch batch must not wait behind the scans of a whole fleet.

use std::{
    fs::File,
    io::{self, Read, Seek},
    sync::Arc,
};

use flate2::read::GzDecoder;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::model::{Bytes, Origin};

/// This many small pushes of a lane run at once, so that two cores can judge while the disk takes a third.
const WIDTH: u32 = 3;
/// A push that is larger, as sent, has its lane to itself.
const SMALL: Bytes = Bytes(2 << 20);
/// A lane takes two pushes from each cluster of the largest fleet. Each holds a socket and a file while it waits.
const PLACES: usize = 2_000;
/// Enough for the first line of any watch batch.
const LONGEST_OPENING: u64 = 1 << 20;

#[derive(Default)]
pub struct Lanes {
    scans: Lane,
    watch_batches: Lane,
}

struct Lane {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

impl Default for Lane {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(PLACES)), turns: Arc::new(Semaphore::new(WIDTH as usize)) }
    }
}

/// The right to ingest, until it is dropped.
pub struct Turn {
    _permits: [OwnedSemaphorePermit; 2],
}

/// A push, waiting in a file.
pub struct Upload {
    pub file: File,
    size: Bytes,
    is_watch_batch: bool,
}

impl Upload {
    /// Reads the first line. One that cannot be read counts as a scan's, and is refused when its turn comes.
    pub fn examine(mut file: File) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Opening {
            header: Header,
        }
        #[derive(Deserialize)]
        struct Header {
            origin: Origin,
        }
        file.rewind()?;
        let text = io::BufReader::new(GzDecoder::new(&file).take(LONGEST_OPENING));
        let opening = Opening::deserialize(&mut serde_json::Deserializer::from_reader(text));
        let is_watch_batch = opening.is_ok_and(|opening| opening.header.origin == Origin::Watch);
        file.rewind()?;
        Ok(Self { size: Bytes::of_length(file.metadata()?.len()), file, is_watch_batch })
    }
}

impl Lanes {
    /// First come, first served. `None` at once if the lane is full.
    pub async fn turn(&self, upload: &Upload) -> Option<Turn> {
        let lane = if upload.is_watch_batch { &self.watch_batches } else { &self.scans };
        let place = lane.places.clone().try_acquire_owned().ok()?;
        let turn = lane.turns.clone().acquire_many_owned(if upload.size > SMALL { WIDTH } else { 1 }).await.ok()?;
        Some(Turn { _permits: [place, turn] })
    }

    /// Waits for the ingests in hand.
    pub async fn finish(&self) {
        for lane in [&self.scans, &self.watch_batches] {
            drop(lane.turns.acquire_many(WIDTH).await);
        }
    }
}
