//! The `access` section of the config file.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
};

use ::http::HeaderName;
use ipnet::IpNet;
use serde::Deserialize;
use url::Url;

use crate::{push::http, secret};

/// As a group it stands for everyone who is let in, and as a team for all teams.
pub(crate) const ANY: &str = "*";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub mode: Option<Mode>,
    pub session_hours: NonZeroU16,
    pub oidc: OidcSettings,
    pub proxy: ProxySettings,
    /// Which groups see which teams. Without entries, everyone sees all.
    pub rights: Vec<Grant>,
    pub tokens: Vec<TokenSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        let session_hours = const { NonZeroU16::new(12).expect("not zero") };
        let (oidc, proxy, rights, tokens) = Default::default();
        Self { mode: None, session_hours, oidc, proxy, rights, tokens }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// One shared password, from PODLEDGER_PASSWORD or --password-file
    Password,
    /// OpenID Connect, as set under access.oidc in the config file
    Oidc,
    /// No login: only behind a proxy that authenticates
    None,
    /// A proxy signs people in and names them in headers, as set under access.proxy in the config file
    Proxy,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub groups: Vec<String>,
    pub teams: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    /// The addresses or networks from which the proxy connects. Anyone else could write its headers.
    pub from: Vec<String>,
    pub user_header: String,
    pub groups_header: String,
}

impl Default for ProxySettings {
    fn default() -> Self {
        Self { from: Vec::new(), user_header: "X-Forwarded-User".into(), groups_header: "X-Forwarded-Groups".into() }
    }
}

/// A bearer token for a script.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenSettings {
    /// Recorded as the author of what it triages.
    pub name: String,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub teams: Vec<String>,
    #[serde(default)]
    pub triage: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OidcSettings {
    pub issuer: String,
    pub client_id: String,
    pub allowed_groups: Vec<String>,
    pub allowed_domains: Vec<String>,
    pub groups_claim: String,
    /// Asked for besides `openid`. Some providers need `groups` here, and others refuse it.
    pub scopes: Vec<String>,
    pub ca_file: Option<PathBuf>,
}

impl Default for OidcSettings {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            client_id: String::new(),
            allowed_groups: Vec::new(),
            allowed_domains: Vec::new(),
            groups_claim: "groups".into(),
            scopes: vec!["email".into(), "profile".into()],
            ca_file: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(
        "{0} is not a loopback address, so choose who may read the report: set PODLEDGER_PASSWORD, or pass \
         `--access oidc`, or `--access none` behind a proxy that authenticates"
    )]
    NoMode(SocketAddr),
    #[error("the access mode is password, but neither PODLEDGER_PASSWORD nor --password-file is set")]
    NoPassword,
    #[error("{name} must have at least {least} characters; `openssl rand -hex 24` makes a good one")]
    TooShort { name: &'static str, least: usize },
    #[error("the access mode is oidc, but {0} is not set in the config file")]
    Missing(&'static str),
    #[error("access.oidc.issuer must be an https URL, or http on loopback, not {0:?}")]
    Issuer(String),
    #[error(
        "set access.oidc.allowed_groups or access.oidc.allowed_domains: without them, anyone with an account at \
         the provider could read the report"
    )]
    NobodyListed,
    #[error("access.oidc.ca_file")]
    Http(#[from] http::SetupError),
    /// A key below `access`, and what is wrong with it.
    #[error("access.{0}: {1}")]
    Invalid(String, String),
    #[error(transparent)]
    Secret(#[from] secret::Error),
}

impl Settings {
    /// What the config file alone can show; the server checks the rest as it starts.
    pub fn validate(&self) -> Result<(), SettingsError> {
        for (index, grant) in self.rights.iter().enumerate() {
            if grant.groups.is_empty() || grant.teams.is_empty() {
                return Err(invalid(format!("rights[{index}]"), "list at least one group and one team, or \"*\""));
            }
        }
        for (index, token) in self.tokens.iter().enumerate() {
            let problem = match token {
                _ if token.token_env.is_some() == token.token_file.is_some() => "give either token_env or token_file",
                _ if token.teams.is_empty() => "list at least one team, or \"*\"",
                _ if token.name.trim().is_empty() => "its name is empty",
                _ => continue,
            };
            return Err(invalid(format!("tokens[{index}]"), problem));
        }
        if self.mode == Some(Mode::Proxy) || !self.proxy.from.is_empty() {
            self.proxy.networks()?;
            self.proxy.headers()?;
        }
        if self.mode == Some(Mode::Oidc) { self.oidc_admitting_mapped_groups().check().map(drop) } else { Ok(()) }
    }

    /// A group that has rights need not be listed a second time to be let in.
    pub(crate) fn oidc_admitting_mapped_groups(&self) -> OidcSettings {
        let mut oidc = self.oidc.clone();
        oidc.allowed_groups
            .extend(self.rights.iter().flat_map(|grant| &grant.groups).filter(|name| *name != ANY).cloned());
        oidc
    }
}

pub(crate) fn invalid(key: impl Into<String>, problem: impl Into<String>) -> SettingsError {
    SettingsError::Invalid(key.into(), problem.into())
}

impl ProxySettings {
    pub(crate) fn networks(&self) -> Result<Vec<IpNet>, SettingsError> {
        if self.from.is_empty() {
            return Err(invalid("proxy.from", "list the addresses from which the proxy connects"));
        }
        let parse = |text: &String| {
            let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            network.map_err(|_| {
                invalid("proxy.from", format!("`{text}` is no address, nor a network such as 10.0.4.0/24"))
            })
        };
        self.from.iter().map(parse).collect()
    }

    /// That of the user, and that of the groups.
    pub(crate) fn headers(&self) -> Result<(HeaderName, HeaderName), SettingsError> {
        let parse =
            |key: &str, name: &str| name.parse().map_err(|_| invalid(key, format!("`{name}` is no header name")));
        Ok((parse("proxy.user_header", &self.user_header)?, parse("proxy.groups_header", &self.groups_header)?))
    }
}

impl OidcSettings {
    pub(crate) fn check(&self) -> Result<Url, SettingsError> {
        if self.issuer.is_empty() {
            return Err(SettingsError::Missing("access.oidc.issuer"));
        }
        if self.client_id.is_empty() {
            return Err(SettingsError::Missing("access.oidc.client_id"));
        }
        if self.allowed_groups.is_empty() && self.allowed_domains.is_empty() {
            return Err(SettingsError::NobodyListed);
        }
        let issuer = Url::parse(&self.issuer).ok().filter(http::is_private_channel);
        issuer.ok_or_else(|| SettingsError::Issuer(self.issuer.clone()))
    }
}
