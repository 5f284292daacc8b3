//! Acknowledging, snoozing, notes and tickets, through a real server.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{objects::field, support::*};

const BOT: &str = "a-token-that-may-triage-the-shop";
const READER: &str = "a-token-that-may-only-read-all";

struct Desk {
    prod: Alerting,
    _receiver: Receiver,
}

impl Desk {
    /// Behind a proxy. `shop/cart`, `shop/till` and `mill/saw` each get a warning after the first scan.
    async fn start() -> Self {
        let config = json!({
            "access": {"proxy": {"from": ["127.0.0.0/8"]},
                "rights": [{"groups": ["ops"], "teams": ["*"]}, {"groups": ["sellers"], "teams": ["shop"]}],
                "tokens": [{"name": "bot", "token_env": "BOT", "teams": ["shop"], "triage": true}]},
            "alerts": {"wait": "0s", "routes": [{"type": "alertmanager", "url_env": "HOOK", "severity": "warning", "rule": "no-requests"}]},
        });
        let receiver = Receiver::start();
        let prod = Alerting::start(&config, &[("BOT", BOT), ("PODLEDGER_READ_TOKEN", READER), ("HOOK", &receiver.url)]);
        prod.scan(0, &[healthy("shop", "cart")]).await;
        prod.scan(1, &all_broken()).await;
        receiver.messages(1).await;
        Self { prod, _receiver: receiver }
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.prod.server.get(path).bearer_auth(READER)
    }

    async fn rows(&self, report: &str) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("/api/v1/{report}")).reply().await.ok().json()["rows"].take()).unwrap()
    }

    async fn open(&self) -> String {
        field(&self.rows("findings?rule=no-requests").await, "name").join(" ")
    }

    async fn key(&self, name: &str) -> String {
        self.rows(&format!("findings?rule=no-requests&name={name}")).await[0]["key"].as_str().unwrap().to_owned()
    }

    async fn decide(&self, key: &str, decision: Value) -> Reply {
        self.prod.server.post(&format!("/api/v1/findings/{key}/triage")).bearer_auth(BOT).json(&decision).reply().await
    }

    /// Fills in the form of this page, as Kim of the group `sellers`.
    async fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let page = as_user(self.prod.server.get(path), "kim", "sellers").reply().await.ok();
        let hidden = ["name", "value"].map(|part| page.attributes(".triage form:first-child input[type=hidden]", part));
        let mut form: Vec<(&str, &str)> =
            hidden[0].iter().zip(&hidden[1]).map(|(name, value)| (&**name, &**value)).collect();
        form.extend(fields);
        let action = &page.attributes(".triage form", "action")[0];
        as_user(self.prod.server.post(action), "kim", "sellers").form(&form).reply().await
    }
}

fn all_broken() -> [Value; 3] {
    [broken("shop", "cart"), broken("shop", "till"), broken("mill", "saw")]
}

fn as_user(request: RequestBuilder, name: &str, groups: &str) -> RequestBuilder {
    request.header("x-forwarded-user", name).header("x-forwarded-groups", groups)
}

#[tokio::test]
async fn a_snooze_takes_effect_at_once_everywhere_lasts_and_can_be_undone() {
    let mut desk = Desk::start().await;
    let key = desk.key("cart").await;
    let manifest = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "cart"},
        "spec": {"template": {"spec": {"containers": [{"name": "app"}]}}}});
    let check = |desk: &Desk| {
        podledger(["check", "-"])
            .envs(desk.prod.server.variables(READER))
            .finish_with_input(manifest.to_string().as_bytes())
    };
    assert_eq!(check(&desk).code, Some(1));

    let sent = desk
        .submit(
            &format!("/findings/{key}"),
            &[("action", "snooze"), ("text", "after <b>the</b> sale"), ("until", "7d")],
        )
        .await;
    assert_eq!(sent.header("location"), format!("/findings/{key}#triage"));
    assert_eq!(desk.open().await, "saw till");
    assert_eq!(desk.rows("teams?team=shop").await[0]["warning"], 1);
    assert!(
        desk.get("/metrics").reply().await.body.contains(r#"podledger_findings{cluster="prod",severity="warning"} 2"#)
    );
    assert!(check(&desk).ok().stdout.contains("1 acknowledged or snoozed"));
    let mail = desk.get("/mail/preview.txt?team=shop").reply().await.ok().body;
    assert!(!mail.contains("cart") && mail.contains("Acknowledged or snoozed: 1 more"), "{mail}");
    assert_eq!(field(&desk.rows("alerts?name=cart").await, "event"), ["opened", "silenced"]);

    // The finding's text changes, it is fixed and comes back, and the server is killed.
    desk.prod.scan(2, &[healthy("shop", "cart"), broken("shop", "till"), broken("mill", "saw")]).await;
    desk.prod.scan(3, &all_broken()).await;
    desk.prod.restart(None);
    assert_eq!(desk.open().await, "saw till");
    let page = desk.get(&format!("/findings/{key}")).reply().await.ok();
    assert!(
        page.text(".said").starts_with("Snoozed by kim, until ")
            && page.text(".said").ends_with("after <b>the</b> sale")
    );
    let copy = desk.prod.server.folder.path().join("copy.db");
    podledger(["backup", "--db"]).arg(desk.prod.server.database()).arg(&copy).finish().ok();
    let kept = podledger(["report", "triage", "--format", "json", "--db"]).arg(&copy).finish().ok().json();
    assert_eq!((&kept["rows"][0]["state"], &kept["rows"][0]["triaged_by"]), (&json!("snoozed"), &json!("kim")));

    assert_eq!(desk.decide(&key, json!({"action": "undo-snooze"})).await.ok().json()["changed"], 1);
    assert_eq!(desk.open().await, "cart saw till");
    assert_eq!(field(&desk.rows("alerts?name=cart").await, "event"), ["opened", "returned", "silenced"]);
    assert!(desk.get(&format!("/findings/{key}")).reply().await.text("#triage").contains("undone by the token bot"));
}

#[tokio::test]
async fn what_is_put_aside_comes_back_when_it_worsens_returns_or_is_due() {
    let mut desk = Desk::start().await;
    let mild = replica("shop", "cart", json!({"memory": "128Mi"}));
    desk.prod.scan(2, &[mild, broken("shop", "till")]).await;
    let (cart, till) = (desk.key("cart").await, desk.key("till").await);
    for key in [&cart, &till] {
        desk.decide(key, json!({"action": "acknowledge"})).await.ok();
    }
    desk.decide(&till, json!({"action": "ticket", "url": "https://tickets.example.com/7"})).await.ok();
    assert_eq!(desk.open().await, "");
    assert!(desk.get("/").reply().await.text("#attention").contains("not an all-clear"));

    desk.prod.scan(3, &[broken("shop", "cart"), healthy("shop", "till")]).await;
    desk.prod.scan(4, &[broken("shop", "cart"), broken("shop", "till")]).await;
    assert_eq!(desk.open().await, "cart till");
    assert!(desk.get(&format!("/findings/{cart}")).reply().await.text("#triage").contains("got more severe"));
    assert_eq!(desk.rows("triage").await[0]["ticket"], "https://tickets.example.com/7");

    // No scan comes, and the server ends it by itself.
    desk.decide(&cart, json!({"action": "snooze", "reason": "a moment", "until": "2s"})).await.ok();
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    desk.prod.restart(None);
    until("the snooze to end", async || desk.open().await == "cart till").await;
}

#[tokio::test]
async fn all_rows_under_a_filter_are_triaged_within_the_rights_and_only_as_they_were_seen() {
    let desk = Desk::start().await;
    assert_eq!(desk.submit("/findings?findings.q=requests", &[("action", "acknowledge")]).await.status, 303);
    assert_eq!(desk.open().await, "saw");
    desk.submit("/triage?triage.name=till", &[("action", "undo-acknowledge")]).await;
    assert_eq!(desk.open().await, "saw till");

    let note = |rows: usize| json!({"action": "note", "note": "seen", "rows": rows});
    let by_api = |query: &str| desk.prod.server.post(&format!("/api/v1/findings/triage?{query}")).bearer_auth(BOT);
    by_api("cluster=*").json(&note(2)).reply().await.refuses(400, "now matches 1 row");
    by_api("team=mill").json(&note(1)).reply().await.refuses(404, "no team");
    assert_eq!(by_api("cluster=*").json(&note(1)).reply().await.ok().json()["changed"], 1);
    assert_eq!(field(&desk.rows("triage?state=noted").await, "name"), ["till"]);
}

#[tokio::test]
async fn nothing_is_written_without_the_right_the_form_token_and_a_sound_decision() {
    let desk = Desk::start().await;
    let (server, key, acknowledge) = (&desk.prod.server, desk.key("cart").await, json!({"action": "acknowledge"}));
    let token_of = async |name| {
        let page = as_user(server.get("/findings"), name, "ops").reply().await;
        page.attributes("input[name=form_token]", "value").remove(0)
    };
    let (own, anothers) = (token_of("kim").await, token_of("lee").await);
    for action in podledger::web::actions() {
        let path = action.path.replace("{key}", &key).replace("{name}", "findings");
        let is_api = path.starts_with("/api/");
        let with_body = |token: &str| match is_api {
            true => server.post(&path).json(&acknowledge),
            false => server.post(&path).form(&[("action", "acknowledge"), ("form_token", token)]),
        };
        assert_eq!(with_body(&own).reply().await.status, 401, "{path}");
        with_body(&own).bearer_auth(READER).reply().await.refuses(403, "signed-in user");
        as_user(with_body(&own), "kim", "ops")
            .header("sec-fetch-site", "same-site")
            .reply()
            .await
            .refuses(403, "another site");
        let forged =
            as_user(server.post(&path), "kim", "ops").form(&[("action", "acknowledge"), ("form_token", &anothers)]);
        assert_eq!(forged.reply().await.status, if is_api { 400 } else { 403 }, "{path}");
    }
    desk.decide(&desk.key("saw").await, acknowledge).await.refuses(404, "no such open finding");
    for (decision, words) in [
        (json!({"action": "snooze", "until": "7d"}), "needs a reason"),
        (json!({"action": "snooze", "reason": "a", "until": "2020-01-01"}), "within the next year"),
        (json!({"action": "ticket", "url": "javascript:alert(1)"}), "https://"),
        (json!({"action": "note", "note": "a".repeat(2001)}), "2000 characters"),
        (json!({"action": "close"}), "acknowledge, snooze, note and ticket"),
    ] {
        desk.decide(&key, decision).await.refuses(400, words);
    }
    assert_eq!(desk.rows("triage").await.len(), 0);
}

#[tokio::test]
async fn a_proxys_headers_and_a_bound_token_decide_the_teams() {
    let mut desk = Desk::start().await;
    let teams = async |request: RequestBuilder| {
        field(request.reply().await.ok().json()["rows"].as_array().unwrap(), "team").join(" ")
    };
    let list = |desk: &Desk| desk.prod.server.get("/api/v1/teams");
    assert_eq!(teams(as_user(list(&desk), "lee", "guests, ops")).await, "mill shop");
    assert_eq!(teams(as_user(list(&desk), "kim", "sellers")).await, "shop");
    assert_eq!(teams(as_user(list(&desk), "lee", "ops").bearer_auth(BOT)).await, "shop");
    as_user(list(&desk), "max", "guests").reply().await.refuses(403, "max is in no group");
    as_user(list(&desk), "kim", "sellers")
        .header("x-forwarded-groups", "ops")
        .reply()
        .await
        .refuses(401, "at most one");
    as_user(desk.prod.server.get("/metrics"), "kim", "sellers").reply().await.refuses(403, "all teams");

    desk.prod.restart(Some(&json!({"access": {"proxy": {"from": ["192.0.2.1"]}}})));
    as_user(list(&desk), "lee", "ops").reply().await.refuses(401, "127.0.0.1 is not listed");
}

#[tokio::test]
async fn the_shared_password_asks_for_a_name_and_no_login_means_no_triage() {
    let mut prod = Alerting::start(&json!({}), &[("PODLEDGER_PASSWORD", "long enough")]);
    prod.scan(0, &[broken("shop", "cart")]).await;
    let send = |prod: &Alerting, name: &str| {
        let request = prod.server.post("/api/v1/findings/triage").basic_auth("", Some("long enough"));
        request.json(&json!({"action": "note", "note": "a", "name": name})).reply()
    };
    send(&prod, " ").await.refuses(400, "say who you are");
    send(&prod, "Kim").await.ok();
    prod.restart(Some(&json!({"access": {"mode": "none"}})));
    send(&prod, "Kim").await.refuses(403, "signed-in user");
    assert_eq!(
        prod.server.get("/api/v1/triage").reply().await.json()["rows"][0]["triaged_by"],
        "Kim (shared password)"
    );
}
