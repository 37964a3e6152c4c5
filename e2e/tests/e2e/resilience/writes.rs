//! One fault at one write. `BECKET_FAULTS=all` tries each fault at each write, and a number seeds another selection.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use becket_e2e::*;

use super::scenarios::{Run, Scenario};

/// No scenario has fewer.
const FEWEST_WRITES: u64 = 8;

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillBefore,
    KillAfter,
    Once(Fate),
}

const FAULTS: [Fault; 6] = [
    Fault::KillBefore,
    Fault::KillAfter,
    Fault::Once(Fate::LoseReply),
    Fault::Once(Fate::Refuse(409)),
    Fault::Once(Fate::Refuse(429)),
    Fault::Once(Fate::Refuse(500)),
];

/// Returns whether the scenario got as far as that write.
fn strike(t: &Test, scenario: Scenario, has_hooks: bool, fault: usize, write: usize) -> bool {
    eprintln!("{scenario:?}, hooks {has_hooks}: {:?} at write {write}", FAULTS[fault]);
    let (mut run, proxy) = (Run::new(t, scenario, &format!("{has_hooks}-{fault}-{write}")), Proxy::start(t));
    run.has_hooks = has_hooks;
    // With the usual period, lists would be most of the suite's work.
    let mut becket = run.start(&["--kubeconfig", &proxy.kubeconfig, "--resync", "15s"]);
    run.prepare();
    let (count, fault) = (Arc::new(AtomicUsize::new(0)), FAULTS[fault]);
    let counter = count.clone();
    proxy.rule(move |request| {
        if request.method == "GET" || request.path.contains("/leases") {
            return Fate::Pass;
        }
        match (counter.fetch_add(1, Ordering::SeqCst).checked_sub(write), fault) {
            (Some(0), Fault::Once(fate)) => fate,
            (Some(0), Fault::KillAfter) => Fate::LoseReply,
            (Some(_), Fault::KillBefore | Fault::KillAfter) => Fate::Swallow,
            _ => Fate::Pass,
        }
    });
    run.act();
    let has_struck = || count.load(Ordering::SeqCst) > write;
    wait_until("the fault or the end", || has_struck() || run.is_over());
    if !matches!(fault, Fault::Once(_)) {
        becket.kill();
        proxy.rule(|_| Fate::Pass);
        becket.restart();
    }
    run.finish();
    has_struck()
}

/// A run mostly waits, so the faults are tried side by side.
fn at_every_write(t: &Test, scenario: Scenario, has_hooks: bool) {
    std::thread::scope(|scope| {
        for fault in 0..FAULTS.len() {
            scope.spawn(move || {
                let writes = (0..).take_while(|write| strike(t, scenario, has_hooks, fault, *write)).count();
                assert!(writes as u64 >= FEWEST_WRITES, "only {writes} writes were seen");
            });
        }
    });
}

fn withstand(scenario: Scenario) {
    let t = Test::exclusive();
    let seed = std::env::var("BECKET_FAULTS").unwrap_or_default();
    if seed == "all" {
        // With no hook to wait for, the release Secret is written once instead of twice.
        for has_hooks in [true, false] {
            at_every_write(&t, scenario, has_hooks);
        }
        return;
    }
    let draw = |purpose: &str, below: u64| {
        (u64::from_str_radix(&sha256(format!("{seed} {scenario:?} {purpose}"))[..8], 16).unwrap() % below) as usize
    };
    assert!(strike(&t, scenario, draw("hooks", 2) == 0, draw("kill", 2), draw("killed write", FEWEST_WRITES)));
    assert!(strike(&t, scenario, draw("hooks", 2) == 1, 2 + draw("error", 4), draw("failed write", FEWEST_WRITES)));
}

#[test]
fn an_install_withstands_faults() {
    withstand(Scenario::Install);
}

#[test]
fn an_upgrade_withstands_faults() {
    withstand(Scenario::Upgrade);
}

#[test]
fn a_reinstall_withstands_faults() {
    withstand(Scenario::Reinstall);
}

#[test]
fn a_rollback_withstands_faults() {
    withstand(Scenario::Rollback);
}

#[test]
fn a_hand_off_withstands_faults() {
    withstand(Scenario::HandOff);
}

#[test]
fn an_uninstall_withstands_faults() {
    withstand(Scenario::Uninstall);
}

#[test]
fn an_heir_that_cannot_read_yet_is_waited_for() {
    let t = Test::exclusive();
    let (mut run, proxy) = (Run::new(&t, Scenario::HandOff, "heir"), Proxy::start(&t));
    let _becket = run.start(&["--kubeconfig", &proxy.kubeconfig]);
    run.prepare();
    // With the backoff, these take longer than the grace period.
    let mut refusals = 0..3;
    proxy.rule(move |request| match request.path.ends_with("/helmchartconfigs/second") && refusals.next().is_some() {
        true => Fate::Refuse(500),
        false => Fate::Pass,
    });
    run.act();
    run.finish();
}
