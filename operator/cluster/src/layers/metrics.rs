//! Counts every request, and logs every write.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::{Method, Response};
use parking_lot::Mutex;
use tower::{Layer, ServiceExt};

use super::service::{Service, around, has_query};

/// What a client and its clones have sent.
#[derive(Clone, Default)]
pub struct Traffic {
    /// How many requests, by method and status code. The code 0 stands for no answer.
    pub requests: HashMap<(Method, u16), u64>,
    pub last_success: Option<Instant>,
}

#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Traffic>>);

impl Meter {
    pub fn traffic(&self) -> Traffic {
        self.0.lock().clone()
    }
}

pub(crate) fn layer(meter: Meter) -> impl Layer<Service, Service = Service> {
    around(move |request, inner| {
        let meter = meter.clone();
        async move {
            let (method, uri, dry_run) =
                (request.method().clone(), request.uri().clone(), has_query(&request, "dryRun=All"));
            let response = inner.oneshot(request).await;
            let status = response.as_ref().ok().map(Response::status);
            let code = status.map_or(0, u16::from);
            if method != Method::GET {
                // The body is left out, as it may hold secret values.
                tracing::debug!(%method, path = %uri.path(), code, dry_run, "write");
            }
            let mut traffic = meter.0.lock();
            *traffic.requests.entry((method, code)).or_default() += 1;
            if status.is_some_and(|status| status.is_success()) {
                traffic.last_success = Some(Instant::now());
            }
            response
        }
    })
}
