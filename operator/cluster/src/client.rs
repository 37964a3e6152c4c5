//! The connection, and what every request has in common.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use becket_plan::{ObjectKey, Rejection};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use kube::client::Body;
use parking_lot::Mutex;

use crate::rehearsal::Rehearsal;
use crate::{Access, Effect, Error, transport};

/// A little over the server's own limit for a request that is not a watch.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const FENCE_PATIENCE: Duration = Duration::from_secs(30);
const THROTTLED_ATTEMPTS: u32 = 4;

pub(crate) const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    endpoint: Arc<Endpoint>,
    acting_as: Option<Arc<Subject>>,
    rehearsal: Option<Arc<Rehearsal>>,
    /// Once a lease is held, the time after which no write may start.
    fence: Arc<Mutex<Option<Instant>>>,
    traffic: Arc<Mutex<Traffic>>,
}

/// What a client and its clones have sent.
#[derive(Clone, Default)]
pub struct Traffic {
    /// How many requests, by method and status code. The code 0 stands for no answer.
    pub requests: HashMap<(Method, u16), u64>,
    pub last_success: Option<Instant>,
}

struct Endpoint {
    authority: String,
    certificates: Vec<Vec<u8>>,
    namespace: String,
    timeout: Duration,
}

struct Subject {
    user: String,
    groups: Vec<String>,
}

pub(crate) struct Call<'a> {
    pub method: Method,
    pub uri: String,
    pub accept: &'a str,
    pub content_type: &'a str,
    pub body: Vec<u8>,
}

impl<'a> Call<'a> {
    pub fn get(uri: String, accept: &'a str) -> Self {
        Self { method: Method::GET, uri, accept, content_type: JSON, body: Vec::new() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.split(['?', '&']).any(|pair| pair == "dryRun=All")
    }
}

impl Client {
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        let mut config = access.config().await?;
        // Left to the library, these headers would take the place of those of `acting_as`.
        let user = config.auth_info.impersonate.take();
        let groups = config.auth_info.impersonate_groups.take().unwrap_or_default();
        let acting_as = user.map(|user| Arc::new(Subject { user, groups }));
        let endpoint = Endpoint {
            authority: config.cluster_url.authority().map(ToString::to_string).unwrap_or_default(),
            certificates: config.root_cert.clone().unwrap_or_default(),
            namespace: config.default_namespace.clone(),
            timeout: access.request_timeout.unwrap_or(REQUEST_TIMEOUT),
        };
        Ok(Self {
            inner: transport::open(&config)?,
            endpoint: Arc::new(endpoint),
            acting_as,
            rehearsal: None,
            fence: Arc::default(),
            traffic: Arc::default(),
        })
    }

    /// The API server's host and port.
    pub fn authority(&self) -> &str {
        &self.endpoint.authority
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.endpoint.namespace
    }

    /// The cluster's CA certificates, in DER.
    pub fn certificates(&self) -> &[Vec<u8>] {
        &self.endpoint.certificates
    }

    /// A client with only this ServiceAccount's rights.
    #[must_use]
    pub fn acting_as(&self, account: &ObjectKey) -> Self {
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        Self { acting_as: Some(Arc::new(Subject { user, groups: Vec::new() })), ..self.clone() }
    }

    /// A client that only rehearses its writes. An object with this finalizer outlasts its delete.
    #[must_use]
    pub fn rehearsing(&self, finalizer: &'static str) -> Self {
        Self { rehearsal: Some(Arc::new(Rehearsal::new(finalizer))), ..self.clone() }
    }

    /// What the rehearsed writes would do, apart from those in `Mode::OWN`.
    pub fn effects(&self) -> Vec<Effect> {
        self.rehearsal.iter().flat_map(|rehearsal| rehearsal.effects()).collect()
    }

    pub(crate) fn rehearsed_crds(&self) -> Vec<serde_json::Value> {
        self.rehearsal.iter().flat_map(|rehearsal| rehearsal.definitions()).collect()
    }

    pub(crate) fn unfenced(&self) -> Self {
        Self { fence: Arc::default(), ..self.clone() }
    }

    pub(crate) fn write_until(&self, deadline: Instant) {
        *self.fence.lock() = Some(deadline);
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic.lock().clone()
    }

    /// Whether a lease was held and may have been lost, so that writes are refused.
    pub fn is_fenced(&self) -> bool {
        self.fence.lock().is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(crate) async fn bytes(&self, call: &Call<'_>) -> Result<Vec<u8>, Error> {
        match &self.rehearsal {
            Some(rehearsal) => Box::pin(rehearsal.answer(self, call)).await,
            None => self.exchange(call).await,
        }
    }

    pub(crate) async fn exchange(&self, call: &Call<'_>) -> Result<Vec<u8>, Error> {
        let whole = async { collect(self.send(call).await?).await };
        tokio::time::timeout(self.endpoint.timeout, whole)
            .await
            .map_err(|_| Error::Transport("no answer in time".into()))?
    }

    /// A successful response, with its body still to be read.
    pub(crate) async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let mut attempt = 1;
        loop {
            let response = self.send_once(call).await?;
            let code = response.status().as_u16();
            if response.status().is_success() {
                return Ok(response);
            }
            let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
            let body = collect(response).await?;
            if code != 429 || attempt == THROTTLED_ATTEMPTS {
                return Err(Error::Rejected(Box::new(rejection(code, &body))));
            }
            tokio::time::sleep(Duration::from_secs(wait.unwrap_or(1).min(10))).await;
            attempt += 1;
        }
    }

    /// On a starved machine the lease is often only confirmed late, and a pass that failed for it would start over.
    async fn await_tenure(&self) -> Result<(), Error> {
        let began = Instant::now();
        while self.is_fenced() {
            if began.elapsed() > FENCE_PATIENCE {
                return Err(Error::Fenced);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        if call.method != Method::GET {
            self.await_tenure().await?;
        }
        let mut request = Request::builder()
            .method(&call.method)
            .uri(&call.uri)
            .header(USER_AGENT, concat!("becket/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, call.accept)
            .header(CONTENT_TYPE, call.content_type);
        if let Some(Subject { user, groups }) = self.acting_as.as_deref() {
            request = request.header("Impersonate-User", user);
            request = groups.iter().fold(request, |request, group| request.header("Impersonate-Group", group));
        }
        let request = request.body(Body::from(call.body.clone())).map_err(|error| Error::Name(error.to_string()))?;
        let response = self.inner.send(request).await.map_err(|error| Error::Transport(Error::chain(&error)));
        let status = response.as_ref().ok().map(Response::status);
        let mut traffic = self.traffic.lock();
        *traffic.requests.entry((call.method.clone(), status.map_or(0, u16::from))).or_default() += 1;
        if status.is_some_and(|status| status.is_success()) {
            traffic.last_success = Some(Instant::now());
        }
        response
    }
}

async fn collect(response: Response<Body>) -> Result<Vec<u8>, Error> {
    response.into_body().collect_bytes().await.map(Vec::from).map_err(|error| Error::Transport(Error::chain(&error)))
}

fn rejection(code: u16, body: &[u8]) -> Rejection {
    match serde_json::from_slice::<Rejection>(body) {
        Ok(mut status) if !status.message.is_empty() => {
            status.code = code;
            status
        }
        _ => Rejection::plain(code, format!("{code}: {}", String::from_utf8_lossy(body).trim())),
    }
}
