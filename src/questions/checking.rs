//! Manifests on their way to be judged.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Error, no_scan, unanswerable};
use crate::{
    analysis::{cluster::Cluster, resilience::budgets},
    check::{self, Stored},
    clock,
    collect::manifests::Location,
    config::Config,
    model::{Object, PodTemplate, WorkloadRef, text},
    report::{ClusterReader, Member},
};

/// Each further definition of a workload costs another pass over the cluster.
const MOST_DEFINITIONS: usize = 100;

/// An object as podledger reads it, which is without env values, commands and arguments.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    location: Location,
    object: Object,
    /// The serde form of a controller leaves it out.
    template: Option<Arc<PodTemplate>>,
}

impl Manifest {
    /// `None` for what a controller made.
    pub fn new((location, object): (Location, Object)) -> Option<Self> {
        let object = check::as_applied(object)?;
        let template = if let Object::Controller(controller) = &object { controller.template.clone() } else { None };
        Some(Self { location, object, template })
    }

    fn into_parts(mut self) -> (Location, Object) {
        if let Object::Controller(controller) = &mut self.object {
            controller.template = self.template;
        }
        (self.location, self.object)
    }
}

/// The objects, and the cluster to judge them against.
pub(super) async fn prepare(
    reader: &mut ClusterReader<'_>,
    member: &Member,
    manifests: Vec<Manifest>,
    config: &Config,
) -> Result<(Vec<(Location, Object)>, Stored), Error> {
    let objects: Vec<_> = manifests.into_iter().map(Manifest::into_parts).collect();
    let (mut definitions, mut budgets) = (HashMap::<WorkloadRef, usize>::new(), Vec::new());
    for (_, object) in &objects {
        match object {
            Object::Controller(controller) => *definitions.entry(controller.id.clone()).or_default() += 1,
            Object::Budget(budget) => budgets.push(WorkloadRef::new(&budget.namespace, budgets::KIND, &budget.name)),
            _ => {}
        }
    }
    if let Some((id, _)) = definitions.iter().find(|(_, count)| **count > MOST_DEFINITIONS) {
        return Err(unanswerable(format!(
            "{id} is defined more than {MOST_DEFINITIONS} times; check fewer overlays at once"
        )));
    }
    let workloads: Vec<_> = definitions.into_keys().collect();
    let mut stored =
        reader.newest_scan(&config.all_one_off_labels(), clock::now()).await?.ok_or_else(|| no_scan(member))?;
    stored.sizings = reader.sizings(&workloads).await?;
    if !reader.sees_all_teams() {
        let proposed = [workloads, budgets].concat();
        refuse_those_of_others(&stored, &proposed, &reader.namespaces().await?)?;
        stored.visible.get_or_insert_default().extend(proposed);
    }
    Ok((objects, stored))
}

/// Judging them would tell of that team's pods and quotas.
fn refuse_those_of_others(stored: &Stored, proposed: &[WorkloadRef], own_namespaces: &[String]) -> Result<(), Error> {
    let cluster = Cluster::new(&stored.snapshot);
    let in_use: HashSet<&String> = cluster.workloads.iter().map(|workload| &workload.id.namespace).collect();
    let is_foreign = |id: &&WorkloadRef| match cluster.workload(id) {
        Some(_) => !stored.may_show(id),
        None => {
            let exists = in_use.contains(&id.namespace) || cluster.namespace(&id.namespace).is_some();
            exists && !own_namespaces.contains(&id.namespace)
        }
    };
    let mut foreign: Vec<_> = proposed.iter().filter(is_foreign).collect();
    foreign.sort();
    match foreign.is_empty() {
        true => Ok(()),
        false => Err(Error::Forbidden(format!(
            "this token does not cover {}; leave out what is not your team's with --exclude",
            text::list(foreign, 5)
        ))),
    }
}
