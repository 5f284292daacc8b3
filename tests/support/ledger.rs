//! A database of its own for a test, fed and read in this process.

use std::path::{Path, PathBuf};

use podledger::{
    collect::dump,
    config::Config,
    ingest::{self, Receipt},
    model::{Bytes, Millicores, Snapshot, WorkloadRef, history::UsageRecord},
    store::Store,
    web::{self, AppState},
};
use serde_json::Value;
use tempfile::TempDir;

use super::Site;

pub struct Ledger {
    pub folder: TempDir,
    pub store: Store,
    pub config: Config,
}

impl Ledger {
    pub async fn new() -> Self {
        Self::with_config("").await
    }

    pub async fn with_config(yaml: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(&folder.path().join("ledger.db")).await.unwrap();
        Self { folder, store, config: Config::parse(yaml).unwrap() }
    }

    pub fn path(&self) -> PathBuf {
        self.store.path().to_owned()
    }

    pub async fn ingest(&self, snapshot: Snapshot) -> Receipt {
        ingest::ingest(&self.store, &self.config, None, snapshot).await.unwrap()
    }

    /// Ingests these dumps as one snapshot.
    pub async fn scan(&self, files: &[impl AsRef<Path>]) -> Receipt {
        self.ingest(dump::read(files, &dump::Options::default()).unwrap()).await
    }

    pub fn site(&self) -> Site {
        Site::new(web::router(AppState::new(self.store.clone(), self.config.clone())))
    }

    /// The rows of a report, with any parameters of the API: `findings?rule=stranded`.
    pub async fn rows(&self, report: &str) -> Vec<Value> {
        self.site().get(&format!("/api/v1/{report}")).await.ok().json()["rows"].as_array().unwrap().clone()
    }
}

/// A scan of these API objects at this time. It has no gaps: a kind that is absent has no objects.
pub fn snapshot(at: &str, objects: &[Value]) -> Snapshot {
    // A dump must hold a pod.
    let anchor = serde_json::json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "-", "namespace": "-"},
        "spec": {"containers": [{"name": "app"}]}});
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": ([objects, &[anchor]].concat())});
    let options = dump::Options { at: Some(at.parse().unwrap()), ..dump::Options::default() };
    let mut snapshot = dump::read_bytes(list.to_string().as_bytes(), &options).unwrap();
    assert_eq!(snapshot.header.coverage.skipped, []);
    snapshot.pods.retain(|pod| pod.name != "-");
    snapshot.header.coverage = Default::default();
    snapshot
}

/// Adds two weeks of steady use by the container `app` of a Deployment, up to the scan.
pub fn add_usage(scan: &mut Snapshot, (namespace, name): (&str, &str), millicores: i64, mebibytes: i64) {
    let mut record = UsageRecord::new(WorkloadRef::new(namespace, "Deployment", name), "app");
    for time in (0..336).map(|hours| scan.header.taken_at - chrono::TimeDelta::hours(hours)) {
        record.hours.add_cpu(time, Millicores(millicores));
        record.hours.add_memory_peak(time, Bytes::mebibytes(mebibytes));
    }
    scan.history.push(record);
}
