//! Triage in the browser: its forms, where they are sent, and the list of what is put aside.

use askama::Template;
use axum::{
    Form,
    extract::{Path, rejection::FormRejection},
    response::Redirect,
};

use crate::{
    model::triage::Mark,
    report::{
        rows::{FindingRow, Listing, MarkRow},
        tables::findings,
        triage::Asked,
    },
    web::{Error, Html, Page, Result, Table, Triager, Visit, decide, filters},
};

#[derive(Template)]
#[template(path = "triage/page.html")]
struct Body {
    table: Html,
}

pub async fn page(mut visit: Visit) -> Result<Page> {
    let table = table().load(&mut visit).await?;
    visit.report("Triage", Body { table }).await
}

pub(super) fn table() -> Table {
    Table::new(&findings::TRIAGE).choices("state", "State", ["acknowledged", "snoozed", "noted"]).with_triage()
}

#[derive(Template)]
#[template(path = "triage/section.html")]
struct Section {
    marks: Vec<MarkRow>,
    forms: Html,
}

/// A finding's forms, and what has been said of it.
pub(super) async fn section(visit: &mut Visit, finding: &FindingRow) -> Result<Html> {
    let marks = visit.reader().finding_marks(finding).await?;
    if finding.closed_at.is_some() {
        return if marks.is_empty() {
            Ok(Html::default())
        } else {
            Html::of(&Section { marks, forms: Html::default() })
        };
    }
    let standing: Vec<Mark> = marks.iter().filter(|row| row.ended_at.is_none()).map(|row| row.mark).collect();
    Html::of(&Section { marks, forms: decide::forms(visit, &standing, None)? })
}

type Sent = std::result::Result<Form<Asked>, FormRejection>;

pub async fn of_one(visit: Visit, Path(key): Path<String>, sent: Sent) -> Result<Redirect> {
    let (asked, back) = (checked(&visit, sent)?, here(&visit));
    decide::apply(visit, &[key], &asked).await?;
    Ok(Redirect::to(&format!("{back}#triage")))
}

pub async fn of_open_rows(visit: Visit, sent: Sent) -> Result<Redirect> {
    of_rows(visit, &findings::OPEN, sent).await
}

pub async fn of_marked_rows(visit: Visit, sent: Sent) -> Result<Redirect> {
    of_rows(visit, &findings::TRIAGE, sent).await
}

/// Ends on the Triage page, where the rows are now and where it can be undone.
async fn of_rows(mut visit: Visit, listing: &'static Listing, sent: Sent) -> Result<Redirect> {
    let asked = checked(&visit, sent)?;
    let selection = Table::new(listing).asked(&visit)?;
    let keys = decide::keys_under_filter(&mut visit, listing, &selection, &asked).await?;
    let target = visit.links.report("/triage", "").href.unwrap_or_default();
    decide::apply(visit, &keys, &asked).await?;
    Ok(Redirect::to(&target))
}

fn here(visit: &Visit) -> String {
    visit.links.href(&visit.path, &visit.params).unwrap_or_default()
}

fn checked(visit: &Visit, sent: Sent) -> Result<Asked> {
    let Triager { form_token, .. } = decide::triager(visit)?;
    let Form(asked) = sent.map_err(|rejection| Error::BadRequest(rejection.body_text()))?;
    if !form_token.matches(&asked.form_token) {
        return Err(Error::Forbidden("This form is out of date. Go back, reload the page and try again.".to_owned()));
    }
    Ok(asked)
}
