//! An old and a new instance side by side, as during a rolling update or its rollback.

use std::path::Path;
use std::sync::{Arc, Mutex};

use becket_e2e::*;

use crate::takeover::assert_deployed;
use crate::{CACHE, old_binary};

/// On TERM a leader gives the Lease up. After STOP it cannot, so the standby has to wait the Lease out.
fn hands_over(leader: &Path, standby: &Path, signal: &str) {
    let t = Test::bare();
    let holders = || -> Vec<Value> {
        let is_beckets = |lease: &Value| text(&lease["metadata"]["name"]).starts_with("becket");
        let leases = t.at("").list("Lease").into_iter().filter(is_beckets);
        leases.map(|lease| lease["spec"]["holderIdentity"].clone()).collect()
    };
    let leader = t.start_build(leader, "leader.log", &[CACHE]);
    t.install("app", &Chart::named("web"), "");
    let (first_holder, password) = (holders(), t.secret_value("app", "password"));

    let (proxy, writes) = (Proxy::start(&t), Arc::new(Mutex::new(Vec::new())));
    let seen = writes.clone();
    proxy.rule(move |request| {
        if request.method != "GET" && !request.path.contains("/leases") {
            seen.lock().unwrap().push(format!("{} {}", request.method, request.path));
        }
        Fate::Pass
    });
    let standby = t.start_build(standby, "becket.log", &[CACHE, "--kubeconfig", &proxy.kubeconfig]);
    standby.wait_log("standing by");
    assert_deployed(&t, &t, "app", &["1 deployed"], &password);
    assert_eq!(*writes.lock().unwrap(), [""; 0], "the standby wrote");
    assert_eq!(holders(), first_holder);

    leader.signal(signal);
    wait_until(
        "another leader",
        || matches!(&holders()[..], [one] if *one != first_holder[0] && !text(one).is_empty()),
    );
    assert_deployed(&t, &t, "app", &["1 deployed"], &password);

    if signal == "STOP" {
        let (mark, second_holder) = (t.mark(), holders());
        leader.signal("CONT");
        leader.wait_log("standing by");
        // The audit log has only the first leader's requests, as the other's go through the proxy.
        assert!(t.writes_since(mark).is_empty(), "the former leader wrote: {:#?}", t.writes_since(mark));
        assert_eq!(holders(), second_holder);
    }
}

#[test]
fn the_new_build_takes_over_from_an_old_leader_that_exits() {
    hands_over(&old_binary(), &binary(), "TERM");
}

#[test]
fn the_new_build_takes_over_from_an_old_leader_that_freezes() {
    hands_over(&old_binary(), &binary(), "STOP");
}

#[test]
fn the_old_build_takes_over_from_a_new_leader_that_exits() {
    hands_over(&binary(), &old_binary(), "TERM");
}

#[test]
fn the_old_build_takes_over_from_a_new_leader_that_freezes() {
    hands_over(&binary(), &old_binary(), "STOP");
}
