//! The placement pages.

use crate::{
    store::workloads::WorkloadRow,
    web::{Html, Page, Result, Route, Visit},
};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/placement", page)]
}

pub async fn page(visit: Visit) -> Result<Page> {
    Ok(Page::bare(&visit.state, "placement", Html::default()))
}

pub async fn workload_section(_visit: &mut Visit, _workload: &WorkloadRow) -> Result<Html> {
    Ok(Html::default())
}
