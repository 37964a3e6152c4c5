//! The operations of hack/faults, with the old build killed before each of its writes in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use becket_e2e::*;

use crate::scenarios::{Run, Scenario};
use crate::{CACHE, OldBuild};

/// No scenario has fewer.
const FEWEST_WRITES: usize = 8;

/// Returns whether the scenario got as far as that write.
fn kill_before(t: &Test, scenario: Scenario, has_hooks: bool, write: usize) -> bool {
    eprintln!("{scenario:?}, hooks {has_hooks}: killed before write {write}");
    let mut run = Run::new(t, scenario, &format!("{has_hooks}-{write}"));
    run.has_hooks = has_hooks;
    let old = OldBuild::start(t, &["--selector", &format!("run={}", run.client.ns()), "--grace=1s", "--resync=15s"]);
    run.prepare();
    let password = || run.client.find("Secret", "web").map(|secret| secret["data"]["password"].clone());
    let (first_password, count) = (password(), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    old.proxy.rule(move |request| {
        let is_write = request.method != "GET" && !request.path.contains("/leases");
        if is_write && counter.fetch_add(1, Ordering::SeqCst) >= write { Fate::Swallow } else { Fate::Pass }
    });
    run.act();
    let is_cut_off = || count.load(Ordering::SeqCst) > write;
    wait_until("that write or the end", || is_cut_off() || run.is_over());
    drop(old);
    let password_when_killed = password();

    let _new = run.start(&[CACHE, "--resync=15s"]);
    run.finish();
    if scenario != Scenario::Uninstall {
        if password_when_killed != first_password {
            assert_eq!(password(), password_when_killed, "the chart was rendered again");
        }
        run.assert_repairs();
    }
    is_cut_off()
}

fn finishes(scenario: Scenario) {
    let t = &Test::bare();
    // Otherwise the first write of an install would be that of becket's CRDs, and no HelmChart could be created.
    assert_eq!(OldBuild::start(t, &["--once"]).becket.wait_exit(), 0);
    std::thread::scope(|scope| {
        for has_hooks in [true, false] {
            scope.spawn(move || {
                let writes = (0..).take_while(|write| kill_before(t, scenario, has_hooks, *write)).count();
                assert!(writes >= FEWEST_WRITES, "only {writes} writes were seen");
            });
        }
    });
}

#[test]
fn an_install_is_finished() {
    finishes(Scenario::Install);
}

#[test]
fn an_upgrade_is_finished() {
    finishes(Scenario::Upgrade);
}

#[test]
fn a_reinstall_is_finished() {
    finishes(Scenario::Reinstall);
}

#[test]
fn a_hand_off_is_finished() {
    finishes(Scenario::HandOff);
}

#[test]
fn an_uninstall_is_finished() {
    finishes(Scenario::Uninstall);
}
