//! Gives `--version` the commit, and has a new migration embedded.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-env-changed=PODLEDGER_COMMIT");
    let stated = env::var("PODLEDGER_COMMIT").ok().filter(|commit| !commit.is_empty());
    let commit = stated.or_else(of_package).or_else(of_checkout).unwrap_or_else(|| "unknown".to_owned());
    let short: String = commit.chars().take(12).collect();
    println!("cargo::rustc-env=PODLEDGER_VERSION={} (commit {short})", env!("CARGO_PKG_VERSION"));
}

/// `cargo package` records the commit in this file.
fn of_package() -> Option<String> {
    let record = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(record.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn of_checkout() -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    // Without this check, a copy of the source inside another repository would get that one's commit.
    Path::new(".git").exists().then_some(())?;
    // This log grows with each commit and checkout.
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
    git(&["rev-parse", "HEAD"])
}
