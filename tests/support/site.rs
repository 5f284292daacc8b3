//! The real router, without a socket.

use axum::{Router, body::Body};
use http::{HeaderMap, Request, StatusCode};
use scraper::{Html, Selector};
use tower::ServiceExt;

pub struct Site(Router);

pub struct Reply {
    pub address: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Site {
    pub fn new(router: Router) -> Self {
        Self(router)
    }

    pub async fn get(&self, address: &str) -> Reply {
        let request = Request::get(address).header("host", "localhost").body(Body::empty()).unwrap();
        let (head, body) = self.0.clone().oneshot(request).await.unwrap().into_parts();
        let body = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Reply { address: address.to_owned(), status: head.status, headers: head.headers, body }
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(
            self.status,
            StatusCode::OK,
            "{}: {}",
            self.address,
            self.text("main .notice.bad") + &self.text("body:not(:has(main))")
        );
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// The text of each element that the CSS selector finds, with white space folded.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let page = Html::parse_document(&self.body);
        let folded = |element: scraper::ElementRef| {
            element.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        page.select(&Selector::parse(selector).unwrap()).map(folded).collect()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// Where each form that only reads leads if it is sent as it stands.
    pub fn form_targets(&self) -> Vec<String> {
        let page = Html::parse_document(&self.body);
        let [forms, hidden] =
            ["form:not([method=post])", "input[type=hidden]"].map(|selector| Selector::parse(selector).unwrap());
        let target = |form: scraper::ElementRef| {
            let fields = form.select(&hidden).map(|input| (input.attr("name").unwrap(), input.attr("value").unwrap()));
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            let path = form.attr("action").unwrap().split('#').next().unwrap();
            if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
        };
        page.select(&forms).map(target).collect()
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        let page = Html::parse_document(&self.body);
        page.select(&Selector::parse(selector).unwrap())
            .filter_map(|element| element.attr(name))
            .map(Into::into)
            .collect()
    }
}
