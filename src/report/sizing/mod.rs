//! View models for sizing.

mod history;
mod reclaim;

pub use history::{History, Point};
pub use reclaim::{Reclaim, Saving};
