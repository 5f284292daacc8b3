//! What triage by a form and triage by the API have in common.

use askama::Template;
use chrono::TimeDelta;

use super::{Error, Html, Result, Triager, Visit};
use crate::{
    model::{text, triage::Mark},
    report::{
        Member, Reader,
        rows::{Listing, Selection},
        triage::{self, Asked},
    },
};

#[derive(Template)]
#[template(path = "triage/forms.html")]
struct Forms<'a> {
    triager: Option<&'a Triager>,
    action: String,
    /// The marks that can be undone.
    standing: &'a [Mark],
    /// How many rows of a table it is for.
    rows: Option<i64>,
    today: String,
    next_week: String,
}

/// They are sent to the page that they are on, with its filters.
pub(super) fn forms(visit: &Visit, standing: &[Mark], rows: Option<i64>) -> Result<Html> {
    Html::of(&Forms {
        triager: visit.triager.as_ref(),
        action: visit.links.href(&visit.path, &visit.params).unwrap_or_default(),
        standing,
        rows,
        today: visit.now.date_naive().to_string(),
        next_week: (visit.now + TimeDelta::days(7)).date_naive().to_string(),
    })
}

pub(super) fn triager(visit: &Visit) -> Result<&Triager> {
    let advice = "Triage needs a signed-in user, or a token that has `triage: true` under `access.tokens`.";
    visit.triager.as_ref().ok_or_else(|| Error::Forbidden(advice.to_owned()))
}

/// Refuses if a scan has changed their number, so that nothing is put aside unseen.
pub(super) async fn keys_under_filter(
    visit: &mut Visit,
    listing: &Listing,
    selection: &Selection,
    asked: &Asked,
) -> Result<Vec<String>> {
    let one =
        || vec![Member { cluster: visit.cluster.clone(), scope: visit.scope.clone(), freshness: visit.freshness() }];
    let members = visit.fleet.clone().unwrap_or_else(one);
    let keys = Reader::new(&mut visit.db, &visit.rights).finding_keys(&members, listing, selection).await?;
    match asked.rows.filter(|expected| *expected != keys.len()) {
        Some(expected) => Err(Error::BadRequest(format!(
            "the filter now matches {}, and not {expected}, so nothing was changed; look at them again",
            text::count(keys.len(), "row")
        ))),
        None => Ok(keys),
    }
}

/// Returns how many findings it changed.
pub(super) async fn apply(visit: Visit, keys: &[String], asked: &Asked) -> Result<u64> {
    let (author, decision) = (asked.author(triager(&visit)?.name.as_deref())?, asked.decision(visit.now)?);
    let Visit { db, state, rights, now, .. } = visit;
    // A write may wait for a scan, and must not keep a page's connection meanwhile.
    drop(db);
    let changed = triage::decide(&state.store, &rights, keys, &decision, (&author, now)).await?;
    changed.ok_or_else(|| Error::NotFound("there is no such open finding".to_owned()))
}
