//! A team lead signs in through an HTTPS proxy and an OpenID provider, and triages without JavaScript.

use super::*;
use crate::node::node;

const PROXY: &str = "const [, key, cert, port] = process.argv; \
    const server = https.createServer({key: fs.readFileSync(key), cert: fs.readFileSync(cert)}, (asked, answer) => asked.pipe(http.request(\
      {host: '127.0.0.1', port, path: asked.url, method: asked.method, headers: {...asked.headers, 'x-forwarded-proto': 'https'}}, \
      (inner) => inner.pipe(answer.writeHead(inner.statusCode, inner.headers))).on('error', () => answer.destroy()))); \
    server.listen(0, '127.0.0.1', () => console.log(`${server.address().port}`))";

#[tokio::test]
async fn a_team_leads_morning_behind_an_https_proxy() {
    let ledger = Ledger { config: podledger::demo::config(), ..Ledger::new().await };
    podledger::demo::fill(&ledger.store, podledger::clock::now()).await.unwrap();
    let [key, certificate] = ["key.pem", "cert.pem"].map(|name| ledger.folder.path().join(name).display().to_string());
    let request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=localhost",
        "-keyout",
        &key,
        "-out",
        &certificate,
    ];
    Command::new("openssl").args(request).finish().ok();
    let port = free_port().to_string();
    let (_proxy, outer_port) = node(&["-e", PROXY, &key, &certificate, &port]);
    let site = format!("https://localhost:{outer_port}/ledger");
    let script = repository().join("tests/e2e/oidc/provider.js");
    let (_provider, issuer) = node(&[script.to_str().unwrap(), &format!("{site}/login/callback"), "confidential"]);
    let config = json!({"public_url": site, "access": {"rights": [{"groups": ["pay"], "teams": ["payments"]}],
        "oidc": {"issuer": issuer, "client_id": "confidential", "scopes": ["email", "groups"]}}});
    let (listen, database) = (format!("127.0.0.1:{port}"), ledger.path().display().to_string());
    let variables = [
        ("PODLEDGER_LISTEN", &*listen),
        ("PODLEDGER_DB", &database),
        ("PODLEDGER_OIDC_CLIENT_SECRET", "the client's secret"),
    ];
    let mut server = Served::with_config(&config.to_string(), &variables);
    let browser = Browser::start(1280, false).await;

    browser.client.goto(&format!("{site}/findings")).await.unwrap();
    browser.type_into("input[name=login]", "kim+pay@example.org").await;
    browser.type_into("input[name=password]", &format!("any{}", Key::Enter)).await;
    browser.click("input[value=consent] ~ button").await;
    assert_eq!(browser.text(".rights").await, "You see only: payments");
    assert_eq!(browser.client.get_named_cookie("podledger_session").await.unwrap().secure(), Some(true));
    let table = browser.text("#table-findings").await;
    assert!(table.contains("payments") && !table.contains("storefront"), "{table}");

    // The most urgent finding can wait a week, and the session outlasts a restart.
    browser.click("#table-findings td.prose a").await;
    browser.type_into("input[aria-label='Why it can wait']", "The fix ships on Thursday").await;
    server.restart(None, &variables);
    browser.click("button[value=snooze]").await;
    assert_holds(&browser.text(".said").await, &["Snoozed by kim+pay@example.org", "The fix ships on Thursday"]);
    browser.click("a.brand").await;
    browser.follow("main", "acknowledged or snoozed").await;
    assert_holds(&browser.text("#table-triage").await, &["snoozed", "1 row"]);
    browser.click(".bulk summary").await;
    browser.click("button[value=undo-snooze]").await;
    assert_holds(&browser.text("#table-triage .empty").await, &["No open finding"]);

    browser.type_into("form.search input[name=q]", &format!("checkout{}", Key::Enter)).await;
    browser.text("input[name=q][value=checkout]").await;
    assert!(!browser.client.source().await.unwrap().contains("/workloads/shop/"));

    browser.click("a[href='/ledger/logout']").await;
    browser.click("form[action='/ledger/logout'] button").await;
    browser.text("a[href='/ledger/login']").await;
    assert!(browser.client.get_named_cookie("podledger_session").await.is_err());
}
