//! `becket ui` in a real browser, against real control planes.

mod driver;
mod sites;

use becket_e2e::*;

use self::driver::Browser;
use self::sites::{PASSWORD, Site};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

fn open(browser: &Browser, ui: &Ui) {
    browser.open(&format!("{}/?token={}", ui.origin, ui.token));
}

#[test]
fn each_view_shows_the_fleet_and_follows_it() {
    let (canary, shop) = (Site::start(), Site::start());
    [&canary, &shop].iter().for_each(|site| drop(site.apps.wait_ready("web")));
    shop.commit("web", "1.0.0", "{dependsOn: [{name: api}], values: {storage: ''}}");
    let mut contexts = Contexts::default();
    contexts.add("canary", &canary.test).add_down("ship");
    for name in ["shop-berlin", "shop-lisbon", "shop-oslo"] {
        contexts.add(name, &shop.test);
    }
    let (mut ui, browser) = (contexts.serve(&shop.test, &[]), Browser::start(&shop.test));
    open(&browser, &ui);
    the_grid_shows_a_failure_arrive(&browser, &canary);
    the_search_narrows_the_grid(&browser, &ui);
    a_site_shows_its_source_files_and_dependencies(&browser);
    a_release_shows_its_cause_and_a_repair_arrive(&browser, &canary);
    a_release_shows_its_history_and_values(&browser);
    no_tab_shows_a_secret_value(&browser, &ui, &canary);
    assert_eq!(browser.errors(), [] as [Value; 0]);
    ui.process.kill();
    browser.wait_text(&["Not live. Run becket ui again"]);
}

/// Runs `change`, which waits for the page, and asserts that the page was not loaded again.
#[track_caller]
fn with_no_reload(browser: &Browser, change: impl FnOnce()) {
    browser.value("window.isFirstLoad = true");
    change();
    assert_eq!(browser.value("window.isFirstLoad"), true);
}

fn the_grid_shows_a_failure_arrive(browser: &Browser, canary: &Site) {
    browser.wait_text(&["Live", "shop-oslo", "16.4.0", "Unreachable", "kubectl cluster-info --context ship"]);
    assert_eq!(browser.value("location.search"), "");
    assert_eq!(browser.texts(".cell .odd"), [""; 0]);
    with_no_reload(browser, || {
        let values = "values: {storage: '', greeting: hi, podAnnotations: {fake-node/outcome: fail}}";
        canary.commit("web", "1.1.0", &format!("{{dependsOn: [{{name: api}}], {values}}}"));
        browser.wait_text(&["canary › HelmChart apps/web", "exited with code 1", "1.1.0", "Ready 3"]);
    });
    assert_eq!(browser.texts(".cell.bad"), ["1.1.0 ✕Unhealthy"]);
    assert_eq!(browser.texts(".cell .odd"), ["1.1.0"]);
    browser.check_layout("fleet");
}

fn the_search_narrows_the_grid(browser: &Browser, ui: &Ui) {
    let wait_cells = |expected: &[&str]| {
        eventually("the search's result", || {
            let shown = browser.texts(".cell code");
            if shown == expected { Ok(()) } else { Err(shown.join(" ")) }
        })
    };
    browser.press("/oslo data");
    wait_cells(&["16.4.0"]);
    assert_eq!(browser.value("location.search"), "?q=oslo+data");
    browser.press(" nothing");
    browser.wait_text(&["No release to show"]);
    browser.open(&format!("{}/?attention=on", ui.origin));
    wait_cells(&["1.1.0"]);
}

fn a_site_shows_its_source_files_and_dependencies(browser: &Browser) {
    browser.follow("/sites/canary");
    browser.wait_text(&["git+file://", "refs/heads/main", "api-values", "becket sync --context canary"]);
    assert_eq!(browser.texts(".graph text:not(.state)"), ["api", "cache", "database", "web"]);
    assert_eq!(browser.texts(".graph .edge").len(), 3);
    browser.check_layout("site");
}

fn a_release_shows_its_cause_and_a_repair_arrive(browser: &Browser, canary: &Site) {
    browser.follow("/helmchart/apps/web");
    let rollback = "becket rollback helmchart/web --dry-run -n apps --context canary";
    browser.wait_text(&["exited with code 1", "kubectl logs web-", rollback, "Retained", "PersistentVolumeClaim web"]);
    with_no_reload(browser, || {
        canary.test.becket(&["suspend", "web", "-n", "apps"]).ok();
        canary.apps.wait_reason("web", "Suspended");
        canary.apps.delete("Service", "web");
        canary.apps.patch("Deployment", "web", "spec: {replicas: 2}");
        browser.wait_text(&["Missing", "It differs at /spec/replicas", "becket resume helmchart/web"]);
        canary.test.becket(&["resume", "web", "-n", "apps"]).ok();
        browser.wait_text(&["Repaired at", "Service apps/web was deleted", rollback]);
    });
    browser.check_layout("objects");
}

fn a_release_shows_its_history_and_values(browser: &Browser) {
    browser.follow("/history");
    browser.wait_text(&["from 1.0.0 to 1.1.0", "From revision 1 to 2", "becket rollback helmchart/web 1 "]);
    assert_has(&browser.texts(".diff .added").concat(), &["value: hi"]);
    let passwords: Vec<_> = browser.texts(".diff span").into_iter().filter(|line| line.contains("password:")).collect();
    assert!(!passwords.is_empty() && passwords.iter().all(|line| line.contains("***")), "{passwords:?}");
    browser.check_layout("history");

    browser.follow("/values");
    browser.wait_text(&["greeting", "\"hi\"", "overrides \"hello\""]);
    browser.check_layout("values");
}

fn no_tab_shows_a_secret_value(browser: &Browser, ui: &Ui, canary: &Site) {
    canary.change_password();
    let chart = Chart::new("login").template(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: '{{ .Values.password }}'} }",
    );
    let values = |number: u8| json!({"values": {"password": format!("{PASSWORD}-{number}")}});
    canary.apps.install("deployed", &chart, values(3));
    let other = chart.clone().template("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: held}}");
    canary.apps.install("held", &other, "values: {password: first}");
    canary.test.becket(&["hold", "held", "-n", "apps"]).ok();
    canary.apps.apply_chart("held", &chart, values(5));
    let mut waiting = values(4);
    waiting["dependsOn"] = json!([{"name": "absent"}]);
    canary.apps.apply_chart("waiting", &chart, waiting);
    for (path, expected) in [
        ("api", ["Deployment", "InSync"]),
        ("api/history", ["GREETING", "***"]),
        ("api/values", ["api-values", "***"]),
        ("deployed/values", ["password \"***\"", "Ready"]),
        ("held/values", ["password ***", "is held"]),
        ("waiting/values", ["password ***", "DependencyNotReady"]),
    ] {
        browser.open(&format!("{}/sites/canary/helmchart/apps/{path}", ui.origin));
        browser.wait_text(&expected);
        assert!(!text(&browser.value("document.documentElement.outerHTML")).contains(PASSWORD), "{path}");
    }
}

#[test]
fn markup_stays_text_and_a_site_that_shows_nothing_says_what_to_do() {
    let (t, mut contexts) = (Test::fresh(), Contexts::default());
    contexts.add(MARKUP, &t).add_forbidden("locked", &t).add_silent("slow");
    let (ui, browser) = (contexts.serve(&t, &["--request-timeout=1h"]), Browser::start(&t));
    open(&browser, &ui);
    browser.wait_text(&["Empty", "install becket", "Forbidden", "auth can-i", "Loading", "has not answered yet"]);
    browser.check_layout("nothing");

    let _operator = t.start(&[]);
    wait_until("the CRDs", || t.exists("CustomResourceDefinition", "addons.becket.dev"));
    let chart = Chart::new("bad").template("a.yaml", "{{ fail .Values.text }}");
    eventually("the HelmChart", || {
        t.try_apply(helm_chart("bad", &chart, json!({"values": {"text": MARKUP}}))).map_err(|error| error.to_string())
    });
    for next in ["script%3E", "/bad", "/values", ""] {
        browser.wait_text(&["RenderFailed"]);
        assert!(browser.texts("body").concat().matches(MARKUP).count() >= 2);
        assert_eq!(browser.texts("body img, body script").len(), 0);
        if !next.is_empty() {
            browser.follow(next);
        }
    }
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
