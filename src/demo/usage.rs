//! What the sample's containers use: a daily wave with some noise, and the odd leak.

use std::{collections::BTreeMap, f64::consts::TAU};

use chrono::TimeDelta;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{app::App, world::World};
use crate::model::{
    history::{Hours, SLOT_SECONDS, SLOTS_PER_HOUR, UsageRecord},
    *,
};

/// What a container would use at the busiest time of day, were there no limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    cpu: Millicores,
    memory: Bytes,
    /// Growth for each hour since it started.
    pub leak: Bytes,
}

impl Demand {
    pub fn new(millicores: i64, mebibytes: i64) -> Self {
        Self { cpu: Millicores(millicores), memory: Bytes::mebibytes(mebibytes), leak: Bytes(0) }
    }

    fn wanted_cpu(&self, name: &str, elapsed: TimeDelta) -> f64 {
        self.cpu.0 as f64 * (0.3 + 0.58 * load(elapsed) + 0.2 * noise(name, elapsed.num_minutes()))
    }

    fn cpu(&self, container: &Container, elapsed: TimeDelta) -> Millicores {
        let wanted = Millicores(self.wanted_cpu(&container.name, elapsed).ceil() as i64);
        container.resources.limits.cpu().map_or(wanted, |limit| wanted.min(limit))
    }

    /// Bursts meet the limit well before the mean does.
    fn throttled_share(&self, container: &Container, elapsed: TimeDelta) -> Option<f64> {
        let limit = container.resources.limits.cpu()?;
        Some(((self.wanted_cpu(&container.name, elapsed) / limit.0 as f64 - 0.8) * 1.8).clamp(0.0, 1.0))
    }
}

/// From 0 at night to 1 in the afternoon.
fn load(elapsed: TimeDelta) -> f64 {
    0.5 + 0.5 * (elapsed.num_minutes() as f64 / 1440.0 * TAU).cos()
}

/// From 0 to 1, and the same whenever it is asked for.
fn noise(name: &str, moment: i64) -> f64 {
    (xxh3_64_with_seed(name.as_bytes(), moment as u64) % 1000) as f64 / 1000.0
}

/// The pod's running containers, each with its working set.
fn working_sets<'a>(world: &World, app: &'a App, pod: &'a Pod) -> impl Iterator<Item = (&'a Container, Demand, Bytes)> {
    let (now, elapsed) = (world.now, world.now - world.epoch);
    pod.spec().long_running().filter_map(move |container| {
        let demand = *app.demand.get(&container.name)?;
        let ContainerState::Running(Some(started)) = pod.container_status(&container.name)?.state else { return None };
        let steady =
            demand.memory.0 as f64 * (0.84 + 0.1 * load(elapsed) + 0.06 * noise(&pod.name, elapsed.num_hours()));
        let age = (now - started).num_minutes().max(0) as f64 / 60.0;
        let leaked = demand.leak.0 as f64 * age * (0.7 + 0.6 * noise(&pod.name, 0));
        let wanted = Bytes((steady + leaked) as i64 / 4096 * 4096);
        Some((container, demand, container.resources.limits.memory().map_or(wanted, |limit| wanted.min(limit))))
    })
}

/// What metrics.k8s.io says of a pod.
pub fn of_pod(world: &World, pod: &Pod) -> Option<PodUsage> {
    let reading = |(container, demand, memory): (&Container, Demand, Bytes)| ContainerUsage {
        name: container.name.clone(),
        cpu: Some(demand.cpu(container, world.now - world.epoch)),
        memory: Some(memory),
    };
    let containers: Vec<_> = working_sets(world, world.app_of(pod)?, pod).map(reading).collect();
    let (namespace, pod) = (pod.namespace.clone(), pod.name.clone());
    (!containers.is_empty()).then_some(PodUsage { namespace, pod, time: world.now, containers })
}

pub fn is_at_limit(world: &World, pod: &Pod) -> bool {
    let at_limit =
        |(container, _, memory): (&Container, Demand, Bytes)| container.resources.limits.memory() == Some(memory);
    world.app_of(pod).is_some_and(|app| working_sets(world, app, pod).any(at_limit))
}

/// What Prometheus has recorded since a scan last read it.
#[derive(Default)]
pub struct Monitor(BTreeMap<(WorkloadRef, String), Hours>);

impl Monitor {
    /// Records the hour that ends now.
    pub fn record_hour(&mut self, world: &World) {
        let elapsed = world.now - world.epoch;
        for app in &world.apps {
            let mut busiest: BTreeMap<&str, (&Container, Demand, Bytes)> = BTreeMap::new();
            for reading in world.replicas(app).flat_map(|pod| working_sets(world, app, pod)) {
                let (_, _, peak) = busiest.entry(&reading.0.name).or_insert(reading);
                *peak = reading.2.max(*peak);
            }
            for (container, demand, peak) in busiest.into_values() {
                let hours = self.0.entry((app.id().clone(), container.name.clone())).or_default();
                for ago in (0..SLOTS_PER_HOUR as i64).map(|slot| TimeDelta::seconds(slot * SLOT_SECONDS)) {
                    hours.add_cpu(world.now - ago, demand.cpu(container, elapsed - ago));
                }
                hours.add_memory_peak(world.now, peak);
                if let Some(share) = demand.throttled_share(container, elapsed) {
                    hours.add_throttling(world.now, share);
                }
            }
        }
    }

    pub fn read(&mut self) -> Vec<UsageRecord> {
        let recorded = std::mem::take(&mut self.0).into_iter();
        recorded.map(|((workload, container), hours)| UsageRecord { workload, container, hours }).collect()
    }
}
