//! The pages of all clusters, and the comparison of clusters.

use askama::Template;
use axum::{
    extract::{FromRequestParts, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{stability, timeline, triage};
use crate::{
    model::{Severity, text},
    report::{
        ALL_CLUSTERS, Member, Reader,
        freshness::Freshness,
        rows::Counts,
        tables::{findings, placement, sizing},
    },
    rules::Family,
    web::{AppState, Html, Link, Page, Params, Result, Table, Visit, cards, filters, navigation, visit},
};

/// What starts with one of these answers for all clusters by itself.
const LOOKING_EVERYWHERE: [&str; 4] = ["/api/", "/assets/", "/search", "/findings/"];

#[derive(Template)]
#[template(path = "pages/fleet.html")]
struct Body {
    sections: Vec<(&'static str, Html)>,
    /// For a page that only a single cluster has.
    choices: Vec<Link>,
}

#[derive(Template)]
#[template(path = "parts/clusters.html")]
struct Comparison {
    lines: Vec<Line>,
    period: String,
    severity: Severity,
    /// The team or namespace of the filters.
    lacking: String,
}

struct Line {
    link: Link,
    freshness: Freshness,
    /// `None` if it lacks the team or the namespace, which is not the same as zero.
    figures: Option<Figures>,
}

struct Figures {
    pods: i64,
    counts: Counts,
    incidents: String,
}

/// Answers for a page when all clusters are asked for, so that no page can pass off the first cluster as all.
pub(in crate::web) async fn divert(State(state): State<AppState>, request: Request, next: Next) -> Response {
    let is_of_all = Params::parse(request.uri().query()).get("cluster") == Some(ALL_CLUSTERS);
    if !is_of_all
        || !request.method().is_safe()
        || LOOKING_EVERYWHERE.iter().any(|start| request.uri().path().starts_with(start))
    {
        return next.run(request).await;
    }
    let (mut parts, body) = request.into_parts();
    match Visit::from_request_parts(&mut parts, &state).await {
        Ok(visit) if visit.fleet.is_some() => page(visit).await.into_response(),
        // One cluster has that very name.
        Ok(visit) => {
            drop(visit);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(error) => error.into_response(),
    }
}

async fn page(mut visit: Visit) -> Result<Page> {
    let open = |family, rows| cards::table(family).page_size(rows);
    let (title, tables) = match visit.path.as_str() {
        "/" => (
            "Overview",
            vec![("Down now", Table::new(&findings::DOWN).page_size(10)), ("Needs attention first", open(None, 10))],
        ),
        "/down" => ("Down now", vec![("", Table::new(&findings::DOWN))]),
        "/findings" => ("Open findings", vec![("", open(None, 25).with_triage())]),
        "/triage" => ("Triage", vec![("", triage::table())]),
        "/teams" => ("Teams", vec![("", Table::new(&findings::TEAMS).page_size(50))]),
        "/suppressed" => ("Suppressed findings", vec![("", Table::new(&findings::SUPPRESSED))]),
        "/changes" => ("Changes", vec![("", Table::new(&findings::CHANGES))]),
        "/incidents" => ("Incidents", vec![("Each incident", stability::unplanned_table())]),
        "/placement" => (
            "Placement",
            vec![
                ("Findings", open(Some(Family::Placement), 25)),
                ("Unscheduled pods", Table::new(&placement::PENDING)),
            ],
        ),
        "/sizing" => {
            let containers = Table::new(&sizing::SIZING).only("lifetime", "long-running");
            let mut namespaces = Table::new(&sizing::RECLAIM).page_size(10);
            if visit.scope.prices.is_none() {
                namespaces = namespaces.hide("reclaimable_per_month");
            }
            ("Requests and limits", vec![("By namespace", namespaces), ("By container", containers)])
        }
        "/timeline" => return timeline::page(visit).await,
        path => {
            let link = |member: &Member| {
                visit.links_into(&member.cluster).to(navigation::section_of(path), &member.cluster.name)
            };
            let choices = visit.fleet.iter().flatten().map(link).collect();
            return visit.page("Choose a cluster", &Body { sections: Vec::new(), choices });
        }
    };
    let mut sections = Vec::new();
    for (heading, table) in tables {
        sections.push((heading, table.load(&mut visit).await?));
    }
    if ["/", "/incidents"].contains(&visit.path.as_str()) {
        sections.push(("Each cluster", comparison(&mut visit).await?));
    }
    visit.report(title, Body { sections, choices: Vec::new() }).await
}

/// Each cluster under the same filters. A period without an end runs up to each cluster's own newest data.
pub(super) async fn comparison(visit: &mut Visit) -> Result<Html> {
    let mut reader = Reader::new(&mut visit.db, &visit.rights);
    let members = reader.members(&visit.clusters, visit::period(&visit.params), &visit.state.config, visit.now).await?;
    let mut figures = std::collections::HashMap::new();
    for (Member { cluster, scope, .. }, summary) in members.iter().zip(reader.summaries(&members).await?) {
        let incidents = match scope.since == scope.until {
            true => "Nothing is known of this period".to_owned(),
            false => summary.incidents.headline(),
        };
        figures.insert(cluster.id, Figures { pods: summary.pods, counts: summary.findings, incidents });
    }
    let lines = visit.clusters.iter().map(|cluster| Line {
        link: visit.links_into(cluster).to("/", &cluster.name),
        freshness: Freshness::of(cluster, visit.state.config.stale_after(), visit.now),
        figures: figures.remove(&cluster.id),
    });
    let asked =
        ["team", "namespace"].into_iter().filter_map(|name| Some(format!("{name} {}", visit.params.get(name)?)));
    let (since, until) = (visit.scope.since, visit.scope.until);
    Html::of(&Comparison {
        lines: lines.collect(),
        period: match visit.params.get("until") {
            Some(_) => format!("from {} to {}", text::minute(since), text::minute(until)),
            None => format!("in its last {}", text::duration(until - since)),
        },
        severity: visit.scope.severity.unwrap_or(Severity::Info),
        lacking: asked.collect::<Vec<_>>().join(" with the "),
    })
}
