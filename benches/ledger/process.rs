//! Runs programs, and takes their cost from the kernel's account of them.

use std::{
    ffi::OsStr,
    fmt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

pub const PODLEDGER: &str = env!("CARGO_BIN_EXE_podledger");

/// `wait4` has no safe binding in std, and the cluster generator needs Python anyway.
const MEASURE: &str = "
import os, subprocess, sys, time
start = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.monotonic() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status != 0)";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {:.2} s of CPU, {:.0} MiB", self.seconds, self.cpu_seconds, self.peak_mib)
    }
}

impl Cost {
    pub fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        runs[runs.len() / 2]
    }
}

/// A command whose cost [`measure`] can read.
pub fn metered(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("python3");
    command.args(["-c", MEASURE]).arg(program);
    command
}

pub fn measure(what: &str, metered: &mut Command) -> Result<Cost> {
    let figures = output(metered).with_context(|| what.to_owned())?;
    let figures: Vec<f64> = figures.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let cost = Cost { seconds: figures[0], cpu_seconds: figures[1], peak_mib: figures[2] };
    eprintln!("{what}: {cost}");
    Ok(cost)
}

pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let ended = command.output().with_context(|| format!("cannot start {name}"))?;
    ensure!(ended.status.success(), "{name} failed: {}", String::from_utf8_lossy(&ended.stderr));
    Ok(String::from_utf8(ended.stdout)?)
}

pub fn tool(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools").join(name)
}

/// Guards against timing a scan that read less than it should.
pub fn expect_pods(database: &Path, pods: usize) -> Result<()> {
    let report = output(Command::new(PODLEDGER).args(["report", "qos", "--format", "json", "--db"]).arg(database))?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let rows = report["rows"].as_array().into_iter().flatten();
    let counts = rows.flat_map(|row| ["guaranteed", "burstable", "best_effort"].map(|class| row[class].as_u64()));
    let stored: u64 = counts.flatten().sum();
    ensure!(stored == pods as u64, "{stored} pods were stored, not {pods}");
    Ok(())
}
