//! What must hold once the current build has taken over from an old one.

use std::collections::HashSet;

use becket_e2e::*;

/// The writes since `mark` as `VERB NAME URI`. A new build may bring new CRDs and new conditions, so this leaves out the
/// writes to CRDs, and the first write to each status.
pub fn writes_since(t: &Test, mark: Mark) -> Vec<String> {
    let writes = t.writes_since(mark).into_iter().filter(|write| write.resource != "customresourcedefinitions");
    let mut statuses = HashSet::new();
    let writes = writes.filter(|write| !(write.uri.contains("/status?") && statuses.insert(write.uri.clone())));
    writes.map(|write| format!("{} {} {}", write.verb, write.name, write.uri)).collect()
}

/// For a release of `testcharts/web`: the history is `expected` to both helms, the newest revision has `password`, and
/// a repair brings that password back and adds no revision.
#[track_caller]
pub fn assert_deployed(t: &Test, client: &Client, release: &str, expected: &[&str], password: &str) {
    client.wait_history(release, expected);
    client.wait_ready(release);
    assert_eq!(client.secret_value(release, "password"), password);

    let uid = client.uid("Secret", release);
    client.delete("Secret", release);
    client.wait_recreated("Secret", release, &uid);
    assert_eq!(client.secret_value(release, "password"), password);

    for helm in t.helms() {
        let target = format!("{release} --namespace {}", client.ns());
        let line = |revision: &Value| format!("{} {}", revision["revision"], text(&revision["status"]));
        let history: Vec<_> = items(&helm.json(&format!("history {target}"))).iter().map(line).collect();
        assert_eq!(history, expected, "{}", helm.program);
        assert!(helm.run(&format!("get manifest {target}")).contains(&encode_base64(password)), "{}", helm.program);
    }
}
