//! `podledger demo`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};

use super::serve;
use crate::{
    clock,
    config::Config,
    demo,
    model::Origin,
    store::{Store, clusters},
};

#[derive(clap::Args)]
pub struct Args {
    /// The address to serve on
    #[arg(long, env = "PODLEDGER_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = serve::address)]
    listen: SocketAddr,
    /// Keep the sample in this database, to try other commands on it [default: a temporary file]
    #[arg(long, env = "PODLEDGER_DEMO_DB", value_name = "FILE")]
    db: Option<PathBuf>,
}

/// The sample has its own config, so that it can send no mail and looks the same everywhere.
pub async fn run(args: Args, _: Config) -> Result<ExitCode> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let path = args.db.unwrap_or_else(|| folder.path().join("sample.db"));
    let store = Store::create(&path).await?;
    let present = clusters::all(&mut *store.read().await?).await?;
    if let Some(real) = present.iter().find(|cluster| cluster.origin != Origin::Sample) {
        bail!("{} holds scans of the cluster `{}`; give the sample a file of its own", path.display(), real.name);
    }
    if present.is_empty() {
        super::tell("Ingesting two weeks of sample data...");
        // Caught, so that the temporary folder is removed.
        tokio::select! {
            filled = demo::fill(&store, clock::now()) => filled?,
            () = serve::stop_signal()? => bail!("stopped before the sample was complete"),
        }
    }
    serve::serve_sample(store, demo::config(), args.listen).await?;
    Ok(ExitCode::SUCCESS)
}
