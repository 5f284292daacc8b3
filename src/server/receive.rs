//! The server's half of a push. An upload waits in a file for its turn, and is only then decoded and ingested.

use std::{fs::File, io, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::{FromRequestParts, Query, State},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use chrono::TimeDelta;
use futures::StreamExt;
use http::{HeaderValue, StatusCode, header, request::Parts};
use tokio::{
    io::AsyncWriteExt,
    task::JoinError,
    time::{Instant, timeout},
};

use super::{
    counters::Counters,
    lanes::{Lanes, Upload},
};
use crate::{
    clock, codec,
    ingest::{self, Receipt},
    model::{Bytes, Header, Origin, text},
    push::{self, Greeting, Refusal, Sender, Tokens, http::credential},
    store::{self, upkeep},
    web::AppState,
};

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub compressed: Bytes,
    pub decompressed: Bytes,
}

pub struct Receiver {
    pub app: AppState,
    pub tokens: Tokens,
    pub counters: Counters,
    limits: Limits,
    lanes: Lanes,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("this server takes no pushes; start it with PODLEDGER_PUSH_TOKENS=CLUSTER=TOKEN")]
    NoTokens,
    #[error("the push token is missing or wrong; it must be one of the server's PODLEDGER_PUSH_TOKENS")]
    Token,
    #[error("this token belongs to the cluster `{0}`; use that name for --cluster, or the other cluster's own token")]
    OtherCluster(String),
    #[error("the push is larger than the limit of {0}; the server's --max-push-size raises it")]
    TooLarge(Bytes),
    #[error("{0}; the server's --max-snapshot-size raises it")]
    TooLargeInside(codec::Error),
    #[error("too many pushes are waiting; try again later")]
    Overloaded,
    #[error("the upload stalled or broke off")]
    BrokeOff,
    #[error(transparent)]
    Unreadable(codec::Error),
    #[error("the scanner's clock is {} ahead of the server's; set them right", text::duration(*.0))]
    ClockAhead(TimeDelta),
    #[error("the server cannot hold the upload: {}", .0.kind())]
    Spool(#[from] io::Error),
    #[error(transparent)]
    Ingest(#[from] ingest::Error),
}

impl From<codec::Error> for Error {
    fn from(error: codec::Error) -> Self {
        if matches!(error, codec::Error::TooLarge(_)) { Self::TooLargeInside(error) } else { Self::Unreadable(error) }
    }
}

impl From<JoinError> for Error {
    fn from(error: JoinError) -> Self {
        Self::Ingest(error.into())
    }
}

impl Error {
    fn status(&self) -> StatusCode {
        match self {
            Self::NoTokens | Self::Token => StatusCode::UNAUTHORIZED,
            Self::OtherCluster(_) => StatusCode::FORBIDDEN,
            Self::TooLarge(_) | Self::TooLargeInside(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Overloaded | Self::Ingest(ingest::Error::Store(store::Error::Busy)) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::BrokeOff => StatusCode::REQUEST_TIMEOUT,
            Self::Unreadable(_) | Self::ClockAhead(_) | Self::Ingest(ingest::Error::Future { .. }) => {
                StatusCode::BAD_REQUEST
            }
            Self::Ingest(ingest::Error::OtherCluster { .. }) => StatusCode::CONFLICT,
            Self::Spool(_) | Self::Ingest(ingest::Error::Store(store::Error::DiskFull)) => {
                StatusCode::INSUFFICIENT_STORAGE
            }
            Self::Ingest(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

pub fn routes(receiver: Arc<Receiver>) -> Router {
    Router::new().route(push::HINTS, get(greet)).route(push::SNAPSHOTS, post(take)).with_state(receiver)
}

/// The cluster that a request's token belongs to. It is found from the head alone, before any of the body is read.
struct Pusher(String);

impl FromRequestParts<Arc<Receiver>> for Pusher {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, receiver: &Arc<Receiver>) -> Result<Self, Response> {
        let Some(cluster) = credential(&head.headers, "Bearer").and_then(|token| receiver.tokens.cluster_of(token))
        else {
            let has_tokens = receiver.tokens.clusters().next().is_some();
            return Err(receiver.refuse(None, &if has_tokens { Error::Token } else { Error::NoTokens }));
        };
        match Query::<Sender>::try_from_uri(&head.uri) {
            Ok(Query(sender)) if sender.cluster.as_deref().is_none_or(|named| named == cluster) => {
                Ok(Self(cluster.to_owned()))
            }
            _ => Err(receiver.refuse(Some(cluster), &Error::OtherCluster(cluster.to_owned()))),
        }
    }
}

async fn greet(State(receiver): State<Arc<Receiver>>, Pusher(cluster): Pusher) -> Response {
    match ingest::hints(Some(&receiver.app.store), &receiver.app.config, Some(&cluster)).await {
        Ok(hints) => {
            let (server_version, max_push_bytes) = (env!("CARGO_PKG_VERSION").to_owned(), receiver.limits.compressed);
            Json(Greeting { cluster, server_version, max_push_bytes, hints }).into_response()
        }
        Err(error) => receiver.refuse(Some(&cluster), &error.into()),
    }
}

async fn take(State(receiver): State<Arc<Receiver>>, Pusher(cluster): Pusher, body: Body) -> Response {
    let outcome = async {
        let upload = receiver.spool(body).await?;
        let turn = receiver.lanes.turn(&upload).await.ok_or(Error::Overloaded)?;
        let (receiver, cluster) = (receiver.clone(), cluster.clone());
        // A task of its own keeps the turn to the end, even if the sender hangs up.
        tokio::spawn(async move { (receiver.store(&cluster, upload.file).await, turn).0 }).await?
    };
    match outcome.await {
        Ok(receipt) => Json(receipt).into_response(),
        Err(error) => receiver.refuse(Some(&cluster), &error),
    }
}

impl Receiver {
    pub fn new(app: AppState, tokens: Tokens, limits: Limits) -> Self {
        Self { app, tokens, counters: Counters::default(), limits, lanes: Lanes::default() }
    }

    pub async fn finish(&self) {
        self.lanes.finish().await;
    }

    async fn spool(&self, body: Body) -> Result<Upload, Error> {
        let limit = self.limits.compressed;
        if Bytes::of_length(body.size_hint().lower()) > limit {
            return Err(Error::TooLarge(limit));
        }
        // The database's folder is the one place that is sure to be writable. The file has no name there.
        let database = std::path::absolute(self.app.store.path())?;
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(database.parent().unwrap_or(&database))?);
        let (mut chunks, mut size) = (body.into_data_stream(), Bytes(0));
        while let Some(chunk) = timeout(LONGEST_SILENCE, chunks.next()).await.map_err(|_| Error::BrokeOff)? {
            let chunk = chunk.map_err(|_| Error::BrokeOff)?;
            size += Bytes::of_length(chunk.len());
            if size > limit {
                return Err(Error::TooLarge(limit));
            }
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        let file = file.into_std().await;
        Ok(tokio::task::spawn_blocking(|| Upload::examine(file)).await??)
    }

    async fn store(&self, cluster: &str, upload: File) -> Result<Receipt, Error> {
        let (AppState { store, config, .. }, limit, start) = (&self.app, self.limits.decompressed, Instant::now());
        let snapshot = tokio::task::spawn_blocking(move || codec::read_compact(upload, limit)).await??;
        check_clock(&snapshot.header)?;
        let (origin, pods) = (snapshot.header.origin, snapshot.pods.len());
        let receipt = ingest::ingest(store, config, Some(cluster), snapshot).await?;
        self.counters.count_push(Some(cluster), StatusCode::OK);
        if receipt.is_current
            && let Err(error) = upkeep::prune(store, &config.retention, cluster, clock::now()).await
        {
            self.counters.retention_failures.inc();
            tracing::error!(cluster, %error, "cannot delete old data");
        }
        let milliseconds = start.elapsed().as_millis() as u64;
        match origin {
            Origin::Watch => tracing::debug!(cluster, pods, milliseconds, "stored a watch batch"),
            _ => tracing::info!(cluster, pods, is_newest = receipt.is_current, milliseconds, "stored a scan"),
        }
        Ok(receipt)
    }

    fn refuse(&self, cluster: Option<&str>, error: &Error) -> Response {
        let (status, reason) = (error.status(), error.to_string());
        self.counters.count_push(cluster, status);
        tracing::warn!(cluster, status = status.as_u16(), reason, "refused a push");
        let mut response = (status, Json(Refusal { podledger_error: reason })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("10"));
        }
        response
    }
}

/// A dump's time is its sender's choice, and any other is a reading of the sender's clock.
fn check_clock(header: &Header) -> Result<(), Error> {
    match (ingest::check_time(header.taken_at, clock::now()), header.origin) {
        (Err(ingest::Error::Future { lead, .. }), Origin::Live | Origin::Watch) => Err(Error::ClockAhead(lead)),
        (checked, _) => Ok(checked?),
    }
}
