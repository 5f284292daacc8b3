//! `podledger fix`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};

use super::{ClusterArg, DbArg, source::ServerArgs};
use crate::{
    config::Config,
    fix::{self, pull_request},
    model::{proposal::Direction, text},
    questions::{About, Question},
    report::{proposals::Wanted, request},
    rules,
};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests, overlays and charts: files or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change the files. Without it, the diff is only printed
    #[arg(long)]
    write: bool,
    /// Write the text for a pull request to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    db: DbArg,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    cluster: ClusterArg,
    /// The namespace of objects that name none
    #[arg(short, long, env = "PODLEDGER_NAMESPACE", default_value = "default")]
    namespace: String,
    /// Leave out the files and folders that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The values files with which the local chart is installed, in Helm's order. The last is changed
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Only this team's workloads
    #[arg(long, env = "PODLEDGER_TEAM", value_name = "NAME", help_heading = "Filters")]
    team: Option<String>,
    /// Only the fixes of this rule's findings, and no other advice
    #[arg(long, value_name = "ID", help_heading = "Filters")]
    rule: Vec<String>,
    /// Only requests and limits that go up
    #[arg(long, conflicts_with = "cuts_only", help_heading = "Filters")]
    raises_only: bool,
    /// Only requests and limits that go down
    #[arg(long, help_heading = "Filters")]
    cuts_only: bool,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    ensure!(args.paths.iter().all(|path| path.as_os_str() != "-"), "`fix` changes files, so it cannot read stdin");
    let ids: Vec<_> = rules::all().map(|rule| rule.id).collect();
    let rules = args.rule.iter().map(|id| request::known("rule", id, &ids)).collect::<Result<_, _>>()?;
    let direction = args.raises_only.then_some(Direction::Raise).or(args.cuts_only.then_some(Direction::Cut));
    let about = About { team: args.team, ..About::cluster(args.cluster.name) };
    let answer =
        args.server.ask(&args.db.path, &config, about, Question::Proposals(Wanted { rules, direction })).await?;

    let options = fix::Options {
        namespace: args.namespace,
        exclude: args.exclude,
        values: args.values,
        mappings: &config.fix.helm,
    };
    let plan = fix::plan(&args.paths, &answer.proposals, &options)?;
    super::print(plan.files.diff())?;
    plan.notes.iter().flat_map(|note| note.lines()).for_each(super::tell);
    if let Some(path) = &args.summary {
        super::write_file(path, pull_request::text(&plan, &answer.notes, answer.prices.as_ref()))?;
    }
    if args.write {
        plan.files.write()?;
    }
    let (workloads, files) =
        (text::count(plan.workloads().len(), "workload"), text::count(plan.files.changed_count(), "file"));
    super::tell(match (plan.edits.is_empty(), args.write) {
        (true, _) => "No file needs a change that can be made here.".to_owned(),
        (false, true) => format!("Changed {workloads} in {files}."),
        (false, false) => format!("This would change {workloads} in {files}. Add --write to do so."),
    });
    Ok(ExitCode::SUCCESS)
}
