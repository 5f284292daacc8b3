//! `podledger forget`.

use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::{DbArg, tell};
use crate::store::{Store, clusters, upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's name
    cluster: String,
    #[command(flatten)]
    db: DbArg,
    /// Confirm: only a backup brings it back
    #[arg(long)]
    yes: bool,
}

pub async fn run(Args { cluster, db, yes }: Args) -> Result<ExitCode> {
    let store = Store::open(&db.path).await?;
    let known = clusters::all(&mut *store.read().await?).await?;
    let id = clusters::choose(&known, Some(&cluster))?.id;
    ensure!(yes, "this deletes the whole history of `{cluster}`; confirm with --yes");
    upkeep::forget(&store, id).await?;
    store.close().await;
    tell(format!("Deleted all data of {cluster}."));
    Ok(ExitCode::SUCCESS)
}
