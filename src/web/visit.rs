//! One request: its unchanging view of the database, its rights, its cluster and its filters.

use std::collections::HashSet;

use axum::extract::FromRequestParts;
use chrono::TimeDelta;
use http::request::Parts;

use super::{AppState, Error, Links, Params, Result, Triager, error::Asked};
use crate::{
    clock,
    model::{Time, text},
    report::{
        ALL_CLUSTERS, Choice, ClusterReader, Member, Reader, Rights, Scope, Transaction, freshness::Freshness,
        period::rfc3339, request::Filters, rows::ClusterRow,
    },
};

/// The period of a page, unless one is chosen.
pub(super) const USUAL_DAYS: i64 = 7;

pub struct Visit {
    /// Read it through [`Self::reader`], which obeys the rights.
    pub db: Transaction,
    pub rights: Rights,
    pub state: AppState,
    pub clusters: Vec<ClusterRow>,
    pub cluster: ClusterRow,
    /// A page about one team or namespace narrows it before it loads its tables.
    pub scope: Scope,
    pub links: Links,
    pub params: Params,
    /// Without the base path.
    pub path: String,
    /// The wall clock, for the age of the data alone.
    pub now: Time,
    /// The page goes into a file: it has no forms, and its tables no pages.
    pub is_standalone: bool,
    /// Set if all clusters were asked for. `cluster` is then only the first of them.
    pub(crate) fleet: Option<Vec<Member>>,
    /// The ids of the clusters that have the team and the namespace of the filters.
    pub(crate) in_scope: HashSet<i64>,
    /// Set if the request may write.
    pub(crate) triager: Option<Triager>,
}

impl FromRequestParts<AppState> for Rights {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Self::Rejection> {
        Ok(parts.extensions.get::<Self>().cloned().unwrap_or(Self::ALL))
    }
}

impl FromRequestParts<AppState> for Visit {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self> {
        let mut params = Params::parse(parts.uri.query());
        let Ok(rights) = Rights::from_request_parts(parts, state).await;
        let mut db = state.store.read().await?;
        let mut reader = Reader::new(&mut db, &rights);
        let (clusters, now) = (reader.clusters().await?, clock::now());
        if clusters.is_empty() && !rights.sees_all_teams() {
            return Err(Error::Forbidden("No scan has found anything of your teams yet.".to_owned()));
        }
        let name = params.get("cluster").or(clusters.first().map(|first| first.name.as_str())).map(str::to_owned);
        let choice = reader.select(&clusters, name.as_deref(), period(&params), &state.config, now).await;
        if let Some(asked) = parts.extensions.get::<Asked>().filter(|_| choice.is_err()) {
            asked.blame_scope(
                clusters.iter().any(|cluster| Some(&cluster.name) == name.as_ref())
                    || name.as_deref() == Some(ALL_CLUSTERS),
            );
        }
        let choice = choice?;
        let in_scope = reader.clusters_having(&clusters, filters(&params)).await?;
        if clusters.len() > 1 {
            params = params.with("cluster", name);
        }
        let Member { cluster, scope, .. } = choice.members()[0].clone();
        Ok(Self {
            db,
            rights,
            state: state.clone(),
            clusters,
            cluster,
            scope,
            links: Links::new(Some(&state.base_path), &params),
            params,
            path: parts.uri.path().to_owned(),
            now,
            is_standalone: false,
            fleet: if let Choice::All(members) = choice { Some(members) } else { None },
            in_scope,
            triager: parts.extensions.get().cloned(),
        })
    }
}

pub(super) fn filters(params: &Params) -> Filters<'_> {
    let [team, namespace, severity, since, until] =
        ["team", "namespace", "severity", "since", "until"].map(|name| params.get(name));
    Filters { team, namespace, severity, since, until }
}

/// The filters, with the length of the period that they leave open.
pub(super) fn period(params: &Params) -> (Filters<'_>, TimeDelta) {
    (filters(params), TimeDelta::days(USUAL_DAYS))
}

impl Visit {
    /// Reads the visit's cluster, under its filters and its rights.
    pub fn reader(&mut self) -> ClusterReader<'_> {
        ClusterReader::new(&mut self.db, &self.rights, &self.cluster, &self.scope)
    }

    pub fn freshness(&self) -> Freshness {
        Freshness::of(&self.cluster, self.state.config.stale_after(), self.now)
    }

    /// Whether the address leaves something out, so that an empty page is no all-clear.
    pub(super) fn is_filtered(&self) -> bool {
        ["team", "namespace", "severity", "until"].iter().any(|name| self.params.get(name).is_some())
    }

    /// Makes it a visit of this cluster, with as much of the scope as that has.
    pub(super) async fn move_to(&mut self, cluster: ClusterRow) -> Result<()> {
        let mut params = self.params.clone().with("cluster", Some(&cluster.name).filter(|_| self.clusters.len() > 1));
        let mut reader = Reader::new(&mut self.db, &self.rights);
        let (filters, length) = period(&params);
        self.scope = match reader.scope(&cluster, filters, length).await {
            Ok(scope) => scope,
            Err(_) => {
                params = params.only(|name| name == "cluster");
                reader.scope(&cluster, Filters::default(), length).await?
            }
        };
        self.links = Links::new(Some(&self.state.base_path), &params);
        (self.cluster, self.params, self.fleet) = (cluster, params, None);
        Ok(())
    }

    /// To follow a count: `in the last 7 days`, or the two ends of a period that does not end now.
    pub fn period_words(&self) -> String {
        let Scope { since, until, .. } = self.scope;
        match until == self.cluster.heard_at && !self.freshness().is_stale {
            true => format!("in the last {}", text::duration(until - since)),
            false => format!("from {} to {}", since.format("%Y-%m-%d %H:%M"), text::minute(until)),
        }
    }

    /// The scope as the API's parameters.
    pub(super) fn scope_params(&self) -> Params {
        let scope = &self.scope;
        let (since, until) = match self.params.get("around") {
            Some(_) => (rfc3339(scope.since), Some(rfc3339(scope.until))),
            None => {
                let since = self.params.get("since").map_or_else(|| format!("{USUAL_DAYS}d"), str::to_owned);
                (since, self.params.get("until").map(str::to_owned))
            }
        };
        Params::default()
            .with("cluster", Some(if self.fleet.is_some() { ALL_CLUSTERS } else { &self.cluster.name }))
            .with("team", scope.team.as_ref())
            .with("namespace", scope.namespace.as_ref())
            .with("severity", scope.severity.map(|severity| severity.to_string()))
            .with("since", Some(since))
            .with("until", until)
    }
}
