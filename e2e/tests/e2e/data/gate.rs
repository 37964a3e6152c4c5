//! The gate's table, and what it looks into.

use super::*;

const PRUNE_DATA: Source = Source::Chart("{pruneData: true}");

#[test]
fn an_upgrade_retains_a_claim_and_its_secrets_and_takes_them_back() {
    let (t, data) = (Test::shared(), [claim("data", "1Gi"), secret("login", "a")]);
    let all = [&data[..], &[config("gone", "a"), config("stays", "a")]].concat();
    t.deploy(CHART, &all);
    let uids = t.uids_of(&data);

    t.deploy(CHART, &[config("stays", "a")]);

    assert_eq!(retained(&t, "app"), ["PersistentVolumeClaim/data", "Secret/login"]);
    assert_eq!(t.resources("app"), ["ConfigMap/stays"]);
    assert!(!t.exists("ConfigMap", "gone"));
    assert!(t.wait_event("app", "PersistentVolumeClaim").message.contains("retained"));
    let shown = t.becket(&["status", "-n", t.ns(), "app"]).ok();
    assert!(shown.contains(&t.fill("Retained, until someone deletes it: PersistentVolumeClaim $NS/data")), "{shown}");
    t.assert_quiet(1);

    t.deploy(CHART, &all);
    assert_eq!((t.uids_of(&data), retained(&t, "app")), (uids, vec![]));
}

#[test]
fn a_retained_object_leaves_the_status_when_someone_deletes_it() {
    let t = Test::shared();
    t.deploy(CHART, &[claim("data", "1Gi"), config("stays", "a"), secret("early", "a")]);
    t.deploy(CHART, &[claim("data", "1Gi"), config("stays", "a")]);
    assert!(!t.exists("Secret", "early"), "a Secret is retained only with a claim");
    t.deploy(CHART, &[config("stays", "a")]);
    t.delete(CLAIM, "data");
    wait_until("an empty list", || retained(&t, "app").is_empty());
}

#[test]
fn diff_foretells_what_is_retained() {
    let t = Test::exclusive();
    let save = |objects: &[Value]| t.write_manifest("app", helm_chart("app", &t.chart_of(objects), ""));
    save(&[claim("data", "1Gi"), config("stays", "a")]);
    t.becket(&["run", "--once", "--manifests", "manifests"]).ok();
    save(&[config("stays", "a")]);
    let shown = t.becket(&["diff", "--manifests", "manifests"]).stdout;
    let line = shown.lines().find(|line| line.contains(&t.fill("PersistentVolumeClaim $NS/data")));
    assert!(line.is_some_and(|line| line.starts_with('#') && line.contains("retained")), "{shown}");
}

table! { [deletes_only_the_releases_own_data]
    an_uninstall: |t| t.uninstall("app"),
    an_upgrade_with_prune_data: |t| _ = t.deploy(PRUNE_DATA, &[config("stays", "a")]),
}

fn deletes_only_the_releases_own_data(order: fn(&Test)) {
    let t = Test::shared();
    let elsewhere = |object: Value, suffix: &str| with(object, json!({"metadata": {"namespace": t.name(suffix)}}));
    let namespaces = ["kept", "used", "own"].map(|suffix| object("Namespace", &format!("$NS-{suffix}"), "{}"));
    let inside = [elsewhere(kept(claim("data", "1Gi")), "kept"), elsewhere(claim("data", "1Gi"), "own")];
    t.deploy(CHART, &[&namespaces[..], &inside, &[claim("data", "1Gi"), config("anchor", "a")]].concat());
    // Nothing in becket's memory speaks for a release that is suspended.
    let other = Chart::new("other")
        .template("a.yaml", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));
    t.install("other", &other, json!({"targetNamespace": t.name("used")}));
    t.patch("HelmChart", "other", "{spec: {suspend: true}}");
    let foreign = annotated(claim("foreign", "1Gi"), "meta.helm.sh/release-name", "foreign");
    let foreign = annotated(foreign, "meta.helm.sh/release-namespace", "$NS");
    create_owned(&t, foreign.clone(), &t.get("ConfigMap", "anchor"));
    let staying = [namespaces[0].clone(), namespaces[1].clone(), foreign];
    let uids = t.uids_of(&staying);

    order(&t);

    t.wait_gone(CLAIM, "data");
    t.wait_gone("ConfigMap", "anchor");
    t.at(&t.name("own")).wait_gone(CLAIM, "data");
    t.wait_passes(1);
    assert_eq!(t.uids_of(&staying), uids);
    assert!(t.at(&t.name("kept")).exists(CLAIM, "data"));
    let own = t.find("Namespace", &t.name("own"));
    assert!(own.is_none_or(|own| own["status"]["phase"] == "Terminating"));
}

table! { [follows_owners_to_any_depth]
    in_a_chart: CHART,
    in_a_file: Source::File,
}

fn follows_owners_to_any_depth(source: Source) {
    let t = Test::shared();
    t.create(things(&["v1"], "{}"));
    t.wait_served();
    let [cluster, empty] = ["cluster", "empty"].map(|name| object("Thing", name, "{}"));
    t.deploy(source, &[cluster.clone(), empty.clone(), config("stays", "a")]);
    let member = create_owned(&t, object("Thing", "member", "{}"), &t.live(&cluster).unwrap());
    create_owned(&t, claim("data", "1Gi"), &create_owned(&t, workload("StatefulSet", "db", "{}"), &member));
    let staying = [cluster, claim("data", "1Gi")];
    let uids = t.uids_of(&staying);

    let owner = t.deploy(source, &[config("stays", "a")]);

    t.wait_passes(1);
    assert_eq!((t.uids_of(&staying), retained(&t, &owner)), (uids, vec!["Thing/cluster".into()]));
    assert!(t.live(&empty).is_none());
}

#[test]
fn a_stateful_set_goes_and_leaves_its_claims() {
    let t = Test::shared();
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
    let policy = json!({"whenDeleted": "Delete"});
    let spec =
        json!({"replicas": 1, "volumeClaimTemplates": templates, "persistentVolumeClaimRetentionPolicy": policy});
    t.deploy(CHART, &[with(workload("StatefulSet", "db", "{}"), json!({"spec": spec})), config("stays", "a")]);
    let claim = t.wait_field(CLAIM, "data-db-0", "/metadata/ownerReferences/0/name", "db");

    t.deploy(CHART, &[config("stays", "a")]);

    t.wait_gone("StatefulSet", "db");
    t.wait_gone("Pod", "db-0");
    assert_eq!(t.uid(CLAIM, "data-db-0"), claim["metadata"]["uid"]);
    assert_eq!(retained(&t, "app"), ["PersistentVolumeClaim/data-db-0"]);
}

#[test]
fn a_crd_goes_only_if_it_has_no_resources() {
    let (t, crd) = (Test::shared(), things(&["v1"], "{}"));
    t.deploy(PRUNE_DATA, &[crd.clone(), config("stays", "a")]);
    t.wait_served();
    let thing = t.create(object("Thing", "mine", "{}"));
    t.deploy(PRUNE_DATA, &[config("stays", "a")]);
    assert_eq!(retained(&t, "app"), ["CustomResourceDefinition/things.$NS.example.test"]);

    t.remove(&thing);
    t.deploy(PRUNE_DATA, &[crd.clone(), config("stays", "a")]);
    t.deploy(PRUNE_DATA, &[config("stays", "a")]);
    wait_until("the CRD to go", || t.live(&crd).is_none());
}

#[test]
fn an_object_that_becomes_a_hook_is_not_pruned() {
    let (t, objects) = (Test::shared(), [claim("data", "1Gi"), config("settings", "a")]);
    t.deploy(PRUNE_DATA, &[&objects[..], &[config("stays", "a")]].concat());
    let uids = t.uids_of(&objects);
    let hooks = objects.clone().map(|object| hook("pre-install", object));
    t.deploy(PRUNE_DATA, &[&hooks[..], &[config("stays", "a")]].concat());
    assert_eq!(t.uids_of(&objects), uids);
}

#[test]
fn a_hooks_clean_up_deletes_no_claim() {
    let t = Test::shared();
    let scratch = hook("pre-install,pre-upgrade", claim("scratch", "1Gi"));
    let scratch = annotated(scratch, "helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded");
    t.deploy(CHART, &[scratch.clone(), config("stays", "a")]);
    let uid = t.uid(CLAIM, "scratch");
    t.deploy(CHART, &[scratch, config("stays", "b")]);
    assert_eq!((t.uid(CLAIM, "scratch"), retained(&t, "app")), (uid, vec!["PersistentVolumeClaim/scratch".into()]));
}

#[test]
fn nothing_is_deleted_while_the_gate_cannot_see_the_claims() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    t.deploy(CHART, &[config("gone", "a"), config("stays", "a")]);
    proxy
        .rule(|request| if request.path.ends_with("/persistentvolumeclaims") { Fate::Refuse(500) } else { Fate::Pass });
    t.give(CHART, &[config("stays", "a")]);
    t.wait_reason("app", "ApiError");
    assert!(t.exists("ConfigMap", "gone"));
    proxy.rule(|_| Fate::Pass);
    t.wait_gone("ConfigMap", "gone");
}
