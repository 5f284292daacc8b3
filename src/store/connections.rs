//! An open database: its readers and its one writer.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use super::{Db, Result, Transaction, draft::Draft, sql::Sql, wal::Log};

/// Long enough to queue behind several ingests of the largest cluster.
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(300);
const READERS: u32 = 4;
const LONG_READERS: u32 = 2;
const LONG_READER_WAIT: Duration = Duration::from_secs(5);

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Store {
    readers: SqlitePool,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    reading: SqliteConnectOptions,
    long_readers: SqlitePool,
    /// One connection, so that this process's writers queue here and not in SQLite.
    writer: SqlitePool,
    /// The readers of every clone, which are closed together.
    all_readers: Mutex<Vec<SqlitePool>>,
    log: Log,
    /// The upgraded copy that is read in place of an older file.
    copy: Mutex<Option<Draft>>,
}

fn pool(options: SqliteConnectOptions, connections: u32, wait: Duration) -> SqlitePool {
    SqlitePoolOptions::new().max_connections(connections).acquire_timeout(wait).connect_lazy_with(options)
}

/// Gives back the pages that this connection has cached. The next write outdates them in any case.
pub(crate) async fn free_cache(db: &mut Db) -> Result<()> {
    Sql::new("PRAGMA shrink_memory", Vec::new()).execute(db).await.map(drop)
}

impl Store {
    /// `path` is the file as its user knows it, and `options` open it or its `copy`.
    pub(super) fn new(path: &Path, options: SqliteConnectOptions, copy: Option<Draft>) -> Self {
        let log = Log::new(options.clone());
        let writing = options.clone().pragma("cache_size", "-4000").pragma("journal_size_limit", Log::size_pragma());
        // Sorting the largest cluster's findings visits about 8 MB of pages, each many times.
        let reading = options.pragma("cache_size", "-8000").pragma("query_only", "true");
        // A read-only root may have no temporary folder for a sort to spill into.
        let sorts = if tempfile::tempfile().is_ok() { "file" } else { "memory" };
        let streaming = reading.clone().row_buffer_size(8).pragma("temp_store", sorts);
        let readers = pool(reading.clone(), READERS, LOCK_WAIT);
        let shared = Shared {
            path: path.to_owned(),
            reading,
            long_readers: pool(streaming, LONG_READERS, LONG_READER_WAIT),
            writer: pool(writing, 1, LOCK_WAIT),
            all_readers: Mutex::new(vec![readers.clone()]),
            log,
            copy: Mutex::new(copy),
        };
        Self { readers, shared: Arc::new(shared) }
    }

    /// The same database, with readers that no other clone can keep busy. If none of them is free within `wait`,
    /// [`Self::read`] gives [`super::Error::Busy`].
    pub fn with_own_readers(&self, connections: u32, wait: Duration) -> Self {
        let readers = pool(self.shared.reading.clone(), connections, wait);
        self.shared.all_readers.lock().unwrap_or_else(PoisonError::into_inner).push(readers.clone());
        Self { readers, shared: Arc::clone(&self.shared) }
    }

    pub fn path(&self) -> &Path {
        &self.shared.path
    }

    /// A view of the database that does not change while it is held. It never waits for a writer.
    pub async fn read(&self) -> Result<Transaction> {
        Ok(self.readers.begin().await?)
    }

    /// As [`Self::read`], for a result of any size: few rows are read ahead, and sorts spill to the disk. Only two
    /// run at once, and a third gets [`super::Error::Busy`] after a few seconds.
    pub async fn read_long(&self) -> Result<Transaction> {
        Ok(self.shared.long_readers.begin().await?)
    }

    /// Waits for other writers, in this process or another.
    pub async fn write(&self) -> Result<Transaction> {
        let Shared { writer, log, .. } = &*self.shared;
        if log.is_due() {
            // While this is held, no other writer of this process adds to the log.
            let _turn = writer.acquire().await?;
            log.empty().await?;
        }
        Ok(writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Folds the write-ahead log into the file, unless another process still has it open.
    pub async fn close(&self) {
        let shared = &self.shared;
        let readers = shared.all_readers.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for pool in readers.iter().chain([&shared.long_readers, &shared.writer]) {
            pool.close().await;
        }
        shared.copy.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
