use super::*;

/// The status and the finding. All that is not well must come with a fix.
fn verdict(command: &mut Command, subject: &str) -> String {
    let finished = command.arg("--json").finish();
    let checks = finished.json();
    let checks = checks.as_array().unwrap();
    let is = |check: &Value, statuses: &[&str]| statuses.iter().any(|status| check["status"] == *status);
    assert!(checks.iter().all(|check| is(check, &["failed", "warning"]) == check["fix"].is_string()));
    assert_eq!(finished.code, Some(if checks.iter().any(|check| is(check, &["failed"])) { 2 } else { 0 }));
    let check = checks.iter().find(|check| check["subject"] == subject).unwrap();
    format!("{}: {}", check["status"].as_str().unwrap(), check["finding"].as_str().unwrap())
}

#[track_caller]
fn assert_says(verdict: String, status: &str, words: &str) {
    assert!(verdict.starts_with(status) && verdict.contains(words), "{verdict}");
}

#[tokio::test]
async fn it_judges_the_database_without_changing_it() {
    let ledger = Ledger::new().await;
    ledger.ingest(snapshot("2020-01-05T08:00:00Z", &[pod("a")])).await;
    ledger.store.close().await;
    let doctor = |path: &Path, subject| verdict(&mut on_database(path, &["doctor"]), subject);
    assert_says(doctor(&ledger.path(), "database"), "ok", "is sound");
    assert_says(doctor(&ledger.path(), "scans"), "warning", "default was last scanned");

    let other = ledger.folder.path().join("other.db");
    assert_says(doctor(&other, "database"), "skipped", "not there yet");
    assert!(!other.exists());
    assert_says(doctor(&other.join("a.db"), "database"), "failed", "cannot write");
    let sound = std::fs::read(ledger.path()).unwrap();
    for (bytes, cause) in [(&sound[..sound.len() / 2], "is damaged"), (&[b'x'; 5000], "not a podledger database")] {
        std::fs::write(&other, bytes).unwrap();
        assert_says(doctor(&other, "database"), "failed", cause);
        assert!(std::fs::read(&other).unwrap() == bytes);
    }
}

#[test]
fn it_tries_the_server_with_the_token() {
    let server = Served::start(&[TOKENS]);
    let doctor =
        |url: &str, token| verdict(podledger(["doctor", "--push", url]).env("PODLEDGER_PUSH_TOKEN", token), "server");
    assert_says(doctor(&server.url, PROD), "ok", "takes pushes for prod");
    assert_says(doctor(&server.url, "not-a-token-of-anyone"), "failed", "missing or wrong");
    assert_says(doctor(&server.url, ""), "failed", "PODLEDGER_PUSH_TOKEN");
    assert_says(doctor(&format!("http://127.0.0.1:{}", free_port()), PROD), "failed", "cannot reach");
}

#[test]
fn each_service_that_is_down_is_named() {
    let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
    let url = format!("http://127.0.0.1:{port}");
    let config = json!({
        "mail": {"from": "a@example.com", "to": ["b@example.com"], "smtp": {"host": "127.0.0.1", "port": port}},
        "access": {"oidc": {"issuer": url, "client_id": "a", "allowed_groups": ["b"]}},
    });
    let kubeconfig = json!({"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": url}}]});
    for (name, content) in [("config", config), ("kubeconfig", kubeconfig)] {
        std::fs::write(folder.path().join(name), content.to_string()).unwrap();
    }
    let arguments = ["doctor", "--config", "config", "--kubeconfig", "kubeconfig", "--prometheus-url", &url];
    let finished = podledger(arguments).current_dir(&folder).finish();
    let failed = finished.stdout.lines().filter_map(|line| line.strip_prefix("FAIL")?.split_whitespace().next());
    assert_eq!(failed.collect::<Vec<_>>(), ["cluster", "prometheus", "smtp", "openid"], "{finished:?}");
    assert_eq!((finished.code, finished.stdout.matches("Fix: ").count()), (Some(2), 4));
}
