//! The SQLite database: all SQL is under this module.
//!
//! Functions take a [`Db`], which is always inside a transaction: an ingest is stored wholly or
//! not at all, and a page never sees half of one.
//!
//! Rows are written through a struct that `table!` declares. Every other statement is a literal in an
//! [`sql::Sql`], and a test has SQLite check each of those against the migrations.

pub(crate) mod alerts;
pub mod availability;
pub mod clusters;
mod connections;
pub(crate) mod draft;
mod error;
pub mod finding_life;
pub mod findings;
pub(crate) mod fleet;
pub mod listing;
pub mod mail;
pub(crate) mod monitoring;
pub mod nodes;
mod open;
pub(crate) mod outbox;
pub mod placement;
pub mod pods;
pub mod qos;
pub mod qos_nodes;
pub(crate) mod query;
pub(crate) mod resilience;
pub mod revisions;
pub mod scans;
mod scope;
pub mod search;
pub(crate) mod sessions;
pub mod sizing;
pub mod sql;
pub mod stability;
pub mod states;
pub mod sums;
pub mod suppressions;
pub(crate) mod table;
pub(crate) mod timeline;
pub mod trends;
pub(crate) mod triage;
pub mod upkeep;
mod value;
mod wal;
pub mod workloads;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

pub use connections::Store;
pub(crate) use connections::free_cache;
pub use error::Error;
#[doc(hidden)]
pub use mail as digest;
pub use scope::Scope;
use sqlx::Sqlite;

pub type Db = sqlx::SqliteConnection;
/// Derefs to [`Db`]. Dropping it without `commit` rolls it back.
pub type Transaction = sqlx::Transaction<'static, Sqlite>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The name of a file beside a database, such as its `-wal`.
fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into()
}
