//! What the parts of an ingest share while they write.

use std::collections::HashMap;

use crate::{
    analysis::{
        cluster::Cluster,
        maps,
        teams::{self, UNOWNED},
    },
    config::Config,
    model::{Input, Time, WorkloadRef},
    store::{Db, Result, workloads},
};

pub struct Context<'a> {
    pub cluster_id: i64,
    pub cluster: &'a Cluster<'a>,
    pub config: &'a Config,
    /// Whether this is the newest scan. If not, findings are neither needed nor kept.
    pub is_current: bool,
    /// The newest scan before this ingest.
    pub previous_scan: Option<Time>,
    /// The rows of the workloads and nodes that findings and incidents are about.
    pub subjects: WorkloadRows,
}

/// The row id and the team of each workload that an ingest speaks of.
pub struct WorkloadRows {
    cluster_id: i64,
    now: Time,
    settings: teams::Settings,
    namespace_teams: HashMap<String, String>,
    rows: maps::HashMap<WorkloadRef, (i64, String)>,
}

impl WorkloadRows {
    pub(super) async fn load(
        db: &mut Db,
        cluster_id: i64,
        cluster: &Cluster<'_>,
        config: &Config,
        is_current: bool,
    ) -> Result<Self> {
        let mut namespace_teams = workloads::namespace_teams(db, cluster_id).await?;
        if is_current {
            let coverage = cluster.coverage();
            let listed = cluster
                .snapshot
                .namespaces
                .iter()
                .map(|namespace| &namespace.name)
                .filter(|name| coverage.in_scope(name));
            let mut current = HashMap::new();
            for name in listed.chain(cluster.workloads.iter().map(|workload| &workload.id.namespace)) {
                if !current.contains_key(name) {
                    // A namespace whose labels could not be read has not lost its team.
                    let remembered =
                        || namespace_teams.get(name).filter(|_| !coverage.covers_everywhere(Input::Namespaces));
                    let team =
                        config.teams.of_namespace(name, cluster.namespace(name)).or_else(|| remembered().cloned());
                    current.insert(name.clone(), team.unwrap_or_else(|| UNOWNED.to_owned()));
                }
            }
            workloads::set_namespaces(db, cluster_id, coverage, &current).await?;
            namespace_teams.extend(current);
        }
        Ok(Self {
            cluster_id,
            now: cluster.now(),
            settings: config.teams.clone(),
            namespace_teams,
            rows: maps::HashMap::default(),
        })
    }

    /// The row id. Every workload of the snapshot has one.
    pub fn id(&self, workload: &WorkloadRef) -> Option<i64> {
        self.rows.get(workload).map(|(id, _)| *id)
    }

    pub fn team(&self, workload: &WorkloadRef) -> &str {
        self.rows.get(workload).map_or(UNOWNED, |(_, team)| team)
    }

    /// As [`Self::id`], but also for a node or for a workload that only an event names.
    pub async fn ensure(&mut self, db: &mut Db, workload: &WorkloadRef) -> Result<i64> {
        self.ensure_in_team(db, workload, None).await
    }

    /// The team counts only if the workload is new.
    pub(super) async fn ensure_in_team(
        &mut self,
        db: &mut Db,
        workload: &WorkloadRef,
        team: Option<String>,
    ) -> Result<i64> {
        if let Some(id) = self.id(workload) {
            return Ok(id);
        }
        let (id, team) = match workloads::find(db, self.cluster_id, workload).await? {
            Some(row) => (row.id, row.state.team),
            None => {
                let team = team.unwrap_or_else(|| self.team_of_namespace(&workload.namespace));
                (workloads::add_absent(db, self.cluster_id, workload, &team, self.now).await?, team)
            }
        };
        self.remember(workload, id, team);
        Ok(id)
    }

    pub(super) fn remember(&mut self, workload: &WorkloadRef, id: i64, team: String) {
        self.rows.insert(workload.clone(), (id, team));
    }

    pub(super) fn team_of_namespace(&self, namespace: &str) -> String {
        let by_pattern = || self.settings.of_namespace(namespace, None).filter(|_| !namespace.is_empty());
        self.namespace_teams.get(namespace).cloned().or_else(by_pattern).unwrap_or_else(|| UNOWNED.to_owned())
    }
}
