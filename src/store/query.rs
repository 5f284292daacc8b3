//! The statements that filter, search, sort and page the rows of a [`Listing`].

use std::ops::ControlFlow;

use sqlx::{Row as _, TypeInfo, ValueRef, sqlite::SqliteRow};
use strum::VariantArray;

use super::{
    Db, Result, Scope,
    listing::{Column, Kind, Listing, Row, Selection, Sort, containing},
    sql::{Sql, Value, severity_of, values},
};
use crate::model::Severity;

/// More words add nothing that a person needs, and each adds to the statement.
const SEARCH_WORDS: usize = 8;
/// More values than any column with a short list has.
const FACET_VALUES: usize = 100;
/// SQLite takes at most 500 parts in one `UNION`.
const UNION_PARTS: usize = 250;

/// A selection from rows that have a listing's columns.
pub(crate) struct Query<'a> {
    pub listing: &'a Listing,
    pub source: Sql,
    pub selection: &'a Selection,
}

impl Listing {
    pub(crate) fn query<'a>(&'a self, scope: &Scope, selection: &'a Selection) -> Query<'a> {
        Query { listing: self, source: (self.source)(scope), selection }
    }

    /// The number of rows selected, whatever the limit and offset.
    pub async fn count(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<i64> {
        self.query(scope, selection).count(db).await
    }

    pub async fn rows(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<Vec<Row>> {
        self.query(scope, selection).rows(db).await
    }

    /// The rows and [`Self::count`], in one pass where that saves work.
    pub async fn counted_rows(&self, db: &mut Db, scope: &Scope, selection: &Selection) -> Result<(Vec<Row>, i64)> {
        self.query(scope, selection).counted_rows(db).await
    }

    pub async fn each(
        &self,
        db: &mut Db,
        scope: &Scope,
        selection: &Selection,
        mut take: impl FnMut(Row),
    ) -> Result<()> {
        let take = |row| {
            take(row);
            ControlFlow::Continue(())
        };
        self.query(scope, selection).each(db, take).await
    }
}

impl Query<'_> {
    /// The number of rows selected, whatever the limit and offset.
    pub async fn count(&self, db: &mut Db) -> Result<i64> {
        self.counting().scalar(db).await
    }

    pub fn counting(&self) -> Sql {
        Sql::new("SELECT count(*)", values![]).join(self.filtered())
    }

    pub async fn rows(&self, db: &mut Db) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.selected().each_raw(db, |row| self.decode(row).map(|row| rows.push(row))).await?;
        Ok(rows)
    }

    /// The rows and [`Self::count`], in one pass where that saves work.
    pub async fn counted_rows(&self, db: &mut Db) -> Result<(Vec<Row>, i64)> {
        // Counting groups costs as much as making them. Counting other rows beside them would forgo the indexes.
        let (rows, total) = match self.source.is_grouped() {
            true => self.rows_with_count(db).await?,
            false => (self.rows(db).await?, None),
        };
        let Selection { offset, limit, .. } = *self.selection;
        let is_last = limit.is_none_or(|limit| rows.len() < limit) && (offset == 0 || !rows.is_empty());
        match total.or(is_last.then(|| (offset + rows.len()) as i64)) {
            Some(total) => Ok((rows, total)),
            None => Ok((rows, self.count(db).await?)),
        }
    }

    async fn rows_with_count(&self, db: &mut Db) -> Result<(Vec<Row>, Option<i64>)> {
        let (mut rows, mut total) = (Vec::new(), None);
        let take = |row: &SqliteRow| {
            total = row.try_get(self.listing.columns.len())?;
            self.decode(row).map(|row| rows.push(row))
        };
        self.ordered(self.columns(|column| column.name).then(", count(*) OVER ()")).each_raw(db, take).await?;
        Ok((rows, total))
    }

    /// Hands over row by row, until `take` has had enough.
    pub async fn each(&self, db: &mut Db, mut take: impl FnMut(Row) -> ControlFlow<()>) -> Result<()> {
        let mut has_enough = false;
        let take = |row: &SqliteRow| {
            has_enough = take(self.decode(row)?).is_break();
            // Only an error ends a statement early.
            if has_enough { Err(sqlx::Error::RowNotFound) } else { Ok(()) }
        };
        let outcome = self.selected().each_raw(db, take).await;
        if has_enough { Ok(()) } else { outcome }
    }

    fn selected(&self) -> Sql {
        if self.listing.columns.iter().all(|column| column.lookup.is_none()) {
            return self.ordered(self.columns(|column| column.name));
        }
        let sorted = self.ordered(self.columns(|column| column.lookup.map_or(column.name, |(key, _)| key)));
        let looked_up = self.columns(|column| column.lookup.map_or(column.name, |(_, value)| value));
        looked_up.then("FROM (").join(sorted).then(")")
    }

    fn columns(&self, expression: impl Fn(&Column) -> &'static str) -> Sql {
        let add = |sql: Sql, (index, column)| sql.then(if index == 0 { "" } else { "," }).then(expression(column));
        self.listing.columns.iter().enumerate().fold(Sql::new("SELECT", values![]), add)
    }

    pub(super) fn ordered(&self, select: Sql) -> Sql {
        // Naming the usual first term twice would keep SQLite from using its index.
        let is_usual = |sort: &Sort| {
            let first = self.listing.order.split(',').next().unwrap_or_default();
            sort.descending && first.strip_suffix(" DESC") == Some(sort.column)
        };
        let sort = self.selection.sort.filter(|sort| !is_usual(sort));
        let stops_early = sort.is_none() && self.selection.limit.is_some() && self.selection.search.is_empty();
        let source = self.source.in_usual_order().filter(|_| stops_early).unwrap_or(&self.source);
        let mut sql = select.join(self.filtered_from(source)).then("ORDER BY");
        if let Some(sort) = sort {
            sql = sql.then(sort.column).then(if sort.descending { "DESC," } else { "NULLS LAST," });
        }
        let limit = self.selection.limit.map_or(Value::Integer(-1), Value::from);
        sql.then(self.listing.order).with("LIMIT ? OFFSET ?", values![limit, self.selection.offset])
    }

    fn filtered(&self) -> Sql {
        self.filtered_from(&self.source)
    }

    fn filtered_from(&self, source: &Sql) -> Sql {
        let rows = Sql::new("FROM (", values![]).join(source.clone()).then(") WHERE true");
        rows.join(matching(self.listing, self.selection))
    }

    fn decode(&self, row: &SqliteRow) -> sqlx::Result<Row> {
        let decode = |(index, column): (usize, &Column)| {
            let raw = row.try_get_raw(index)?;
            Ok(match raw.type_info().name() {
                _ if raw.is_null() => Value::Null,
                "TEXT" if let Some(derive) = column.derive => {
                    derive(row.try_get_unchecked(index)?).map_err(|error| sqlx::Error::Decode(error.into()))?
                }
                "TEXT" => Value::Text(row.try_get_unchecked(index)?),
                "REAL" if column.kind == Kind::Number => Value::Real(row.try_get_unchecked(index)?),
                _ if column.kind == Kind::Severity => severity_of(row.try_get(index)?).map(<&str>::from).into(),
                _ => Value::Integer(row.try_get_unchecked(index)?),
            })
        };
        self.listing.columns.iter().enumerate().map(decode).collect()
    }
}

/// The rows of a listing that the selection can reach in any of these clusters, with the column `cluster`.
/// They are filtered already, and remain to be sorted and paged together.
pub(crate) fn across(listing: &Listing, clusters: &[(&str, Scope)], selection: &Selection) -> Sql {
    let foremost = Selection {
        sort: selection.sort.filter(|sort| listing.column(sort.column).is_some()),
        offset: 0,
        limit: selection.limit.map(|limit| limit.saturating_add(selection.offset)),
        ..selection.clone()
    };
    let of_cluster = |(name, scope): &(&str, Scope)| {
        let (query, all) = (listing.query(scope, &foremost), Sql::new("SELECT *", values![]));
        let rows = if foremost.limit.is_some() { query.ordered(all) } else { all.join(query.filtered()) };
        Sql::new("SELECT ? AS cluster, * FROM (", values![*name]).join(rows).then(")")
    };
    let union = |parts: Vec<Sql>| {
        let all = parts.into_iter().reduce(|all, next| all.then("UNION ALL").join(next));
        Sql::new("SELECT * FROM (", values![]).join(all.unwrap_or_default()).then(")")
    };
    union(clusters.chunks(UNION_PARTS).map(|some| union(some.iter().map(of_cluster).collect())).collect())
}

/// The selection's conditions, each with its `AND`.
pub(super) fn matching(listing: &Listing, selection: &Selection) -> Sql {
    let facets = selection.facets.iter().map(|(column, value)| holding(listing, column, value));
    let words = words(&selection.search).map(|word| showing(listing, word));
    facets.chain(words).fold(Sql::default(), |all, condition| all.then("AND (").join(condition).then(")"))
}

pub(super) fn words(search: &str) -> impl Iterator<Item = &str> {
    search.split_whitespace().take(SEARCH_WORDS)
}

fn holding(listing: &Listing, name: &'static str, value: &str) -> Sql {
    let column = listing.column(name);
    let holds = |name| {
        let listed = value.split(',').take(FACET_VALUES);
        match column.map(|column| column.kind) {
            Some(Kind::Severity) => Sql::one_of(name, listed.filter_map(|word| word.parse::<Severity>().ok())),
            Some(Kind::Rule | Kind::Badge) if value.contains(',') => Sql::one_of(name, listed),
            _ => Sql::new(name, values![]).with("= ?", values![value]),
        }
    };
    match column.and_then(|column| column.or_column) {
        Some(other) => holds(name).then("OR").join(holds(other)),
        None => holds(name),
    }
}

/// The condition that a page shows this word somewhere in the row.
fn showing(listing: &Listing, word: &str) -> Sql {
    let like = |text: Sql| text.with(r"LIKE ? ESCAPE '\'", values![containing(word)]);
    let has = |name| listing.column(name).is_some();
    // A workload is shown with its kind, and stands for its team.
    let shows_workload = listing.columns.iter().any(|column| column.is_shown() && column.kind == Kind::Workload);
    let is_visible = |column: &&Column| column.is_shown() || shows_workload && ["kind", "team"].contains(&column.name);
    let of_column = |column: &Column| match column.search {
        Some(condition) => Some(condition(word)),
        None if column.kind == Kind::Severity => {
            let is_meant = |severity: &Severity| <&str>::from(*severity).contains(&word.to_lowercase());
            Some(Sql::one_of(column.name, Severity::VARIANTS.iter().copied().filter(is_meant)))
        }
        None => column.kind.is_searched().then(|| like(Sql::new(column.name, values![]))),
    };
    let paths = ["name", "pod"].into_iter().filter(|name| word.contains('/') && has("namespace") && has(name));
    let paths = paths.map(|name| like(Sql::new("namespace || '/' ||", values![]).then(name)));
    let conditions = listing.columns.iter().filter(is_visible).filter_map(of_column).chain(paths);
    conditions.fold(Sql::new("false", values![]), |any, condition| any.then("OR").join(condition))
}
