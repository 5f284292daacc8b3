//! The `fix` section of the config file.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub helm: Vec<Mapping>,
}

/// Where a chart that cannot be rendered here takes the fields of one workload.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub namespace: String,
    /// Its name, or `Kind/name`.
    pub workload: String,
    pub container: Option<String>,
    /// A values file, or one with a single HelmRelease.
    pub file: PathBuf,
    /// From a field, such as `resources` or `tolerations`, to the dotted path of the value that fills it.
    pub values: BTreeMap<String, String>,
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        for (index, mapping) in self.helm.iter().enumerate() {
            if mapping.values.contains_key("resources") && mapping.container.is_none() {
                return Err(format!("helm[{index}].container: name the container whose `resources` these are"));
            }
            if mapping.values.is_empty() || mapping.values.values().flat_map(|path| path.split('.')).any(str::is_empty)
            {
                return Err(format!("helm[{index}].values: map fields to paths, as in `resources: server.resources`"));
            }
        }
        Ok(())
    }
}
