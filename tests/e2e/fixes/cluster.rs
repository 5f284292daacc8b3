//! A control plane with a stand-in for its kubelets, on which a user scans and runs commands.

use std::{
    fs,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};

use crate::{control_plane::ControlPlane, support::*};

/// The controllers are taken to be at rest once no pod has changed for this long.
const QUIET: Duration = Duration::from_millis(900);
/// A node of this name does not exist, and so has no kubelet.
pub const GONE_NODE: &str = "gone";
pub const KINDS: &str = "nodes,namespaces,pods,deployments,replicasets,statefulsets,daemonsets,jobs,priorityclasses";

pub struct Cluster {
    pub plane: ControlPlane,
    stops: Arc<AtomicBool>,
    last_change: Arc<Mutex<Instant>>,
    kubelets: Option<JoinHandle<()>>,
}

impl Cluster {
    pub fn start() -> Self {
        let plane = ControlPlane::start(&["scheduler", "controllers"]);
        let (stops, last_change) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Instant::now())));
        let kubeconfig = Kubeconfig::read_from(plane.kubeconfig()).unwrap();
        let (stopped, changed) = (Arc::clone(&stops), Arc::clone(&last_change));
        let kubelets = async move {
            _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            config.proxy_url = None;
            let pods: Api<Pod> = Api::namespaced(Client::try_from(config).unwrap(), "default");
            let mut versions = Vec::new();
            while !stopped.load(Ordering::Relaxed) {
                let all = pods.list(&ListParams::default()).await.unwrap().items;
                let now: Vec<_> = all.iter().map(ResourceExt::resource_version).collect();
                if std::mem::replace(&mut versions, now) != versions || all.iter().any(is_untried) {
                    *changed.lock().unwrap() = Instant::now();
                }
                for pod in &all {
                    tend(&pods, pod).await;
                }
                tokio::time::sleep(Duration::from_millis(150)).await;
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { plane, stops, last_change, kubelets: Some(thread::spawn(move || runtime.block_on(kubelets))) }
    }

    /// Unlike `apply`, this keeps a node's status.
    pub fn create(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        self.plane.kubectl(&["create", "--validate=false", "-f", "-"]).finish_with_input(list.as_bytes()).ok();
    }

    pub fn come_to_rest(&self) {
        *self.last_change.lock().unwrap() = Instant::now();
        wait_for("the pods to stop changing", || (self.last_change.lock().unwrap().elapsed() > QUIET).then_some(()));
    }

    /// The findings of a scan in which every object is four years older, so that no rule is still being patient.
    pub fn findings(&self) -> Vec<Value> {
        let folder = tempfile::tempdir().unwrap();
        let (dump, db) = (folder.path().join("dump.json"), folder.path().join("scan.db"));
        let objects = self.plane.get(&[KINDS, "-A"]);
        let now = objects["items"][0]["metadata"]["creationTimestamp"].as_str().unwrap();
        let year: i32 = now[..4].parse().unwrap();
        fs::write(&dump, objects.to_string().replace(&format!("\"{year}-"), &format!("\"{}-", year - 4))).unwrap();
        podledger(["scan", "--at", now, "--from"]).arg(&dump).arg("--db").arg(&db).finish().ok();
        let mut report = podledger(["report", "findings", "--format", "json", "--db"]).arg(&db).finish().ok().json();
        serde_json::from_value(report["rows"].take()).unwrap()
    }

    /// Runs a finding's commands as they are. `Err` holds the first that fails, and what it said.
    pub fn follow(&self, finding: &Value) -> Result<(), String> {
        finding["commands"].as_array().unwrap().iter().try_for_each(|line| {
            let mut shell = Command::new("timeout");
            shell.args(["240", "sh", "-c", line.as_str().unwrap()]).env("KUBECONFIG", self.plane.kubeconfig());
            let finished = shell.env("KUBECACHEDIR", self.plane.folder.path().join("cache")).finish();
            if finished.code == Some(0) { Ok(()) } else { Err(format!("{line} ended as {finished:?}")) }
        })
    }

    /// Whether all the replicas of this workload are ready, and of its newest template where its controller sees to that.
    pub fn is_healthy(&self, kind: &str, name: &str) -> bool {
        let object = self.plane.get(&[kind, name]);
        let (spec, status) = (&object["spec"], &object["status"]);
        let (wanted, counts) = match kind {
            "Job" => return status["ready"] == spec["parallelism"],
            "DaemonSet" => {
                (&status["desiredNumberScheduled"], ["currentNumberScheduled", "numberReady", "updatedNumberScheduled"])
            }
            _ => (&spec["replicas"], ["replicas", "readyReplicas", "updatedReplicas"]),
        };
        let counts = if spec["updateStrategy"]["type"] == "OnDelete" { &counts[..2] } else { &counts };
        status["observedGeneration"] == object["metadata"]["generation"]
            && *wanted != 0
            && counts.iter().all(|count| status[count] == *wanted)
    }

    pub fn wait_until_healthy(&self, kind: &str, name: &str) {
        wait_for("all replicas after a checked fix", || {
            thread::sleep(QUIET / 2);
            self.is_healthy(kind, name).then_some(())
        });
    }

    /// Removes all that a test has made.
    pub fn clear(&self) {
        let kinds =
            "deployments,statefulsets,daemonsets,jobs,replicasets,controllerrevisions,pods,nodes,priorityclasses";
        // The API server refuses to delete the system's classes.
        self.plane.kubectl(&["delete", kinds, "--all", "--force", "--wait=false"]).finish();
        wait_for("the pods to go", || (self.plane.get(&["pods"])["items"] == json!([])).then_some(()));
    }
}

/// Whether the scheduler has yet to look at it.
fn is_untried(pod: &Pod) -> bool {
    pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_none())
        && pod.status.as_ref().is_none_or(|status| status.conditions.is_none())
}

/// Makes a bound pod ready, and lets a deleted one go. The controllers may be quicker, so errors are expected.
async fn tend(pods: &Api<Pod>, pod: &Pod) {
    let name = pod.name_any();
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
    let is_pending = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Pending"));
    if pod.metadata.deletion_timestamp.is_some() {
        let preconditions = kube::api::Preconditions { uid: pod.uid(), resource_version: None };
        _ = pods.delete(&name, &DeleteParams::default().grace_period(0).preconditions(preconditions)).await;
    } else if is_pending && node.is_some_and(|node| node != GONE_NODE) {
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": pod.metadata.creation_timestamp});
        let status = json!({"metadata": {"uid": pod.uid()}, "status": {"phase": "Running", "conditions": [ready]}});
        _ = pods.patch_status(&name, &PatchParams::default(), &Patch::Strategic(status)).await;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stops.store(true, Ordering::Relaxed);
        self.kubelets.take().map(JoinHandle::join);
    }
}
