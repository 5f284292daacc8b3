//! The workloads that are down now. Each has one open finding, of any family, that stands for its outage.

use super::{
    Db, Result, Scope,
    findings::FindingRow,
    sql::{Sql, values},
};
use crate::model::{Down, Time};

/// Those with no ready pod come first.
pub(crate) const BY_URGENCY: &str = "severity DESC, ready_replicas > 0, weight DESC, key";

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct DownRow {
    #[sqlx(flatten)]
    pub finding: FindingRow,
    ready_replicas: u32,
    wanted_replicas: u32,
    down_since: Option<Time>,
}

impl DownRow {
    pub fn down(&self) -> Down {
        Down { ready: self.ready_replicas, wanted: self.wanted_replicas, since: self.down_since }
    }
}

/// The columns of a finding, with `ready_replicas`, `wanted_replicas` and `down_since`. An outage that someone has
/// acknowledged is still one.
pub(crate) fn in_scope(scope: &Scope) -> Sql {
    let select = "SELECT w.*, detail ->> '$.down.ready' AS ready_replicas, detail ->> '$.down.wanted' AS wanted_replicas, \
          unixepoch(detail ->> '$.down.since') AS down_since \
        FROM finding_details CROSS JOIN findings w ON w.id = finding_id \
        WHERE detail ->> '$.down' IS NOT NULL AND closed_at IS NULL AND suppressed IN (0, 2) AND";
    Sql::new(select, values![]).join(scope.workloads())
}

pub async fn count(db: &mut Db, scope: &Scope) -> Result<i64> {
    Sql::new("SELECT count(*) FROM (", values![]).join(in_scope(scope)).then(")").scalar(db).await
}

pub async fn most_urgent(db: &mut Db, scope: &Scope, limit: usize) -> Result<Vec<DownRow>> {
    in_scope(scope).then("ORDER BY").then(BY_URGENCY).with("LIMIT ?", values![limit]).all(db).await
}
