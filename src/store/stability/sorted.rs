//! A page of incidents in any order, without sorting them all.
//!
//! Rows with one value are in the order of time, which an index has. So it is enough to go from value to value.

use super::sums::{self, Located, SUMMED_FACETS};
use crate::store::{
    Db, Result, Scope,
    listing::{Listing, Row, Selection, Sort},
    query::Query,
    sql::{Sql, values},
};

/// The sums lack these, and each has an index of its own.
const INDEXED: [&str; 2] = ["count", "memory_limit_bytes"];

#[derive(sqlx::FromRow)]
struct Group {
    value: Option<String>,
    #[sqlx(flatten)]
    located: Located,
}

impl Located {
    pub async fn rows(&self, db: &mut Db, listing: &Listing, scope: &Scope, selection: &Selection) -> Result<Vec<Row>> {
        let is_filtered = scope.is_narrowed()
            || !selection.search.is_empty()
            || selection.facets.iter().any(|(column, _)| *column != "nature");
        let page =
            |limit| Page { rows: Vec::new(), rest: Selection { sort: None, limit: Some(limit), ..selection.clone() } };
        match selection.sort.zip(selection.limit) {
            Some((sort, limit)) if sort.column == "namespace" || SUMMED_FACETS.contains(&sort.column) => {
                page(limit).by_sums(db, listing, scope, sort).await
            }
            Some((sort, limit)) if INDEXED.contains(&sort.column) && !is_filtered => {
                page(limit).by_index(db, listing, scope, sort).await
            }
            _ => self.rows_where(db, listing, scope, selection, Sql::default()).await,
        }
    }
}

struct Page {
    rows: Vec<Row>,
    /// What is still to be skipped and to be read.
    rest: Selection,
}

impl Page {
    fn is_full(&self) -> bool {
        self.rest.limit == Some(0)
    }

    /// Adds the rows that were read of a value which has `total`.
    fn add(&mut self, rows: Vec<Row>, total: i64) {
        self.rest.offset = self.rest.offset.saturating_sub(total as usize);
        self.rest.limit = self.rest.limit.map(|limit| limit - rows.len());
        self.rows.extend(rows);
    }

    async fn by_sums(mut self, db: &mut Db, listing: &Listing, scope: &Scope, sort: Sort) -> Result<Vec<Row>> {
        let (wide, sorted) = (sums::widened(db, scope).await?, Selection { sort: Some(sort), ..self.rest.clone() });
        let most = self.rest.offset.saturating_add(self.rest.limit.unwrap_or(0));
        let groups = Sql::new("SELECT", values![])
            .then(sort.column)
            .then("AS value,")
            .join(sums::located_in(listing, &wide, &sorted));
        let order = if sort.descending { "GROUP BY 1 ORDER BY 1 DESC" } else { "GROUP BY 1 ORDER BY 1 NULLS LAST" };
        for Group { value, located } in groups.then(order).with("LIMIT ?", values![most]).all(db).await? {
            let condition = Sql::new("AND", values![]).then(sort.column).with("IS ?", values![value]);
            self.add(located.rows_where(db, listing, scope, &self.rest, condition).await?, located.total);
            if self.is_full() {
                break;
            }
        }
        Ok(self.rows)
    }

    async fn by_index(mut self, db: &mut Db, listing: &Listing, scope: &Scope, sort: Sort) -> Result<Vec<Row>> {
        let (next, beyond, start) =
            if sort.descending { ("SELECT max(", "< ?", i64::MAX) } else { ("SELECT min(", "> ?", i64::MIN) };
        let mut value = Some(start);
        // Rows without a value come last in either order.
        while let Some(last) = value.filter(|_| !self.is_full()) {
            let query = Sql::new(next, values![])
                .then(sort.column)
                .with(") FROM incidents WHERE cluster_id = ? AND", values![scope.cluster_id]);
            value = query.then(sort.column).with(beyond, values![last]).scalar(db).await?;
            let source =
                Sql::new("SELECT * FROM (", values![]).join((listing.source)(scope)).then(") WHERE").then(sort.column);
            let query = Query { listing, source: source.with("IS ?", values![value]), selection: &self.rest };
            let rows = query.rows(db).await?;
            let skipped =
                if rows.is_empty() && self.rest.offset > 0 { query.count(db).await? } else { self.rest.offset as i64 };
            self.add(rows, skipped);
        }
        Ok(self.rows)
    }
}
