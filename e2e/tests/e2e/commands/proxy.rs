use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use super::*;

/// A proxy that leads every tunnel to `target`. Returns its address, and the head of each request.
fn tunnel_to(target: String) -> (String, mpsc::Receiver<String>) {
    let (listener, (heads, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            heads.send(lines.collect::<Vec<_>>().join("\n")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address, received)
}

#[test]
fn a_kubeconfigs_proxy_is_used_and_its_password_is_never_shown() {
    let t = Test::shared();
    t.install("app", &Chart::named("web"), "");
    let mut config = Output::of(t.command("kubectl").args(["config", "view", "--raw", "--output=json"])).json();
    let server = text(&config["clusters"][0]["cluster"]["server"]).replace("https://", "");
    let (proxy, heads) = tunnel_to(server.clone());
    let mut status_through = |scheme: &str| {
        config["clusters"][0]["cluster"]["proxy-url"] = json!(format!("{scheme}://me:hunter%402@{proxy}"));
        becket(&t, &format!("status -n $NS --kubeconfig {}", t.write("kubeconfig", config.to_string())))
    };

    assert_has(&status_through("http").ok(), &["InSync"]);
    let credentials = format!("Basic {}", encode_base64("me:hunter@2"));
    assert_has(&heads.try_recv().unwrap(), &[&format!("CONNECT {server} "), &credentials]);

    let complaint = refusal(status_through("socks5"), 1);
    assert_has(&complaint, &["must start with http:// or https://"]);
    assert!(!complaint.contains("hunter"), "{complaint}");
}
