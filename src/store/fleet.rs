//! Reading many clusters in a few statements, whatever their number.

use std::{collections::BTreeMap, ops::Range};

use super::{
    Db, Result, Scope,
    findings::{self, Counts},
    listing::{Listing, Selection, Sort},
    qos,
    query::Query,
    sql::{Sql, values},
    stability::{sums, totals},
    sums::Summed,
};
use crate::model::incident::{Cause, Tally};

/// How many rows are selected in each scope.
pub async fn counts(db: &mut Db, listing: &Listing, scopes: &[Scope], selection: &Selection) -> Result<Vec<i64>> {
    Sql::answers(db, scopes.iter().map(|scope| listing.query(scope, selection).counting()).collect()).await
}

/// The same for rows whose number is stored.
pub(crate) async fn summed_counts(db: &mut Db, summed: Summed, scopes: &[Scope]) -> Result<Vec<i64>> {
    Sql::answers(db, scopes.iter().map(|scope| summed.counting(scope)).collect()).await
}

/// The same for a listing of incidents, by their sums where it can.
pub async fn incident_counts(
    db: &mut Db,
    listing: &Listing,
    scopes: &[Scope],
    selection: &Selection,
) -> Result<Vec<i64>> {
    if !sums::can_count(selection) {
        return counts(db, listing, scopes, selection).await;
    }
    let queries =
        sums::all_widened(db, scopes).await?.iter().map(|scope| sums::counting(listing, scope, selection)).collect();
    Sql::answers(db, queries).await
}

/// What the comparison of clusters shows of one.
pub struct Summary {
    pub pods: i64,
    pub findings: Counts,
    pub incidents: Tally,
}

pub async fn summaries(db: &mut Db, scopes: &[Scope]) -> Result<Vec<Summary>> {
    let pods: Vec<i64> = Sql::answers(db, scopes.iter().map(qos::pod_count).collect()).await?;
    let findings: Vec<[i64; 3]> = Sql::answers(db, scopes.iter().map(findings::summed_counts).collect()).await?;
    let tallies = sums::all_widened(db, scopes).await?.iter().map(totals::by_cause_as_json).collect();
    let incidents: Vec<BTreeMap<Cause, u64>> = Sql::answers(db, tallies).await?;
    let summary = |((pods, [critical, warning, info]), incidents): ((i64, [i64; 3]), BTreeMap<Cause, u64>)| Summary {
        pods,
        findings: Counts { critical, warning, info },
        incidents: incidents.into_iter().collect(),
    };
    Ok(pods.into_iter().zip(findings).zip(incidents).map(summary).collect())
}

/// A page of the rows of several clusters, sorted together.
pub struct Page {
    /// For each row, the position of its cluster.
    pub clusters: Vec<usize>,
    /// Which of each such cluster's own rows these are.
    pub places: BTreeMap<usize, Range<usize>>,
}

/// From each row's cluster, and its place among that cluster's rows.
impl FromIterator<(usize, usize)> for Page {
    fn from_iter<Rows: IntoIterator<Item = (usize, usize)>>(rows: Rows) -> Self {
        let mut page = Self { clusters: Vec::new(), places: BTreeMap::new() };
        for (cluster, place) in rows {
            page.clusters.push(cluster);
            page.places.entry(cluster).or_insert(place..place).end += 1;
        }
        page
    }
}

/// Of many clusters, each is first asked for this many rows. That often settles the page.
const FIRST_ROWS: usize = 3;
/// Merging this many rows of each cluster is quicker than asking it twice.
const FEW_ROWS: usize = 10;

/// Reads only what the rows are sorted by. The clusters are in the order of their names, each with its number of rows.
pub async fn page(db: &mut Db, listing: &Listing, clusters: &[(&Scope, usize)], selection: &Selection) -> Result<Page> {
    let reach = selection.limit.map_or(usize::MAX, |limit| limit.saturating_add(selection.offset));
    let mut contenders: Vec<usize> = (0..clusters.len()).collect();
    let scopes = |positions: &[usize]| positions.iter().map(|position| clusters[*position].0).collect::<Vec<_>>();
    if clusters.len() > reach
        && clusters.iter().map(|(_, rows)| reach.min(*rows)).sum::<usize>() >= FEW_ROWS * clusters.len()
    {
        let leading = Selection { offset: 0, limit: Some(reach), ..selection.clone() };
        let leaders = merged(db, listing, &scopes(&contenders), &leading, FIRST_ROWS).await?;
        // A cluster's later rows can be on the page only if all its first ones are among the leaders.
        if leaders.iter().all(|(_, place)| place + 1 < FIRST_ROWS) {
            return Ok(leaders.into_iter().skip(selection.offset).collect());
        }
        contenders = leaders.into_iter().map(|(position, _)| position).collect();
        contenders.sort_unstable();
        contenders.dedup();
    }
    let rows = merged(db, listing, &scopes(&contenders), selection, reach).await?;
    Ok(rows.into_iter().map(|(contender, place)| (contenders[contender], place)).collect())
}

/// Sorts the first `depth` rows of each scope together. For each selected one: its scope, and its place in that.
async fn merged(
    db: &mut Db,
    listing: &Listing,
    scopes: &[&Scope],
    selection: &Selection,
    depth: usize,
) -> Result<Vec<(usize, usize)>> {
    let (own_sort, by_cluster): (Vec<Sort>, _) =
        selection.sort.into_iter().partition(|sort| listing.column(sort.column).is_some());
    let foremost = Selection { sort: own_sort.first().copied(), offset: 0, limit: Some(depth), ..selection.clone() };
    let direction = |descending| if descending { "DESC," } else { "," };
    let chosen = own_sort.iter().map(|sort| (sort.column, if sort.descending { "DESC," } else { "NULLS LAST," }));
    let usual =
        listing.order.split(", ").map(|term| (term.trim_end_matches(" DESC"), direction(term.ends_with(" DESC"))));
    let (terms, directions): (Vec<_>, Vec<_>) = chosen.chain(usual).unzip();
    let keys = scopes.iter().map(|scope| sort_keys(&listing.query(scope, &foremost), &terms));

    let mut merged = Sql::new("WITH answers AS MATERIALIZED (", values![])
        .join(Sql::of_each(keys.collect()))
        .then(") SELECT position, key FROM answers, json_each(answer) ORDER BY");
    for sort in by_cluster {
        merged = merged.then("position").then(direction(sort.descending));
    }
    for (index, direction) in directions.into_iter().enumerate() {
        merged = merged.with("value ->> ?", values![index]).then(direction);
    }
    let limit = selection.limit.unwrap_or(usize::MAX);
    let rows: Vec<(u32, u32)> =
        merged.with("position, key LIMIT ? OFFSET ?", values![limit, selection.offset]).all(db).await?;
    Ok(rows.into_iter().map(|(position, place)| (position as usize, place as usize)).collect())
}

/// A JSON array with these terms of each selected row.
fn sort_keys(query: &Query, terms: &[&'static str]) -> Sql {
    let add = |sql: Sql, (index, term): (usize, &&'static str)| sql.then(if index == 0 { "" } else { "," }).then(term);
    let key = terms.iter().enumerate().fold(Sql::new("SELECT json_array(", values![]), add).then(") AS sort_key");
    Sql::new("SELECT '[' || coalesce(group_concat(sort_key), '') || ']' FROM (", values![])
        .join(query.ordered(key))
        .then(")")
}
