//! Someone who may triage, and the token that proves a form to be theirs.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use crate::secret::{self, Secret};

/// The server puts one into the extensions of a request that may write.
#[derive(Clone, Debug)]
pub(crate) struct Triager {
    /// `None` after the shared password.
    pub name: Option<String>,
    pub form_token: Secret,
}

impl Triager {
    /// `key` is a secret that no other site can know, such as the id of the session.
    pub fn new(name: Option<String>, key: &str) -> Self {
        let token = BASE64_URL_SAFE_NO_PAD.encode(secret::hash(&format!("form {name:?} {key}")));
        Self { name, form_token: Secret::new(&token) }
    }
}
