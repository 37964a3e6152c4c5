//! Runs a Deployment's Pod from becket's built image, with no container engine: one process in a changed root.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::becket::{Becket, binary};
use crate::client::{Client, JSON};
use crate::document::{items, text};
use crate::files::{repository_root, write_file};
use crate::fixture::Test;
use crate::pki::Authority;
use crate::process::{Output, free_port, scratch_dir};
use crate::registry::Registry;
use crate::wait::wait_for;

struct Image {
    files: PathBuf,
    config: Value,
}

impl Image {
    /// `hack/image` builds it, and a real registry and client unpack it.
    fn build(t: &Test) -> Self {
        let (dir, registry) = (scratch_dir("image"), Registry::start(t));
        let run = |program: &str, arguments: &[&str]| Output::of(t.command(program).current_dir(&dir).args(arguments));
        let unpack = |archive, to| tar::Archive::new(File::open(dir.join(archive)).unwrap()).unpack(dir.join(to));
        let (script, name) = (repository_root().join("hack/image"), format!("{}/becket", registry.host()));
        run(script.to_str().unwrap(), &["--output=image.tar", binary().to_str().unwrap()]).ok();
        unpack("image.tar", "layout").unwrap();
        run("crane", &["push", "layout", &name]).ok();
        run("crane", &["export", &name, "files.tar"]).ok();
        unpack("files.tar", "files").unwrap();
        Self { files: dir.join("files"), config: run("crane", &["config", &name]).json()["config"].take() }
    }
}

/// A running Pod. Dropping it kills it.
pub struct Pod {
    pub becket: Becket,
    /// The Pod's `/`. A host path is an empty directory of root's in it, for the test to fill.
    pub root: PathBuf,
    container: Value,
}

impl Pod {
    /// A port for `listen.port`, so that no test binds the chart's default.
    pub fn free_port() -> u16 {
        free_port()
    }

    /// Starts the Pod of a Deployment's current template, with its user, arguments, variables, volumes and token.
    #[track_caller]
    pub fn run(t: &Test, deployment: &str) -> Self {
        static IMAGE: OnceLock<Image> = OnceLock::new();
        let image = IMAGE.get_or_init(|| Image::build(t));
        let template = &t.get("Deployment", deployment)["spec"]["template"]["spec"];
        let is_current = |pod: &Value| pod["spec"]["containers"][0]["args"] == template["containers"][0]["args"];
        let pod = wait_for("a Pod", || t.list("Pod").into_iter().find(|pod| is_current(pod) && is_placed(pod)));
        let container = pod["spec"]["containers"][0].clone();

        let root = scratch_dir("pod").join("root");
        Output::of(t.command("cp").arg("-al").args([&image.files, &root])).ok();
        fill_devices(&root.join("dev"));
        for mount in items(&container["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            fill_volume(t, &pod, volume.unwrap(), &root.join(&text(&mount["mountPath"])[1..]));
        }

        let variables = variables(t, &pod);
        let expand = |argument: &Value| {
            let replace = |text: String, (name, value): &(String, String)| text.replace(&format!("$({name})"), value);
            variables.iter().fold(text(argument).to_owned(), replace)
        };
        let image_user = text(&image.config["User"]).split(':').next().unwrap().parse().unwrap();
        let user = pod["spec"]["securityContext"]["runAsUser"].as_u64().unwrap_or(image_user);
        assert!(user != 0 || pod["spec"]["securityContext"]["runAsNonRoot"] != true, "a kubelet would refuse it");
        // Only root may change its root directly. Others need a user namespace.
        let is_root = root.metadata().unwrap().uid() == 0;
        let become_user = if is_root { ["--setuid", "--setgid"] } else { ["--map-user", "--map-group"] };

        let mut command = t.command("unshare");
        command.args(become_user.map(|flag| format!("{flag}={user}"))).arg("--root").arg(&root);
        command.args(items(&image.config["Entrypoint"]).iter().chain(items(&container["args"])).map(expand));
        command.env_remove("KUBECONFIG").env_remove("TMPDIR").env("HOME", "/").envs(variables.iter().cloned());
        Self { becket: Becket::spawn(command, t.dir().join("becket.log")), root, container }
    }

    /// Ends it as a kubelet does, and asserts a clean exit.
    #[track_caller]
    pub fn stop(mut self) {
        self.becket.signal("TERM");
        assert_eq!(self.becket.wait_exit(), 0);
    }

    /// Whether `livenessProbe` or `readinessProbe` passes.
    pub fn passes(&self, probe: &str) -> bool {
        let probe = &self.container[probe]["httpGet"];
        let port = items(&self.container["ports"]).iter().find(|port| port["name"] == probe["port"]).unwrap();
        let client = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        let answer = client.get(format!("http://127.0.0.1:{}{}", port["containerPort"], text(&probe["path"]))).send();
        answer.is_ok_and(|answer| answer.status().is_success())
    }
}

/// A static binary reads these, which every container has. Only root could make real devices.
fn fill_devices(dir: &Path) {
    let mut random = vec![0; 1 << 20];
    File::open("/dev/urandom").unwrap().read_exact(&mut random).unwrap();
    ["random", "urandom"].iter().for_each(|name| write_file(&dir.join(name), &random));
}

fn is_placed(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string() && pod["metadata"].get("deletionTimestamp").is_none()
}

/// Later ones win.
fn variables(api: &Client, pod: &Value) -> Vec<(String, String)> {
    let (host, port) = api.connection.url.trim_start_matches("https://").split_once(':').unwrap();
    let given = items(&pod["spec"]["containers"][0]["env"]).iter().map(|variable| {
        let field = text(&variable["valueFrom"]["fieldRef"]["fieldPath"]).split('.').fold(pod, |at, key| &at[key]);
        (text(&variable["name"]), text(variable.get("value").unwrap_or(field)))
    });
    let all = [("KUBERNETES_SERVICE_HOST", host), ("KUBERNETES_SERVICE_PORT", port)].into_iter().chain(given);
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn fill_volume(api: &Client, pod: &Value, volume: &Value, dir: &Path) {
    fs::create_dir_all(dir).unwrap();
    let (kind, source) = volume.as_object().unwrap().iter().find(|(key, _)| *key != "name").unwrap();
    match kind.as_str() {
        "emptyDir" => fs::set_permissions(dir, Permissions::from_mode(0o777)).unwrap(),
        "hostPath" => fs::set_permissions(dir, Permissions::from_mode(0o700)).unwrap(),
        "configMap" => {
            for (key, content) in api.get("ConfigMap", text(&source["name"]))["data"].as_object().unwrap() {
                let item = items(&source["items"]).iter().find(|item| item["key"] == *key);
                write_file(&dir.join(item.map_or(key.as_str(), |item| text(&item["path"]))), text(content));
            }
        }
        // The API server adds this one, for the ServiceAccount.
        "projected" => {
            let path = format!("{}/token", api.path("ServiceAccount", text(&pod["spec"]["serviceAccountName"])));
            let answer = api.raw("POST", &path, JSON, &json!({"spec": {}})).unwrap();
            write_file(&dir.join("token"), text(&answer["status"]["token"]));
            write_file(&dir.join("ca.crt"), Authority::of_clusters().pem());
            write_file(&dir.join("namespace"), api.ns());
        }
        _ => panic!("there is no stand-in for the volume {volume}"),
    }
}
