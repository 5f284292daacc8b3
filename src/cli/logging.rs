//! Logs.

#[derive(clap::Args)]
#[group(id = "logging")]
pub struct Args {}

pub fn init(_: &Args) {}
