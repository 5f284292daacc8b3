//! `podledger doctor`.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: crate::config::Config) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built yet")
}
