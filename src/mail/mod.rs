//! The weekly mail.
//!
//! An [`Issue`] turns a `report::digest` into [`Content`]. The [`Mailer`] decides when and to whom that
//! goes, and keeps its record in `store::digest`.

mod mailbox;
mod mailer;
mod message;
mod render;
mod schedule;
mod settings;
mod transport;
mod view;
mod wording;

pub use mailbox::Mailbox;
pub use mailer::{Mailer, Receipt};
pub use message::Content;
pub use render::{Error, Issue};
pub use schedule::{Schedule, Zone};
pub use settings::{SettingError, Settings};
pub use transport::{ProbeError, probe};
