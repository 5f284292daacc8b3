//! `podledger fix` on plain manifests and on mapped values. Overlays and charts need real tools: see tests/e2e.

use serde_json::json;

use super::*;
use crate::objects::{app, cluster};

const ROOMY: &str =
    "resources: # sized in 2019\n  requests:\n    cpu: 2\n    memory: '2Gi' # keep\n  limits: {memory: \"4Gi\"}";
const TIGHT: &str = "resources: {requests: {cpu: 100m, memory: 64Mi}}";

/// `web` has too much of all, and `api` too little memory. `cache` is like `web`, and in a Helm release.
async fn ledger() -> Ledger {
    let ledger = Ledger::new().await;
    let roomy = json!({"requests": {"cpu": "2", "memory": "2Gi"}, "limits": {"memory": "4Gi"}});
    let of_helm = json!({"annotations": {"meta.helm.sh/release-name": "store"}, "labels": {"team": "data"}});
    let api = app("shop", "api", &json!({"requests": {"cpu": "100m", "memory": "64Mi"}}), json!({}));
    let mut scan = snapshot(
        "2026-03-01T00:30:00Z",
        &cluster(&[&app("shop", "web", &roomy, json!({})), &api, &app("shop", "cache", &roomy, of_helm)]),
    );
    ["web", "api", "cache"].into_iter().for_each(|name| add_usage(&mut scan, ("shop", name), 80, 400));
    ledger.ingest(scan).await;
    ledger
}

fn fix(repository: &Repository, ledger: &Ledger, line: &str) -> Finished {
    repository.command(format!("fix {line}").trim_end()).arg("--db").arg(ledger.path()).finish().ok()
}

/// The advised CPU request, memory request and memory limit of `web`.
async fn advice(ledger: &Ledger) -> [String; 3] {
    let row = &ledger.rows("sizing?name=web").await[0];
    let amount = |field: &str| row[format!("recommended_{field}")].as_i64().unwrap();
    let mebibytes = |field| format!("{}Mi", amount(field) >> 20);
    [
        format!("{}m", amount("cpu_request_millicores")),
        mebibytes("memory_request_bytes"),
        mebibytes("memory_limit_bytes"),
    ]
}

#[tokio::test]
async fn the_values_change_in_place_once_and_the_pull_request_says_why() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let ledger = ledger().await;
    let old = format!("# ü\n{}# last\n", deployment("web", ROOMY, "")).replace('\n', "\r\n");
    let repository = Repository::with(&[("real/web.yml", &old), ("apps/notes.yaml", "a: [")]);
    symlink("../real/web.yml", repository.0.path().join("apps/web.yaml")).unwrap();
    fs::set_permissions(repository.0.path().join("real/web.yml"), fs::Permissions::from_mode(0o640)).unwrap();
    repository.write("config.yaml", "sizing: {prices: {core_per_month: 20, gib_per_month: 4, currency: EUR}}");

    let preview = fix(&repository, &ledger, "apps --summary pr.md --config config.yaml");
    assert!(
        preview.stdout.starts_with("--- a/real/web.yml\n+++ b/real/web.yml\n")
            && repository.read("real/web.yml") == old
    );
    assert!(
        preview.stderr.contains("Left apps/notes.yaml alone")
            && preview.stderr.contains("would change 1 workload in 1 file")
    );
    let [cpu, memory, limit] = advice(&ledger).await;
    let summary = repository.read("pr.md");
    for words in [
        &format!("| `containers[app].resources.requests.memory` | `2Gi` | `{memory}` |"),
        "less CPU",
        "That saves",
        "memory-over-requested",
        "14 days",
    ] {
        assert!(summary.contains(words), "{words} in {summary}");
    }

    assert_eq!(fix(&repository, &ledger, "apps --write").stdout, preview.stdout);
    let new = old.replace("cpu: 2", &format!("cpu: {cpu}")).replace("2Gi", &memory).replace("4Gi", &limit);
    assert_eq!(repository.read("apps/web.yaml"), new);
    assert!(repository.0.path().join("apps/web.yaml").is_symlink());
    assert_eq!(fs::metadata(repository.0.path().join("real/web.yml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(repository.0.path().join("real")).unwrap().count(), 1);
    assert_eq!(fix(&repository, &ledger, "apps --write").stdout, "");
}

#[tokio::test]
async fn filters_choose_a_direction_a_rule_or_a_team() {
    let ledger = ledger().await;
    let repository =
        Repository::with(&[("web.yaml", &deployment("web", ROOMY, "")), ("api.yaml", &deployment("api", TIGHT, ""))]);
    let removed = |flags: &str| {
        let diff = fix(&repository, &ledger, &format!(". {flags}")).stdout;
        diff.lines().filter_map(|line| line.strip_prefix("- ")).map(str::trim).collect::<Vec<_>>().join("; ")
    };
    assert_eq!(removed("--raises-only"), TIGHT);
    assert_eq!(removed("--rule cpu-over-requested"), "cpu: 2");
    assert_eq!(removed("--team data"), "");
    assert!(removed("--cuts-only").ends_with("cpu: 2; memory: '2Gi' # keep; limits: {memory: \"4Gi\"}"));
    assert!(
        !fix(&repository, &ledger, "api.yaml --cuts-only")
            .stdout
            .lines()
            .any(|line| line.starts_with("+ ") && !line.contains("memory: 64Mi"))
    );
    repository.run("fix . --rule no-request").fails_with("did you mean `no-requests`");
}

#[tokio::test]
async fn what_is_not_certain_is_left_alone_with_the_reason() {
    let ledger = ledger().await;
    let web = deployment("web", ROOMY, "");
    for (files, words) in [
        (
            vec![("eu/web.yaml", web.clone()), ("us/web.yaml", web.clone())],
            "eu/web.yaml and us/web.yaml each define it",
        ),
        (vec![("web.yaml", web.replace("name: app", "name: main"))], "no place for"),
        (vec![("web.yaml", web.replace("  namespace: shop\n", ""))], "add `-n shop`"),
        (vec![("api.yaml", deployment("api", &TIGHT.replace("64Mi", "8Gi"), ""))], "gone beyond the advice"),
        (vec![("store/values.yaml", "replicas: 1".to_owned())], "the values of the Helm release `shop/store`"),
    ] {
        let repository = Repository::with(&files.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
        let finished = fix(&repository, &ledger, ". --write");
        assert!(finished.stdout.is_empty() && finished.stderr.contains(words), "{words}: {finished:?}");
    }
}

#[tokio::test]
async fn a_mapping_leads_into_a_values_file_or_a_helm_release() {
    let ledger = ledger().await;
    let [cpu, memory, limit] = advice(&ledger).await;
    let release = "kind: HelmRelease\nmetadata: {name: store}\nspec:\n  values:\n    auth: true # on\n";
    let expected = json!({"resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}}});
    for (old, pointer) in [("# nothing yet", "/master"), (release, "/spec/values/master")] {
        let config = "fix: {helm: [{namespace: shop, workload: cache, container: app, file: k/x.yaml, values: {resources: master.resources}}]}";
        let repository = Repository::with(&[("k/x.yaml", old), ("config.yaml", config)]);
        fix(&repository, &ledger, "k --write --config config.yaml");
        let new = repository.read("k/x.yaml");
        assert!(new.starts_with(old), "{new}");
        assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&new).unwrap().pointer(pointer), Some(&expected));
        assert_eq!(fix(&repository, &ledger, "k --write --config config.yaml").stdout, "");
    }
}
