//! podledger scans a Kubernetes cluster into SQLite and reports on it.
//! docs/architecture.md shows how these modules fit together.

pub mod analysis;
pub mod collect;
#[cfg(test)]
mod fixtures;
pub mod model;
pub mod push;
pub mod rules;
pub mod secret;
pub mod server;
