//! The reader, view models, links and output formats, shared by the web pages, the mail and the command line.

pub(crate) mod alerts;
mod choice;
pub mod filters;
pub mod format;
pub mod freshness;
mod html;
mod links;
pub mod mail;
pub(crate) mod monitoring;
mod params;
pub mod period;
pub mod placement;
pub(crate) mod proposals;
mod reader;
pub mod request;
pub(crate) mod resilience;
mod rights;
pub mod rows;
pub mod sizing;
pub mod stability;
pub mod tables;
pub(crate) mod timeline;
pub(crate) mod triage;
pub(crate) mod turn;
pub mod walls;

pub(crate) use choice::{ALL_CLUSTERS, Choice, Member};
pub use html::{Html, Link};
pub use links::Links;
#[doc(hidden)]
pub use mail as digest;
pub use params::Params;
pub use reader::{ClusterReader, Reader};
pub use rights::Rights;

use crate::store::listing::Listing;
pub use crate::store::{Error as StoreError, Scope, Store, Transaction};

/// Every table that `podledger report` and the API can give.
pub fn listings() -> impl Iterator<Item = &'static Listing> {
    let areas = [
        tables::findings::LISTINGS,
        tables::qos::LISTINGS,
        tables::inventory::LISTINGS,
        tables::stability::LISTINGS,
        tables::timeline::LISTINGS,
        tables::sizing::LISTINGS,
        tables::placement::LISTINGS,
        tables::mail::LISTINGS,
        tables::alerts::LISTINGS,
    ];
    areas.into_iter().flatten().copied()
}

pub fn listing(name: &str) -> Option<&'static Listing> {
    listings().find(|listing| listing.name == name)
}
