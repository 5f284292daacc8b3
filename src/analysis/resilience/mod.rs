//! What a drain or an outage of some nodes would do, and which nodes can go for good.
//!
//! A [`Simulator`] indexes one scan. For a scenario it divides the displaced pods into cohorts, and plays
//! each on an overlay of the placement engine in every order that matters. An outcome is definite only
//! if all plays agree on it. Cohorts meet only in the room that they take, which `capacity` bounds.

pub(crate) mod budgets;
mod capacity;
mod cause;
mod choices;
mod clear_cases;
mod cohort;
mod doubts;
mod forecast;
mod grid;
mod hindrances;
pub(crate) mod loosening;
mod member;
mod packing;
mod play;
mod profile;
mod prospect;
mod remedies;
mod room;
mod run;
mod scenario;
mod search;
mod selection;
mod shrink;
mod simulator;
mod surge;

pub(crate) use self::{
    forecast::{Forecast, WorkloadForecast},
    run::Downtime,
    scenario::Disruption,
    selection::{Selection, SelectionError, zone_of},
    shrink::PoolPlan,
    simulator::Simulator,
};
