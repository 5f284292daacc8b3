//! A table that can be searched, sorted and paged in SQL. One declaration serves the web pages, the
//! API and `podledger report`, so they cannot disagree.

use sqlx::{Row as _, TypeInfo, ValueRef, sqlite::SqliteRow};

use super::{
    Db, Result, Scope,
    sql::{Sql, Value, severity_of, values},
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
    /// Where its cell links to: a path whose `{marks}` name other columns.
    pub link: Option<&'static str>,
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

    fn is_searched(self) -> bool {
        !self.is_numeric() && !matches!(self, Self::Time | Self::Flag | Self::Json | Self::Severity)
    }
}

impl Column {
    pub const fn new(name: &'static str, title: &'static str, kind: Kind) -> Self {
        Self { name, title, kind, is_facet: false, is_signed: false, link: None }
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

    pub fn is_shown(&self) -> bool {
        !self.title.is_empty()
    }
}

/// Which rows are wanted, and in what order.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Columns that must hold exactly these values.
    pub facets: Vec<(&'static str, String)>,
    /// Words that must each occur in some text column that has a title.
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
    /// More words add nothing that a person needs, and each adds to the statement.
    const SEARCH_WORDS: usize = 8;

    pub fn column(&self, name: &str) -> Option<&'static Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn value<'r>(&self, row: &'r Row, name: &str) -> Option<&'r Value> {
        row.get(self.columns.iter().position(|column| column.name == name)?)
    }

    /// The number of rows selected, whatever the limit and offset.
    pub async fn count(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<i64> {
        Sql::new("SELECT count(*)", Vec::new()).join(self.filtered(scope, selection)).scalar(db).await
    }

    pub async fn rows(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each(db, scope, selection, |row| rows.push(row)).await?;
        Ok(rows)
    }

    /// The rows and [`Self::count`], in one pass where that saves work.
    pub async fn counted_rows(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<(Vec<Row>, i64)> {
        // Counting groups costs as much as making them. Counting other rows beside them would forgo the indexes.
        let is_grouped = (self.source)(scope).is_grouped();
        let (mut rows, mut total) = (Vec::new(), None);
        let sql = self.selected(if is_grouped { ", count(*) OVER ()" } else { ", NULL" }, scope, selection);
        sql.each_raw(db, |row| {
            total = row.try_get(self.columns.len())?;
            self.decode(row).map(|row| rows.push(row))
        })
        .await?;
        let is_last =
            selection.limit.is_none_or(|limit| rows.len() < limit) && (selection.offset == 0 || !rows.is_empty());
        match total.or(is_last.then(|| (selection.offset + rows.len()) as i64)) {
            Some(total) => Ok((rows, total)),
            None => Ok((rows, self.count(db, scope, selection).await?)),
        }
    }

    pub async fn each(
        &self,
        db: &mut Db,
        scope: &Scope,
        selection: &Selection,
        mut take: impl FnMut(Row),
    ) -> Result<()> {
        self.selected("", scope, selection).each_raw(db, |row| self.decode(row).map(&mut take)).await
    }

    fn selected(&self, more_columns: &'static str, scope: &Scope, selection: &Selection) -> Sql {
        let mut sql = Sql::new("SELECT", Vec::new());
        for (index, column) in self.columns.iter().enumerate() {
            sql = sql.then(if index == 0 { "" } else { "," }).then(column.name);
        }
        sql = sql.then(more_columns).join(self.filtered(scope, selection)).then("ORDER BY");
        if let Some(sort) = selection.sort {
            sql = sql.then(sort.column).then(if sort.descending { "DESC," } else { "NULLS LAST," });
        }
        let limit = selection.limit.map_or(Value::Integer(-1), Value::from);
        sql.then(self.order).with("LIMIT ? OFFSET ?", values![limit, selection.offset])
    }

    fn filtered(&self, scope: &Scope, selection: &Selection) -> Sql {
        let mut sql = Sql::new("FROM (", Vec::new()).join((self.source)(scope)).then(") WHERE true");
        for (column, value) in &selection.facets {
            sql = sql.then("AND").then(column).with("= ?", values![value]);
        }
        for word in selection.search.split_whitespace().take(Self::SEARCH_WORDS) {
            sql = sql.then("AND (false");
            for column in self.columns.iter().filter(|column| column.is_shown() && column.kind.is_searched()) {
                sql = sql.then("OR").then(column.name).with(r"LIKE ? ESCAPE '\'", values![containing(word)]);
            }
            sql = sql.then(")");
        }
        sql
    }

    fn decode(&self, row: &SqliteRow) -> sqlx::Result<Row> {
        let decode = |(index, column): (usize, &Column)| {
            let raw = row.try_get_raw(index)?;
            Ok(match raw.type_info().name() {
                _ if raw.is_null() => Value::Null,
                "TEXT" => Value::Text(row.try_get_unchecked(index)?),
                "REAL" if column.kind == Kind::Number => Value::Real(row.try_get_unchecked(index)?),
                _ if column.kind == Kind::Severity => severity_of(row.try_get(index)?).map(<&str>::from).into(),
                _ => Value::Integer(row.try_get_unchecked(index)?),
            })
        };
        self.columns.iter().enumerate().map(decode).collect()
    }
}

/// A pattern for `LIKE … ESCAPE '\'` that finds this text anywhere.
pub(super) fn containing(text: &str) -> String {
    format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}
