//! Requests, with redirects that take no credentials along and with respect for `Retry-After`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, Proxy, Response, StatusCode};
use url::Url;

use crate::error::Error;
use crate::mirrors::Mirrors;
use crate::reference::Reference;
use crate::request::{Home, Login, Request};
use crate::{memory, tls};

/// Some servers answer only to helm, or with other content.
const USER_AGENT: &str = concat!("Helm/4.2.0 becket/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;
const MAX_CLIENTS: usize = 32;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// What all fetches share.
#[derive(Default)]
pub struct Http {
    clients: Mutex<HashMap<String, Client>>,
    /// Until when each server wants no requests, by origin and credentials.
    pauses: Mutex<HashMap<String, Instant>>,
}

/// The requests of one fetch.
pub struct Session<'a> {
    pub(crate) http: &'a Http,
    pub(crate) request: &'a Request,
    pub(crate) home: Home,
    pub(crate) mirrors: &'a Mirrors,
}

impl Http {
    /// Only the credentials and the TLS settings of `request` count. They are for the server of `url`.
    pub fn session<'a>(&'a self, request: &'a Request, url: Url) -> Session<'a> {
        Session { http: self, request, home: Home { url, login: request.basic_auth.clone() }, mirrors: &Mirrors::NONE }
    }
}

impl Session<'_> {
    /// The `Authorization` with the user's login, if the server of `url` may have it.
    pub fn basic_for(&self, url: &Url) -> Option<String> {
        self.login_for(url).map(basic)
    }

    /// The user's login, if the server of `url` may have it.
    pub(crate) fn login_for(&self, url: &Url) -> Option<&Login> {
        self.home.login.as_ref().filter(|_| self.request.pass_credentials || is_same_server(&self.home.url, url))
    }

    /// Stands for asking `url` with this session's credentials, those that are written in `repo` included.
    pub(crate) fn access_key(&self, url: &Url) -> String {
        let (user, password) = self.home.login.clone().unwrap_or_default();
        self.request.key(&[url.as_str(), &user, &password])
    }

    /// Follows redirects and returns the last response, whatever its status. `authorization` goes to the server of
    /// `url` and to no other.
    pub async fn get(
        &self,
        url: &Url,
        authorization: Option<&str>,
        headers: &[(HeaderName, &str)],
    ) -> Result<Response, Error> {
        self.follow(Method::GET, url, authorization, headers).await
    }

    /// As `get` with the user's login, but each mirror of the URL's host is asked first.
    pub(crate) async fn get_from_nearest(&self, url: &Url, headers: &[(HeaderName, &str)]) -> Result<Response, Error> {
        let get = async |session: &Session<'_>, url: &Url| {
            let response = session.get(url, session.basic_for(url).as_deref(), headers).await?;
            if response.status() == StatusCode::NOT_MODIFIED { Ok(response) } else { expect_ok(response) }
        };
        let mut failures = Vec::new();
        for (url, request) in self.mirrors.for_url(url, self.request)? {
            match get(&self.http.session(&request, url.clone()), &url).await {
                Ok(response) => return Ok(response),
                Err(error) => failures.push(error),
            }
        }
        get(self, url).await.map_err(|error| error.after(failures))
    }

    /// For one of the pairs that `Mirrors::for_registry` gives. A mirror is not owed this session's login.
    pub(crate) fn at_registry<'b>(&'b self, reference: &Reference, request: &'b Request) -> Result<Session<'b>, Error> {
        Ok(match reference.mirror {
            Some(_) => self.http.session(request, reference.registry_url(request.plain_http)?),
            None => Session { request, home: self.home.clone(), ..*self },
        })
    }

    /// It follows no redirect.
    pub async fn post(
        &self,
        url: &Url,
        authorization: Option<&str>,
        headers: &[(HeaderName, &str)],
        body: Vec<u8>,
    ) -> Result<Response, Error> {
        self.send(Method::POST, url, header_map(authorization, headers), Some(body)).await
    }

    pub(crate) async fn post_form(&self, url: &Url, fields: &[(&str, &str)]) -> Result<Response, Error> {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.post(url, None, &[(CONTENT_TYPE, "application/x-www-form-urlencoded")], form.into()).await
    }

    /// As `get`, or with HEAD.
    pub(crate) async fn follow(
        &self,
        method: Method,
        url: &Url,
        authorization: Option<&str>,
        headers: &[(HeaderName, &str)],
    ) -> Result<Response, Error> {
        let mut target = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = authorization.filter(|_| is_same_server(url, &target));
            let response = self.send(method.clone(), &target, header_map(authorization, headers), None).await?;
            let Some(location) = header(&response, LOCATION).filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            target = (target.join(location).ok())
                .filter(|next| matches!(next.scheme(), "http" | "https"))
                .ok_or_else(|| Error::at(&target, "the server redirects to something that is not an HTTP URL"))?;
        }
        Err(Error::at(url, format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response, Error> {
        let server = self.request.key(&[&url.origin().ascii_serialization()]);
        let paused = self.http.pauses.lock().get(&server).and_then(|end| end.checked_duration_since(Instant::now()));
        // The same words as for the answer itself, so that a status which quotes them does not change.
        let pause_error =
            |wait| Error::at(url, "the server is busy and asks to retry later").with_retry_after(Some(wait));
        if let Some(wait) = paused {
            return Err(pause_error(wait));
        }
        let request = self.client(url)?.request(method, url.clone()).headers(headers);
        let sent = body.into_iter().fold(request, |request, body| request.body(body)).send().await;
        let response = sent.map_err(|error| transport_error(url, error))?;
        let Some(wait) = retry_after(&response) else { return Ok(response) };
        let mut pauses = self.http.pauses.lock();
        pauses.retain(|_, end| *end > Instant::now());
        pauses.insert(server, Instant::now() + wait);
        Err(pause_error(wait))
    }

    fn client(&self, url: &Url) -> Result<Client, Error> {
        let Request { ca_pem, client_identity_pem, insecure_skip_tls_verify, pass_credentials, .. } = self.request;
        let identity =
            client_identity_pem.as_deref().filter(|_| *pass_credentials || url.host() == self.home.url.host());
        let proxy = becket_proxy::for_url(url);
        let key = self.request.key(&[&format!("{} {proxy:?}", identity.is_some())]);
        let mut clients = self.http.clients.lock();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let builder = Client::builder()
            .tls_backend_preconfigured(tls::config(ca_pem, identity, *insecure_skip_tls_verify)?)
            .user_agent(USER_AGENT)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(2);
        // Go has the proxy resolve names under either spelling.
        let proxy = proxy.map(|proxy| Proxy::all(proxy.replacen("socks5://", "socks5h://", 1))).transpose();
        let proxy = proxy.map_err(|_| Error::at(url, "the proxy's URL is not valid"))?;
        let builder = proxy.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy));
        let client = builder.build().map_err(|error| transport_error(url, error))?;
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        clients.insert(key, client.clone());
        Ok(client)
    }
}

fn header_map(authorization: Option<&str>, headers: &[(HeaderName, &str)]) -> HeaderMap {
    let all = headers.iter().cloned().chain(authorization.map(|text| (AUTHORIZATION, text)));
    let sensitive = |(name, text)| {
        let mut value = HeaderValue::from_str(text).ok()?;
        value.set_sensitive(true);
        Some((name, value))
    };
    all.filter_map(sensitive).collect()
}

pub(crate) fn basic((user, password): &Login) -> String {
    format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
}

/// The same scheme, host and port, or the usual step from HTTP up to HTTPS.
pub fn is_same_server(from: &Url, to: &Url) -> bool {
    from.origin() == to.origin()
        || (to.scheme() == "https" && from.host() == to.host() && from.port().is_none() && to.port().is_none())
}

pub(crate) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    str::from_utf8(response.headers().get(name)?.as_bytes()).ok()
}

fn retry_after(response: &Response) -> Option<Duration> {
    let refused = response.status().is_client_error() || response.status().is_server_error();
    let text = header(response, RETRY_AFTER).filter(|_| refused)?.trim();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    })?;
    (!wait.is_zero()).then(|| wait.min(MAX_RETRY_AFTER))
}

/// Passes a 200 on. The body of a refusal is not quoted, as servers echo the request in it.
pub fn expect_ok(response: Response) -> Result<Response, Error> {
    let hint = match response.status() {
        StatusCode::OK => return Ok(response),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check the credentials",
        _ => "",
    };
    Err(Error::at(response.url(), format!("the server answered {}{hint}", response.status())))
}

/// Hands over the body of a 200 piece by piece.
pub(crate) async fn stream(
    response: Response,
    limit: usize,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut response = expect_ok(response)?;
    let url = response.url().clone();
    let too_large = || Error::at(&url, format!("the answer is larger than {} MiB", limit >> 20));
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let mut left = limit;
    while let Some(chunk) = next_chunk(&mut response).await? {
        left = left.checked_sub(chunk.len()).ok_or_else(too_large)?;
        take(&chunk)?;
    }
    Ok(())
}

/// `None` at the end of the body.
pub async fn next_chunk(response: &mut Response) -> Result<Option<Vec<u8>>, Error> {
    // A fast server always has more ready, and other tasks need the thread too.
    tokio::task::yield_now().await;
    let chunk = response.chunk().await.map_err(|error| transport_error(response.url(), error))?;
    Ok(chunk.map(Vec::from))
}

pub(crate) async fn body(response: Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    stream(response, limit, |chunk| memory::reserve(chunk.len()).map(|()| bytes.extend_from_slice(chunk))).await?;
    Ok(bytes)
}

fn transport_error(url: &Url, error: reqwest::Error) -> Error {
    let step = match (error.is_connect(), error.is_request()) {
        (true, _) => "cannot connect",
        (false, true) => "the request failed",
        (false, false) => "the download failed",
    };
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::at(url, format!("{step}: {}", causes.last().unwrap_or(&error)))
}
