//! The chart, the image's root, OpenID Connect and the alerts, against Helm, Kubernetes, a provider and Prometheus.

mod chart;
mod install;
mod kubelet;
mod monitoring;
mod openid;
mod release;

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{node::node, support::*};

fn chart() -> PathBuf {
    repository().join("deploy/helm/podledger")
}

/// Cut off from the clusters and repositories of whoever runs the tests.
fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("HOME", env!("CARGO_TARGET_TMPDIR")).env("KUBECONFIG", "/nonexistent");
    command
}

/// The elements of a JSON array; none for `null`.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// Turns on all that the chart can make, short of its other modes.
fn everything() -> Value {
    json!({
        "otherClusters": ["eu.prod", "lab"],
        "basePath": "/ledger",
        "ingress": {"enabled": true, "host": "ops.example.com", "tlsSecret": "tls", "className": "nginx"},
        "networkPolicy": {"enabled": true, "from": [{"namespaceSelector": {}}]},
        "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true},
        "access": {"mode": "oidc", "session_hours": 8,
            "oidc": {"issuer": "https://id.example.com", "client_id": "ledger", "allowed_groups": ["ops"]},
            "rights": [{"groups": ["ops"], "teams": ["*"]}, {"groups": ["sellers"], "teams": ["shop"]}]},
        "mail": {"from": "Ledger <ledger@example.com>", "to": ["ops@example.com"], "teams": {"shop": ["shop@example.com"]},
            "time_zone": "Europe/Berlin", "smtp": {"host": "smtp.example.com", "port": 465, "security": "tls",
                "username": "ledger@example.com", "ehlo_name": "ledger.example.com",
                "oauth": {"token_url": "https://id.example.com/token", "client_id": "ledger"}}},
        "alerts": {"wait": "10s", "routes": [{"type": "slack", "url_env": "SLACK_URL", "team": ["shop"], "incidents": true}]},
        "metrics": {"max_series": 500},
        "grafanaDashboard": {"enabled": true},
        "teams": {"labels": ["owner"], "namespaces": {"shop": ["shop-*"]}},
        "retention": {"incidents": "100d"},
        "config": {"stale_after": "30m"},
        "secretRefs": {"smtpPassword": {"name": "smtp", "key": "password"}, "smtpClientSecret": {"name": "smtp", "key": "secret"},
            "alerts": {"SLACK_URL": {"name": "slack", "key": "url"}}, "prometheusToken": {"name": "p", "key": "t"}},
        "prometheus": {"url": "https://prometheus.example.com", "clusterLabel": "cluster=a", "headers": {"X-Scope-OrgID": "a"}},
        "podLabels": {"team": "ops"},
        "podAnnotations": {"example.com/a": "b"},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": "pull"}],
    })
}
