//! The one way in which findings are triaged. It obeys the same rights as reading does.

use chrono::TimeDelta;
use serde::Deserialize;
use strum::VariantArray;

use super::{
    ClusterReader, Member, Reader, Rights, Store, period,
    request::Error,
    rows::{Listing, Selection, Value},
    tables::findings::TRIAGE,
};
use crate::{
    ingest,
    model::{
        Time, text,
        triage::{Decision, Mark},
    },
    store::{self, Db, clusters, triage},
};

const LONGEST_TEXT: usize = 2_000;
const LONGEST_SNOOZE: TimeDelta = TimeDelta::days(366);

/// A decision as a form or a script sends it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Asked {
    /// The name of a mark, alone or after `undo-`.
    action: String,
    #[serde(alias = "reason", alias = "note", alias = "url")]
    text: String,
    until: String,
    /// Of someone whom the login does not name.
    name: String,
    pub form_token: String,
    /// How many rows the sender expects a filter to match.
    pub rows: Option<usize>,
}

impl Asked {
    pub fn decision(&self, now: Time) -> Result<Decision, Error> {
        let name = self.action.strip_prefix("undo-").unwrap_or(&self.action);
        let mark: Mark = name.parse().map_err(|_| {
            let known = text::list(Mark::VARIANTS, usize::MAX);
            Error::Invalid("action", format!("`{}` is unknown; there are {known}, and each after `undo-`", self.action))
        })?;
        let text = self.text.trim().replace("\r\n", "\n");
        let is_link = || url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let problem = match mark {
            _ if name != self.action => return Ok(Decision::Undo(mark)),
            _ if text.chars().count() > LONGEST_TEXT => format!("it may have {LONGEST_TEXT} characters at most"),
            Mark::Snooze if text.is_empty() => "a snooze needs a reason".to_owned(),
            Mark::Note if text.is_empty() => "the note is empty".to_owned(),
            Mark::Ticket if !is_link() => "a ticket's link starts with https:// or http://".to_owned(),
            _ => {
                let until = (mark == Mark::Snooze).then(|| self.until(now)).transpose()?;
                return Ok(Decision::Set { mark, text, until });
            }
        };
        Err(Error::Invalid("text", problem))
    }

    fn until(&self, now: Time) -> Result<Time, Error> {
        let length = humantime::parse_duration(&self.until).ok().and_then(|length| TimeDelta::from_std(length).ok());
        let until =
            length.and_then(|length| now.checked_add_signed(length)).or_else(|| period::until(&self.until).ok());
        let problem = "give a date within the next year, or a length such as 7d";
        until
            .filter(|until| now < *until && *until - now <= LONGEST_SNOOZE)
            .ok_or(Error::Invalid("snooze", problem.into()))
    }

    /// `known` is the name that the login gives.
    pub fn author(&self, known: Option<&str>) -> Result<String, Error> {
        match (known, self.name.trim()) {
            (Some(known), _) => Ok(known.to_owned()),
            (None, typed) if (1..=80).contains(&typed.chars().count()) => Ok(format!("{typed} (shared password)")),
            (None, _) => Err(Error::Invalid("name", "the password is shared, so say who you are".to_owned())),
        }
    }
}

/// Applies the decision to those of the findings that are open and visible. Returns how many it changed, or `None`
/// if there is no such finding.
pub(crate) async fn decide(
    store: &Store,
    rights: &Rights,
    keys: &[String],
    decision: &Decision,
    (author, now): (&str, Time),
) -> store::Result<Option<u64>> {
    let (rights, keys, decision, author) = (rights.clone(), keys.to_vec(), decision.clone(), author.to_owned());
    let record = async move |db: &mut Db| {
        let mut visible = clusters::all(db).await?;
        visible.retain(|cluster| rights.sees_cluster(&cluster.name));
        let mut open = triage::open_among(db, &keys).await?;
        open.retain(|(_, id, team)| rights.sees_team(team) && visible.iter().any(|cluster| cluster.id == *id));
        let (ids, touched): (Vec<i64>, Vec<i64>) = open.into_iter().map(|(id, cluster_id, _)| (id, cluster_id)).unzip();
        let changed = triage::record(db, &ids, &decision, &author, now).await?;
        Ok((touched, (!ids.is_empty()).then_some(changed)))
    };
    ingest::triage::change(store, now, record).await
}

impl Reader<'_> {
    /// The keys of all selected rows of a listing of findings.
    pub(crate) async fn finding_keys(
        &mut self,
        members: &[Member],
        listing: &Listing,
        selection: &Selection,
    ) -> Result<Vec<String>, Error> {
        let (asked, facets): (Vec<_>, _) = selection.facets.iter().cloned().partition(|(name, _)| *name == "cluster");
        let all = Selection { facets, search: selection.search.clone(), ..Selection::default() };
        let mut keys = Vec::new();
        for member in members.iter().filter(|member| asked.iter().all(|(_, name)| *name == member.cluster.name)) {
            let rows = self.within(&member.cluster, &member.scope).rows(listing, &all).await?;
            keys.extend(
                rows.iter().filter_map(|row| listing.value(row, "key").and_then(Value::as_str)).map(str::to_owned),
            );
        }
        Ok(keys)
    }
}

impl ClusterReader<'_> {
    /// The open findings that are acknowledged or snoozed.
    pub(crate) async fn put_aside_count(&mut self) -> store::Result<i64> {
        let selection = Selection { facets: vec![("state", PUT_ASIDE.to_owned())], ..Selection::default() };
        TRIAGE.count(self.db, &self.scope, &selection).await
    }
}

/// The states of the findings that [`ClusterReader::put_aside_count`] counts.
pub(crate) const PUT_ASIDE: &str = "acknowledged,snoozed";
