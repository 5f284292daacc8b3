//! A table that can be searched, sorted and paged in SQL. One declaration serves the web pages, the
//! API and `podledger report`, so they cannot disagree.

use super::{
    Scope,
    sql::{Sql, Value},
};

#[derive(Debug)]
pub struct Listing {
    /// As in `podledger report NAME` and `/api/v1/NAME`.
    pub name: &'static str,
    /// What a row is, to follow "a row per".
    pub row: &'static str,
    /// A `SELECT` that yields every column under its name, without `ORDER BY`.
    pub source: fn(&Scope) -> Sql,
    pub columns: &'static [Column],
    /// The default `ORDER BY`, which also breaks ties. It must leave none, or pages would overlap.
    pub order: &'static str,
    /// What to say when it has no rows.
    pub empty: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// Its name in SQL, JSON and CSV.
    pub name: &'static str,
    /// Its heading where people read it. Without one, it is in JSON and CSV only.
    pub title: &'static str,
    pub kind: Kind,
    /// Whether it can be asked for by value, as in `?rule=stranded`.
    pub is_facet: bool,
    /// Whether it is a difference, and so is shown with its sign.
    pub is_signed: bool,
    /// Where its cell links to: a path whose `{marks}` name other columns. Of several paths with `|` between them,
    /// the first is taken whose columns all have a value.
    pub link: Option<&'static str>,
    /// The condition that it holds a word, where that is cheaper than reading it in each row.
    pub(super) search: Option<fn(&str) -> Sql>,
    /// A second column of the source in which a facet's value may stand instead.
    pub(super) or_column: Option<&'static str>,
    /// For a large value: a column of the source, and the expression that looks the value up by it. That is done
    /// after sorting, so that a sort need not hold the value.
    pub(super) lookup: Option<(&'static str, &'static str)>,
    /// Makes its value from the JSON that the source yields.
    pub(super) derive: Option<fn(&str) -> serde_json::Result<Value>>,
}

/// How a value is shown. JSON and CSV hold it as stored, except as noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// Sentences, with code between backticks.
    Prose,
    /// A word from a short list, such as a cause or a QoS class.
    Badge,
    Number,
    Millicores,
    Bytes,
    /// Exported as RFC 3339.
    Time,
    /// Exported as a boolean.
    Flag,
    /// JSON text, exported as the value that it holds.
    Json,
    /// A rank, exported as its name.
    Severity,
    /// The column `name`, beside `kind` and `namespace`.
    Workload,
    Namespace,
    Node,
    Team,
    Rule,
}

impl Kind {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Millicores | Self::Bytes)
    }

    pub(super) fn is_searched(self) -> bool {
        !self.is_numeric() && !matches!(self, Self::Time | Self::Flag | Self::Json | Self::Severity)
    }
}

impl Column {
    pub const fn new(name: &'static str, title: &'static str, kind: Kind) -> Self {
        Self {
            name,
            title,
            kind,
            is_facet: false,
            is_signed: false,
            link: None,
            search: None,
            or_column: None,
            lookup: None,
            derive: None,
        }
    }

    /// A column for JSON and CSV alone.
    pub const fn data(name: &'static str, kind: Kind) -> Self {
        Self::new(name, "", kind)
    }

    pub const fn facet(self) -> Self {
        Self { is_facet: true, ..self }
    }

    pub const fn signed(self) -> Self {
        Self { is_signed: true, ..self }
    }

    pub const fn linking(self, path: &'static str) -> Self {
        Self { link: Some(path), ..self }
    }

    pub const fn or_column(self, name: &'static str) -> Self {
        Self { or_column: Some(name), ..self }
    }

    pub(crate) const fn searched_by(self, condition: fn(&str) -> Sql) -> Self {
        Self { search: Some(condition), ..self }
    }

    pub(crate) const fn looked_up(self, lookup: (&'static str, &'static str)) -> Self {
        Self { lookup: Some(lookup), ..self }
    }

    pub(crate) const fn derived_by(self, derive: fn(&str) -> serde_json::Result<Value>) -> Self {
        Self { derive: Some(derive), ..self }
    }

    pub fn is_shown(&self) -> bool {
        !self.title.is_empty()
    }
}

/// Which rows are wanted, and in what order.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Columns that must hold exactly these values. A rule, a badge or a severity may list several, with commas.
    pub facets: Vec<(&'static str, String)>,
    /// Words that must each occur in some text that a page shows of the row.
    pub search: String,
    pub sort: Option<Sort>,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: &'static str,
    pub descending: bool,
}

/// Values in the order of the listing's columns.
pub type Row = Vec<Value>;

impl Listing {
    pub fn column(&self, name: &str) -> Option<&'static Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn value<'r>(&self, row: &'r Row, name: &str) -> Option<&'r Value> {
        row.get(self.columns.iter().position(|column| column.name == name)?)
    }
}

/// A pattern for `LIKE … ESCAPE '\'` that finds this text anywhere.
pub(super) fn containing(text: &str) -> String {
    format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}
