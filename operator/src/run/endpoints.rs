//! `--listen`: the probes and the metrics.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use becket_controller::Metrics;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

const MOST_CONNECTIONS: usize = 64;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Takes `:8080` for every IPv4 address, as Go programs do, and an IPv6 address with or without brackets.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let parse = || {
        let (host, port) = text.rsplit_once(':')?;
        let host = match host.trim_start_matches('[').trim_end_matches(']') {
            "" => Ipv4Addr::UNSPECIFIED.into(),
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            host => host.parse().ok()?,
        };
        Some(SocketAddr::new(host, port.parse().ok()?))
    };
    parse().ok_or_else(|| "write an IP address and a port, such as 127.0.0.1:8080".into())
}

pub(super) async fn start(address: SocketAddr, metrics: Arc<Metrics>) -> Result<(), String> {
    let unusable = |error| format!("cannot listen on {address}: {error}; give --listen another address or port");
    // `[::]` answers on both families, but a kernel may lack IPv6.
    let without_ipv6 = (address.ip() == Ipv6Addr::UNSPECIFIED).then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let addresses: Vec<SocketAddr> = [address].into_iter().chain(without_ipv6).collect();
    let listener = TcpListener::bind(&addresses[..]).await.map_err(unusable)?;
    tracing::info!("listening on {}", listener.local_addr().map_err(unusable)?);
    tokio::spawn(serve(listener, metrics));
    Ok(())
}

async fn serve(listener: TcpListener, metrics: Arc<Metrics>) {
    let mut connections = Vec::<AbortHandle>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        // The oldest makes way, so that idle clients can neither use up descriptors nor fail the liveness probe.
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.remove(0).abort();
        }
        let metrics = metrics.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(request.method(), request.uri().path(), &metrics)))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.push(tokio::spawn(timeout(LONGEST_CONNECTION, connection)).abort_handle());
    }
}

fn answer(method: &Method, path: &str, metrics: &Metrics) -> Response<String> {
    let (status, content_type, body) = match path {
        _ if !matches!(*method, Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET\n".into())
        }
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
        "/readyz" if metrics.is_ready() => (StatusCode::OK, TEXT, "ok\n".into()),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, TEXT, "no request to the API server succeeds\n".into()),
        "/metrics" => (StatusCode::OK, OPEN_METRICS, metrics.encode()),
        _ => (StatusCode::NOT_FOUND, TEXT, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_be_written_in_the_usual_ways() {
        for (text, meant) in [
            ("127.0.0.1:80", Some("127.0.0.1:80")),
            ("localhost:80", Some("127.0.0.1:80")),
            (":80", Some("0.0.0.0:80")),
            ("[::1]:80", Some("[::1]:80")),
            (":::80", Some("[::]:80")),
            ("80", None),
            ("host:80", None),
            ("127.0.0.1:65536", None),
        ] {
            assert_eq!(address(text).ok().map(|address| address.to_string()).as_deref(), meant, "{text}");
        }
    }
}
