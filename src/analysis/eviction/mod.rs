//! The order in which a kubelet would evict its pods.

/// This module's section of the config file.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

impl Settings {
    /// Names the first key whose value cannot be used.
    pub fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}
