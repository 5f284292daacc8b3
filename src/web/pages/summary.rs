//! A scope at a glance. The overview, a team's page and a namespace's all open with it.

use askama::Template;

use super::{qos::Trend, sizing, stability};
use crate::{
    model::Time,
    rules::{self, Family, NotEvaluated},
    store::{
        findings::{self, Change, ChangeCounts, Counts},
        listing::Selection,
        scans, suppressions,
    },
    web::{
        Html, Links, Result, Visit, cards,
        charts::{Tone, Unit},
        filters,
    },
};

const URGENT: usize = 6;
const CHANGED: usize = 4;

#[derive(Template)]
#[template(path = "parts/summary.html")]
struct Summary {
    links: Links,
    period: String,
    is_trusted: bool,
    counts: Counts,
    changes: ChangeCounts,
    suppressed: i64,
    /// Set if it lies in the period: what it found is then not truly new.
    first_scan: Option<Time>,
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

pub async fn load(visit: &mut Visit) -> Result<Html> {
    let (scope, links) = (visit.scope.clone(), visit.links.clone());
    let mut appeared = findings::changed(&mut visit.db, &scope, Change::Returned, CHANGED).await?;
    appeared.extend(findings::changed(&mut visit.db, &scope, Change::New, CHANGED).await?);
    appeared.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    appeared.truncate(CHANGED);
    let trend = Trend::load(visit).await?;
    let findings_trend = trend
        .chart("Open findings", Unit::Count)
        .line("Placement", Tone::Blue, trend.of(|point| point.placement_findings))
        .line("Stability", Tone::Red, trend.of(|point| point.stability_findings))
        .line("Sizing", Tone::Green, trend.of(|point| point.sizing_findings));
    let is_placement =
        |own: &NotEvaluated| rules::by_id(&own.rule).is_some_and(|rule| rule.family == Family::Placement);
    let summary = Summary {
        period: visit.period_words(),
        is_trusted: visit.freshness().is_trusted(),
        counts: findings::counts(&mut visit.db, &scope, None).await?,
        changes: findings::change_counts(&mut visit.db, &scope).await?,
        suppressed: suppressions::SUPPRESSED.count(&mut visit.db, &scope, &Selection::default()).await?,
        first_scan: scans::first(&mut visit.db, scope.cluster_id).await?.filter(|time| *time > scope.since),
        urgent: cards::briefs(&links, &findings::most_urgent(&mut visit.db, &scope, URGENT).await?, true)?,
        appeared: cards::briefs(&links, &appeared, false)?,
        fixed: cards::briefs(&links, &findings::changed(&mut visit.db, &scope, Change::Fixed, CHANGED).await?, false)?,
        stability: stability::summary_card(visit).await?,
        sizing: sizing::summary_card(visit, vec![trend.cpu_requested().html()?, trend.memory_requested().html()?])
            .await?,
        placement: findings::counts(&mut visit.db, &scope, Some(Family::Placement)).await?,
        placement_is_judged: !visit.cluster.not_evaluated.iter().any(is_placement),
        findings_trend: findings_trend.html()?,
        qos_trend: trend.pods_by_class().html()?,
        links,
    };
    Html::of(&summary)
}
