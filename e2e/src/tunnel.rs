//! A loopback TCP tunnel to the test's API server, whose connections can go silent.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::fixture::Test;

#[derive(Default)]
struct State {
    opened: AtomicUsize,
    /// Connections with a lower number are silent.
    first_alive: AtomicUsize,
}

pub struct Tunnel {
    /// For `--server`.
    pub url: String,
    state: Arc<State>,
}

impl Tunnel {
    pub fn start(test: &Test) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self { url: format!("https://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let request = test.connection.request(reqwest::Method::GET, "/").build().unwrap();
        let (server, state) = (request.url().authority().to_owned(), tunnel.state.clone());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&server) else { return };
                let number = state.opened.fetch_add(1, Ordering::SeqCst);
                for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                    let state = state.clone();
                    thread::spawn(move || relay(from, to, || number >= state.first_alive.load(Ordering::SeqCst)));
                }
            }
        });
        tunnel
    }

    /// The connections that are open stay open, but carry nothing more. New ones work.
    pub fn go_silent(&self) {
        self.state.first_alive.store(self.state.opened.load(Ordering::SeqCst), Ordering::SeqCst);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, is_alive: impl Fn() -> bool) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if is_alive() {
            to.write_all(&buffer[..length])?;
        }
    }
    if is_alive() { to.shutdown(Shutdown::Both) } else { Ok(()) }
}
