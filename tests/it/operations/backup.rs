use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use super::*;

async fn filled() -> Ledger {
    let ledger = Ledger::new().await;
    ledger.scan(&capture("t5")).await;
    ledger.store.close().await;
    ledger
}

fn findings(database: &Path) -> Value {
    on_database(database, &["report", "findings", "--format", "json"]).finish().ok().json()
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.ends_with("-wal") && !name.ends_with("-shm")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_during_pushes_holds_whole_scans() {
    let (server, done) = (Served::start(&[TOKENS]), AtomicBool::new(false));
    let push_number = async |number: i64| {
        let pods: Vec<_> = (0..200 + number).map(|pod_number| pod(&format!("p{pod_number}"))).collect();
        let mut scan = snapshot("2026-01-05T08:00:00Z", &pods);
        scan.header.taken_at += chrono::TimeDelta::minutes(number);
        server.post(SNAPSHOTS).bearer_auth(PROD).body(encoded(&scan)).reply().await.ok();
    };
    push_number(0).await;
    let pushes = async {
        for number in (1..).take_while(|_| !done.load(Ordering::SeqCst)) {
            push_number(number).await;
        }
    };
    let backups = async {
        for number in 0..5 {
            let copy = server.folder.path().join(format!("{number}.db"));
            let mut backup = on_database(&server.database(), &["backup", copy.to_str().unwrap()]);
            tokio::task::spawn_blocking(move || backup.finish().ok()).await.unwrap();
            assert_eq!(sql(&copy, "PRAGMA integrity_check").await, ["ok"]);
            let pods_less_scans = "SELECT ((SELECT count(*) FROM pods) - (SELECT count(*) FROM scans)) || ''";
            assert_eq!(sql(&copy, pods_less_scans).await, ["199"]);
        }
        done.store(true, Ordering::SeqCst);
    };
    tokio::join!(pushes, backups);
}

#[tokio::test]
async fn a_piped_backup_restores_over_a_killed_servers_files() {
    let mut server = Served::start(&[TOKENS]);
    let database = server.database();
    push(&server.url, PROD, "t1").finish().ok();
    let (before, backup) = (findings(&database), on_database(&database, &["backup", "-"]).output().unwrap().stdout);
    push(&server.url, PROD, "t5").finish().ok();
    let after = findings(&database);
    assert_ne!(before, after);

    on_database(&database, &["restore", "-"]).finish_with_input(&backup).fails_with("is in use");
    drop(server.take_process());
    on_database(&database, &["restore", "-"]).finish_with_input(&backup).ok();
    assert_eq!(findings(&database), before);
    assert_eq!(sql(&database, "PRAGMA journal_mode").await, ["wal"]);
    let previous = names_in(server.folder.path()).into_iter().find(|name| name.contains(".before-")).unwrap();
    assert_eq!(findings(&server.folder.path().join(previous)), after);

    let restarted = Served::start(&[TOKENS, ("PODLEDGER_DB", database.to_str().unwrap())]);
    push(&restarted.url, PROD, "t5").finish().ok();
    assert_eq!(findings(&database), after);
}

#[tokio::test]
async fn only_a_sound_backup_is_restored_and_it_replaces_a_damaged_file() {
    let ledger = filled().await;
    let (database, expected) = (ledger.path(), findings(&ledger.path()));
    let (backup, original) =
        (on_database(&database, &["backup", "-"]).output().unwrap().stdout, fs::read(&database).unwrap());
    for (bytes, cause) in [
        (&backup[..backup.len() / 2], "cut short"),
        (&backup[..backup.len() - 100], "cut short"),
        (b"", "is empty"),
        (&[b'x'; 5000], "not a podledger"),
    ] {
        on_database(&database, &["restore", "-"]).finish_with_input(bytes).fails_with(cause);
        assert!(fs::read(&database).unwrap() == original);
        assert_eq!(names_in(ledger.folder.path()), ["ledger.db"]);
    }
    fs::write(&database, &original[..original.len() / 2]).unwrap();
    on_database(&database, &["backup", "-"]).finish().fails_with("is damaged");
    on_database(&database, &["restore", "-"]).finish_with_input(&backup).ok();
    assert_eq!(findings(&database), expected);
}

#[tokio::test]
async fn a_backup_overwrites_nothing_by_accident() {
    let ledger = filled().await;
    let (database, copy) = (ledger.path(), ledger.folder.path().join("it's a copy.db"));
    let backup = |to: &Path, options: &[&str]| on_database(&database, &["backup"]).arg(to).args(options).finish();
    fs::write(&copy, "kept").unwrap();
    backup(&copy, &[]).fails_with("--force");
    backup(&database, &["--force"]).fails_with("the database itself");
    backup(ledger.folder.path(), &["--force"]).fails_with("not a file");
    backup(&ledger.folder.path().join("absent/copy.db"), &[]).fails_with("does not exist");
    assert_eq!(fs::read(&copy).unwrap(), b"kept");
    backup(&copy, &["--force"]).ok();
    assert_eq!(findings(&copy), findings(&database));
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let ledger = filled().await;
    let database = ledger.path();
    sql(&database, "UPDATE _sqlx_migrations SET version = 999 WHERE version = 1").await;
    let (original, dump) = (fs::read(&database).unwrap(), capture("t1").remove(0));
    for command in [
        &["serve", "--listen", "0"][..],
        &["scan", "--from", dump.to_str().unwrap()],
        &["report", "qos"],
        &["backup", "-"],
        &["forget", "default", "--yes"],
    ] {
        on_database(&database, command).finish().fails_with("newer podledger");
        assert!(fs::read(&database).unwrap() == original, "{command:?}");
    }
    on_database(&ledger.folder.path().join("b.db"), &["restore", "-"]).finish_with_input(&original).fails_with("newer");
}
