//! The connections to the API server.
//!
//! The library's own would stay open for minutes after a burst of work, each with its buffers.

use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, Service, ServiceBuilder};

use crate::Error;

/// Longer than the lease's period, so that one connection stays.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
/// A watch keeps the buffer that its connection's largest list needed. An answer's headers must fit.
const BUFFER_BYTES: usize = 32 << 10;

pub(crate) fn open(config: &Config) -> Result<kube::Client, Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(url) = &config.proxy_url else { return over(tcp, config).map_err(unusable) };
    // Its URL may hold a password, so the message does not quote it.
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&config.cluster_url);
    let proxy = proxy.filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")));
    let proxy = proxy.ok_or_else(|| Error::Config("the proxy's URL must start with http:// or https://".into()))?;
    let tunnel = Tunnel::new(proxy.uri().clone(), config.rustls_https_connector_with_connector(tcp).map_err(unusable)?);
    over(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth), config).map_err(unusable)
}

fn over<C>(connector: C, config: &Config) -> kube::Result<kube::Client>
where
    C: Service<Uri, Response: Connection + Read + Write + Send + Unpin, Future: Send, Error: Into<BoxError>>,
    C: Clone + Send + Sync + 'static,
{
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    let pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(LONGEST_IDLE)
        .http1_max_buf_size(BUFFER_BYTES)
        .build::<_, Body>(connector);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    let service = layers.layer(config.extra_headers_layer()?).map_err(BoxError::from).service(pool);
    Ok(kube::Client::new(service, &config.default_namespace))
}

fn unusable(error: kube::Error) -> Error {
    Error::Config(Error::chain(&error))
}
