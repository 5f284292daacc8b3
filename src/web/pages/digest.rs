//! The mail pages.

use crate::web::Route;

pub fn routes() -> Vec<Route> {
    Vec::new()
}
