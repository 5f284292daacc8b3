//! Aligned columns, as kubectl prints them. Sentences go under their row, where they cannot widen it.

use unicode_width::UnicodeWidthStr;

use super::{NOTHING, Writer, readable_cells, shown};
use crate::store::listing::{Column, Kind, Listing, Row};

pub struct Table {
    listing: &'static Listing,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(listing: &'static Listing) -> Self {
        Self { listing, rows: Vec::new() }
    }
}

impl Writer for Table {
    fn row(&mut self, row: Row) {
        self.rows.push(readable_cells(self.listing, &row));
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        /// Text longer than this reads as a sentence, whatever its column.
        const WIDEST: usize = 70;
        if self.rows.is_empty() {
            return format!("{}\n", self.listing.empty).into_bytes();
        }
        let columns: Vec<&Column> = shown(self.listing).collect();
        let titles: Vec<String> = columns.iter().map(|column| column.title.to_uppercase()).collect();
        let all = || std::iter::once(&titles).chain(&self.rows);
        let widths: Vec<usize> =
            (0..columns.len()).map(|at| all().map(|row| row[at].width()).max().unwrap_or(0)).collect();
        let is_sentence =
            |at: &usize| columns[*at].kind == Kind::Prose || (columns[*at].kind == Kind::Json && widths[*at] > WIDEST);
        let (below, aligned): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(is_sentence);
        let mut out = String::new();
        for (number, row) in all().enumerate() {
            let mut line = String::new();
            for &at in &aligned {
                let padding = " ".repeat(widths[at] - row[at].width());
                line.extend(if columns[at].kind.is_numeric() {
                    [&padding, &row[at], "  "]
                } else {
                    [&row[at], &padding, "  "]
                });
            }
            out.extend([line.trim_end(), "\n"]);
            for &at in below.iter().filter(|at| number > 0 && row[**at] != NOTHING) {
                out.extend(["    ", columns[at].title, ": ", &row[at], "\n"]);
            }
        }
        out.into_bytes()
    }
}
