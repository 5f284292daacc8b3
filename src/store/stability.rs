//! SQL for stability.

use super::listing::Listing;

pub static LISTINGS: &[&Listing] = &[];
