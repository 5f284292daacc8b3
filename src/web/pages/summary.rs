//! A scope at a glance. The overview, a team's page and a namespace's all open with it.

use askama::Template;

use super::{qos::Trend, sizing, stability};
use crate::{
    model::{Severity, Time},
    report::{
        rows::{Change, ChangeCounts, Counts, Selection},
        tables::findings,
    },
    rules::{self, Family, NotEvaluated},
    web::{
        Html, Links, Result, Visit, cards,
        charts::{Tone, Unit},
        filters,
    },
};

/// So many workloads that are down are named, and kept out of what needs attention next.
const DOWN: usize = 50;
const URGENT: usize = 6;
const CHANGED: usize = 4;

#[derive(Template)]
#[template(path = "parts/summary.html")]
struct Summary {
    links: Links,
    period: String,
    is_trusted: bool,
    is_filtered: bool,
    /// The least severity that is counted.
    severity: Severity,
    counts: Counts,
    changes: ChangeCounts,
    suppressed: i64,
    put_aside: i64,
    put_aside_link: Html,
    /// Set if it lies in the period: what it found is then not truly new.
    first_scan: Option<Time>,
    /// Empty if no workload is down.
    down: Html,
    urgent: Html,
    appeared: Html,
    fixed: Html,
    stability: Html,
    sizing: Html,
    placement: Counts,
    placement_is_judged: bool,
    findings_trend: Html,
    qos_trend: Html,
}

impl Summary {
    /// The link for a number of open findings of exactly one severity.
    fn open(&self, count: &i64, severity: &str, text: &str) -> Html {
        self.links
            .report_with("/findings", text, &[("findings.only_severity", severity)])
            .counting(count, findings::OPEN.name)
    }

    fn changed(&self, count: &i64, changes: &str, text: &str) -> Html {
        self.links.report_with("/changes", text, &[("changes.change", changes)]).counting(count, findings::CHANGES.name)
    }

    fn appeared_count(&self) -> i64 {
        self.changes.new + self.changes.returned
    }
}

pub async fn load(visit: &mut Visit) -> Result<Html> {
    let (scope, links) = (visit.scope.clone(), visit.links.clone());
    let mut appeared = visit.reader().changed_folded(Change::Returned, CHANGED).await?;
    appeared.extend(visit.reader().changed_folded(Change::New, CHANGED).await?);
    appeared.sort_by_key(|entry| std::cmp::Reverse(entry.finding.severity));
    appeared.truncate(CHANGED);
    let (down_count, down) = visit.reader().down_now(DOWN).await?;
    let mut urgent = visit.reader().most_urgent_folded(URGENT + down.len()).await?;
    urgent.retain(|entry| entry.wall.is_some() || down.iter().all(|row| row.finding.key != entry.finding.key));
    urgent.truncate(URGENT);
    let trend = Trend::load(visit).await?;
    let findings_trend = trend
        .chart("Open findings", Unit::Count)
        .line("Availability", Tone::Orange, trend.of(|point| point.availability_findings))
        .line("Placement", Tone::Blue, trend.of(|point| point.placement_findings))
        .line("Stability", Tone::Red, trend.of(|point| point.stability_findings))
        .line("Resilience", Tone::Purple, trend.of(|point| point.resilience_findings))
        .line("Sizing", Tone::Green, trend.of(|point| point.sizing_findings));
    let is_placement =
        |skipped: &NotEvaluated| rules::by_id(&skipped.rule).is_some_and(|rule| rule.family == Family::Placement);
    let (put_aside, put_aside_link) = cards::put_aside(visit).await?;
    let summary = Summary {
        put_aside,
        put_aside_link,
        period: visit.period_words(),
        is_filtered: visit.is_filtered(),
        severity: scope.severity.unwrap_or(Severity::Info),
        is_trusted: visit.freshness().is_trusted(),
        counts: visit.reader().finding_counts(None).await?,
        changes: visit.reader().change_counts().await?,
        suppressed: visit.reader().count(&findings::SUPPRESSED, &Selection::default()).await?,
        first_scan: visit.reader().first_scan().await?.filter(|time| *time > scope.since),
        down: cards::down(&links, down_count, &down, scope.scanned_at)?,
        urgent: cards::folded_briefs(&links, &urgent, true)?,
        appeared: cards::folded_briefs(&links, &appeared, false)?,
        fixed: cards::folded_briefs(&links, &visit.reader().changed_folded(Change::Fixed, CHANGED).await?, false)?,
        stability: stability::summary_card(visit).await?,
        sizing: sizing::summary_card(visit, vec![trend.cpu_requested().html()?, trend.memory_requested().html()?])
            .await?,
        placement: visit.reader().finding_counts(Some(Family::Placement)).await?,
        placement_is_judged: !visit.cluster.not_evaluated.iter().any(is_placement),
        findings_trend: findings_trend.html()?,
        qos_trend: trend.pods_by_class().html()?,
        links,
    };
    Html::of(&summary)
}
