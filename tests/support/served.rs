//! `podledger serve` as a process, on loopback.

use std::{fs, path::PathBuf, process::Command};

use reqwest::{Client, RequestBuilder, redirect};
use tempfile::TempDir;

use super::{Reply, Run, Running, podledger, wait_for};

pub struct Served {
    process: Option<Running>,
    pub folder: TempDir,
    /// With the base path, and no slash at the end.
    pub url: String,
}

impl Served {
    /// On a free port, with a new database, unless the variables say otherwise.
    pub fn start(variables: &[(&str, &str)]) -> Self {
        Self::with_config("", variables)
    }

    pub fn with_config(yaml: &str, variables: &[(&str, &str)]) -> Self {
        let mut served = Self { process: None, folder: tempfile::tempdir().unwrap(), url: String::new() };
        served.restart(Some(yaml), variables);
        served
    }

    pub fn from_command(command: &mut Command, folder: TempDir) -> Self {
        let mut served = Self { process: None, folder, url: String::new() };
        served.run(command);
        served
    }

    /// Kills it, and starts it again on the same database. A config replaces the one that it had.
    pub fn restart(&mut self, yaml: Option<&str>, variables: &[(&str, &str)]) {
        self.process = None;
        if let Some(yaml) = yaml {
            fs::write(self.folder.path().join("config.yaml"), yaml).unwrap();
        }
        let mut command = podledger(["serve"]);
        command.current_dir(&self.folder).env("PODLEDGER_LISTEN", "127.0.0.1:0").env("PODLEDGER_CONFIG", "config.yaml");
        self.run(command.envs(variables.iter().copied()));
    }

    fn run(&mut self, command: &mut Command) {
        let mut process = command.stderr(fs::File::create(self.folder.path().join("log")).unwrap()).start();
        self.url = wait_for("the server", || {
            assert_eq!(process.0.try_wait().unwrap(), None, "{}", self.log());
            let log = self.log();
            let (url, _) = log.split_once("serving the report at ")?.1.split_once([' ', '"'])?;
            Some(url.trim_end_matches('/').to_owned())
        });
        self.process = Some(process);
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("podledger.db")
    }

    /// Such as `127.0.0.1:8080`.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        client().get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        client().post(format!("{}{path}", self.url))
    }

    /// The variables that have a command read from it.
    pub fn variables<'a>(&'a self, token: &'a str) -> [(&'a str, &'a str); 2] {
        [("PODLEDGER_SERVER", &self.url), ("PODLEDGER_READ_TOKEN", token)]
    }

    pub fn take_process(&mut self) -> Running {
        self.process.take().unwrap()
    }
}

/// Follows no redirect, and uses no proxy.
pub fn client() -> Client {
    static CLIENT: std::sync::LazyLock<Client> = std::sync::LazyLock::new(|| {
        // No connection is kept: each test has a runtime of its own.
        Client::builder().redirect(redirect::Policy::none()).no_proxy().pool_max_idle_per_host(0).build().unwrap()
    });
    CLIENT.clone()
}

pub trait Ask {
    async fn reply(self) -> Reply;
}

impl Ask for RequestBuilder {
    async fn reply(self) -> Reply {
        let response = self.send().await.unwrap();
        let (address, status, headers) = (response.url().to_string(), response.status(), response.headers().clone());
        Reply { address, status, headers, body: response.text().await.unwrap() }
    }
}

impl Reply {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name).unwrap_or_else(|| panic!("{}: no {name}: {}", self.address, self.body));
        value.to_str().unwrap()
    }

    /// Asserts this status, with these words in the body.
    #[track_caller]
    pub fn refuses(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{} {}: {}", self.status, self.address, self.body);
    }
}

/// An address for every route of the report and every export, and one that is no route.
pub fn every_address() -> Vec<String> {
    let fill = |path: &str| {
        path.split('/').map(|part| if part.starts_with('{') { "x" } else { part }).collect::<Vec<_>>().join("/")
    };
    let routes = podledger::web::routes().into_iter().map(|route| fill(route.path));
    let exports = podledger::report::listings()
        .flat_map(|listing| ["json", "csv"].map(|format| format!("/api/v1/{}?format={format}", listing.name)));
    routes.chain(exports).chain(["/metrics".to_owned(), "/no/such/page".to_owned()]).collect()
}
