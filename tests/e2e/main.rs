//! Tests against real programs. `tests/e2e/run` installs them and runs these.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod alerts;

mod availability;
mod browser;

#[allow(dead_code)]
mod control_plane;

mod fixes;

mod mail;

mod node;

mod operations;

mod placement;

mod resilience;

mod scan;

mod sizing;

mod stability;
