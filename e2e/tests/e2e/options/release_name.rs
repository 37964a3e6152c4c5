use becket_e2e::*;

use super::{assert_helm_rolls_back, example_spec};
use crate::repair::objects::*;

#[test]
fn a_changed_name_hands_the_objects_over() {
    let t = Test::shared();
    let common = [config("common", "a"), claim("data", "1Gi")];
    let named = [
        config("{{ .Release.Name }}", "a"),
        claim("{{ .Release.Name }}", "1Gi"),
        hook("pre-delete", config("wipe", "a")),
    ];
    let chart = t.chart_of(&[&common[..], &named].concat());
    t.install("app", &chart, "{}");
    let survivors = [&common[..], &[claim("app", "1Gi")]].concat();
    let uids = t.uids_of(&survivors);

    t.install("app", &chart, example_spec("releaseName"));

    t.wait_history("app", &[]);
    t.wait_gone("ConfigMap", "app");
    assert_eq!(t.history("shop"), ["1 deployed"]);
    assert_eq!(t.uids_of(&survivors), uids);
    assert_eq!(t.get("ConfigMap", "common")["metadata"]["annotations"]["meta.helm.sh/release-name"], "shop");
    assert!(t.exists("ConfigMap", "shop") && !t.exists("ConfigMap", "wipe"));
    assert_helm_rolls_back(&t, "shop", 1);
}

#[test]
fn two_charts_that_name_one_release_are_a_conflict() {
    let t = Test::shared();
    t.deploy(CHART, &[config("first", "a")]);

    t.apply_chart("second", &t.chart_of(&[config("second", "a")]), "{releaseName: app}");

    assert!(t.wait_reason("second", "Conflict").contains(&t.fill("$NS/app")));
    t.uninstall("second");
    assert!(t.is_ready("app") && t.exists("ConfigMap", "first") && !t.exists("ConfigMap", "second"));
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_renamed_helm_chart_keeps_its_release_and_its_password() {
    let (t, chart) = (Test::shared(), Chart::named("web"));
    t.install("old", &chart, "{releaseName: app}");
    let objects = [("Secret", "app"), ("PersistentVolumeClaim", "app"), ("Deployment", "app")];
    let (uids, password) = (t.uids(&objects), t.secret_value("app", "password"));
    t.apply_chart("new", &chart, "{releaseName: app}");
    t.wait_reason("new", "Conflict");

    t.uninstall("old");

    t.wait_ready("new");
    assert_eq!((t.uids(&objects), t.secret_value("app", "password")), (uids, password));
    assert!(t.history("app").last().unwrap().ends_with("deployed"));
}

#[test]
fn a_name_that_helm_refuses_is_reported_and_changes_nothing() {
    let (t, settings) = (Test::shared(), [config("settings", "a")]);
    t.deploy(CHART, &settings);
    t.give(Source::Chart("{releaseName: Not_Valid}"), &settings);
    assert!(t.wait_reason("app", "InvalidSpec").contains("Not_Valid"));
    assert_eq!(t.history("app"), ["1 deployed"]);
}

#[test]
fn a_chart_that_returns_under_another_release_name_has_no_conflict_over_its_former_one() {
    let t = Test::shared();
    let chart = t.chart_of(&[config("{{ .Release.Name }}", "a")]);
    t.install("first", &chart, "{releaseName: shop, deletionPolicy: keepData}");
    t.uninstall("first");
    t.install("second", &chart, "{releaseName: shop}");
    let uid = t.uid("ConfigMap", "shop");

    t.install("first", &chart, "{releaseName: other}");

    assert!(t.is_ready("second") && t.exists("ConfigMap", "other"));
    assert_eq!((t.uid("ConfigMap", "shop"), t.history("shop")), (uid, vec!["1 deployed".to_owned()]));
}
