//! SQL for digest.

use super::listing::Listing;

pub static LISTINGS: &[&Listing] = &[];
