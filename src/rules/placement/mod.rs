//! Rules about where pods can run.

use super::Rule;

pub const RULES: &[&Rule] = &[];
