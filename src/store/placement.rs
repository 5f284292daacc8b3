//! SQL for placement.

use super::listing::Listing;

pub static LISTINGS: &[&Listing] = &[];
