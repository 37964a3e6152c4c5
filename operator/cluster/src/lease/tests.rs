//! The lease's timing, on a paused clock. A real server cannot share that clock, so one Lease is kept in memory here.
//! The end-to-end tests freeze and kill real leaders.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Method, Request, Response};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::Value;

use super::*;
use crate::layers::service::Service;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Server {
    lease: Option<Value>,
    lease_writes: u32,
}

impl Server {
    fn answer(&mut self, method: &Method, mut body: Value) -> (u16, Value) {
        let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
        match (method, &self.lease) {
            (&Method::GET, Some(lease)) => return (200, lease.clone()),
            (&Method::GET | &Method::PUT, None) => return (404, Value::Null),
            (&Method::POST, Some(_)) => return (409, Value::Null),
            (_, Some(lease)) if version(lease) != version(&body) => return (409, Value::Null),
            _ => {}
        }
        self.lease_writes += 1;
        body["metadata"]["resourceVersion"] = self.lease_writes.to_string().into();
        (200, self.lease.insert(body).clone())
    }
}

struct Instance {
    client: AdminClient,
    lease: Lease,
    is_cut_off: Arc<AtomicBool>,
}

fn instance(server: &Arc<Mutex<Server>>, name: &str) -> Arc<Instance> {
    let (server, is_cut_off) = (server.clone(), Arc::new(AtomicBool::new(false)));
    let flag = is_cut_off.clone();
    let transport = tower::service_fn(move |request: Request<Body>| {
        let (server, is_cut_off) = (server.clone(), flag.load(Ordering::Relaxed));
        async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
            let (code, answer) = match head.uri.path().contains("/leases") {
                true if is_cut_off => return Err("cut off".into()),
                true => server.lock().answer(&head.method, body),
                false => (200, body),
            };
            Ok(Response::builder().status(code).body(Body::from(answer.to_string().into_bytes()))?)
        }
    });
    let client = AdminClient::over(Service::new(transport), Default::default(), 70 * SECOND);
    let lease = Lease { identity: name.into(), ..Lease::new(&client, "n", "becket") };
    Arc::new(Instance { client, lease, is_cut_off })
}

/// A leader that holds the lease in the background, and what its `hold` returns.
async fn leader(server: &Arc<Mutex<Server>>) -> (Arc<Instance>, tokio::task::JoinHandle<String>) {
    let leader = instance(server, "first");
    assert!(leader.lease.acquire(|_| true).await);
    let holder = leader.clone();
    (leader, tokio::spawn(async move { holder.lease.hold().await }))
}

async fn write(instance: &Instance) -> Result<Value, Error> {
    instance.client.create(&Kind::of::<ConfigMap>(), "n", &ConfigMap::default(), Mode::OWN).await
}

#[tokio::test(start_paused = true)]
async fn a_lone_leader_writes_its_lease_once_and_is_never_fenced() {
    let server = Arc::default();
    let (leader, _holding) = leader(&server).await;
    for _ in 0..600 {
        sleep(SECOND).await;
        assert!(!leader.client.is_fenced());
    }
    assert_eq!(server.lock().lease_writes, 1);
}

#[tokio::test(start_paused = true)]
async fn a_live_leader_answers_every_challenge() {
    let server = Arc::default();
    let ((leader, holding), standby) = (leader(&server).await, instance(&server, "second"));
    assert!(timeout(600 * SECOND, standby.lease.acquire(|_| true)).await.is_err());
    assert!(!leader.client.is_fenced() && !holding.is_finished());
    assert!(!standby.lease.acquire(|name| name != "first").await);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_writing_before_the_lease_passes() {
    // Wherever in the leader's period the fault falls.
    for tenths in 0..60 {
        let server = Arc::default();
        let ((leader, holding), standby) = (leader(&server).await, instance(&server, "second"));
        let cut = async {
            sleep(SECOND * tenths / 10).await;
            leader.is_cut_off.store(true, Ordering::Relaxed);
            Instant::now()
        };
        let (cut_at, _) = tokio::join!(cut, standby.lease.acquire(|_| true));
        assert!(leader.client.is_fenced() && !standby.client.is_fenced(), "{tenths}");
        assert!(cut_at.elapsed() <= CHALLENGE_TIMEOUT + 2 * STANDBY_PERIOD, "{tenths}");

        leader.is_cut_off.store(false, Ordering::Relaxed);
        assert_eq!(holding.await.unwrap(), "second");
        assert!(matches!(write(&leader).await, Err(Error::Fenced)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_waits_for_a_lease_that_is_confirmed_late() {
    let server = Arc::default();
    let (leader, _holding) = leader(&server).await;
    leader.is_cut_off.store(true, Ordering::Relaxed);
    sleep(WRITE_WINDOW + SECOND).await;
    let began = Instant::now();
    let reconnect = async {
        sleep(5 * SECOND).await;
        leader.is_cut_off.store(false, Ordering::Relaxed);
    };
    let (written, ()) = tokio::join!(write(&leader), reconnect);
    assert!(written.is_ok() && began.elapsed() >= 5 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_passes_at_once() {
    let server = Arc::default();
    let ((leader, holding), standby) = (leader(&server).await, instance(&server, "second"));
    holding.abort();
    leader.lease.release().await.unwrap();
    assert!(timeout(SECOND / 2, standby.lease.acquire(|_| true)).await.unwrap());
    assert!(leader.client.is_fenced());
}

#[tokio::test(start_paused = true)]
async fn a_standby_that_sees_the_lease_deleted_waits_until_the_leader_has_stopped() {
    let server = Arc::default();
    let ((leader, _holding), standby) = (leader(&server).await, instance(&server, "second"));
    let delete = async {
        sleep(7 * SECOND / 2).await;
        leader.is_cut_off.store(true, Ordering::Relaxed);
        server.lock().lease = None;
    };
    tokio::join!(delete, standby.lease.acquire(|_| true));
    assert!(leader.client.is_fenced());
}
