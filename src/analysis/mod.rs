//! What Kubernetes would conclude from a snapshot. No I/O, no clock.

pub(crate) mod addons;
pub(crate) mod admission;
pub(crate) mod availability;
pub mod cluster;
pub(crate) mod compaction;
pub mod defaults;
pub mod fix;
pub(crate) mod maps;
pub mod ownership;
pub mod placement;
pub mod qos;
pub mod requests;
pub(crate) mod resilience;
pub mod sizing;
pub mod stability;
pub mod teams;
mod usage_index;

#[doc(hidden)]
pub use placement as scheduling;
#[doc(hidden)]
pub use stability::{eviction, incidents};
