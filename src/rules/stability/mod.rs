//! Rules about what was killed, and what will be.

use super::Rule;

pub const RULES: &[&Rule] = &[];
