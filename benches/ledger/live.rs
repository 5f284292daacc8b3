//! A live scan of a real control plane, against curl and against kube-resource-report.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::{
    Bench,
    process::{Cost, PODLEDGER, expect_pods, measure, metered, output, tool},
};

const MAIN_LISTS: [&str; 6] = [
    "api/v1/pods",
    "api/v1/nodes",
    "api/v1/namespaces",
    "apis/apps/v1/deployments",
    "apis/apps/v1/replicasets",
    "apis/metrics.k8s.io/v1beta1/pods",
];

/// Stops its programs when dropped.
struct ControlPlane(tempfile::TempDir);

impl ControlPlane {
    fn tool(&self, verb: &str) -> Result<String> {
        output(Command::new("bash").arg(tool("control-plane")).arg(verb).arg(self.0.path()))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn curl(&self) -> Result<Command> {
        let config: serde_json::Value = serde_saphyr::from_str(&std::fs::read_to_string(self.file("kubeconfig"))?)?;
        let text = |pointer| config.pointer(pointer).and_then(|value| value.as_str()).context("unexpected kubeconfig");
        let (server, token) = (text("/clusters/0/cluster/server")?, text("/users/0/user/token")?);
        let mut curl = metered("curl");
        // Under curl's own name the server would indent its answers.
        curl.args(["-sS", "--fail", "-A", "bench", "--oauth2-bearer", token, "--cacert"])
            .arg(self.file("certs/apiserver.crt"));
        curl.args(MAIN_LISTS.map(|list| format!("{server}/{list}")));
        Ok(curl)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        _ = self.tool("down");
    }
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let plane = ControlPlane(tempfile::tempdir_in(&bench.folder)?);
    plane.tool("up")?;
    output(Command::new("python3").arg(tool("big-cluster")).arg(bench.small.to_string()).arg(plane.0.path()))?;
    measure("curl, to warm the server's cache", plane.curl()?.args(["--retry", "5"]))?;

    let (mut fetches, mut scans) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        fetches.push(measure("curl", &mut plane.curl()?)?);
        let (database, mut scan) = (bench.database("live"), metered(PODLEDGER));
        scans.push(measure(
            "live scan",
            scan.arg("scan").arg("--kubeconfig").arg(plane.file("kubeconfig")).arg("--db").arg(&database),
        )?);
        expect_pods(&database, bench.small)?;
    }
    let (fetch, scan) = (Cost::median(fetches), Cost::median(scans));
    bench.judge("Live scan: time, against curl", scan.seconds / fetch.seconds, "×", 1.25);

    std::fs::create_dir(plane.file("pages"))?;
    let mut rival = metered("kube-resource-report");
    rival.args(["--no-ingress-status", "--kubeconfig-path"]).arg(plane.file("kubeconfig")).arg(plane.file("pages"));
    let rival = measure("kube-resource-report", &mut rival)?;
    bench.judge(
        "Live scan: CPU, against kube-resource-report",
        100.0 * scan.cpu_seconds / rival.cpu_seconds,
        "%",
        10.0,
    );
    bench.judge("Live scan: memory, against kube-resource-report", 100.0 * scan.peak_mib / rival.peak_mib, "%", 10.0);
    Ok(())
}
