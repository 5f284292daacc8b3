//! `podledger watch` on recordings, and on a scripted server for the faults that a real one will not make on cue.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
};

use super::*;

fn change(kind: &str, mut object: Value, version: u32) -> String {
    object["metadata"]["resourceVersion"] = version.to_string().into();
    format!("{}\n", json!({"type": kind, "object": object}))
}

fn kill(number: i64) -> Value {
    oom_killed(db_pod("a", 0, "64Mi"), number, 2 * number)
}

fn watch(folder: &Path) -> Command {
    let mut command = podledger(["watch", "--db"]);
    command.arg(folder.join("watch.db"));
    command
}

fn stored(folder: &Path) -> String {
    let report = podledger(["report", "incidents", "--since", "50years", "--format", "json", "--db"])
        .arg(folder.join("watch.db"))
        .finish();
    if report.code == Some(0) { counts(report.json()["rows"].as_array().unwrap()) } else { String::new() }
}

#[test]
fn a_recording_that_is_cut_short_keeps_what_was_whole() {
    let folder = tempfile::tempdir().unwrap();
    let recording =
        change("ADDED", kill(1), 1) + &change("MODIFIED", kill(2), 2) + &change("MODIFIED", kill(3), 3)[..99];
    watch(folder.path())
        .args(["--from", "-"])
        .finish_with_input(recording.as_bytes())
        .fails_with("stdin: it is cut short");
    assert_eq!(stored(folder.path()), "oom-killed=2");
}

#[test]
fn a_damaged_entry_is_named_and_does_not_stop_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let recording = change("ADDED", kill(1), 1) + &change("MANGLED", kill(2), 2) + &change("MODIFIED", kill(3), 3);
    let finished = watch(folder.path()).args(["--from", "-"]).finish_with_input(recording.as_bytes()).ok();
    assert!(finished.stderr.contains("skipped entry 2"), "{finished:?}");
    assert_eq!(stored(folder.path()), "oom-killed=2 unobserved-restart=1");
}

#[test]
fn what_is_no_recording_is_refused_and_leaves_no_database() {
    let folder = tempfile::tempdir().unwrap();
    watch(folder.path()).arg("--from").arg(data("kubelet/t0/cluster.json")).finish().fails_with("not a recorded watch");
    watch(folder.path()).args(["--from", "-"]).finish().fails_with("it is empty");
    watch(folder.path()).args(["--from", "absent.json"]).finish().fails_with("absent.json");
    assert!(!folder.path().join("watch.db").exists());
}

#[test]
fn a_replay_keeps_to_the_namespaces_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    watch(folder.path()).args(["-n", "platform", "--from"]).arg(data("kubelet/pod-watch.json.gz")).finish().ok();
    assert_eq!(stored(folder.path()), "evicted-memory=7");
}

/// Forbids events, and hands each request for pods to the test.
struct Server {
    requests: mpsc::Receiver<(String, TcpStream)>,
    folder: tempfile::TempDir,
}

impl Server {
    fn start() -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}]});
        std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                match head.into_iter().next() {
                    Some(line) if line.contains("/pods") => drop(sender.send((line, stream))),
                    _ => drop(stream.write_all(b"HTTP/1.1 403 No\r\nconnection: close\r\n\r\n")),
                }
            }
        });
        Self { requests, folder }
    }

    fn watch(&self) -> Command {
        let mut command = watch(self.folder.path());
        command.arg("--kubeconfig").arg(self.folder.path().join("kubeconfig"));
        command
    }

    /// Answers the next request, which must end in `query`. Dropping the stream ends the answer.
    #[track_caller]
    fn answer(&self, query: &str, status: u16, body: impl std::fmt::Display) -> TcpStream {
        let (line, mut stream) = wait_for(query, || self.requests.try_recv().ok());
        assert!(line.ends_with(&format!("{query} HTTP/1.1")), "expected {query}: {line}");
        write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").unwrap();
        stream
    }

    #[track_caller]
    fn list(&self, query: &str, metadata: Value, pods: &[Value]) {
        self.answer(query, 200, json!({"apiVersion": "v1", "kind": "PodList", "metadata": metadata, "items": pods}));
    }

    fn grant_access(&self) {
        self.list("limit=1", json!({"resourceVersion": "1"}), &[]);
        self.answer("resourceVersion=1", 200, "");
    }
}

#[test]
fn a_watch_resumes_after_a_break_lists_anew_after_410_and_flushes_on_sigterm() {
    let server = Server::start();
    let running = server.watch().stderr(Stdio::null()).start();
    server.grant_access();
    server.list("limit=500", json!({"continue": "a/b"}), &[]);
    server.list("continue=a%2Fb", json!({"resourceVersion": "10"}), &[kill(1)]);
    server.answer("resourceVersion=10", 200, change("MODIFIED", kill(2), 11) + &change("MODIFIED", kill(3), 12)[..99]);
    server.answer("resourceVersion=11", 500, "");
    server.answer(
        "resourceVersion=11",
        200,
        change("MODIFIED", kill(3), 12) + &change("BOOKMARK", json!({"kind": "Pod"}), 20),
    );
    server.answer("resourceVersion=20", 200, change("ERROR", json!({"kind": "Status", "code": 410}), 0));
    server.list("limit=500", json!({"resourceVersion": "30"}), &[kill(6)]);
    server.answer("resourceVersion=30", 200, change("MODIFIED", kill(7), 31));
    // This request shows that the last change has been read.
    let _open = server.answer("resourceVersion=31", 200, "");
    assert_eq!(running.terminate(), Some(0));
    assert_eq!(stored(server.folder.path()), "oom-killed=5 unobserved-restart=2");
}

#[test]
fn sigterm_stores_a_batch_that_is_not_yet_due() {
    let server = Server::start();
    let running = server.watch().stderr(Stdio::null()).start();
    server.grant_access();
    server.list("limit=500", json!({"resourceVersion": "10"}), &[]);
    server.answer("resourceVersion=10", 200, change("MODIFIED", kill(1), 11));
    let _open = server.answer("resourceVersion=11", 200, "");
    assert_eq!(running.terminate(), Some(0));
    assert_eq!(stored(server.folder.path()), "oom-killed=1");
}

#[test]
fn a_watch_that_pushes_waits_out_a_restart_of_the_server() {
    const TOKEN: &str = "a-token-for-this-test-alone-0123456789";
    let (server, port) = (Server::start(), free_port());
    let (folder, address) = (server.folder.path(), format!("127.0.0.1:{port}"));
    let serve = || {
        let mut command = podledger(["serve", "--listen", &address, "--db"]);
        let running = command
            .arg(folder.join("watch.db"))
            .env("PODLEDGER_PUSH_TOKENS", format!("prod={TOKEN}"))
            .stderr(Stdio::null())
            .start();
        wait_for_port(port);
        running
    };
    let receiver = serve();
    let mut command = podledger([
        "watch",
        "--cluster",
        "prod",
        "--retry-for",
        "1s",
        "--push",
        &format!("http://{address}"),
        "--kubeconfig",
    ]);
    let mut running =
        command.arg(folder.join("kubeconfig")).env("PODLEDGER_PUSH_TOKEN", TOKEN).stderr(Stdio::piped()).start();
    server.grant_access();
    server.list("limit=500", json!({"resourceVersion": "10"}), &[kill(1)]);
    let mut stream = server.answer("resourceVersion=10", 200, "");
    wait_for("the first batch", || (stored(folder) == "oom-killed=1").then_some(()));

    receiver.terminate();
    stream.write_all(change("MODIFIED", kill(2), 11).as_bytes()).unwrap();
    let mut log = BufReader::new(running.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(log.any(|line| line.contains("cannot store a batch")));
    let _receiver = serve();
    wait_for("the batch that was held", || (stored(folder) == "oom-killed=2").then_some(()));
    assert_eq!(running.terminate(), Some(0));
}

#[test]
fn a_watch_that_may_list_but_not_watch_says_so_at_once() {
    let server = Server::start();
    let mut command = server.watch();
    let finishing = std::thread::spawn(move || command.finish());
    server.list("limit=1", json!({"resourceVersion": "1"}), &[]);
    server.answer("resourceVersion=1", 403, "");
    assert!(finishing.join().unwrap().fails_with("cannot watch pods at").stderr.contains("forbidden"));
}
