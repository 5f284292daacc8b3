//! Rules about requests and limits.

use super::Rule;

pub const RULES: &[&Rule] = &[];
