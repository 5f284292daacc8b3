//! The pods that workloads will make beyond those that run: a rollout's surge, a CronJob's next run,
//! and the first pod of a workload that is scaled to zero. A smaller cluster must still hold them.

use std::{collections::HashSet, rc::Rc};

use super::{
    capacity::Taken,
    profile::Profile,
    room::{self, Room},
    scenario::{Disruption, Scenario},
    simulator::Simulator,
};
use crate::{
    analysis::{cluster::Workload, placement::Candidate},
    model::{CountOrPercent, Strategy, WorkloadRef, kind},
};

/// One of each sort that is sure of room today, with the number of its pods.
pub(super) struct Surges<'a>(Vec<(Rc<Profile<'a>>, i64)>);

impl<'a> Surges<'a> {
    pub fn new(simulator: &Simulator<'_, 'a>) -> Self {
        let nothing = Scenario::new(&simulator.engine.nodes, Disruption::Drain, Vec::new());
        let today = Room::new(simulator, &nothing, &[]);
        let (mut surges, mut sorts) = (Vec::new(), HashSet::new());
        for (position, workload) in simulator.cluster().workloads.iter().enumerate() {
            let Some(pods) = extra_pods(workload) else { continue };
            let profile = match workload.live_pods().next() {
                Some(pod) => simulator.profile(position, pod),
                None => Rc::new(simulator.profiles.make(
                    simulator.engine,
                    &simulator.capacity,
                    workload.next_pod.spec.node_name.clone(),
                    Candidate::next_of(workload),
                )),
            };
            if sorts.insert((room::reach(&profile), profile.request.amounts.clone(), pods)) {
                let possible = [pods, 1].into_iter().find(|&pods| has_room(&today, &profile, pods));
                surges.extend(possible.map(|pods| (profile, pods)));
            }
        }
        Self(surges)
    }

    pub fn first_without_room(&self, room: &Room<'_, 'a>) -> Option<&'a WorkloadRef> {
        self.0
            .iter()
            .find(|(profile, pods)| !has_room(room, profile, *pods))
            .map(|(profile, _)| profile.candidate.workload)
    }
}

fn extra_pods(workload: &Workload) -> Option<i64> {
    let controller = workload.controller.filter(|_| workload.is_active())?;
    let replicas = i64::from(controller.replicas?);
    let surge = match (controller.id.kind.as_str(), controller.strategy) {
        (kind::JOB, _) => 0,
        _ if workload.live_pods().next().is_none() => 1,
        (kind::DEPLOYMENT | kind::ROLLOUT, Strategy::RollingUpdate { max_surge, .. }) => {
            match max_surge.unwrap_or(CountOrPercent::Percent(25)) {
                CountOrPercent::Count(count) => i64::from(count).min(replicas),
                CountOrPercent::Percent(percent) => (replicas * i64::from(percent) + 99) / 100,
            }
        }
        _ => 0,
    };
    (surge > 0).then_some(surge)
}

fn has_room(room: &Room, profile: &Profile, pods: i64) -> bool {
    let mut rivals = room.rivals(profile, i32::MIN);
    Rc::make_mut(&mut rivals).add(&profile.request, pods - 1);
    let target = room.target(profile);
    let nodes = target.iter().filter(|&node| !room.scenario.nodes.contains(node));
    room.simulator.capacity.keeps_room(&profile.request, nodes, (&room.free(i32::MIN), &Taken::new()), &rivals, 0)
}
