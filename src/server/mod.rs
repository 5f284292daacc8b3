//! The web report as a service: behind a login, with pushes, health checks, metrics and a graceful end.

pub mod access;
mod base_path;
mod counters;
mod health;
mod lanes;
mod metrics;
mod questions;
mod receive;
mod snoozes;
mod workload_series;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use access::{Gate, Mode};
use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
pub use base_path::BasePath;
use counters::Counters;
use futures::{FutureExt, future::BoxFuture};
pub use receive::Limits;
use receive::Receiver;
use tokio::{net::TcpListener, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    push::Tokens,
    store::Store,
    web::{self, AppState},
};

/// Kubernetes kills a pod 30 seconds after it asked it to stop.
const TIME_TO_FINISH: Duration = Duration::from_secs(25);

/// Pages, probes and scrapes each read through connections of their own, so that none can keep another waiting,
/// nor a push. Each gets this many, and answers 503 if none is free in this time.
const PAGE_READERS: (u32, Duration) = (4, Duration::from_secs(2));
const PROBE_READERS: (u32, Duration) = (1, Duration::from_secs(3));
const SCRAPE_READERS: (u32, Duration) = (2, Duration::from_secs(5));
/// The HTML file of `report` takes four at once.
const QUESTION_READERS: (u32, Duration) = (6, Duration::from_secs(5));

type Task = Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, ()> + Send>;

pub struct Server {
    app: AppState,
    gate: Arc<Gate>,
    tokens: Tokens,
    limits: Limits,
    tasks: Vec<Task>,
}

impl Server {
    pub fn new(store: Store, config: Config, gate: Gate) -> Self {
        let (base_path, can_sign_out) =
            (gate.site().base.as_str().to_owned(), matches!(gate.mode(), Mode::Password | Mode::Oidc));
        let app = AppState { base_path, can_sign_out, ..AppState::new(store, config) };
        Self { app, gate: Arc::new(gate), tokens: Tokens::default(), limits: Limits::default(), tasks: Vec::new() }
    }

    pub fn taking_pushes(self, tokens: Tokens, limits: Limits) -> Self {
        Self { tokens, limits, ..self }
    }

    /// Adds work that runs beside the requests. It is told when to stop, and is waited for.
    pub fn with_task<F>(mut self, task: impl FnOnce(CancellationToken) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.tasks.push(Box::new(|stop| task(stop).boxed()));
        self
    }

    /// Serves until `stop`, then finishes the requests, the ingest and the mail in hand.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        let Self { app, gate, tokens, limits, tasks } = self;
        gate.keep_sessions_in(&app.store).await.map_err(io::Error::other)?;
        let url = format!("http://{}{}", listener.local_addr()?, gate.site().base.join("/"));
        tracing::info!(access = %gate.mode(), pushing_clusters = tokens.clusters().count(), "serving the report at {url}");
        if gate.mode() == Mode::None && !gate.site().is_loopback() {
            tracing::warn!("there is no login: whoever reaches this address can read the report");
        }
        let receiver = Arc::new(Receiver::new(app.clone(), tokens, limits));
        let service = router(app.clone(), gate, receiver.clone()).into_make_service_with_connect_info::<SocketAddr>();
        let stopping = CancellationToken::new();
        let mut tasks: Vec<_> = tasks.into_iter().map(|task| tokio::spawn(task(stopping.clone()))).collect();
        tasks.push(tokio::spawn(snoozes::end_when_due(app.store.clone(), stopping.clone())));

        let finished = async {
            axum::serve(listener, service).with_graceful_shutdown(stopping.clone().cancelled_owned()).await?;
            receiver.finish().await;
            futures::future::join_all(tasks).await;
            app.store.close().await;
            Ok(())
        };
        let out_of_time = async {
            stop.await;
            tracing::info!("stopping");
            stopping.cancel();
            tokio::time::sleep(TIME_TO_FINISH).await;
            tracing::warn!("some requests did not finish in time");
            Ok(())
        };
        tokio::select! {
            outcome = finished => outcome,
            outcome = out_of_time => outcome,
        }
    }
}

/// The gate wraps the whole report, its fallback included, so a new page cannot be left open by mistake.
fn router(app: AppState, gate: Arc<Gate>, receiver: Arc<Receiver>) -> Router {
    let readers = |(connections, wait)| app.store.with_own_readers(connections, wait);
    let (health, counters) = (health::routes(readers(PROBE_READERS)), receiver.counters.clone());
    let pushing_clusters = receiver.tokens.clusters().map(str::to_owned).collect();
    let settings = app.config.metrics.clone();
    let source =
        metrics::Source { store: readers(SCRAPE_READERS), settings, counters: counters.clone(), pushing_clusters };
    let metrics = get(metrics::serve).with_state(Arc::new(source));
    let below_base = web::router(AppState { store: readers(PAGE_READERS), ..app.clone() })
        .merge(questions::routes(AppState { store: readers(QUESTION_READERS), ..app.clone() }))
        .layer(middleware::from_fn(access::refuse_foreign_forms))
        .layer(middleware::from_fn_with_state(gate.clone(), access::guard_report))
        .route("/metrics", metrics.layer(middleware::from_fn_with_state(gate.clone(), access::guard_metrics)))
        .merge(access::login_routes(gate.clone()))
        .merge(receive::routes(receiver))
        .merge(health.clone());
    // Probes need not know the base path.
    let at_root = Router::new()
        .fallback_service(below_base)
        .layer(middleware::from_fn_with_state(gate.site().base.clone(), base_path::strip))
        .merge(health);
    at_root
        .layer(middleware::from_fn_with_state(gate, access::check_host))
        .layer(middleware::from_fn_with_state(counters, record))
}

async fn record(State(counters): State<Counters>, request: Request, next: Next) -> Response {
    // Not the query, which holds the code of an OpenID sign-in.
    let (method, path, start) = (request.method().to_string(), request.uri().path().to_owned(), Instant::now());
    let response = next.run(request).await;
    counters.count_response(response.status());
    let (status, milliseconds) = (response.status().as_u16(), start.elapsed().as_millis() as u64);
    if response.status().is_server_error() {
        tracing::warn!(method, path, status, milliseconds, "request failed");
    } else {
        tracing::debug!(method, path, status, milliseconds, "request");
    }
    response
}
