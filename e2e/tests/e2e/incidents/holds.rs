//! `becket hold`, and windows.

use std::fs;

use super::*;

/// It is open for a second in four years.
const CLOSED: &str = "{schedule: '0 0 29 2 *', duration: 1s, timeZone: Europe/Berlin}";

#[test]
fn a_held_release_is_repaired_and_not_upgraded() {
    let t = Test::exclusive();
    let mut operator = t.start(&[]);
    deploy_each(&t, &["one"]);
    assert_has(&becket(&t, "hold app").ok(), &["is held"]);
    assert_has(&becket(&t, "hold app").ok(), &["was held already"]);
    t.wait_object("HelmChart", "app", |chart| text(&condition(chart, "Ready")["message"]).contains("it is held"));
    becket(&t, "status app --exit-code").ok();

    t.apply_chart("app", &t.chart_of(&[config("settings", "two")]).version("2.0.0"), "");
    assert_has(&t.wait_reason("app", "Held"), &["from 1.0.0 to 2.0.0", "becket resume"]);
    operator.restart();
    assert_repairs_to(&t, "one");
    t.assert_quiet(1);
    let diff = t.becket(&["diff"]);
    assert_eq!(diff.code, 1, "{diff:#?}");
    assert_has(&diff.stdout, &["would not happen yet", "+  key: two"]);
    assert_has(&becket(&t, "status").ok(), &["Held"]);
    assert_eq!(t.history("app"), ["1 deployed"]);

    becket(&t, "resume app").ok();
    wait_setting(&t, "two");
    assert_has(&refusal(becket(&t, "hold app nothing")), &["nothing"]);
    assert!(t.owner("app")["metadata"]["annotations"]["becket.dev/hold"].is_null());
}

#[test]
fn holding_all_stops_changes_and_prunes_of_files_but_no_first_install() {
    let t = Test::exclusive();
    let _operator = t.start(&["--prune", "--grace=1s"]);
    let (changed, gone) =
        (t.write_manifest("a", config("settings", "one")), t.write_manifest("b", config("other", "a")));
    [&changed, &gone].iter().for_each(|addon| drop(t.wait_ready(addon)));
    t.becket(&["hold", "--all"]).ok();

    t.write_manifest("a", config("settings", "two"));
    fs::remove_file(t.manifest_path("b")).unwrap();
    t.wait_ready(&t.write_manifest("c", config("new", "a")));
    assert_has(&t.wait_reason(&changed, "Held"), &["has changed"]);
    assert_has(&t.wait_reason(&gone, "Held"), &["is gone"]);
    assert_repairs_to(&t, "one");
    let uid = t.uid("ConfigMap", "other");
    t.delete("ConfigMap", "other");
    t.wait_recreated("ConfigMap", "other", &uid);
    assert_has(&t.becket(&["diff", "--manifests=manifests"]).stdout, &["would not happen yet", "+  key: two"]);

    t.becket(&["resume", "--all"]).ok();
    wait_setting(&t, "two");
    t.wait_gone("ConfigMap", "other");
}

#[test]
fn a_hold_lets_a_release_be_adopted_only_as_it_stands() {
    let t = Test::shared();
    for (name, value, reason) in [("same", "one", "InSync"), ("other", "two", "Held")] {
        t.helm4().run(&format!("install {name} {}", t.save(&t.chart_of(&[config(name, "one")]))));
        t.apply(annotated(helm_chart(name, &t.chart_of(&[config(name, value)]), ""), "becket.dev/hold", "true"));
        t.wait_object("HelmChart", name, |chart| condition(chart, "Ready")["reason"] == reason);
        assert_eq!(t.history(name), ["1 deployed"]);
    }
}

#[test]
fn a_closed_window_delays_an_upgrade_but_no_install_repair_or_rollback() {
    let t = Test::exclusive();
    let _operator = t.start(&["--window", CLOSED]);
    deploy_each(&t, &["one"]);
    t.give(CHART, &[config("settings", "two")]);
    assert_has(&t.wait_reason("app", "Held"), &["waits for the window, which opens at", "02-29 00:00 CET"]);
    assert_repairs_to(&t, "one");

    t.apply_config("app", "{window: {}}");
    wait_setting(&t, "two");
    t.apply_config("app", format!("{{window: {CLOSED}}}"));
    t.wait_ready("app");
    becket(&t, "rollback app").ok();
    wait_setting(&t, "one");

    t.apply_config("app", "{window: {schedule: nightly, duration: 1h}}");
    t.wait_not_ready("app", "window.schedule");
    assert_has(&t.becket(&["run", "--window", "{duration: 1h}"]).stderr, &["schedule"]);
}

#[test]
fn a_reinstall_waits_until_the_window_opens() {
    let t = Test::shared();
    t.deploy(CHART, &[frozen("a")]);
    t.apply_config("app", format!("{{window: {CLOSED}}}"));
    t.becket(&["suspend", "app", "-n", t.ns()]).ok();
    t.wait_reason("app", "Suspended");
    let mut other = t.get("ConfigMap", "frozen");
    t.delete("ConfigMap", "frozen");
    (other["data"]["key"], other["metadata"]["resourceVersion"]) = ("b".into(), Value::Null);
    t.create(other);
    becket(&t, "resume app").ok();
    assert_has(&t.wait_reason("app", "Held"), &["a reinstall waits for the window", "immutable"]);
    t.assert_quiet(1);
    assert_eq!(t.history("app"), ["1 deployed"]);

    t.apply_config("app", "{window: {schedule: '* * * * *', duration: 1m}}");
    t.wait_field("ConfigMap", "frozen", "/data/key", "a");
}

#[test]
fn an_upgrade_starts_by_itself_when_the_window_opens_and_outlasts_it() {
    let t = Test::shared();
    let objects = |value| [config("settings", value), hook("pre-upgrade", ending("hang", job("migrate", "{}")))];
    let source = Source::Chart("{window: {schedule: '* * * * *', duration: 20s}}");
    let second = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() % 60;
    let sleep_until = |wanted: std::ops::Range<u64>| {
        while !wanted.contains(&second()) {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    };
    t.deploy(source, &objects("one"));
    sleep_until(21..45);
    t.give(source, &objects("two"));
    t.wait_reason("app", "Held");
    assert!(!t.exists("Job", "migrate"));
    sleep_until(0..20);
    t.wait_hanging("migrate");
    t.apply_config("app", format!("{{window: {CLOSED}}}"));
    t.finish_job("migrate");
    wait_setting(&t, "two");
}

#[test]
fn a_hold_stops_the_retries_of_an_upgrade_that_has_changed_nothing() {
    let t = Test::shared();
    deploy_each(&t, &["one"]);
    let elsewhere = with(config("needed", "a"), json!({"metadata": {"namespace": t.name("later")}}));
    t.give(CHART, &[config("settings", "two"), hook("pre-upgrade", elsewhere)]);
    t.wait_not_ready("app", "pre-upgrade hook");
    becket(&t, "hold app").ok();
    t.wait_not_ready("app", "the next attempt is held");
    t.namespace("later");
    t.wait_passes(2);
    assert_repairs_to(&t, "one");
    becket(&t, "resume app").ok();
    wait_setting(&t, "two");
}

#[test]
fn what_waits_for_a_held_change_is_held_too_and_a_rollback_warns_of_such_a_change() {
    let (t, source) = (Test::shared(), Source::Chart("{dependsOn: [{name: base}]}"));
    t.install("base", &Chart::new("base"), "");
    ["one", "two"].iter().for_each(|value| drop(t.deploy(source, &[config("settings", value)])));
    becket(&t, "hold base").ok();
    t.apply_chart("base", &Chart::new("base").version("2.0.0"), "");
    t.give(source, &[config("settings", "three")]);
    assert_has(&t.wait_reason("app", "Held"), &["base, which has a change that is held"]);
    assert_has(&becket(&t, "rollback app --dry-run").stderr, &["a change may be waiting", "becket hold app"]);
}
