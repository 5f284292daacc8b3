//! The parts of a statement that reads a period of one cluster, or of each of many.

use crate::store::{
    Scope,
    sql::{Sql, Value, values},
};

/// Scopes that differ only in their cluster and their period.
#[derive(Clone, Copy)]
pub(crate) struct Periods<'a>(pub &'a [Scope]);

impl Periods<'_> {
    /// `FROM` this table. For many clusters SQLite loops over them, and leaves each once it has nothing newer to offer.
    pub(super) fn from(self, table: &'static str) -> Sql {
        if let [_] = self.0 {
            return Sql::new("FROM", values![]).then(table);
        }
        let run = |scope: &Scope| [scope.cluster_id, scope.since.timestamp(), scope.until.timestamp()];
        // The offset keeps SQLite from taking the JSON apart again for each row that it compares.
        let runs = "FROM (SELECT value ->> 0 AS run_cluster, value ->> 1 AS run_since, value ->> 2 AS run_until \
            FROM json_each(?) LIMIT -1 OFFSET 0) CROSS JOIN";
        Sql::new(runs, values![Value::json(&self.0.iter().map(run).collect::<Vec<_>>())]).then(table)
    }

    /// `WHERE` this column holds the cluster.
    pub(super) fn in_cluster(self, column: &'static str) -> Sql {
        let condition = Sql::new("WHERE", values![]).then(column);
        match self.0 {
            [scope] => condition.with("= ?", values![scope.cluster_id]),
            _ => condition.then("= run_cluster"),
        }
    }

    /// `AND` this column holds a time after the period's start.
    pub(super) fn after_start(self, column: &'static str) -> Sql {
        let condition = Sql::new("AND", values![]).then(column);
        match self.0 {
            [scope] => condition.with("> ?", values![scope.since]),
            _ => condition.then("> run_since"),
        }
    }

    /// `AND` this column holds a time in the period.
    pub(super) fn during(self, column: &'static str) -> Sql {
        let condition = self.after_start(column).then("AND").then(column);
        match self.0 {
            [scope] => condition.with("<= ?", values![scope.until]),
            _ => condition.then("<= run_until"),
        }
    }

    /// The filters on a table aliased `w`, each with its `AND`.
    pub(super) fn filters(self) -> Sql {
        self.0.first().map(Scope::filters).unwrap_or_default()
    }

    /// `AND` the row's `workload_id` passes the filters.
    pub(super) fn of_workloads(self) -> Sql {
        match self.0.iter().any(Scope::is_narrowed) {
            true => Sql::new("AND EXISTS (SELECT 1 FROM workloads w WHERE w.id = workload_id", values![])
                .join(self.filters())
                .then(")"),
            false => Sql::default(),
        }
    }
}
