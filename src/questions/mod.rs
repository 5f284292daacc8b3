//! What the commands ask of a database. The same code answers from a file and on a server, so both print the same.

mod checking;
pub mod client;
mod simulating;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

pub use self::{checking::Manifest, simulating::Simulation};
use crate::{
    analysis::cluster::Cluster,
    check::Outcome,
    clock,
    config::Config,
    model::{Prices, proposal::Proposal},
    report::{
        ALL_CLUSTERS, Choice, Member, Reader, Rights, StoreError,
        format::Format,
        placement::{self, Stored, Target},
        proposals::Wanted,
        request::{self, Filters},
    },
    rules::placement::Placement,
    web::{self, AppState},
};

/// Takes a [`Request`] by POST.
pub const PATH: &str = "/api/v1/questions";
pub const LARGEST_REQUEST_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub about: About,
    pub question: Question,
}

/// The cluster, and the filters of a report.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub cluster: Option<String>,
    pub team: Option<String>,
    pub namespace: Option<String>,
    pub severity: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Only the notes: how old and how complete the data is.
    Freshness,
    /// The four main reports as one HTML file.
    Reports,
    Explain(String),
    Simulate(Simulation, Format),
    Check(Vec<Manifest>),
    Proposals(Wanted),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// For stderr.
    pub notes: Vec<String>,
    /// For stdout.
    pub text: String,
    /// Whether a simulation found a workload blocked or stranded.
    pub fails: bool,
    pub outcome: Option<Outcome>,
    pub proposals: Vec<Proposal>,
    pub prices: Option<Prices>,
}

impl About {
    pub fn cluster(name: Option<String>) -> Self {
        Self { cluster: name, ..Self::default() }
    }

    pub async fn select(&self, reader: &mut Reader<'_>, config: &Config) -> Result<Choice, request::Error> {
        let [team, namespace, severity, since, until] =
            [&self.team, &self.namespace, &self.severity, &self.since, &self.until].map(Option::as_deref);
        let period = (Filters { team, namespace, severity, since, until }, TimeDelta::days(request::USUAL_DAYS));
        let clusters = reader.clusters().await?;
        reader.select(&clusters, self.cluster.as_deref(), period, config, clock::now()).await
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] request::Error),
    #[error(transparent)]
    Page(#[from] web::Error),
    #[error("{0}")]
    Unanswerable(String),
    #[error("{0}")]
    Forbidden(String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Request(error.into())
    }
}

fn unanswerable(cause: impl ToString) -> Error {
    Error::Unanswerable(cause.to_string())
}

/// On a large cluster this takes seconds of CPU.
pub async fn answer(Request { about, question }: Request, app: &AppState, rights: &Rights) -> Result<Answer, Error> {
    let (mut db, config) = (app.store.read().await?, &*app.config);
    let mut reader = Reader::new(&mut db, rights);
    let choice = about.select(&mut reader, config).await?;
    let notes = freshness(&choice);
    let one = match (choice, &question) {
        (_, Question::Freshness) => return Ok(Answer { notes, ..Answer::default() }),
        (Choice::One(one), _) => *one,
        (Choice::All(_), Question::Reports) => {
            return Err(unanswerable("an .html file is about one cluster; choose it with --cluster"));
        }
        (Choice::All(_), _) => {
            return Err(unanswerable(format!("this is about one cluster, so `{ALL_CLUSTERS}` will not do")));
        }
    };
    // What the scan's own rules could not judge is beside the point where rules run anew.
    let of_scan = notes[..notes.len() - one.freshness.unjudged.len()].to_vec();
    let mut reader = reader.within(&one.cluster, &one.scope);
    match question {
        Question::Freshness | Question::Reports => {
            let text = web::standalone::render_for(rights, app, db, one.cluster, one.scope).await?;
            Ok(Answer { text, ..Answer::default() })
        }
        Question::Explain(typed) => {
            let stored =
                reader.newest_scan(&config.all_one_off_labels(), clock::now()).await?.ok_or_else(|| no_scan(&one))?;
            drop(db);
            Ok(Answer { notes: of_scan, text: explain(&stored, &typed, config)?, ..Answer::default() })
        }
        Question::Simulate(simulation, format) => {
            simulating::answer(&mut reader, &one, &simulation, format, config, of_scan).await
        }
        Question::Check(manifests) => {
            let (objects, stored) = checking::prepare(&mut reader, &one, manifests, config).await?;
            drop(db);
            let outcome = crate::check::run(objects, Some(stored), config, clock::now());
            Ok(Answer { notes: of_scan, outcome: Some(outcome), ..Answer::default() })
        }
        Question::Proposals(wanted) => {
            let (proposals, prices) = (reader.proposals(&wanted).await?, config.sizing.prices.clone());
            Ok(Answer { notes, proposals, prices, ..Answer::default() })
        }
    }
}

fn no_scan(member: &Member) -> Error {
    unanswerable(format!("cluster {} has no scan yet; run `podledger scan`", member.cluster.name))
}

fn explain(stored: &Stored, typed: &str, config: &Config) -> Result<String, Error> {
    let cluster = Cluster::new(&stored.snapshot);
    let target = Target::find_among(&cluster, typed, |id| stored.may_show(id)).map_err(unanswerable)?;
    Ok(placement::explain(&Placement::new(&cluster, &stored.past).with_settings(&config.placement), &target))
}

/// Of all clusters, it names those whose rows may be old or incomplete.
pub fn freshness(choice: &Choice) -> Vec<String> {
    let is_one = matches!(choice, Choice::One(_));
    let mut notes = Vec::from_iter((!is_one).then(|| format!("All clusters: {}.", choice.members().len())));
    for Member { cluster, freshness, .. } in
        choice.members().iter().filter(|member| is_one || !member.freshness.is_trusted())
    {
        let state = if !is_one && freshness.is_stale { " is stale" } else { "" };
        notes.push(format!("Cluster {}{state}. {}.", cluster.name, freshness.age));
        notes.extend(freshness.unseen.iter().chain(&freshness.unjudged).cloned());
    }
    notes
}
