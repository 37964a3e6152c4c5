//! Releases and Addons on which the old build had nothing left to do.

use becket_e2e::*;

use crate::takeover::{assert_deployed, writes_since};
use crate::{CACHE, OldBuild, from_repository, web_with_hook};

const UPGRADED: [&str; 2] = ["1 superseded", "2 deployed"];

/// The record keeps a digest of each input. A build that computed one differently would upgrade the release.
fn install_with_every_input(t: &Test, name: &str) {
    let capabilities = r#"
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: capabilities}
        data:
          version: {{ quote .Capabilities.KubeVersion.Version }}
          policy: {{ .Capabilities.APIVersions.Has "policy/v1" | quote }}
        "#;
    t.apply_secret("values", json!({"values.yaml": "port: 8080"}));
    t.apply_config(name, "valuesContent: 'greeting: configured'");
    let spec = r#"
        valuesContent: 'storage: 2Gi'
        values: {replicas: 0}
        set: {image: example.test/web:2}
        valuesSecrets: [{name: values, keys: [values.yaml]}]
        patches:
          - target: {kind: Service}
            patch: '[{"op": "add", "path": "/spec/sessionAffinity", "value": "ClientIP"}]'
        "#;
    t.install(name, &Chart::named("web").template("capabilities.yaml", capabilities), spec);
}

#[test]
fn nothing_is_written_or_downloaded_and_repairs_and_upgrades_go_on() {
    let (t, repository) = (Test::bare(), Server::http());
    repository.publish(&[&Chart::named("web")]);
    let old = OldBuild::start(&t, &[]);
    for greeting in ["hello", "goodbye"] {
        t.apply_spec("plain", from_repository(&repository, json!({"greeting": greeting})));
        t.wait_ready("plain");
        t.install("hooked", &web_with_hook("post-install,pre-upgrade"), json!({"values": {"greeting": greeting}}));
    }
    install_with_every_input(&t, "inputs");
    t.install("stored-in-config-maps", &Chart::named("values"), "driver: configmap");
    let settings =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "$NS"}});
    let addon = t.write_manifest("addon", [settings, helm_chart("from-file", &Chart::named("web"), "")]);
    t.wait_ready(&addon);
    t.wait_ready("from-file");
    let releases =
        [("plain", &UPGRADED[..]), ("hooked", &UPGRADED), ("inputs", &["1 deployed"]), ("from-file", &["1 deployed"])];
    let passwords = releases.map(|(release, _)| t.secret_value(release, "password"));
    drop(old);

    let (mark, downloads) = (t.mark(), repository.requests().len());
    // The end of `--once` shows that every owner has been reconciled, which no length of waiting does.
    assert_eq!(t.start(&[CACHE, "--once"]).wait_exit(), 0);
    let _new = t.start(&[CACHE]);
    t.wait_passes(2);
    assert_eq!(writes_since(&t, mark), [""; 0]);

    for ((release, history), password) in releases.iter().zip(&passwords) {
        assert_deployed(&t, &t, release, history, password);
    }
    let uid = t.uid("ConfigMap", "settings");
    t.delete("ConfigMap", "settings");
    t.wait_recreated("ConfigMap", "settings", &uid);
    assert_eq!(repository.requests().len(), downloads);

    // The old cache does not say whose login fetched an archive, so becket asks again, and falls back on the cache.
    repository.respond("/web-1.0.0.tgz", Response::new(503, ""));
    t.apply_spec("plain", from_repository(&repository, json!({"greeting": "again"})));
    t.wait_history("plain", &["1 superseded", "2 superseded", "3 deployed"]);
}

#[test]
fn an_aborted_or_rolled_back_upgrade_is_not_tried_again() {
    let t = Test::bare();
    let old = OldBuild::start(&t, &[]);
    let (chart, policies) = (web_with_hook("post-upgrade"), [("abort", "HookFailed"), ("rollback", "RolledBack")]);
    for (policy, reason) in policies {
        t.install(policy, &chart, json!({"failurePolicy": policy}));
        t.apply_chart(policy, &chart, json!({"failurePolicy": policy, "values": {"outcome": "fail"}}));
        t.wait_reason(policy, reason);
    }
    let state = |release: &str| {
        (t.history(release), t.uid("Job", &format!("{release}-migrate")), t.secret_value(release, "password"))
    };
    let before = policies.map(|(release, _)| state(release));
    drop(old);

    assert_eq!(t.start(&[CACHE, "--once"]).wait_exit(), 1);
    let _new = t.start(&[CACHE]);
    t.wait_passes(2);
    assert_eq!(policies.map(|(release, _)| state(release)), before);
    for (release, reason) in policies {
        t.wait_reason(release, reason);
    }
}
