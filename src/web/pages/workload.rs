//! Everything about one workload.

use askama::Template;
use axum::extract::Path;

use super::{placement, sizing, stability, timeline};
use crate::{
    model::{Container, Severity, Time, WorkloadRef},
    report::{
        ClusterReader, Reader,
        freshness::Freshness,
        rows::{Counts, IncidentsOf, Revision, WorkloadRow},
        tables::inventory,
        timeline::container_changes,
    },
    web::{Error, Html, Link, Links, Page, Result, Table, Visit, cards, filters},
};

const REVISIONS: usize = 20;
const OTHER_CLUSTERS: usize = 12;

#[derive(Template)]
#[template(path = "pages/workload.html")]
struct Body<'a> {
    workload: &'a WorkloadRow,
    links: Links,
    is_unscanned: bool,
    is_trusted: bool,
    containers: &'a [Container],
    open: Vec<Html>,
    suppressed: Vec<Html>,
    closed: Html,
    timeline: Html,
    sections: [(&'static str, Html); 3],
    elsewhere: Vec<Namesake>,
    /// How many more clusters have it.
    more_elsewhere: usize,
    /// Newest first.
    changes: Vec<(Time, Vec<String>)>,
    pods: Html,
}

/// The same workload in another cluster.
struct Namesake {
    link: Link,
    freshness: Freshness,
    row: WorkloadRow,
    images: Vec<String>,
    counts: Counts,
    incidents: String,
}

pub async fn page(mut visit: Visit, Path((namespace, kind, name)): Path<(String, String, String)>) -> Result<Page> {
    let id = WorkloadRef { namespace, kind, name };
    let found = visit.reader().workload(&id).await?;
    let workload = found.ok_or_else(|| Error::NotFound(format!("there is no workload `{id}`")))?;
    (visit.scope.namespace, visit.scope.team, visit.scope.severity) = (Some(id.namespace.clone()), None, None);
    let all = visit.reader().findings_of(&workload).await?;
    let (open, closed): (Vec<_>, Vec<_>) = all.into_iter().partition(|finding| finding.closed_at.is_none());
    let (suppressed, open): (Vec<_>, Vec<_>) = open.into_iter().partition(|finding| finding.is_put_aside());
    let revisions = visit.reader().revisions(&workload).await?;
    let (elsewhere, more_elsewhere) = namesakes(&mut visit, &id).await?;
    let body = Body {
        workload: &workload,
        links: visit.links.clone(),
        is_unscanned: !visit.cluster.coverage.in_scope(&id.namespace),
        is_trusted: visit.freshness().is_trusted(),
        containers: revisions.last().map_or(&[], |latest| &latest.containers),
        open: cards::in_full(&mut visit, &open).await?,
        suppressed: cards::in_full(&mut visit, &suppressed).await?,
        closed: cards::briefs(&visit.links, &closed, false)?,
        timeline: timeline::section(
            &mut visit,
            IncidentsOf::Workload(workload.id),
            &[("kind", &id.kind), ("name", &id.name)],
        )
        .await?,
        elsewhere,
        more_elsewhere,
        sections: [
            ("incidents", stability::workload_section(&mut visit, &workload).await?),
            ("usage", sizing::workload_section(&mut visit, &workload).await?),
            ("placement", placement::workload_section(&mut visit, &workload).await?),
        ],
        changes: changes(&revisions),
        pods: Table::new(&inventory::PODS).of_workload(&id).page_size(10).load(&mut visit).await?,
    };
    let place = [Html::text(&format!("{} in ", id.kind)), visit.links.namespace(&id.namespace).html()];
    Ok(visit.page_with_period(&id.name, &body)?.under(place.into_iter().collect()))
}

/// Those that are worst off, and the number of the rest.
async fn namesakes(visit: &mut Visit, id: &WorkloadRef) -> Result<(Vec<Namesake>, usize)> {
    let mut found = Reader::new(&mut visit.db, &visit.rights).namesakes(&visit.clusters, id).await?;
    found.retain(|(cluster_id, _)| *cluster_id != visit.cluster.id);
    let (more, mut namesakes) = (found.len().saturating_sub(OTHER_CLUSTERS), Vec::new());
    for (cluster_id, row) in found.into_iter().take(OTHER_CLUSTERS) {
        let Some(cluster) = visit.clusters.iter().find(|cluster| cluster.id == cluster_id) else { continue };
        let link = visit.links_into(cluster).workload(id).titled(&cluster.name);
        let mut reader = ClusterReader::new(&mut visit.db, &visit.rights, cluster, &visit.scope);
        let mut open = reader.findings_of(&row).await?;
        open.retain(|finding| finding.closed_at.is_none() && !finding.is_put_aside());
        let count = |severity| open.iter().filter(|finding| finding.severity == severity).count() as i64;
        let containers = reader.revisions(&row).await?.pop().map(|latest| latest.containers).unwrap_or_default();
        // Its newest data may be later than this cluster's.
        let until = if visit.params.get("until").is_some() {
            visit.scope.until
        } else {
            cluster.heard_at.max(visit.scope.until)
        };
        namesakes.push(Namesake {
            link,
            freshness: Freshness::of(cluster, visit.state.config.stale_after(), visit.now),
            images: containers.iter().map(|container| container.image.to_string()).collect(),
            counts: Counts {
                critical: count(Severity::Critical),
                warning: count(Severity::Warning),
                info: count(Severity::Info),
            },
            incidents: reader
                .during(visit.scope.since, until)
                .incident_tally(IncidentsOf::Workload(row.id))
                .await?
                .headline(),
            row,
        });
    }
    Ok((namesakes, more))
}

fn changes(revisions: &[Revision]) -> Vec<(Time, Vec<String>)> {
    let between = |pair: &[Revision]| (pair[1].since, container_changes(&pair[0].containers, &pair[1].containers));
    let all = revisions.windows(2).rev().map(between).filter(|(_, clauses)| !clauses.is_empty());
    all.take(REVISIONS).collect()
}
