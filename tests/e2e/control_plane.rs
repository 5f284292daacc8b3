//! A real etcd and kube-apiserver on loopback, with a scheduler and controllers if asked for.

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, repository};

/// Stops its programs when dropped.
pub struct ControlPlane {
    pub folder: TempDir,
}

impl ControlPlane {
    /// Takes any of `scheduler` and `controllers`.
    pub fn start(parts: &[&str]) -> Self {
        let plane = Self { folder: tempfile::tempdir().unwrap() };
        plane.tool("up").args(parts).finish().ok();
        plane
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("kubectl");
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.folder.path().join("cache"))
            .args(arguments);
        command
    }

    /// Applies YAML or JSON.
    pub fn apply(&self, manifests: impl ToString) {
        self.kubectl(&["apply", "--validate=false", "-f", "-"])
            .finish_with_input(manifests.to_string().as_bytes())
            .ok();
    }

    /// `kubectl get … -o json`.
    pub fn get(&self, arguments: &[&str]) -> Value {
        self.kubectl(&["get", "-o", "json"]).args(arguments).finish().ok().json()
    }

    fn tool(&self, verb: &str) -> Command {
        let mut command = Command::new("bash");
        command.arg(repository().join("tests/tools/control-plane")).arg(verb).arg(self.folder.path());
        command
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.tool("down").finish();
    }
}
