//! `podledger report`.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::{ClusterArg, DbArg, source::ServerArgs};
use crate::{
    config::Config,
    model::Severity,
    questions::{
        self, About, Question, Request,
        client::{self, Client},
    },
    report::{
        self, ALL_CLUSTERS, Params, Reader, Store,
        format::Format,
        request,
        rows::{Listing, Selection},
        tables,
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// The report to print. Leave it out with `--out FILE.html` for the four main reports in one file
    #[arg(id = "report", value_name = "NAME", value_parser = names(), required_unless_present = "out")]
    name: Option<String>,
    #[command(flatten)]
    db: DbArg,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    cluster: ClusterArg,
    /// Rows of every cluster in the database, each with the field `cluster`
    #[arg(long, env = "PODLEDGER_ALL_CLUSTERS", requires = "report")]
    all_clusters: bool,
    /// Only this namespace
    #[arg(short, long, env = "PODLEDGER_NAMESPACE")]
    namespace: Option<String>,
    /// Only this team's workloads
    #[arg(long, env = "PODLEDGER_TEAM", value_name = "NAME")]
    team: Option<String>,
    /// Only findings at least this severe, and the workloads that have one
    #[arg(long, env = "PODLEDGER_SEVERITY", value_parser = PossibleValuesParser::new(<Severity as strum::VariantNames>::VARIANTS))]
    severity: Option<String>,
    /// The start of the period: a length before its end, or a date [default: 30d]
    #[arg(long, env = "PODLEDGER_SINCE", value_name = "30d|DATE")]
    since: Option<String>,
    /// The end of the period [default: the newest scan]
    #[arg(long, env = "PODLEDGER_UNTIL", value_name = "DATE")]
    until: Option<String>,
    /// Only rows with this value, such as rule=stranded
    #[arg(long = "where", value_name = "FIELD=VALUE", requires = "report")]
    facets: Vec<String>,
    /// The field to sort by; descending after a `-`
    #[arg(long, value_name = "FIELD", allow_hyphen_values = true, requires = "report")]
    sort: Option<String>,
    #[arg(long, env = "PODLEDGER_FORMAT", default_value = "table")]
    format: Format,
    /// Write to this file. One that ends in .html gets the four main reports
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn names() -> PossibleValuesParser {
    let described =
        |listing: &'static Listing| PossibleValue::new(listing.name).help(format!("a row per {}", listing.row));
    PossibleValuesParser::new(report::listings().map(described))
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let about = About {
        cluster: if args.all_clusters { Some(ALL_CLUSTERS.to_owned()) } else { args.cluster.name.clone() },
        team: args.team.clone(),
        namespace: args.namespace.clone(),
        severity: args.severity.clone(),
        since: args.since.clone(),
        until: args.until.clone(),
    };
    if let Some(path) = args.out.as_deref().filter(|path| is_html(path)) {
        super::write_file(path, args.server.ask(&args.db.path, &config, about, Question::Reports).await?.text)?;
        return Ok(ExitCode::SUCCESS);
    }
    let listing = args.name.as_deref().and_then(report::listing);
    let listing = listing.context("name a report, or give --out a file that ends in .html")?;
    if let Some(client) = args.server.client()? {
        return fetch(&args, &client, listing, about).await.map(|()| ExitCode::SUCCESS);
    }
    let store = Store::read_only(&args.db.path).await?;
    let printed = print(&args, &store, listing, &about, &config).await;
    store.close().await;
    printed.map(|()| ExitCode::SUCCESS)
}

async fn print(args: &Args, store: &Store, listing: &'static Listing, about: &About, config: &Config) -> Result<()> {
    let mut db = store.read_long().await?;
    let mut reader = Reader::unrestricted(&mut db);
    let choice = about.select(&mut reader, config).await?;
    let selection = selection(args, choice.columns_of(listing))?;
    tell_freshness(args.format, &questions::freshness(&choice));
    let mut out = BufWriter::with_capacity(1 << 16, open(args.out.as_deref())?);
    let written = reader.export(&choice, listing, &selection, args.format, &mut out).await;
    match written.and_then(|()| out.flush().map_err(request::Error::Output)) {
        Err(request::Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// The first question also shows that it is a podledger server that answers.
async fn fetch(args: &Args, client: &Client, listing: &'static Listing, about: About) -> Result<()> {
    let answer = client.ask(&Request { about: about.clone(), question: Question::Freshness }).await?;
    let About { cluster, team, namespace, severity, since, until } = about;
    let is_of_all = cluster.as_deref() == Some(ALL_CLUSTERS);
    let facets = selection(args, if is_of_all { tables::with_cluster(listing) } else { listing })?.facets;
    tell_freshness(args.format, &answer.notes);
    let scope = [
        ("cluster", cluster),
        ("team", team),
        ("namespace", namespace),
        ("severity", severity),
        ("since", since),
        ("until", until),
    ];
    let params = (scope.into_iter().chain([("sort", args.sort.clone()), ("format", Some(args.format.to_string()))]))
        .chain(facets.into_iter().map(|(column, value)| (request::parameter(column), Some(value))))
        .fold(Params::default(), |params, (name, value)| params.with(name, value));
    match client.export(listing.name, &params, &mut *open(args.out.as_deref())?).await {
        Err(client::Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn is_html(path: &Path) -> bool {
    path.extension().is_some_and(|name| name.eq_ignore_ascii_case("html") || name.eq_ignore_ascii_case("htm"))
}

fn selection(args: &Args, listing: &Listing) -> Result<Selection> {
    let sort = args.sort.as_deref().map(|field| request::sort(listing, field)).transpose()?;
    let mut selection = Selection { sort, ..Selection::default() };
    for facet in &args.facets {
        let (field, value) = facet.split_once('=').with_context(|| format!("--where {facet}: expected FIELD=VALUE"))?;
        selection.facets.push(request::facet_value(listing, field, value)?);
    }
    Ok(selection)
}

/// JSON and Markdown say this themselves.
fn tell_freshness(format: Format, notes: &[String]) {
    if matches!(format, Format::Table | Format::Csv) {
        notes.iter().for_each(super::tell);
    }
}

fn open(path: Option<&Path>) -> Result<Box<dyn Write + Send>> {
    let Some(path) = path else { return Ok(Box::new(io::stdout())) };
    // This refuses to overwrite a database. A pipe is none, and would take being opened twice for its end.
    if path.is_file() {
        super::write_file(path, [])?;
    }
    Ok(Box::new(File::create(path).with_context(|| format!("cannot write {}", path.display()))?))
}
