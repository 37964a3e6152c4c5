use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Instant;
use std::{fs, thread};

use becket_source::{Fetcher, Request};
use serde_json::json;

use crate::*;

/// A real registry, filled by the real helm.
struct Crane {
    process: Child,
    host: String,
    scratch: tempfile::TempDir,
}

impl Crane {
    fn start() -> Self {
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let arguments = ["registry", "serve", "--address", &host];
        let process = Command::new("crane").args(arguments).stderr(Stdio::null()).spawn().unwrap();
        let crane = Self { process, host, scratch: tempfile::tempdir().unwrap() };
        let start = Instant::now();
        while TcpStream::connect(&crane.host).is_err() {
            assert!(start.elapsed().as_secs() < 60, "crane does not listen");
            thread::sleep(Duration::from_millis(20));
        }
        crane
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        let output =
            command.args(arguments).current_dir(&self.scratch).env("HOME", self.scratch.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Returns the archive's digest.
    fn push(&self, version: &str, description: &str) -> String {
        let metadata = json!({"apiVersion": "v2", "name": "web", "version": version, "description": description});
        fs::create_dir_all(self.scratch.path().join("web")).unwrap();
        fs::write(self.scratch.path().join("web/Chart.yaml"), metadata.to_string()).unwrap();
        let archive = format!("web-{version}.tgz");
        self.run("helm4", &["package", "web"]);
        self.run("helm4", &["push", "--plain-http", &archive, &format!("oci://{}/team", self.host)]);
        sha256(fs::read(self.scratch.path().join(archive)).unwrap())
    }
}

impl Drop for Crane {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn oci(host: &str, suffix: &str, version: &str) -> Request {
    Request { version: version.into(), plain_http: true, ..at(format!("oci://{host}/team/web{suffix}")) }
}

#[tokio::test]
async fn charts_that_helm_pushed_are_pulled_by_tag_range_or_digest() {
    let crane = Crane::start();
    let [old, built, candidate] = ["1.0.0", "1.2.0+up3", "2.0.0-rc.1"].map(|version| crane.push(version, "first"));
    let pinned = format!("@{}", crane.run("crane", &["digest", &format!("{}/team/web:1.0.0", crane.host)]));
    let fetcher = Fetcher::new(None, 0);
    let pull = async |request: Request| fetcher.fetch(&request, Duration::ZERO).await.map(|archive| archive.digest);
    for (suffix, version, digest) in [
        ("", "1.0.0", &old),
        (":1.0.0", "", &old),
        (&pinned, "", &old),
        (&pinned, "1.0.0", &old),
        ("", "1.2.0+up3", &built),
        ("", "", &built),
        ("", "1.x", &built),
        ("", ">=1.0.0-0", &candidate),
    ] {
        assert_eq!(&pull(oci(&crane.host, suffix, version)).await.unwrap(), digest, "{suffix} {version}");
    }
    assert_fails(pull(oci(&crane.host, &pinned, "2.0.0-rc.1")).await, "the tag has the digest");
    assert_fails(pull(oci(&crane.host, "", "9.0.0")).await, "404");
    assert_fails(pull(oci(&crane.host, "", "^9")).await, "no version that matches");

    let host = crane.host.clone();
    let listing = Server::start(move |_| {
        Reply::ok(format!("entries:\n  web:\n  - urls: ['oci://{host}/team/web:1.0.0']\n    version: 1.0.0\n"))
    });
    assert_eq!(pull(Request { plain_http: true, ..web(&listing.url, "") }).await.unwrap(), old);

    let pushed_again = crane.push("1.0.0", "second");
    assert_eq!(pull(oci(&crane.host, "", "1.0.0")).await.unwrap(), pushed_again);
    assert_eq!(pull(oci(&crane.host, &pinned, "")).await.unwrap(), old);
}

fn manifest(layer_type: &str, content: &str) -> Reply {
    Reply::ok(manifest_text(layer_type, content))
}

fn manifest_text(layer_type: &str, content: &str) -> String {
    let layer = |kind: &str, content| json!({"mediaType": kind, "digest": format!("sha256:{}", sha256(content))});
    json!({"layers": [layer("provenance", "signature"), layer(layer_type, content)]}).to_string()
}

const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

#[tokio::test]
async fn a_token_is_fetched_with_the_docker_login_and_stays_with_the_registry() {
    let storage = Server::start(|_| Reply::ok("chart"));
    let tokens = Server::start(|seen| match seen.authorization() {
        Some(BASIC) => Reply::ok(r#"{"token": "", "access_token": "t0ken"}"#),
        _ => Reply::status(401),
    });
    let challenge = format!(r#"Bearer scope="repository:x:pull,push",realm="{}/token", service=hub"#, tokens.url);
    let storage_url = storage.url.clone();
    let registry = Server::start(move |seen| match seen.target.strip_prefix("/v2/team/web/").unwrap() {
        _ if seen.authorization() != Some("Bearer t0ken") => Reply::status(401).with("www-authenticate", &challenge),
        "tags/list" => Reply::ok(r#"{"tags": ["1.0.0", "v9"]}"#).with("link", r#"<?last=v9>; rel="next""#),
        "tags/list?last=v9" => Reply::ok(r#"{"tags": ["1.1.0"]}"#),
        "manifests/1.1.0" => manifest(CHART, "chart"),
        _ => Reply::status(307).with("location", &storage_url),
    });
    let request = oci(registry.host(), "", "*");
    assert_fails(fetch(&request).await, "/token: the server answered 401");
    tokens.take();

    let config = json!({"auths": {registry.host(): {"username": "me", "password": "s3cret"}}});
    assert_eq!(fetch(&Request { docker_config: Some(config.to_string().into()), ..request }).await.unwrap(), "chart");
    let scopes = "scope=repository%3Ax%3Apull%2Cpush&scope=repository%3Ateam%2Fweb%3Apull";
    assert_eq!(tokens.take_targets(), [format!("/token?service=hub&{scopes}")]);
    assert_eq!(storage.take()[0].authorization(), None);
}

#[tokio::test]
async fn an_identity_token_is_exchanged_and_a_registry_token_is_sent_as_it_is() {
    let tokens = Server::start(|_| Reply::ok(r#"{"access_token": "t0ken"}"#));
    let challenge = format!(r#"Bearer realm="{}/token",service="hub""#, tokens.url);
    let registry = Server::start(move |seen| match seen.path() {
        _ if seen.authorization() != Some("Bearer t0ken") => Reply::status(401).with("www-authenticate", &challenge),
        path if path.contains("/manifests/") => manifest(CHART, "chart"),
        _ => Reply::ok("chart"),
    });
    let with_login = |login| {
        let docker_config = Some(json!({"auths": {registry.host(): login}}).to_string().into());
        Request { docker_config, ..oci(registry.host(), "", "1.0.0") }
    };
    assert_eq!(fetch(&with_login(json!({"registrytoken": "t0ken"}))).await.unwrap(), "chart");
    assert!(tokens.take().is_empty());

    assert_eq!(fetch(&with_login(json!({"username": "0000", "identitytoken": "a&b"}))).await.unwrap(), "chart");
    let [asked] = &tokens.take()[..] else { panic!("one exchange is enough") };
    assert_eq!((&*asked.method, &*asked.target, asked.authorization()), ("POST", "/token", None));
    let form = "grant_type=refresh_token&refresh_token=a%26b&client_id=becket";
    assert_eq!(asked.body, format!("{form}&scope=repository%3Ateam%2Fweb%3Apull&service=hub"));
}

#[tokio::test]
async fn an_image_index_leads_to_the_manifest_that_holds_a_chart() {
    let listed = ["application/vnd.in-toto+json", CHART].map(|kind| manifest_text(kind, "chart"));
    let entries =
        listed.each_ref().map(|text| json!({"mediaType": "manifest", "digest": format!("sha256:{}", sha256(text))}));
    let registry = Server::start(move |seen| match listed.iter().find(|text| seen.path().ends_with(&sha256(text))) {
        Some(text) => Reply::ok(text),
        None if seen.path().contains("/blobs/") => Reply::ok("chart"),
        None if seen.headers["accept"].contains("image.index") => Reply::ok(json!({"manifests": entries}).to_string()),
        None => Reply::status(404),
    });
    assert_eq!(fetch(&oci(registry.host(), "", "1.0.0")).await.unwrap(), "chart");
}

#[tokio::test]
async fn a_tag_that_has_not_moved_is_looked_up_again_with_head_alone() {
    let digest = format!("sha256:{}", sha256(manifest_text(CHART, "chart")));
    let registry = Server::start(move |seen| match seen.path() {
        path if path.contains("/manifests/") => manifest(CHART, "chart").with("docker-content-digest", &digest),
        _ => Reply::ok("chart"),
    });
    let (fetcher, request) = (Fetcher::new(None, 1 << 20), oci(registry.host(), "", "1.0.0"));
    for expected in [&["GET", "GET"][..], &["HEAD"]] {
        assert_eq!(fetcher.fetch(&request, Duration::ZERO).await.unwrap().digest, sha256("chart"));
        assert_eq!(registry.take().iter().map(|seen| &seen.method).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_basic_challenge_is_answered_only_for_the_registry_itself() {
    let own_url = Arc::new(OnceLock::new());
    let realm = Arc::clone(&own_url);
    let storage = Server::start(move |_| {
        Reply::status(401).with("www-authenticate", format!("Bearer realm=\"{}\"", realm.get().unwrap()))
    });
    let storage_url = own_url.get_or_init(|| storage.url.clone()).clone();
    let registry = Server::start(move |seen| match seen.path().rsplit('/').next().unwrap() {
        _ if seen.authorization() != Some(BASIC) => Reply::status(401).with("www-authenticate", "Basic realm=\"x\""),
        "1.0.0" => manifest("application/tar+gzip", "chart"),
        "2.0.0" => Reply::status(307).with("location", &storage_url),
        _ => Reply::ok("chart"),
    });
    let request = |version| Request { basic_auth: login(), ..oci(registry.host(), "", version) };
    assert_eq!(fetch(&request("1.0.0")).await.unwrap(), "chart");
    assert_fails(fetch(&request("2.0.0")).await, "401");
    assert!(storage.take().iter().all(|seen| seen.authorization().is_none()));
}

#[tokio::test]
async fn what_a_registry_sends_is_checked() {
    let registry = Server::start(|seen| match seen.path() {
        "/v2/team/web/manifests/image" => manifest("application/vnd.oci.image.layer.v1.tar+gzip", "chart"),
        path if path.contains("/manifests/") => manifest(CHART, "chart"),
        _ => Reply::ok("something else"),
    });
    let pinned = format!("@sha256:{}", sha256("another manifest"));
    for (suffix, cause) in
        [(":1.0.0", "archive's SHA-256"), (&pinned, "manifest's digest"), (":image", "not a Helm chart")]
    {
        assert_fails(fetch(&oci(registry.host(), suffix, "")).await, cause);
    }
}
