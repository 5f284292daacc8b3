//! A release's database opens whole, and its pushes are accepted.

use std::{collections::BTreeSet, fs};

use podledger::{
    analysis::{
        incidents::Dossier,
        scheduling::account::{Account, Outlook},
        sizing::Sizing,
    },
    codec,
    config::Config,
    model::{Bytes, Container, Detail, Node, PodSpec},
    push,
    store::Store,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::*;

const TOKEN: &str = "token-of-the-pinned-cluster";

impl Release {
    async fn opened(&self) -> Ledger {
        let folder = self.database();
        let store = Store::create(&folder.path().join("podledger.db")).await.unwrap();
        Ledger { folder, store, config: Config::parse(&self.text("config.yaml")).unwrap() }
    }

    /// A scan, then the batches of a watch.
    fn pushes(&self) -> Vec<Vec<u8>> {
        let files = fs::read_dir(self.0.join("pushes")).unwrap().map(|entry| entry.unwrap().path());
        files.collect::<BTreeSet<_>>().iter().map(|file| fs::read(file).unwrap()).collect()
    }
}

/// Where `answer` differs from `released`. It may have more fields.
fn difference(answer: &Value, released: &Value) -> Option<String> {
    match (answer, released) {
        (Value::Object(now), Value::Object(then)) => then.iter().find_map(|(name, value)| {
            let problem = now.get(name).map_or(Some(" is missing".to_owned()), |now| difference(now, value))?;
            Some(format!(".{name}{problem}"))
        }),
        (Value::Array(now), Value::Array(then)) if now.len() != then.len() => {
            Some(format!(" has {} entries, not {}", now.len(), then.len()))
        }
        (Value::Array(now), Value::Array(then)) => (now.iter().zip(then).enumerate())
            .find_map(|(index, (now, then))| Some(format!("[{index}]{}", difference(now, then)?))),
        _ => (answer != released).then(|| format!(" is {answer}, not {released}")),
    }
}

/// Each row as these of its fields.
fn identities(answer: &Value, fields: &[&str]) -> BTreeSet<String> {
    let rows = answer["rows"].as_array().unwrap().iter();
    rows.map(|row| fields.iter().map(|field| row[field].to_string()).collect::<Vec<_>>().join(" ")).collect()
}

/// Today's code may find more, but whatever the release found keeps its identity.
#[track_caller]
fn assert_keeps_the_identities(address: &str, answer: &Value, released: &Value) {
    let fields: &[&str] = match address.split(['/', '?']).nth(3).unwrap() {
        "findings" => &["rule", "name", "key", "first_seen"],
        "incidents" => &["cause", "pod", "id", "time", "count"],
        "pods" => &["namespace", "pod", "qos_class", "status"],
        _ => return,
    };
    let (now, then) = (identities(answer, fields), identities(released, fields));
    assert!(!then.is_empty(), "{address}");
    assert_eq!(then.difference(&now).collect::<Vec<_>>(), Vec::<&String>::new(), "{address} has lost these");
}

#[tokio::test]
async fn its_database_gives_the_same_reports_and_keeps_its_history_through_a_scan() {
    for release in releases() {
        let database = release.opened().await;
        let site = database.site();
        let mut differences = Vec::new();
        for (address, released) in release.answers("reports.json") {
            let answer = site.get(&address).await.ok().json();
            assert_has_the_fields(&answer, &released, &address);
            // Not the coverage, which today also names the kinds that the release did not read.
            if address != "/api/v1/clusters" {
                differences.extend(difference(&answer["rows"], &released["rows"]).map(|at| format!("{address}: {at}")));
            }
        }
        assert_eq!(differences, Vec::<String>::new());

        let snapshot = podledger::collect::dump::read(&capture("t7"), &Default::default()).unwrap();
        podledger::ingest::ingest(&database.store, &database.config, Some("node"), snapshot).await.unwrap();
        for (address, released) in release.answers("rescanned.json") {
            assert_keeps_the_identities(&address, &site.get(&address).await.ok().json(), &released);
        }
    }
}

/// Reads each value of a column as `T`, and writes it again.
async fn assert_read_whole<T: Serialize + DeserializeOwned>(database: &Ledger, select: &'static str) {
    let mut db = database.store.read().await.unwrap();
    let values: Vec<String> = sqlx::query_scalar(select).fetch_all(&mut *db).await.unwrap();
    assert!(!values.is_empty(), "{select}");
    for json in values {
        let written = serde_json::to_value(serde_json::from_str::<T>(&json).unwrap()).unwrap();
        assert_eq!(difference(&written, &serde_json::from_str(&json).unwrap()), None, "{select}: {json}");
    }
}

/// These are read with defaults, so a renamed field would drop its evidence without an error.
#[tokio::test]
async fn its_stored_json_is_read_whole() {
    for release in releases() {
        let database = release.opened().await;
        assert_read_whole::<Dossier>(&database, "SELECT dossier FROM dossiers").await;
        assert_read_whole::<Sizing>(&database, "SELECT detail FROM sizing_details").await;
        assert_read_whole::<Account>(&database, "SELECT account FROM placement_accounts").await;
        assert_read_whole::<Outlook>(&database, "SELECT outlook FROM placement_outlooks").await;
        assert_read_whole::<Detail>(&database, "SELECT detail FROM finding_details").await;
        assert_read_whole::<Vec<Container>>(&database, "SELECT containers FROM revisions").await;
        assert_read_whole::<PodSpec>(&database, "SELECT spec FROM specs").await;
        assert_read_whole::<Node>(&database, "SELECT node FROM nodes").await;
    }
}

fn lines_of(push: &[u8]) -> Vec<Value> {
    let lines = serde_json::Deserializer::from_reader(flate2::read::GzDecoder::new(push));
    lines.into_iter().map(Result::unwrap).collect()
}

#[test]
fn its_pushes_are_read_whole() {
    for push in releases().iter().flat_map(Release::pushes) {
        let mut written = Vec::new();
        codec::write(&codec::read(push.as_slice(), Bytes(i64::MAX)).unwrap(), &mut written).unwrap();
        let (mut now, mut then) = (lines_of(&written), lines_of(&push));
        let [gaps_now, gaps_then] = [&mut now, &mut then].map(|lines| lines[0]["header"]["coverage"]["gaps"].take());
        assert_eq!(difference(&now.into(), &then.into()), None);
        // The kinds that the release did not read are further gaps.
        assert!(gaps_then.as_array().unwrap().iter().all(|gap| gaps_now.as_array().unwrap().contains(gap)));
    }
}

#[tokio::test]
async fn its_scan_and_watch_pushes_are_accepted() {
    for release in releases() {
        let tokens = format!("node={TOKEN}");
        let server = Served::with_config(&release.text("config.yaml"), &[("PODLEDGER_PUSH_TOKENS", &tokens)]);
        for push in release.pushes() {
            server.post(push::SNAPSHOTS).bearer_auth(TOKEN).body(push).reply().await.ok();
        }
        for (address, released) in release.answers("pushed.json") {
            assert_keeps_the_identities(&address, &server.get(&address).reply().await.ok().json(), &released);
        }

        // The incidents of the last hour and day have no metric unless something was heard in that time.
        let (mut fresh, mut body) = (codec::read(release.pushes()[0].as_slice(), Bytes(i64::MAX)).unwrap(), Vec::new());
        fresh.header.taken_at = podledger::clock::now();
        codec::write(&fresh, &mut body).unwrap();
        server.post(push::SNAPSHOTS).bearer_auth(TOKEN).body(body).reply().await.ok();
        let metrics = server.get("/metrics").reply().await.ok().body;
        for name in release.names("metric") {
            assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}");
        }
    }
}
