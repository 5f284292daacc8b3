//! Scans a running cluster: paged lists over one connection, with bounded retries inside a deadline.

mod connection;
mod error;
mod list;
mod retry;
mod scan;

pub use connection::{ConnectError, ConnectOptions, Connection};
pub use error::ApiError;
pub use list::{ListRequest, Listed, PageRead};
pub use retry::Deadline;
pub use scan::{DEFAULT_TIMEOUT, ScanError, ScanOptions, scan};
