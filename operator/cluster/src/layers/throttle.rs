//! Sends a request again after a 429, with which the server says that it did not act on it.
//!
//! kube's own retry also repeats a 503 and a 504, after which a write may well have been made.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Request, StatusCode};
use kube::client::Body;
use tower::{Layer, ServiceExt};

use super::service::{Service, around};

const ATTEMPTS: u32 = 4;
const LONGEST_PAUSE_SECONDS: u64 = 10;

pub(crate) fn layer() -> impl Layer<Service, Service = Service> {
    around(|request: Request<Body>, inner| async move {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let mut attempt = 1;
        loop {
            let response = inner.clone().oneshot(Request::from_parts(head.clone(), body.clone().into())).await?;
            if response.status() != StatusCode::TOO_MANY_REQUESTS || attempt == ATTEMPTS {
                return Ok(response);
            }
            let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
            drop(response);
            tokio::time::sleep(Duration::from_secs(asked.unwrap_or(1).min(LONGEST_PAUSE_SECONDS))).await;
            attempt += 1;
        }
    })
}
