//! The check of each request: a token, a session, the password or a proxy's headers.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::TimeDelta;
use cookie::Cookie;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use url::Url;

use super::{
    host,
    identity::{self, Pass, Token, User},
    oidc,
    page::{Offer, Page},
    password::{self, Attempt, Password},
    proxy::Proxy,
    sessions::Sessions,
};
use crate::{
    clock,
    config::access::{Grant, Mode, OidcSettings, Settings, SettingsError, invalid},
    push::{
        self,
        http::{credential, is_loopback},
    },
    report::Rights,
    secret::{self, Secret},
    server::base_path::BasePath,
    store::{self, Store},
    web::Triager,
};

pub(super) const LOGIN: &str = "/login";
pub(super) const CALLBACK: &str = "/login/callback";
pub(super) const SESSION_COOKIE: &str = "podledger_session";
const SHORTEST_PASSWORD: usize = 8;

/// What the command line and the environment add to the [`Settings`].
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// Overrides `access.mode`.
    pub mode: Option<Mode>,
    pub password: Option<Secret>,
    pub oidc_client_secret: Option<Secret>,
    /// Lets a script read all that a user can.
    pub read_token: Option<Secret>,
    /// Opens `/metrics` alone.
    pub metrics_token: Option<Secret>,
}

/// Where the server can be reached.
#[derive(Clone, Debug)]
pub struct Site {
    pub listen: SocketAddr,
    pub base: BasePath,
    pub public_url: Option<Url>,
}

pub struct Gate {
    pub(super) site: Site,
    pub(super) login: Option<Login>,
    pub(super) sessions: Sessions,
    read_token: Option<Secret>,
    metrics_token: Option<Secret>,
    tokens: Vec<Token>,
    grants: Vec<Grant>,
    /// Goes into the form tokens of those who have no session.
    form_key: String,
    /// The data is made up, so anyone may triage it.
    is_sample: bool,
}

pub(super) enum Login {
    Password(Password),
    Oidc(Box<oidc::Provider>),
    Proxy(Proxy),
}

impl Site {
    pub fn is_loopback(&self) -> bool {
        self.listen.ip().to_canonical().is_loopback()
    }

    pub(super) fn is_public_host(&self, host: &str) -> bool {
        self.public_url.as_ref().and_then(Url::host_str) == Some(host)
    }
}

impl Gate {
    pub fn new(settings: &Settings, credentials: Credentials, site: Site) -> Result<Self, SettingsError> {
        let Credentials { mode, password, oidc_client_secret, read_token, metrics_token } = credentials;
        for (secret, name, least) in [
            (&password, "the password", SHORTEST_PASSWORD),
            (&read_token, "the read token", push::SHORTEST_TOKEN),
            (&metrics_token, "the metrics token", push::SHORTEST_TOKEN),
        ] {
            if secret.as_ref().is_some_and(|secret| secret.expose().chars().count() < least) {
                return Err(SettingsError::TooShort { name, least });
            }
        }
        let terms = {
            let OidcSettings { issuer, client_id, allowed_groups, allowed_domains, groups_claim, .. } = &settings.oidc;
            let (mode, password) =
                (mode.or(settings.mode).map(|mode| mode.to_string()), password.as_ref().map(Secret::expose));
            // A session keeps only the groups that were mapped when it began.
            let mapped: Vec<_> = settings.rights.iter().flat_map(|grant| &grant.groups).collect();
            serde_json::json!([
                mode,
                password,
                issuer,
                client_id,
                allowed_groups,
                allowed_domains,
                groups_claim,
                mapped
            ])
            .to_string()
        };
        // Whoever sets up a login expects it to apply, also without naming the mode.
        let implied = (!settings.oidc.issuer.is_empty()).then_some(Mode::Oidc);
        let implied = implied.or((!settings.proxy.from.is_empty()).then_some(Mode::Proxy));
        let login = match mode.or(settings.mode).or(implied).or(password.as_ref().map(|_| Mode::Password)) {
            None if !site.is_loopback() => return Err(SettingsError::NoMode(site.listen)),
            None | Some(Mode::None) => None,
            Some(Mode::Password) => Some(Login::Password(Password::new(password.ok_or(SettingsError::NoPassword)?))),
            Some(Mode::Oidc) => {
                let mut callback = site.public_url.clone().ok_or(SettingsError::Missing("public_url"))?;
                callback.set_path(&site.base.join(CALLBACK));
                Some(Login::Oidc(Box::new(oidc::Provider::new(settings, oidc_client_secret, callback)?)))
            }
            Some(Mode::Proxy) => Some(Login::Proxy(Proxy::new(&settings.proxy)?)),
        };
        if !settings.rights.is_empty() && !matches!(login, Some(Login::Oidc(_) | Login::Proxy(_))) {
            return Err(invalid("rights", "only the modes oidc and proxy know a user's groups"));
        }
        let tokens = Token::load_all(&settings.tokens, &read_token.iter().chain(&metrics_token).collect::<Vec<_>>())?;
        let sessions = Sessions::new(TimeDelta::hours(settings.session_hours.get().into()), &terms);
        let (grants, form_key) = (settings.rights.clone(), secret::random());
        Ok(Self { site, login, sessions, read_token, metrics_token, tokens, grants, form_key, is_sample: false })
    }

    pub(crate) fn for_sample(self) -> Self {
        Self { is_sample: true, ..self }
    }

    pub(crate) async fn keep_sessions_in(&self, store: &Store) -> store::Result<()> {
        self.sessions.keep_in(store).await
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn mode(&self) -> Mode {
        match self.login {
            Some(Login::Password(_)) => Mode::Password,
            Some(Login::Oidc(_)) => Mode::Oidc,
            Some(Login::Proxy(_)) => Mode::Proxy,
            None => Mode::None,
        }
    }

    fn admit(&self, request: &Request, peer: SocketAddr) -> Result<Pass, Box<Response>> {
        let headers = request.headers();
        if let Some(token) = self.tokens.iter().find(|token| bears(headers, Some(&token.secret))) {
            let triager = token.may_triage.then(|| Triager::new(Some(token.name.clone()), token.secret.expose()));
            return Ok(Pass { rights: token.rights.clone(), triager });
        }
        if bears(headers, self.read_token.as_ref()) {
            return Ok(Pass::READ_ALL);
        }
        let Some(login) = &self.login else {
            let triager =
                self.is_sample.then(|| Triager::new(Some("a visitor of the demo".to_owned()), &self.form_key));
            return Ok(Pass { triager, ..Pass::READ_ALL });
        };
        let refused = |status: StatusCode, why: String| Box::new((status, why + "\n").into_response());
        let pass = |user: User, key: &str| {
            let rights = identity::rights_of(&user, &self.grants).map_err(|why| refused(StatusCode::FORBIDDEN, why))?;
            Ok(Pass { rights, triager: Some(Triager::new(user.name, key)) })
        };
        let of_session = |id: String| Some((self.sessions.user(&id, clock::now())?, id));
        match (login, cookies(headers, SESSION_COOKIE).find_map(of_session), basic_password(headers)) {
            (Login::Proxy(proxy), ..) => pass(
                proxy.user(headers, peer.ip()).map_err(|why| refused(StatusCode::UNAUTHORIZED, why))?,
                &self.form_key,
            ),
            (_, Some((user, id)), _) => pass(user, &id),
            (Login::Password(password), _, Some(offered)) => {
                match password.attempt(&offered, peer.ip(), Instant::now()) {
                    Attempt::Right => pass(User::default(), &self.form_key),
                    Attempt::TooMany => Err(Box::new(with_retry_after((StatusCode::TOO_MANY_REQUESTS, TOO_MANY)))),
                    Attempt::Wrong => Err(Box::new(self.ask_to_sign_in(login, request))),
                }
            }
            _ => Err(Box::new(self.ask_to_sign_in(login, request))),
        }
    }

    fn ask_to_sign_in(&self, login: &Login, request: &Request) -> Response {
        let headers = request.headers();
        let accept = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
        if accept.is_some_and(|accept| accept.contains("text/html")) {
            let here = request.uri().path_and_query().map_or("/", |here| here.as_str());
            let next: String = form_urlencoded::byte_serialize(here.as_bytes()).collect();
            let target = self.site.base.join(&format!("{LOGIN}?next={next}"));
            // The content policy of the page that sent a form forbids redirects to another site, such as the
            // provider. A page in between ends that form's navigation.
            if matches!(login, Login::Oidc(_)) && headers.contains_key(header::REFERER) {
                let page = Page {
                    base: self.site.base.as_str(),
                    title: "Signing in",
                    problem: None,
                    offer: Offer::Continue { target: &target },
                };
                return page.respond(StatusCode::UNAUTHORIZED);
            }
            return Redirect::to(&target).into_response();
        }
        let advice = match login {
            Login::Password(_) => "Sign in, or send the password by basic authentication, or the read token.\n",
            Login::Oidc(_) | Login::Proxy(_) => "Sign in, or send the read token as a bearer token.\n",
        };
        // Not Basic, which would make a browser open its own password box over the login page.
        (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response()
    }
}

pub(super) const TOO_MANY: &str = "Too many wrong passwords. Try again in a minute.";

pub(super) fn with_retry_after(response: impl IntoResponse) -> Response {
    ([(header::RETRY_AFTER, password::WINDOW.as_secs())], response).into_response()
}

/// On loopback, refuses requests that were meant for another name.
pub async fn check_host(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let is_ours = |host: String| is_loopback(&host) || gate.site.is_public_host(&host);
    if gate.site.is_loopback() && !host::requested(request.headers()).is_some_and(is_ours) {
        let advice = "This server answers only to localhost. Behind a proxy, set public_url in the config file.\n";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    next.run(request).await
}

pub async fn guard_report(
    State(gate): State<Arc<Gate>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let Pass { rights, triager } = match gate.admit(&request, peer) {
        Ok(pass) => pass,
        Err(refusal) => return *refusal,
    };
    request.extensions_mut().insert(rights);
    if let Some(triager) = triager {
        request.extensions_mut().insert(triager);
    }
    let is_asset = request.uri().path().starts_with("/assets/");
    let mut response = next.run(request).await;
    if gate.login.is_some() && !is_asset {
        // Else Back would show the report again after signing out.
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    response
}

pub async fn guard_metrics(
    State(gate): State<Arc<Gate>>,
    peer: ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    if bears(request.headers(), gate.metrics_token.as_ref()) {
        return next.run(request).await;
    }
    match gate.admit(&request, peer.0) {
        Ok(pass) if pass.rights == Rights::ALL => next.run(request).await,
        Ok(_) => (StatusCode::FORBIDDEN, "The metrics tell of all teams. Send the metrics token.\n").into_response(),
        Err(refusal) => *refusal,
    }
}

fn bears(headers: &HeaderMap, token: Option<&Secret>) -> bool {
    token.zip(credential(headers, "Bearer")).is_some_and(|(token, offered)| token.matches(offered))
}

/// The user name is ignored: there is one password for all.
fn basic_password(headers: &HeaderMap) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(credential(headers, "Basic")?).ok()?).ok()?;
    pair.split_once(':').map(|(_, password)| password.to_owned())
}

/// The values of all cookies of this name; a browser may hold several, for different paths.
pub(super) fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = String> + 'a {
    // Another application's cookie on this host may hold any bytes.
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.filter(move |cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gate(listen: &str, settings: &str, credentials: Credentials) -> Result<Mode, String> {
        let public_url = Some("https://podledger.example.com".parse().unwrap());
        let site = Site { listen: listen.parse().unwrap(), base: BasePath::default(), public_url };
        let gate = Gate::new(&serde_saphyr::from_str(settings).unwrap(), credentials, site);
        gate.map(|gate| gate.mode()).map_err(|error| error.to_string())
    }

    fn password(text: &str) -> Credentials {
        Credentials { password: Some(Secret::new(text)), ..Credentials::default() }
    }

    #[test]
    fn beyond_loopback_a_mode_must_be_chosen() {
        for listen in ["127.0.0.1:1", "[::1]:1"] {
            assert_eq!(gate(listen, "{}", Credentials::default()), Ok(Mode::None));
        }
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(gate(listen, "{}", Credentials::default()).unwrap_err().contains("not a loopback address"));
            assert_eq!(gate(listen, "mode: none", Credentials::default()), Ok(Mode::None));
            assert_eq!(gate(listen, "{}", password("long enough")), Ok(Mode::Password));
        }
    }

    #[test]
    fn a_login_that_is_half_set_up_is_refused_by_name() {
        for (settings, credentials, named) in [
            ("mode: password", Credentials::default(), "PODLEDGER_PASSWORD"),
            ("{}", password("short"), "at least 8 characters"),
            ("mode: proxy", Credentials::default(), "access.proxy.from"),
            ("rights: [{groups: [a], teams: [b]}]", password("long enough"), "only the modes oidc and proxy"),
            ("tokens: [{name: a, token_env: NOT_SET_HERE, teams: [b]}]", Credentials::default(), "NOT_SET_HERE"),
            ("mode: oidc", Credentials::default(), "access.oidc.issuer"),
            ("oidc: {issuer: 'https://id.example.com'}", Credentials::default(), "access.oidc.client_id"),
            ("oidc: {issuer: 'https://id.example.com', client_id: a}", Credentials::default(), "allowed_groups"),
            (
                "oidc: {issuer: 'http://id.example.com', client_id: a, allowed_groups: [b]}",
                password("unused here"),
                "https",
            ),
        ] {
            let error = gate("127.0.0.1:1", settings, credentials).unwrap_err();
            assert!(error.contains(named), "{settings}: {error}");
        }
    }
}
