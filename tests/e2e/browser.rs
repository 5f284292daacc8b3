//! The demo in a real Chromium: three questions, each followed from the overview to its fix.

mod team_lead;

use std::process::{Command, Stdio};

use fantoccini::{Client, ClientBuilder, Locator, key::Key};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use crate::support::*;

/// Ends its session when dropped, since Chromium would outlive a driver that is only killed.
struct Browser {
    client: Client,
    session: String,
    _driver: Running,
}

impl Browser {
    async fn start(width: u32, with_script: bool) -> Self {
        let port = free_port();
        let driver = Command::new("chromedriver").arg(format!("--port={port}")).stdout(Stdio::null()).start();
        wait_for_port(port);
        let quiet = ["background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage"];
        let mut arguments: Vec<_> = quiet.map(|what| format!("--disable-{what}")).into();
        arguments.extend(["--headless", "--no-first-run"].map(String::from));
        // Chromium refuses to start as root with its sandbox.
        if Command::new("id").arg("-u").finish().stdout.trim() == "0" {
            arguments.push("--no-sandbox".to_owned());
        }
        let options = json!({
            "args": arguments,
            "prefs": {"profile.managed_default_content_settings.javascript": if with_script { 1 } else { 2 }},
            "mobileEmulation": {"deviceMetrics": {"width": width, "height": 900, "mobile": false, "touch": false}},
        });
        let capabilities =
            json!({"goog:chromeOptions": options, "timeouts": {"implicit": 30_000}, "acceptInsecureCerts": true});
        let driver_url = format!("http://127.0.0.1:{port}");
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client =
            builder.capabilities(capabilities.as_object().unwrap().clone()).connect(&driver_url).await.unwrap();
        let session = format!("{driver_url}/session/{}", client.session_id().await.unwrap().unwrap());
        Self { client, session, _driver: driver }
    }

    /// Clicks the first link with these words, inside the element with this id.
    async fn follow(&self, inside: &str, words: &str) {
        let path = format!("//*[@id='{inside}']//a[contains(., '{words}')]");
        self.client
            .find(Locator::XPath(&path))
            .await
            .unwrap_or_else(|error| panic!("{path}: {error}"))
            .click()
            .await
            .unwrap();
    }

    async fn click(&self, selector: &str) {
        self.client
            .find(Locator::Css(selector))
            .await
            .unwrap_or_else(|error| panic!("{selector}: {error}"))
            .click()
            .await
            .unwrap();
    }

    async fn type_into(&self, selector: &str, keys: &str) {
        self.client
            .find(Locator::Css(selector))
            .await
            .unwrap_or_else(|error| panic!("{selector}: {error}"))
            .send_keys(keys)
            .await
            .unwrap();
    }

    async fn text(&self, selector: &str) -> String {
        let element = self.client.find(Locator::Css(selector)).await;
        element.unwrap_or_else(|error| panic!("{selector}: {error}")).text().await.unwrap()
    }

    async fn script(&self, body: &str) -> Value {
        self.client.execute(body, Vec::new()).await.unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Command::new("curl").args(["--silent", "--noproxy", "*", "--request", "DELETE", &self.session]).finish();
    }
}

fn demo() -> (Running, String) {
    let port = free_port();
    let server = podledger(["demo", "--listen", &format!("127.0.0.1:{port}")]).stderr(Stdio::null()).start();
    wait_for_port(port);
    (server, format!("http://127.0.0.1:{port}"))
}

#[track_caller]
fn assert_holds(text: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "expected {phrases:?} in: {text}");
}

#[tokio::test]
async fn three_questions_lead_from_the_overview_to_their_fix_without_javascript() {
    let (_server, site) = demo();
    let browser = Browser::start(1280, false).await;

    // Why does checkout keep dying?
    browser.client.goto(&site).await.unwrap();
    assert_holds(&browser.text("main").await, &["Sample data"]);
    assert!(!browser.client.find(Locator::Css(".theme")).await.unwrap().is_displayed().await.unwrap());
    browser.follow("attention", "shop/checkout").await;
    assert_holds(&browser.text(".finding:target").await, &["repeated-oom", "OOM-killed", "limit", "kubectl", "patch"]);
    assert_holds(&browser.text("#incidents").await, &["the image of"]);

    // What can my team cut?
    browser.client.goto(&site).await.unwrap();
    browser.follow("table-teams", "payments").await;
    browser
        .client
        .find(Locator::Css("#sizing a[href^='/sizing'][href*='team=payments']"))
        .await
        .unwrap()
        .click()
        .await
        .unwrap();
    let row =
        "//*[@id='table-findings']//tr[contains(., 'memory-over-requested')]//a[starts-with(@href, '/findings/')]";
    browser.client.find(Locator::XPath(row)).await.unwrap().click().await.unwrap();
    assert_holds(&browser.text(".finding").await, &["memory-over-requested", "requests:", "kubectl", "payments"]);

    // What will not survive its next rollout?
    browser.client.goto(&site).await.unwrap();
    browser.follow("placement", "next rollout").await;
    browser.follow("table-findings", "ledger-api").await;
    assert_holds(&browser.text("#findings").await, &["rollout-deadlock", "maxUnavailable: 1"]);
}

#[tokio::test]
async fn every_page_fits_a_phone_and_the_keyboard_reaches_search_and_theme() {
    let (_server, site) = demo();
    let browser = Browser::start(375, true).await;
    let reports = podledger::web::routes().into_iter().map(|route| route.path);
    let reports = reports.filter(|path| !path.contains('{') && !path.starts_with("/api/"));
    for path in reports.chain(["/workloads/shop/Deployment/checkout", "/teams/payments", "/rules/stranded"]) {
        browser.client.goto(&format!("{site}{path}")).await.unwrap();
        let overflow = browser.script("return document.documentElement.scrollWidth - innerWidth").await;
        assert!(overflow.as_i64().unwrap() <= 0, "{path} is {overflow} pixels too wide");
    }

    let background = "return getComputedStyle(document.body).backgroundColor";
    let light = browser.script(background).await;
    browser.client.find(Locator::Css(".theme")).await.unwrap().send_keys(&Key::Enter).await.unwrap();
    browser.client.goto(&site).await.unwrap();
    assert_ne!(browser.script(background).await, light);

    browser.client.find(Locator::Css("body")).await.unwrap().send_keys("/").await.unwrap();
    browser.client.active_element().await.unwrap().send_keys(&format!("checkout{}", Key::Enter)).await.unwrap();
    assert_holds(&browser.text("#results").await, &["Deployment in shop"]);
}

#[tokio::test]
async fn a_kill_leads_to_the_minutes_around_it_and_a_team_stays_in_scope_until_it_is_removed() {
    let (_server, site) = demo();
    let browser = Browser::start(1280, false).await;
    let click = async |selector| browser.client.find(Locator::Css(selector)).await.unwrap().click().await.unwrap();

    browser.client.goto(&format!("{site}/?team=storefront")).await.unwrap();
    click("nav a[href^='/timeline']").await;
    browser.follow("table-timeline", "OOM kill").await;
    browser.follow("around", "minutes around it").await;
    assert_holds(&browser.text("main").await, &["Around 20", "OOM kill", "team storefront"]);
    click("#scope a").await;
    click("main:not(:has(#scope)) .lanes .event").await;
}

#[tokio::test]
async fn the_password_form_leads_to_the_page_and_out_again_below_a_base_path() {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    let database = ledger.path().display().to_string();
    let server = Served::start(&[
        ("PODLEDGER_DB", &database),
        ("PODLEDGER_PASSWORD", "long enough"),
        ("PODLEDGER_BASE_PATH", "/ledger"),
    ]);
    let browser = Browser::start(1280, false).await;
    let find = async |selector| browser.client.find(Locator::Css(selector)).await.unwrap();

    browser.client.goto(&format!("{}/qos", server.url)).await.unwrap();
    find("#password").await.send_keys(&format!("long enough{}", Key::Enter)).await.unwrap();
    find("a[href='/ledger/logout']").await.click().await.unwrap();
    find("form[action='/ledger/logout'] button").await.click().await.unwrap();
    find("a[href='/ledger/login']").await;
    browser.client.goto(&server.url).await.unwrap();
    assert_eq!(browser.text("h1").await, "Sign in");
}
