use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use super::*;

/// Accepts a CONNECT request, and returns its head.
fn greet_as_http(mut client: &TcpStream) -> String {
    let lines = BufReader::new(client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    head
}

fn greet_as_socks(mut client: &TcpStream) -> String {
    for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        assert!(client.read(&mut [0; 300]).unwrap() > 0);
        client.write_all(answer).unwrap();
    }
    "SOCKS".to_owned()
}

fn kubeconfig(t: &Test) -> Value {
    Output::of(t.command("kubectl").args(["config", "view", "--raw", "--output=json"])).json()
}

/// A proxy that leads every tunnel to `target`. Returns its address, and what each greeting gave.
fn tunnel_to(target: String, greet: fn(&TcpStream) -> String) -> (String, mpsc::Receiver<String>) {
    let (listener, (heads, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            heads.send(greet(&client)).unwrap();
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
    let mut config = kubeconfig(&t);
    let server = text(&config["clusters"][0]["cluster"]["server"]).replace("https://", "");
    let (proxy, heads) = tunnel_to(server.clone(), greet_as_http);
    let mut status_through = |scheme: &str| {
        config["clusters"][0]["cluster"]["proxy-url"] = json!(format!("{scheme}://me:hunter%402@{proxy}"));
        becket(&t, &format!("status -n $NS --kubeconfig {}", t.write("kubeconfig", config.to_string())))
    };

    assert_has(&status_through("http").ok(), &["InSync"]);
    let credentials = format!("Basic {}", encode_base64("me:hunter@2"));
    assert_has(&heads.try_recv().unwrap(), &[&format!("CONNECT {server} "), &credentials]);

    let complaint = refusal(status_through("ftp"), 1);
    assert_has(&complaint, &["must start with http://, https:// or socks5://"]);
    assert!(!complaint.contains("hunter"), "{complaint}");
}

#[test]
fn a_socks_proxy_is_used() {
    let t = Test::shared();
    let mut config = kubeconfig(&t);
    let cluster = &mut config["clusters"][0]["cluster"];
    let (proxy, greetings) = tunnel_to(text(&cluster["server"]).replace("https://", ""), greet_as_socks);
    cluster["proxy-url"] = json!(format!("socks5://{proxy}"));
    becket(&t, &format!("status -n $NS --kubeconfig {}", t.write("kubeconfig", config.to_string()))).ok();
    assert_eq!(greetings.try_recv().unwrap(), "SOCKS");
}

#[test]
fn loopback_needs_no_proxy_and_a_file_of_kubeconfig_may_be_missing() {
    let (t, proxy) = (Test::shared(), Server::http());
    let mut config = kubeconfig(&t);
    let user = config["users"][0]["user"].take();
    config["users"][0]["user"] = json!({"tokenFile": t.write("token", format!("{}\n", text(&user["token"])))});
    let users = json!({"apiVersion": "v1", "kind": "Config", "users": config["users"].take()});
    config["users"] = json!([]);
    let files = [t.write("users", users.to_string()), "missing".to_owned(), t.write("rest", config.to_string())];
    for no_proxy in ["", "a.test,,10.0.0.0/8, .svc,"] {
        let variables = [("KUBECONFIG", &*files.join(":")), ("HTTPS_PROXY", &proxy.url("")), ("NO_PROXY", no_proxy)];
        Output::of(t.becket_command().args(["status", "-n", t.ns()]).envs(variables)).ok();
    }
    assert!(proxy.requests().is_empty());
}

#[test]
fn credentials_that_are_refused_are_read_again() {
    let t = Test::exclusive();
    t.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: first}}");
    t.create(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "$NS"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "first", "namespace": "$NS"}],
    }));
    let (renewed, mut first) = (kubeconfig(&t), kubeconfig(&t));
    let token = Output::of(t.command("kubectl").args(["create", "token", "first", "-n", t.ns()])).ok();
    first["users"][0]["user"]["token"] = json!(token.trim());
    let path = t.write("kubeconfig", first.to_string());
    let mut becket = t.start(&["--kubeconfig", &path]);
    t.install("before", &Chart::named("values"), "");

    t.write("kubeconfig", renewed.to_string());
    t.delete("ServiceAccount", "first");
    let is_refused =
        || !Output::of(t.command("kubectl").args(["--token", token.trim(), "get", "ns"])).stderr.is_empty();
    wait_until("the server to refuse the first token", is_refused);
    t.install("after", &Chart::named("values"), "");
    assert!(becket.is_running());
}
