//! The one service type that every layer takes and gives.

use becket_plan::Rejection;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response};
use kube::client::Body;
use kube::core::request::Error as RequestError;
use tower::layer::layer_fn;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::Error;

pub(crate) type Service = BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>;

/// The end of the stack: kube's connection pool, TLS and authentication.
pub(crate) fn over_kube(client: kube::Client) -> Service {
    Service::new(service_fn(move |mut request: Request<Body>| {
        request
            .headers_mut()
            .insert(USER_AGENT, HeaderValue::from_static(concat!("becket/", env!("CARGO_PKG_VERSION"))));
        let client = client.clone();
        async move { Ok(client.send(request).await?) }
    }))
}

/// A layer that calls `handle` with each request and the service beneath.
pub(crate) fn around<F, Answer>(handle: F) -> impl Layer<Service, Service = Service>
where
    F: Fn(Request<Body>, Service) -> Answer + Clone + Send + Sync + 'static,
    Answer: Future<Output = Result<Response<Body>, BoxError>> + Send + 'static,
{
    layer_fn(move |inner: Service| {
        let handle = handle.clone();
        Service::new(service_fn(move |request| handle(request, inner.clone())))
    })
}

/// Sends a request, and returns the body of a successful answer.
pub(crate) async fn exchange(service: &Service, request: Request<Vec<u8>>) -> Result<Vec<u8>, Error> {
    let response = service.clone().oneshot(request.map(Body::from)).await?;
    let status = response.status();
    let body = response.into_body().collect_bytes().await?;
    if status.is_success() {
        Ok(body.into())
    } else {
        Err(Error::Rejected(Box::new(rejection(status.as_u16(), &body))))
    }
}

/// A proxy or load balancer may answer with something other than a `Status`.
fn rejection(code: u16, body: &[u8]) -> Rejection {
    match serde_json::from_slice::<Rejection>(body) {
        Ok(mut status) if !status.message.is_empty() => {
            status.code = code;
            status
        }
        _ => Rejection::plain(code, format!("{code}: {}", String::from_utf8_lossy(body).trim())),
    }
}

/// Whether the query has this `name=value`.
pub(crate) fn has_query<B>(request: &Request<B>, pair: &str) -> bool {
    request.uri().query().is_some_and(|query| query.split('&').any(|one| one == pair))
}

pub(crate) fn add_query<B>(request: Request<B>, pair: &str) -> Result<Request<B>, Error> {
    let uri = format!("{}{}{pair}", request.uri(), if request.uri().query().is_some() { '&' } else { '?' });
    with_uri(request, &uri)
}

pub(crate) fn with_uri<B>(mut request: Request<B>, uri: &str) -> Result<Request<B>, Error> {
    *request.uri_mut() = uri.parse::<http::Uri>().map_err(|error| RequestError::BuildRequest(error.into()))?;
    Ok(request)
}
