//! Writing findings: opening, confirming and closing them, with a period for each time that one was open.

use std::collections::HashMap;

use super::{
    Db, Result,
    sql::{Batch, Sql, Value, digest, values},
};
use crate::{
    model::{Finding, Time, WorkloadRef},
    rules::{Family, suppression::Suppression},
};

/// A stored finding, as much of it as an ingest compares.
#[derive(Debug, sqlx::FromRow)]
pub struct Stored {
    id: i64,
    key: String,
    digest: i64,
    opened_at: Time,
    closed_as: Option<String>,
    returns: i64,
    is_unchecked: bool,
    pub rule: String,
    namespace: String,
    kind: String,
    name: String,
    /// Whether the scan that last confirmed it had read the subject's own kind.
    pub subject_read: bool,
}

impl Stored {
    pub fn subject(&self) -> WorkloadRef {
        WorkloadRef::new(&self.namespace, &self.kind, &self.name)
    }
}

/// A finding that the newest scan holds.
pub struct Confirmed<'a> {
    pub key: String,
    pub finding: &'a Finding,
    pub family: Family,
    pub workload_id: i64,
    pub team: &'a str,
    pub subject_read: bool,
    pub suppression: Option<Suppression>,
}

/// What becomes of an open finding that the newest scan does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Fixed,
    /// Its subject ended, which is nobody's fix.
    Expired,
    /// The scan could not tell, so it stays open.
    Unchecked,
}

pub struct Writer {
    cluster_id: i64,
    now: Time,
    last_id: i64,
    unconfirmed: HashMap<String, Stored>,
    rows: Batch,
    details: Batch,
    periods: Batch,
}

impl Writer {
    pub async fn new(db: &mut Db, cluster_id: i64, now: Time) -> Result<Self> {
        let stored = "SELECT id, key, digest, opened_at, closed_as, returns, unchecked_since IS NOT NULL AS is_unchecked, \
            rule, namespace, kind, name, subject_read FROM findings NOT INDEXED WHERE cluster_id = ?";
        let mut unconfirmed = HashMap::new();
        let keep = |mut row: Stored| _ = unconfirmed.insert(std::mem::take(&mut row.key), row);
        Sql::new(stored, values![cluster_id]).each(db, keep).await?;
        // The three batches fill at different speeds, so a child row may be written before its parent.
        Sql::new("PRAGMA defer_foreign_keys = true", values![]).execute(db).await?;
        let rows = Batch::new(
            "INSERT INTO findings (id, key, cluster_id, workload_id, namespace, kind, name, container, rule, first_seen, \
               opened_at, returns, digest, family, team, severity, weight, subject_read, suppressed, suppression, message, fix) \
             VALUES {rows} ON CONFLICT (id) DO UPDATE SET closed_at = NULL, closed_as = NULL, unchecked_since = NULL, \
               opened_at = excluded.opened_at, returns = excluded.returns, digest = excluded.digest, family = excluded.family, \
               team = excluded.team, severity = excluded.severity, weight = excluded.weight, subject_read = excluded.subject_read, \
               suppressed = excluded.suppressed, suppression = excluded.suppression, message = excluded.message, fix = excluded.fix",
        );
        Ok(Self {
            cluster_id,
            now,
            last_id: Sql::new("SELECT coalesce(max(id), 0) FROM findings", values![]).scalar(db).await?,
            unconfirmed,
            rows,
            details: Batch::new("INSERT OR REPLACE INTO finding_details VALUES {rows}"),
            periods: Batch::new("INSERT OR REPLACE INTO finding_periods (finding_id, number, opened_at) VALUES {rows}"),
        })
    }

    /// Each key may be given once.
    pub async fn confirm(&mut self, db: &mut Db, confirmed: Confirmed<'_>) -> Result<()> {
        let Confirmed { key, finding, family, workload_id, team, subject_read, suppression } = confirmed;
        let weight = if finding.weight.is_finite() { finding.weight } else { Finding::DANGER };
        let mut content =
            values![<&str>::from(family), team, finding.severity, weight, subject_read, suppression.is_some()];
        content.extend(values![suppression.as_ref().map(Value::json), &finding.message, &finding.fix]);
        let detail = Value::json(&finding.detail);
        let digest = digest(&(&content, &detail));
        let stored = self.unconfirmed.remove(&key);
        let was_open = stored.as_ref().is_some_and(|stored| stored.closed_as.is_none());
        let (id, opened_at, returns) = match stored {
            None => (self.last_id + 1, self.now, 0),
            Some(stored) if was_open && stored.digest == digest && !stored.is_unchecked => return Ok(()),
            Some(stored) if stored.closed_as.as_deref() == Some(Outcome::Fixed.into()) => {
                (stored.id, self.now, stored.returns + 1)
            }
            // One that had expired resumes its period: a nightly job's finding does not return each night.
            Some(stored) => (stored.id, stored.opened_at, stored.returns),
        };
        self.last_id = self.last_id.max(id);
        let subject = &finding.subject;
        let mut row = values![id, key, self.cluster_id, workload_id, &subject.namespace, &subject.kind, &subject.name];
        row.extend(values![finding.container.as_ref(), finding.rule, self.now, opened_at, returns, digest]);
        row.extend(content);
        self.rows.push(db, row).await?;
        self.details.push(db, values![id, detail]).await?;
        if was_open { Ok(()) } else { self.periods.push(db, values![id, returns, opened_at]).await }
    }

    /// Asks what became of each open finding that was not confirmed.
    pub async fn finish(self, db: &mut Db, outcome_of: impl Fn(&Stored) -> Outcome) -> Result<()> {
        self.rows.finish(db).await?;
        self.details.finish(db).await?;
        self.periods.finish(db).await?;
        let mut unchecked =
            Batch::new("UPDATE findings SET unchecked_since = column2 FROM (VALUES {rows}) WHERE id = column1");
        let mut closed = Batch::new(
            "UPDATE findings SET closed_at = column3, closed_as = column4, unchecked_since = NULL FROM (VALUES {rows}) WHERE id = column1",
        );
        let mut ended = Batch::new(
            "UPDATE finding_periods SET closed_at = column3, closed_as = column4 FROM (VALUES {rows}) \
             WHERE finding_id = column1 AND number = column2",
        );
        for stored in self.unconfirmed.values().filter(|stored| stored.closed_as.is_none()) {
            match outcome_of(stored) {
                Outcome::Unchecked if stored.is_unchecked => {}
                Outcome::Unchecked => unchecked.push(db, values![stored.id, self.now]).await?,
                outcome => {
                    let row = values![stored.id, stored.returns, self.now, <&str>::from(outcome)];
                    closed.push(db, row.clone()).await?;
                    ended.push(db, row).await?;
                }
            }
        }
        unchecked.finish(db).await?;
        closed.finish(db).await?;
        ended.finish(db).await
    }
}

/// Forgets what was fixed before `fixed_before`, and what expired before `expired_before`.
pub async fn prune(db: &mut Db, cluster_id: i64, fixed_before: Time, expired_before: Time) -> Result<()> {
    let findings = "DELETE FROM findings WHERE cluster_id = ? AND closed_at < iif(closed_as = 'fixed', ?, ?)";
    Sql::new(findings, values![cluster_id, fixed_before, expired_before]).execute(db).await?;
    let periods = "DELETE FROM finding_periods WHERE closed_at < ? \
        AND (SELECT cluster_id FROM findings WHERE id = finding_id) = ?";
    Sql::new(periods, values![fixed_before, cluster_id]).execute(db).await.map(drop)
}
