//! Finds the cluster and the credentials as kubectl does, and sends single read requests.

use std::{path::PathBuf, time::Duration};

use futures::{AsyncBufRead, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::{ApiError, Deadline, error::one_line};
use crate::{
    collect::convert::ApiResource,
    model::{Input, text},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a probe or the version, and for a watch to begin.
const SHORT_REQUEST: Duration = Duration::from_secs(45);
const SMALL_BODY_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct ConnectOptions {
    /// Unless given: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// For an exec plugin, which may wait for someone to log in.
    pub timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { kubeconfig: None, context: None, timeout: super::DEFAULT_TIMEOUT }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no cluster to scan: there is no kubeconfig, and this is not a pod; give --kubeconfig FILE, or --from with a dump"
    )]
    NoCluster,
    #[error("the kubeconfig cannot be used: {0}")]
    Kubeconfig(String),
    #[error("the kubeconfig has no context `{wanted}`; it has {known}")]
    UnknownContext { wanted: String, known: String },
    #[error("the kubeconfig has no current context; give --context, which can be {0}")]
    NoCurrentContext(String),
    #[error("this pod's service account cannot be used ({0}); is its token mounted?")]
    InCluster(String),
    #[error("cannot connect to {server}: {cause}")]
    Client { server: String, cause: String },
}

#[derive(Clone)]
pub struct Connection {
    client: Client,
    server: String,
    context: Option<String>,
}

impl Connection {
    /// Runs an exec plugin if there is one, and sends nothing yet.
    pub async fn open(options: &ConnectOptions) -> Result<Self, ConnectError> {
        let (mut config, context) = configure(options).await?;
        // Ours are bounded by the deadline, and cover more faults.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let agent = http::HeaderValue::from_static(concat!("podledger/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let server = without_password(&config.cluster_url);

        // A thread of its own, which the runtime does not wait for if the plugin never ends.
        let (runtime, (sender, built)) = (tokio::runtime::Handle::current(), tokio::sync::oneshot::channel());
        std::thread::spawn(move || {
            let _inside = runtime.enter();
            drop(sender.send(Client::try_from(config)));
        });
        let cause = match tokio::time::timeout(options.timeout, built).await {
            Ok(Ok(Ok(client))) => return Ok(Self { client, server, context }),
            Ok(Ok(Err(error @ kube::Error::Auth(_)))) => ApiError::from(error).to_string(),
            Ok(Ok(Err(error))) => one_line(&error.to_string()),
            _ => "the kubeconfig's exec plugin did not finish in time".to_owned(),
        };
        Err(ConnectError::Client { server, cause })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Its URL, for messages.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` inside a pod.
    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// Such as `v1.34.3`.
    pub async fn version(&self) -> Result<String, ApiError> {
        let body = self.get_small("/version", Deadline::after(SHORT_REQUEST)).await?;
        let info: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        info["gitVersion"].as_str().map(one_line).ok_or_else(|| ApiError::Unexpected("no version".to_owned()))
    }

    /// Whether this input can be listed, in one namespace or in all. One request, not repeated.
    pub async fn probe(&self, input: Input, namespace: Option<&str>) -> Result<(), ApiError> {
        let resource = ApiResource::of(input).ok_or(ApiError::NotServed)?;
        let deadline = Deadline::after(SHORT_REQUEST);
        match self.get(&format!("{}?limit=1", resource.path(namespace)), deadline).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.refine(resource, error, deadline).await),
        }
    }

    /// The body of a request that stays open, such as a watch. The caller bounds the reading.
    pub async fn stream(&self, path_and_query: &str) -> Result<impl AsyncBufRead + Send + Unpin + use<>, ApiError> {
        // Compression would hold events back until a block is full.
        let request = http::Request::get(path_and_query).header(http::header::ACCEPT_ENCODING, "identity");
        let body = self.send(request, Deadline::after(SHORT_REQUEST)).await?;
        Ok(body.into_data_stream().map_err(std::io::Error::other).into_async_read())
    }

    /// Authorisation comes before routing, so an add-on that is not installed also reads as forbidden.
    pub(super) async fn refine(&self, resource: &ApiResource, error: ApiError, deadline: Deadline) -> ApiError {
        if error != ApiError::Forbidden || !(resource.is_add_on() || resource.input == Some(Input::PodMetrics)) {
            return error;
        }
        let discovery = self.get(&format!("/apis/{}/{}", resource.group, resource.version), deadline).await;
        discovery.err().filter(|absent| *absent == ApiError::NotServed).unwrap_or(error)
    }

    pub(super) async fn get(&self, path_and_query: &str, deadline: Deadline) -> Result<Body, ApiError> {
        self.send(http::Request::get(path_and_query), deadline).await
    }

    async fn get_small(&self, path: &str, deadline: Deadline) -> Result<Vec<u8>, ApiError> {
        read_small(self.get(path, deadline).await?, deadline).await
    }

    async fn send(&self, request: http::request::Builder, deadline: Deadline) -> Result<Body, ApiError> {
        let request = request.header(http::header::ACCEPT, "application/json").body(Body::empty());
        let request = request.map_err(|error| ApiError::Unexpected(error.to_string()))?;
        let (head, body) = deadline.wait(self.client.send(request)).await??.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(ApiError::of_response(&head, &read_small(body, deadline).await.unwrap_or_default()))
    }
}

async fn read_small(body: Body, deadline: Deadline) -> Result<Vec<u8>, ApiError> {
    let body = deadline.wait(Limited::new(body, SMALL_BODY_BYTES).collect()).await?;
    body.map(|body| body.to_bytes().into()).map_err(|_| ApiError::CutShort)
}

/// A kubeconfig that exists and is broken is an error, never a reason to scan some other cluster.
async fn configure(options: &ConnectOptions) -> Result<(Config, Option<String>), ConnectError> {
    let kubeconfig = match options.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        Ok(kubeconfig) => kubeconfig,
        Err(error) if is_absent(&error) && options.kubeconfig.is_none() && options.context.is_none() => {
            return in_cluster().map(|config| (config, None));
        }
        Err(error) => return Err(error.into()),
    };
    let names = || kubeconfig.contexts.iter().map(|context| text::printable(&context.name));
    let known = || if kubeconfig.contexts.is_empty() { "none".to_owned() } else { text::list(names(), 10) };
    let context =
        options.context.clone().or_else(|| kubeconfig.current_context.clone().filter(|name| !name.is_empty()));
    let context = context.ok_or_else(|| ConnectError::NoCurrentContext(known()))?;
    if !kubeconfig.contexts.iter().any(|own| own.name == context) {
        return Err(ConnectError::UnknownContext { wanted: one_line(&context), known: known() });
    }
    let choice = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
    Ok((Config::from_custom_kubeconfig(kubeconfig, &choice).await?, Some(context)))
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::ReadConfig(cause, _) => {
            cause.kind() == std::io::ErrorKind::NotFound
                && std::env::var_os("KUBECONFIG").is_none_or(|own| own.is_empty())
        }
        other => matches!(other, KubeconfigError::FindPath),
    }
}

fn in_cluster() -> Result<Config, ConnectError> {
    std::env::var_os("KUBERNETES_SERVICE_HOST").ok_or(ConnectError::NoCluster)?;
    Config::incluster().map_err(|error| ConnectError::InCluster(one_line(&error.to_string())))
}

fn without_password(url: &http::Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(match error {
            // The parser's message shows the lines around the fault, and so perhaps a token.
            KubeconfigError::Parse(cause) => match cause.location() {
                Some(place) => format!("it is not valid at line {}", place.line()),
                None => "it is not valid YAML".to_owned(),
            },
            KubeconfigError::ReadConfig(cause, path) => one_line(&format!("{}: {cause}", path.display())),
            other => one_line(&other.to_string()),
        })
    }
}
