//! Writing findings: opening, confirming and closing them, with a period for each time that one was open.

use std::collections::HashMap;

use sqlx::types::Json;

use super::{
    Db, Result,
    sql::{Batch, Sql, Value, hash_of, values},
    table::{Insert, OnConflict, insert, table},
};
use crate::model::{Family, Finding, Severity, Suppression, Time, WorkloadRef};

/// A stored finding, as much of it as an ingest compares.
#[derive(Debug, sqlx::FromRow)]
pub struct Stored {
    id: i64,
    key: String,
    workload_id: i64,
    hash: i64,
    severity: Severity,
    suppression: Option<Json<Suppression>>,
    first_seen: Time,
    opened_at: Time,
    closed_as: Option<String>,
    returns: i64,
    is_unchecked: bool,
    pub rule: String,
    namespace: String,
    kind: String,
    name: String,
    pub container: Option<String>,
    /// Whether the scan that last confirmed it had read the subject's own kind.
    pub subject_read: bool,
}

impl Stored {
    pub fn subject(&self) -> WorkloadRef {
        WorkloadRef::new(&self.namespace, &self.kind, &self.name)
    }

    pub fn suppression(&self) -> Option<&Suppression> {
        self.suppression.as_deref()
    }
}

/// What a scan did to one finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FindingChange {
    pub key: String,
    pub workload_id: i64,
    pub rule: String,
    /// As it is now, or as it last was.
    pub severity: Severity,
    pub is_suppressed: bool,
    pub transition: Transition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Opened,
    /// It had been fixed.
    Returned,
    /// It had expired, or was open under the workload that its pods were grouped in before. That is not news.
    Resumed,
    MoreSevere {
        former: Severity,
    },
    Fixed,
    /// Its workload ended or was regrouped, which is nobody's fix.
    Expired,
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

table! {
    struct FindingRecord in findings, fixed(id, key, cluster_id, workload_id, namespace, kind, name, container, rule, first_seen) {
        id: i64,
        key: String,
        cluster_id: i64,
        workload_id: i64,
        namespace: String,
        kind: String,
        name: String,
        container: Option<String>,
        rule: &'static str,
        first_seen: Time,
        opened_at: Time,
        closed_at: Option<Time>,
        closed_as: Option<&'static str>,
        unchecked_since: Option<Time>,
        returns: i64,
        digest: i64,
        family: &'static str,
        team: String,
        severity: Severity,
        weight: f64,
        subject_read: bool,
        suppressed: bool,
        suppression: Option<Value>,
        message: String,
        fix: String,
    }
}

table! {
    struct DetailRecord in finding_details, fixed(finding_id) {
        finding_id: i64,
        detail: Value,
    }
}

table! {
    struct PeriodRecord in finding_periods, fixed(finding_id, number) {
        finding_id: i64,
        number: i64,
        opened_at: Time,
        closed_at: Option<Time>,
        closed_as: Option<&'static str>,
    }
}

pub struct Writer {
    cluster_id: i64,
    now: Time,
    last_id: i64,
    unconfirmed: HashMap<String, Box<Stored>>,
    /// By the key of a finding that carries on another: when that was first seen, and last opened.
    handed_over: HashMap<String, (Time, Time)>,
    changes: Vec<FindingChange>,
    rows: Insert<FindingRecord>,
    periods: Insert<PeriodRecord>,
}

impl Writer {
    /// Only these keys may be confirmed. Of the closed findings, which can be very many, it reads only those.
    pub(crate) async fn for_keys<'a>(
        db: &mut Db,
        cluster_id: i64,
        now: Time,
        keys: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let select = "SELECT id, key, workload_id, digest AS hash, severity, suppression, first_seen, opened_at, closed_as, returns, \
            unchecked_since IS NOT NULL AS is_unchecked, rule, namespace, kind, name, container, subject_read \
            FROM findings WHERE";
        let mut unconfirmed = HashMap::new();
        let open = Sql::new(select, values![]).with("cluster_id = ? AND closed_at IS NULL", values![cluster_id]);
        open.each(db, |mut row: Stored| _ = unconfirmed.insert(std::mem::take(&mut row.key), Box::new(row))).await?;
        let others = Value::json(&keys.filter(|key| !unconfirmed.contains_key(*key)).collect::<Vec<_>>());
        let closed = Sql::new(select, values![]).with("key IN (SELECT value FROM json_each(?))", values![others]);
        closed.each(db, |mut row: Stored| _ = unconfirmed.insert(std::mem::take(&mut row.key), Box::new(row))).await?;
        // The batches fill at different speeds, so a child row may be written before its parent.
        Sql::new("PRAGMA defer_foreign_keys = true", values![]).execute(db).await?;
        Ok(Self {
            cluster_id,
            now,
            last_id: Sql::new("SELECT coalesce(max(id), 0) FROM findings", values![]).scalar(db).await?,
            unconfirmed,
            handed_over: HashMap::new(),
            changes: Vec::new(),
            rows: Insert::new(OnConflict::Update),
            periods: Insert::new(OnConflict::Update),
        })
    }

    #[doc(hidden)]
    pub async fn new(db: &mut Db, cluster_id: i64, now: Time) -> Result<Self> {
        let keys: Vec<String> =
            Sql::new("SELECT key FROM findings WHERE cluster_id = ?", values![cluster_id]).column(db).await?;
        Self::for_keys(db, cluster_id, now, keys.iter().map(String::as_str)).await
    }

    /// Asks for the key under which each open finding goes on, if that is another. It then keeps its age.
    pub(crate) fn hand_over(&mut self, successor_of: impl Fn(&Stored) -> Option<String>) {
        for stored in self.unconfirmed.values().filter(|stored| stored.closed_as.is_none()) {
            if let Some(key) = successor_of(stored) {
                let times = self.handed_over.entry(key).or_insert((stored.first_seen, stored.opened_at));
                *times = (times.0.min(stored.first_seen), times.1.min(stored.opened_at));
            }
        }
    }

    #[doc(hidden)]
    pub async fn confirm(&mut self, db: &mut Db, confirmed: Confirmed<'_>) -> Result<()> {
        let finding = confirmed.finding;
        let changed = self.confirm_row(db, confirmed).await?.map(|id| (id, finding));
        write_details(db, changed.as_slice()).await
    }

    /// Each key may be given once. Returns the finding's id if it has changed, and so needs [`write_details`].
    pub(crate) async fn confirm_row(&mut self, db: &mut Db, confirmed: Confirmed<'_>) -> Result<Option<i64>> {
        let Confirmed { key, finding, family, workload_id, team, subject_read, suppression } = confirmed;
        let weight = if finding.weight.is_finite() { finding.weight } else { Finding::DANGER };
        let (family, detail) = (<&str>::from(family), Value::json(&finding.detail));
        let text = (&finding.message, &finding.fix, &detail);
        let hash = hash_of(&(family, team, finding.severity, weight.to_bits(), subject_read, &suppression, text));
        let stored = self.unconfirmed.remove(&key).map(|stored| *stored);
        let was_open = stored.as_ref().is_some_and(|stored| stored.closed_as.is_none());
        let inherited = self.handed_over.remove(&key);
        let (first_seen, first_opened) = inherited.unwrap_or((self.now, self.now));
        let (id, opened_at, returns, transition) = match stored {
            None if inherited.is_some() => (self.last_id + 1, first_opened, 0, Some(Transition::Resumed)),
            None => (self.last_id + 1, self.now, 0, Some(Transition::Opened)),
            Some(stored) if was_open && stored.hash == hash && !stored.is_unchecked => return Ok(None),
            Some(Stored { id, opened_at, returns, severity: former, .. }) if was_open => {
                (id, opened_at, returns, (finding.severity > former).then_some(Transition::MoreSevere { former }))
            }
            Some(stored) if stored.closed_as.as_deref() == Some(Outcome::Fixed.into()) => {
                (stored.id, self.now, stored.returns + 1, Some(Transition::Returned))
            }
            // One that had expired resumes its period: a nightly job's finding does not return each night.
            Some(stored) => (stored.id, stored.opened_at, stored.returns, Some(Transition::Resumed)),
        };
        self.changes.extend(transition.map(|transition| FindingChange {
            key: key.clone(),
            workload_id,
            rule: finding.rule.to_owned(),
            severity: finding.severity,
            is_suppressed: suppression.is_some(),
            transition,
        }));
        self.last_id = self.last_id.max(id);
        let WorkloadRef { namespace, kind, name } = finding.subject.clone();
        let row = FindingRecord {
            id,
            key,
            cluster_id: self.cluster_id,
            workload_id,
            namespace,
            kind,
            name,
            container: finding.container.clone(),
            rule: finding.rule,
            first_seen,
            opened_at,
            closed_at: None,
            closed_as: None,
            unchecked_since: None,
            returns,
            digest: hash,
            family,
            team: team.to_owned(),
            severity: finding.severity,
            weight,
            subject_read,
            suppressed: suppression.is_some(),
            suppression: suppression.as_ref().map(Value::json),
            message: finding.message.clone(),
            fix: finding.fix.clone(),
        };
        self.rows.push(db, row).await?;
        if !was_open {
            let period = PeriodRecord { finding_id: id, number: returns, opened_at, closed_at: None, closed_as: None };
            self.periods.push(db, period).await?;
        }
        Ok(Some(id))
    }

    #[doc(hidden)]
    pub async fn finish(self, db: &mut Db, outcome_of: impl Fn(&Stored) -> Outcome) -> Result<()> {
        self.conclude(db, outcome_of, |stored| stored.suppression().cloned()).await.map(drop)
    }

    /// Asks what became of each open finding that was not confirmed, and what hides those that stay open.
    pub(crate) async fn conclude(
        mut self,
        db: &mut Db,
        outcome_of: impl Fn(&Stored) -> Outcome,
        mut suppression_of: impl FnMut(&Stored) -> Option<Suppression>,
    ) -> Result<Vec<FindingChange>> {
        self.rows.finish(db).await?;
        self.periods.finish(db).await?;
        let mut unchecked = Batch::new(
            "UPDATE findings SET unchecked_since = coalesce(unchecked_since, column2), suppression = column3, \
               suppressed = column3 IS NOT NULL FROM (VALUES {rows}) WHERE id = column1",
        );
        let mut closed = Batch::new(
            "UPDATE findings SET closed_at = column3, closed_as = column4, unchecked_since = NULL FROM (VALUES {rows}) WHERE id = column1",
        );
        let mut ended = Batch::new(
            "UPDATE finding_periods SET closed_at = column3, closed_as = column4 FROM (VALUES {rows}) \
             WHERE finding_id = column1 AND number = column2",
        );
        for (key, stored) in self.unconfirmed.into_iter().filter(|(_, stored)| stored.closed_as.is_none()) {
            let outcome = outcome_of(&stored);
            if outcome == Outcome::Unchecked {
                let suppression = suppression_of(&stored);
                if !stored.is_unchecked || suppression.as_ref() != stored.suppression() {
                    unchecked.push(db, values![stored.id, self.now, suppression.as_ref().map(Value::json)]).await?;
                }
                continue;
            }
            let row = values![stored.id, stored.returns, self.now, <&str>::from(outcome)];
            closed.push(db, row.clone()).await?;
            ended.push(db, row).await?;
            let Stored { workload_id, rule, severity, suppression, .. } = *stored;
            let transition = if outcome == Outcome::Fixed { Transition::Fixed } else { Transition::Expired };
            let is_suppressed = suppression.is_some();
            self.changes.push(FindingChange { key, workload_id, rule, severity, is_suppressed, transition });
        }
        unchecked.finish(db).await?;
        closed.finish(db).await?;
        ended.finish(db).await?;
        self.changes.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Ok(self.changes)
    }
}

pub(crate) async fn write_details(db: &mut Db, findings: &[(i64, &Finding)]) -> Result<()> {
    let rows =
        findings.iter().map(|&(finding_id, finding)| DetailRecord { finding_id, detail: Value::json(&finding.detail) });
    insert(db, OnConflict::Update, rows).await
}

/// Forgets what was fixed before `fixed_before`, and what expired before `expired_before`.
pub async fn prune(db: &mut Db, cluster_id: i64, fixed_before: Time, expired_before: Time) -> Result<()> {
    let findings = "DELETE FROM findings WHERE cluster_id = ?1 AND closed_at < max(?2, ?3) \
        AND closed_at < iif(closed_as = 'fixed', ?2, ?3)";
    Sql::new(findings, values![cluster_id, fixed_before, expired_before]).execute(db).await?;
    // A finding's latest period goes with it.
    let periods = "DELETE FROM finding_periods WHERE closed_at < ? AND finding_id IN \
        (SELECT id FROM findings INDEXED BY returned_findings WHERE cluster_id = ? AND returns > 0)";
    Sql::new(periods, values![fixed_before, cluster_id]).execute(db).await.map(drop)
}
