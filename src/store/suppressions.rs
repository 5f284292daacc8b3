//! What is hidden, and the entries that hide nothing. Both stay listed, so that neither is forgotten.

use super::{
    Db, Result,
    findings::finding_columns,
    listing::{Column, Kind, Listing},
    sql::{Batch, Sql, values},
};
use crate::rules::suppression::Idle;

pub static SUPPRESSED: Listing = Listing {
    name: "suppressed",
    row: "open finding that is suppressed",
    source: |scope| {
        let select = "SELECT *, suppression ->> 'reason' AS reason, suppression ->> 'source' AS source, \
               unixepoch(suppression ->> 'until') AS until \
             FROM findings w WHERE closed_at IS NULL AND suppressed = 1 AND";
        Sql::new(select, values![]).join(scope.workloads())
    },
    columns: finding_columns![;
        Column::new("reason", "Hidden because", Kind::Prose),
        Column::new("source", "By", Kind::Prose),
        Column::new("until", "Until", Kind::Time)
    ],
    order: "severity DESC, weight DESC, key",
    empty: "No finding is suppressed.",
};

pub static IDLE: Listing = Listing {
    name: "idle-suppressions",
    row: "suppression that hides nothing",
    source: |scope| Sql::new("SELECT * FROM idle_suppressions WHERE cluster_id = ?", values![scope.cluster_id]),
    columns: &[
        Column::new("source", "Entry", Kind::Text),
        Column::new("scope", "For", Kind::Prose),
        Column::new("reason", "Reason", Kind::Prose),
        Column::new("problem", "Hides nothing because", Kind::Prose),
    ],
    order: "source, scope",
    empty: "Every suppression hides something.",
};

pub async fn set_idle(db: &mut Db, cluster_id: i64, idle: Vec<Idle>) -> Result<()> {
    Sql::new("DELETE FROM idle_suppressions WHERE cluster_id = ?", values![cluster_id]).execute(db).await?;
    let rows = idle.into_iter().map(|own| values![cluster_id, own.source, own.scope, own.reason, own.problem]);
    Batch::new("INSERT INTO idle_suppressions VALUES {rows}").run(db, rows).await
}
