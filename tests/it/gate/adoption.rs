//! Baselines, exclusions and the formats of CI systems.

use serde_json::json;

use super::*;

#[test]
fn a_baseline_lets_only_new_and_worse_findings_fail_and_names_what_it_no_longer_needs() {
    let mild = "resources: {requests: {memory: 64Mi}}";
    let old = [deployment("old", "", ""), deployment("mild", mild, ""), deployment("mended", "", "")].concat();
    let repository = Repository::with(&[("apps.yaml", &old)]);
    assert!(repository.run("check . --write-baseline known.json").ok().stderr.contains("Wrote 3 findings"));
    assert!(repository.run("check . --baseline known.json --fail-on info").ok().stdout.contains("3 in the baseline"));

    repository.write(
        "apps.yaml",
        &[deployment("new", "", ""), deployment("mild", "", ""), deployment("mended", SIZED, "")].concat(),
    );
    repository.write("moved/old.yaml", &deployment("old", "", ""));
    let finished = repository.run("check . --baseline known.json --format json");
    assert_eq!(crate::objects::field(finished.json()["rows"].as_array().unwrap(), "name"), ["mild", "new"]);
    let needless: Vec<_> = finished.stderr.lines().filter(|line| line.starts_with("No longer")).collect();
    assert_eq!(needless, ["No longer needed in the baseline: no-requests in shop/Deployment/mended, container app."]);
    assert_eq!(finished.code, Some(1));

    repository.run("check . --baseline absent.json").fails_with("absent.json");
    repository.run("check . --baseline apps.yaml").fails_with("not a baseline");
}

#[test]
fn an_exclusion_matches_a_name_or_a_run_of_folders() {
    let bad = deployment("bad", "", "");
    let repository = Repository::with(&[("ok.yaml", &deployment("ok", SIZED, "")), ("a/vendor/b/x.test.yaml", &bad)]);
    for pattern in ["vendor", "a/vendor/", "./a", "*.test.yaml", "**/vendor/**", "a/*/b"] {
        repository.run(&format!("check . --exclude {pattern}")).ok();
    }
    assert_eq!(repository.run("check . --exclude vend --exclude b/a").code, Some(1));
}

#[test]
fn each_format_points_at_the_field_at_fault() {
    let suspicious = deployment("web", "resources:\n  requests:\n    cpu: 100m\n    memory: 512m", "");
    let text = format!("{}{suspicious}{}", deployment("fine", SIZED, ""), deployment("db", SIZED, "nodeName: a1"));
    let line = |words| text.lines().position(|line| line.contains(words)).unwrap() + 1;
    let repository = Repository::with(&[("my apps/a,b.yaml", &text)]);

    let sarif = repository.run("check . --format sarif").json();
    let (run, first) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let place = json!({"artifactLocation": {"uri": "my%20apps/a%2Cb.yaml"}, "region": {"startLine": line("512m")}});
    assert_eq!((&first["ruleId"], &first["locations"][0]["physicalLocation"]), (&json!("suspicious-quantity"), &place));
    assert_eq!(run["tool"]["driver"]["rules"].as_array().unwrap().len(), 2);

    let gitlab = repository.run("check . --format gitlab").json();
    assert_eq!(gitlab[1]["location"]["lines"]["begin"], line("nodeName"));
    assert!(gitlab[1]["severity"] == "major" && gitlab[0]["fingerprint"] != gitlab[1]["fingerprint"]);

    let github = repository.run("check . --format github");
    let expected = format!(
        "::warning file=my apps/a%2Cb.yaml,line={},title=pinned-node in shop/Deployment/db::",
        line("nodeName")
    );
    assert!(github.code == Some(1) && github.stdout.lines().nth(1).unwrap().starts_with(&expected), "{github:?}");
}

#[test]
fn a_manifest_cannot_start_a_workflow_command() {
    let repository = Repository::with(&[("a.yaml", &deployment("web", SIZED, r#"nodeName: "a\n::error::b %0A""#))]);
    let commands = repository.run("check . --format github").stdout;
    assert!(commands.lines().count() == 1 && commands.contains("%250A"), "{commands}");
}
