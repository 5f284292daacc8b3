//! Open findings, one finding with its life, and those that are suppressed.

use askama::Template;
use axum::extract::Path;

use super::triage;
use crate::{
    model::{Snippet, text},
    report::{
        Reader,
        rows::{FindingPeriod, FindingRow, Selection},
        tables::findings,
    },
    rules::suppression::{IGNORE, IGNORE_REASON},
    web::{Error, Html, Links, Page, Result, Table, Visit, cards, filters},
};

#[derive(Template)]
#[template(path = "pages/findings.html")]
struct ListBody {
    table: Html,
    suppressed: i64,
    suppressed_link: Html,
    put_aside: i64,
    put_aside_link: Html,
}

#[derive(Template)]
#[template(path = "pages/finding.html")]
struct OneBody<'a> {
    finding: &'a FindingRow,
    links: &'a Links,
    card: Html,
    triage: Html,
    periods: Vec<FindingPeriod>,
    ways_to_suppress: Html,
}

#[derive(Template)]
#[template(path = "pages/suppressed.html")]
struct SuppressedBody {
    hidden: Html,
    idle: Html,
}

pub async fn list(mut visit: Visit) -> Result<Page> {
    let suppressed = visit.reader().count(&findings::SUPPRESSED, &Selection::default()).await?;
    let (put_aside, put_aside_link) = cards::put_aside(&mut visit).await?;
    let body = ListBody {
        put_aside,
        put_aside_link,
        table: cards::table(None).with_triage().load(&mut visit).await?,
        suppressed,
        suppressed_link: visit
            .links
            .report("/suppressed", "suppressed")
            .counting(suppressed, findings::SUPPRESSED.name),
    };
    visit.report("Open findings", body).await
}

#[derive(Template)]
#[template(path = "pages/down.html")]
struct DownBody {
    table: Html,
}

pub async fn down(mut visit: Visit) -> Result<Page> {
    let table = Table::new(&findings::DOWN).load(&mut visit).await?;
    visit.report("Down now", DownBody { table }).await
}

pub async fn one(mut visit: Visit, Path(key): Path<String>) -> Result<Page> {
    let holder = Reader::new(&mut visit.db, &visit.rights).cluster_of_finding(&visit.clusters, &key).await?.cloned();
    if let Some(cluster) = holder.filter(|cluster| cluster.id != visit.cluster.id || visit.fleet.is_some()) {
        visit.move_to(cluster).await?;
    }
    let found = visit.reader().finding(&key).await?;
    let finding = found.ok_or_else(|| Error::NotFound(format!("there is no finding `{key}`")))?;
    let is_shown = finding.closed_at.is_none() && finding.suppression().is_none();
    let body = OneBody {
        card: cards::finding(&mut visit, &finding).await?,
        triage: triage::section(&mut visit, &finding).await?,
        periods: visit.reader().finding_periods(&finding).await?,
        ways_to_suppress: if is_shown { cards::snippets(&ways_to_suppress(&finding))? } else { Html::default() },
        finding: &finding,
        links: &visit.links,
    };
    Ok(visit.page(&format!("{} in {}", finding.rule, finding.subject().short()), &body)?.under(Html::text("Finding")))
}

fn ways_to_suppress(finding: &FindingRow) -> Vec<Snippet> {
    let workload = format!("{}/{}", finding.kind, finding.name);
    let scopes = [
        ("namespace", Some(&finding.namespace).filter(|name| !name.is_empty())),
        ("workload", Some(&workload)),
        ("container", finding.container.as_ref()),
    ];
    let line = |(key, value): (&str, Option<&String>)| Some(format!("    {key}: {}\n", text::yaml_scalar(value?)));
    let scopes: String = scopes.into_iter().filter_map(line).collect();
    let entry = format!("suppress:\n  - rule: {}\n{scopes}    reason: Why this is acceptable", finding.rule);
    let mut ways = vec![Snippet { title: "In the config file".to_owned(), text: entry }];
    if !finding.namespace.is_empty() {
        let item = [Some(finding.rule.as_str()), finding.container.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(":");
        let text = format!(
            "metadata:\n  annotations:\n    {IGNORE}: {}\n    {IGNORE_REASON}: Why this is acceptable",
            text::yaml_scalar(&item)
        );
        ways.push(Snippet { title: "Or on the workload".to_owned(), text });
    }
    ways
}

pub async fn suppressed(mut visit: Visit) -> Result<Page> {
    let body = SuppressedBody {
        hidden: Table::new(&findings::SUPPRESSED).load(&mut visit).await?,
        idle: Table::new(&findings::IDLE).load(&mut visit).await?,
    };
    visit.report("Suppressed findings", body).await
}
