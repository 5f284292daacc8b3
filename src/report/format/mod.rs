//! A listing's rows as text. Each format is a file.

mod csv;
mod json;
mod markdown;
mod terminal;

use std::{
    io::{self, Write},
    ops::ControlFlow,
};

use super::{Member, period};
use crate::{
    model::{Bytes, Millicores, Time, text},
    store::{
        Db, Result, Scope,
        clusters::ClusterRow,
        listing::{Column, Kind, Listing, Row, Selection},
        query::Query,
        sql::Value,
    },
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    clap::ValueEnum,
    strum::EnumString,
    strum::Display,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Table,
    Json,
    Csv,
    Markdown,
}

/// Turns rows into text as they come, so that an export of any size takes little memory.
trait Writer: Send {
    fn row(&mut self, row: Row) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}

/// It gets many small writes, so it should have a buffer.
pub(crate) type Out<'a> = &'a mut (dyn Write + Send);

/// What the rows of an export are of.
#[derive(Clone, Copy)]
pub(super) enum About<'a> {
    Cluster(&'a ClusterRow, &'a Scope),
    /// The same, with more fields for the head of the JSON.
    Computed(&'a ClusterRow, &'a Scope, &'a serde_json::Map<String, serde_json::Value>),
    AllClusters(&'a [Member]),
}

/// The outer error is the database's, and the inner one the output's.
pub(super) async fn write(
    db: &mut Db,
    query: &Query<'_>,
    about: About<'_>,
    format: Format,
    out: Out<'_>,
) -> Result<io::Result<()>> {
    let mut writer = match start(query.listing, about, format, out) {
        Ok(writer) => writer,
        Err(error) => return Ok(Err(error)),
    };
    let mut written = Ok(());
    let take = |row| {
        written = writer.row(row);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    query.each(db, take).await?;
    Ok(written.and_then(|()| writer.finish()))
}

fn start<'a>(listing: &'a Listing, about: About, format: Format, out: Out<'a>) -> io::Result<Box<dyn Writer + 'a>> {
    Ok(match format {
        Format::Table => Box::new(terminal::Table::new(listing, out)),
        Format::Json => Box::new(json::Json::start(listing, about, out)?),
        Format::Csv => Box::new(csv::Csv::start(listing, out)?),
        Format::Markdown => Box::new(markdown::Markdown::start(listing, about, out)?),
    })
}

/// One listing of one cluster, in memory. The reader exports within its rights, and streams.
#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub listing: &'static Listing,
    pub cluster: &'a ClusterRow,
    pub scope: &'a Scope,
    pub selection: &'a Selection,
}

impl Export<'_> {
    /// For rows that are computed, and not read from the database. `more` goes into the head of the JSON.
    pub fn render_rows(
        self,
        rows: Vec<Row>,
        format: Format,
        more: serde_json::Map<String, serde_json::Value>,
    ) -> Vec<u8> {
        let mut text = Vec::new();
        let about = About::Computed(self.cluster, self.scope, &more);
        // Writing to memory cannot fail.
        _ = start(self.listing, about, format, &mut text).and_then(|mut writer| {
            rows.into_iter().try_for_each(|row| writer.row(row))?;
            writer.finish()
        });
        text
    }

    pub async fn render(self, db: &mut Db, format: Format) -> Result<Vec<u8>> {
        let (query, mut text) = (self.listing.query(self.scope, self.selection), Vec::new());
        // Writing to memory cannot fail.
        _ = write(db, &query, About::Cluster(self.cluster, self.scope), format, &mut text).await?;
        Ok(text)
    }
}

pub use self::csv::as_text as spreadsheet_text;

/// What stands for a value that is unknown or does not apply.
pub const NOTHING: &str = "–";

/// A value as people read it.
pub fn readable(kind: Kind, value: &Value) -> String {
    match (kind, value) {
        (_, Value::Null | Value::Blob(_) | Value::Unencodable(_)) => NOTHING.to_owned(),
        (Kind::Json, Value::Text(json)) => {
            serde_json::from_str(json).map_or_else(|_| json.clone(), |parsed| flattened(&parsed))
        }
        (_, Value::Text(text)) if text.is_empty() => NOTHING.to_owned(),
        (_, Value::Text(text)) => text.clone(),
        (_, Value::Real(number)) => text::grouped(&((number * 100.0).round() / 100.0).to_string()),
        (Kind::Bytes, Value::Integer(0)) => "0".to_owned(),
        (Kind::Bytes, Value::Integer(number)) => Bytes(*number).to_string(),
        (Kind::Millicores, Value::Integer(number)) => Millicores(*number).to_string(),
        (Kind::Time, Value::Integer(seconds)) => text::minute(time(*seconds)),
        (Kind::Flag, Value::Integer(flag)) => if *flag == 0 { "no" } else { "yes" }.to_owned(),
        (_, Value::Integer(number)) => text::grouped(&number.to_string()),
    }
}

/// A difference, as people read it: `+3`.
pub fn readable_change(kind: Kind, value: &Value) -> String {
    let sign = if value.as_i64().is_some_and(|number| number > 0) { "+" } else { "" };
    format!("{sign}{}", readable(kind, value))
}

pub fn readable_in(column: &Column, value: &Value) -> String {
    if column.is_signed { readable_change(column.kind, value) } else { readable(column.kind, value) }
}

fn flattened(json: &serde_json::Value) -> String {
    use serde_json::Value::{Array, Null, Object, String as Text};
    /// A pod can fit thousands of nodes; JSON and CSV hold them all.
    const LISTED: usize = 6;
    match json {
        Null => NOTHING.to_owned(),
        Text(text) => text.clone(),
        Array(items) if items.is_empty() => "none".to_owned(),
        Array(items) if items.iter().any(|item| item.as_str().is_some_and(|text| text.contains(' '))) => {
            items.iter().map(flattened).collect::<Vec<_>>().join("; ")
        }
        Array(items) => text::list(items.iter().map(flattened), LISTED),
        Object(map) => {
            map.iter().map(|(key, value)| format!("{key}: {}", flattened(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

fn time(seconds: i64) -> Time {
    Time::from_timestamp(seconds, 0).unwrap_or_default()
}

fn exported_time(seconds: i64) -> String {
    period::rfc3339(time(seconds))
}

fn shown(listing: &Listing) -> impl Iterator<Item = &'static Column> + use<> {
    listing.columns.iter().filter(|column| column.is_shown())
}

/// The cells of the columns that people see, safe for a terminal. A workload is given with its kind.
fn readable_cells(listing: &Listing, row: &Row) -> Vec<String> {
    let cell = |(column, value): (&Column, &Value)| {
        let kind = listing.value(row, "kind").and_then(Value::as_str).filter(|_| column.kind == Kind::Workload);
        let text = readable_in(column, value);
        text::printable(&kind.map(|kind| format!("{kind}/{text}")).unwrap_or(text)).into_owned()
    };
    listing.columns.iter().zip(row).filter(|(column, _)| column.is_shown()).map(cell).collect()
}
