//! The rows that a [`super::Reader`] returns, so that its users need not know where they are stored.

pub(crate) use crate::store::triage::MarkRow;
pub use crate::store::{
    availability::DownRow,
    clusters::{ChoiceError, ClusterRow, choose as choose_cluster},
    findings::{Change, ChangeCounts, Counts, FindingRow, Period as FindingPeriod},
    listing::{Column, Kind, Listing, Row, Selection, Sort},
    nodes::NodeRow,
    qos::Share,
    revisions::Revision,
    scans::Pause,
    search::Hit,
    sql::Value,
    stability::{
        incidents::IncidentRow,
        queues::{NodeMemoryRow, PlaceRow},
        totals::IncidentsOf,
    },
    trends::Point,
    workloads::WorkloadRow,
};
