//! Unfinished pods and their requests by QoS class: per namespace, priority and team.

use std::collections::BTreeMap;

use super::{
    Db, Result, Scope,
    sql::{Sql, values},
    table::{OnConflict, insert, table},
};
use crate::model::{Bytes, Coverage, Millicores, QosClass, Severity};
#[doc(hidden)]
pub use crate::report::tables::qos::{BY_NAMESPACE, BY_PRIORITY};

/// Pods, and what they request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Share {
    pub pods: i64,
    pub cpu: Millicores,
    pub memory: Bytes,
}

impl std::ops::AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.pods += other.pods;
        self.cpu += other.cpu;
        self.memory += other.memory;
    }
}

/// The pods that no report tells apart, nodes aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group<'a> {
    pub namespace: &'a str,
    pub team: &'a str,
    /// Of their workload's worst finding.
    pub severity: Option<Severity>,
    pub priority_class: Option<&'a str>,
    pub priority: i32,
    pub class: QosClass,
}

pub type Tally<'a> = BTreeMap<Group<'a>, Share>;

pub(crate) fn by_namespace(scope: &Scope) -> Sql {
    sums("namespace", groups(scope))
}

pub(crate) fn by_priority(scope: &Scope) -> Sql {
    sums("priority, priority_class", groups(scope))
}

fn groups(scope: &Scope) -> Sql {
    Sql::new("SELECT * FROM qos_by_namespace w WHERE", values![]).join(scope.workloads())
}

/// Groups rows that have a `qos_class`, `pods` and the two requests.
pub(super) fn sums(by: &'static str, rows: Sql) -> Sql {
    let columns = ", sum(pods) AS pods, \
        sum(pods * (qos_class = 'Guaranteed')) AS guaranteed, \
        sum(pods * (qos_class = 'Burstable')) AS burstable, \
        sum(pods * (qos_class = 'BestEffort')) AS best_effort, \
        total(cpu_request_millicores) AS cpu_request_millicores, \
        total(cpu_request_millicores * (qos_class = 'Guaranteed')) AS guaranteed_cpu_request_millicores, \
        total(cpu_request_millicores * (qos_class = 'Burstable')) AS burstable_cpu_request_millicores, \
        total(memory_request_bytes) AS memory_request_bytes, \
        total(memory_request_bytes * (qos_class = 'Guaranteed')) AS guaranteed_memory_request_bytes, \
        total(memory_request_bytes * (qos_class = 'Burstable')) AS burstable_memory_request_bytes FROM (";
    Sql::new("SELECT", values![]).then(by).then(columns).join(rows).then(")").group_by(by)
}

/// The scope's pods by class. A class without pods is left out.
pub async fn totals(db: &mut Db, scope: &Scope) -> Result<BTreeMap<QosClass, Share>> {
    let select = "SELECT qos_class, sum(pods), total(cpu_request_millicores), total(memory_request_bytes) FROM (";
    let rows = Sql::new(select, values![]).join(groups(scope)).then(") GROUP BY qos_class").all(db).await?;
    Ok(rows.into_iter().map(|(class, pods, cpu, memory)| (class, Share { pods, cpu, memory })).collect())
}

pub(super) fn pod_count(scope: &Scope) -> Sql {
    Sql::new("SELECT coalesce(sum(pods), 0) FROM (", values![]).join(groups(scope)).then(")")
}

table! {
    struct GroupRecord<'a> in qos_by_namespace {
        cluster_id: i64,
        namespace: &'a str,
        team: &'a str,
        severity: Option<Severity>,
        priority_class: Option<&'a str>,
        priority: i32,
        qos_class: QosClass,
        pods: i64,
        cpu_request_millicores: Millicores,
        memory_request_bytes: Bytes,
    }
}

/// Replaces the sums of the namespaces that were scanned.
pub async fn set(db: &mut Db, cluster_id: i64, coverage: &Coverage, tally: &Tally<'_>) -> Result<()> {
    let clear = Sql::new("DELETE FROM qos_by_namespace WHERE cluster_id = ? AND", values![cluster_id]);
    clear.join(Sql::scanned("namespace", coverage)).execute(db).await?;
    let rows = tally.iter().map(|(group, share)| {
        let Group { namespace, team, severity, priority_class, priority, class } = *group;
        GroupRecord {
            cluster_id,
            namespace,
            team,
            severity,
            priority_class,
            priority,
            qos_class: class,
            pods: share.pods,
            cpu_request_millicores: share.cpu,
            memory_request_bytes: share.memory,
        }
    });
    insert(db, OnConflict::Fail, rows).await
}
