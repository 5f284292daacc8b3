//! Reading all clusters as one.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::TimeDelta;

use super::Reader;
use crate::{
    config::Config,
    model::{Time, WorkloadRef},
    report::{
        ALL_CLUSTERS, Choice, Member,
        format::{self, About, Format, Out},
        request::{self, Error, Filters},
        tables::{self, findings::OPEN, sizing::SIZING, stability::INCIDENTS},
    },
    store::{
        self,
        clusters::{self, ChoiceError, ClusterRow},
        findings,
        fleet::{self, Summary},
        listing::{Listing, Row, Selection},
        query::{self, Query},
        search,
        sql::Value,
        sums::Summed,
        workloads::WorkloadRow,
    },
};

impl Reader<'_> {
    /// Among these clusters: the one of this name, the only one, or all for [`ALL_CLUSTERS`].
    pub(crate) async fn select(
        &mut self,
        clusters: &[ClusterRow],
        name: Option<&str>,
        (filters, usual_length): (Filters<'_>, TimeDelta),
        config: &Config,
        now: Time,
    ) -> Result<Choice, Error> {
        if name == Some(ALL_CLUSTERS) && clusters.iter().all(|cluster| cluster.name != ALL_CLUSTERS) {
            let members = self.members(clusters, (filters, usual_length), config, now).await?;
            return if members.is_empty() {
                Err(self.why_none(clusters, filters).await?)
            } else {
                Ok(Choice::All(members))
            };
        }
        let cluster = clusters::choose(clusters, name)?;
        let scope = self.scope(cluster, filters, usual_length).await?;
        Ok(Choice::One(Box::new(Member::new(cluster, scope, config, now))))
    }

    /// Those of the clusters that have the team and the namespace of the filters.
    pub(crate) async fn members(
        &mut self,
        clusters: &[ClusterRow],
        (filters, usual_length): (Filters<'_>, TimeDelta),
        config: &Config,
        now: Time,
    ) -> Result<Vec<Member>, Error> {
        let Some(newest) = clusters.iter().max_by_key(|cluster| cluster.heard_at) else { return Ok(Vec::new()) };
        filters.applied_to(newest, usual_length)?;
        let having = self.clusters_having(clusters, filters).await?;
        let member = |cluster: &ClusterRow| {
            // The filters are sound, so this fails only if the cluster fell silent before the period began.
            let silent = |_| Filters { since: Some("0s"), ..filters }.applied_to(cluster, usual_length);
            Ok(Member::new(cluster, filters.applied_to(cluster, usual_length).or_else(silent)?, config, now))
        };
        clusters.iter().filter(|cluster| having.contains(&cluster.id)).map(member).collect()
    }

    /// The ids of those clusters that have the team and the namespace of the filters.
    pub(crate) async fn clusters_having(
        &mut self,
        clusters: &[ClusterRow],
        filters: Filters<'_>,
    ) -> store::Result<HashSet<i64>> {
        let mut reach = self.reach(clusters);
        for (column, name) in [("team", filters.team), ("namespace", filters.namespace)] {
            if let Some(name) = name {
                reach.clusters = search::clusters_with(self.db, &reach, column, name).await?;
            }
        }
        Ok(reach.clusters.into_iter().collect())
    }

    async fn why_none(&mut self, clusters: &[ClusterRow], filters: Filters<'_>) -> Result<Error, Error> {
        let reach = self.reach(clusters);
        for (column, name) in [("team", filters.team), ("namespace", filters.namespace)] {
            let Some(name) = name.filter(|_| !clusters.is_empty()) else { continue };
            let found = search::owners_in(self.db, &reach, column, "", usize::MAX).await?;
            let mut names: Vec<String> =
                found.into_iter().map(|(_, name)| name).filter(|name| !name.is_empty()).collect();
            names.dedup();
            request::known(column, name, &names)?;
        }
        Ok(match clusters {
            [] => ChoiceError::Empty.into(),
            _ => Error::Unknown("no cluster has both this team and this namespace".to_owned()),
        })
    }

    /// The teams and the namespaces of all these clusters. Sorted.
    pub(crate) async fn owners_everywhere(
        &mut self,
        clusters: &[ClusterRow],
    ) -> store::Result<(Vec<String>, Vec<String>)> {
        let reach = self.reach(clusters);
        let (teams, namespaces) = search::summed_owners(self.db, &reach).await?.into_iter().unzip();
        let named = |names: BTreeSet<String>| names.into_iter().filter(|name| !name.is_empty()).collect();
        Ok((named(teams), named(namespaces)))
    }

    /// Which of these clusters holds the finding. A key is never used in two.
    pub(crate) async fn cluster_of_finding<'c>(
        &mut self,
        clusters: &'c [ClusterRow],
        key: &str,
    ) -> store::Result<Option<&'c ClusterRow>> {
        let found = findings::by_key(self.db, key).await?.filter(|finding| self.rights.sees_team(&finding.team));
        let holds = |cluster: &&ClusterRow| found.as_ref().is_some_and(|finding| finding.cluster_id == cluster.id);
        Ok(clusters.iter().filter(|cluster| self.rights.sees_cluster(&cluster.name)).find(holds))
    }

    /// The workload of this name in each of these clusters that has it now, the worst off first, with the cluster's id.
    pub(crate) async fn namesakes(
        &mut self,
        clusters: &[ClusterRow],
        workload: &WorkloadRef,
    ) -> store::Result<Vec<(i64, WorkloadRow)>> {
        let reach = self.reach(clusters);
        search::namesakes(self.db, &reach, workload).await
    }

    /// The selected rows of all members, with the columns of [`tables::with_cluster`], and their number.
    pub(crate) async fn counted_rows(
        &mut self,
        members: &[Member],
        listing: &'static Listing,
        selection: &Selection,
    ) -> Result<(Vec<Row>, i64), Error> {
        let (mut scopes, mut selection_left) = (Vec::new(), selection.clone());
        for Member { cluster, scope, .. } in members {
            let (scope, rest) = self.within(cluster, scope).prepare(listing, selection).await?;
            scopes.push(scope);
            selection_left.facets.retain(|facet| rest.facets.contains(facet));
        }
        let counts = match summed(listing, &selection_left) {
            Some(summed) => fleet::summed_counts(self.db, summed, &scopes).await?,
            None if listing.name == INCIDENTS.name => {
                fleet::incident_counts(self.db, listing, &scopes, &selection_left).await?
            }
            None => fleet::counts(self.db, listing, &scopes, &selection_left).await?,
        };
        let holding = members.iter().zip(scopes.iter().zip(counts.iter().map(|count| *count as usize)));
        let (members, scopes): (Vec<_>, Vec<_>) = holding.filter(|(_, (_, count))| *count > 0).unzip();
        let page = fleet::page(self.db, listing, &scopes, &selection_left).await?;

        let (sort, mut read) = (selection.sort.filter(|sort| listing.column(sort.column).is_some()), HashMap::new());
        for (position, places) in page.places {
            let part = Selection { sort, offset: places.start, limit: Some(places.len()), ..selection_left.clone() };
            read.insert(position, listing.rows(self.db, scopes[position].0, &part).await?.into_iter());
        }
        let next_row = |position: usize| {
            let name = Value::from(&members[position].cluster.name);
            Some([name].into_iter().chain(read.get_mut(&position)?.next()?).collect())
        };
        Ok((page.clusters.into_iter().filter_map(next_row).collect(), counts.iter().sum()))
    }

    /// One for each member.
    pub(crate) async fn summaries(&mut self, members: &[Member]) -> store::Result<Vec<Summary>> {
        let scopes: Vec<_> = members.iter().map(|member| self.within(&member.cluster, &member.scope).scope).collect();
        fleet::summaries(self.db, &scopes).await
    }

    /// Writes the rows of the chosen clusters as they are read.
    pub(crate) async fn export(
        &mut self,
        choice: &Choice,
        listing: &'static Listing,
        selection: &Selection,
        format: Format,
        out: Out<'_>,
    ) -> Result<(), Error> {
        let members = match choice {
            Choice::One(one) => {
                return self.within(&one.cluster, &one.scope).export(listing, selection, format, out).await;
            }
            Choice::All(members) => members,
        };
        let (mut scopes, mut remaining) = (Vec::new(), selection.clone());
        for Member { cluster, scope, .. } in members {
            let (scope, rest) = self.within(cluster, scope).prepare(listing, selection).await?;
            scopes.push((cluster.name.as_str(), scope));
            remaining.facets.retain(|facet| rest.facets.contains(facet));
        }
        let (source, together) = (query::across(listing, &scopes, &remaining), unfiltered(selection));
        let query = Query { listing: tables::with_cluster(listing), source, selection: &together };
        format::write(self.db, &query, About::AllClusters(members), format, out).await?.map_err(Error::Output)
    }
}

/// The stored number that is that of the selected rows, if there is one.
fn summed(listing: &Listing, selection: &Selection) -> Option<Summed> {
    match &selection.facets[..] {
        _ if !selection.search.is_empty() => None,
        [] if listing.name == OPEN.name => Some(Summed::OpenFindings),
        [("lifetime", value)] if listing.name == SIZING.name && value == "long-running" => Some(Summed::Containers),
        _ => None,
    }
}

/// The order and the page alone.
fn unfiltered(selection: &Selection) -> Selection {
    Selection { facets: Vec::new(), search: String::new(), ..selection.clone() }
}
