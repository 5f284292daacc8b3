//! OpenID Connect: the authorization code flow with PKCE, and who is let in after it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::Client;
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{
    claims::Claims,
    discovery::{self, Expected, Metadata},
    identity::{self, User},
};
use crate::{
    config::access::{Grant, OidcSettings, Settings, SettingsError},
    push::http,
    secret::{self, Secret},
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// Anyone can open the login, so that must not cost the provider a request each time.
const DISCOVERY_LIFETIME: Duration = Duration::from_secs(300);

pub struct Provider {
    settings: OidcSettings,
    grants: Vec<Grant>,
    issuer: Url,
    client_secret: Option<Secret>,
    callback: Url,
    http: Client,
    /// Filled by the first login, so that the server starts and takes pushes while the provider is down.
    discovered: Mutex<Option<(Instant, Arc<Metadata>)>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

/// What ties the provider's answer to the browser that asked. That browser keeps it in a cookie.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub state: String,
    nonce: String,
    verifier: String,
    /// The page to return to.
    pub next: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{step} failed: {cause}")]
    Provider { step: &'static str, cause: String },
    #[error("{0}")]
    NotAllowed(String),
}

fn failed(step: &'static str) -> impl FnOnce(String) -> Error {
    move |cause| Error::Provider { step, cause }
}

impl Provider {
    pub fn new(access: &Settings, client_secret: Option<Secret>, callback: Url) -> Result<Self, SettingsError> {
        let (settings, grants) = (access.oidc_admitting_mapped_groups(), access.rights.clone());
        let (issuer, http) = (settings.check()?, http::client(settings.ca_file.as_deref(), TIMEOUT)?);
        Ok(Self { settings, grants, issuer, client_secret, callback, http, discovered: Mutex::default() })
    }

    /// Where to send the browser, and what it must bring back.
    pub async fn begin(&self, next: String, choose_account: bool) -> Result<(Url, Pending), Error> {
        let mut url = self.metadata().await?.authorization_endpoint.clone();
        let pending = Pending { state: secret::random(), nonce: secret::random(), verifier: secret::random(), next };
        let scopes = self.settings.scopes.iter().filter(|scope| *scope != "openid");
        let scopes = scopes.fold("openid".to_owned(), |all, scope| format!("{all} {scope}"));
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", self.callback.as_str()),
            ("scope", &scopes),
            ("state", &pending.state),
            ("nonce", &pending.nonce),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(secret::hash(&pending.verifier))),
            ("code_challenge_method", "S256"),
        ]);
        if choose_account {
            // Every provider must know `login`, but Google does not. It and Entra ID have a list of accounts.
            let has_list = matches!(self.issuer.host_str(), Some("accounts.google.com" | "login.microsoftonline.com"));
            url.query_pairs_mut().append_pair("prompt", if has_list { "select_account" } else { "login" });
        }
        Ok((url, pending))
    }

    /// Redeems the code, and returns a user who may read the report.
    pub async fn finish(&self, code: String, pending: Pending) -> Result<User, Error> {
        let metadata = self.metadata().await?;
        let tokens = self.redeem(&metadata, &code, &pending).await.map_err(failed("redeeming the code"))?;
        // Fresh keys, as the provider may just have rotated them.
        let keys = metadata.keys(&self.http).await.map_err(failed("discovery"))?;
        let expected =
            Expected { settings: &self.settings, secret: self.client_secret.as_ref(), nonce: &pending.nonce };
        let mut claims =
            metadata.verify(&tokens.id_token, &keys, &expected).map_err(failed("verifying the ID token"))?;

        // In the code flow, a provider may leave e-mail and groups to its userinfo endpoint.
        let lacks_groups = !self.grants.is_empty() && claims.groups(&self.settings.groups_claim).is_empty();
        let is_incomplete = lacks_groups || claims.0["email"].is_null() || self.admit(&claims).is_err();
        if let Some(url) = metadata.userinfo_endpoint.clone().filter(|_| is_incomplete) {
            match discovery::answer::<Claims>(self.http.get(url).bearer_auth(&tokens.access_token)).await {
                Ok(info) if info.subject() == claims.subject() => claims = claims.completed_by(info),
                Ok(_) => tracing::warn!("the OpenID provider's userinfo is about another user"),
                Err(error) => tracing::warn!(error, "cannot read the OpenID userinfo"),
            }
        }
        self.admit(&claims).map_err(Error::NotAllowed)
    }

    /// Keeps only the groups that give rights, as some users have hundreds.
    fn admit(&self, claims: &Claims) -> Result<User, String> {
        let mut groups = claims.groups(&self.settings.groups_claim);
        groups.retain(|group| self.grants.iter().flat_map(|grant| &grant.groups).any(|mapped| mapped == group));
        let user =
            User { name: Some(claims.admit(&self.settings)?), groups: groups.into_iter().map(Into::into).collect() };
        identity::rights_of(&user, &self.grants).map(|_| user)
    }

    async fn redeem(&self, metadata: &Metadata, code: &str, pending: &Pending) -> Result<Tokens, String> {
        let mut request = self.http.post(metadata.token_endpoint.clone());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &pending.verifier),
            ("redirect_uri", self.callback.as_str()),
        ];
        let methods = metadata.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        let (id, secret) = (self.settings.client_id.as_str(), self.client_secret.as_ref().map(Secret::expose));
        match secret {
            Some(secret) if takes_basic => {
                // RFC 6749 has both encoded as in a form.
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(id), Some(encoded(secret)));
            }
            _ => form.extend([("client_id", id)].into_iter().chain(secret.map(|secret| ("client_secret", secret)))),
        }
        discovery::answer(request.form(&form)).await
    }

    async fn metadata(&self) -> Result<Arc<Metadata>, Error> {
        if let Some((since, metadata)) = &*self.discovered.lock().await
            && since.elapsed() < DISCOVERY_LIFETIME
        {
            return Ok(metadata.clone());
        }
        let metadata = Arc::new(Metadata::fetch(&self.http, &self.settings.issuer).await.map_err(failed("discovery"))?);
        *self.discovered.lock().await = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }
}

/// Reads the provider's discovery document and keys, as a sign-in would.
pub async fn probe(settings: &OidcSettings) -> Result<(), String> {
    settings.check().map_err(|error| http::causes(&error))?;
    let client = http::client(settings.ca_file.as_deref(), TIMEOUT).map_err(|error| http::causes(&error))?;
    Metadata::fetch(&client, &settings.issuer).await?.keys(&client).await.map(drop)
}
