use super::*;

#[test]
fn the_table_and_the_json_give_each_state_and_say_how_to_get_anothers_chart() {
    let t = Test::shared();
    let addon = t.write_manifest("file", helm_chart("good", &Chart::new("empty"), ""));
    t.apply_chart("bad", &Chart::new("bad").template("a.yaml", "{{ fail \"no \\x1b[2Jluck\" }}"), "");
    let mut theirs = helm_chart("theirs", &Chart::new("empty"), "");
    theirs["metadata"]["annotations"] = json!({"helmcharts.cattle.io/managed-by": "other\u{1b}[2J"});
    t.apply(theirs);
    t.wait_ready(&addon);
    t.wait_ready("good");
    t.wait_reason("bad", "RenderFailed");

    let table = squeezed(&becket(&t, "status").ok()).replace(t.ns(), "NS");
    let rows = ["KIND NAMESPACE NAME READY REASON HEALTHY MESSAGE\n", "Addon kube-system NS-file True InSync"];
    assert_has(&table, &rows);
    assert_has(&table, &["HelmChart NS good True InSync True revision 1", "HelmChart NS bad False RenderFailed"]);
    assert_has(&becket(&t, "status -n $NS").stderr, &["RenderFailed: Correct the values or the chart."]);
    assert!(!table.contains('\u{1b}'), "{table}");
    assert_has(&on_terminal(&t, "status -n $NS").ok(), &["\u{1b}[31mRenderFailed"]);

    let rows = becket(&t, "status -n $NS -o json").json();
    let facts = |row: &Value| json!([row["name"], row["managed"], row["ready"], row["failed"], row["revision"]]);
    let expected = json!([
        ["bad", true, false, true, null],
        ["good", true, true, false, 1],
        ["theirs", false, false, false, null]
    ]);
    assert_eq!(items(&rows).iter().map(facts).collect::<Value>(), expected);

    let advice = text(&rows[2]["message"]).split_once("for becket: ").unwrap().1;
    Output::of(t.command("sh").args(["-c", advice])).ok();
    t.wait_ready("theirs");
    assert_has(&refusal(becket(&t, "status absent -n $NS"), 1), &["no HelmChart or Addon called", "becket status"]);
}

#[test]
fn the_tree_shows_drift_health_and_the_last_repair() {
    let t = Test::shared();
    let web = Chart::named("web");
    t.install("app", &web, "");
    let service = t.uid("Service", "app");
    t.delete("Service", "app");
    t.wait_recreated("Service", "app", &service);
    t.wait_event("app", "Repaired");
    t.install("app", &web, "drift: {mode: report}");
    t.delete("Secret", "app");
    t.patch("Deployment", "app", "spec: {replicas: 3}");
    t.wait_not_ready("app", "/spec/replicas");
    t.wait_object("Deployment", "app", |live| live["status"]["availableReplicas"] == 3);

    let tree = squeezed(&becket(&t, "status app -n $NS").ok()).replace(t.ns(), "NS");
    let lines = [
        "HelmChart NS/app: Drifted",
        "├─ Secret NS/app Missing -\n",
        "├─ PersistentVolumeClaim NS/app InSync Progressing it is not bound\n",
        "├─ Service NS/app InSync Healthy repaired at 2",
        "└─ Deployment NS/app Drifted Healthy differs at /spec/replicas\n",
        "Repaired, Service NS/app was deleted",
        "What to do: Undo the edit",
    ];
    assert_has(&tree, &lines);
    let json = becket(&t, "status helmchart/app -n $NS -o json").json();
    assert_eq!(json[0]["objects"][3]["drift"], json!(["/spec/replicas"]));
    assert_eq!(json[0]["lastRepair"]["reason"], "Repaired");

    let addon = t.write_manifest("file", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}}");
    t.wait_ready(&addon);
    assert_has(
        &squeezed(&becket(&t, &format!("status {addon}")).ok()),
        &[&t.fill("└─ ConfigMap $NS/a InSync Healthy")],
    );
}

#[test]
fn a_watch_prints_each_change() {
    let t = Test::shared();
    t.install("first", &Chart::new("empty"), "");
    let watch = |name: &str, flags: &[&str]| {
        let mut command = t.command(binary().to_str().unwrap());
        command.args(["status", "--watch", "-n", t.ns()]).args(flags);
        t.spawn(command, name)
    };
    let (table, json, tree) = (watch("table", &[]), watch("json", &["-o", "json"]), watch("tree", &["first"]));
    [&table, &json, &tree].iter().for_each(|watch| watch.wait_log("revision 1"));
    t.install("first", &Chart::new("empty").version("2.0.0"), "");
    [&table, &json, &tree].iter().for_each(|watch| watch.wait_log("revision 2 (empty 2.0.0) is deployed"));
    t.uninstall("first");
    [&table, &json].iter().for_each(|watch| watch.wait_log("Deleted"));
    assert_eq!(table.log().matches("NAMESPACE").count(), 1);
    assert!(json.log().lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["name"] == "first"));
}

#[test]
fn run_once_shows_progress_on_a_terminal_only_and_status_says_that_nothing_runs() {
    let t = Test::bare();
    assert_has(&becket(&t, "status").stderr, &["No HelmChart or Addon", "becket is not running"]);
    let server = Server::http();
    let archive = Chart::new("slow").archive();
    server.route("/slow.tgz", move |_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        Response::ok(archive.clone())
    });
    let chart = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "slow", "namespace": "$NS"}, "spec": {"chart": server.url("/slow.tgz")}});
    t.write_manifest("slow", chart);
    assert_has(&on_terminal(&t, "run --once --manifests manifests").ok(), &["of 2 Ready; working on", "is deployed"]);
    let plain = becket(&t, "run --once --manifests manifests");
    assert!(plain.code == 0 && !plain.stderr.contains(['\u{1b}', '\r']), "{plain:?}");
}
