//! The sizing part of an ingest.

use super::Context;
use crate::{
    rules::Evaluation,
    store::{Db, Result},
};

pub async fn record(_db: &mut Db, _context: &mut Context<'_>, _evaluation: &mut Evaluation) -> Result<()> {
    Ok(())
}
