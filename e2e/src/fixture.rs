//! What a test runs in.

use std::collections::HashMap;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::json;

use crate::audit::{ApiRequest, Mark};
use crate::becket::{Becket, RESYNC, becket_command, resync_override, run_command};
use crate::chart::Chart;
use crate::client::Client;
use crate::cluster::Cluster;
use crate::document::{Document, items, text};
use crate::files::write_file;
use crate::helm::Helm;
use crate::pool::{BECKET_CRDS, Lease, remove_crds};
use crate::process::{Output, command, confined_command, next_serial, read_lossy, scratch_dir};
use crate::status::condition;
use crate::wait::wait_until;

struct Shared {
    cluster: Arc<Cluster>,
    home: PathBuf,
    becket: Mutex<Becket>,
}

static SHARED: LazyLock<Shared> = LazyLock::new(|| {
    let (cluster, home) = (Arc::new(Cluster::start()), scratch_dir("shared"));
    // becket prunes nothing from a directory that is suddenly empty.
    write_file(&home.join("manifests/always-here.yaml"), "# No objects.\n");
    let mut becket = Becket::spawn(run_command(&cluster, &home, &home.join("manifests"), &[]), home.join("becket.log"));
    wait_until("becket's CRDs", || {
        assert!(becket.is_running(), "becket exited:\n{}", becket.log());
        has_becket_crds(&cluster.client(""))
    });
    Shared { cluster, home, becket: Mutex::new(becket) }
});

fn has_becket_crds(client: &Client) -> bool {
    let established = |crd| condition(&crd, "Established")["status"] == "True";
    BECKET_CRDS.iter().all(|name| client.find("CustomResourceDefinition", name).is_some_and(established))
}

/// One test's namespace, scratch directory and cluster. It dereferences to a [`Client`] in that namespace.
pub struct Test {
    client: Client,
    cluster: Arc<Cluster>,
    dir: PathBuf,
    /// Where the operator keeps `manifests/` and `becket.log`: `dir`, unless the operator is the shared one.
    operator_home: PathBuf,
    _lease: Option<Lease>,
}

impl Test {
    /// Beside other tests, under one `becket run --manifests DIR --resync 2s --grace 2s`. The cheapest by far.
    /// Whatever lies outside the namespace needs `$NS` in its name.
    pub fn shared() -> Self {
        let running = SHARED.becket.lock().unwrap().is_running();
        assert!(running, "the shared becket has exited:\n{}", last_lines(&SHARED.home.join("becket.log"), ""));
        Self::new(SHARED.cluster.clone(), Some(SHARED.home.clone()), None)
    }

    /// Alone on a reused cluster that has becket's CRDs. No operator runs until `start`.
    pub fn exclusive() -> Self {
        let test = Self::leased();
        if !has_becket_crds(&test) {
            test.becket(&["run", "--once"]).ok();
        }
        test
    }

    /// Alone on a reused cluster that has no CRDs at all. Tests may install and change any.
    pub fn bare() -> Self {
        let test = Self::leased();
        remove_crds(&test, |_| true);
        test
    }

    /// Alone on a new cluster, which costs more than ten ordinary tests.
    pub fn fresh() -> Self {
        Self::fresh_with("")
    }

    /// The same, with more flags for kube-apiserver.
    pub fn fresh_with(server_flags: &str) -> Self {
        Self::new(Arc::new(Cluster::with_server_flags(server_flags)), None, None)
    }

    fn leased() -> Self {
        let lease = Lease::acquire();
        Self::new(lease.cluster(), None, Some(lease))
    }

    fn new(cluster: Arc<Cluster>, shared_home: Option<PathBuf>, lease: Option<Lease>) -> Self {
        // Of one length, so that no test's name is part of another's.
        let namespace = format!("t{:05}", next_serial());
        let dir = scratch_dir(&namespace);
        let operator_home = shared_home.unwrap_or_else(|| dir.clone());
        fs::create_dir_all(operator_home.join("manifests")).unwrap();
        let test = Self { client: cluster.client(&namespace), cluster, dir, operator_home, _lease: lease };
        test.create_namespace(&namespace);
        test
    }

    fn is_shared(&self) -> bool {
        self.operator_home != self.dir
    }

    fn create_namespace(&self, name: &str) -> Client {
        self.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.at(name)
    }

    /// `NAMESPACE-suffix`: a name that no other test uses.
    pub fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.ns())
    }

    /// Creates the namespace `name(suffix)`, and returns a client in it.
    pub fn namespace(&self, suffix: &str) -> Client {
        self.create_namespace(&self.name(suffix))
    }

    /// A scratch directory, which is also the working directory of the programs that the test runs.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Writes a file in `dir`, and returns its path.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.dir.join(relative);
        write_file(&path, content);
        path.display().to_string()
    }

    /// Writes a chart's archive for helm, and returns its path.
    pub fn save(&self, chart: &Chart) -> String {
        self.write(&chart.file_name(), chart.archive())
    }

    pub fn manifests(&self) -> PathBuf {
        self.operator_home.join("manifests")
    }

    /// `NAMESPACE-stem.yaml` in the manifests directory.
    pub fn manifest_path(&self, stem: &str) -> PathBuf {
        self.manifests().join(format!("{}.yaml", self.name(stem)))
    }

    /// Writes `manifest_path(stem)` in one step, and returns its Addon as an owner: `addon/NAMESPACE-stem`.
    pub fn write_manifest(&self, stem: &str, content: impl Document) -> String {
        fs::rename(self.write(&format!("{stem}.new"), self.fill(content)), self.manifest_path(stem)).unwrap();
        format!("addon/{}", self.name(stem))
    }

    /// Starts `becket run` with `flags`. `--manifests`, `--resync 2s` and `--grace 2s` are added unless given.
    pub fn start(&self, flags: &[&str]) -> Becket {
        self.start_with_env(flags, &[])
    }

    pub fn start_with_env(&self, flags: &[&str], variables: &[(&str, &str)]) -> Becket {
        assert!(!self.is_shared(), "the shared cluster has its operator; use Test::exclusive");
        let mut command = run_command(&self.cluster, &self.dir, &self.manifests(), flags);
        command.envs(variables.iter().copied());
        Becket::spawn(command, self.dir.join("becket.log"))
    }

    /// As `start`, but runs any build of becket, with its output in this file of `dir`.
    pub fn start_build(&self, build: &Path, log: &str, flags: &[&str]) -> Becket {
        let usual = run_command(&self.cluster, &self.dir, &self.manifests(), flags);
        let mut command = command(build, &self.dir);
        command.args(usual.get_args()).env("KUBECONFIG", self.cluster.kubeconfig("becket"));
        self.spawn(command, log)
    }

    /// As `start`, but no file can grow, the log included.
    pub fn start_on_full_disk(&self, flags: &[&str]) -> Becket {
        let becket = run_command(&self.cluster, &self.dir, &self.manifests(), flags);
        let mut shell = command("bash", &self.dir);
        shell
            .args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$0" "$@""#])
            .arg(becket.get_program())
            .args(becket.get_args());
        shell.env("KUBECONFIG", self.cluster.kubeconfig("becket"));
        Becket::spawn(shell, self.dir.join("becket.log"))
    }

    /// Kills kube-apiserver and starts it again. Only for a `fresh` cluster, whose stand-in node it ends.
    pub fn restart_api_server(&self) {
        self.cluster.restart_server();
    }

    /// Runs becket to its end with exactly these arguments.
    #[track_caller]
    pub fn becket(&self, arguments: &[&str]) -> Output {
        Output::of(becket_command(&self.cluster, &self.dir).args(arguments))
    }

    /// becket with no arguments yet, as the user whose requests the audit log has.
    pub fn becket_command(&self) -> Command {
        becket_command(&self.cluster, &self.dir)
    }

    /// Starts a command, with its output in this file of `dir`.
    pub fn spawn(&self, command: Command, log: &str) -> Becket {
        Becket::spawn(command, self.dir.join(log))
    }

    /// The operator's log so far. The shared one's covers all tests.
    pub fn log(&self) -> String {
        read_lossy(&self.operator_home.join("becket.log"))
    }

    /// An administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.cluster.kubeconfig("admin")
    }

    /// Any program, with an administrator's `KUBECONFIG`. `Output::of` runs it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = command(program, &self.dir);
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// Runs a program that may know public hosts, and returns its output. The words of `line` are split at white space.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let mut command = confined_command(words.next().unwrap(), &self.dir);
        Output::of(command.env("COSIGN_PASSWORD", "").args(words)).ok()
    }

    fn helm(&self, program: &'static str) -> Helm {
        Helm { program, home: self.dir.clone(), kubeconfig: self.kubeconfig(), namespace: self.ns().to_owned() }
    }

    pub fn helm3(&self) -> Helm {
        self.helm("helm3")
    }

    pub fn helm4(&self) -> Helm {
        self.helm("helm4")
    }

    pub fn helms(&self) -> [Helm; 2] {
        [self.helm3(), self.helm4()]
    }

    pub fn mark(&self) -> Mark {
        self.cluster.audit.mark()
    }

    /// becket's requests since `mark`. On the shared cluster, those whose path or object has this test's name in it.
    pub fn requests_since(&self, mark: Mark) -> Vec<ApiRequest> {
        let ours = |request: &ApiRequest| request.uri.contains(self.ns()) || request.name.contains(self.ns());
        self.cluster.audit.since(mark, |request| !self.is_shared() || ours(request))
    }

    pub fn writes_since(&self, mark: Mark) -> Vec<ApiRequest> {
        self.requests_since(mark).into_iter().filter(ApiRequest::is_write).collect()
    }

    /// Waits for `count` whole periodic passes of an operator with the usual `--resync`. Each pass lists the kinds in
    /// use across the cluster. The way to show that something does not happen.
    ///
    /// Under `BECKET_E2E_RESYNC` there may be no pass to wait for, so it sleeps for as long as they usually take.
    #[track_caller]
    pub fn wait_passes(&self, count: u32) {
        if resync_override().is_some() {
            // The usual wait also covers the rest of the period in which it begins.
            return thread::sleep(RESYNC * (count + 1));
        }
        let (mark, start) = (self.mark(), Instant::now());
        let is_sweep = |request: &ApiRequest| request.verb == "list" && request.namespace.is_empty();
        wait_until(&format!("{count} periodic passes"), || {
            let mut repeats = HashMap::<String, u32>::new();
            for request in self.cluster.audit.since(mark, is_sweep) {
                *repeats.entry(request.uri).or_default() += 1;
            }
            // A pass is known to be over when the next one has begun.
            start.elapsed() >= RESYNC * count && repeats.values().any(|&repeats| repeats > count)
        });
    }

    /// Lets work in flight end, and then asserts that `count` periodic passes write nothing.
    #[track_caller]
    pub fn assert_quiet(&self, count: u32) {
        self.wait_passes(1);
        let mark = self.mark();
        self.wait_passes(count);
        let writes: Vec<_> = self.writes_since(mark).iter().map(|w| format!("{} {}", w.verb, w.uri)).collect();
        assert!(writes.is_empty(), "becket wrote with nothing to do: {writes:#?}");
    }

    /// Spares the shared operator the work of tests that are over.
    fn withdraw(&self) {
        for entry in fs::read_dir(self.manifests()).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(self.ns()) {
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
        let client = self.client.clone();
        thread::spawn(move || {
            // Until the operator has seen the files go, it would bring their objects back.
            thread::sleep(RESYNC);
            let addons = client.at("kube-system");
            for addon in addons.list("Addon").iter().filter(|a| text(&a["spec"]["source"]).contains(client.ns())) {
                let _ = addons.try_delete("Addon", text(&addon["metadata"]["name"]));
            }
            let charts = format!("/apis/helm.cattle.io/v1/namespaces/{}/helmcharts", client.ns());
            let _ = client.raw("DELETE", &charts, "application/json", &json!({}));
        });
    }

    fn describe_failure(&self) {
        let charts = self.raw_get(&format!("/apis/helm.cattle.io/v1/namespaces/{}/helmcharts", self.ns()));
        for chart in items(&charts.unwrap_or_default()["items"]) {
            eprintln!(
                "--- HelmChart {}: {:.2000}",
                chart["metadata"]["name"],
                chart["status"]["conditions"].to_string()
            );
        }
        let topic = if self.is_shared() { self.ns() } else { "" };
        eprintln!("--- becket's log:\n{}", last_lines(&self.operator_home.join("becket.log"), topic));
    }
}

fn last_lines(log: &Path, topic: &str) -> String {
    let log = read_lossy(log);
    let lines: Vec<_> = log.lines().filter(|line| line.contains(topic) || line.contains("panicked")).collect();
    lines[lines.len().saturating_sub(40)..].iter().map(|line| format!("{line:.600}\n")).collect()
}

impl Deref for Test {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        if thread::panicking() {
            self.describe_failure();
        }
        if self.is_shared() {
            self.withdraw();
        }
        let _ = fs::remove_dir_all(&self.dir);
    }
}
