//! One node: its state, its findings, who goes first on it, and what died there.

use askama::Template;
use axum::extract::Path;

use super::{qos::shares, stability, workload::in_full};
use crate::{
    model::{WorkloadRef, kind},
    store::{
        findings,
        nodes::{self, NodeRow},
        qos_nodes, workloads,
    },
    web::{Error, Html, Page, Result, Visit, filters},
};

#[derive(Template)]
#[template(path = "pages/node.html")]
struct Body {
    row: Option<NodeRow>,
    findings: Vec<Html>,
    shares: Vec<Html>,
    stability: Html,
}

pub async fn page(mut visit: Visit, Path(name): Path<String>) -> Result<Page> {
    let cluster_id = visit.cluster.id;
    let row = nodes::find(&mut visit.db, cluster_id, &name).await?;
    let subject = workloads::find(&mut visit.db, cluster_id, &WorkloadRef::new("", kind::NODE, &name)).await?;
    if row.is_none() && subject.is_none() && !nodes::is_mentioned(&mut visit.db, cluster_id, &name).await? {
        return Err(Error::NotFound(format!("there is no node `{name}`")));
    }
    let mut open = match subject {
        Some(subject) => findings::of_workload(&mut visit.db, subject.id).await?,
        None => Vec::new(),
    };
    open.retain(|finding| finding.closed_at.is_none());
    let totals = qos_nodes::of_node(&mut visit.db, cluster_id, &name).await?;
    let body = Body {
        row,
        findings: in_full(&mut visit, &open).await?,
        shares: if totals.is_empty() { Vec::new() } else { shares(&totals)? },
        stability: stability::node_section(&mut visit, &name).await?,
    };
    Ok(visit.page(&name, &body)?.under(Html::text("Node")))
}
