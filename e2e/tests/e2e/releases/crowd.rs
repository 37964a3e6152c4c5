//! Many changes at once.

use becket_e2e::*;

use super::accounts::create_deployer;

const RELEASES: usize = 64;
const WITH_ACCOUNT: &str = "app-10";
const OVERTAKEN: &str = "app-20";

/// Leaves a failed revision that only a list finds, as no number leads to it.
fn put_stray(client: &Client, release: &str, number: u32) {
    let mut stray = client.revision(release, 1);
    (stray["version"], stray["info"]["status"]) = (json!(number), json!("failed"));
    client.put_revision(&stray);
}

#[test]
fn a_crowd_shares_its_lists_and_still_sees_each_history() {
    let t = Test::exclusive();
    let (proxy, names) = (Proxy::start(&t), (0..RELEASES).map(|number| format!("app-{number:02}")));
    create_deployer(&t);
    let apply_all = |message: &str| {
        for name in names.clone() {
            let account = if name == WITH_ACCOUNT { "deployer" } else { "" };
            let spec = json!({"values": {"message": message}, "serviceAccountName": account});
            t.apply_chart(&name, &Chart::new("empty"), spec);
        }
        assert_eq!(t.start(&["--once", "--resync", "1h", "--kubeconfig", &proxy.kubeconfig]).wait_exit(), 0);
    };
    apply_all("first");
    names.clone().for_each(|name| put_stray(&t, &name, 4));
    // Between the list and its check, all that was listed of one release is pushed out.
    let (mark, mut client) = (t.mark(), Some(t.at(t.ns())));
    proxy.rule(move |request| {
        if let Some(client) = client.take_if(|_| request.path.ends_with(&format!("{OVERTAKEN}.v4"))) {
            put_stray(&client, OVERTAKEN, 7);
            for number in [1, 4] {
                client.delete("Secret", &format!("sh.helm.release.v1.{OVERTAKEN}.v{number}"));
            }
        }
        Fate::Pass
    });
    apply_all("second");

    for name in names {
        let history = t.history(&name);
        let deployed: Vec<_> = history.iter().filter(|revision| revision.ends_with("deployed")).collect();
        assert_eq!(deployed, [if name == OVERTAKEN { "8 deployed" } else { "5 deployed" }], "{name}: {history:?}");
    }
    let mut lists = t.requests_since(mark);
    lists.retain(|request| request.verb == "list" && request.uri.contains("owner%3Dhelm"));
    assert!(lists.len() < RELEASES, "{} lists", lists.len());
    let (shared, own): (Vec<_>, Vec<_>) = lists.iter().partition(|list| !list.uri.contains("name%3D"));
    assert!(!shared.is_empty() && shared.iter().all(|list| list.impersonated.is_empty()), "{shared:?}");
    assert!(own.iter().any(|list| !list.impersonated.is_empty()), "the account made no list of its own");
}
