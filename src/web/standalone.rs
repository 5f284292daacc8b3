//! The four main reports as one file that needs no server: the site's own pages, without their forms.

use askama::Template;

use super::{AppState, Links, Page, Params, Result, Visit, assets, filters, pages};
use crate::{
    clock,
    model::text,
    report::{Rights, Scope, Transaction, freshness::Freshness, period::rfc3339, rows::ClusterRow},
};

#[derive(Template)]
#[template(path = "standalone.html")]
struct File<'a> {
    cluster: &'a str,
    freshness: Freshness,
    /// What the reports are limited to.
    limits: String,
    style: &'static str,
    pages: Vec<Page>,
}

pub async fn render(state: &AppState, first_view: Transaction, cluster: ClusterRow, scope: Scope) -> Result<String> {
    render_for(&Rights::ALL, state, first_view, cluster, scope).await
}

pub(crate) async fn render_for(
    rights: &Rights,
    state: &AppState,
    first_view: Transaction,
    cluster: ClusterRow,
    scope: Scope,
) -> Result<String> {
    // A link from the file opens the same team and days, whenever it is followed.
    let params = Params::default()
        .with("cluster", Some(&cluster.name))
        .with("team", scope.team.as_ref())
        .with("namespace", scope.namespace.as_ref())
        .with("severity", scope.severity.map(|severity| severity.to_string()))
        .with("since", Some(rfc3339(scope.since)))
        .with("until", Some(rfc3339(scope.until)));
    let visit = |db| Visit {
        db,
        rights: rights.clone(),
        state: state.clone(),
        clusters: vec![cluster.clone()],
        cluster: cluster.clone(),
        scope: scope.clone(),
        links: Links::new(state.config.public_url.as_deref(), &params),
        params: params.clone(),
        path: String::new(),
        now: clock::now(),
        is_standalone: true,
        fleet: None,
        in_scope: [cluster.id].into(),
        triager: None,
    };
    let store = &state.store;
    let [first, second, third, fourth] =
        [first_view, store.read().await?, store.read().await?, store.read().await?].map(visit);
    let freshness = first.freshness();
    let pages = vec![
        pages::stability::incidents_page(first).await?,
        pages::placement::page(second).await?,
        pages::sizing::page(third).await?,
        pages::qos::page(fourth).await?,
    ];
    let limits = [
        scope.team.as_ref().map(|team| format!("team {team}")),
        scope.namespace.as_ref().map(|namespace| format!("namespace {namespace}")),
        scope.severity.map(|severity| format!("severity {severity} and above")),
    ];
    let limits = text::list(limits.into_iter().flatten(), usize::MAX);
    Ok(File { cluster: &cluster.name, freshness, limits, style: assets::STYLE, pages }.render()?)
}
