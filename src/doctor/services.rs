//! The other ends of podledger's connections: its own server, Prometheus, the mail server, the OpenID provider and
//! the receivers of alerts.

use http::StatusCode;

use super::Check;
use crate::{
    alerts::{Channel, SettingError},
    collect::prometheus,
    config::{Config, alerts::Route},
    mail::{self, Failure, ProbeError},
    push,
    server::access::{self, Mode},
};

pub const SERVER: &str = "server";
pub const PROMETHEUS: &str = "prometheus";

pub async fn server(client: &push::Client) -> Check {
    let address = client.server();
    let error = match client.greet().await {
        Ok(push::Greeting { cluster, server_version, .. }) => {
            let finding = format!("{address} runs podledger {server_version}, and takes pushes for {cluster}");
            return match server_version == env!("CARGO_PKG_VERSION") {
                true => Check::ok(SERVER, finding),
                false => Check::warning(SERVER, finding, "Run one version everywhere. Upgrade the server first."),
            };
        }
        Err(error) => error,
    };
    let fix = match &error {
        push::Error::Answer { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. } => {
            "Make PODLEDGER_PUSH_TOKEN and --cluster match an entry of the server's PODLEDGER_PUSH_TOKENS."
        }
        push::Error::Untrusted(_) => "Give --push-ca-file, or the chart's value caCertificates.",
        error if error.is_transient() => "Check that the server is ready, and that no NetworkPolicy is in the way.",
        _ => "Give --push the address at which the report opens.",
    };
    Check::failed(SERVER, format!("{address}: {error}"), fix)
}

pub fn prometheus(probe: Result<String, prometheus::Error>) -> Check {
    use prometheus::Error::*;
    let error = match probe {
        Ok(finding) => return Check::ok(PROMETHEUS, finding),
        Err(error) => error,
    };
    let fix = match error {
        Refused(_) => "Set PODLEDGER_PROMETHEUS_TOKEN, or --prometheus-user and PODLEDGER_PROMETHEUS_PASSWORD.",
        NoSeries(_) | ManyClusters(_) => "Check its scrape jobs, and --prometheus-cluster-label.",
        Unreachable(_) | WrongPlace(_) | NotPrometheus => {
            "Give --prometheus-url the part before /api/v1, and --prometheus-ca-file for a private CA."
        }
        _ => "Check its load and its query limits, or raise --prometheus-timeout.",
    };
    Check::failed(PROMETHEUS, error, fix)
}

pub async fn smtp(settings: Option<&mail::Settings>) -> Check {
    let Some(settings) = settings else { return Check::skipped("smtp", "the config has no mail section") };
    match mail::probe(settings).await {
        Ok(finding) => Check::ok("smtp", finding),
        Err(error @ ProbeError::Setting(_)) => Check::failed("smtp", error, "Correct that key of the config file."),
        Err(ProbeError::Failed(Failure::Temporary(cause))) => {
            Check::warning("smtp", cause, "Greylisting passes by itself. If this lasts, ask who runs the mail server.")
        }
        Err(ProbeError::Failed(Failure::Refused(cause))) => {
            Check::failed("smtp", cause, "Check mail.from, the recipient's address and mail.smtp.ehlo_name.")
        }
        Err(error) => Check::failed(
            "smtp",
            error,
            "Check host, port, security and ca_file under mail.smtp, and its username with the password or oauth.",
        ),
    }
}

/// `None` unless the config signs in by OpenID Connect.
pub async fn openid(settings: &access::Settings) -> Option<Check> {
    let issuer = &settings.oidc.issuer;
    if issuer.is_empty() || settings.mode.is_some_and(|mode| mode != Mode::Oidc) {
        return None;
    }
    let fix = "Make access.oidc.issuer equal the issuer in the provider's /.well-known/openid-configuration.";
    Some(match access::probe_provider(&settings.oidc_admitting_mapped_groups()).await {
        Ok(()) => Check::ok("openid", format!("{issuer} publishes its endpoints and keys")),
        Err(cause) => Check::failed("openid", cause, fix),
    })
}

/// One for each route. None sends an alert.
pub(crate) async fn alert_routes(config: &Config) -> Vec<Check> {
    let check = async |(route, channel): (Route, Result<Channel, SettingError>)| {
        let channel = match channel {
            Ok(channel) => channel,
            Err(error) => return Check::failed("alerts", error, "Correct that key, or what it names."),
        };
        match channel.probe().await {
            None => Check::ok("alerts", format!("{}: goes through the mail server above", route.name)),
            Some(Ok(finding)) => Check::ok("alerts", format!("{}: {finding}", route.name)),
            Some(Err(cause)) => {
                let fix = format!("Check the address in {}, and that this pod may reach it.", channel.address_source());
                Check::failed("alerts", format!("{} ({}): {cause}", route.name, route.key), fix)
            }
        }
    };
    futures::future::join_all(Channel::each(config).into_iter().map(check)).await
}
