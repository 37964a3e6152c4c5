//! A loopback proxy in front of the test's API server, which does to each request what a rule says.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::connection::Connection;
use crate::fixture::Test;
use crate::server::Request;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pass,
    /// Answered with this code, and never seen by the server.
    Refuse(u16),
    /// Carried out, but the connection closes with no answer.
    LoseReply,
    /// Never seen by the server, and never answered.
    Swallow,
    /// Kept back until the rule gives it another fate.
    Hold,
    /// A watch is told that its version has expired.
    Expire,
}

type Rule = Box<dyn FnMut(&Request) -> Fate + Send>;

struct State {
    api: Arc<Connection>,
    rule: Mutex<Rule>,
    watches: Mutex<Vec<TcpStream>>,
    stopped: AtomicBool,
}

pub struct Proxy {
    /// The path of a kubeconfig that leads here.
    pub kubeconfig: String,
    address: String,
    state: Arc<State>,
}

impl Proxy {
    pub fn start(test: &Test) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let config = json!({
            "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
        });
        let kubeconfig = test.write(&format!("{address}.kubeconfig").replace(':', "-"), config.to_string());
        let rule: Mutex<Rule> = Mutex::new(Box::new(|_| Fate::Pass));
        let state =
            Arc::new(State { api: test.connection.clone(), rule, watches: Mutex::default(), stopped: false.into() });
        let shared = state.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::Relaxed)) {
                let state = shared.clone();
                thread::spawn(move || state.relay(socket));
            }
        });
        Self { kubeconfig, address, state }
    }

    pub fn rule(&self, rule: impl FnMut(&Request) -> Fate + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn cut_watches(&self) {
        for watch in self.state.watches.lock().unwrap().drain(..) {
            let _ = watch.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut_watches();
        self.state.stopped.store(true, Ordering::Relaxed);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(&self.address);
    }
}

impl State {
    fn relay(&self, mut socket: TcpStream) -> io::Result<()> {
        let request = Request::read(&mut BufReader::new(&socket))?;
        let head = |code: u16| format!("HTTP/1.1 {code} Status\r\nConnection: close\r\nRetry-After: 1\r\n\r\n");
        let status = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "message": "a fault of the proxy's"});
        let decide = || self.rule.lock().unwrap()(&request);
        let mut fate = decide();
        while fate == Fate::Hold && !self.stopped.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(100));
            fate = decide();
        }
        match fate {
            Fate::Refuse(code) => return write!(socket, "{}{}", head(code), status(code)),
            Fate::Expire => {
                return writeln!(socket, "{}{}", head(200), json!({"type": "ERROR", "object": status(410)}));
            }
            Fate::Swallow | Fate::Hold => return socket.read_to_end(&mut Vec::new()).map(drop),
            Fate::Pass | Fate::LoseReply => {}
        }
        if request.query.contains("watch=true") {
            self.watches.lock().unwrap().push(socket.try_clone()?);
        }
        let mut onward =
            self.api.request(request.method.parse().unwrap(), &format!("{}?{}", request.path, request.query));
        for name in
            ["accept", "content-type", "impersonate-user"].into_iter().filter(|name| !request.header(name).is_empty())
        {
            onward = onward.header(name, request.header(name));
        }
        let mut response = onward.body(request.body).send().map_err(io::Error::other)?;
        if fate == Fate::Pass {
            socket.write_all(head(response.status().as_u16()).as_bytes())?;
            io::copy(&mut response, &mut socket)?;
        }
        socket.shutdown(Shutdown::Both)
    }
}
