//! What the weekly mail says. An [`Issue`] loads a [`WeeklyMail`], and turns it into [`Content`].

mod attachment;
mod cluster;
mod parts;
mod render;
mod styles;
mod view;
mod weekly;
mod wording;

pub use attachment::FindingsFile;
pub use cluster::{Action, ClusterWeek, DownNow, LISTED, Sight, Week};
pub use render::{Attachment, Content, Error, Issue};
#[doc(hidden)]
pub use weekly::WeeklyMail as Digest;
pub use weekly::{QosShift, WeeklyMail, reported_clusters, teams};
pub(crate) use wording::clip;
