//! A loopback HTTP server with programmable routes: chart repositories, token services, webhooks.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::chart::Chart;
use crate::document::{sha256, text};
use crate::pki::Authority;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As sent, without the query.
    pub path: String,
    pub query: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub at: Instant,
}

impl Request {
    /// The header's value, or "".
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub(crate) fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let target = parsed.path.unwrap_or("");
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let header = |h: &httparse::Header| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned());
        let mut request = Self {
            method: parsed.method.unwrap_or("").to_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
            headers: parsed.headers.iter().map(header).collect(),
            body: Vec::new(),
            at: Instant::now(),
        };
        stream.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body)?;
        Ok(request)
    }
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Arc<Vec<u8>>,
    cut_at: Option<usize>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: Arc::new(body.into()), cut_at: None }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn json(value: &Value) -> Self {
        Self::ok(value.to_string()).header("Content-Type", "application/json")
    }

    pub fn redirect(location: &str) -> Self {
        Self::new(302, "").header("Location", location)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Announces the whole body, and hangs up after `length` bytes of it.
    pub fn cut_at(self, length: usize) -> Self {
        Self { cut_at: Some(length), ..self }
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The same status and headers, with another body.
    pub fn with_body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Arc::new(body.into()), ..self }
    }

    fn write(&self, stream: &mut impl Write, with_body: bool) -> io::Result<()> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (status, length) = (self.status, self.body.len());
        let head =
            format!("HTTP/1.1 {status} Status\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n");
        stream.write_all(head.as_bytes())?;
        if with_body {
            stream.write_all(&self.body[..self.cut_at.unwrap_or(length)])?;
        }
        stream.flush()
    }
}

type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;
type Guard = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

#[derive(Default)]
struct State {
    routes: Mutex<HashMap<String, Handler>>,
    guard: Mutex<Option<Guard>>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl State {
    fn answer(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let request = Request::read(&mut stream)?;
        self.requests.lock().unwrap().push(request.clone());
        let guard = self.guard.lock().unwrap().clone();
        let handler = self.routes.lock().unwrap().get(&request.path).cloned();
        let response = guard.and_then(|guard| guard(&request)).or_else(|| handler.map(|handler| handler(&request)));
        response.unwrap_or_else(|| Response::new(404, "not found")).write(stream.get_mut(), request.method != "HEAD")
    }
}

/// Stops listening when dropped.
pub struct Server {
    scheme: &'static str,
    port: u16,
    state: Arc<State>,
}

impl Server {
    pub fn http() -> Self {
        Self::start(None)
    }

    /// With a certificate from `Authority::private`.
    pub fn https() -> Self {
        Self::tls(Authority::private(), None)
    }

    /// With a certificate from `issuer`. Given `clients`, it admits only those with a certificate from there.
    pub fn tls(issuer: &Authority, clients: Option<&Authority>) -> Self {
        let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |clients| {
            let mut roots = RootCertStore::empty();
            roots.add(certificate(&clients.pem())).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
        });
        let identity = issuer.issue();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(verifier);
        Self::start(Some(Arc::new(config.with_single_cert(vec![certificate(&identity.certificate)], key).unwrap())))
    }

    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let server = Self { scheme, port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = server.state.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.stopped.load(Ordering::Relaxed)) {
                let (state, tls) = (state.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(config) => state.answer(StreamOwned::new(ServerConnection::new(config).unwrap(), socket)),
                    None => state.answer(socket),
                });
            }
        });
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `127.0.0.1:PORT`
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `path` is empty or starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.host())
    }

    /// Sets or replaces the handler of one path. Each request has a thread of its own, so a handler may block.
    pub fn route(&self, path: &str, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) {
        self.state.routes.lock().unwrap().insert(path.to_owned(), Arc::new(handler));
    }

    pub fn respond(&self, path: &str, response: Response) {
        self.route(path, move |_| response.clone());
    }

    /// Sets or replaces what sees every request first, and may answer it in place of the routes.
    pub fn guard(&self, guard: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        *self.state.guard.lock().unwrap() = Some(Arc::new(guard));
    }

    /// Serves a chart's archive, and returns its URL.
    pub fn serve_chart(&self, chart: &Chart) -> String {
        let path = format!("/{}", chart.file_name());
        self.respond(&path, Response::ok(chart.archive()));
        self.url(&path)
    }

    /// Makes this a repository of exactly these charts, with relative URLs, and returns its URL.
    pub fn publish(&self, charts: &[&Chart]) -> String {
        let mut entries = HashMap::<String, Vec<Value>>::new();
        for chart in charts {
            self.serve_chart(chart);
            let mut entry = chart.metadata().clone();
            entry["urls"] = json!([chart.file_name()]);
            entry["digest"] = json!(sha256(chart.archive()));
            entries.entry(text(&entry["name"]).to_owned()).or_default().push(entry);
        }
        let index = serde_saphyr::to_string(
            &json!({"apiVersion": "v1", "entries": entries, "generated": "2026-01-01T00:00:00Z"}),
        )
        .unwrap();
        self.respond("/index.yaml", Response::ok(index));
        self.url("")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn requests_to(&self, path: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.path == path).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::Relaxed);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.host());
    }
}
