//! `--max-prune`.

use std::fs;

use super::*;

fn configs(prefix: &str, count: usize) -> Vec<Value> {
    (0..count).map(|number| config(&format!("{prefix}{number}"), "a")).collect()
}

fn sync(t: &Test, owner: &str) {
    let namespace = if owner.starts_with("addon/") { "kube-system" } else { t.ns() };
    t.becket(&["sync", "-n", namespace, owner]).ok();
}

#[test]
fn a_change_over_the_limit_waits_for_a_sync_that_counts_once() {
    let t = Test::exclusive();
    let _becket = t.start(&["--max-prune", "2"]);
    let owner = t.deploy(Source::File, &configs("a", 9));
    t.deploy(Source::File, &configs("a", 7));
    assert!(!t.exists("ConfigMap", "a7"));

    for left in [4, 1] {
        t.give(Source::File, &configs("a", left));
        assert!(t.wait_reason(&owner, "PruneHeld").contains("becket sync"));
        assert!(t.exists("ConfigMap", &format!("a{left}")));
        sync(&t, &owner);
        t.wait_gone("ConfigMap", &format!("a{left}"));
        t.wait_ready(&owner);
    }
}

#[test]
fn the_limit_is_on_all_the_files_of_a_change() {
    let t = Test::exclusive();
    let _becket = t.start(&["--max-prune", "3", "--prune"]);
    let owners = ["a", "b", "stays"].map(|stem| t.write_manifest(stem, &configs(stem, 2)[..]));
    owners.iter().for_each(|owner| _ = t.wait_ready(owner));
    let mark = t.mark();
    ["a", "b"].iter().for_each(|stem| fs::remove_file(t.manifest_path(stem)).unwrap());
    owners[..2].iter().for_each(|owner| _ = t.wait_reason(owner, "PruneHeld"));
    t.wait_passes(2);
    assert_eq!(t.list("ConfigMap").len(), 6);

    // A sync frees only its own file, and putting a file back ends its hold.
    sync(&t, &owners[0]);
    t.wait_gone("ConfigMap", "a0");
    t.wait_passes(2);
    t.wait_ready(&t.write_manifest("b", &configs("b", 2)[..]));
    assert_eq!(t.deleted_since(mark).iter().filter(|name| name.starts_with("configmaps/")).count(), 2);
}

#[test]
fn a_releases_own_objects_count() {
    let t = Test::exclusive();
    let _becket = t.start(&["--max-prune", "2"]);
    let save = |count| t.write_manifest("app", helm_chart("app", &t.chart_of(&configs("a", count)), ""));
    save(6);
    t.wait_ready("app");
    save(3);
    t.wait_reason("app", "PruneHeld");
    assert!(t.exists("ConfigMap", "a5"));
    sync(&t, "app");
    t.wait_gone("ConfigMap", "a5");
    t.wait_ready("app");

    let owner = t.write_manifest("app", "# Nothing.");
    t.wait_reason(&owner, "PruneHeld");
    assert!(t.exists("HelmChart", "app"));
    sync(&t, &owner);
    t.wait_gone("ConfigMap", "a0");
}
