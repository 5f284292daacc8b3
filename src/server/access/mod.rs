//! Who may read, and who may triage. A [`Gate`] stands before everything that is not a health check, the login or a push.

mod claims;
mod discovery;
mod gate;
mod host;
mod identity;
mod login;
mod oidc;
mod page;
mod password;
mod proxy;
mod sessions;

pub use gate::{Credentials, Gate, Site, check_host, guard_metrics, guard_report};
pub(super) use login::refuse_foreign_forms;
pub use login::routes as login_routes;
pub use oidc::probe as probe_provider;

pub use crate::config::access::{Grant, Mode, OidcSettings, ProxySettings, Settings, SettingsError, TokenSettings};
