//! The generated pages under docs/. `PODLEDGER_UPDATE=1 cargo test reference` rewrites them.

use std::{collections::BTreeSet, fmt::Write, fs};

use podledger::{
    model::text,
    report,
    rules::{self, Family},
    store::listing::{Column, Kind},
};
use strum::VariantArray;

use crate::support::repository;

const MARK: &str = "<!-- Generated from the code by tests/it/reference.rs, from here to the end. -->\n";

/// Compares what follows the mark.
fn assert_current(page: &str, generated: &str) {
    let path = repository().join("docs").join(page);
    let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let (introduction, committed) = text.split_once(MARK).unwrap();
    if std::env::var_os("PODLEDGER_UPDATE").is_some() {
        return fs::write(path, [introduction, MARK, generated].concat()).unwrap();
    }
    assert!(committed == generated, "docs/{page} is out of date; run `PODLEDGER_UPDATE=1 cargo test reference`");
}

#[test]
fn the_rule_reference_is_current() {
    let mut page = String::from("\n| Rule | Usually | Flags |\n|---|---|---|\n");
    for rule in rules::all() {
        writeln!(page, "| [`{0}`](#{0}) | {1} | {2} |", rule.id, rule.severity, rule.summary).unwrap();
    }
    for family in Family::VARIANTS {
        let name = family.to_string();
        writeln!(page, "\n## {}{}", name[..1].to_uppercase(), &name[1..]).unwrap();
        for rule in rules::all().filter(|rule| rule.family == *family) {
            writeln!(page, "\n### {}\n\n{}\n\n**Fix.** {}", rule.id, rule.why, rule.fix).unwrap();
            if !rule.needs.is_empty() {
                writeln!(page, "\nNot evaluated without {}.", text::list(rule.needs, usize::MAX)).unwrap();
            }
        }
    }
    assert_current("rules.md", &page);
}

#[test]
fn the_list_of_reports_is_current() {
    let mut page = String::from("\n| Report | A row per | Fields |\n|---|---|---|\n");
    let field = |column: &Column| {
        let note = match column.kind {
            Kind::Json => " (JSON)",
            Kind::Flag => " (boolean)",
            _ => "",
        };
        if column.is_facet { format!("**`{}`**{note}", column.name) } else { format!("`{}`{note}", column.name) }
    };
    for listing in report::listings() {
        let fields: Vec<_> = listing.columns.iter().map(field).collect();
        writeln!(page, "| `{}` | {} | {} |", listing.name, listing.row, fields.join(", ")).unwrap();
    }
    assert_current("api.md", &page);
}

#[test]
fn names_are_unique_and_every_rule_is_explained() {
    let ids: BTreeSet<_> = rules::all().map(|rule| rule.id).collect();
    assert_eq!(ids.len(), rules::all().count());
    let names: BTreeSet<_> = report::listings().map(|listing| listing.name).collect();
    assert_eq!(names.len(), report::listings().count());
    for rule in rules::all() {
        assert!([rule.summary, rule.why, rule.fix].iter().all(|text| text.ends_with('.')), "{}", rule.id);
    }
}

#[test]
fn every_page_of_the_manual_is_listed_and_every_link_leads_to_a_file() {
    let readme = repository().join("README.md");
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().is_some_and(|own| own == "md")).chain([readme.clone()]) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(page == readme || fs::read_to_string(&readme).unwrap().contains(&format!("(docs/{name})")), "{name}");
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.starts_with("http")) {
            assert!(page.with_file_name(target).exists(), "{name} links to {target}");
        }
    }
}
