//! Signing in and out.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Form, Router,
    extract::{ConnectInfo, DefaultBodyLimit, Query, Request, State},
    middleware::{self, Next},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::get,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, HeaderName, StatusCode, header};
use serde::Deserialize;

use super::{
    gate::{CALLBACK, Gate, LOGIN, Login, SESSION_COOKIE, TOO_MANY, cookies, with_retry_after},
    host,
    identity::User,
    oidc::{self, Pending},
    page::{Offer, Page},
    password::Attempt,
};
use crate::{clock, model::text::printable};

const LOGOUT: &str = "/logout";
const TIME_TO_SIGN_IN: Duration = Duration::from_mins(10);
/// The page to return to travels in a cookie, which browsers drop beyond 4 kB.
const LONGEST_NEXT: usize = 2_000;

pub fn routes(gate: Arc<Gate>) -> Router {
    Router::new()
        .route(LOGIN, get(begin).post(submit_password))
        .route(CALLBACK, get(callback))
        .route(LOGOUT, get(confirm_sign_out).post(sign_out))
        .route_layer(middleware::from_fn(refuse_foreign_forms))
        .route_layer(DefaultBodyLimit::max(16 * 1024))
        .with_state(gate)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoginForm {
    next: String,
    password: String,
    /// `other` has the provider ask who is signing in.
    account: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderAnswer {
    state: String,
    code: Option<String>,
    error: String,
    error_description: String,
}

pub async fn refuse_foreign_forms(request: Request, next: Next) -> Response {
    let is_foreign = request.headers().get("sec-fetch-site").is_some_and(|site| site != "same-origin");
    if is_foreign && !request.method().is_safe() {
        return (StatusCode::FORBIDDEN, "This form was sent from another site.\n").into_response();
    }
    next.run(request).await
}

async fn begin(State(gate): State<Arc<Gate>>, headers: HeaderMap, Query(form): Query<LoginForm>) -> Response {
    let next = own_page(&form.next);
    match &gate.login {
        None | Some(Login::Proxy(_)) => gate.redirect(next).into_response(),
        Some(Login::Password(_)) => gate.page(StatusCode::OK, "Sign in", None, Offer::Password { next }),
        Some(Login::Oidc(provider)) => match provider.begin(next.to_owned(), form.account == "other").await {
            Ok((url, pending)) => {
                let value = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&pending).unwrap_or_default());
                let cookie = gate.cookie(&headers, &pending_cookie(&pending.state), &value, TIME_TO_SIGN_IN);
                ([cookie], Redirect::to(url.as_str())).into_response()
            }
            Err(error) => gate.oidc_failure(&error),
        },
    }
}

async fn submit_password(
    State(gate): State<Arc<Gate>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Form(form): Form<LoginForm>,
) -> Response {
    let Some(Login::Password(password)) = &gate.login else { return StatusCode::METHOD_NOT_ALLOWED.into_response() };
    let next = own_page(&form.next);
    let again = |status, problem| gate.page(status, "Sign in", Some(problem), Offer::Password { next });
    match password.attempt(&form.password, peer.ip(), Instant::now()) {
        Attempt::Right => gate.sign_in(&headers, User::default(), next).await,
        Attempt::Wrong => again(StatusCode::UNAUTHORIZED, "That password is wrong."),
        Attempt::TooMany => with_retry_after(again(StatusCode::TOO_MANY_REQUESTS, TOO_MANY)),
    }
}

async fn callback(State(gate): State<Arc<Gate>>, headers: HeaderMap, Query(answer): Query<ProviderAnswer>) -> Response {
    let Some(Login::Oidc(provider)) = &gate.login else { return StatusCode::NOT_FOUND.into_response() };
    let name = pending_cookie(&answer.state);
    let read = |value: String| serde_json::from_slice::<Pending>(&BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok();
    let Some(pending) = cookies(&headers, &name).filter_map(read).find(|pending| pending.state == answer.state) else {
        let problem = "This sign-in has expired, or began in another browser.";
        return gate.page(StatusCode::BAD_REQUEST, "Not signed in", Some(problem), Offer::SignIn);
    };
    let next = own_page(&pending.next).to_owned();
    let outcome = match answer.code {
        Some(code) => provider.finish(code, pending).await,
        None => {
            let said = format!("The provider answered: {} {}", answer.error, answer.error_description);
            Err(oidc::Error::NotAllowed(said))
        }
    };
    let response = match outcome {
        Ok(user) => {
            tracing::info!(user = %printable(user.name.as_deref().unwrap_or_default()), "signed in");
            gate.sign_in(&headers, user, &next).await
        }
        Err(error) => gate.oidc_failure(&error),
    };
    (AppendHeaders([gate.cookie(&headers, &name, "", Duration::ZERO)]), response).into_response()
}

async fn confirm_sign_out(State(gate): State<Arc<Gate>>) -> Response {
    gate.page(StatusCode::OK, "Sign out?", None, Offer::SignOut)
}

/// Ends on a page of its own: the report would lead to the provider, which would sign the user in again.
async fn sign_out(State(gate): State<Arc<Gate>>, headers: HeaderMap) -> Response {
    for id in cookies(&headers, SESSION_COOKIE).collect::<Vec<_>>() {
        gate.sessions.end(&id).await;
    }
    let cookie = gate.cookie(&headers, SESSION_COOKIE, "", Duration::ZERO);
    let offer = if matches!(gate.login, Some(Login::Oidc(_))) { Offer::SignInOrChooseAccount } else { Offer::SignIn };
    // Chromium keeps pages for Back in spite of `no-store`.
    let forget = (HeaderName::from_static("clear-site-data"), r#""cache""#.to_owned());
    ([cookie, forget], gate.page(StatusCode::OK, "Signed out", None, offer)).into_response()
}

/// One cookie per attempt, so that several tabs can sign in at once.
fn pending_cookie(state: &str) -> String {
    format!("podledger_login_{state}")
}

/// `next` if it is a path on this site. Browsers read `//host` and `/\host` as other sites.
fn own_page(next: &str) -> &str {
    let is_path = next.starts_with('/') && !next.starts_with("//") && !next.starts_with("/\\");
    if is_path && next.len() <= LONGEST_NEXT && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" }
}

impl Gate {
    fn page(&self, status: StatusCode, title: &str, problem: Option<&str>, offer: Offer<'_>) -> Response {
        Page { base: self.site.base.as_str(), title, problem, offer }.respond(status)
    }

    fn redirect(&self, path: &str) -> Redirect {
        Redirect::to(&self.site.base.join(path))
    }

    async fn sign_in(&self, headers: &HeaderMap, user: User, next: &str) -> Response {
        let id = self.sessions.start(user, clock::now()).await;
        let lifetime = self.sessions.lifetime.to_std().unwrap_or_default();
        ([self.cookie(headers, SESSION_COOKIE, &id, lifetime)], self.redirect(next)).into_response()
    }

    fn oidc_failure(&self, error: &oidc::Error) -> Response {
        tracing::warn!(error = %printable(&error.to_string()), "OpenID sign-in failed");
        let (status, problem) = match error {
            oidc::Error::NotAllowed(why) => (StatusCode::FORBIDDEN, why.clone()),
            // The cause may name internal hosts, and this page is open to all.
            oidc::Error::Provider { step, .. } => {
                (StatusCode::BAD_GATEWAY, format!("OpenID Connect failed at {step}. The server's log has the cause."))
            }
        };
        self.page(status, "Not signed in", Some(&problem), Offer::SignInOrChooseAccount)
    }

    fn cookie(&self, headers: &HeaderMap, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
        // Judged for each request, so that a port-forward over plain HTTP works beside an Ingress with TLS.
        let is_public = host::requested(headers).is_some_and(|host| self.site.is_public_host(&host));
        let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
            || (is_public && self.site.public_url.as_ref().is_some_and(|url| url.scheme() == "https"));
        let base = self.site.base.as_str();
        let cookie = Cookie::build((name, value))
            .path(if base.is_empty() { "/" } else { base })
            .max_age(lifetime.try_into().unwrap_or_default())
            .same_site(SameSite::Lax)
            .http_only(true)
            .secure(is_https);
        (header::SET_COOKIE, cookie.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_login_returns_only_to_this_site() {
        assert_eq!(own_page("/findings?team=a%20b"), "/findings?team=a%20b");
        for next in ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "/a\r\nb: c"] {
            assert_eq!(own_page(next), "/", "{next:?}");
        }
    }
}
