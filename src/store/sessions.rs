//! Who is signed in, so that a restart signs nobody out.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::types::Json;

use super::{
    Db, Result,
    sql::{Sql, Value, values},
};
use crate::model::Time;

/// Each one's hash, start and user.
pub async fn all<User: DeserializeOwned + 'static>(db: &mut Db) -> Result<Vec<(Vec<u8>, Time, User)>> {
    let rows: Vec<(Vec<u8>, Time, Json<User>)> =
        Sql::new("SELECT hash, started_at, user FROM sessions", values![]).all(db).await?;
    Ok(rows.into_iter().map(|(hash, start, user)| (hash, start, user.0)).collect())
}

pub async fn add(db: &mut Db, hash: &[u8], started_at: Time, user: &impl Serialize) -> Result<()> {
    let add = "INSERT INTO sessions (hash, started_at, user) VALUES (?, ?, ?)";
    Sql::new(add, values![hash.to_vec(), started_at, Value::json(user)]).execute(db).await.map(drop)
}

pub async fn remove(db: &mut Db, hash: &[u8]) -> Result<()> {
    Sql::new("DELETE FROM sessions WHERE hash = ?", values![hash.to_vec()]).execute(db).await.map(drop)
}
