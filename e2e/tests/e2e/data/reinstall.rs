//! What is not becket's survives a reinstall.

use super::*;

const IGNORING: Source = Source::Chart("{drift: {ignore: [{kind: ConfigMap, paths: [/data/key]}]}}");

#[test]
fn ignored_fields_and_added_keys_survive() {
    let t = Test::shared();
    let other = |value| with(config("frozen", "a"), json!({"immutable": true, "data": {"other": value}}));
    t.deploy(IGNORING, &[config("settings", "a"), other("a")]);
    let app = t.as_manager("app");
    app.patch("ConfigMap", "settings", "{data: {key: tuned, added: by the app}}");
    app.patch("ConfigMap", "frozen", "{metadata: {labels: {added: by-the-app}}}");
    let uid = t.uid("ConfigMap", "frozen");

    t.deploy(IGNORING, &[config("settings", "a"), other("b")]);

    t.wait_passes(1);
    assert_eq!(t.get("ConfigMap", "settings")["data"], json!({"key": "tuned", "added": "by the app"}));
    let frozen = t.wait_recreated("ConfigMap", "frozen", &uid);
    assert_eq!((text(&frozen["data"]["other"]), text(&frozen["metadata"]["labels"]["added"])), ("b", "by-the-app"));
}

#[test]
fn a_service_that_loses_its_address_is_reported() {
    let t = Test::shared();
    t.deploy(CHART, &[service("web", "{}"), frozen("a")]);
    let address = text(&t.get("Service", "web")["spec"]["clusterIP"]).to_owned();
    let wanted = address.clone();
    // As if another Service had been given the address in between.
    let _webhook = Webhook::validating(&t, "{resources: [services], operations: [CREATE]}", move |review| {
        match review["object"]["spec"]["clusterIP"] == wanted {
            true => Verdict::Deny(json!({"code": 422, "message": "the address is taken"})),
            false => Verdict::Allow,
        }
    });
    t.deploy(CHART, &[service("web", "{}"), frozen("b")]);
    assert!(t.wait_event("app", "AddressLost").message.contains(&address));
}
