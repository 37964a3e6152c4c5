//! A kubeconfig with many contexts, and the page that `becket ui` serves for them.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::becket::{Becket, binary};
use crate::fixture::Test;
use crate::process::free_port;
use crate::wait::wait_for;

#[derive(Default)]
pub struct Contexts {
    /// Each with its name, its cluster and its user.
    all: Vec<(String, Value, Value)>,
    /// They take connections, and never answer.
    silent: Vec<TcpListener>,
}

pub struct Ui {
    /// `http://ADDRESS:PORT`
    pub origin: String,
    pub token: String,
    pub process: Becket,
}

impl Contexts {
    /// The test's cluster, with an administrator's rights.
    pub fn add(&mut self, name: &str, test: &Test) -> &mut Self {
        let config: Value = serde_json::from_slice(&fs::read(test.kubeconfig()).unwrap()).unwrap();
        self.all.push((name.into(), config["clusters"][0]["cluster"].clone(), config["users"][0]["user"].clone()));
        self
    }

    /// The test's cluster, as a user with no rights.
    pub fn add_forbidden(&mut self, name: &str, test: &Test) -> &mut Self {
        self.add(name, test).all.last_mut().unwrap().2["as"] = json!("nobody");
        self
    }

    /// A loopback port on which nothing listens.
    pub fn add_down(&mut self, name: &str) -> &mut Self {
        self.add_port(name, free_port())
    }

    pub fn add_silent(&mut self, name: &str) -> &mut Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        self.silent.push(listener);
        self.add_port(name, port)
    }

    fn add_port(&mut self, name: &str, port: u16) -> &mut Self {
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true});
        self.all.push((name.into(), cluster, json!({"token": "none"})));
        self
    }

    /// Writes the kubeconfig in the test's directory, and returns its path. The first context is the current one.
    pub fn save(&self, test: &Test) -> String {
        let list = |item: fn(&(String, Value, Value)) -> Value| self.all.iter().map(item).collect::<Value>();
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.all[0].0,
            "clusters": list(|(name, cluster, _)| json!({"name": name, "cluster": cluster})),
            "users": list(|(name, _, user)| json!({"name": name, "user": user})),
            "contexts": list(|(name, ..)| json!({"name": name, "context": {"cluster": name, "user": name}})),
        });
        test.write("contexts.kubeconfig", config.to_string())
    }

    /// Starts `becket ui`.
    #[track_caller]
    pub fn serve(&self, test: &Test, flags: &[&str]) -> Ui {
        let mut command = test.command(binary().to_str().unwrap());
        test.write(".kube/config", fs::read(self.save(test)).unwrap());
        command.env_remove("KUBECONFIG").arg("ui").args(flags);
        let process = test.spawn(command, &format!("ui-{}.log", free_port()));
        let (origin, token) = wait_for("becket ui to print its address", || {
            let log = process.log();
            let (origin, token) = log.split_once('\n')?.0.split_once("/?token=")?;
            Some((origin.to_owned(), token.to_owned()))
        });
        Ui { origin, token, process }
    }
}
