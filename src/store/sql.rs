//! Statements built at run time. Their text is `'static` and all else is bound, so no value becomes SQL.

use std::{hash::Hash, time::Instant};

use futures::TryStreamExt;
use serde::Serialize;
use sqlx::{
    Arguments, AssertSqlSafe, Decode, FromRow, Sqlite, Type,
    error::BoxDynError,
    sqlite::{SqliteArguments, SqliteRow, SqliteTypeInfo, SqliteValueRef},
};
use strum::VariantArray;
use tracing::Level;

use super::{Db, Error, Result};
use crate::model::{Bytes, Coverage, Millicores, Origin, Phase, QosClass, Role, Severity, Time, incident::Cause};

/// What a column can hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

/// A `Vec<Value>` from anything that converts.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}
pub(crate) use values;

impl Value {
    pub fn json(value: &impl Serialize) -> Self {
        serde_json::to_string(value).map_or(Self::Null, Self::Text)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            Self::Real(number) => Some(number.round() as i64),
            _ => None,
        }
    }

    fn bind(self, arguments: &mut SqliteArguments) -> Result<()> {
        let bound = match self {
            Self::Null => arguments.add(None::<i64>),
            Self::Integer(number) => arguments.add(number),
            Self::Real(number) => arguments.add(number),
            Self::Text(text) => arguments.add(text),
            Self::Blob(bytes) => arguments.add(bytes),
        };
        bound.map_err(|error| Error::Sql(error.to_string()))
    }
}

impl Hash for Value {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Null => {}
            Self::Integer(number) => number.hash(state),
            Self::Real(number) => number.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
            Self::Blob(bytes) => bytes.hash(state),
        }
    }
}

/// Tells whether a row has changed. It may differ between builds, which only costs a rewrite.
pub fn digest(value: &impl Hash) -> i64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest() as i64
}

macro_rules! into_value {
    ($($type:ty => $convert:expr;)+) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+};
}

into_value! {
    i64 => Self::Integer;
    i32 => |number| Self::Integer(i64::from(number));
    u32 => |number| Self::Integer(i64::from(number));
    bool => |flag| Self::Integer(i64::from(flag));
    usize => |number| Self::Integer(i64::try_from(number).unwrap_or(i64::MAX));
    f64 => Self::Real;
    String => Self::Text;
    &String => |text: &String| Self::Text(text.clone());
    &str => |text: &str| Self::Text(text.to_owned());
    Vec<u8> => Self::Blob;
    Time => |time: Time| Self::Integer(time.timestamp());
    Bytes => |bytes: Bytes| Self::Integer(bytes.0);
    Millicores => |cpu: Millicores| Self::Integer(cpu.0);
    Severity => |severity| Self::Integer(severity as i64);
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Lets a row struct hold this type, which is stored as `$stored`.
macro_rules! decode_from {
    ($type:ty, $stored:ty, $convert:expr) => {
        impl Type<Sqlite> for $type {
            fn type_info() -> SqliteTypeInfo {
                <$stored as Type<Sqlite>>::type_info()
            }
            fn compatible(_: &SqliteTypeInfo) -> bool {
                true
            }
        }
        impl<'r> Decode<'r, Sqlite> for $type {
            fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
                $convert(<$stored as Decode<Sqlite>>::decode(value)?)
            }
        }
    };
}

// Through a float, since `total()` is the sum that cannot overflow. It is exact up to 8 PiB.
decode_from!(Bytes, f64, |number| Ok(Bytes(number as i64)));
decode_from!(Millicores, f64, |number| Ok(Millicores(number as i64)));
decode_from!(Severity, i64, |rank| severity_of(rank).ok_or_else(|| "not a severity".into()));

/// Severities are stored by rank, so that they sort.
pub fn severity_of(rank: i64) -> Option<Severity> {
    Severity::VARIANTS.get(usize::try_from(rank).ok()?).copied()
}

macro_rules! stored_by_name {
    ($($type:ty),+) => {$(
        decode_from!($type, String, |name: String| Ok(name.parse::<$type>()?));
        into_value! { $type => |value| Self::from(<&str>::from(value)); }
    )+};
}
stored_by_name!(Cause, Origin, Phase, QosClass, Role);

/// A statement, or a part of one, with the values for its `?` marks.
#[derive(Clone, Debug, Default)]
pub struct Sql {
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(text: &'static str, values: Vec<Value>) -> Self {
        Self { text: text.to_owned(), values }
    }

    /// `column IN (…)`, for a short list.
    pub fn one_of(column: &'static str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        Self { text: format!("{column} IN ({})", vec!["?"; values.len()].join(", ")), values }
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
        self
    }

    pub fn is_grouped(&self) -> bool {
        self.text.contains("GROUP BY")
    }

    fn into_parts(self) -> Result<(AssertSqlSafe<String>, SqliteArguments)> {
        let mut arguments = SqliteArguments::default();
        self.values.into_iter().try_for_each(|value| value.bind(&mut arguments))?;
        Ok((AssertSqlSafe(self.text), arguments))
    }

    /// Returns how many rows it changed.
    pub async fn execute(self, db: &mut Db) -> Result<u64> {
        let (text, arguments) = self.into_parts()?;
        Ok(sqlx::query_with(text, arguments).execute(db).await?.rows_affected())
    }

    /// `--log-level trace` shows each query with its time, and never its values.
    pub(super) async fn each_raw(
        self,
        db: &mut Db,
        mut take: impl FnMut(&SqliteRow) -> sqlx::Result<()>,
    ) -> Result<()> {
        let (start, shown) = (Instant::now(), tracing::enabled!(Level::TRACE).then(|| self.text.clone()));
        let (text, arguments) = self.into_parts()?;
        let mut rows = sqlx::query_with(text, arguments).fetch(db);
        while let Some(row) = rows.try_next().await? {
            take(&row)?;
        }
        tracing::trace!(microseconds = start.elapsed().as_micros() as u64, query = shown, "read");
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

/// Runs one statement for many rows, which is far faster than one each.
///
/// `{rows}` in the text stands for `(?, ?), (?, ?), …`, as in `INSERT INTO t (a, b) VALUES {rows}` or
/// `DELETE FROM t WHERE id IN (VALUES {rows})`. Nothing else in it may be bound.
#[must_use = "rows are lost unless `finish` is called"]
pub struct Batch {
    text: &'static str,
    values: Vec<Value>,
    rows: usize,
}

impl Batch {
    const ROWS: usize = 128;

    pub fn new(text: &'static str) -> Self {
        Self { text, values: Vec::new(), rows: 0 }
    }

    pub async fn push(&mut self, db: &mut Db, row: Vec<Value>) -> Result<()> {
        self.values.extend(row);
        self.rows += 1;
        if self.rows == Self::ROWS { self.flush(db).await } else { Ok(()) }
    }

    pub async fn finish(mut self, db: &mut Db) -> Result<()> {
        if self.rows > 0 { self.flush(db).await } else { Ok(()) }
    }

    /// Pushes all these rows, and finishes.
    pub async fn run(mut self, db: &mut Db, rows: impl IntoIterator<Item = Vec<Value>>) -> Result<()> {
        for row in rows {
            self.push(db, row).await?;
        }
        self.finish(db).await
    }

    async fn flush(&mut self, db: &mut Db) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let marks = format!("({})", vec!["?"; self.values.len() / rows].join(","));
        let text = self.text.replace("{rows}", &vec![marks; rows].join(","));
        let (text, arguments) = Sql { text, values: std::mem::take(&mut self.values) }.into_parts()?;
        // A last, short batch has a text of its own, which would crowd the statement cache.
        sqlx::query_with(text, arguments).persistent(rows == Self::ROWS).execute(db).await?;
        Ok(())
    }
}
