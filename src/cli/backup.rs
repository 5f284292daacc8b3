//! `podledger backup`.

use std::{
    fs::File,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};

use super::{DbArg, tell};
use crate::{model::Bytes, store::upkeep};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the copy; - for stdout
    file: PathBuf,
    #[command(flatten)]
    db: DbArg,
    /// Replace FILE if it exists
    #[arg(long, env = "PODLEDGER_BACKUP_FORCE")]
    force: bool,
}

pub async fn run(Args { file, db, force }: Args) -> Result<ExitCode> {
    if file == Path::new("-") {
        return to_stdout(&db.path).await;
    }
    if let Ok(existing) = file.canonicalize() {
        ensure!(existing.is_file(), "{} is not a file; name one, or - for stdout", file.display());
        ensure!(db.path.canonicalize().ok() != Some(existing), "{} is the database itself", file.display());
        ensure!(force, "{} exists; choose another name, or replace it with --force", file.display());
    }
    upkeep::back_up(&db.path, &file).await?;
    tell(format!("Wrote {} ({}).", file.display(), Bytes::of_length(file.metadata()?.len())));
    Ok(ExitCode::SUCCESS)
}

async fn to_stdout(database: &Path) -> Result<ExitCode> {
    ensure!(
        !io::stdout().is_terminal(),
        "a backup is binary: redirect it to a file, and leave -t out of `kubectl exec`"
    );
    let folder = tempfile::tempdir().context("cannot make a temporary folder; TMPDIR says where")?;
    let copy = folder.path().join("backup.db");
    upkeep::back_up(database, &copy).await?;
    // Unlike a report, a backup whose reader stopped early has failed.
    let mut out = io::stdout().lock();
    io::copy(&mut File::open(copy)?, &mut out)
        .and_then(|_| io::Write::flush(&mut out))
        .context("cannot write to stdout")?;
    Ok(ExitCode::SUCCESS)
}
