//! Serving below a path, such as `/podledger`, on a host that is shared with others.

use std::str::FromStr;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use http::{StatusCode, Uri};

/// Empty, or with a slash at its start and none at its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BasePath(String);

impl FromStr for BasePath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split('/').filter(|part| !part.is_empty());
        let is_plain = |part: &str| {
            !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
        };
        if !parts.clone().all(is_plain) {
            return Err("expected a path of letters, digits, dashes and slashes, such as /podledger");
        }
        Ok(Self(parts.flat_map(|part| ["/", part]).collect()))
    }
}

impl BasePath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    fn strip(&self, uri: &Uri) -> Option<Uri> {
        let rest = uri.path_and_query()?.as_str().strip_prefix(&self.0)?;
        match rest.chars().next() {
            Some('/') => rest.parse().ok(),
            Some('?') | None => format!("/{rest}").parse().ok(),
            Some(_) => None,
        }
    }
}

/// Hides the base path from the routes. Unlike `Router::nest`, it takes `/base` and `/base/` alike.
pub async fn strip(State(base): State<BasePath>, mut request: Request, next: Next) -> Response {
    match base.strip(request.uri()) {
        Some(uri) => {
            *request.uri_mut() = uri;
            next.run(request).await
        }
        None if request.uri().path() == "/" => Redirect::temporary(&base.join("/")).into_response(),
        None => (StatusCode::NOT_FOUND, format!("podledger is at {}\n", base.join("/"))).into_response(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_segments_are_stripped() {
        let base: BasePath = "tools/ledger/".parse().unwrap();
        let strip = |uri: &str| base.strip(&uri.parse().unwrap()).map(|uri| uri.to_string());
        assert_eq!(strip("/tools/ledger").unwrap(), "/");
        assert_eq!(strip("/tools/ledger?team=a").unwrap(), "/?team=a");
        assert_eq!(strip("/tools/ledger/qos?team=a").unwrap(), "/qos?team=a");
        assert_eq!(strip("/tools/ledgers"), None);
    }

    #[test]
    fn a_base_path_holds_nothing_that_needs_escaping() {
        assert_eq!("/".parse(), Ok(BasePath::default()));
        for text in ["/a b", "/a\"", "/../a", "https://example.com/a", "/a;b"] {
            assert!(text.parse::<BasePath>().is_err(), "{text}");
        }
    }
}
