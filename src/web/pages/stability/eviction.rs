//! The nodes by how full they are, and who goes first on each.

use askama::Template;

use crate::{
    model::{Input, text},
    store::stability::queues,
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
    let body = Body {
        caveats: caveats(&visit, pods, unmeasured),
        nodes: Table::new(&queues::NODE_MEMORY).page_size(15).load(&mut visit).await?,
        places: queue_table().hide("memory_excess_bytes").load(&mut visit).await?,
    };
    visit.report("Eviction forecast", body).await
}

pub fn queue_table() -> Table {
    Table::new(&queues::EVICTION_ORDER)
}

/// Why an order of this many pods, some of them running without a reading, may not be the kubelet's.
pub fn caveats(visit: &Visit, pods: i64, unmeasured: i64) -> Vec<String> {
    let coverage = &visit.cluster.coverage;
    let mut caveats = Vec::new();
    if unmeasured > 0 {
        let extent = match coverage.gaps.iter().any(|gap| gap.input == Input::PodMetrics && gap.namespace.is_none()) {
            true => "The scan has no usage data, so this order is".to_owned(),
            false => format!(
                "There is no usage reading for {unmeasured} of {}, so the order is in part",
                text::count(pods, "pod")
            ),
        };
        caveats.push(format!(
            "{extent} an estimate from requests, limits and priority: first pods that request no memory, then those \
             whose limit lets them exceed their request."
        ));
    }
    if !coverage.namespaces.is_empty() {
        caveats.push(
            "Only the scanned namespaces are ranked and summed; other pods on these nodes are not known.".to_owned(),
        );
    }
    caveats
}
