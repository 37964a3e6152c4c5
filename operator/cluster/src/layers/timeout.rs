//! Bounds the time for a whole answer, body included. kube's watcher bounds the silence of a watch itself.

use std::time::Duration;

use http::Response;
use tower::{BoxError, Layer, ServiceExt};

use super::service::{Service, around, has_query};

pub(crate) fn layer(limit: Duration) -> impl Layer<Service, Service = Service> {
    around(move |request, inner| async move {
        if has_query(&request, "watch=true") {
            return inner.oneshot(request).await;
        }
        let whole = async {
            let (head, body) = inner.oneshot(request).await?.into_parts();
            Ok::<_, BoxError>(Response::from_parts(head, body.collect_bytes().await?.into()))
        };
        tokio::time::timeout(limit, whole).await.map_err(|_| "no answer in time")?
    })
}
