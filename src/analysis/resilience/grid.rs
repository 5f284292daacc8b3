//! Drains and loses each node and each zone on its own.

use super::{
    doubts,
    run::Run,
    scenario::{Disruption, Scenario},
    simulator::Simulator,
};
use crate::model::resilience::{Grid, PlaceImpact, ZoneImpact};

/// Every scan plays the grid, so its searches share a bound that does not grow with the cluster.
const EFFORT_OF_ALL_PODS: usize = 50_000;

impl Simulator<'_, '_> {
    pub fn grid(&self) -> Grid {
        let most_effort = EFFORT_OF_ALL_PODS / self.engine.cluster.snapshot.pods.len().max(1);
        let of_place = |name: &str, nodes: &[usize]| {
            let [drain, outage] = [Disruption::Drain, Disruption::Outage].map(|disruption| {
                Run::within(self, &Scenario::new(&self.engine.nodes, disruption, nodes.to_vec()), most_effort).impact()
            });
            PlaceImpact { name: name.to_owned(), drain, outage }
        };
        let zones = self.zones.iter().map(|(zone, nodes)| {
            // No pod is in two zones.
            self.profiles.forget_those_with_claims();
            ZoneImpact {
                name: zone.unwrap_or_default().to_owned(),
                whole: zone.filter(|_| self.zones.len() > 1).map(|name| of_place(name, nodes)),
                nodes: nodes.iter().map(|&node| of_place(self.node_name(node), &[node])).collect(),
            }
        });
        Grid { zones: zones.collect(), is_complete: self.has_all_pods() && doubts::knows_budgets(self, "") }
    }
}
