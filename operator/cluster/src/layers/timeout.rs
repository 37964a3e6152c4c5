//! Bounds the time and the memory for a whole answer. kube's watcher bounds the silence of a watch itself.

use std::sync::Arc;
use std::time::Duration;

use becket_memory::Reservation;
use http::Response;
use http_body_util::BodyExt;
use tokio::time::timeout;
use tower::{BoxError, Layer, ServiceExt};

use super::service::{Service, around, has_query};

/// An answer that has begun does not pause for this long, unless its connection is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// How much more memory JSON takes, read and parsed, than its text.
const PARSED_SIZE: usize = 8;

/// An answer is reserved as it arrives, if its request has a `Reservation` among its extensions.
pub(crate) fn layer(limit: Duration) -> impl Layer<Service, Service = Service> {
    around(move |request, inner| async move {
        if has_query(&request, "watch=true") {
            return inner.oneshot(request).await;
        }
        let reservation = request.extensions().get::<Arc<Reservation>>().cloned();
        let whole = async {
            let ((head, mut body), mut bytes) = (inner.oneshot(request).await?.into_parts(), Vec::new());
            while let Some(frame) = timeout(LONGEST_SILENCE, body.frame()).await.map_err(|_| "the answer broke off")? {
                let Ok(data) = frame?.into_data() else { continue };
                reservation.iter().try_for_each(|reservation| reservation.grow(data.len() * PARSED_SIZE))?;
                bytes.extend_from_slice(&data);
            }
            Ok::<_, BoxError>(Response::from_parts(head, bytes.into()))
        };
        timeout(limit, whole).await.map_err(|_| "no answer in time")?
    })
}
