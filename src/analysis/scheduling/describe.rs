//! Puts a verdict into words.

use std::fmt::Display;

use crate::model::text;

/// `` `a`, `b` and 7 more ``.
pub fn quoted<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    text::list(items.into_iter().map(|item| format!("`{item}`")), 4)
}
