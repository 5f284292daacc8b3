//! The rows of any listing, in one cluster.

use super::ClusterReader;
use crate::{
    model::{WorkloadRef, incident::Cause},
    report::{
        format::{self, About, Format, Out},
        request::Error,
        tables::{
            stability::{EVICTION_ORDER, INCIDENTS, ROUTINE_MOVES},
            timeline::TIMELINE,
        },
    },
    store::{
        Scope,
        listing::{Listing, Row, Selection},
        stability::{
            queue_search,
            sums::{self, Located},
            totals::IncidentsOf,
        },
    },
};

/// The listings whose rows belong to no team, and tell of all.
const OF_ALL_TEAMS: [&str; 3] = ["idle-suppressions", "node-memory", "scans"];
/// Its rows belong to a team, but it knows only the team that was asked for.
const BY_CHOSEN_TEAM: &str = "deliveries";

impl ClusterReader<'_> {
    /// Whether the rights allow this listing at all. Most are merely cut down to the visible teams.
    pub fn may_list(&self, listing: &Listing) -> bool {
        let is_team_visible = self.scope.team.as_ref().is_some_and(|team| self.scope.may_see(team));
        self.sees_all_teams()
            || !OF_ALL_TEAMS.contains(&listing.name) && (listing.name != BY_CHOSEN_TEAM || is_team_visible)
    }

    /// The number of rows selected, whatever the limit and offset.
    pub async fn count(&mut self, listing: &Listing, selection: &Selection) -> Result<i64, Error> {
        let (scope, selection) = self.prepare(listing, selection).await?;
        match self.locate(listing, &selection).await? {
            Some(located) => Ok(located.total),
            None => Ok(listing.count(self.db, &scope, &selection).await?),
        }
    }

    pub async fn rows(&mut self, listing: &Listing, selection: &Selection) -> Result<Vec<Row>, Error> {
        let (scope, selection) = self.prepare(listing, selection).await?;
        Ok(listing.rows(self.db, &scope, &selection).await?)
    }

    /// The rows and their [`Self::count`].
    pub async fn counted_rows(&mut self, listing: &Listing, selection: &Selection) -> Result<(Vec<Row>, i64), Error> {
        let (scope, selection) = self.prepare(listing, selection).await?;
        match self.locate(listing, &selection).await? {
            Some(located) => Ok((located.rows(self.db, listing, &scope, &selection).await?, located.total)),
            None => Ok(listing.counted_rows(self.db, &scope, &selection).await?),
        }
    }

    /// Writes the rows as they are read.
    pub(crate) async fn export(
        &mut self,
        listing: &Listing,
        selection: &Selection,
        format: Format,
        out: Out<'_>,
    ) -> Result<(), Error> {
        let (scope, selection) = self.prepare(listing, selection).await?;
        let (query, about) = (listing.query(&scope, &selection), About::Cluster(self.cluster, &scope));
        format::write(self.db, &query, about, format, out).await?.map_err(Error::Output)
    }

    /// Checks the rights, and works out what a listing needs beforehand, such as the rows of the timeline.
    pub(super) async fn prepare(
        &mut self,
        listing: &Listing,
        selection: &Selection,
    ) -> Result<(Scope, Selection), Error> {
        if !self.may_list(listing) {
            return Err(Error::Withheld(listing.name));
        }
        let (mut scope, mut selection) = (self.scope.clone(), selection.clone());
        if listing.name == TIMELINE.name && scope.computed_rows.is_none() {
            // One workload or node has a timeline of its own, in which it is not folded into the bursts of others.
            let asked =
                |name| selection.facets.iter().find(|(column, _)| *column == name).map(|(_, value)| value.clone());
            let (node, named) = (asked("node"), scope.namespace.clone().zip(asked("kind")).zip(asked("name")));
            let workload = match named {
                Some(((namespace, kind), name)) => self.workload(&WorkloadRef { namespace, kind, name }).await?,
                None => None,
            };
            let (of, met): (_, &[&str]) = match (&workload, &node) {
                (Some(workload), _) => (IncidentsOf::Workload(workload.id), &["kind", "name"]),
                (None, Some(node)) => (IncidentsOf::Node(node), &["node"]),
                (None, None) => (IncidentsOf::All, &[]),
            };
            scope.computed_rows = Some(self.timeline(of).await?.rows()?);
            selection.facets.retain(|(column, _)| !met.contains(column));
        }
        if listing.name == EVICTION_ORDER.name {
            scope.computed_rows =
                queue_search::nodes(self.db, scope.cluster_id, &selection.search).await?.map(Into::into);
        }
        Ok((scope, selection))
    }

    /// Counts a listing of incidents by their stored sums, where it can.
    async fn locate(&mut self, listing: &Listing, selection: &Selection) -> Result<Option<Located>, Error> {
        let mut selection = selection.clone();
        if listing.name == ROUTINE_MOVES.name {
            selection.facets.push(("cause", Cause::EvictedApi.id().to_owned()));
        } else if listing.name != INCIDENTS.name {
            return Ok(None);
        }
        Ok(sums::locate(self.db, listing, &self.scope, &selection).await?)
    }
}
