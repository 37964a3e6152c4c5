//! What takes several requests to remove is removed in full, wherever it is cut off.

use becket_e2e::*;

use crate::repair::objects::*;

#[test]
fn the_pods_of_a_pruned_stateful_set_go_after_a_crash_and_its_claims_stay() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let mut becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    let spec = json!({
        "replicas": 1,
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}],
    });
    let set = with(workload("StatefulSet", "db", "{}"), json!({"spec": spec}));
    t.install("app", &t.chart_of(&[set]), "{deletionPolicy: keepData}");
    t.wait_field("StatefulSet", "db", "/status/readyReplicas", 1);
    let uid = t.uid("PersistentVolumeClaim", "data-db-0");
    proxy.rule(|request| if request.path.contains("/pods/") { Fate::Swallow } else { Fate::Pass });

    t.delete("HelmChart", "app");
    t.wait_gone("StatefulSet", "db");
    becket.kill();
    assert!(t.exists("Pod", "db-0"));
    proxy.rule(|_| Fate::Pass);
    becket.restart();

    t.wait_gone("Pod", "db-0");
    t.wait_gone("HelmChart", "app");
    assert_eq!(t.uid("PersistentVolumeClaim", "data-db-0"), uid);
}

#[test]
fn no_part_of_a_large_record_is_left_behind() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    let write = |round: u8| {
        let noise = |name| (0..10_000).map(|index| sha256(format!("{round} {name} {index}"))).collect::<String>();
        t.write_manifest("large", ["a", "b", "c"].map(|name| config(name, &noise(name))))
    };
    let parts = || t.at("kube-system").select("Secret", "becket.dev/part-of");
    let is_head = |request: &Request| request.method == "POST" && request.path.ends_with("/kube-system/secrets");
    proxy.rule(move |request| if is_head(request) { Fate::Refuse(500) } else { Fate::Pass });
    let addon = write(1);
    t.wait_not_ready(&addon, "cannot store becket's record");
    let stranded = parts()[0]["metadata"]["name"].clone();

    write(2);
    wait_until("the second record's part", || parts().iter().any(|part| part["metadata"]["name"] != stranded));
    proxy.rule(|_| Fate::Pass);

    t.wait_ready(&addon);
    assert!(parts().iter().all(|part| part["metadata"]["name"] != stranded));
    std::fs::remove_file(t.manifest_path("large")).unwrap();
    t.wait_not_ready(&addon, "the file is gone");
    t.at("kube-system").delete("Addon", &t.name("large"));
    wait_until("the record to go", || parts().is_empty());
    assert!(t.exists("ConfigMap", "a"));
}

#[test]
fn a_conflict_is_not_taken_to_mean_that_a_revision_is_gone() {
    let t = Test::exclusive();
    let proxy = Proxy::start(&t);
    let _becket = t.start(&["--kubeconfig", &proxy.kubeconfig]);
    t.install("app", &t.chart_of(&[config("a", "1")]), "{}");
    let mut refusals = 0..1;
    proxy.rule(move |request| {
        let is_struck = request.method == "DELETE" && request.path.contains("/sh.helm.release.");
        if is_struck && refusals.next().is_some() { Fate::Refuse(409) } else { Fate::Pass }
    });

    t.delete("HelmChart", "app");

    t.wait_gone("HelmChart", "app");
    assert_eq!(t.history("app"), [""; 0]);
}
