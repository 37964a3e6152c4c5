//! Who may see the page. It shows all that the user may read, so neither another user of the machine nor a web site may.

use std::net::IpAddr;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, HOST, REFERRER_POLICY, SET_COOKIE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use data_encoding::HEXLOWER;

use super::page::notice;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct Guard {
    pub token: String,
    /// All ports of a host share their cookies, so the name has the port.
    cookie: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self, String> {
        let mut bytes = [0; 16];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| "cannot make a random token")?;
        Ok(Self { token: HEXLOWER.encode(&bytes), cookie: format!("becket-{port}") })
    }

    /// Whether the token is under this name, in a query or a list of cookies.
    fn is_in(&self, pairs: &str, name: &str) -> bool {
        let mut pairs = pairs.split(['&', ';']).filter_map(|pair| pair.trim().split_once('='));
        pairs
            .any(|(key, value)| key == name && verify_slices_are_equal(value.as_bytes(), self.token.as_bytes()).is_ok())
    }
}

pub(super) async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (headers, uri) = (request.headers(), request.uri());
    let has_token = guard.is_in(uri.query().unwrap_or_default(), "token");
    let has_cookie =
        headers.get_all(COOKIE).iter().flat_map(HeaderValue::to_str).any(|one| guard.is_in(one, &guard.cookie));
    let mut response = if !headers.get(HOST).and_then(|host| host.to_str().ok()).is_some_and(is_own_host) {
        notice(StatusCode::FORBIDDEN, "Wrong host", "Use the IP address that becket ui has printed, or localhost.")
    } else if has_token || has_cookie || uri.path().starts_with("/assets/") {
        let mut response = next.run(request).await;
        let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Strict", guard.cookie, guard.token);
        response
            .headers_mut()
            .extend(HeaderValue::try_from(cookie).ok().filter(|_| has_token).map(|one| (SET_COOKIE, one)));
        response
    } else {
        notice(
            StatusCode::UNAUTHORIZED,
            "The token is missing",
            "Open the whole address that becket ui has printed. Each start makes a new one.",
        )
    };
    let safeguards = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(safeguards.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A web site can point a name of its own at this machine, but not an IP address. The port may be a tunnel's.
fn is_own_host(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        authority.host().eq_ignore_ascii_case("localhost")
            || authority.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}
