//! What a workload keeps in env, args and last-applied-configuration goes no further than the parser.

use std::{fs, path::Path};

use podledger::{collect::dump, model::Snapshot};
use serde_json::{Value, json};

use super::crawl;
use crate::{
    scan::{
        api_server::{ApiServer, Reply},
        list, recorded,
    },
    support::*,
};

const MARKER: &str = "hunter2-marker";
/// Planted where it must be kept, to show that each search would find a leak.
const WITNESS: &str = "kept-witness";

/// The real kubelet's cluster, with the marker wherever a secret is known to stray.
fn planted() -> Vec<Value> {
    fn plant(value: &mut Value) {
        match value {
            Value::Array(elements) => elements.iter_mut().for_each(plant),
            Value::Object(map) => {
                map.values_mut().for_each(plant);
                let mut add = |if_it_has: &str, fields: Value| {
                    if map.contains_key(if_it_has) {
                        map.extend(fields.as_object().unwrap().clone());
                    }
                };
                let probe = json!({"exec": {"command": [MARKER]}});
                let env = json!([{"name": "PASSWORD", "value": MARKER}]);
                add(
                    "imagePullPolicy",
                    json!({"env": env, "args": [MARKER], "command": [MARKER], "livenessProbe": probe}),
                );
                add("exitCode", json!({"message": MARKER}));
                let annotations =
                    json!({"kubectl.kubernetes.io/last-applied-configuration": MARKER, "example.com/key": MARKER});
                add("creationTimestamp", json!({"annotations": annotations, "managedFields": [{"manager": MARKER}]}));
            }
            _ => {}
        }
    }
    let mut cluster: Value =
        serde_json::from_str(&recorded("t5/cluster.json.gz").replace("checkout", WITNESS)).unwrap();
    plant(&mut cluster);
    let event = |reason: &str, message: String| {
        json!({"kind": "Event", "metadata": {"name": reason}, "reason": reason, "message": message, "type": "Warning",
            "involvedObject": {"kind": "Pod", "namespace": "shop", "name": "tax"}, "lastTimestamp": "2026-12-25T03:00:00Z"})
    };
    let mut items = cluster["items"].as_array().unwrap().clone();
    items.retain(|item| item["kind"] != "Event" || item["type"] == "Warning");
    items.extend([
        event("Unhealthy", format!("Liveness probe failed: {MARKER}")),
        event("Failed", format!("Error: exec: \"{MARKER}\": executable file not found")),
        json!({"kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": MARKER}}),
        json!({"kind": "Pod", "metadata": {"name": "malformed", "namespace": "shop"}, "spec": {"containers": MARKER}}),
    ]);
    items
}

#[track_caller]
fn assert_clean(what: &str, content: impl AsRef<[u8]>) {
    let holds = |word: &str| memchr::memmem::find(content.as_ref(), word.as_bytes()).is_some();
    assert!(!holds(MARKER), "the marker is in {what}");
    assert!(holds(WITNESS), "{what} cannot be searched");
}

fn files_in(folder: &Path) -> Vec<u8> {
    fs::read_dir(folder).unwrap().flat_map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

#[test]
fn the_marker_is_in_no_snapshot_and_so_in_no_push() {
    let snapshot: Snapshot =
        dump::read_bytes(list(planted()).to_string().as_bytes(), &dump::Options::default()).unwrap();
    assert_clean("the snapshot", format!("{snapshot:?}"));
    let mut pushed = Vec::new();
    podledger::codec::write(&snapshot, &mut pushed).unwrap();
    let mut unpacked = Vec::new();
    std::io::copy(&mut podledger::collect::files::text::decode(pushed.as_slice()).unwrap(), &mut unpacked).unwrap();
    assert_clean("the push", unpacked);
}

#[tokio::test]
async fn the_marker_is_in_no_database_log_page_or_mail() {
    let (ledger, outside) = (Ledger::new().await, tempfile::tempdir().unwrap());
    let run = |arguments: &[&str], input: &str| {
        let mut command = podledger(arguments);
        let run = command
            .env("PODLEDGER_LOG_LEVEL", "trace")
            .env("PODLEDGER_DB", ledger.path())
            .finish_with_input(input.as_bytes());
        assert!(!format!("{run:?}").contains(MARKER), "{arguments:?}: {run:?}");
        run
    };
    let (cluster, server) = (list(planted()), ApiServer::start(planted(), |_| Reply::Normal));
    let (json, yaml) = (cluster.to_string(), serde_saphyr::to_string(&cluster).unwrap());
    run(&["scan", "--from", "-"], &yaml).ok();
    let live =
        run(&["scan", "--at", "2026-12-25T03:10:00Z", "--kubeconfig", server.kubeconfig.to_str().unwrap()], "").ok();
    assert!(live.stderr.contains("Pod shop/malformed"), "{live:?}");
    run(&["scan", "--from", "-"], &json[..json.find(MARKER).unwrap() + 20]).fails_with("cut short");
    run(&["scan", "--from", "-"], &format!("kind: Pod\nargs: [{MARKER}\nenv: {MARKER}: }}"))
        .fails_with("not valid YAML");
    assert!(run(&["check", "-"], &json).stdout.contains("no-requests"));

    assert_clean("the database", files_in(ledger.folder.path()));
    assert_clean("the pages", crawl(&ledger.site(), 200).await.into_iter().map(|(_, page)| page).collect::<String>());
    run(&["digest", "--out", outside.path().join("mail.html").to_str().unwrap()], "").ok();
    assert_clean("the mail", files_in(outside.path()));
}
