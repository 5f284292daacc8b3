//! The containers that have a usage history.

use std::collections::HashMap;

use super::among;
use crate::{
    model::Millicores,
    store::{
        Db, Result,
        sql::{Batch, Sql, values},
    },
};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Series {
    pub id: i64,
    pub workload_id: i64,
    pub container: String,
    /// Zero for no limit; `None` until a current scan has seen the container.
    pub cpu_limit_millicores: Option<Millicores>,
    pub cpu_limit_since_hour: i64,
}

/// The series of some workloads.
#[derive(Debug, Default)]
pub struct Directory(HashMap<i64, Vec<Series>>);

impl Directory {
    pub async fn load(db: &mut Db, workload_ids: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut directory = Self::default();
        let query = Sql::new("SELECT * FROM usage_series WHERE", values![]).join(among("workload_id", workload_ids));
        query.each(db, |series: Series| directory.0.entry(series.workload_id).or_default().push(series)).await?;
        Ok(directory)
    }

    pub fn get(&self, workload_id: i64, container: &str) -> Option<&Series> {
        self.0.get(&workload_id)?.iter().find(|series| series.container == container)
    }

    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.0.values().flatten().map(|series| series.id)
    }

    /// Adds those of these containers that have no series yet.
    pub async fn ensure(&mut self, db: &mut Db, containers: &[(i64, &str)]) -> Result<()> {
        let missing: Vec<_> = containers.iter().filter(|(id, name)| self.get(*id, name).is_none()).collect();
        if !missing.is_empty() {
            let add = Batch::new("INSERT OR IGNORE INTO usage_series (workload_id, container) VALUES {rows}");
            add.run(db, missing.iter().map(|(id, name)| values![*id, *name]).collect::<Vec<_>>()).await?;
            let workload_ids: Vec<_> = missing.iter().map(|(id, _)| *id).collect();
            self.0.extend(Self::load(db, workload_ids).await?.0);
        }
        Ok(())
    }
}

/// Takes a series, its new CPU limit, and the first whole hour under it.
pub async fn set_cpu_limits(db: &mut Db, limits: Vec<(i64, Millicores, i64)>) -> Result<()> {
    let update = "UPDATE usage_series SET cpu_limit_millicores = column2, cpu_limit_since_hour = column3 \
        FROM (VALUES {rows}) WHERE id = column1";
    Batch::new(update).run(db, limits.into_iter().map(|(id, limit, since)| values![id, limit, since])).await
}
