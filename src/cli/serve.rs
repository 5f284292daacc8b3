//! `podledger serve`.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow};
use tokio::net::TcpListener;
use url::Url;

use super::DbArg;
use crate::{
    alerts::{Channel, Dispatcher},
    config::Config,
    ingest,
    mail::Mailer,
    model::{Bytes, Quantity},
    push::Tokens,
    secret::Secret,
    server::{
        BasePath, Limits, Server,
        access::{Credentials, Gate, Mode, Site},
    },
    store::Store,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    db: DbArg,
    /// The address to listen on. Beyond loopback, an access mode must be chosen
    #[arg(long, env = "PODLEDGER_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// Serve below this path [default: the path of the config's public_url]
    #[arg(long, env = "PODLEDGER_BASE_PATH", value_name = "PATH")]
    base_path: Option<BasePath>,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessArgs,
    #[command(flatten, next_help_heading = "Pushes")]
    pushes: PushArgs,
}

#[derive(clap::Args)]
struct AccessArgs {
    /// Who may read the report
    #[arg(long, env = "PODLEDGER_ACCESS", value_name = "MODE")]
    access: Option<Mode>,
    /// Holds the password; or set PODLEDGER_PASSWORD
    #[arg(long, env = "PODLEDGER_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Holds the OpenID client's secret; or set PODLEDGER_OIDC_CLIENT_SECRET
    #[arg(long, env = "PODLEDGER_OIDC_CLIENT_SECRET_FILE", value_name = "FILE")]
    oidc_client_secret_file: Option<PathBuf>,
    /// Holds a token with which scripts read the report; or set PODLEDGER_READ_TOKEN
    #[arg(long, env = "PODLEDGER_READ_TOKEN_FILE", value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// Holds a token that opens /metrics alone; or set PODLEDGER_METRICS_TOKEN
    #[arg(long, env = "PODLEDGER_METRICS_TOKEN_FILE", value_name = "FILE")]
    metrics_token_file: Option<PathBuf>,
}

#[derive(clap::Args)]
struct PushArgs {
    /// Holds a line CLUSTER=TOKEN for each cluster that may push; or set PODLEDGER_PUSH_TOKENS
    #[arg(long, env = "PODLEDGER_PUSH_TOKENS_FILE", value_name = "FILE")]
    push_tokens_file: Option<PathBuf>,
    /// The largest push, as sent
    #[arg(long, env = "PODLEDGER_MAX_PUSH_SIZE", value_name = "SIZE", default_value = "256Mi", value_parser = size)]
    max_push_size: Bytes,
    /// The largest push, once decompressed
    #[arg(long, env = "PODLEDGER_MAX_SNAPSHOT_SIZE", value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    max_snapshot_size: Bytes,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    // All that can be refused comes first, so that a wrong start creates and migrates nothing.
    let site = site(args.listen, args.base_path, &config)?;
    let gate = Gate::new(&config.access, args.access.credentials()?, site)?;
    let tokens = args.pushes.tokens()?;
    let limits = Limits { compressed: args.pushes.max_push_size, decompressed: args.pushes.max_snapshot_size };
    let channels = Channel::all(&config)?;
    let (listener, stop) = (bind(args.listen).await?, stop_signal()?);
    let store = Store::create(&args.db.path).await?;
    let mailer = Mailer::new(&store, &config)?;
    // A server on loopback is opened where it listens.
    let local_url = format!("http://{}{}", listener.local_addr()?, gate.site().base.as_str());
    let links = config.public_url.clone().or(gate.site().is_loopback().then_some(local_url));
    let dispatcher = Dispatcher::start(&store, &config, channels, links).await?;
    let mut server = Server::new(store, config, gate).taking_pushes(tokens, limits);
    if let Some(mailer) = mailer {
        server = server.with_task(|stop| mailer.run(stop.cancelled_owned()));
    }
    if let Some(dispatcher) = dispatcher {
        server = server.with_task(|stop| dispatcher.run(stop));
    }
    server.run(listener, stop).await?;
    Ok(ExitCode::SUCCESS)
}

/// Serves made-up data, which needs no login on any address. Takes no push and sends no mail.
pub async fn serve_sample(store: Store, config: Config, listen: SocketAddr) -> Result<()> {
    let open = Credentials { mode: Some(Mode::None), ..Credentials::default() };
    let gate = Gate::new(&config.access, open, site(listen, None, &config)?)?.for_sample();
    Ok(Server::new(store, config, gate).run(bind(listen).await?, stop_signal()?).await?)
}

impl AccessArgs {
    fn credentials(&self) -> Result<Credentials> {
        Ok(Credentials {
            mode: self.access,
            password: Secret::load("PODLEDGER_PASSWORD", self.password_file.as_deref())?,
            oidc_client_secret: Secret::load("PODLEDGER_OIDC_CLIENT_SECRET", self.oidc_client_secret_file.as_deref())?,
            read_token: Secret::load("PODLEDGER_READ_TOKEN", self.read_token_file.as_deref())?,
            metrics_token: Secret::load("PODLEDGER_METRICS_TOKEN", self.metrics_token_file.as_deref())?,
        })
    }
}

impl PushArgs {
    fn tokens(&self) -> Result<Tokens> {
        let list = Secret::load("PODLEDGER_PUSH_TOKENS", self.push_tokens_file.as_deref())?;
        let tokens = Tokens::parse(list.as_ref().map_or("", Secret::expose))?;
        tokens.clusters().try_for_each(ingest::check_cluster_name)?;
        Ok(tokens)
    }
}

fn site(listen: SocketAddr, base: Option<BasePath>, config: &Config) -> Result<Site> {
    let public_url: Option<Url> = config.public_url.as_deref().map(str::parse).transpose().context("public_url")?;
    let public_path = public_url.as_ref().map(|url| url.path().parse::<BasePath>());
    let public_path = public_path.transpose().map_err(|problem| anyhow!("public_url: {problem}"))?;
    if let Some((base, _)) = base.as_ref().zip(public_path.as_ref()).filter(|(base, public)| base != public) {
        tracing::warn!("public_url does not end in the base path {}, so links in mail will miss", base.join("/"));
    }
    Ok(Site { listen, base: base.or(public_path).unwrap_or_default(), public_url })
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} (--listen chooses another)"))
}

/// Ends on SIGINT or SIGTERM. From this call on, neither kills the process.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// Also takes `8080` and `localhost:8080`, and `:8080` for every interface.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let short = |ip: Ipv4Addr, port: &str| port.parse::<u16>().map(|port| SocketAddr::from((ip, port))).ok();
    let address = match text.rsplit_once(':') {
        None => short(Ipv4Addr::LOCALHOST, text),
        Some(("localhost", port)) => short(Ipv4Addr::LOCALHOST, port),
        Some(("", port)) => short(Ipv4Addr::UNSPECIFIED, port),
        Some(_) => text.parse().ok(),
    };
    address.ok_or("expected an IP address and a port, such as 127.0.0.1:8080 or [::]:8080")
}

fn size(text: &str) -> Result<Bytes, &'static str> {
    let bytes = text.parse().ok().map(Quantity::bytes);
    // `256m` is a valid quantity, and less than one byte.
    bytes.filter(|bytes| *bytes >= Bytes(1024)).ok_or("expected a size of at least 1Ki, such as 256Mi or 2Gi")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_sizes_are_taken_as_people_write_them() {
        let parsed = ["80", "localhost:80", ":80", "[::1]:80"].map(|text| address(text).unwrap().to_string());
        assert_eq!(parsed, ["127.0.0.1:80", "127.0.0.1:80", "0.0.0.0:80", "[::1]:80"]);
        assert!(address("example.com:80").is_err() && address("127.0.0.1").is_err());
        assert_eq!(size("2Mi"), Ok(Bytes::mebibytes(2)));
        assert!(size("256m").is_err() && size("-1Gi").is_err());
    }
}
