use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{Router, body::Bytes};
use http::{HeaderMap, Method, StatusCode, Uri};
use podledger::{model::Origin, push::HINTS};

use super::*;

const AT: &str = "2026-01-05T08:00:00Z";

fn reports(database: &Path, cluster: &str) -> Vec<Value> {
    let report =
        |name| on_database(database, &["report", name, "--format", "json", "--cluster", cluster]).finish().ok().json();
    podledger::report::listings().map(|listing| report(listing.name)).collect()
}

#[tokio::test]
async fn pushed_scans_give_the_reports_that_written_ones_do() {
    let config = "teams: {namespaces: {everyone: ['*']}}";
    let server = Served::with_config(config, &[TOKENS]);
    let direct = server.folder.path().join("direct.db");
    for name in ["t1", "t3", "t2", "t5", "t7"] {
        let pushed = push(&server.url, PROD, name).finish().ok();
        let mut scan = on_database(&direct, &["scan", "--cluster", "prod"]);
        scan.env("PODLEDGER_CONFIG", server.folder.path().join("config.yaml")).arg("--from").args(capture(name));
        assert_eq!(pushed.stderr, scan.finish().ok().stderr);
    }
    let expected = reports(&direct, "prod");
    assert!(expected.iter().filter(|report| report["rows"] != json!([])).count() > 3);
    assert_eq!(reports(&server.database(), "prod"), expected);
}

#[test]
fn a_pushed_watch_finds_the_incidents_that_a_written_one_does() {
    let server = Served::start(&[TOKENS]);
    let (direct, recording) = (server.folder.path().join("direct.db"), data("kubelet/pod-watch.json.gz"));
    on_database(&direct, &["watch", "--cluster", "prod"]).arg("--from").arg(&recording).finish().ok();
    let expected = reports(&direct, "prod");
    assert!(expected.iter().any(|report| report["rows"][0]["cause"].is_string()));
    for _ in 0..2 {
        podledger(["watch", "--push", &server.url, "--from"])
            .arg(&recording)
            .env("PODLEDGER_PUSH_TOKEN", PROD)
            .finish()
            .ok();
        assert_eq!(reports(&server.database(), "prod"), expected);
    }
}

#[tokio::test]
async fn a_token_pushes_for_its_own_cluster_only_and_the_overview_compares_them() {
    let server = Served::start(&[TOKENS]);
    push(&server.url, TEST, "t1").args(["--cluster", "prod"]).finish().fails_with("belongs to the cluster `test`");
    let as_prod = server.post(&format!("{SNAPSHOTS}?cluster=prod")).body(encoded(&snapshot(AT, &[pod("a")])));
    as_prod.bearer_auth(TEST).reply().await.refuses(403, "belongs to the cluster `test`");
    push(&server.url, "not-a-token-of-anyone", "t1").finish().fails_with("401 Unauthorized: the push token is missing");
    assert_eq!(sql(&server.database(), "SELECT name FROM clusters").await, [""; 0]);

    let both =
        [(PROD, "t5"), (TEST, "t1")].map(|(token, name)| push(&server.url, token, name).stderr(Stdio::null()).start());
    assert!(both.into_iter().all(|mut scan| scan.0.wait().unwrap().success()));
    let rows = server.get("/").reply().await.ok().texts("main tbody tr");
    assert!(["prod", "test"].iter().all(|name| rows.iter().any(|row| row.starts_with(name))), "{rows:?}");
    assert!(!server.log().contains("token-of"));
}

#[test]
fn the_token_and_the_stated_size_are_judged_before_the_body_is_read() {
    let server = Served::start(&[TOKENS]);
    for (token, length, status) in [("wrong", 1_000, " 401 "), (PROD, 1_000_000_000, " 413 ")] {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        let head = format!("Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
        write!(connection, "POST {SNAPSHOTS} HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        let answer = BufReader::new(connection).lines().next().unwrap().unwrap();
        assert!(answer.contains(status), "{answer}");
    }
}

#[tokio::test]
async fn a_push_beyond_either_limit_gets_a_413_that_names_the_option() {
    let small = Served::start(&[TOKENS, ("PODLEDGER_MAX_PUSH_SIZE", "1Ki")]);
    push(&small.url, PROD, "t5").finish().fails_with("takes 1Ki at most (413); raise its --max-push-size");
    let mut connection = TcpStream::connect(small.address()).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {PROD}\r\nTransfer-Encoding: chunked");
    write!(connection, "POST {SNAPSHOTS} HTTP/1.1\r\n{head}\r\n\r\n800\r\n{}\r\n", "a".repeat(0x800)).unwrap();
    assert!(BufReader::new(connection).lines().next().unwrap().unwrap().contains(" 413 "));

    let server = Served::start(&[TOKENS, ("PODLEDGER_MAX_SNAPSHOT_SIZE", "16Ki")]);
    push(&server.url, PROD, "t5").finish().fails_with("413 Payload Too Large").fails_with("--max-snapshot-size");
    assert_eq!(sql(&server.database(), "SELECT name FROM clusters").await, [""; 0]);
}

#[tokio::test]
async fn a_bad_body_is_refused_by_its_cause_and_stores_nothing() {
    let server = Served::start(&[TOKENS]);
    let good = encoded(&snapshot(AT, &[pod("a")]));
    let mut newer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    newer.write_all(b"{\"podledger\":99,\"header\":{}}\n").unwrap();
    let mut ahead = snapshot("2200-01-01T00:00:00Z", &[pod("a")]);
    ahead.header.origin = Origin::Live;
    for (body, cause) in [
        (Vec::new(), "cut short"),
        (good[..good.len() - 9].to_vec(), "cut short"),
        (b"{\"kind\": \"List\", \"items\": []}".to_vec(), "gzip"),
        (newer.finish().unwrap(), "format version 99"),
        (encoded(&ahead), "ahead of the server's"),
    ] {
        server.post(SNAPSHOTS).bearer_auth(PROD).body(body).reply().await.refuses(400, cause);
    }
    assert_eq!(sql(&server.database(), "SELECT name FROM clusters").await, [""; 0]);
    server.post(SNAPSHOTS).bearer_auth(PROD).body(good).reply().await.ok();
}

#[tokio::test]
async fn the_scanner_learns_how_far_prometheus_was_read_for_its_own_cluster() {
    let server = Served::with_config("teams: {annotations: [example.com/owner]}", &[TOKENS]);
    let mut scan = snapshot(AT, &[pod("a")]);
    scan.header.prometheus_read_until = Some(scan.header.taken_at);
    server.post(SNAPSHOTS).bearer_auth(PROD).body(encoded(&scan)).reply().await.ok();
    for (token, read_until) in [(PROD, json!(AT)), (TEST, Value::Null)] {
        let hints = &server.get(HINTS).bearer_auth(token).reply().await.ok().json()["hints"];
        assert_eq!(hints["prometheus_read_until"], read_until);
        assert_eq!(hints["annotation_keys"], json!(["example.com/owner"]));
    }
}

/// Passes requests on, and puts `status` in place of the answer to the first two pushes.
async fn lossy_proxy(server: &Served, status: StatusCode) -> (String, Arc<AtomicUsize>) {
    let (target, pushes) = (server.url.clone(), Arc::new(AtomicUsize::new(0)));
    let seen = pushes.clone();
    let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let reply =
            client().request(method.clone(), format!("{target}{uri}")).headers(headers).body(body).reply().await;
        let is_lost = method == Method::POST && seen.fetch_add(1, Ordering::SeqCst) < 2;
        if is_lost { (status, "<html>".to_owned()) } else { (reply.status, reply.body) }
    };
    let router = Router::new().fallback(move |method, uri, headers, body| {
        let forward = forward.clone();
        async move { forward(method, uri, headers, body).await }
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    (url, pushes)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_whose_answer_is_lost_is_repeated_and_counts_once() {
    let server = Served::start(&[TOKENS]);
    let once = Served::start(&[TOKENS]);
    let (proxy, pushes) = lossy_proxy(&server, StatusCode::BAD_GATEWAY).await;
    for (url, name) in [(&server.url, "t1"), (&proxy, "t5"), (&once.url, "t1"), (&once.url, "t5")] {
        push(url, PROD, name).finish().ok();
    }
    assert_eq!(pushes.load(Ordering::SeqCst), 3);
    assert_eq!(reports(&server.database(), "prod"), reports(&once.database(), "prod"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxys_refusal_is_explained_and_not_repeated() {
    let server = Served::start(&[TOKENS]);
    for (status, advice) in [(StatusCode::PAYLOAD_TOO_LARGE, "a proxy in front"), (StatusCode::FOUND, "exempt /push/")]
    {
        let (proxy, pushes) = lossy_proxy(&server, status).await;
        push(&proxy, PROD, "t1").finish().fails_with(advice);
        assert_eq!(pushes.load(Ordering::SeqCst), 1);
    }
}

#[test]
fn a_scan_waits_for_a_server_that_is_starting() {
    let (address, log) = (format!("127.0.0.1:{}", free_port()), tempfile::NamedTempFile::new().unwrap());
    let url = format!("http://{address}");
    push(&url, PROD, "t1").args(["--retry-for", "0s"]).finish().fails_with("cannot reach the server");
    let mut scan = push(&url, PROD, "t1").args(["--retry-for", "4m"]).stderr(log.reopen().unwrap()).start();
    wait_for("a retry", || std::fs::read_to_string(&log).unwrap().contains("trying the server again").then_some(()));
    let _server = Served::start(&[TOKENS, ("PODLEDGER_LISTEN", &address)]);
    assert!(scan.0.wait().unwrap().success());
}

#[test]
fn slips_in_the_options_are_named() {
    let server = Served::start(&[("PODLEDGER_BASE_PATH", "/ledger")]);
    push(&server.url, PROD, "t1").finish().fails_with("takes no pushes");
    push(&format!("http://{}", server.address()), PROD, "t1").finish().fails_with("base path");
    push(&server.url, "", "t1").finish().fails_with("set PODLEDGER_PUSH_TOKEN");
    push(&server.url, PROD, "t1").args(["--db", "a.db"]).finish().fails_with("cannot be used with");
    for address in [server.address().to_owned(), format!("http://me:hunter2@{}", server.address())] {
        assert!(!push(&address, PROD, "t1").finish().fails_with("a plain address").stderr.contains("hunter2"));
    }
}
