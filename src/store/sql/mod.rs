//! Statements built at run time. Their text is `'static` and all else is bound, so no value becomes SQL.

mod each;

use std::time::Instant;

use futures::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Decode, FromRow, Sqlite, Type,
    sqlite::{SqliteArguments, SqliteRow},
};
use tracing::Level;

#[doc(hidden)]
pub use super::value::hash_of as digest;
pub(crate) use super::value::values;
pub use super::value::{Value, hash_of, severity_of};
use super::{Db, Error, Result};
use crate::model::Coverage;

/// A statement, or a part of one, with the values for its `?` marks.
#[derive(Clone, Debug, Default)]
pub struct Sql {
    text: String,
    values: Vec<Value>,
    is_grouped: bool,
    in_usual_order: Option<Box<Sql>>,
}

impl Sql {
    pub fn new(text: &'static str, values: Vec<Value>) -> Self {
        Self { text: text.to_owned(), values, ..Self::default() }
    }

    /// `column IN (…)`, for a short list.
    pub fn one_of(column: &'static str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        Self { text: format!("{column} IN ({})", vec!["?"; values.len()].join(", ")), values, ..Self::default() }
    }

    /// The condition that this column holds a namespace that the scan looked at.
    pub fn scanned(column: &'static str, coverage: &Coverage) -> Self {
        if coverage.namespaces.is_empty() {
            Self::new("true", Vec::new())
        } else {
            Self::one_of(column, &coverage.namespaces)
        }
    }

    /// Appends text after a space.
    pub fn then(self, text: &'static str) -> Self {
        self.with(text, Vec::new())
    }

    pub fn with(self, text: &'static str, values: Vec<Value>) -> Self {
        self.join(Self::new(text, values))
    }

    /// Appends the name of a table or a column, quoted.
    pub(super) fn identifier(mut self, name: &str) -> Self {
        self.text += &format!(" \"{}\"", name.replace('"', "\"\""));
        self
    }

    /// Appends text with one `?`, if there is a value for it.
    pub fn when(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(text, vec![value.into()]),
            None => self,
        }
    }

    pub fn join(mut self, other: Self) -> Self {
        self.text.push(' ');
        self.text.push_str(&other.text);
        self.values.extend(other.values);
        self.is_grouped |= other.is_grouped;
        self.in_usual_order = None;
        self
    }

    /// Appends `GROUP BY` these columns, and notes that counting the rows costs as much as making them.
    pub fn group_by(self, columns: &'static str) -> Self {
        Self { is_grouped: true, ..self.then("GROUP BY").then(columns) }
    }

    /// Whether a part of it came from [`Self::group_by`].
    pub fn is_grouped(&self) -> bool {
        self.is_grouped
    }

    /// For a listing's source: the same rows by a plan that is quicker for the first few in the listing's own order,
    /// and slower for all else.
    pub(super) fn or_in_usual_order(self, other: Option<Self>) -> Self {
        Self { in_usual_order: other.map(Box::new), ..self }
    }

    pub(super) fn in_usual_order(&self) -> Option<&Self> {
        self.in_usual_order.as_deref()
    }

    fn into_parts(self) -> Result<(AssertSqlSafe<String>, SqliteArguments)> {
        // SQLite would take NULL for a value that is missing.
        let (wanted, given) = (count_marks(&self.text), self.values.len());
        if wanted != given {
            return Err(Error::Sql(format!("a statement takes {wanted} values and was given {given}: {}", self.text)));
        }
        let mut arguments = SqliteArguments::default();
        self.values.into_iter().try_for_each(|value| value.bind(&mut arguments))?;
        Ok((AssertSqlSafe(self.text), arguments))
    }

    /// Returns how many rows it changed.
    pub async fn execute(self, db: &mut Db) -> Result<u64> {
        let timer = Timer::start(&self.text);
        let (text, arguments) = self.into_parts()?;
        let changed = sqlx::query_with(text, arguments).execute(db).await?.rows_affected();
        timer.log("wrote");
        Ok(changed)
    }

    pub(super) async fn each_raw(
        self,
        db: &mut Db,
        mut take: impl FnMut(&SqliteRow) -> sqlx::Result<()>,
    ) -> Result<()> {
        let timer = Timer::start(&self.text);
        let (text, arguments) = self.into_parts()?;
        let mut rows = sqlx::query_with(text, arguments).fetch(db);
        while let Some(row) = rows.try_next().await? {
            take(&row)?;
        }
        timer.log("read");
        Ok(())
    }

    /// Hands over row by row, for results too large to hold.
    pub async fn each<Row: for<'r> FromRow<'r, SqliteRow>>(self, db: &mut Db, mut take: impl FnMut(Row)) -> Result<()> {
        self.each_raw(db, |row| Row::from_row(row).map(&mut take)).await
    }

    /// A row is a tuple, or a struct that derives `sqlx::FromRow`.
    pub async fn all<Row: for<'r> FromRow<'r, SqliteRow>>(self, db: &mut Db) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each(db, |row| rows.push(row)).await?;
        Ok(rows)
    }

    pub async fn optional<Row: for<'r> FromRow<'r, SqliteRow>>(self, db: &mut Db) -> Result<Option<Row>> {
        Ok(self.all(db).await?.into_iter().next())
    }

    pub async fn one<Row: for<'r> FromRow<'r, SqliteRow>>(self, db: &mut Db) -> Result<Row> {
        self.optional(db).await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }

    /// The first column of every row.
    pub async fn column<T: for<'r> Decode<'r, Sqlite> + Type<Sqlite>>(self, db: &mut Db) -> Result<Vec<T>> {
        Ok(self.all::<(T,)>(db).await?.into_iter().map(|row| row.0).collect())
    }

    /// The one value of an aggregate.
    pub async fn scalar<T: for<'r> Decode<'r, Sqlite> + Type<Sqlite>>(self, db: &mut Db) -> Result<T> {
        Ok(self.one::<(T,)>(db).await?.0)
    }
}

/// How many values the `?` and `?N` marks of a statement take.
fn count_marks(text: &str) -> usize {
    let outside_quotes = text.split('\'').step_by(2);
    outside_quotes.flat_map(|part| part.split('?').skip(1)).fold(0, |count, after_mark| {
        let digits = after_mark.bytes().take_while(u8::is_ascii_digit).count();
        after_mark[..digits].parse().map_or(count + 1, |number: usize| number.max(count))
    })
}

/// `--log-level trace` shows each statement with its time, and never its values.
struct Timer(Option<(Instant, String)>);

impl Timer {
    fn start(text: &str) -> Self {
        Self(tracing::enabled!(Level::TRACE).then(|| (Instant::now(), text.to_owned())))
    }

    fn log(self, verb: &str) {
        if let Some((start, query)) = self.0 {
            tracing::trace!(microseconds = start.elapsed().as_micros() as u64, query, "{verb}");
        }
    }
}

/// Runs one statement for many rows, which is far faster than one each.
///
/// `{rows}` in the text stands for `(?, ?), (?, ?), …`, as in `DELETE FROM t WHERE id IN (VALUES {rows})`.
/// Nothing else in it may be bound. It is for short rows; `table!` declares those that are inserted.
#[must_use = "rows are lost unless `finish` is called"]
pub struct Batch {
    text: String,
    values: Vec<Value>,
    rows: usize,
}

impl Batch {
    const ROWS: usize = 128;

    pub fn new(text: &'static str) -> Self {
        Self::of_text(text.to_owned())
    }

    /// For text that is put together from `'static` parts alone.
    pub(super) fn of_text(text: String) -> Self {
        Self { text, values: Vec::new(), rows: 0 }
    }

    pub async fn push(&mut self, db: &mut Db, row: Vec<Value>) -> Result<()> {
        self.values.extend(row);
        self.rows += 1;
        if self.rows == Self::ROWS { self.flush(db).await } else { Ok(()) }
    }

    pub async fn finish(mut self, db: &mut Db) -> Result<()> {
        self.flush(db).await
    }

    /// Pushes all these rows, and finishes. While SQLite's thread writes some of them, the next are made.
    pub async fn run(self, db: &mut Db, rows: impl IntoIterator<Item = Vec<Value>>) -> Result<()> {
        self.run_with(db, rows, |row| row).await
    }

    /// A `map` in the caller would keep the compiler from seeing that its future is `Send`.
    pub(super) async fn run_with<Row>(
        mut self,
        db: &mut Db,
        rows: impl IntoIterator<Item = Row>,
        into_values: fn(Row) -> Vec<Value>,
    ) -> Result<()> {
        let mut rows = rows.into_iter();
        loop {
            let take_next = async { rows.by_ref().take(Self::ROWS).map(into_values).collect::<Vec<_>>() };
            let (written, next) = futures::future::join(self.flush(db), take_next).await;
            written?;
            self.rows = next.len();
            next.into_iter().for_each(|row| self.values.extend(row));
            if self.rows < Self::ROWS {
                return self.finish(db).await;
            }
        }
    }

    async fn flush(&mut self, db: &mut Db) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let (timer, rows) = (Timer::start(&self.text), std::mem::take(&mut self.rows));
        let marks = format!("({})", vec!["?"; self.values.len() / rows].join(","));
        let text = self.text.replace("{rows}", &vec![marks; rows].join(","));
        let (text, arguments) =
            Sql { text, values: std::mem::take(&mut self.values), ..Sql::default() }.into_parts()?;
        // A last, short batch has a text of its own, which would crowd the statement cache.
        sqlx::query_with(text, arguments).persistent(rows == Self::ROWS).execute(db).await?;
        timer.log("wrote");
        Ok(())
    }
}
