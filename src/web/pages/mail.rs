//! The weekly mail's preview, schedule and delivery log.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::{IntoResponse, Response};
use http::header;
use strum::VariantNames;

use crate::{
    config::Config,
    model::text,
    report::{
        Reader,
        alerts::DeliveryState,
        mail::{self, Content, Issue},
        monitoring::DeliveryCounts,
        tables::mail::DELIVERIES,
    },
    web::{Error, Html, Link, Page, Result, Route, Table, Visit, filters},
};

/// A mail's styles must be inline. In return the preview may load nothing and run nothing.
const PREVIEW_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; frame-ancestors 'self'";

pub fn routes() -> Vec<Route> {
    vec![Route::get("/mail", page), Route::get("/mail/preview", preview), Route::get("/mail/preview.txt", preview_text)]
}

#[derive(Template)]
#[template(path = "mail/page.html")]
struct Body {
    /// `None` without mail settings.
    plan: Option<Plan>,
    has_public_url: bool,
    counts: DeliveryCounts,
    /// With whether each is the one shown.
    audiences: Vec<(Link, bool)>,
    subject: String,
    html: Link,
    text: Link,
    log: Html,
}

struct Plan {
    next: String,
    recipients: String,
    /// Those in `mail.teams` that own nothing.
    unknown_teams: String,
}

impl From<mail::Error> for Error {
    fn from(error: mail::Error) -> Self {
        match error {
            mail::Error::Empty(error) => error.into(),
            mail::Error::Request(error) => error.into(),
            mail::Error::Store(error) => error.into(),
            other => Self::Internal(other.to_string()),
        }
    }
}

async fn content(visit: &mut Visit) -> Result<Content> {
    let issue =
        Issue { config: &visit.state.config, team: visit.scope.team.as_deref(), site: Some(&visit.state.base_path) };
    Ok(issue.preview(&mut Reader::new(&mut visit.db, &visit.rights)).await?)
}

async fn page(mut visit: Visit) -> Result<Page> {
    let config = visit.state.config.clone();
    let teams = Reader::new(&mut visit.db, &visit.rights).mail_teams(&config).await?;
    let plan = config.mail.as_ref().map(|mail| {
        let next = mail.schedule.next(visit.now, &mail.time_zone).map(|time| mail.time_zone.minute(time));
        let recipients = mail.recipients().filter(|(team, _)| *team == visit.scope.team.as_deref());
        let recipients = recipients.filter(|(team, _)| team.is_some() || visit.rights.sees_all_teams());
        Plan {
            next: format!("{} ({})", next.as_deref().unwrap_or("never"), mail.time_zone.name()),
            recipients: text::list(recipients.map(|(_, mailbox)| &mailbox.address), 10),
            unknown_teams: text::list(
                mail.teams.keys().filter(|team| visit.rights.sees_team(team) && !teams.contains(team)),
                10,
            ),
        }
    });
    let body = Body {
        plan,
        has_public_url: config.public_url.is_some(),
        counts: Reader::new(&mut visit.db, &visit.rights).delivery_counts().await?,
        audiences: audiences(&mut visit, &config).await?,
        subject: content(&mut visit).await?.subject,
        html: visit.links.report("/mail/preview", "Open by itself"),
        text: visit.links.report("/mail/preview.txt", "Text part"),
        log: Table::new(&DELIVERIES).choices("state", "State", DeliveryState::VARIANTS).load(&mut visit).await?,
    };
    visit.page("Weekly mail", &body)
}

/// The teams of all clusters. Each link leads through a cluster that has the team, as the site knows it only there.
async fn audiences(visit: &mut Visit, config: &Config) -> Result<Vec<(Link, bool)>> {
    let mut reader = Reader::new(&mut visit.db, &visit.rights);
    let mut homes = BTreeMap::new();
    for cluster in reader.mail_clusters(config).await? {
        for team in reader.cluster(&cluster).teams().await? {
            let home = homes.entry(team).or_insert_with(|| Some(cluster.name.clone()));
            *home = home.take().filter(|_| cluster.id != visit.cluster.id);
        }
    }
    let shown = visit.scope.team.as_deref().unwrap_or_default();
    let link = |text: &str, team: &str, elsewhere: Option<&str>| {
        let params: Vec<_> =
            [("team", team)].into_iter().chain(elsewhere.map(|cluster| ("cluster", cluster))).collect();
        (visit.links.report_with("/mail", text, &params), team == shown)
    };
    let teams = homes.iter().map(|(team, elsewhere)| link(team, team, elsewhere.as_deref()));
    Ok([link("All teams", "", None)].into_iter().chain(teams).collect())
}

async fn preview(mut visit: Visit) -> Result<Response> {
    // Links must leave the frame, which the site's other pages refuse to be in.
    let html = content(&mut visit).await?.html.replacen("<head>", r#"<head><base target="_top">"#, 1);
    Ok(([(header::CONTENT_SECURITY_POLICY, PREVIEW_POLICY)], axum::response::Html(html)).into_response())
}

async fn preview_text(mut visit: Visit) -> Result<String> {
    Ok(content(&mut visit).await?.text)
}
