//! What surrounds every page: navigation, the state of the data, the scope and its filters.

use askama::Template;
use axum::response::{IntoResponse, Response};
use strum::VariantNames;

use super::{
    AppState, Error, Html, Link, Links, Params, Result, Visit, assets, filters,
    navigation::{self, Navigation, Tab},
    visit::USUAL_DAYS,
};
use crate::{
    model::{Severity, text},
    report::{ALL_CLUSTERS, Member, Reader, freshness::Freshness, rows::ClusterRow},
};

const PERIODS: [(&str, &str); 6] = [
    ("1h", "1 hour"),
    ("24h", "24 hours"),
    ("14d", "14 days"),
    ("30d", "30 days"),
    ("90d", "90 days"),
    ("400d", "400 days"),
];
const ALL_CLUSTERS_TITLE: &str = "All clusters";

#[derive(Template)]
#[template(path = "layout.html")]
pub struct Page {
    pub(super) title: String,
    pub(super) body: Html,
    /// What kind of thing the title names, or where it belongs.
    above_title: Html,
    base: String,
    home: String,
    asset_version: &'static str,
    can_sign_out: bool,
    navigation: Navigation,
    /// Each part of the scope, as the link that takes it away.
    scope: Vec<Link>,
    data: Option<DataState>,
    filters: Option<FilterBar>,
}

struct DataState {
    cluster: String,
    /// Empty while there is one cluster.
    clusters: Vec<Tab>,
    /// `None` for all clusters.
    freshness: Option<(Freshness, Link)>,
    /// Among all clusters, those that are stale and those that are partial.
    stale: Vec<Link>,
    partial: Vec<Link>,
    /// The teams that the reader is limited to.
    teams: Option<String>,
    search: String,
    search_scope: Params,
}

struct FilterBar {
    action: String,
    kept: Params,
    selects: Vec<Select>,
    reset: Option<Link>,
}

/// A drop-down list whose empty value means no choice.
#[derive(Template)]
#[template(path = "parts/select.html")]
pub(super) struct Select {
    name: String,
    label: &'static str,
    /// Values with their text.
    options: Vec<(String, String)>,
    chosen: String,
}

impl askama::filters::HtmlSafe for Select {}

impl Select {
    pub fn new(name: &str, label: &'static str, none: &str, options: Vec<(String, String)>, params: &Params) -> Self {
        let chosen = params.get(name).unwrap_or_default().to_owned();
        let mut options: Vec<_> = [(String::new(), none.to_owned())].into_iter().chain(options).collect();
        if !options.iter().any(|(value, _)| *value == chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        Self { name: name.to_owned(), label, options, chosen }
    }
}

impl Page {
    /// A page that needs no cluster.
    pub fn bare(state: &AppState, title: &str, body: Html) -> Self {
        Self {
            title: title.to_owned(),
            body,
            above_title: Html::default(),
            base: state.base_path.clone(),
            home: format!("{}/", state.base_path),
            asset_version: assets::version(),
            can_sign_out: state.can_sign_out,
            navigation: Navigation::new(&Links::new(Some(&state.base_path), &Params::default()), ""),
            scope: Vec::new(),
            data: None,
            filters: None,
        }
    }

    pub fn under(self, above_title: Html) -> Self {
        Self { above_title, ..self }
    }

    /// Makes the logo and the top bar keep the scope of these links.
    pub(super) fn placed(self, links: &Links, path: &str) -> Self {
        Self { home: links.report("/", "").href.unwrap_or(self.home), navigation: Navigation::new(links, path), ..self }
    }

    /// Shows the scope of these parameters, each part with a link to `path` without it.
    pub(super) fn scoped(self, links: &Links, path: &str, params: &Params) -> Self {
        let part = |name: &str| {
            let value = params.get(name)?;
            let text = match name {
                "severity" => format!("{value} or worse"),
                "since" => PERIODS
                    .iter()
                    .find(|period| period.0 == value)
                    .map_or_else(|| format!("since {value}"), |period| format!("a period of {}", period.1)),
                _ => format!("{name} {value}"),
            };
            Some(Link {
                href: links.href(path, &params.only(|other| other != name && !other.ends_with(".page"))),
                text,
            })
        };
        Self { scope: Links::SCOPE.into_iter().filter(|name| *name != "cluster").filter_map(part).collect(), ..self }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        self.render().map(axum::response::Html).map_err(Error::from).into_response()
    }
}

impl Visit {
    /// A page about one thing.
    pub fn page(&self, title: &str, body: &impl Template) -> Result<Page> {
        let members = self.fleet.as_deref().unwrap_or_default();
        let in_state = |state: &str| {
            let link = |member: &Member| self.links_into(&member.cluster).to("/scans", &member.cluster.name);
            members.iter().filter(|member| member.freshness.state() == state).map(link).collect()
        };
        let data = DataState {
            cluster: if self.fleet.is_some() { ALL_CLUSTERS_TITLE.to_owned() } else { self.cluster.name.clone() },
            clusters: if self.clusters.len() > 1 { self.switcher() } else { Vec::new() },
            freshness: self.fleet.is_none().then(|| (self.freshness(), self.links.to("/scans", "Scans"))),
            stale: in_state("stale"),
            partial: in_state("partial"),
            teams: self.rights.teams().map(|teams| text::list(teams.iter(), 5)),
            search: self.params.get("q").unwrap_or_default().to_owned(),
            search_scope: self.params.only(|name| Links::SCOPE.contains(&name)),
        };
        let page = Page { data: Some(data), ..Page::bare(&self.state, title, Html::of(body)?) };
        // A page of one team narrows its own links, and not the top bar's.
        let links = Links::new(Some(&self.state.base_path), &self.params);
        Ok(page.placed(&links, &self.path).scoped(&links, &self.path, &self.params))
    }

    /// Links into a cluster, with as much of the scope as it has.
    pub(super) fn links_into(&self, cluster: &ClusterRow) -> Links {
        let links = Links::new(Some(&self.state.base_path), &self.params);
        let links = if self.in_scope.contains(&cluster.id) {
            links.narrowed("cluster", &cluster.name)
        } else {
            links.in_cluster(&cluster.name)
        };
        let since = self.params.get("since").and_then(|text| crate::report::period::since(text, cluster.heard_at).ok());
        if since.is_some_and(|since| since > cluster.heard_at) { links.narrowed("since", "") } else { links }
    }

    fn switcher(&self) -> Vec<Tab> {
        let path = navigation::section_of(&self.path);
        let all = Links::new(Some(&self.state.base_path), &self.params).narrowed("cluster", ALL_CLUSTERS);
        let all = Tab { link: all.to(path, ALL_CLUSTERS_TITLE), is_current: self.fleet.is_some() };
        let one = |cluster: &ClusterRow| Tab {
            link: self.links_into(cluster).to(path, &cluster.name),
            is_current: self.fleet.is_none() && cluster.id == self.cluster.id,
        };
        [all].into_iter().chain(self.clusters.iter().map(one)).collect()
    }

    /// A page about one thing, with a choice of the period.
    pub(super) fn page_with_period(&self, title: &str, body: &impl Template) -> Result<Page> {
        Ok(Page { filters: Some(self.filter_bar(Vec::new())), ..self.page(title, body)? })
    }

    /// A page with the filters for team, namespace, severity and period.
    pub async fn report(mut self, title: &str, body: impl Template) -> Result<Page> {
        let (teams, namespaces) = if self.fleet.is_some() {
            Reader::new(&mut self.db, &self.rights).owners_everywhere(&self.clusters).await?
        } else {
            (self.reader().teams().await?, self.reader().namespaces().await?)
        };
        let as_options = |names: Vec<String>| names.into_iter().map(|name| (name.clone(), name)).collect();
        let severities = Severity::VARIANTS.iter().skip(1).map(|name| (name.to_string(), format!("At least {name}")));
        let selects = vec![
            Select::new("team", "Team", "All", as_options(teams), &self.params),
            Select::new("namespace", "Namespace", "All", as_options(namespaces), &self.params),
            Select::new("severity", "Severity", "Any", severities.collect(), &self.params),
        ];
        Ok(Page { filters: Some(self.filter_bar(selects)), ..self.page(title, &body)? })
    }

    /// These lists, and that of the periods.
    fn filter_bar(&self, mut selects: Vec<Select>) -> FilterBar {
        let params = &self.params;
        let periods = PERIODS.into_iter().map(|(value, text)| (value.to_owned(), text.to_owned())).collect();
        selects.push(Select::new("since", "Period", &format!("{USUAL_DAYS} days"), periods, params));
        let is_field = |name: &str| selects.iter().any(|select| select.name == name);
        let is_filtered = params.iter().any(|(name, _)| is_field(name) || name == "until");
        let cluster_alone = params.only(|name| name == "cluster");
        FilterBar {
            action: format!("{}{}", self.state.base_path, self.path),
            kept: params.only(|name| !is_field(name) && name != "around" && !name.ends_with(".page")),
            reset: is_filtered
                .then(|| Link { href: self.links.href(&self.path, &cluster_alone), text: "Clear".to_owned() }),
            selects,
        }
    }
}
