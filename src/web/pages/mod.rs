//! A file for each page, or for each area's pages.

mod alerts;
mod changes;
mod findings;
pub(super) mod fleet;
pub mod mail;
mod node;
mod overview;
mod owners;
pub mod placement;
pub mod qos;
mod resilience;
mod rules;
mod scans;
mod search;
pub mod sizing;
pub mod stability;
mod summary;
mod timeline;
pub(super) mod triage;
mod workload;

#[doc(hidden)]
pub use mail as digest;

use super::Route;

pub(super) fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::get("/", overview::page),
        Route::get("/findings", findings::list),
        Route::get("/findings/{key}", findings::one),
        Route::get("/down", findings::down),
        Route::get("/triage", triage::page),
        Route::get("/suppressed", findings::suppressed),
        Route::get("/alerts", alerts::page),
        Route::get("/changes", changes::page),
        Route::get("/timeline", timeline::page),
        Route::get("/qos", qos::page),
        Route::get("/workloads/{namespace}/{kind}/{name}", workload::page),
        Route::get("/namespaces/{name}", owners::namespace),
        Route::get("/teams", owners::teams),
        Route::get("/teams/{name}", owners::team),
        Route::get("/nodes/{name}", node::page),
        Route::get("/rules", rules::list),
        Route::get("/rules/{id}", rules::one),
        Route::get("/scans", scans::page),
        Route::get("/search", search::page),
    ];
    routes.extend(
        [stability::routes(), sizing::routes(), placement::routes(), resilience::routes(), mail::routes()]
            .into_iter()
            .flatten(),
    );
    routes
}
