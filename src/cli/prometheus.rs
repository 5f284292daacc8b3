//! The `--prometheus-*` options of `scan` and `doctor`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::{
    analysis::ownership,
    collect::prometheus::{self, Client, Credentials, Label},
    model::{ScanHints, Snapshot, Time},
    push,
    secret::Secret,
};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct PrometheusArgs {
    /// Read 14 days of usage, peaks and throttling from here; with any path prefix
    #[arg(long, env = "PODLEDGER_PROMETHEUS_URL", value_name = "URL", hide_env_values = true)]
    pub prometheus_url: Option<String>,
    /// A file with a bearer token; or set PODLEDGER_PROMETHEUS_TOKEN
    #[arg(long, env = "PODLEDGER_PROMETHEUS_TOKEN_FILE", value_name = "FILE")]
    prometheus_token_file: Option<PathBuf>,
    /// The user for basic auth
    #[arg(long, env = "PODLEDGER_PROMETHEUS_USER", value_name = "NAME")]
    prometheus_user: Option<String>,
    /// A file with that user's password; or set PODLEDGER_PROMETHEUS_PASSWORD
    #[arg(long, env = "PODLEDGER_PROMETHEUS_PASSWORD_FILE", value_name = "FILE")]
    prometheus_password_file: Option<PathBuf>,
    /// An extra header, such as 'X-Scope-OrgID: prod'; repeatable, or one a line
    #[arg(long, env = "PODLEDGER_PROMETHEUS_HEADER", value_name = "NAME: VALUE", hide_env_values = true)]
    prometheus_header: Vec<String>,
    /// A PEM file with the CA of its certificate
    #[arg(long, env = "PODLEDGER_PROMETHEUS_CA_FILE", value_name = "FILE")]
    prometheus_ca_file: Option<PathBuf>,
    /// The label that picks this cluster's series, such as cluster=prod; repeatable
    #[arg(long, env = "PODLEDGER_PROMETHEUS_CLUSTER_LABEL", value_name = "NAME=VALUE", value_delimiter = ',')]
    prometheus_cluster_label: Vec<Label>,
    /// How long one scan may read; the next goes on from there
    #[arg(long, env = "PODLEDGER_PROMETHEUS_TIMEOUT", value_name = "DURATION", default_value = "2m")]
    prometheus_timeout: humantime::Duration,
}

/// A Prometheus, ready to be asked.
pub struct Source {
    client: Client,
    labels: Vec<Label>,
    patience: Duration,
}

impl PrometheusArgs {
    /// `None` without a URL. It reads the secrets and the CA, so a slip in them shows before a scan starts.
    pub fn source(&self) -> Result<Option<Source>> {
        let Some(url) = self.prometheus_url.as_deref().filter(|url| !url.is_empty()) else { return Ok(None) };
        // The messages leave the URL out, since it may hold a password.
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.context("--prometheus-url must be a URL that starts with http:// or https://")?;
        let patience: Duration = self.prometheus_timeout.into();
        ensure!(
            !patience.is_zero() && patience.as_secs() <= 86_400,
            "--prometheus-timeout must be above zero and at most 24h"
        );
        // The deadline for all queries comes first, and has the better message.
        let http = push::http::client(self.prometheus_ca_file.as_deref(), patience + Duration::from_secs(1))?;
        let client = Client::new(http, url, self.credentials()?, self.headers()?);
        Ok(Some(Source { client, labels: self.prometheus_cluster_label.clone(), patience }))
    }

    fn credentials(&self) -> Result<Credentials> {
        let token = Secret::load("PODLEDGER_PROMETHEUS_TOKEN", self.prometheus_token_file.as_deref())?;
        let password = Secret::load("PODLEDGER_PROMETHEUS_PASSWORD", self.prometheus_password_file.as_deref())?;
        Ok(match (token, self.prometheus_user.clone(), password) {
            (None, None, None) => Credentials::None,
            (Some(token), None, None) => {
                ensure!(HeaderValue::from_str(token.expose()).is_ok(), "the Prometheus token must be one line");
                Credentials::Bearer(token)
            }
            (None, Some(user), password) => Credentials::Basic(user, password),
            (None, None, Some(_)) => bail!("a Prometheus password needs --prometheus-user"),
            (Some(_), ..) => bail!("give Prometheus either a bearer token or a user and password, not both"),
        })
    }

    fn headers(&self) -> Result<HeaderMap> {
        let parse = |line: &str| {
            let (name, value) = line.split_at(line.find([':', '='])?);
            let mut value = HeaderValue::from_str(value[1..].trim()).ok()?;
            value.set_sensitive(true);
            Some((name.trim().parse::<HeaderName>().ok()?, value))
        };
        let lines = self.prometheus_header.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
        lines.map(parse).collect::<Option<_>>().context("write --prometheus-header as 'Name: value'")
    }
}

impl Source {
    /// Adds the history that the database lacks, or a gap that says why not.
    pub async fn add_history(&self, snapshot: &mut Snapshot, hints: &ScanHints) {
        ownership::resolve(snapshot, &hints.one_off_labels);
        let (read, wanted) = (&hints.prometheus_namespaces, &snapshot.header.coverage.namespaces);
        let same_scope = read.is_empty() || (!wanted.is_empty() && wanted.iter().all(|name| read.contains(name)));
        let read_until = hints.prometheus_read_until.filter(|_| same_scope);
        prometheus::add_history(&self.client, &self.labels, read_until, self.patience, snapshot).await;
    }

    /// A sentence on what it holds.
    pub async fn probe(&self, now: Time) -> Result<String, prometheus::Error> {
        prometheus::probe(&self.client, &self.labels, now).await
    }
}
