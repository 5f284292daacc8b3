//! What the data rests on: the scans, the pauses between them, and what they could not read.

use askama::Template;

use crate::{
    store::{
        clusters::ClusterRow,
        scans::{self, Pause},
    },
    web::{Html, Page, Result, Table, Visit, filters},
};

#[derive(Template)]
#[template(path = "pages/scans.html")]
struct Body<'a> {
    cluster: &'a ClusterRow,
    period: String,
    /// Newest first.
    pauses: Vec<Pause>,
    table: Html,
}

pub async fn page(mut visit: Visit) -> Result<Page> {
    let mut pauses = scans::unscanned(&mut visit.db, &visit.scope, visit.state.config.stale_after()).await?;
    pauses.reverse();
    let table = Table::new(&scans::SCANS).load(&mut visit).await?;
    visit.page("Scans", &Body { cluster: &visit.cluster, period: visit.period_words(), pauses, table })
}
