//! `podledger explain`.

use std::process::ExitCode;

use anyhow::Result;

use super::{ClusterArg, DbArg, source::ServerArgs};
use crate::{
    config::Config,
    questions::{About, Question},
};

#[derive(clap::Args)]
pub struct Args {
    /// A pod or a workload, such as shop/checkout or shop/deployment/checkout
    #[arg(value_name = "NAMESPACE/[KIND/]NAME")]
    target: String,
    #[command(flatten)]
    db: DbArg,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    cluster: ClusterArg,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let (about, question) = (About::cluster(args.cluster.name), Question::Explain(args.target));
    super::print(args.server.ask(&args.db.path, &config, about, question).await?.text)?;
    Ok(ExitCode::SUCCESS)
}
