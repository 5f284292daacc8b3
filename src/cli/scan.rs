//! `podledger scan`: one snapshot, from a cluster or from dumps, delivered whole or not at all.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    destination::{Destination, DestinationArgs},
    live::LiveArgs,
    prometheus::PrometheusArgs,
    tell,
};
use crate::{
    clock,
    collect::{
        convert::ApiResource,
        dump,
        live::{self, PageRead, ScanOptions},
    },
    config::Config,
    ingest::{self, Receipt},
    model::{Snapshot, Time, text},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    destination: DestinationArgs,
    #[command(flatten)]
    live: LiveArgs,
    /// Read saved kubectl output, not a cluster: files, folders, or - for stdin; together they make one snapshot
    #[arg(long, env = "PODLEDGER_FROM", value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    /// When the snapshot was taken; else now, or a dump's newest timestamp
    #[arg(long, env = "PODLEDGER_AT", value_name = "RFC3339", value_parser = instant)]
    at: Option<Time>,
    /// Accept that the cluster under this name was rebuilt, and go on with its history
    #[arg(long, env = "PODLEDGER_REBUILT")]
    rebuilt: bool,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

fn instant(text: &str) -> Result<Time, &'static str> {
    chrono::DateTime::parse_from_rfc3339(text)
        .map(|time| time.to_utc())
        .map_err(|_| "give a time such as 2026-01-05T08:00:00Z")
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let destination = Destination::new(args.destination.clone(), config)?;
    let outcome = scan(&args, &destination).await;
    destination.close().await;
    outcome?.iter().for_each(tell);
    Ok(ExitCode::SUCCESS)
}

/// Returns what there is to say about it.
async fn scan(args: &Args, destination: &Destination) -> Result<Vec<String>> {
    args.at.map(|at| ingest::check_time(at, clock::now())).transpose()?;
    let prometheus = args.prometheus.source()?;
    let hints = destination.hints().await?;
    let (namespaces, annotation_keys) = (args.live.namespaces.clone(), hints.annotation_keys.clone());
    let (mut snapshot, bar) = if args.from.is_empty() {
        // Before the bar is drawn, since an exec plugin may prompt.
        let connection = args.live.connect().await?;
        let bar = progress_bar("Listing the cluster");
        let options = ScanOptions { namespaces, annotation_keys, compact: true, timeout: args.live.timeout };
        (live::scan(&connection, &options, &|page| advance(&bar, page)).await?, bar)
    } else {
        let bar = progress_bar("Reading the dump");
        (dump::read(&args.from, &dump::Options { at: args.at, namespaces, annotation_keys, compact: true })?, bar)
    };
    snapshot.header.taken_at = args.at.unwrap_or(snapshot.header.taken_at);
    snapshot.header.rebuilt = args.rebuilt;
    if let Some(prometheus) = prometheus {
        announce(&bar, "Reading Prometheus");
        prometheus.add_history(&mut snapshot, &hints).await;
    }
    announce(&bar, "Judging and storing");
    let left_out = snapshot.keep_inputs(&hints.inputs);
    let (contents, taken_at, mut unseen) =
        (contents(&snapshot), snapshot.header.taken_at, snapshot.header.coverage.sentences());
    if !left_out.is_empty() {
        let kinds = text::list(left_out, usize::MAX);
        unseen.push(format!("The server is too old to take {kinds}, so they were left out. Upgrade it."));
    }
    let receipt = destination.deliver(snapshot).await?;
    Ok(summary(&contents, taken_at, &receipt).into_iter().chain(unseen).collect())
}

fn contents(snapshot: &Snapshot) -> String {
    let pods = text::count(snapshot.pods.len(), "pod");
    if snapshot.nodes.is_empty() { pods } else { format!("{pods} and {}", text::count(snapshot.nodes.len(), "node")) }
}

fn summary(contents: &str, taken_at: Time, receipt: &Receipt) -> Vec<String> {
    let Receipt { cluster, is_current, critical, warning, info } = receipt;
    let mut lines = vec![format!("Scanned {contents} into the cluster `{cluster}`, as of {}.", text::minute(taken_at))];
    lines.push(if *is_current {
        format!("Open findings: {critical} critical, {warning} warning, {info} info.")
    } else {
        "A newer scan is stored already, so this one only adds to the history.".to_owned()
    });
    lines
}

/// Drawn only on a terminal, and erased when dropped.
fn progress_bar(step: &'static str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    announce(&bar, step);
    if !bar.is_hidden() {
        bar.enable_steady_tick(std::time::Duration::from_millis(120));
    }
    bar
}

fn announce(bar: &ProgressBar, step: &'static str) {
    bar.set_style(ProgressStyle::default_spinner());
    bar.set_message(step);
}

/// Pods are the bulk of any cluster, and the server says how many are left.
fn advance(bar: &ProgressBar, page: PageRead) {
    if page.resource != ApiResource::PODS {
        return;
    }
    if let Ok(style) = ProgressStyle::with_template("{spinner} {msg} [{bar:30}] {human_pos}/{human_len} pods") {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.set_length(bar.position() + (page.items as u64).saturating_add(page.remaining as u64));
    bar.inc(page.items as u64);
}
