//! A file for each page, or for each area's pages.

pub mod digest;
pub mod placement;
pub mod qos;
pub mod sizing;
pub mod stability;

use super::Route;

pub(super) fn routes() -> Vec<Route> {
    let mut routes = vec![Route::get("/qos", qos::page)];
    routes.extend([stability::routes(), sizing::routes(), placement::routes(), digest::routes()].into_iter().flatten());
    routes
}
