//! Speed, memory and file size on `tests/tools/big-cluster` and on clusters of awkward shapes, each against its target.
//!
//! `benches/run` installs what this needs and starts it; docs/performance.md describes the parts.

mod dumps;
mod fleet;
mod history;
mod live;
mod objects;
mod process;
mod resilience;
mod server;
mod shapes;
mod storms;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};

/// The most pods that Kubernetes supports.
const FULL_SIZE: usize = 150_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Live,
    Dump,
    Pending,
    Rescan,
    Server,
    Month,
    Shapes,
    Stateful,
    GoneJobs,
    CrashLoop,
    Incidents,
    Export,
    Fleet,
    FleetPages,
    Resilience,
}

#[derive(Parser)]
struct Args {
    /// All, unless some are named
    parts: Vec<Part>,
    /// The size of the largest cluster; the smaller one is a tenth of it, and all other sizes are in proportion
    #[arg(long, default_value_t = FULL_SIZE)]
    pods: usize,
    /// Minutes between the scans of the simulated month
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..=1440))]
    every: u32,
    /// Where dumps are kept between runs, and the last run's databases
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/ledger"))]
    folder: PathBuf,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

pub struct Bench {
    pub folder: PathBuf,
    pub large: usize,
    pub small: usize,
    missed: usize,
}

impl Bench {
    /// Prints one row of the result table.
    pub fn judge(&mut self, what: &str, value: f64, unit: &str, at_most: f64) {
        let verdict = if value <= at_most { "met" } else { "MISSED" };
        self.missed += usize::from(value > at_most);
        println!("| {what} | {value:.2} {unit} | {at_most:.2} {unit} | {verdict} |");
    }

    /// A size that is meant for a full run, in proportion to `--pods`.
    pub fn scaled(&self, size: usize) -> usize {
        (size * self.large / FULL_SIZE).max(1)
    }

    /// The path for a new database.
    pub fn database(&self, name: &str) -> PathBuf {
        for ending in ["", "-wal", "-shm"] {
            _ = std::fs::remove_file(self.folder.join(format!("{name}.db{ending}")));
        }
        self.folder.join(format!("{name}.db"))
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let args = Args::parse();
    // `cargo test --all-targets` starts benchmarks too, without this flag.
    if !args.bench {
        return Ok(ExitCode::SUCCESS);
    }
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    std::fs::create_dir_all(&args.folder)?;
    let bench = &mut Bench { folder: args.folder, large: args.pods, small: args.pods / 10, missed: 0 };
    println!("| Measure | Result | At most | |\n|---|---|---|---|");
    for part in Part::value_variants().iter().filter(|part| args.parts.is_empty() || args.parts.contains(part)) {
        match part {
            Part::Live => live::run(bench)?,
            Part::Dump => dumps::against_python(bench)?,
            Part::Pending => dumps::with_pending_pods(bench)?,
            Part::Rescan => history::rescan(bench).await?,
            Part::Server => server::largest_cluster(bench).await?,
            Part::Month => history::month(bench, args.every).await?,
            Part::Shapes => shapes::placement(bench)?,
            Part::Stateful => shapes::stateful_memory(bench).await?,
            Part::GoneJobs => shapes::gone_jobs(bench)?,
            Part::CrashLoop => storms::crash_loop(bench)?,
            Part::Incidents => storms::many_incidents(bench).await?,
            Part::Export => storms::gated_export(bench).await?,
            Part::Fleet => fleet::run(bench).await?,
            Part::FleetPages => fleet::pages(bench).await?,
            Part::Resilience => resilience::run(bench).await?,
        }
    }
    Ok(ExitCode::from(u8::from(bench.missed > 0)))
}
