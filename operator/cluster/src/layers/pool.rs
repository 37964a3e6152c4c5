//! Replaces kube's connection pool when one of its connections may be dead, or its credentials are refused.
//!
//! kube speaks HTTP/1.1, which has no ping, and a proxy that has gone silent still acknowledges TCP keepalives. So the
//! only sign of a dead connection is an answer that is late. Whatever killed one has usually killed the idle ones too.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceExt, service_fn};

use super::service::Service;

/// Short enough for the leader to read its Lease again before it must stop writing.
const LATE_READ: Duration = Duration::from_secs(5);
/// A list may take the server a while, and a write may wait for admission webhooks.
const LATE_LIST_OR_WRITE: Duration = Duration::from_secs(20);
/// How often credentials that are refused are read again.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);
const MOST_SLOW_PATHS: usize = 1024;

type Answer = Result<Response<Body>, BoxError>;

struct Pool {
    /// Makes a pool with no connections. It may block, as it may run a credential plugin.
    connect: Box<dyn Fn() -> Result<Service, BoxError> + Send + Sync>,
    current: Mutex<Arc<Service>>,
    replacing: tokio::sync::Mutex<()>,
    renewed_at: Mutex<Option<Instant>>,
    /// Where the last write was late. The next gets all the time that it needs, or a slow webhook would stop it for ever.
    slow_paths: Mutex<HashSet<String>>,
}

pub(crate) fn service(
    first: Service,
    connect: impl Fn() -> Result<Service, BoxError> + Send + Sync + 'static,
) -> Service {
    let (replacing, renewed_at, slow_paths) = Default::default();
    let pool = Arc::new(Pool {
        connect: Box::new(connect),
        current: Mutex::new(first.into()),
        replacing,
        renewed_at,
        slow_paths,
    });
    Service::new(service_fn(move |request: Request<Body>| {
        let pool = pool.clone();
        async move {
            let (used, is_read) = (pool.current.lock().clone(), request.method() == Method::GET);
            let answer = if is_read { pool.clone().read(request).await } else { pool.clone().write(request).await };
            // A certificate that either side refuses shows as a connection that fails.
            if answer.as_ref().map_or(true, |answer| answer.status() == 401) && pool.is_renewal_due() {
                pool.replace(&used).await;
            }
            answer
        }
    }))
}

impl Pool {
    fn is_renewal_due(&self) -> bool {
        let mut renewed_at = self.renewed_at.lock();
        renewed_at.take_if(|time| time.elapsed() > RENEWAL_PAUSE);
        let is_due = renewed_at.is_none();
        renewed_at.get_or_insert_with(Instant::now);
        is_due
    }

    /// A late read is sent again on a new connection. The server may only be slow, so the first answer to come counts.
    async fn read(self: Arc<Self>, request: Request<Body>) -> Answer {
        let (used, (head, _)) = (self.current.lock().clone(), request.into_parts());
        let send = |service: &Service| service.clone().oneshot(Request::from_parts(head.clone(), Body::empty()));
        let mut names = head.uri.query().unwrap_or_default().split(['&', '=']);
        let is_list = names.any(|name| ["limit", "resourceVersionMatch"].contains(&name));
        let mut first = pin!(send(&used));
        if let Ok(answer) = timeout(if is_list { LATE_LIST_OR_WRITE } else { LATE_READ }, &mut first).await {
            return answer;
        }
        let second = async { send(&*self.replace(&used).await).await };
        tokio::select! {
            answer = first => answer,
            answer = second => answer,
        }
    }

    /// A late write may have been made, so it fails, and its reconcile looks again.
    async fn write(self: Arc<Self>, request: Request<Body>) -> Answer {
        let (used, path) = (self.current.lock().clone(), request.uri().path().to_owned());
        let mut answer = pin!(Service::clone(&used).oneshot(request));
        if let Ok(answer) = timeout(LATE_LIST_OR_WRITE, &mut answer).await {
            self.slow_paths.lock().remove(&path);
            return answer;
        }
        self.replace(&used).await;
        let was_slow_before = {
            let mut paths = self.slow_paths.lock();
            if paths.len() >= MOST_SLOW_PATHS {
                paths.clear();
            }
            !paths.insert(path)
        };
        if was_slow_before { answer.await } else { Err("no answer in time".into()) }
    }

    /// Replaces `used`, unless another request has. Requests that are under way keep their connections.
    async fn replace(self: &Arc<Self>, used: &Arc<Service>) -> Arc<Service> {
        let _replacing = self.replacing.lock().await;
        if Arc::ptr_eq(used, &self.current.lock()) {
            tracing::debug!("opening new connections to the API server");
            let pool = self.clone();
            match tokio::task::spawn_blocking(move || (pool.connect)()).await.unwrap_or_else(|error| Err(error.into()))
            {
                Ok(service) => *self.current.lock() = service.into(),
                Err(error) => tracing::warn!("cannot connect to the API server again: {error}"),
            }
        }
        self.current.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: u64 = 1 << 20;

    fn answering_after(seconds: u64) -> Service {
        Service::new(service_fn(move |_| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok(Response::new(Body::empty()))
        }))
    }

    /// Whether it was answered, and after how many seconds.
    async fn send(pool: &Service, method: Method, uri: &str) -> (bool, u64) {
        let (request, start) = (Request::builder().method(method).uri(uri), tokio::time::Instant::now());
        (pool.clone().oneshot(request.body(Body::empty()).unwrap()).await.is_ok(), start.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_on_a_dead_connection_ends_soon_and_the_next_gets_a_new_one() {
        for (method, uri, expected) in [
            (Method::GET, "/a", (true, 5)),
            (Method::GET, "/a?&watch=true&resourceVersion=1", (true, 5)),
            (Method::GET, "/a?&limit=250", (true, 20)),
            (Method::PATCH, "/a", (false, 20)),
        ] {
            let pool = service(answering_after(NEVER), || Ok(answering_after(0)));
            assert_eq!(send(&pool, method.clone(), uri).await, expected, "{method} {uri}");
            assert_eq!(send(&pool, method, uri).await, (true, 0));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_is_only_slow_still_gets_to_answer() {
        let pool = service(answering_after(30), || Ok(answering_after(30)));
        assert_eq!(send(&pool, Method::GET, "/a").await, (true, 30));
        for expected in [(false, 20), (true, 30), (true, 30)] {
            assert_eq!(send(&pool, Method::POST, "/a").await, expected);
        }
    }
}
