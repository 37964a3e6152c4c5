//! An HTTP server that a closure scripts, and that remembers what it was asked.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Seen {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn authorization(&self) -> Option<&str> {
        self.headers.get("authorization").map(String::as_str)
    }
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn ok(body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().to_vec(), ..Self::status(200) }
    }

    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub fn start(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_tls(None, script)
    }

    pub fn with_tls(tls: Option<ServerConfig>, script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (log, tls) = (Arc::clone(&seen), tls.map(Arc::new));
        let script = Arc::new(move |seen: Seen| {
            log.lock().unwrap().push(seen.clone());
            script(&seen)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, tls) = (Arc::clone(&script), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &*script),
                    None => answer(stream, &*script),
                });
            }
        });
        Self { url, seen }
    }

    pub fn host(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn take_targets(&self) -> Vec<String> {
        self.take().into_iter().map(|seen| seen.target).collect()
    }
}

fn answer(mut stream: impl Read + Write, script: &dyn Fn(Seen) -> Reply) -> Option<()> {
    let mut reader = BufReader::new(&mut stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let (method, target) = (first.split(' ').next()?.to_owned(), first.split(' ').nth(1)?.to_owned());
    let headers: HashMap<_, String> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())))
        .collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let body = std::io::read_to_string(reader.take(length)).ok()?;
    let mut reply = script(Seen { method, target, headers, body });
    if reply.headers.iter().all(|(name, _)| *name != "content-length") {
        reply.headers.push(("content-length", reply.body.len().to_string()));
    }
    let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\n{headers}\r\n", reply.status);
    stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(&reply.body)).and_then(|()| stream.flush()).ok()
}
