//! `podledger check`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::{ClusterArg, DEFAULT_DB, source::ServerArgs};
use crate::{
    check::{
        self, Outcome,
        baseline::Baseline,
        ci::{self, Annotation},
        fields::Locator,
        output,
    },
    clock,
    collect::{
        files,
        manifests::{self, Location, Manifests},
    },
    config::Config,
    model::{Object, Severity, text},
    questions::{About, Manifest, Question},
};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests: files, folders, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The database with the cluster to judge against [default: podledger.db if it exists, else none]
    #[arg(id = "path", long = "db", env = "PODLEDGER_DB", value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    cluster: ClusterArg,
    /// The namespace of objects that name none [default: default]
    #[arg(short, long, env = "PODLEDGER_NAMESPACE")]
    namespace: Option<String>,
    /// Exit with 1 if a finding is at least this severe
    #[arg(long, env = "PODLEDGER_FAIL_ON", value_name = "SEVERITY", default_value = "warning", value_parser = severities())]
    fail_on: Severity,
    #[arg(long, env = "PODLEDGER_CHECK_FORMAT", default_value = "text")]
    format: Format,
    /// Leave out the files and folders that match, such as vendor or '*.test.yaml'
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Report only the findings that this file lacks, or has as milder
    #[arg(long, env = "PODLEDGER_BASELINE", value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write all present findings to this file, and let them pass
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// For code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A code quality report for GitLab
    Gitlab,
}

fn severities() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::VARIANTS).try_map(|name| name.parse::<Severity>())
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let baseline = args.baseline.as_deref().filter(|_| args.write_baseline.is_none()).map(read_baseline).transpose()?;
    let (namespace, exclude) = (args.namespace.clone(), args.exclude.clone());
    let options = manifests::Options { namespace, annotation_keys: config.teams.annotations.clone(), exclude };
    let mut manifests = manifests::read(&args.paths, &options)?;
    manifests.left_out.iter().for_each(super::tell);
    let mut outcome = judge(&args, std::mem::take(&mut manifests.objects), &config).await?;
    outcome.not_evaluated.iter().for_each(super::tell);
    if let Some(baseline) = baseline {
        baseline.apply(&mut outcome).iter().for_each(super::tell);
    }
    if let Some(path) = args.write_baseline.as_deref().filter(|_| manifests.malformed.is_empty()) {
        let baseline = Baseline::of(&outcome);
        super::write_file(path, baseline.to_json())?;
        super::tell(format!("Wrote {} to {}.", text::count(baseline.len(), "finding"), path.display()));
        baseline.apply(&mut outcome);
    }
    super::print(render(args.format, &outcome, &manifests))?;
    let malformed = manifests.malformed.iter().map(|(location, object)| format!("{location}: {object}"));
    ensure!(manifests.malformed.is_empty(), "cannot judge what is malformed: {}", text::list(malformed, 10));
    let fails = outcome.findings.iter().any(|(_, finding)| finding.severity >= args.fail_on);
    Ok(ExitCode::from(u8::from(fails)))
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let text = files::text::read_to_string(path, files::limits::OBJECT_BYTES).map_err(|error| error.to_string());
    let baseline = text.and_then(|text| Baseline::parse(&text));
    baseline.map_err(|problem| anyhow!("{}: {problem}; --write-baseline makes one", path.display()))
}

async fn judge(args: &Args, objects: Vec<(Location, Object)>, config: &Config) -> Result<Outcome> {
    // Naming a cluster asks for a database, so that its absence is an error and not a weaker check.
    let database = args.db.as_deref().unwrap_or(Path::new(DEFAULT_DB));
    if !(args.server.is_given() || args.db.is_some() || database.exists() || args.cluster.name.is_some()) {
        return Ok(check::run(objects, None, config, clock::now()));
    }
    if args.server.is_given() && !config.suppress.is_empty() {
        super::tell("The server's config applies, so the `suppress` entries of --config are not used.");
    }
    let question = Question::Check(objects.into_iter().filter_map(Manifest::new).collect());
    let answer = args.server.ask(database, config, About::cluster(args.cluster.name.clone()), question).await?;
    answer.outcome.context("the server's answer holds no verdict")
}

fn render(format: Format, outcome: &Outcome, manifests: &Manifests) -> String {
    let annotations = || {
        super::tell(output::summary(outcome));
        let mut locator = Locator::new(&manifests.built_from);
        let all = outcome
            .findings
            .iter()
            .map(|(object, finding)| Annotation { place: locator.field(object, finding), finding });
        // Overlays that share a base give the same finding at the same line.
        let mut seen = HashSet::new();
        all.filter(|Annotation { place, finding }| {
            seen.insert((place.to_string(), finding.key(""), finding.message.clone()))
        })
        .collect::<Vec<_>>()
    };
    match format {
        Format::Text => output::text(outcome),
        Format::Json => output::json(outcome),
        Format::Sarif => ci::sarif::log(&annotations(), &[&manifests.left_out[..], &outcome.not_evaluated].concat()),
        Format::Github => ci::github::commands(&annotations()),
        Format::Gitlab => ci::gitlab::report(&annotations()),
    }
}
