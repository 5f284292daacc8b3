//! Findings as pages show them: in full with evidence and fix, or as a table.

use askama::Template;

use super::{
    Html, Link, Links, Result, Table, Visit,
    charts::{Bars, Tone},
    filters,
};
use crate::{
    model::{Detail, FixStep, FunnelStep, Snippet, Time, text, triage::Mark},
    report::{
        rows::{DownRow, FindingRow, MarkRow},
        tables::findings,
        triage::PUT_ASIDE,
        walls::{Folded, Wall},
    },
    rules::{self, Family},
};

#[derive(Template)]
#[template(path = "parts/finding.html")]
struct Card<'a> {
    finding: &'a FindingRow,
    detail: &'a Detail,
    /// Those that have not ended.
    marks: Vec<MarkRow>,
    funnel: Html,
    remedy: Html,
    /// The finding above whose change mends this one too.
    same_remedy: Option<&'a FindingRow>,
    rule: Link,
    history: Link,
}

#[derive(Template)]
#[template(path = "parts/snippets.html")]
struct Snippets<'a> {
    snippets: &'a [Snippet],
}

#[derive(Template)]
#[template(path = "parts/steps.html")]
struct Steps<'a> {
    steps: Vec<(&'a FixStep, Html)>,
}

#[derive(Template)]
#[template(path = "parts/briefs.html")]
struct Briefs<'a> {
    entries: &'a [Folded],
    links: &'a Links,
    with_fix: bool,
}

#[derive(Template)]
#[template(path = "parts/down.html")]
struct DownNow<'a> {
    count: i64,
    /// Each with its link, and the words for how far it is down.
    workloads: Vec<(&'a FindingRow, Link, String)>,
    /// Those that are only named.
    others: Vec<Link>,
    links: &'a Links,
}

/// A finding is read best beside all else about its workload.
fn link(links: &Links, finding: &FindingRow) -> Link {
    let workload = finding.subject();
    if finding.namespace.is_empty() || finding.closed_at.is_some() {
        return links.finding(&finding.key, &workload.short());
    }
    links.workload(&workload).titled(workload.short()).at(&format!("finding-{}", finding.key))
}

impl Briefs<'_> {
    fn link(&self, finding: &FindingRow) -> Link {
        link(self.links, finding)
    }

    fn wall_link(&self, wall: &Wall, finding: &FindingRow) -> Html {
        wall.link(finding, self.links).counting(wall.count, wall.table())
    }
}

/// Findings in a line or two each.
pub fn briefs(links: &Links, findings: &[FindingRow], with_fix: bool) -> Result<Html> {
    let single = |finding: &FindingRow| Folded { finding: finding.clone(), wall: None };
    folded_briefs(links, &findings.iter().map(single).collect::<Vec<_>>(), with_fix)
}

pub(super) fn folded_briefs(links: &Links, entries: &[Folded], with_fix: bool) -> Result<Html> {
    if entries.is_empty() { Ok(Html::default()) } else { Html::of(&Briefs { entries, links, with_fix }) }
}

/// The worst of the `count` workloads that are down as of this scan. Empty if there is none.
pub(super) fn down(links: &Links, count: i64, worst: &[DownRow], scanned_at: Time) -> Result<Html> {
    const EXPLAINED: usize = 6;
    let others = worst.iter().skip(EXPLAINED).map(|row| link(links, &row.finding)).collect();
    let mut workloads = Vec::new();
    for row in worst.iter().take(EXPLAINED) {
        let (finding, down) = (&row.finding, row.down());
        let length = down.since.map(|since| format!(" for {}", text::duration(scanned_at - since))).unwrap_or_default();
        workloads.push((finding, link(links, finding), format!("{} of {} ready{length}", down.ready, down.wanted)));
    }
    if count == 0 { Ok(Html::default()) } else { Html::of(&DownNow { count, workloads, others, links }) }
}

/// How many open findings are acknowledged or snoozed, and the link that lists them.
pub(super) async fn put_aside(visit: &mut Visit) -> Result<(i64, Html)> {
    let count = visit.reader().put_aside_count().await?;
    let link = visit.links.report_with("/triage", "acknowledged or snoozed", &[("triage.state", PUT_ASIDE)]);
    Ok((count, link.counting(count, findings::TRIAGE.name)))
}

/// One finding in full.
pub async fn finding(visit: &mut Visit, finding: &FindingRow) -> Result<Html> {
    Ok(in_full(visit, std::slice::from_ref(finding)).await?.into_iter().collect())
}

/// Findings in full. Where several have one remedy, the first shows it and the others point there.
pub(super) async fn in_full(visit: &mut Visit, findings: &[FindingRow]) -> Result<Vec<Html>> {
    let (mut shown, mut cards): (Vec<(&FindingRow, Detail)>, Vec<Html>) = Default::default();
    for finding in findings {
        let detail = visit.reader().finding_detail(finding).await?;
        let same_remedy = shown.iter().find(|(_, earlier)| earlier.has_same_remedy(&detail)).map(|(first, _)| *first);
        let mut marks = visit.reader().finding_marks(finding).await?;
        marks.retain(|row| row.ended_at.is_none());
        cards.push(Html::of(&Card {
            marks,
            finding,
            funnel: funnel(&detail.funnel)?,
            remedy: if same_remedy.is_none() { remedy(&finding.fix, &detail)? } else { Html::default() },
            same_remedy,
            detail: &detail,
            rule: visit.links.rule(&finding.rule),
            history: visit.links.finding(&finding.key, &format!("First seen {}", finding.first_seen.date_naive())),
        })?);
        shown.push((finding, detail));
    }
    Ok(cards)
}

/// The steps of a fix, each with its YAML for Git and its commands, and then whatever else there is to copy.
fn remedy(fix: &str, detail: &Detail) -> Result<Html> {
    let steps = match &detail.steps[..] {
        [] => return snippets(&detail.snippets),
        [only] if !only.downtime && fix.contains(&only.text) => return snippets(&detail.snippets),
        steps => steps.iter().map(|step| Ok((step, snippets(&step.snippets())?))).collect::<Result<_>>()?,
    };
    Ok([Html::of(&Steps { steps })?, snippets(&detail.other_snippets())?].into_iter().collect())
}

/// YAML and commands, each with a button that copies it.
pub fn snippets(snippets: &[Snippet]) -> Result<Html> {
    Html::of(&Snippets { snippets })
}

/// How many nodes each placement filter leaves.
pub fn funnel(steps: &[FunnelStep]) -> Result<Html> {
    let bars = steps.iter().fold(Bars::new(), |bars, step| {
        let tone = if step.nodes == 0 { Tone::Red } else { Tone::Blue };
        bars.row(Html::prose(&step.label), step.nodes as f64, step.nodes, tone)
    });
    bars.html()
}

/// The table of open findings, of one family or of all.
pub fn table(family: Option<Family>) -> Table {
    let ids = rules::all().filter(|rule| family.is_none_or(|family| rule.family == family)).map(|rule| rule.id);
    let table = Table::new(&findings::OPEN).choices("rule", "Rule", ids);
    match family {
        Some(family) => table.only("family", family.into()),
        None => table,
    }
}
