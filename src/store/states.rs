//! Each cluster's newest scan as a whole, for the commands that reason about a cluster and not about rows.

use std::io::{self, Write};

use super::{
    Db, Result,
    sql::{Sql, values},
};
#[doc(hidden)]
pub use crate::ingest::stored_scan::get;

/// SQLite copies a value twice to store it, so a large one is stored in parts.
const PART_BYTES: usize = 256 << 10;

/// A snapshot without its usage, ready to be stored.
#[derive(Clone, Default)]
pub struct Encoded(Vec<Vec<u8>>);

impl Write for Encoded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let unfilled = self.0.pop_if(|part| part.len() < PART_BYTES);
        let mut part = unfilled.unwrap_or_else(|| Vec::with_capacity(PART_BYTES));
        let length = bytes.len().min(PART_BYTES - part.len());
        part.extend_from_slice(&bytes[..length]);
        self.0.push(part);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn set(db: &mut Db, cluster_id: i64, state: Encoded) -> Result<()> {
    // An update would write the new pages before it frees the old ones, and so grow the file.
    Sql::new("DELETE FROM cluster_states WHERE cluster_id = ?", values![cluster_id]).execute(db).await?;
    for (number, part) in state.0.into_iter().enumerate() {
        let add = "INSERT INTO cluster_states (cluster_id, part, bytes) VALUES (?, ?, ?)";
        Sql::new(add, values![cluster_id, number, part]).execute(db).await?;
    }
    Ok(())
}

/// What was [`set`]. Empty if the cluster has had no scan.
pub(crate) async fn bytes(db: &mut Db, cluster_id: i64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let query = Sql::new("SELECT bytes FROM cluster_states WHERE cluster_id = ? ORDER BY part", values![cluster_id]);
    query.each(db, |(part,): (Vec<u8>,)| bytes.extend(part)).await?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_full_and_in_order() {
        let bytes: Vec<u8> = (0..2 * PART_BYTES + 5).map(|index| (index % 251) as u8).collect();
        let mut encoded = Encoded::default();
        bytes.chunks(100_000).for_each(|chunk| encoded.write_all(chunk).unwrap());
        assert_eq!(encoded.0.iter().map(Vec::len).collect::<Vec<_>>(), [PART_BYTES, PART_BYTES, 5]);
        assert!(encoded.0.concat() == bytes);
    }
}
