//! The optional `--config` file. Its sections are declared here or in a layer below; docs/configuration.md lists them.

pub(crate) mod access;
pub(crate) mod alerts;
pub(crate) mod fix;
pub(crate) mod mail;
pub(crate) mod mailbox;
pub(crate) mod metrics;
pub(crate) mod schedule;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;

#[doc(hidden)]
pub use crate::model::duration::deserialize as duration;
use crate::{
    analysis::{ownership, placement, sizing, stability::eviction, teams},
    collect::files,
    model::{self, text},
    rules::suppression,
    store::upkeep,
};

/// A ConfigMap, where the file lives in a cluster, holds no more.
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where people reach the web report, base path included, with no slash at the end.
    pub public_url: Option<String>,
    /// A scan older than this is stale, and a longer pause between two is a gap.
    #[serde(deserialize_with = "model::duration::deserialize")]
    pub stale_after: Duration,
    pub teams: teams::Settings,
    pub suppress: Vec<suppression::Entry>,
    /// Sets of labels that group short-lived pods, tried before the built-in ones.
    pub one_off_labels: Vec<Vec<String>>,
    pub placement: placement::Settings,
    pub sizing: sizing::Settings,
    pub stability: eviction::Settings,
    pub mail: Option<mail::Settings>,
    pub alerts: alerts::Settings,
    pub metrics: metrics::Settings,
    pub retention: upkeep::Settings,
    pub access: access::Settings,
    pub fix: fix::Settings,
}

#[derive(Debug, thiserror::Error)]
#[error("config file {}: {problem}", path.display())]
pub struct Error {
    path: PathBuf,
    problem: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            public_url: None,
            stale_after: Duration::from_secs(3600),
            teams: Default::default(),
            suppress: Vec::new(),
            one_off_labels: Vec::new(),
            placement: Default::default(),
            sizing: Default::default(),
            stability: Default::default(),
            mail: None,
            alerts: Default::default(),
            metrics: Default::default(),
            retention: Default::default(),
            access: Default::default(),
            fix: Default::default(),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text = files::text::read_to_string(path, MAX_BYTES).map_err(|error| error.to_string());
        let loaded = text.and_then(|text| Self::parse(&text));
        loaded.map_err(|problem| Error { path: path.to_owned(), problem: text::printable(&problem).into_owned() })
    }

    /// Parses and validates YAML or JSON. The error names the key.
    pub fn parse(yaml: &str) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let documents: Vec<Value> =
            serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| error.to_string())?;
        let mut documents = documents.into_iter().filter(|document| !document.is_null());
        let Some(mut tree) = documents.next() else { return Ok(Self::default()) };
        if documents.next().is_some() {
            return Err("it holds several YAML documents; merge them into one".to_owned());
        }
        let Value::Object(sections) = &mut tree else {
            return Err("it must be a mapping with keys such as `teams`".to_owned());
        };
        // As in Compose files, such a key is a place to define anchors.
        sections.retain(|key, _| !key.starts_with("x-"));
        drop_nulls(&mut tree);
        let mut config: Self = serde_path_to_error::deserialize(tree).map_err(describe)?;
        config.public_url = config.public_url.as_deref().map(public_url).transpose()?;
        config.validate()?;
        Ok(config)
    }

    fn validate(&self) -> Result<(), String> {
        if !(60..=366 * 86_400).contains(&self.stale_after.as_secs()) {
            return Err("stale_after: it must be between 1m and 366d".to_owned());
        }
        within("teams", self.teams.validate())?;
        for (index, entry) in self.suppress.iter().enumerate() {
            within(&format!("suppress[{index}]"), entry.validate())?;
        }
        within("placement", self.placement.validate())?;
        within("sizing", self.sizing.validate())?;
        within("stability", self.stability.validate())?;
        // A mail section that only serves alerts needs no recipient of the weekly mail.
        let validate_mail =
            if self.alerts.sends_mail() { mail::Settings::validate_sender } else { mail::Settings::validate };
        within("mail", self.mail.as_ref().map_or(Ok(()), validate_mail))?;
        self.alerts.validate(self.mail.as_ref())?;
        within("metrics", self.metrics.validate())?;
        within("retention", self.retention.validate())?;
        within("fix", self.fix.validate())?;
        within("access", self.access.validate())
    }

    pub fn stale_after(&self) -> chrono::TimeDelta {
        chrono::TimeDelta::from_std(self.stale_after).unwrap_or(chrono::TimeDelta::MAX)
    }

    /// The configured sets, then the built-in ones.
    pub fn all_one_off_labels(&self) -> Vec<Vec<String>> {
        self.one_off_labels.iter().cloned().chain(ownership::default_one_off_labels()).collect()
    }
}

/// Puts the section before the key that a problem starts with.
fn within(section: &str, result: Result<(), impl std::fmt::Display>) -> Result<(), String> {
    let problem = match result {
        Ok(()) => return Ok(()),
        Err(problem) => problem.to_string(),
    };
    Err(if problem.contains(&format!("{section}.")) { problem } else { format!("{section}.{problem}") })
}

/// A key with nothing after it means the default.
fn drop_nulls(tree: &mut Value) {
    match tree {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn describe(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let (path, message) = (error.path(), error.inner().to_string());
    // serde words it as: unknown field `a`, expected one of `b`, `c`
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(typed) = quoted.next().filter(|_| message.starts_with("unknown field")) else {
        return format!("{path}: {message}");
    };
    let known: Vec<&str> = quoted.collect();
    match text::nearest(typed, known.iter().copied()) {
        Some(nearest) => format!("unknown key `{path}`; did you mean `{nearest}`?"),
        None => format!("unknown key `{path}`; the keys there are {}", text::list(known, usize::MAX)),
    }
}

fn public_url(text: &str) -> Result<String, String> {
    let usable =
        |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    let url = url::Url::parse(text).ok().filter(usable);
    let url = url.ok_or_else(|| format!("public_url: `{text}` is not a URL such as https://podledger.example.com"))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_files_and_sections_mean_the_defaults() {
        for yaml in
            ["", "# nothing\n", "---\n---\nteams:\nsuppress: null\n", "x-keys: &keys [team]\nteams: {labels: *keys}"]
        {
            assert_eq!(Config::parse(yaml).unwrap().teams.labels, ["team"], "{yaml}");
        }
    }

    #[test]
    fn each_mistake_is_named_by_its_key() {
        let cases = [
            ("teams: {lables: [a]}", "unknown key `teams.lables`; did you mean `labels`?"),
            ("publicUrl: x", "unknown key `publicUrl`; did you mean `public_url`?"),
            ("teams: {zzz: 1}", "the keys there are annotations, labels and namespaces"),
            ("teams: {labels: 3}", "teams.labels: invalid type"),
            ("stale_after: 5", "stale_after: 5 is not a length of time"),
            ("public_url: podledger.example.com", "public_url:"),
            ("suppress: [{namespace: a}]", "suppress[0].reason"),
            ("suppress: [{reason: a}]", "suppress[0].rule: give a rule"),
            ("suppress: [{namespace: a, reason: b, until: soon}]", "suppress[0].until"),
            ("- a", "must be a mapping"),
            ("teams: {}\n---\nteams: {}", "several YAML documents"),
        ];
        for (yaml, expected) in cases {
            let problem = Config::parse(yaml).unwrap_err();
            assert!(problem.contains(expected), "{yaml}: {problem}");
        }
    }

    #[test]
    fn utf16_and_a_byte_order_mark_read_as_plain_text() {
        let yaml = "\u{feff}public_url: https://example.com/ledger/\r\n";
        let utf16: Vec<u8> = yaml.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [yaml.as_bytes(), &utf16] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(Config::load(file.path()).unwrap().public_url.unwrap(), "https://example.com/ledger");
        }
    }
}
