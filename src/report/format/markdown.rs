//! A GitHub-flavoured table, under a line that says where it is from and what it may lack.

use super::{Export, Writer, readable_cells, shown};
use crate::{
    model::text,
    report::freshness,
    store::listing::{Listing, Row},
};

pub struct Markdown {
    listing: &'static Listing,
    out: String,
    has_rows: bool,
}

impl Markdown {
    pub fn new(export: Export) -> Self {
        let Export { listing, cluster, .. } = export;
        let scanned = cluster.scanned_at.map_or("never".to_owned(), text::minute);
        let mut out = format!("Cluster **{}**, scanned {scanned}.\n\n", escaped(&cluster.name));
        for caveat in cluster.coverage.sentences().into_iter().chain(freshness::unjudged(&cluster.not_evaluated)) {
            out.push_str(&format!("> {}\n\n", escaped(&text::printable(&caveat))));
        }
        Self { listing, out, has_rows: false }
    }

    fn line(&mut self, cells: impl Iterator<Item = impl AsRef<str>>) {
        cells.for_each(|cell| self.out.extend(["| ", cell.as_ref(), " "]));
        self.out.push_str("|\n");
    }
}

impl Writer for Markdown {
    fn row(&mut self, row: Row) {
        if !std::mem::replace(&mut self.has_rows, true) {
            self.line(shown(self.listing).map(|column| column.title));
            self.line(shown(self.listing).map(|column| if column.kind.is_numeric() { "--:" } else { "---" }));
        }
        self.line(readable_cells(self.listing, &row).iter().map(|cell| escaped(cell)));
    }

    fn finish(mut self: Box<Self>) -> Vec<u8> {
        if !self.has_rows {
            self.out.extend([self.listing.empty, "\n"]);
        }
        self.out.into_bytes()
    }
}

/// Keeps code between backticks as code, and lets nothing else become markup or end the cell.
fn escaped(cell: &str) -> String {
    let mut out = String::new();
    for (part, is_code) in text::code_spans(cell) {
        // Inside code a backslash cannot be escaped, and would undo the escape of a bar.
        if is_code && !part.contains(['\\', '<']) && !out.ends_with('`') {
            out.extend(["`", &part.replace('|', r"\|"), "`"]);
            continue;
        }
        for c in part.chars() {
            match c {
                '<' => out.push_str("&lt;"),
                '>' => out.push_str("&gt;"),
                '&' => out.push_str("&amp;"),
                '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => out.extend(['\\', c]),
                _ => out.push(c),
            }
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::escaped;

    #[test]
    fn only_code_survives_as_markup() {
        assert_eq!(escaped("`a|b` <i>[x](y) `z"), r"`a\|b` &lt;i&gt;\[x\](y) \`z");
        assert_eq!(escaped(r"`a\|<b>`"), r"a\\\|&lt;b&gt;");
    }
}
