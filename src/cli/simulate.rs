//! `podledger simulate`.

use std::process::ExitCode;

use anyhow::Result;

use super::{ClusterArg, DbArg, source::ServerArgs};
use crate::{
    config::Config,
    questions::{self, About, Simulation},
    report::format::Format,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Play `kubectl drain` on some nodes. Exits 1 if a workload is blocked or stranded
    Drain {
        #[command(flatten)]
        nodes: Nodes,
        /// Let each node return before the next goes, as in a rolling upgrade
        #[arg(long)]
        one_by_one: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Let some nodes stop answering. Exits 1 if a workload is stranded
    Outage {
        #[command(flatten)]
        nodes: Nodes,
        #[command(flatten)]
        common: Common,
    },
    /// Say how many nodes of each pool could go, and what keeps the rest
    Shrink {
        /// Remove only nodes with these labels, such as pool=general
        #[arg(short = 'l', long)]
        selector: Option<String>,
        /// Assume that every container has its advised requests
        #[arg(long)]
        with_advice: bool,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
#[group(required = true)]
struct Nodes {
    /// Nodes by name
    #[arg(value_name = "NODE")]
    names: Vec<String>,
    /// The nodes with these labels too, such as topology.kubernetes.io/zone=b
    #[arg(short = 'l', long)]
    selector: Option<String>,
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    db: DbArg,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    cluster: ClusterArg,
    #[arg(long, env = "PODLEDGER_FORMAT", default_value = "table")]
    format: Format,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let (simulation, Common { db, server, cluster, format }) = match args.question {
        Question::Drain { nodes: Nodes { names, selector }, one_by_one, common } => {
            (Simulation::Drain { nodes: names, selector, one_by_one }, common)
        }
        Question::Outage { nodes: Nodes { names, selector }, common } => {
            (Simulation::Outage { nodes: names, selector }, common)
        }
        Question::Shrink { selector, with_advice, common } => (Simulation::Shrink { selector, with_advice }, common),
    };
    let question = questions::Question::Simulate(simulation, format);
    let answer = server.ask(&db.path, &config, About::cluster(cluster.name), question).await?;
    super::print(answer.text)?;
    Ok(ExitCode::from(u8::from(answer.fails)))
}
