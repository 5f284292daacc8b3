//! The grid of zones and nodes, and the simulation of any set of them.

use std::time::Duration;

use askama::Template;
use axum::extract::RawQuery;

use crate::{
    model::{
        Family, FixStep,
        resilience::{Grid, Impact, Outcome, PlaceImpact, ZoneImpact},
        text,
    },
    report::{
        resilience::{Disruption, ForecastReport, Selection, SelectionError},
        turn::Turn,
    },
    web::{Error, Html, Link, Page, Params, Result, Route, Visit, cards, filters},
};

/// A zone shows this many nodes, the worst first. The others can be chosen by name or by label.
const SHOWN_NODES: usize = 120;
const ROWS_PER_PAGE: usize = 100;
const ACTIONS: [(&str, &str, Disruption); 3] = [
    ("drain", "Drain them at once", Disruption::Drain),
    ("one-by-one", "Drain them one by one", Disruption::RollingDrain),
    ("outage", "Lose them", Disruption::Outage),
];

const PATIENCE: Duration = Duration::from_secs(5);

pub fn routes() -> Vec<Route> {
    vec![Route::get("/resilience", page)]
}

#[derive(Template)]
#[template(path = "resilience/page.html")]
struct Body {
    answer: Option<Answer>,
    /// Without it, the scan has no nodes or was made by an earlier release.
    zones: Option<Vec<Zone>>,
    is_complete: bool,
    is_marked: bool,
    form_action: String,
    kept: Params,
    /// Chosen nodes that the grid does not show.
    typed_nodes: String,
    selector: String,
    actions: Vec<(&'static str, &'static str)>,
    findings: Html,
}

struct Zone {
    name: String,
    whole: Option<Cell>,
    nodes: Vec<Cell>,
    more_nodes: usize,
}

struct Cell {
    name: String,
    is_chosen: bool,
    drain: Mark,
    outage: Mark,
}

struct Mark {
    word: &'static str,
    /// The counts behind the word.
    title: String,
}

struct Answer {
    title: String,
    tone: &'static str,
    summary: Vec<String>,
    impact: Impact,
    rows: Vec<Row>,
    range: String,
    pager: Vec<Link>,
    address: Link,
    command: String,
}

struct Row {
    namespace: Link,
    workload: Link,
    kind: String,
    outcome: Outcome,
    pods: usize,
    reason: String,
    fix: Option<String>,
    commands: Html,
}

async fn page(mut visit: Visit, RawQuery(query): RawQuery) -> Result<Page> {
    // A form repeats a name for each box that is ticked, and a shared address has one list.
    let [nodes, zones] = ["node", "zone"].map(|wanted| {
        let values =
            form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes()).filter(|(name, _)| name == wanted);
        let lists: Vec<_> = values.map(|(_, list)| list).collect();
        lists
            .iter()
            .flat_map(|list| list.split([',', ' ']))
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    });
    visit.params = visit.params.clone().with("node", Some(nodes.join(","))).with("zone", Some(zones.join(",")));
    let selection = Selection { nodes, zones, selector: visit.params.get("selector").map(str::to_owned) };
    let answer = if selection.is_empty() { None } else { Some(simulate(&mut visit, &selection).await?) };
    let grid = visit.reader().resilience_grid().await?;
    let is_marked = visit.reader().sees_all_teams();
    let zones =
        grid.as_ref().map(|grid| grid.zones.iter().map(|zone| Zone::new(grid, zone, &selection)).collect::<Vec<_>>());
    let is_shown = |name: &&String| zones.iter().flatten().flat_map(|zone| &zone.nodes).any(|cell| cell.name == **name);
    let body = Body {
        answer,
        is_complete: grid.as_ref().is_some_and(|grid| grid.is_complete),
        is_marked,
        form_action: format!("{}{}", visit.state.base_path, visit.path),
        kept: visit.params.only(|name| ["cluster", "team", "namespace"].contains(&name)),
        typed_nodes: selection.nodes.iter().filter(|name| !is_shown(name)).cloned().collect::<Vec<_>>().join(","),
        selector: selection.selector.clone().unwrap_or_default(),
        actions: ACTIONS.iter().map(|(value, label, _)| (*value, *label)).collect(),
        zones,
        findings: cards::table(Some(Family::Resilience)).load(&mut visit).await?,
    };
    visit.report("Resilience", body).await
}

async fn simulate(visit: &mut Visit, selection: &Selection) -> Result<Answer> {
    let action = visit.params.get("action").unwrap_or(ACTIONS[0].0);
    let known = ACTIONS.iter().find(|(value, ..)| *value == action);
    let &(.., disruption) =
        known.ok_or_else(|| Error::BadRequest("action: choose drain, one-by-one or outage".to_owned()))?;
    let page_number = visit.params.get("result.page").map_or(Ok(1), str::parse::<usize>);
    let page_number = page_number.map_err(|_| Error::BadRequest("result.page: expected a number".to_owned()))?;
    let turn = Turn::wait(PATIENCE).await?;
    let one_off_labels = visit.state.config.all_one_off_labels();
    let scan = visit.reader().scan_to_simulate(&one_off_labels).await?.ok_or(Error::Empty)?;
    let chosen = selection.clone();
    // The turn ends with the work, even if the request is given up before.
    let work = tokio::task::spawn_blocking(move || {
        let report = scan.forecast(disruption, &chosen);
        drop((scan, turn));
        report
    });
    let report = work.await.map_err(|error| Error::Internal(error.to_string()))?.map_err(|error| match error {
        SelectionError::Malformed(_) => Error::BadRequest(error.to_string()),
        _ => Error::NotFound(error.to_string()),
    })?;
    Answer::new(visit, &report, selection, page_number)
}

impl Answer {
    fn new(visit: &Visit, report: &ForecastReport, selection: &Selection, page_number: usize) -> Result<Self> {
        let (links, all) = (&visit.links, &report.forecast.workloads);
        let last_page = all.len().div_ceil(ROWS_PER_PAGE).max(1);
        let page_number = page_number.clamp(1, last_page);
        let skipped = (page_number - 1) * ROWS_PER_PAGE;
        let mut rows = Vec::new();
        for row in all.iter().skip(skipped).take(ROWS_PER_PAGE) {
            let snippets: Vec<_> =
                row.fix.iter().flat_map(|fix| &fix.steps).filter_map(|step| FixStep::snippets(step).pop()).collect();
            rows.push(Row {
                namespace: links.namespace(&row.workload.namespace),
                workload: links.workload(&row.workload),
                kind: row.workload.kind.clone(),
                outcome: row.outcome,
                pods: row.pods.len(),
                reason: row.reason.clone(),
                fix: row.fix.as_ref().map(ToString::to_string),
                commands: cards::snippets(&snippets)?,
            });
        }
        let to_page = |number: Option<usize>, text: &str| {
            let params = visit.params.clone().with("result.page", number.map(|number| number.to_string()));
            Link { href: links.href(&visit.path, &params), text: text.to_owned() }
        };
        let previous = (page_number > 1).then(|| to_page(Some(page_number - 1), "Previous"));
        let next = (page_number < last_page).then(|| to_page(Some(page_number + 1), "Next"));
        Ok(Self {
            title: report.title(),
            tone: if report.is_safe() {
                "good"
            } else if report.fails() || report.impact.lost > 0 {
                "bad"
            } else {
                "warn"
            },
            summary: report.summary(),
            impact: report.impact,
            range: format!("{} to {} of {}", skipped + 1, skipped + rows.len(), text::count(all.len(), "workload")),
            rows,
            pager: previous.into_iter().chain(next).collect(),
            address: to_page(None, "Link to this result"),
            command: command(visit, report.forecast.disruption, selection, &report.forecast.nodes),
        })
    }
}

/// The same question on the command line.
fn command(visit: &Visit, disruption: Disruption, selection: &Selection, nodes: &[String]) -> String {
    let mut words = vec!["podledger", "simulate", if disruption == Disruption::Outage { "outage" } else { "drain" }];
    let by_zone = format!("topology.kubernetes.io/zone in ({})", selection.zones.join(","));
    match (&selection.selector, selection.zones.is_empty()) {
        (Some(_), false) => words.extend(nodes.iter().map(String::as_str)),
        (selector, has_no_zones) => {
            words.extend(selection.nodes.iter().map(String::as_str));
            words.extend(
                selector
                    .as_ref()
                    .or((!has_no_zones).then_some(&by_zone))
                    .into_iter()
                    .flat_map(|selector| ["-l", selector]),
            );
        }
    }
    words.extend((disruption == Disruption::RollingDrain).then_some("--one-by-one"));
    words.extend(["--cluster", &visit.cluster.name].into_iter().filter(|_| visit.clusters.len() > 1));
    words.into_iter().map(text::shell_word).collect::<Vec<_>>().join(" ")
}

impl Zone {
    fn new(grid: &Grid, zone: &ZoneImpact, selection: &Selection) -> Self {
        let cell = |place: &PlaceImpact, chosen: &[String]| Cell {
            name: place.name.clone(),
            is_chosen: chosen.contains(&place.name),
            drain: Mark::new(&place.drain, grid.is_complete),
            // An outage needs no budgets, and a workload moves only if the scan has all pods.
            outage: Mark::new(&place.outage, grid.is_complete || place.outage.moves > 0),
        };
        let mut nodes: Vec<_> = zone.nodes.iter().collect();
        if nodes.len() > SHOWN_NODES {
            nodes.sort_by_key(|node| (node.drain.worst(), node.outage.worst(), node.outage.down == 0));
        }
        Self {
            name: zone.name.clone(),
            whole: zone.whole.as_ref().map(|whole| cell(whole, &selection.zones)),
            more_nodes: nodes.len().saturating_sub(SHOWN_NODES),
            nodes: nodes.into_iter().take(SHOWN_NODES).map(|node| cell(node, &selection.nodes)).collect(),
        }
    }
}

impl Mark {
    fn new(impact: &Impact, is_known: bool) -> Self {
        let word = match impact.worst() {
            Outcome::Moves if !is_known => Outcome::Uncertain.into(),
            Outcome::Moves if impact.down > 0 => "downtime",
            worst => worst.into(),
        };
        let counts = impact.counts().map(|(outcome, count)| format!("{count} {outcome}"));
        let down = (impact.down > 0).then(|| format!("{} without a ready replica", impact.down));
        Self { word, title: counts.chain(down).collect::<Vec<_>>().join(", ") }
    }
}
