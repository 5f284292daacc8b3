//! The web report: server-rendered pages, and the JSON and CSV behind their tables.
//!
//! A handler takes a [`Visit`], loads what it shows, and renders a template inside the layout.

mod api;
mod assets;
pub mod cards;
mod cells;
pub mod charts;
mod decide;
mod download;
mod error;
mod error_page;
mod layout;
mod navigation;
pub mod pages;
pub mod standalone;
mod table;
mod triager;
mod visit;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    handler::Handler,
    middleware::{self, Next},
    response::Response,
    routing::{self, MethodRouter},
};
pub use error::{Error, Result};
use http::{HeaderValue, header};
pub use layout::Page;
pub use table::Table;
pub(crate) use triager::Triager;
pub use visit::Visit;

pub use crate::report::{Html, Link, Links, Params, filters};
use crate::{config::Config, report::Store};

/// Starts from nothing allowed. No script or style is inline, so escaping is not the only guard.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; frame-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const LARGEST_FORM_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct AppState {
    pub store: Store,
    pub config: Arc<Config>,
    /// What links start with: empty, or such as `/podledger`. The router itself knows no prefix.
    pub base_path: String,
    /// Whether to show a link to `/logout`.
    pub can_sign_out: bool,
}

impl AppState {
    pub fn new(store: Store, config: Config) -> Self {
        Self { store, config: Arc::new(config), base_path: String::new(), can_sign_out: false }
    }
}

impl Html {
    pub fn of(template: &impl askama::Template) -> Result<Self> {
        Ok(Self::rendered(template)?)
    }
}

pub struct Route {
    /// In axum's syntax: `/nodes/{name}`.
    pub path: &'static str,
    handler: MethodRouter<AppState>,
}

impl Route {
    pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, AppState>) -> Self {
        Self { path, handler: routing::get(handler) }
    }

    fn post<T: 'static>(path: &'static str, handler: impl Handler<T, AppState>) -> Self {
        Self { path, handler: routing::post(handler).layer(DefaultBodyLimit::max(LARGEST_FORM_BYTES)) }
    }
}

/// Every page, export and asset.
pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::get("/assets/{name}", assets::serve),
        Route::get("/api/v1/clusters", api::clusters),
        Route::get("/api/v1/{name}", api::listing),
    ];
    routes.extend(pages::routes());
    routes
}

/// Everything that writes. Each takes a POST.
pub fn actions() -> Vec<Route> {
    vec![
        Route::post("/findings", pages::triage::of_open_rows),
        Route::post("/findings/{key}", pages::triage::of_one),
        Route::post("/triage", pages::triage::of_marked_rows),
        Route::post("/api/v1/{name}/triage", api::triage_rows),
        Route::post("/api/v1/findings/{key}/triage", api::triage_one),
    ]
}

pub fn router(state: AppState) -> Router {
    let routed = routes()
        .into_iter()
        .chain(actions())
        .fold(Router::new(), |router, route| router.route(route.path, route.handler));
    routed
        .fallback(async || Error::NotFound("there is no page at this address".to_owned()))
        .layer(middleware::from_fn_with_state(state.clone(), pages::fleet::divert))
        .layer(middleware::from_fn_with_state(state.clone(), finish))
        .with_state(state)
}

/// Gives errors their page, and every response the headers that its handler did not set.
async fn finish(State(state): State<AppState>, mut request: Request, next: Next) -> Response {
    let asked = error::Asked::new(request.uri());
    request.extensions_mut().insert(asked.clone());
    let mut response = error_page::present(next.run(request).await, &state, &asked);
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
