//! A table's columns, declared once as a struct. Its `INSERT` is made from the fields' names, so no value can
//! land in another's column.

use std::marker::PhantomData;

use super::{
    Db, Result,
    sql::{Batch, Value},
};

/// A row to be written. [`table!`] implements it.
pub(crate) trait Record {
    const TABLE: &'static str;
    const COLUMNS: &'static [&'static str];
    /// The columns that [`OnConflict::Update`] leaves alone.
    const FIXED: &'static [&'static str];

    /// In the order of [`Self::COLUMNS`].
    fn into_values(self) -> Vec<Value>;
}

/// Declares a struct whose fields are the columns that are written to a table. Each field's type converts into a
/// [`Value`]. `fixed` names the key, and whatever else an update must keep.
///
/// ```text
/// table! {
///     struct ScanRecord<'a> in scans, fixed(cluster_id, taken_at) {
///         cluster_id: i64,
///         taken_at: Time,
///         unseen: Option<&'a str>,
///     }
/// }
/// ```
macro_rules! table {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$life:lifetime>)? in $table:ident $(, fixed($($fixed:ident),+ $(,)?))? {
            $($(#[$field_attribute:meta])* $column:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name $(<$life>)? {
            $($(#[$field_attribute])* $visibility $column: $type),+
        }

        impl $(<$life>)? $crate::store::table::Record for $name $(<$life>)? {
            const TABLE: &'static str = stringify!($table);
            const COLUMNS: &'static [&'static str] = &[$(stringify!($column)),+];
            const FIXED: &'static [&'static str] = &[$($(stringify!($fixed)),+)?];

            fn into_values(self) -> Vec<$crate::store::sql::Value> {
                // A fixed column that is not a field does not compile.
                let Self { $($($fixed: _,)+)? .. } = &self;
                $crate::store::sql::values![$(self.$column),+]
            }
        }
    };
}
pub(crate) use table;

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OnConflict {
    Fail,
    /// The stored row stays as it is.
    Ignore,
    /// The stored row gets every column that is not `fixed`.
    Update,
    /// The statement ends with this `ON CONFLICT …`.
    Clause(&'static str),
}

/// Writes rows of one table, many to a statement.
#[must_use = "rows are lost unless `finish` is called"]
pub(crate) struct Insert<R> {
    batch: Batch,
    record: PhantomData<fn(R)>,
}

impl<R: Record> Insert<R> {
    pub fn new(on_conflict: OnConflict) -> Self {
        let ending = match on_conflict {
            OnConflict::Fail => String::new(),
            OnConflict::Ignore => "ON CONFLICT DO NOTHING".to_owned(),
            OnConflict::Update => {
                let changing = R::COLUMNS.iter().filter(|column| !R::FIXED.contains(column));
                let assignments: Vec<_> = changing.map(|column| format!("{column} = excluded.{column}")).collect();
                format!("ON CONFLICT DO UPDATE SET {}", assignments.join(", "))
            }
            OnConflict::Clause(clause) => clause.to_owned(),
        };
        let text = format!("INSERT INTO {} ({}) VALUES {{rows}} {ending}", R::TABLE, R::COLUMNS.join(", "));
        Self { batch: Batch::of_text(text), record: PhantomData }
    }

    pub async fn push(&mut self, db: &mut Db, row: R) -> Result<()> {
        self.batch.push(db, row.into_values()).await
    }

    pub async fn finish(self, db: &mut Db) -> Result<()> {
        self.batch.finish(db).await
    }
}

/// Writes all these rows.
pub(crate) async fn insert<R: Record>(
    db: &mut Db,
    on_conflict: OnConflict,
    rows: impl IntoIterator<Item = R>,
) -> Result<()> {
    Insert::<R>::new(on_conflict).batch.run_with(db, rows, R::into_values).await
}
