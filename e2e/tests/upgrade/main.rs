//! The current build takes over from an old one, on the same cluster and cache. hack/test-upgrade provides the old one.

mod at_rest;
mod every_write;
mod interrupted;
mod lease;
mod samples;
#[path = "../e2e/resilience/scenarios.rs"]
mod scenarios;
#[path = "../common/takeover.rs"]
mod takeover;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use becket_e2e::*;

/// Relative to the test's directory, in which both builds run.
const CACHE: &str = "--cache-dir=cache";

fn old_binary() -> PathBuf {
    repository_root().join(std::env::var_os("BECKET_OLD_BIN").expect("run these tests with hack/test-upgrade"))
}

/// The old build, behind a proxy that can stop it at a chosen request. Its requests are not in the audit log.
struct OldBuild {
    becket: Becket,
    proxy: Proxy,
}

impl OldBuild {
    fn start(t: &Test, flags: &[&str]) -> Self {
        let proxy = Proxy::start(t);
        let flags = [flags, &[CACHE, "--kubeconfig", &proxy.kubeconfig]].concat();
        Self { becket: t.start_build(&old_binary(), "becket.log", &flags), proxy }
    }

    /// Does `act`, and kills the build once it has tried to write `count` Deployments with this HTTP method. None of
    /// those writes reaches the server.
    #[track_caller]
    fn kill_at_deployments(mut self, method: &'static str, count: usize, act: impl FnOnce()) {
        let held = Arc::new(AtomicUsize::new(0));
        let counter = held.clone();
        self.proxy.rule(move |request| {
            if request.method != method || !request.path.contains("/deployments/") || request.query.contains("dryRun") {
                return Fate::Pass;
            }
            counter.fetch_add(1, Ordering::SeqCst);
            Fate::Swallow
        });
        act();
        wait_until(&format!("a {method} of each Deployment"), || held.load(Ordering::SeqCst) >= count);
        self.becket.kill();
    }
}

/// `testcharts/web`, with a hook Job, `RELEASE-migrate`, whose pod has the `fake-node/outcome` in `.Values.outcome`.
fn web_with_hook(events: &str) -> Chart {
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "{{ .Release.Name }}-migrate", "annotations": {"helm.sh/hook": events}},
        "spec": {"backoffLimit": 0, "template": {
            "metadata": {"annotations": {"fake-node/outcome": "{{ .Values.outcome }}"}},
            "spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.test/job"}]},
        }},
    });
    Chart::named("web").template("hook.yaml", job)
}

/// The spec of a HelmChart that takes `web` from this repository.
fn from_repository(repository: &Server, values: Value) -> Value {
    json!({"repo": repository.url(""), "chart": "web", "version": "1.0.0", "timeout": "30m", "values": values})
}
