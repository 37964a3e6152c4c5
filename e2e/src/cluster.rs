//! A real control plane on loopback: etcd, kube-apiserver and kube-controller-manager.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::audit::{self, AuditLog};
use crate::client::Client;
use crate::connection::Connection;
use crate::document::encode_base64;
use crate::files::write_file;
use crate::node;
use crate::pki::Authority;
use crate::process::{Process, confined_command, free_port, scratch_dir};
use crate::wait::eventually;

/// Those that act on what charts create. The rest would only cost time.
const CONTROLLERS: &str = "clusterrole-aggregation,daemonset,deployment,ephemeral-volume,garbagecollector,job,\
    namespace,persistentvolume-binder,pv-protection,pvc-protection,replicaset,resourcequota,serviceaccount,\
    serviceaccount-token,statefulset,ttl-after-finished";

/// A Unix socket in the cluster's directory; etcd wants its name to look like a host and port.
const ETCD_URL: &str = "unix://etcd:0";

pub struct Cluster {
    dir: PathBuf,
    connection: Arc<Connection>,
    pub audit: AuditLog,
    /// The controller manager, the API server and etcd, in the order in which they stop.
    processes: Mutex<Vec<Process>>,
    server_flags: String,
}

impl Cluster {
    pub fn start() -> Self {
        Self::with_server_flags("")
    }

    pub fn with_server_flags(more_flags: &str) -> Self {
        let dir = scratch_dir("cluster");
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let secret = format!("{:x}", RandomState::new().hash_one(port));
        write_credentials(&dir, &url, &secret);
        write_file(&dir.join("audit.yaml"), audit::POLICY);
        write_file(&dir.join("audit.log"), "");

        let etcd_flags = format!(
            "--data-dir data --unsafe-no-fsync --listen-peer-urls unix://peer:0
            --listen-client-urls {ETCD_URL} --advertise-client-urls {ETCD_URL}"
        );
        // Service addresses are loopback too, so a chart's webhook or APIService never dials out.
        let server_flags = format!(
            "--etcd-servers {ETCD_URL} --secure-port {port} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
            --tls-cert-file server.crt --tls-private-key-file server.key --endpoint-reconciler-type none
            --service-cluster-ip-range 127.96.0.0/16 --enable-aggregator-routing --allow-privileged
            --token-auth-file tokens.csv --authorization-mode RBAC --service-account-key-file accounts.crt
            --service-account-signing-key-file accounts.key --service-account-issuer https://kubernetes.default.svc
            --audit-policy-file audit.yaml --audit-log-path audit.log --audit-log-maxsize 10000
            --disable-admission-plugins TaintNodesByCondition --kubelet-preferred-address-types InternalIP
            --enable-priority-and-fairness=false --profiling=false {more_flags}"
        );
        let manager_flags = format!(
            "--kubeconfig controllers.kubeconfig --secure-port 0 --leader-elect=false --controllers {CONTROLLERS}
            --service-account-private-key-file accounts.key --root-ca-file ca.crt
            --kube-api-qps 500 --kube-api-burst 500 --pvclaimbinder-sync-period 2s"
        );

        let connection = Arc::new(Connection::new(url, format!("admin-{secret}")));
        let await_path = |process: &mut Process, path: &str| {
            eventually(path, || {
                assert!(process.exit_code().is_none(), "the control plane did not start:\n{}", process.log());
                connection.get(path).map_err(|error| error.to_string())
            });
        };
        let etcd = run(&dir, "etcd", &etcd_flags);
        let mut server = run(&dir, "kube-apiserver", &server_flags);
        await_path(&mut server, "/readyz");
        let mut manager = run(&dir, "kube-controller-manager", &manager_flags);
        await_path(&mut manager, "/api/v1/namespaces/default/serviceaccounts/default");
        node::start(connection.clone());
        let processes = Mutex::new(vec![manager, server, etcd]);
        Self { audit: AuditLog::open(&dir.join("audit.log")), dir, connection, processes, server_flags }
    }

    pub fn restart_server(&self) {
        let server = &mut self.processes.lock().unwrap()[1];
        server.kill();
        *server = run(&self.dir, "kube-apiserver", &self.server_flags);
        eventually("the API server", || self.connection.get("/readyz").map_err(|error| error.to_string()));
    }

    pub fn client(&self, namespace: &str) -> Client {
        Client::new(self.connection.clone(), namespace)
    }

    /// For `admin` or `becket`. Both may do everything; only becket's requests reach the audit log.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.dir.join(format!("{user}.kubeconfig"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.processes = Mutex::default();
        let _ = fs::remove_dir_all(&self.dir);
    }
}

fn run(dir: &Path, program: &str, flags: &str) -> Process {
    Process::spawn(confined_command(program, dir).args(flags.split_whitespace()), dir.join(format!("{program}.log")))
}

fn write_credentials(dir: &Path, url: &str, secret: &str) {
    let authority = Authority::of_clusters();
    write_file(&dir.join("ca.crt"), authority.pem());
    for purpose in ["server", "accounts"] {
        let identity = authority.issue();
        write_file(&dir.join(format!("{purpose}.crt")), identity.certificate);
        write_file(&dir.join(format!("{purpose}.key")), identity.key);
    }
    let mut tokens = String::new();
    for user in ["admin", "becket", "controllers"] {
        tokens += &format!("{user}-{secret},{user},{user},system:masters\n");
        let cluster = json!({"server": url, "certificate-authority-data": encode_base64(authority.pem())});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": format!("{user}-{secret}")}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
        });
        write_file(&dir.join(format!("{user}.kubeconfig")), kubeconfig.to_string());
    }
    write_file(&dir.join("tokens.csv"), tokens);
}
