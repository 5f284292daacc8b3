//! SQL for sizing.

use super::listing::Listing;

pub static LISTINGS: &[&Listing] = &[];
