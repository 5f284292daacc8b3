//! Advice on requests and limits. docs/sizing.md explains the method.
//!
//! Hours of usage fold into a [`Window`], which gives a container's [`Usage`]. [`Sizing`] holds a
//! workload's values, usage and advice, and all that [`patch`] needs to say how to apply them.

mod advice;
pub mod explain;
pub mod fit;
pub mod formula;
mod hpa;
mod limit_range;
mod origin;
pub mod patch;
pub mod samples;
mod settings;
mod usage;
mod values;
mod workload;

pub use advice::{Advice, Basis, CUT_HOURS, Confidence, Evidence, OomKill};
pub use origin::{Injector, Manager, Source};
pub use settings::{Prices, Settings};
pub use usage::{DayUsage, LOOKBACK_DAYS, Usage, Window};
pub use values::Values;
pub use workload::{Action, ContainerSizing, Sizing};

#[cfg(test)]
pub(crate) mod testing;
