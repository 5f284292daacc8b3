//! podledger scans a Kubernetes cluster into SQLite and reports on it.
//! docs/architecture.md shows how these modules fit together.

#[cfg(test)]
mod fixtures;

mod alerts;
pub mod analysis;
mod backoff;
pub mod check;
pub mod cli;
pub mod clock;
pub mod codec;
pub mod collect;
pub mod config;
pub mod demo;
pub mod doctor;
mod fix;
pub mod ingest;
pub mod mail;
pub mod model;
pub mod push;
mod questions;
pub mod report;
pub mod rules;
pub mod secret;
pub mod server;
pub mod store;
pub mod web;
