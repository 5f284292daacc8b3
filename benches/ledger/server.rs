//! A real `podledger serve`: its memory while it takes a push, and its pages while it ingests.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use podledger::{
    collect::dump,
    model::{Snapshot, Time},
    push,
    secret::Secret,
};

use crate::{Bench, dumps::dump_of};

/// Of each page, this many addresses (other objects, filters and orders) are asked for in turn.
const ADDRESSES_PER_PAGE: usize = 20;
/// No link leads to these, and they concern nearly every pod or finding.
const WIDEST: [&str; 3] = ["/findings?findings.q=service-0001", "/eviction?severity=info", "/qos?severity=info"];
const QUEUE_SEARCH: &str = "/eviction?eviction-order.q=service-0001";

pub async fn largest_cluster(bench: &mut Bench) -> Result<()> {
    let snapshot = dump::read(&[dump_of(bench, bench.large)?], &dump::Options::default())?;
    let server = Server::start(&bench.database("server")).await?;
    let (first, second) = (snapshot.header.taken_at, snapshot.header.taken_at + chrono::TimeDelta::minutes(5));
    for time in [first, second] {
        server.push(encoded(&snapshot, time)?).await?;
    }
    bench.judge("Server taking the largest push: memory", server.peak_mib()?, "MiB", 400.0);
    let third = encoded(&snapshot, second + chrono::TimeDelta::minutes(5))?;
    let alone = |address: &str| (address.to_owned(), vec![address.to_owned()]);
    let mut pages = server.pages().await?;
    pages.extend(WIDEST.map(alone));
    let slowest = server.slowest_of(pages, &third).await?;
    bench.judge("Largest cluster: p95 of the slowest page, during ingests", slowest, "ms", 100.0);
    let search = server.slowest_of([alone(QUEUE_SEARCH)].into(), &third).await?;
    bench.judge("The same, for a text search of all queues", search, "ms", 100.0);
    eprintln!("the server's memory, after all pages too: {:.0} MiB", server.peak_mib()?);
    Ok(())
}

pub fn encoded(snapshot: &Snapshot, at: Time) -> Result<Vec<u8>> {
    let (mut snapshot, mut bytes) = (snapshot.clone(), Vec::new());
    snapshot.header.taken_at = at;
    snapshot.usage.iter_mut().for_each(|usage| usage.time = at);
    podledger::codec::write(&snapshot, &mut bytes)?;
    Ok(bytes)
}

fn token(cluster: usize) -> String {
    format!("a-token-for-the-benchmark-{cluster}")
}

/// Addresses, by the page that they lead to.
pub type Pages = BTreeMap<String, Vec<String>>;

/// Stopped when dropped.
pub struct Server {
    process: Child,
    address: String,
    http: reqwest::Client,
}

impl Server {
    pub async fn start(database: &Path) -> Result<Self> {
        Self::for_clusters(database, 1).await
    }

    /// The first cluster is called `default`.
    pub async fn for_clusters(database: &Path, count: usize) -> Result<Self> {
        let name = |number| if number == 0 { "default".to_owned() } else { format!("cluster-{number}") };
        let tokens: Vec<_> = (0..count).map(|number| format!("{}={}", name(number), token(number))).collect();
        let listen = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = Command::new(crate::process::PODLEDGER);
        command.args(["serve", "--listen", &listen, "--db"]).arg(database).stderr(Stdio::null());
        let process = command.env("PODLEDGER_PUSH_TOKENS", tokens.join(",")).spawn()?;
        let server =
            Self { process, address: format!("http://{listen}"), http: reqwest::Client::builder().no_proxy().build()? };
        for _ in 0..600 {
            if server.get("/readyz").await.is_ok() {
                return Ok(server);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        bail!("the server did not become ready")
    }

    pub async fn request(&self, path: &str) -> Result<reqwest::Response> {
        Ok(self.http.get(format!("{}{path}", self.address)).send().await?)
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        Ok(self.request(path).await?.error_for_status()?.text().await?)
    }

    pub async fn push(&self, body: Vec<u8>) -> Result<()> {
        ensure!(self.push_as(0, body).await?.is_current, "the push was not ingested in full");
        Ok(())
    }

    /// As a scanner does it, but with so much patience that a slow server gives a figure and not an error.
    pub async fn push_as(&self, cluster: usize, body: Vec<u8>) -> Result<push::Receipt> {
        let client = push::Client::new(self.address.parse()?, Secret::new(&token(cluster)), None, None)?;
        Ok(client.retrying_for(Duration::from_mins(20)).send(body).await?)
    }

    /// Makes a `podledger scan` push here.
    pub fn receiving<'a>(&self, scan: &'a mut Command) -> &'a mut Command {
        scan.args(["--push", &self.address]).env("PODLEDGER_PUSH_TOKEN", token(0))
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let fields = stat.rsplit_once(')').context("no process name")?.1.split_whitespace();
        // User and system time, in hundredths of a second.
        Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    }

    pub fn peak_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        Ok(peak.context("no VmHWM")?.parse::<f64>()? / 1024.0)
    }

    /// Addresses by the first part of their path, found by following links. Exports are not pages.
    pub async fn pages(&self) -> Result<Pages> {
        let anchors = scraper::Selector::parse("a[href^='/']").ok().context("bad selector")?;
        let mut pages = BTreeMap::from([
            ("/".to_owned(), vec!["/".to_owned()]),
            ("/search".to_owned(), vec!["/search?q=service-0".to_owned()]),
        ]);
        let (mut waiting, mut seen, mut rng) =
            (VecDeque::from(["/".to_owned()]), HashSet::new(), fastrand::Rng::with_seed(1));
        while let Some(address) = waiting.pop_front() {
            let page = scraper::Html::parse_document(&self.get(&address).await?);
            let mut links: Vec<&str> =
                page.select(&anchors).filter_map(|anchor| anchor.attr("href")?.split('#').next()).collect();
            rng.shuffle(&mut links);
            for link in links.into_iter().filter(|link| !link.starts_with("/api/") && !link.contains("format=")) {
                let path = link.split('?').next().unwrap_or(link);
                let name = path[1..].split_once('/').map_or(path.to_owned(), |(first, _)| format!("/{first}/…"));
                let addresses = pages.entry(name).or_default();
                if addresses.len() < ADDRESSES_PER_PAGE && seen.insert(link.to_owned()) {
                    addresses.push(link.to_owned());
                    waiting.push_back(link.to_owned());
                }
            }
        }
        Ok(pages)
    }

    /// The highest p95 of any page, in milliseconds, while this snapshot is pushed again and again.
    pub async fn slowest_of(&self, pages: Pages, snapshot: &[u8]) -> Result<f64> {
        let pushing = async {
            loop {
                self.push(snapshot.to_vec()).await?;
            }
        };
        let reading = async {
            let mut slowest = 0f64;
            for (name, addresses) in &pages {
                let mut timings = Vec::new();
                for address in addresses.iter().cycle().take(2 * ADDRESSES_PER_PAGE) {
                    let start = Instant::now();
                    self.get(address).await?;
                    timings.push((start.elapsed().as_secs_f64() * 1000.0, address));
                }
                timings.sort_by(|a, b| a.0.total_cmp(&b.0));
                let (median, (p95, address)) = (timings[timings.len() / 2].0, timings[timings.len() * 95 / 100 - 1]);
                eprintln!("{name}: median {median:.0} ms, p95 {p95:.0} ms at {address}");
                slowest = slowest.max(p95);
            }
            Ok(slowest)
        };
        tokio::select! { failed = pushing => failed, slowest = reading => slowest }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
