//! Incidents read from their stored sums, so that a page costs about the same for a million as for a thousand.
//!
//! A period is cut into whole days, the whole hours beside them, and the incidents themselves at its two ends.

use chrono::TimeDelta;
use sqlx::types::Json;

use crate::{
    model::Time,
    store::{
        Db, Result, Scope,
        listing::{Listing, Row, Selection},
        query::{Query, matching},
        sql::{Sql, Value, values},
    },
};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The columns of a listing of incidents by which the sums can be filtered too.
pub(super) const SUMMED_FACETS: [&str; 7] = ["cause", "kind", "name", "pod", "container", "node", "nature"];

/// Which of a scope's incidents are meant.
#[derive(Clone, Copy, Debug, Default)]
pub enum IncidentsOf<'a> {
    #[default]
    All,
    /// By its row id.
    Workload(i64),
    Node(&'a str),
}

/// A part of a period, from one second up to but without another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Part {
    from: i64,
    to: i64,
    /// The length of the sums that cover it. `None` if none do.
    seconds: Option<i64>,
}

/// `lengths` are those of the sums that may be used, longest first.
fn cut(from: i64, to: i64, lengths: &[i64]) -> Vec<Part> {
    let Some((&length, shorter)) = lengths.split_first() else {
        return if from < to { vec![Part { from, to, seconds: None }] } else { Vec::new() };
    };
    // SQLite's `%` rounds towards zero, so sums before 1970 are not where this would look for them.
    let (first, last) = ((from.max(length) + length - 1) / length * length, to.div_euclid(length) * length);
    if first >= last {
        return cut(from, to, shorter);
    }
    let whole = Part { from: first, to: last, seconds: Some(length) };
    [cut(from, first, shorter), vec![whole], cut(last, to, shorter)].concat()
}

/// The scope, out to the ends of its first and last day where that takes in no other incident. A period that ends
/// with the newest data then needs only the sums of days there.
pub(super) async fn widened(db: &mut Db, scope: &Scope) -> Result<Scope> {
    Ok(with_ends(scope, wider_ends(scope).scalar::<Json<_>>(db).await?.0))
}

pub(in crate::store) async fn all_widened(db: &mut Db, scopes: &[Scope]) -> Result<Vec<Scope>> {
    let ends = Sql::answers(db, scopes.iter().map(wider_ends).collect()).await?;
    Ok(scopes.iter().zip(ends).map(|(scope, ends)| with_ends(scope, ends)).collect())
}

fn wider_ends(scope: &Scope) -> Sql {
    let (since, until) = (scope.since.timestamp(), scope.until.timestamp());
    let (before, after) = ((since + 1).div_euclid(DAY) * DAY - 1, (until.div_euclid(DAY) + 1) * DAY - 1);
    let ends = "SELECT json_array(\
        iif(EXISTS (SELECT 1 FROM incidents WHERE cluster_id = ?1 AND time > ?2 AND time <= ?3), ?3, ?2), \
        iif(EXISTS (SELECT 1 FROM incidents WHERE cluster_id = ?1 AND time > ?4 AND time <= ?5), ?4, ?5))";
    Sql::new(ends, values![scope.cluster_id, before, since, until, after])
}

fn with_ends(scope: &Scope, ends: [i64; 2]) -> Scope {
    let [since, until] = ends.map(|seconds| Time::from_timestamp(seconds, 0));
    scope.during(since.unwrap_or(scope.since), until.unwrap_or(scope.until))
}

/// Selects sums and single incidents that together hold each incident of the scope once.
///
/// The columns are `start`, `time` (of the last incident), `workload_id`, `cause`, `node`, `incidents` and `count`.
/// No row spans two multiples of `step`.
pub(super) fn cells(scope: &Scope, of: IncidentsOf, step: Option<TimeDelta>) -> Sql {
    let select = |part: Part| match part.seconds {
        Some(_) => "SELECT start, last AS time, workload_id, cause, nullif(node, '') AS node, incidents, count",
        None => "SELECT time AS start, time, workload_id, cause, node, 1 AS incidents, count",
    };
    union(parts(scope, &lengths_within(step)).into_iter().map(|part| rows_of(select(part), part, scope, of)))
}

/// The same with only `time`, `cause` and `count`, for which a cluster has sums by the workload.
pub(super) fn counts(scope: &Scope, of: IncidentsOf, step: Option<TimeDelta>) -> Sql {
    let select = |part: Part| match (part.seconds, of) {
        (Some(seconds), IncidentsOf::All) => {
            let rows = "SELECT start AS time, cause, count FROM incident_counts \
                WHERE cluster_id = ? AND seconds = ? AND start >= ? AND start < ?";
            Sql::new(rows, values![scope.cluster_id, seconds, part.from, part.to]).join(super::of_workloads_in(scope))
        }
        (Some(_), _) => rows_of("SELECT start AS time, cause, count", part, scope, of),
        (None, _) => rows_of("SELECT time, cause, count", part, scope, of),
    };
    union(parts(scope, &lengths_within(step)).into_iter().map(select))
}

fn lengths_within(step: Option<TimeDelta>) -> Vec<i64> {
    [DAY, HOUR].into_iter().filter(|length| step.is_none_or(|step| step.num_seconds() % length == 0)).collect()
}

/// As [`cells`], with `pod` and `container`. The sums do not name a pod that ended, so those incidents are read singly.
fn named_cells(scope: &Scope) -> Sql {
    const SINGLE: &str = "SELECT time AS start, time, workload_id, cause, node, 1 AS incidents, pod, container";
    const SUMMED: &str =
        "SELECT start, last AS time, workload_id, cause, nullif(node, '') AS node, incidents, pod, container";
    let select = |part: Part| {
        let single = rows_of(SINGLE, Part { seconds: None, ..part }, scope, IncidentsOf::All);
        match part.seconds {
            Some(_) => rows_of(SUMMED, part, scope, IncidentsOf::All)
                .then("AND container != '' UNION ALL")
                .join(single)
                .then("AND container IS NULL"),
            None => single,
        }
    };
    union(parts(scope, &[DAY, HOUR]).into_iter().map(select))
}

/// Never empty, so that there is always something to select from.
fn parts(scope: &Scope, lengths: &[i64]) -> Vec<Part> {
    let (from, to) = (scope.since.timestamp() + 1, scope.until.timestamp() + 1);
    Some(cut(from, to, lengths)).filter(|parts| !parts.is_empty()).unwrap_or(vec![Part { from, to, seconds: None }])
}

fn rows_of(select: &'static str, part: Part, scope: &Scope, of: IncidentsOf) -> Sql {
    let rows = match part.seconds {
        Some(seconds) => Sql::new(
            "FROM incident_sums WHERE seconds = ? AND start >= ? AND start < ?",
            values![seconds, part.from, part.to],
        ),
        None => Sql::new("FROM incidents WHERE time >= ? AND time < ?", values![part.from, part.to]),
    };
    let rows = match of {
        IncidentsOf::Workload(id) => rows.with("AND workload_id = ?", values![id]),
        IncidentsOf::Node(node) => rows.with("AND cluster_id = ? AND node = ?", values![scope.cluster_id, node]),
        IncidentsOf::All => rows.with("AND cluster_id = ?", values![scope.cluster_id]),
    };
    Sql::new(select, values![]).join(rows).join(super::of_workloads_in(scope))
}

fn union(selects: impl Iterator<Item = Sql>) -> Sql {
    selects.reduce(|all, next| all.then("UNION ALL").join(next)).unwrap_or_default()
}

/// How many rows of a listing of incidents are selected, and where they lie.
#[derive(Debug, sqlx::FromRow)]
pub(crate) struct Located {
    pub total: i64,
    first: Option<Time>,
    last: Option<Time>,
    #[sqlx(json)]
    workloads: Vec<i64>,
}

/// `None` if the selection asks for what the sums do not hold.
pub(crate) async fn locate(
    db: &mut Db,
    listing: &Listing,
    scope: &Scope,
    selection: &Selection,
) -> Result<Option<Located>> {
    if !can_count(selection) {
        return Ok(None);
    }
    let scope = &widened(db, scope).await?;
    let unsorted = Selection { sort: None, ..selection.clone() };
    Sql::new("SELECT", values![]).join(located_in(listing, scope, &unsorted)).one(db).await.map(Some)
}

pub(crate) fn can_count(selection: &Selection) -> bool {
    selection.facets.iter().all(|(column, _)| SUMMED_FACETS.contains(column))
}

/// [`Located::total`] alone.
pub(crate) fn counting(listing: &Listing, scope: &Scope, selection: &Selection) -> Sql {
    let unsorted = Selection { sort: None, ..selection.clone() };
    Sql::new("SELECT total FROM (SELECT", values![]).join(located_in(listing, scope, &unsorted)).then(")")
}

/// The columns of [`Located`], from the sums that the selection matches.
pub(super) fn located_in(listing: &Listing, scope: &Scope, selection: &Selection) -> Sql {
    let mut asked = selection.facets.iter().map(|(column, _)| *column).chain(selection.sort.map(|sort| sort.column));
    let needs_pods = !selection.search.trim().is_empty() || asked.any(|column| ["pod", "container"].contains(&column));
    let select = "coalesce(sum(incidents), 0) AS total, min(start) AS first, max(time) AS last, \
          json_group_array(DISTINCT workload_id) AS workloads \
        FROM (SELECT *, iif(cause = 'evicted-api', 'routine', 'unplanned') AS nature, \
          (SELECT namespace FROM workloads WHERE id = workload_id AND namespace != '') AS namespace, \
          (SELECT kind FROM workloads WHERE id = workload_id AND namespace != '') AS kind, \
          (SELECT name FROM workloads WHERE id = workload_id AND namespace != '') AS name, \
          (SELECT team FROM workloads WHERE id = workload_id AND namespace != '') AS team FROM (";
    let rows = if needs_pods { named_cells(scope) } else { cells(scope, IncidentsOf::All, None) };
    Sql::new(select, values![]).join(rows).then(")) WHERE true").join(matching(listing, selection))
}

impl Located {
    /// The selected rows that meet a further condition. It looks only where they are, and stops at the last one.
    pub(super) async fn rows_where(
        &self,
        db: &mut Db,
        listing: &Listing,
        scope: &Scope,
        selection: &Selection,
        condition: Sql,
    ) -> Result<Vec<Row>> {
        let left = (self.total as usize).saturating_sub(selection.offset);
        let Some((first, last)) = self.first.zip(self.last).filter(|_| left > 0) else { return Ok(Vec::new()) };
        // The workloads that were found stand in for the scope's teams and filters.
        let during = scope.during(scope.since.max(first - TimeDelta::seconds(1)), last);
        let during = Scope { visible_teams: None, team: None, namespace: None, severity: None, ..during };
        let among = match self.workloads[..] {
            [only] => Sql::new("workload_id = ?", values![only]),
            // The plus keeps SQLite on the index by time, which is in the listing's order already.
            _ => Sql::new("+workload_id IN (SELECT value FROM json_each(?))", values![Value::json(&self.workloads)]),
        };
        let source = Sql::new("SELECT * FROM (", values![])
            .join((listing.source)(&during))
            .then(") WHERE")
            .join(among)
            .join(condition);
        let selection =
            Selection { limit: Some(selection.limit.map_or(left, |limit| limit.min(left))), ..selection.clone() };
        Query { listing, source, selection: &selection }.rows(db).await
    }
}
