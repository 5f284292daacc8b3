//! `podledger restore`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};

use super::{DbArg, tell};
use crate::{clock, collect::files::text, store::upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// What `podledger backup` wrote, gzipped or not; - for stdin
    file: PathBuf,
    #[command(flatten)]
    db: DbArg,
}

pub async fn run(Args { file, db }: Args) -> Result<ExitCode> {
    let backup = text::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let restored = upkeep::restore(backup, &db.path, clock::now()).await?;
    tell(format!("Restored {}.", db.path.display()));
    if let Some(previous) = restored.previous {
        tell(format!("The database that was there is now {}.", previous.display()));
    }
    Ok(ExitCode::SUCCESS)
}
