//! Puts questions to a server, and fetches its reports.

use std::{io::Write, path::Path, time::Duration};

use reqwest::{RequestBuilder, Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use url::Url;

use super::{Answer, LARGEST_REQUEST_BYTES, PATH, Request};
use crate::{backoff::Backoff, model::Bytes, push::http, report::Params, secret::Secret};

const TIMEOUT: Duration = Duration::from_mins(30);
/// A server answers one question at a time, and many pipelines may start at once.
const PATIENCE_WHILE_BUSY: Duration = Duration::from_mins(3);

/// The body of an answer. Its one field tells it from whatever else may answer at that address.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub podledger_answer: Answer,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

pub struct Client {
    http: reqwest::Client,
    server: Url,
    token: Option<Secret>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--server needs a plain address, such as https://podledger.example.com: no user, query or other scheme")]
    Address,
    #[error("the read token holds a space or a character that is not ASCII; it must be the token alone")]
    Token,
    #[error(transparent)]
    Setup(#[from] http::SetupError),
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    /// In the server's own words, which are those of a local run.
    #[error("{0}")]
    Refused(String),
    #[error("the server answered {0}: {1}")]
    Foreign(StatusCode, &'static str),
    #[error("the manifests come to {0} without their env and args, and a server takes {1}; check fewer at once")]
    TooLarge(Bytes, Bytes),
    #[error("cannot write the report: {0}")]
    Output(std::io::Error),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let causes = http::causes(&error);
        let hint = if causes.contains("invalid peer certificate") { "; name its CA with --server-ca-file" } else { "" };
        Self::Unreachable(causes + hint)
    }
}

impl Client {
    pub fn new(address: &str, token: Option<Secret>, ca_file: Option<&Path>) -> Result<Self, Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        let server = Url::parse(address).ok().filter(is_plain).ok_or(Error::Address)?;
        if token.as_ref().is_some_and(|token| !token.expose().bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::Token);
        }
        Ok(Self { http: http::client(ca_file, TIMEOUT)?, server, token })
    }

    pub async fn ask(&self, request: &Request) -> Result<Answer, Error> {
        let body = serde_json::to_vec(request).map_err(|error| Error::Refused(error.to_string()))?;
        if body.len() > LARGEST_REQUEST_BYTES {
            return Err(Error::TooLarge(Bytes::of_length(body.len()), Bytes::of_length(LARGEST_REQUEST_BYTES)));
        }
        let post =
            || self.http.post(self.url(PATH)).header(header::CONTENT_TYPE, "application/json").body(body.clone());
        let answer = serde_json::from_slice::<Envelope>(&self.send(post).await?.bytes().await?);
        answer.map(|envelope| envelope.podledger_answer).map_err(|_| foreign(StatusCode::OK))
    }

    /// Writes the rows as they come.
    pub async fn export(&self, report: &str, params: &Params, out: &mut (dyn Write + Send)) -> Result<(), Error> {
        let url = format!("{}{}", self.url(&format!("/api/v1/{report}")), params.query());
        let mut response = self.send(|| self.http.get(&url)).await?;
        while let Some(chunk) = response.chunk().await? {
            out.write_all(&chunk).map_err(Error::Output)?;
        }
        out.flush().map_err(Error::Output)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.server.clone();
        url.set_path(&format!("{}{path}", self.server.path().trim_end_matches('/')));
        url
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, Error> {
        let (start, mut backoff) = (Instant::now(), Backoff::new(Duration::from_secs(1), Duration::from_secs(15)));
        loop {
            let signed = self.token.iter().fold(request(), |request, token| request.bearer_auth(token.expose()));
            let response = signed.send().await?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            match response.json::<Refusal>().await {
                Ok(_) if status == StatusCode::SERVICE_UNAVAILABLE && start.elapsed() < PATIENCE_WHILE_BUSY => {
                    sleep(backoff.pause()).await;
                }
                Ok(refusal) => return Err(Error::Refused(refusal.error)),
                Err(_) => return Err(foreign(status)),
            }
        }
    }
}

fn foreign(status: StatusCode) -> Error {
    let advice = match status.as_u16() {
        401 | 403 => "set PODLEDGER_READ_TOKEN or --read-token-file to a token that it knows",
        300..=399 => "no redirect is followed; give --server the final address, and let tokens pass any proxy's login",
        405 => "it is of a release that takes no questions; upgrade it",
        413 => "a proxy in front of it limits the size of requests; raise that limit",
        500.. => "it is down, or a proxy cannot reach it",
        _ => "that is not a podledger server; check the address and its base path",
    };
    Error::Foreign(status, advice)
}
