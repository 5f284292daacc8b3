//! The sample cluster at one moment, and what a scan or a watch would see of it.

use std::{mem, sync::Arc};

use chrono::TimeDelta;

use super::{app::App, catalog, usage};
use crate::model::*;

pub struct World {
    pub now: Time,
    /// When the simulation began. Load follows the time since, so the sample is the same on any day.
    pub epoch: Time,
    pub nodes: Vec<Node>,
    pub apps: Vec<App>,
    pub pods: Vec<Pod>,
    pub events: Vec<Event>,
    /// The events, and the states of troubled pods, that the watcher has not yet passed on.
    pub watched: Snapshot,
    pub random: fastrand::Rng,
}

impl World {
    pub fn new(epoch: Time) -> Self {
        let mut world = Self {
            now: epoch,
            epoch,
            nodes: catalog::nodes(epoch),
            apps: Vec::new(),
            pods: Vec::new(),
            events: Vec::new(),
            watched: Snapshot::default(),
            random: fastrand::Rng::with_seed(14),
        };
        catalog::install(&mut world);
        world.reconcile();
        world
    }

    pub fn add(&mut self, workload_kind: &str, path: &str, replicas: i32, version: &str) -> &mut App {
        let app = self.apps.push_mut(App::new(workload_kind, path, replicas, version));
        app.controller.created = Some(self.now);
        app
    }

    /// Edits a workload, and rolls it out if its template changed.
    pub fn change(&mut self, name: &str, edit: fn(&mut App) -> &mut App) {
        for app in self.apps.iter_mut().filter(|app| app.id().name == name) {
            let before = app.template.clone();
            if edit(app).template != before {
                self.pods.retain(|pod| *pod.workload != *app.id());
            }
        }
    }

    pub fn relabel_nodes(&mut self, key: &str, value: &str) {
        for node in self.nodes.iter_mut().filter(|node| node.labels.contains_key(key)) {
            node.labels.insert(key.to_owned(), value.to_owned());
        }
    }

    pub fn app_of(&self, pod: &Pod) -> Option<&App> {
        self.apps.iter().find(|app| *app.id() == *pod.workload)
    }

    pub fn uid(&mut self) -> String {
        let [a, b, c, d, e] = [32, 16, 12, 12, 48].map(|bits| self.random.u64(..1 << bits));
        format!("{a:08x}-{b:04x}-4{c:03x}-a{d:03x}-{e:012x}")
    }

    /// Moves on a little, so that things do not all happen on the hour.
    pub fn pass_minutes(&mut self) {
        self.now += TimeDelta::seconds(self.random.i64(60..720));
    }

    /// Shows the hour's events to the watcher, and drops what Kubernetes, or someone tidying up, would have.
    pub fn end_hour(&mut self) {
        let now = self.now;
        let is_fresh = |event: &Event| now - event.last_seen < TimeDelta::hours(1);
        self.watched.events.extend(self.events.iter().filter(|event| is_fresh(event)).cloned());
        self.events.retain(is_fresh);
        let is_old = |pod: &Pod| pod.status.last_transition.is_some_and(|time| now - time > TimeDelta::days(1));
        self.pods.retain(|pod| !(pod.is_finished() && is_old(pod)));
    }

    /// What the watcher saw since it last reported, which it did at `since`.
    pub fn watch_batch(&mut self, since: Time) -> Snapshot {
        let header = Header { origin: Origin::Watch, watched_since: Some(since), ..self.header() };
        Snapshot { header, ..mem::take(&mut self.watched) }
    }

    pub fn scan(&self) -> Snapshot {
        Snapshot {
            header: self.header(),
            pods: self.pods.clone(),
            controllers: self.apps.iter().map(|app| self.controller(app)).collect(),
            nodes: self.nodes.clone(),
            namespaces: catalog::namespaces(),
            priority_classes: catalog::priority_classes(),
            events: self.events.clone(),
            hpas: self.apps.iter().filter_map(App::hpa).collect(),
            usage: self.pods.iter().filter_map(|pod| usage::of_pod(self, pod)).collect(),
            ..Snapshot::default()
        }
    }

    fn header(&self) -> Header {
        let kubernetes_version = Some(catalog::VERSION.to_owned());
        Header { taken_at: self.now, origin: Origin::Sample, kubernetes_version, ..Header::default() }
    }

    fn controller(&self, app: &App) -> Controller {
        let ready = self.pods.iter().filter(|pod| pod.status.ready && *pod.workload == *app.id()).count();
        Controller {
            template: Some(Arc::new(app.template.clone())),
            ready_replicas: (app.id().kind != kind::CRON_JOB).then_some(ready as i32),
            ..app.controller.clone()
        }
    }
}
