//! Trees of manifests and support bundles, as people keep them.

use std::{fs, path::Path};

use podledger::collect::dump;
use serde_json::Value;

use super::{list, pod, pod_names};
use crate::{objects::field, support::*};

/// With no `kustomize` or `kubectl` to be found.
fn check(path: &Path) -> Finished {
    let empty = tempfile::tempdir().unwrap();
    podledger(["check"]).arg(path).current_dir(empty.path()).env("PATH", empty.path()).finish()
}

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

const SOUND: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n\
    spec: {containers: [{name: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]}\n";

#[test]
fn ordinary_trees_pass_and_say_what_they_left_out() {
    for (case, words) in [
        ("helm-test-hook/new.yaml", "Left out the `helm test` hook"),
        ("large-integer/new.yaml", ""),
        ("kustomize/files", "neither `kustomize` nor `kubectl` is installed. Its patches are left out"),
        ("chart-in-tree/files", "files/chart | podledger check -`"),
    ] {
        let run = check(&data(&format!("cases/{case}"))).ok();
        assert!(run.stderr.contains(words), "{run:?}");
    }
    check(&data("cases/chart-in-tree/files/chart")).fails_with("unrendered chart");
}

#[test]
fn deployment_configs_and_replication_controllers_are_judged_and_other_kinds_named() {
    let stdout = check(&data("cases/other-kinds/new.yaml")).stdout;
    assert_eq!(stdout.matches("contradictory-affinity").count(), 2, "{stdout}");
    let clone_set = "apiVersion: apps.kruise.io/v1alpha1\nkind: CloneSet\nmetadata: {name: cache}\n\
        spec: {template: {spec: {containers: [{name: app}]}}}\n";
    let run = check(folder_of(&[("a.yaml", SOUND), ("b.yaml", clone_set)]).path()).ok();
    assert!(run.stderr.contains("Left out the CloneSet `cache` at"), "{run:?}");
}

#[test]
fn only_a_broken_manifest_stops_the_rest() {
    let unrelated = [("app.yaml", SOUND), ("ci.yaml", "steps: [a\nb: }"), ("words.json", "[\n  \"a\",\n  \"b\"\n]")];
    let run = check(folder_of(&unrelated).path()).ok();
    assert!(run.stderr.contains("ci.yaml") && !run.stderr.contains("words.json"), "{run:?}");
    check(folder_of(&[("app.yaml", SOUND), ("db.yaml", "kind: StatefulSet\nspec: [a\nb: }")]).path())
        .fails_with("db.yaml");
    check(folder_of(&[("app.yaml", SOUND), ("kustomization.yaml", "resources: [gone.yaml]")]).path())
        .fails_with("`gone.yaml`");
}

#[test]
fn a_kustomization_that_reaches_out_is_never_built() {
    for remote in [
        "resources: [github.com/org/repo/base]",
        "patches: [{path: 'https://example.com/a.yaml'}]",
        "helmCharts: [{name: a}]",
        "transformers: ['{apiVersion: example.com/v1, kind: Sed}']",
        "generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator}']",
        "transformers: [../prod]",
    ] {
        let overlay = "resources: [../base, app.yaml]";
        let files =
            [("base/kustomization.yaml", remote), ("prod/kustomization.yaml", overlay), ("prod/app.yaml", SOUND)];
        let run = check(folder_of(&files).path()).ok();
        assert!(run.stderr.contains("as it uses something remote"), "{run:?}");
    }
}

#[tokio::test]
async fn support_bundles_are_read_despite_their_floats_and_redactions() {
    let ledger = Ledger::new().await;
    let mut scan = podledger(["scan", "--from"]);
    let run = scan.arg(data("cases/redacted-bundle/files")).arg("--db").arg(ledger.path()).finish().ok();
    assert!(run.stderr.contains("engines.yaml"), "{run:?}");

    let ledger = Ledger::new().await;
    ledger.scan(&[data("cases/float-and-null/dump.yaml")]).await;
    assert_eq!(field(&ledger.rows("workloads").await, "name").len(), 3);
}

#[test]
fn floats_in_json_and_lines_that_end_in_carriage_returns_are_read() {
    let mut critical = pod("shop", "a");
    critical["spec"]["priority"] = Value::from(2e9);
    let old_mac = format!("# saved long ago\n{SOUND}").replace('\n', "\r");
    let folder = folder_of(&[("a.json", &list([critical]).to_string()), ("b.yaml", &old_mac)]);
    let snapshot = dump::read(&[folder.path()], &dump::Options::default()).unwrap();
    assert_eq!((pod_names(&snapshot), snapshot.pods[1].priority()), (vec!["web", "a"], 2_000_000_000));
}

#[test]
fn kustomizes_own_transformers_reach_nowhere() {
    let files = [
        ("kustomization.yaml", "resources: [app.yaml]\ntransformers: [patching.yaml]"),
        ("patching.yaml", "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: patch.yaml"),
        ("patch.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: app}]}"),
        ("app.yaml", SOUND),
    ];
    let run = check(folder_of(&files).path()).ok();
    assert!(run.stderr.contains("neither `kustomize` nor `kubectl` is installed"), "{run:?}");
}
