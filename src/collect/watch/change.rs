//! One entry of a watch stream.

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Kind {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Debug, Deserialize)]
pub struct Change<'a> {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// What says which object a change carries. For [`Kind::Error`] that is a `Status`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub code: u16,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub resource_version: Option<String>,
}

impl<'a> Change<'a> {
    pub fn parse(json: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    pub fn object(&self) -> &'a [u8] {
        self.object.get().as_bytes()
    }
}

impl Head {
    pub fn of(object: &[u8]) -> Self {
        serde_json::from_slice(object).unwrap_or_default()
    }
}
