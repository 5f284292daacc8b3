//! What an OpenID provider publishes about itself, and the check of an ID token against that.

use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::claims::Claims;
use crate::{config::access::OidcSettings, push::http, secret::Secret};

/// The provider's discovery document.
#[derive(Deserialize)]
pub struct Metadata {
    issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub userinfo_endpoint: Option<Url>,
    jwks_uri: Url,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    id_token_signing_alg_values_supported: Vec<String>,
}

/// The error of a failed request quotes the provider's own explanation, if it gives one.
pub async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let response = request.header("accept", "application/json").send().await.map_err(|error| http::causes(&error))?;
    let status = response.status();
    if !status.is_success() {
        let refusal: Value = response.json().await.unwrap_or_default();
        let said = ["error", "error_description"].map(|field| refusal[field].as_str().unwrap_or_default());
        return Err(format!("the provider answered {status} {}", said.join(" ")).trim_end().to_owned());
    }
    response.json().await.map_err(|error| http::causes(&error))
}

impl Metadata {
    pub async fn fetch(client: &Client, issuer: &str) -> Result<Self, String> {
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let metadata: Self = answer(client.get(address)).await?;
        if metadata.issuer != issuer {
            return Err(format!("the provider calls itself `{}`, and not `{issuer}`", metadata.issuer));
        }
        Ok(metadata)
    }

    /// Leaves out the keys of types that are not known.
    pub async fn keys(&self, client: &Client) -> Result<Vec<Jwk>, String> {
        let set: Value = answer(client.get(self.jwks_uri.clone())).await?;
        let keys = set["keys"].as_array().ok_or("the provider lists no keys")?;
        Ok(keys.iter().filter(|key| key["use"] != "enc").filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }

    /// The claims of a token that the provider signed for this client and this sign-in, and that has not expired.
    pub fn verify(&self, token: &str, keys: &[Jwk], client: &Expected) -> Result<Claims, String> {
        let header = jsonwebtoken::decode_header(token).map_err(|error| error.to_string())?;
        let algorithm = format!("{:?}", header.alg);
        if !self.id_token_signing_alg_values_supported.contains(&algorithm) {
            return Err(format!("the provider does not list the algorithm {algorithm}"));
        }
        // A symmetric signature is made with the client's secret, and never with a key that anyone can read.
        let candidates: Vec<DecodingKey> = if header.alg.family() == AlgorithmFamily::Hmac {
            client
                .secret
                .and_then(|secret| DecodingKey::from_secret(secret.expose().as_bytes()).ok())
                .into_iter()
                .collect()
        } else {
            let named = keys.iter().filter(|key| header.kid.is_none() || key.common.key_id == header.kid);
            named.filter_map(|key| DecodingKey::from_jwk(key).ok()).collect()
        };
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.issuer]);
        // Some providers name further audiences beside this client. The nonce ties the token to this sign-in.
        validation.set_audience(&[&client.settings.client_id]);
        let mut problem = "the provider has no key for it".to_owned();
        for key in candidates.iter().filter(|key| key.family() == header.alg.family()) {
            match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(token) if token.claims["nonce"] == client.nonce => return Ok(Claims(token.claims)),
                Ok(_) => return Err("it belongs to another sign-in".to_owned()),
                Err(error) => problem = error.to_string(),
            }
        }
        Err(problem)
    }
}

/// Whom an ID token must be for.
pub struct Expected<'a> {
    pub settings: &'a OidcSettings,
    pub secret: Option<&'a Secret>,
    pub nonce: &'a str,
}

#[cfg(test)]
mod tests {
    use jsonwebtoken::{Algorithm, EncodingKey, Header};
    use serde_json::json;

    use super::*;

    const SECRET: &str = "a client secret that is long enough for any of these signatures to take";

    fn verified(change: Value, algorithm: Algorithm, signed_with: &str) -> Result<Claims, String> {
        let at = "https://id.example.com";
        let metadata = json!({"issuer": at, "authorization_endpoint": at, "token_endpoint": at, "jwks_uri": at,
            "id_token_signing_alg_values_supported": ["HS256"]});
        let mut claims = json!({"iss": at, "aud": ["us", "them"], "sub": "1", "exp": 9_999_999_999_u64, "nonce": "n"});
        change.as_object().unwrap().iter().for_each(|(name, value)| claims[name] = value.clone());
        let key = EncodingKey::from_secret(signed_with.as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&Header::new(algorithm), &claims, &key).unwrap();
        let settings = OidcSettings { client_id: "us".into(), ..OidcSettings::default() };
        let expected = Expected { settings: &settings, secret: Some(&Secret::new(SECRET)), nonce: "n" };
        Metadata::deserialize(metadata).unwrap().verify(&token, &[], &expected)
    }

    #[test]
    fn a_token_counts_only_if_all_of_it_is_right() {
        assert_eq!(verified(json!({}), Algorithm::HS256, SECRET).unwrap().subject(), Some("1"));
        let wrong = json!({"iss": "https://example.com", "aud": "them", "exp": 1, "nonce": "m"});
        for (name, value) in wrong.as_object().unwrap() {
            for value in [value, &Value::Null] {
                assert!(verified(json!({name: value}), Algorithm::HS256, SECRET).is_err(), "{name}: {value}");
            }
        }
        assert!(verified(json!({}), Algorithm::HS256, &SECRET.to_uppercase()).is_err());
        assert!(verified(json!({}), Algorithm::HS384, SECRET).is_err());
    }
}
