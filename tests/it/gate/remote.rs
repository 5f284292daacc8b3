//! `--server` in the place of `--db`.

use serde_json::json;

use super::*;
use crate::objects::{app, careless, cluster};

const ALL: &str = "a-token-that-reads-everything";
const SHOP: &str = "a-token-that-reads-the-shop-alone";

async fn served() -> (Ledger, Served) {
    let ledger = Ledger::with_config("teams: {namespaces: {shop: [shop], mill: [mill]}}").await;
    let saw = app("mill", "saw", &json!({"requests": {"memory": "777Mi"}}), json!({}));
    ledger.ingest(snapshot("2026-03-01T00:00:00Z", &cluster(&[&careless("shop", "cart"), &saw]))).await;
    let (config, path) =
        ("access: {tokens: [{name: shop, token_env: SHOP, teams: [shop]}]}", ledger.path().display().to_string());
    let variables = [
        ("PODLEDGER_DB", &*path),
        ("PODLEDGER_PASSWORD", "long enough"),
        ("PODLEDGER_READ_TOKEN", ALL),
        ("SHOP", SHOP),
    ];
    (ledger, Served::with_config(config, &[&variables[..], &[("PODLEDGER_BASE_PATH", "/ledger")]].concat()))
}

#[tokio::test]
async fn a_server_gives_what_its_database_gives() {
    let (ledger, server) = served().await;
    let pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {containers: [{name: app}]}}";
    let repository = Repository::with(&[("a.yaml", &(deployment("cart", "", "nodeSelector: {disk: ssd}") + pod))]);
    for (line, code) in [
        ("check .", 1),
        ("check . --format json", 1),
        ("check . --format sarif", 1),
        ("fix .", 0),
        ("explain shop/cart", 0),
        ("explain shop/carts", 2),
        ("simulate drain worker", 1),
        ("simulate outage worker --format csv", 1),
        ("simulate shrink --format json", 0),
        ("simulate drain walker", 2),
        ("report findings", 0),
        ("report findings --all-clusters --format json --where rule=no-requests --sort -name", 0),
        ("report workloads --team shop --format csv", 0),
        ("report findings --team shops", 2),
        ("report findings --where limit=1", 2),
    ] {
        let local = repository.command(line).arg("--db").arg(ledger.path()).finish();
        let remote = repository.command(line).envs(server.variables(ALL)).finish();
        assert_eq!((remote.code, &remote.stdout, &remote.stderr), (Some(code), &local.stdout, &local.stderr), "{line}");
        assert_eq!(local.code, Some(code), "{line}");
    }
    repository.command("report --out all.html").envs(server.variables(ALL)).finish().ok();
    assert!(repository.read("all.html").contains("saw"));
}

#[tokio::test]
async fn a_teams_token_learns_nothing_of_another_team() {
    let (_ledger, server) = served().await;
    let theirs = |name| deployment(name, SIZED, "").replace("shop", "mill");
    let repository = Repository::with(&[
        ("ours.yaml", &deployment("new", SIZED, "")),
        ("saw.yaml", &theirs("saw")),
        ("axe.yaml", &theirs("axe")),
    ]);
    let run = |line| repository.command(line).envs(server.variables(SHOP)).finish();
    run("check ours.yaml").ok();
    run("check .").fails_with("does not cover mill/Deployment/axe and mill/Deployment/saw");
    run("simulate shrink").fails_with("all teams");
    run("report --out ours.html").ok();
    let mut told = repository.read("ours.html");
    for line in [
        "explain mill/sew",
        "explain shop/saw2",
        "simulate drain worker --format json",
        "report workloads",
        "fix ours.yaml",
    ] {
        let finished = run(line);
        told += &(finished.stdout + &finished.stderr.replace("shop/saw2", ""));
    }
    assert!(
        told.contains("cart") && !told.contains("/saw") && !told.contains("\"saw\"") && !told.contains("777"),
        "{told}"
    );
    run("explain mill/saw").fails_with("no pod or workload");
}

#[tokio::test]
async fn no_other_answer_is_a_pass_and_no_secret_is_sent() {
    let secrets = "command: [run-hunter1]\nargs: [--key=hunter2]\nenv: [{name: KEY, value: hunter3}]";
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hunter4}}";
    let repository = Repository::with(&[("a.yaml", &(deployment("web", &format!("{SIZED}\n{secrets}"), "") + secret))]);
    let check = |address: &str| repository.run(&format!("check . --server {address}"));
    let receiver = Receiver::start();
    check(&receiver.url).fails_with("not a podledger server");
    let sent = &receiver.posted()[0].body;
    assert!(sent.contains("web") && !sent.contains("hunter"), "{sent}");

    check(&format!("http://127.0.0.1:{}", free_port())).fails_with("cannot reach the server");
    let (_ledger, server) = served().await;
    check(&server.url).fails_with("PODLEDGER_READ_TOKEN");
    repository.run(&format!("check . --db a.db --server {}", server.url)).fails_with("cannot be used with");
    let open = Served::start(&[]);
    check(&open.url).fails_with("no scan yet");
}

#[tokio::test]
async fn questions_are_bounded_in_size_and_number() {
    use std::io::Write;
    let server = Served::start(&[]);
    let ask = |body: Vec<u8>| server.post("/api/v1/questions").body(body).reply();
    ask(vec![b' '; (16 << 20) + 1]).await.refuses(400, "16 MiB");
    let stall = |_| {
        let mut stream = std::net::TcpStream::connect(server.address()).unwrap();
        stream.write_all(b"POST /api/v1/questions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n").unwrap();
        stream
    };
    let stalled: Vec<_> = (0..8).map(stall).collect();
    until("a refusal", async || ask(b"{}".to_vec()).await.status == 503).await;
    server.get("/readyz").reply().await.ok();
    drop(stalled);
    until("a turn", async || ask(b"{}".to_vec()).await.status == 400).await;
}
