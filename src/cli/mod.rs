//! The command line. Data goes to stdout; logs, progress and errors go to stderr.

mod alerts;
pub mod backup;
pub mod check;
pub mod demo;
pub mod destination;
pub mod digest;
pub mod doctor;
pub mod explain;
mod fix;
pub mod forget;
pub mod live;
pub mod logging;
pub mod prometheus;
pub mod report;
pub mod restore;
pub mod scan;
pub mod serve;
mod simulate;
mod source;
pub mod watch;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{config::Config, model::text};

pub const DEFAULT_DB: &str = "podledger.db";
/// The exit code of every error. 1 is kept for a `check` or a `simulate` that found something.
pub const FAILED: u8 = 2;

/// Reports what Kubernetes will kill next, what died and why, what cannot be scheduled, and what to change
#[derive(Parser)]
#[command(name = "podledger", version = env!("PODLEDGER_VERSION"))]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A YAML file with teams, suppressions, thresholds, mail and access
    #[arg(long, global = true, env = "PODLEDGER_CONFIG", value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Global options")]
    logging: logging::Args,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, once")]
enum Command {
    /// Serve the report of a built-in sample cluster
    Demo(demo::Args),
    /// Take one snapshot of a cluster, or read one from dumps
    Scan(scan::Args),
    /// Follow pods and events, to catch the kills and evictions between scans
    Watch(watch::Args),
    /// Serve the web report, take pushes, and send alerts and the weekly mail
    Serve(serve::Args),
    /// Print one report, or write the four main ones to an HTML file
    Report(report::Args),
    /// Say where a pod or workload can be scheduled, and what stands in its way
    Explain(explain::Args),
    /// Judge manifests before they are applied
    Check(check::Args),
    /// Bring manifests, overlays and Helm values to the advice and to the fixes of findings
    Fix(fix::Args),
    /// Foretell what a drain or an outage would do, and which nodes can go
    Simulate(simulate::Args),
    /// Preview or send the weekly mail
    Digest(digest::Args),
    /// Try the routes of alerts
    Alerts(alerts::Args),
    /// Test each thing that podledger depends on, and say how to mend it
    Doctor(doctor::Args),
    /// Write a consistent copy of the database
    Backup(backup::Args),
    /// Replace the database with a backup
    Restore(restore::Args),
    /// Delete all data of a cluster that no longer exists
    Forget(forget::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: PathBuf },
}

/// The flag of the commands that need a database.
#[derive(Clone, Debug, clap::Args)]
pub struct DbArg {
    /// The SQLite database
    #[arg(long = "db", env = "PODLEDGER_DB", value_name = "FILE", default_value = DEFAULT_DB)]
    pub path: PathBuf,
}

#[derive(Clone, Debug, clap::Args)]
pub struct ClusterArg {
    /// The cluster's name in the database; needed only if it holds several
    #[arg(id = "cluster", long, env = "PODLEDGER_CLUSTER", value_name = "NAME")]
    pub name: Option<String>,
}

/// The binary calls this and not [`run`]: a future is compiled anew in each crate that polls it.
#[tokio::main]
pub async fn main() -> ExitCode {
    crate::collect::live::install_crypto_provider();
    run().await
}

pub async fn run() -> ExitCode {
    // kubectl runs a plug-in by this name, and its users should be shown the words that they type.
    let is_plugin = std::env::args_os().next().is_some_and(|path| Path::new(&path).ends_with("kubectl-podledger"));
    let name = if is_plugin { "kubectl podledger" } else { "podledger" };
    let cli = Cli::parse_from([name.into()].into_iter().chain(std::env::args_os().skip(1)));
    logging::init(&cli.logging);
    dispatch(cli).await.unwrap_or_else(|error| {
        match logging::is_json() {
            true => tracing::error!("{}", one_line(&error)),
            false => tell(format!("podledger: {}", one_line(&error))),
        }
        ExitCode::from(FAILED)
    })
}

async fn dispatch(cli: Cli) -> Result<ExitCode> {
    let config = cli.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    match cli.command {
        Command::Demo(args) => demo::run(args, config).await,
        Command::Scan(args) => scan::run(args, config).await,
        Command::Watch(args) => watch::run(args, config).await,
        Command::Serve(args) => serve::run(args, config).await,
        Command::Report(args) => report::run(args, config).await,
        Command::Explain(args) => explain::run(args, config).await,
        Command::Check(args) => check::run(args, config).await,
        Command::Fix(args) => fix::run(args, config).await,
        Command::Simulate(args) => simulate::run(args, config).await,
        Command::Digest(args) => digest::run(args, config).await,
        Command::Alerts(args) => alerts::run(args, config).await,
        Command::Doctor(args) => doctor::run(args, config).await,
        Command::Backup(args) => backup::run(args).await,
        Command::Restore(args) => restore::run(args).await,
        Command::Forget(args) => forget::run(args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "podledger", &mut script);
            print(&script).map(|()| ExitCode::SUCCESS)
        }
        Command::Man { folder } => {
            let written =
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            written.with_context(|| format!("cannot write into {}", folder.display())).map(|()| ExitCode::SUCCESS)
        }
    }
}

/// An error with its causes, leaving out those that its message quotes already.
fn one_line(error: &anyhow::Error) -> String {
    error.chain().map(ToString::to_string).fold(String::new(), |line, cause| match line.as_str() {
        "" => cause,
        _ if line.contains(&cause) => line,
        _ => format!("{line}: {cause}"),
    })
}

/// Writes data to stdout. A reader that stops early, as `head` does, is no error.
pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(data.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Writes a line for the person at the terminal to stderr.
pub fn tell(line: impl AsRef<str>) {
    match logging::is_json() {
        true => tracing::info!("{}", line.as_ref()),
        false => _ = writeln!(io::stderr(), "{}", text::printable(line.as_ref())),
    }
}

/// Writes an `--out` file, unless that would overwrite a database.
pub fn write_file(path: &Path, data: impl AsRef<[u8]>) -> Result<()> {
    let mut start = [0; 16];
    let is_database = path.is_file()
        && std::fs::File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut start)).is_ok()
        && start == *b"SQLite format 3\0";
    anyhow::ensure!(!is_database, "{} is a database; choose another file to write to", path.display());
    std::fs::write(path, data).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
