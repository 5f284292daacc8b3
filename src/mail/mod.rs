//! The weekly mail.

mod mailbox;
mod schedule;
mod settings;
mod transport;

pub use mailbox::Mailbox;
pub use schedule::{Schedule, Zone};
pub use settings::{SettingError, Settings};
pub use transport::{ProbeError, Transport, probe};
