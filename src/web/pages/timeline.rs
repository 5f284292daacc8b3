//! What happened in a period, as one picture and one list: for a cluster, and on the page of a workload or a node.

use askama::Template;
use chrono::TimeDelta;
use strum::VariantArray;

use crate::{
    model::{Time, text},
    report::{
        Reader, Scope,
        period::{self, rfc3339},
        rows::IncidentsOf,
        stability::Span,
        tables::timeline::{Lane, TIMELINE},
        timeline::{AROUND, Timeline},
    },
    web::{
        Error, Html, Link, Links, Page, Params, Result, Table, Visit,
        charts::{Lanes, Tone},
    },
};

#[derive(Template)]
#[template(path = "pages/timeline.html")]
struct Body {
    action: String,
    kept: Params,
    since: Time,
    until: Time,
    /// Around a moment: the moments before and after it, each with its label.
    steps: Vec<(String, &'static str)>,
    whole: Link,
    /// Empty for all clusters.
    picture: Html,
    caveats: Vec<String>,
    list: Html,
}

#[derive(Template)]
#[template(path = "parts/timeline.html")]
struct Section {
    when: String,
    picture: Html,
    list: Html,
}

pub async fn page(mut visit: Visit) -> Result<Page> {
    let moment = visit.params.get("around").map(period::until).transpose();
    let moment = moment.map_err(|problem| Error::BadRequest(format!("around: {problem}")))?;
    if let Some(moment) = moment {
        let focus = |scope: &mut Scope| (scope.since, scope.until) = (moment - AROUND, moment + AROUND);
        visit.fleet.iter_mut().flatten().for_each(|member| focus(&mut member.scope));
        focus(&mut visit.scope);
        if visit.fleet.is_none() && visit.scope.since < visit.cluster.heard_at {
            visit.scope.until = visit.scope.until.min(visit.cluster.heard_at);
        }
    }
    let table = Table::new(&TIMELINE).choices("lane", "Lane", Lane::VARIANTS).page_size(50);
    let (picture, caveats, timeline) = if let Some(members) = &visit.fleet {
        let timeline = Reader::new(&mut visit.db, &visit.rights).timeline(members).await?;
        (Html::default(), timeline.omissions(), timeline)
    } else {
        let timeline = visit.reader().timeline(IncidentsOf::All).await?;
        let picture = draw(&mut visit, &timeline, Lane::VARIANTS, moment).await?;
        (picture, visit.reader().timeline_caveats().await?, timeline)
    };
    visit.scope.computed_rows = Some(timeline.rows()?);
    let step = |moment: Time| [(moment - AROUND * 2, "Earlier"), (moment + AROUND * 2, "Later")];
    let steps = moment.into_iter().flat_map(step).filter(|(time, _)| *time - AROUND < visit.cluster.heard_at);
    let body = Body {
        action: format!("{}{}", visit.state.base_path, visit.path),
        kept: visit.params.only(|name| Links::SCOPE.contains(&name) && name != "since" && name != "until"),
        since: visit.scope.since,
        // The form has no seconds, and must not cut off the last ones.
        until: visit.scope.until + TimeDelta::seconds(59),
        steps: steps.map(|(time, label)| (rfc3339(time), label)).collect(),
        whole: visit.links.report("/timeline", "The whole period"),
        picture,
        caveats,
        list: table.load(&mut visit).await?,
    };
    let title = moment.map_or_else(|| "Timeline".to_owned(), |moment| format!("Around {}", text::minute(moment)));
    visit.report(&title, body).await
}

/// The timeline of one workload or node. `narrow` says which in the table's exports.
pub(super) async fn section(visit: &mut Visit, of: IncidentsOf<'_>, narrow: &[(&'static str, &str)]) -> Result<Html> {
    let timeline = visit.reader().timeline(of).await?;
    let lanes = Lane::VARIANTS.iter().filter(|lane| **lane != Lane::Rollouts || !matches!(of, IncidentsOf::Node(_)));
    let picture = match timeline.entries.is_empty() {
        true => Html::default(),
        false => draw(visit, &timeline, &lanes.copied().collect::<Vec<_>>(), None).await?,
    };
    visit.scope.computed_rows = Some(timeline.rows()?);
    let table =
        narrow.iter().fold(Table::new(&TIMELINE).page_size(10), |table, (column, value)| table.met(column, value));
    let list = table.load(visit).await;
    visit.scope.computed_rows = None;
    Html::of(&Section { when: visit.period_words(), picture, list: list? })
}

async fn draw(visit: &mut Visit, timeline: &Timeline, lanes: &[Lane], moment: Option<Time>) -> Result<Html> {
    let Scope { since, until, period_chosen, .. } = visit.scope;
    // A young history fills the picture, and is not a speck at its end.
    let first =
        visit.reader().first_scan().await?.into_iter().chain(timeline.entries.last().map(|entry| entry.time)).min();
    let first = first.filter(|_| moment.is_none() && !period_chosen).map_or(since, |first| first.min(until));
    let from = since.max(first - ((until - first) / 20).max(TimeDelta::minutes(5)));
    let gaps = visit.reader().during(from, until).unobserved().await?;
    let with_lane = |picture: Lanes, lane: &Lane| {
        let entries = timeline.entries.iter().rev().filter(|entry| entry.lane == *lane);
        let marks = entries.map(|entry| {
            (Span { from: entry.time, until: entry.until }, visit.links.around(entry.time, &entry.message))
        });
        picture.lane(&text::capitalized((*lane).into()), tone(*lane), marks)
    };
    lanes.iter().fold(Lanes::new(Span { from, until }, gaps), with_lane).html(moment)
}

fn tone(lane: Lane) -> Tone {
    match lane {
        Lane::Rollouts => Tone::Blue,
        Lane::Nodes => Tone::Purple,
        Lane::Drains => Tone::Green,
        Lane::Incidents => Tone::Red,
        Lane::Findings => Tone::Orange,
    }
}
