//! The database holds each scan wholly or not at all, and a file that is not sound is left alone.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use podledger::{collect::dump, ingest};
use serde_json::json;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

use crate::{
    scan::{list, node, pod},
    support::*,
};

const FEW: usize = 200;
const MANY: usize = 700;

/// A folder with dumps of a cluster at 08:00 and, grown, at 09:00.
struct Scene {
    folder: TempDir,
    early: PathBuf,
    late: PathBuf,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, count: usize, created: &str| {
            let pods = (0..count).map(|index| {
                let mut pod = pod(&format!("team-{}", index % 7), &format!("pod-{index}"));
                pod["spec"]["containers"][0]["image"] = json!(format!("{name}:{index}"));
                pod["status"]["startTime"] = json!(created);
                pod
            });
            fs::write(folder.path().join(name), list(pods.chain([node("n1")])).to_string()).unwrap();
            folder.path().join(name)
        };
        let (early, late) = (write("early", FEW, "2026-01-05T08:00:00Z"), write("late", MANY, "2026-01-05T09:00:00Z"));
        Self { folder, early, late }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn scanned_early(&self, name: &str) -> PathBuf {
        scan(&self.path(name), &self.early).finish().ok();
        self.path(name)
    }
}

fn scan(database: &Path, dump: &Path) -> Command {
    let mut command = podledger(["scan", "--db"]);
    command.arg(database).arg("--from").arg(dump).stderr(Stdio::null());
    command
}

async fn connect(database: &Path, patience: Duration) -> SqliteConnection {
    SqliteConnectOptions::new().filename(database).busy_timeout(patience).connect().await.unwrap()
}

/// The rows in each table, of a database that passes SQLite's checks.
async fn contents(database: &Path) -> BTreeMap<String, i64> {
    let mut db = connect(database, Duration::from_secs(60)).await;
    let verdict: String = sqlx::query_scalar("PRAGMA integrity_check").fetch_one(&mut db).await.unwrap();
    assert_eq!(verdict, "ok");
    assert!(sqlx::query("PRAGMA foreign_key_check").fetch_all(&mut db).await.unwrap().is_empty());
    let tables = sqlx::query_scalar::<_, String>("SELECT name FROM sqlite_schema WHERE type = 'table'");
    let mut counts = BTreeMap::new();
    for table in tables.fetch_all(&mut db).await.unwrap() {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM \"{table}\"")));
        counts.insert(table, count.fetch_one(&mut db).await.unwrap());
    }
    db.close().await.unwrap();
    counts
}

/// Returns once the scan holds the write lock, or has ended.
async fn until_writing(database: &Path, scan: &mut Running) {
    let mut db = connect(database, Duration::ZERO).await;
    let mut refusals = 0;
    // Opening a database takes the lock for a moment too.
    while refusals < 3 && scan.0.try_wait().unwrap().is_none() {
        let is_free = sqlx::raw_sql("BEGIN IMMEDIATE; ROLLBACK").execute(&mut db).await.is_ok();
        refusals = if is_free { 0 } else { refusals + 1 };
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    db.close().await.unwrap();
}

#[tokio::test]
async fn a_scan_that_is_killed_is_stored_wholly_or_not_at_all() {
    let scene = Scene::new();
    let base = scene.scanned_early("base.db");
    let begin = async |name: &str| {
        fs::copy(&base, scene.path(name)).unwrap();
        let mut running = scan(&scene.path(name), &scene.late).start();
        until_writing(&scene.path(name), &mut running).await;
        (scene.path(name), running)
    };
    let (whole, mut running) = begin("whole.db").await;
    let started = Instant::now();
    assert!(running.0.wait().unwrap().success());
    let (writing, before, after) = (started.elapsed(), contents(&base).await, contents(&whole).await);

    let (mut rng, mut undone) = (fastrand::Rng::with_seed(9), Vec::new());
    for round in 0..8 {
        let (database, running) = begin(&format!("{round}.db")).await;
        tokio::time::sleep(writing.mul_f32((round as f32 + rng.f32()) / 8.0)).await;
        drop(running);
        // The product meets the remains first, as it would after a crash.
        podledger(["report", "qos", "--db"]).arg(&database).finish().ok();
        let found = contents(&database).await;
        assert!(found == before || found == after, "round {round}: {found:?}");
        undone.extend((found == before).then_some(database));
    }
    let database = undone.last().expect("no kill fell inside the transaction");
    scan(database, &scene.late).finish().ok();
    assert_eq!(contents(database).await, after);
}

#[tokio::test]
async fn a_first_start_that_is_killed_does_not_stop_the_next() {
    let scene = Scene::new();
    let expected = contents(&scene.scanned_early("whole.db")).await;
    for delay in [0, 1, 3, 8, 20, 50] {
        let database = scene.path(&format!("{delay}.db"));
        let mut running = scan(&database, &scene.early).start();
        while !database.exists() && running.0.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        std::thread::sleep(Duration::from_millis(delay));
        drop(running);
        scan(&database, &scene.early).finish().ok();
        assert_eq!(contents(&database).await, expected, "killed after {delay} ms");
    }
}

#[tokio::test]
async fn a_full_disk_is_named_and_costs_only_that_scan() {
    let (scene, ledger) = (Scene::new(), Ledger::new().await);
    ledger.scan(&[&scene.early]).await;
    let before = contents(&ledger.path()).await;
    let allow_pages = async |count: u32| {
        let mut db = ledger.store.write().await.unwrap();
        sqlx::query(AssertSqlSafe(format!("PRAGMA max_page_count = {count}"))).execute(&mut *db).await.unwrap();
    };
    // SQLite raises this to the present size, and then answers as it does to ENOSPC.
    allow_pages(1).await;
    let late = dump::read(&[&scene.late], &dump::Options::default()).unwrap();
    let error = ingest::ingest(&ledger.store, &ledger.config, None, late).await.unwrap_err();
    assert!(error.to_string().contains("disk is full"), "{error}");
    assert_eq!(contents(&ledger.path()).await, before);
    ledger.site().get("/").await.ok();

    allow_pages(1 << 30).await;
    ledger.scan(&[&scene.late]).await;
    assert_eq!(ledger.rows("pods").await.len(), MANY);
}

#[tokio::test]
async fn a_write_that_the_system_refuses_half_way_costs_only_that_scan() {
    let scene = Scene::new();
    let database = scene.scanned_early("ledger.db");
    let before = contents(&database).await;
    for blocks in [1, 80, 300] {
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" scan --db \"$1\" --from \"$2\"");
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().args(["-c", &limited, env!("CARGO_BIN_EXE_podledger")]).args([&database, &scene.late]);
        assert_eq!(shell.finish().fails_with("disk").stderr.lines().count(), 1);
        assert_eq!(contents(&database).await, before, "{blocks} blocks");
    }
}

#[tokio::test]
async fn first_starts_that_race_all_store_their_scan() {
    let scene = Scene::new();
    for round in 0..3 {
        let database = scene.path(&format!("{round}.db"));
        std::thread::scope(|scope| {
            for (cluster, dump) in [("a", &scene.early), ("a", &scene.late), ("b", &scene.early), ("c", &scene.early)] {
                scope.spawn(|| scan(&database, dump).args(["--cluster", cluster]).finish().ok());
            }
        });
        assert_eq!(contents(&database).await["scans"], 4);
        let pods =
            podledger(["report", "pods", "--cluster", "a", "--format", "json", "--db"]).arg(&database).finish().ok();
        assert_eq!(pods.json()["rows"].as_array().unwrap().len(), MANY);
    }
}

#[tokio::test]
async fn readers_see_one_scan_or_the_other_and_are_never_locked_out() {
    let (scene, ledger) = (Scene::new(), Ledger::new().await);
    ledger.scan(&[&scene.early]).await;
    let mut writer = scan(&ledger.path(), &scene.late).start();
    let mut seen = Vec::new();
    loop {
        let has_ended = writer.0.try_wait().unwrap().inspect(|status| assert!(status.success())).is_some();
        let report = ledger.site().get("/api/v1/qos").await.ok().json();
        let pods: u64 = report["rows"].as_array().unwrap().iter().map(|row| row["best_effort"].as_u64().unwrap()).sum();
        seen.push((report["scanned_at"].as_str().unwrap()[11..16].to_owned(), pods as usize));
        if has_ended {
            break;
        }
    }
    seen.dedup();
    assert_eq!(seen, [("08:00".to_owned(), FEW), ("09:00".to_owned(), MANY)]);
}

#[tokio::test]
async fn a_damaged_or_foreign_file_is_refused_untouched() {
    let scene = Scene::new();
    let sound = fs::read(scene.scanned_early("sound.db")).unwrap();
    let mut other =
        SqliteConnectOptions::new().filename(scene.path("other")).create_if_missing(true).connect().await.unwrap();
    sqlx::query("CREATE TABLE recipes (name TEXT)").execute(&mut other).await.unwrap();
    other.close().await.unwrap();
    let overwritten = |start: usize| [&sound[..start], &[0x5a; 4096], &sound[start + 4096..]].concat();
    for (name, content, cause) in [
        ("text", b"Not a database, but somebody's notes.\n".repeat(9), "is not a podledger database"),
        ("one byte", b"x".to_vec(), "is not a podledger database"),
        ("foreign", fs::read(scene.path("other")).unwrap(), "is not a podledger database"),
        ("truncated", sound[..sound.len() / 2].to_vec(), "is damaged"),
        ("schema overwritten", overwritten(100), "is damaged"),
        ("table overwritten", overwritten(4096 * 3), "is damaged"),
    ] {
        fs::write(scene.path(name), &content).unwrap();
        scan(&scene.path(name), &scene.late).finish().fails_with(cause);
        assert!(fs::read(scene.path(name)).unwrap() == content, "{name}");
    }
}
