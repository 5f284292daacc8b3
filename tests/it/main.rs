//! Tests that need nothing installed: the binary, the router and SQLite, on recorded clusters.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod architecture;

mod alerts;

mod availability;

mod check;

mod demo;

mod mail;

mod faults;

mod gate;

mod findings;

mod fixes;

mod objects;

mod operations;

mod placement;

mod reference;

mod release;

mod reports;

mod resilience;

mod scan;

mod sizing;

mod stability;

mod store;

mod triage;

mod web;
