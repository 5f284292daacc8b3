//! The nodes by how full they are, and who goes first on each.

use askama::Template;

use crate::{
    report::stability::forecast_caveats,
    store::{qos_nodes, stability::queues},
    web::{Html, Page, Result, Table, Visit},
};

#[derive(Template)]
#[template(path = "stability/eviction.html")]
struct Body {
    caveats: Vec<String>,
    nodes: Html,
    places: Html,
}

pub async fn page(mut visit: Visit) -> Result<Page> {
    let (pods, unmeasured) = queues::pod_counts(&mut visit.db, visit.cluster.id).await?;
    // After a scan of some namespaces, the queues hold only those, while the sums keep the others too.
    let is_whole = visit.cluster.coverage.namespaces.is_empty();
    let queued = if is_whole { qos_nodes::stored_pod_count(&mut visit.db, &visit.scope).await? } else { None };
    let places = Table::new(&queues::EVICTION_ORDER).hide("memory_excess_bytes").known_total(queued);
    let body = Body {
        caveats: forecast_caveats(&visit.cluster.coverage, pods, unmeasured),
        nodes: Table::new(&queues::NODE_MEMORY).page_size(15).load(&mut visit).await?,
        places: places.load(&mut visit).await?,
    };
    visit.report("Eviction forecast", body).await
}
