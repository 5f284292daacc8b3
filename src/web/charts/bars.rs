//! Horizontal bars: amounts side by side, and the parts of a whole.

use std::fmt::Display;

use askama::Template;

use super::{Percent, Tone, Unit};
use crate::web::{Html, Result};

/// A bar for each row, against the longest.
#[derive(Default, Template)]
#[template(path = "charts/bars.html")]
pub struct Bars {
    rows: Vec<Bar>,
}

struct Bar {
    label: Html,
    value: f64,
    text: String,
    tone: Tone,
}

impl Bars {
    pub fn new() -> Self {
        Self::default()
    }

    /// `text` is the value as it should be read.
    pub fn row(mut self, label: Html, value: f64, text: impl Display, tone: Tone) -> Self {
        self.rows.push(Bar { label, value, text: text.to_string(), tone });
        self
    }

    pub fn html(&self) -> Result<Html> {
        if self.rows.is_empty() { Ok(Html::default()) } else { Html::of(self) }
    }

    fn width(&self, bar: &Bar) -> Percent {
        Percent::of(bar.value, self.rows.iter().map(|row| row.value).fold(0.0, f64::max))
    }
}

/// One bar that is divided among its parts, with a legend that gives each one's value.
#[derive(Template)]
#[template(path = "charts/shares.html")]
pub struct Shares {
    title: String,
    total: String,
    parts: Vec<Part>,
}

struct Part {
    label: String,
    tone: Tone,
    text: String,
    start: Percent,
    width: Percent,
}

impl Shares {
    pub fn html(title: &str, unit: Unit, parts: &[(&str, Tone, f64)]) -> Result<Html> {
        let total: f64 = parts.iter().map(|part| part.2).sum();
        let mut before = 0.0;
        let place = |&(label, tone, value): &(&str, Tone, f64)| {
            let (start, width) = (Percent::of(before, total), Percent::of(value, total));
            before += value;
            Part {
                label: label.to_owned(),
                tone,
                text: format!("{} ({:.0}%)", unit.format(value), width.0),
                start,
                width,
            }
        };
        Html::of(&Self { title: title.to_owned(), total: unit.format(total), parts: parts.iter().map(place).collect() })
    }
}
