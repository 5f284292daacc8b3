//! A listing as an HTML table. Its state is in the URL, under the listing's name: `?findings.sort=rule`.

use askama::Template;
use strum::VariantArray;

use super::{Error, Html, Link, Links, Params, Result, Visit, cells, decide, filters, layout::Select};
use crate::{
    model::{WorkloadRef, text, triage::Mark},
    report::{
        Reader, request,
        rows::{Column, Kind, Listing, Row, Selection, Sort, Value},
        tables,
    },
};

pub struct Table {
    listing: &'static Listing,
    fixed: Vec<(&'static str, String)>,
    /// Facets that the rows meet already, and that only the exports need.
    met: Vec<(&'static str, String)>,
    hidden: Vec<&'static str>,
    choices: Vec<(&'static str, &'static str, Vec<String>)>,
    page_size: usize,
    sort: Option<Sort>,
    known_total: Option<i64>,
    offers_triage: bool,
}

#[derive(Template)]
#[template(path = "parts/table.html")]
struct View {
    id: &'static str,
    headings: Vec<Heading>,
    rows: Vec<Vec<Cell>>,
    empty: &'static str,
    total: i64,
    /// `26–50 of 120`.
    range: String,
    form: Option<Form>,
    /// Other pages, then exports.
    pager: Vec<Link>,
    exports: Vec<Link>,
    /// The forms for all its rows.
    triage: Html,
}

struct Heading {
    link: Link,
    class: &'static str,
    /// For `aria-sort`.
    order: Option<&'static str>,
}

struct Cell {
    title: &'static str,
    class: &'static str,
    html: Html,
}

struct Form {
    action: String,
    kept: Params,
    search: String,
    selects: Vec<Select>,
    /// The facets in force that have no list of their own.
    chips: Vec<String>,
    reset: Option<Link>,
}

impl Table {
    /// A file has no further pages, so it shows more.
    const ROWS_IN_A_FILE: usize = 500;
    /// A table this short is read faster than it is searched.
    const ROWS_WITHOUT_A_FORM: i64 = 10;

    pub fn new(listing: &'static Listing) -> Self {
        let (fixed, met, hidden, choices) = Default::default();
        Self {
            listing,
            fixed,
            met,
            hidden,
            choices,
            page_size: 25,
            sort: None,
            known_total: None,
            offers_triage: false,
        }
    }

    /// Only rows with this value in a facet column, which is then not shown.
    pub fn only(mut self, column: &'static str, value: &str) -> Self {
        self.fixed.push((column, value.to_owned()));
        self.hide(column)
    }

    /// As [`Self::only`], for rows that were worked out for this value.
    pub(super) fn met(mut self, column: &'static str, value: &str) -> Self {
        self.met.push((column, value.to_owned()));
        self.hide(column)
    }

    /// Only this workload's rows. `kind` and `name` must be facets, and the scope its namespace.
    pub fn of_workload(self, workload: &WorkloadRef) -> Self {
        self.only("kind", &workload.kind).only("name", &workload.name).hide("namespace").hide("team")
    }

    pub fn hide(mut self, column: &'static str) -> Self {
        self.hidden.push(column);
        self
    }

    /// Offers a drop-down list of values for a facet column.
    pub fn choices(
        mut self,
        column: &'static str,
        label: &'static str,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        self.choices.push((column, label, values.into_iter().map(|value| value.to_string()).collect()));
        self
    }

    pub fn page_size(self, page_size: usize) -> Self {
        Self { page_size, ..self }
    }

    /// Starts sorted by this column, largest first.
    pub fn largest_first(self, column: &'static str) -> Self {
        Self { sort: Some(Sort { column, descending: true }), ..self }
    }

    /// The number of the listing's rows in the scope, where a stored sum spares counting them.
    pub fn known_total(self, known_total: Option<i64>) -> Self {
        Self { known_total, ..self }
    }

    /// Offers to triage all rows under the filter. The page's own address must take those forms.
    pub(super) fn with_triage(self) -> Self {
        Self { offers_triage: true, ..self }
    }

    /// The rows that the address asks for.
    pub(super) fn asked(mut self, visit: &Visit) -> Result<Selection> {
        if visit.fleet.is_some() {
            self.listing = tables::with_cluster(self.listing);
        }
        Ok(self.selection(&visit.params)?.0)
    }

    pub async fn load(mut self, visit: &mut Visit) -> Result<Html> {
        let listing = self.listing;
        if visit.fleet.is_some() {
            self.listing = tables::with_cluster(listing);
        }
        if !visit.reader().may_list(listing) {
            return Ok(
                Html::text("This table tells of all teams, so it is not shown to you.").inside("p", "card muted")
            );
        }
        let (mut selection, mut page) = self.selection(&visit.params)?;
        let size = if visit.is_standalone { Self::ROWS_IN_A_FILE } else { self.page_size };
        (selection.offset, selection.limit) = ((page - 1).saturating_mul(size), Some(size));
        let (mut rows, total) = self.read(visit, listing, &selection).await?;
        let last_page = (total as usize).div_ceil(size).max(1);
        if page > last_page {
            (page, selection.offset) = (last_page, (last_page - 1) * size);
            rows = self.read(visit, listing, &selection).await?.0;
        }
        let is_filtered = selection.facets.len() > self.fixed.len() || !selection.search.is_empty();
        let number = |count: usize| text::grouped(&count.to_string());
        let turn = |to: usize, text| self.link(visit, "page", (to > 1).then(|| to.to_string()), text);
        let turns = [(page > 1, 1, "First"), (page > 1, page - 1, "Previous"), (page < last_page, page + 1, "Next")];
        let undoable = if listing.name == tables::findings::TRIAGE.name { Mark::VARIANTS } else { &[] };
        Html::of(&View {
            triage: match self.offers_triage && visit.triager.is_some() {
                true => decide::forms(visit, undoable, Some(total))?,
                false => Html::default(),
            },
            id: listing.name,
            headings: self.shown().map(|(_, column)| self.heading(visit, column, selection.sort)).collect(),
            rows: rows.iter().map(|row| self.cells(&self.links_of(visit, row), row)).collect(),
            empty: match is_filtered {
                true => "No row matches this filter.",
                false if visit.is_filtered() && !self.hidden.contains(&"name") => {
                    "There is no row within the limits of this page."
                }
                false => listing.empty,
            },
            total,
            range: match last_page {
                1 => text::count(total, "row"),
                _ => format!(
                    "{}–{} of {}",
                    number(selection.offset + 1),
                    number(selection.offset + rows.len()),
                    number(total as usize)
                ),
            },
            form: (!visit.is_standalone && (is_filtered || total > Self::ROWS_WITHOUT_A_FORM))
                .then(|| self.form(visit, &selection)),
            pager: turns
                .into_iter()
                .filter(|turn| turn.0 && !visit.is_standalone)
                .map(|(_, to, text)| turn(to, text))
                .collect(),
            exports: if visit.is_standalone { Vec::new() } else { self.exports(visit, &selection) },
        })
    }

    /// `listing` is the table's own, without the column of all clusters.
    async fn read(
        &self,
        visit: &mut Visit,
        listing: &'static Listing,
        selection: &Selection,
    ) -> Result<(Vec<Row>, i64)> {
        if let Some(members) = &visit.fleet {
            let mut reader = Reader::new(&mut visit.db, &visit.rights);
            return Ok(match &visit.scope.computed_rows {
                Some(entries) => reader.counted_entries(entries, selection).await?,
                None => reader.counted_rows(members, listing, selection).await?,
            });
        }
        Ok(match self.known_total.filter(|_| selection.facets.is_empty() && selection.search.is_empty()) {
            Some(total) => (visit.reader().rows(listing, selection).await?, total),
            None => visit.reader().counted_rows(listing, selection).await?,
        })
    }

    /// A row of all clusters links into its own.
    fn links_of(&self, visit: &Visit, row: &Row) -> Links {
        let name = self.listing.value(row, "cluster").and_then(Value::as_str);
        let cluster = visit.clusters.iter().find(|cluster| Some(cluster.name.as_str()) == name);
        cluster.map_or_else(|| visit.links.clone(), |cluster| visit.links_into(cluster))
    }

    fn shown(&self) -> impl Iterator<Item = (usize, &'static Column)> {
        self.listing
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.is_shown() && !self.hidden.contains(&column.name))
    }

    fn param(&self, name: &str) -> String {
        format!("{}.{name}", self.listing.name)
    }

    /// What the URL asks of this table, and which page of it.
    fn selection(&self, params: &Params) -> Result<(Selection, usize)> {
        let mut selection = Selection { facets: self.fixed.clone(), sort: self.sort, ..Selection::default() };
        let mut page = 1;
        let prefix = self.param("");
        for (name, value) in params.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value))) {
            match name {
                "q" => selection.search = value.to_owned(),
                "sort" => selection.sort = Some(request::sort(self.listing, value)?),
                "page" => {
                    let number = value.parse().ok().filter(|number| *number > 0);
                    page = number
                        .ok_or_else(|| Error::BadRequest(format!("page: `{value}` is not a number from 1 up")))?;
                }
                _ => selection.facets.push(request::facet_value(self.listing, name, value)?),
            }
        }
        Ok((selection, page))
    }

    /// This page again, from the table's first row, with one of its parameters changed.
    fn link(&self, visit: &Visit, name: &str, value: Option<String>, text: &str) -> Link {
        let params = visit.params.clone().with(&self.param("page"), None::<String>).with(&self.param(name), value);
        let href = visit.links.href(&visit.path, &params).filter(|_| !visit.is_standalone);
        Link { href: href.map(|href| format!("{href}#table-{}", self.listing.name)), text: text.to_owned() }
    }

    fn heading(&self, visit: &Visit, column: &Column, sort: Option<Sort>) -> Heading {
        let now = sort.filter(|sort| sort.column == column.name);
        let largest_first = column.kind.is_numeric() || matches!(column.kind, Kind::Time | Kind::Severity);
        let descending = now.map_or(largest_first, |sort| !sort.descending);
        let next = format!("{}{}", if descending { "-" } else { "" }, column.name);
        Heading {
            link: self.link(visit, "sort", Some(next), column.title),
            class: cells::class_of(column.kind),
            order: now.map(|sort| if sort.descending { "descending" } else { "ascending" }),
        }
    }

    fn form(&self, visit: &Visit, selection: &Selection) -> Form {
        let select = |(column, label, values): &(&str, &'static str, Vec<String>)| {
            let options = values.iter().map(|value| (value.clone(), value.clone())).collect();
            Select::new(&self.param(column), label, "All", options, &visit.params)
        };
        let has_list = |column: &str| self.choices.iter().any(|choice| choice.0 == column);
        let prefix = self.param("");
        let is_field = |name: &str| {
            name.strip_prefix(&prefix).is_some_and(|field| field == "q" || field == "page" || has_list(field))
        };
        let chosen = selection.facets.iter().skip(self.fixed.len());
        let others = visit.params.only(|name| !name.starts_with(&prefix));
        let is_filtered = chosen.len() > 0 || !selection.search.is_empty();
        Form {
            action: format!("{}{}#table-{}", visit.state.base_path, visit.path, self.listing.name),
            kept: visit.params.only(|name| !is_field(name)),
            search: selection.search.clone(),
            selects: self.choices.iter().map(select).collect(),
            chips: chosen
                .filter(|(column, _)| !has_list(column))
                .map(|(column, value)| format!("{column}: {value}"))
                .collect(),
            reset: is_filtered
                .then(|| Link { href: visit.links.href(&visit.path, &others), text: "Show all".to_owned() }),
        }
    }

    fn exports(&self, visit: &Visit, selection: &Selection) -> Vec<Link> {
        let sort = selection.sort.map(|sort| format!("{}{}", if sort.descending { "-" } else { "" }, sort.column));
        let params = visit.scope_params().with("q", Some(&selection.search)).with("sort", sort);
        let params = selection
            .facets
            .iter()
            .chain(&self.met)
            .fold(params, |params, (column, value)| params.with(request::parameter(column), Some(value)));
        let path = format!("/api/v1/{}", self.listing.name);
        let export = |(format, text): (Option<&str>, &str)| Link {
            href: visit.links.href(&path, &params.clone().with("format", format)),
            text: text.to_owned(),
        };
        [(Some("csv"), "CSV"), (None, "JSON")].into_iter().map(export).collect()
    }

    fn cells(&self, links: &Links, row: &Row) -> Vec<Cell> {
        let cell = |(at, column): (usize, &Column)| Cell {
            title: column.title,
            class: cells::class_of(column.kind),
            html: cells::html(self.listing, links, row, column, &row[at]),
        };
        self.shown().map(cell).collect()
    }
}
