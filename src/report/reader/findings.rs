//! Findings: counted, listed, and one by one.

use std::collections::BTreeMap;

use super::ClusterReader;
use crate::{
    model::Detail,
    rules::Family,
    store::{
        Result,
        availability::{self, DownRow},
        findings::{self, Change, ChangeCounts, Counts, FindingRow, Period},
        triage::{self, MarkRow},
        workloads::WorkloadRow,
    },
};

impl ClusterReader<'_> {
    /// Open or closed, and whatever the filters.
    pub async fn finding(&mut self, key: &str) -> Result<Option<FindingRow>> {
        let found = findings::by_key(self.db, key).await?;
        Ok(found.filter(|finding| finding.cluster_id == self.cluster.id && self.scope.may_see(&finding.team)))
    }

    /// All that the workload ever had: open ones first, and among them the most urgent.
    pub async fn findings_of(&mut self, workload: &WorkloadRow) -> Result<Vec<FindingRow>> {
        let mut all = findings::of_workload(self.db, workload.id).await?;
        all.retain(|finding| self.scope.may_see(&finding.team));
        Ok(all)
    }

    /// Without the evidence that tells of other teams' workloads.
    pub async fn finding_detail(&mut self, finding: &FindingRow) -> Result<Detail> {
        let mut detail = finding.detail(self.db).await?;
        if !self.sees_all_teams() {
            let mut hidden = Vec::new();
            for other in detail.others().cloned().collect::<Vec<_>>() {
                if self.workload(&other).await?.is_none() {
                    hidden.push(other);
                }
            }
            detail.forget(&hidden);
        }
        Ok(detail)
    }

    /// Newest first, with those that have ended.
    pub(crate) async fn finding_marks(&mut self, finding: &FindingRow) -> Result<Vec<MarkRow>> {
        triage::of_finding(self.db, &finding.key).await
    }

    /// Newest first.
    pub async fn finding_periods(&mut self, finding: &FindingRow) -> Result<Vec<Period>> {
        finding.periods(self.db).await
    }

    /// Those that are open and not suppressed, of one family or of all.
    pub async fn finding_counts(&mut self, family: Option<Family>) -> Result<Counts> {
        match family {
            Some(_) => findings::counts(self.db, &self.scope, family).await,
            None => findings::stored_counts(self.db, &self.scope).await,
        }
    }

    pub async fn finding_counts_by_rule(&mut self) -> Result<BTreeMap<String, Counts>> {
        findings::counts_by_rule(self.db, &self.scope).await
    }

    pub async fn most_urgent_findings(&mut self, limit: usize) -> Result<Vec<FindingRow>> {
        findings::most_urgent(self.db, &self.scope, limit).await
    }

    /// The most urgent findings that changed so in the period.
    pub async fn changed_findings(&mut self, change: Change, limit: usize) -> Result<Vec<FindingRow>> {
        findings::changed(self.db, &self.scope, change, limit).await
    }

    /// How many workloads are down now, and the worst of them.
    pub async fn down_now(&mut self, limit: usize) -> Result<(i64, Vec<DownRow>)> {
        let worst = availability::most_urgent(self.db, &self.scope, limit).await?;
        let count =
            if worst.len() < limit { worst.len() as i64 } else { availability::count(self.db, &self.scope).await? };
        Ok((count, worst))
    }

    pub async fn change_counts(&mut self) -> Result<ChangeCounts> {
        findings::change_counts(self.db, &self.scope).await
    }
}
