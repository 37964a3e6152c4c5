//! What is deleted when files change, and what must never be.

use std::io::Write;
use std::time::{Duration, Instant};

use super::*;

const CLAIM: &str = "
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: $NS}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

fn is_alive(client: &Client, kind: &str, name: &str) -> bool {
    client.find(kind, name).is_some_and(|object| object["metadata"].get("deletionTimestamp").is_none())
}

#[test]
fn what_leaves_a_file_is_deleted_after_the_grace_period_unless_it_holds_data() {
    let t = Test::shared();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-more}}";
    let addon = t.write_manifest("app", [&config_map("stays", "a"), &config_map("goes", "a"), CLAIM, namespace]);
    t.wait_ready(&addon);

    let start = Instant::now();
    t.write_manifest("app", config_map("stays", "a"));
    t.wait_gone("ConfigMap", "goes");
    assert!(start.elapsed() >= Duration::from_secs(2));
    assert!(t.wait_event(&addon, "PersistentVolumeClaim").message.contains("data"));
    wait_until("the status to list what is left", || t.resources(&addon) == ["ConfigMap/stays"]);
    assert!(is_alive(&t, "PersistentVolumeClaim", "data") && is_alive(&t, "Namespace", &t.name("more")));
}

#[test]
fn a_helm_chart_that_leaves_a_file_is_uninstalled_but_its_data_stays() {
    let t = Test::shared();
    let chart = Chart::new("app").template("all.yaml", t.fill([CLAIM, &config_map("app", "a")]));
    let addon = t.write_manifest("app", helm_chart("app", &chart, ""));
    t.wait_ready("app");
    t.write_manifest("app", "# Later.\n");
    t.wait_gone("HelmChart", "app");
    t.wait_ready(&addon);
    assert!(!t.exists("ConfigMap", "app") && is_alive(&t, "PersistentVolumeClaim", "data"));
}

#[test]
fn a_removed_file_keeps_its_objects_and_ends_their_repair() {
    let t = Test::shared();
    let content = [config_map("stays", "a"), config_map("deleted", "a")];
    let addon = t.write_manifest("app", &content);
    t.wait_ready(&addon);
    fs::remove_file(t.manifest_path("app")).unwrap();
    t.wait_reason(&addon, "FileGone");

    t.delete("ConfigMap", "deleted");
    outlast_grace(&t);
    assert!(t.exists("ConfigMap", "stays") && !t.exists("ConfigMap", "deleted"));
    t.write_manifest("app", &content);
    t.wait_exists("ConfigMap", "deleted");
    t.wait_ready(&addon);

    // A file that is skipped first is no different.
    save(&t, t.manifest_path("app").with_extension("yaml.skip"), "");
    t.wait_reason(&addon, "FileSkipped");
    fs::remove_file(t.manifest_path("app")).unwrap();
    fs::remove_file(t.manifest_path("app").with_extension("yaml.skip")).unwrap();
    t.wait_reason(&addon, "FileGone");
    outlast_grace(&t);
    assert_eq!(t.list("ConfigMap").len(), 2);
}

#[test]
fn a_file_that_now_holds_nothing_is_pruned_but_a_file_of_zero_bytes_is_not() {
    let t = Test::exclusive();
    let values = t.write("values.yaml", "enabled: true");
    let file = |name: &str| t.manifests().join(name);
    save(&t, file("commented.yaml"), deployment("commented", "a"));
    save(&t, file("off.yaml.hbs"), format!("{{{{#if enabled}}}}\n{}{{{{/if}}}}\n", deployment("switched", "a")));
    save(&t, file("blank.yaml"), deployment("blank", "a"));
    let _becket = t.start(&["--prune", "--cluster-values", &values]);
    for addon in ["addon/commented", "addon/off", "addon/blank"] {
        t.wait_ready(addon);
    }

    save(&t, file("blank.yaml"), "");
    t.wait_reason("addon/blank", "FileEmpty");
    save(&t, file("commented.yaml"), format!("#{}", deployment("commented", "a").replace('\n', "\n#")));
    t.write("values.yaml", "enabled: false");
    for (addon, name) in [("addon/commented", "commented"), ("addon/off", "switched")] {
        t.wait_gone("Deployment", name);
        t.wait_ready(addon);
    }
    t.wait_passes(1);
    assert!(t.exists("Deployment", "blank"));
    t.wait_not_ready("addon/blank", "half written");
}

#[test]
fn with_prune_a_removed_file_is_pruned_but_an_unmounted_directory_is_not() {
    let t = Test::exclusive();
    let mut becket = t.start(&["--prune"]);
    let addon = t.write_manifest("app", [CLAIM, &config_map("app", "a")]);
    t.wait_ready(&t.write_manifest("other", config_map("other", "a")));
    t.wait_ready(&addon);

    let mark = t.mark();
    fs::rename(t.manifests(), t.dir().join("volume")).unwrap();
    t.wait_reason(&addon, "DirectoryUnavailable");
    fs::create_dir(t.manifests()).unwrap();
    becket.restart();
    outlast_grace(&t);
    assert_no_deletes(&t, mark);

    fs::rename(t.dir().join("volume"), t.manifests()).unwrap();
    t.wait_ready(&addon);
    fs::remove_file(t.manifest_path("app")).unwrap();
    t.wait_gone("ConfigMap", "app");
    t.at("kube-system").wait_gone("Addon", &t.name("app"));
    assert!(is_alive(&t, "PersistentVolumeClaim", "data") && t.exists("ConfigMap", "other"));
}

#[test]
fn a_file_that_its_writer_holds_open_is_neither_applied_nor_pruned() {
    let t = Test::shared();
    let addon = t.write_manifest("app", [config_map("first", "one"), config_map("second", "one")]);
    t.wait_ready(&addon);

    let mark = t.mark();
    let mut copy = fs::File::create(t.manifest_path("app")).unwrap();
    copy.write_all(t.fill(config_map("first", "two")).as_bytes()).unwrap();
    t.wait_not_ready(&addon, "still being written");
    outlast_grace(&t);
    assert_eq!(writes_to_objects(&t, mark), [""; 0]);

    write!(copy, "---\n{}", t.fill(config_map("second", "two"))).unwrap();
    drop(copy);
    wait_value(&t, "second", "two");
    assert_no_deletes(&t, mark);
}

#[test]
fn an_object_that_moves_to_a_file_with_a_mistake_waits_for_the_correction() {
    let t = Test::shared();
    let old = t.write_manifest("old", [config_map("moves-with-a-slip", "a"), config_map("dropped-for-good", "a")]);
    t.wait_ready(&old);
    let uid = t.uid("ConfigMap", "moves-with-a-slip");

    let new = t.write_manifest("new", config_map("moves-with-a-slip", "[b"));
    t.write_manifest("old", "# Moved.\n");
    t.wait_gone("ConfigMap", "dropped-for-good");
    t.wait_not_ready(&old, &format!("may have moved to {}", t.manifest_path("new").display()));

    t.write_manifest("new", config_map("moves-with-a-slip", "b"));
    t.wait_ready(&new);
    t.wait_ready(&old);
    assert_eq!(wait_value(&t, "moves-with-a-slip", "b")["metadata"]["uid"], uid);
}

#[test]
fn an_emptied_directory_or_one_no_longer_given_ends_the_repair_and_lets_objects_move() {
    let t = Test::exclusive();
    let file = |name: &str| t.dir().join(name);
    save(&t, file("one/last.yaml"), [config_map("moves", "a"), config_map("stays", "a")]);
    save(&t, file("two/former.yaml"), [config_map("follows", "a"), config_map("left", "a")]);
    let typo = t.becket(&["run", "--once", "--manifests=one", "--manifests=two", "--manifests=tree"]);
    assert!(typo.code == 1 && typo.stderr.contains("tree; check --manifests"), "{}", typo.stderr);
    let mark = t.mark();

    fs::remove_file(file("one/last.yaml")).unwrap();
    save(&t, file("three/new.yaml"), [config_map("moves", "b"), config_map("follows", "b")]);
    let _becket = t.start(&["--manifests=one", "--manifests=three", "--prune"]);
    t.wait_ready("addon/new");
    t.wait_not_ready("addon/last", "its directory is empty");
    t.wait_not_ready("addon/former", "none of the --manifests directories");
    t.patch("ConfigMap", "stays", "data: {key: mine}");
    outlast_grace(&t);
    assert_eq!(t.get("ConfigMap", "stays")["data"]["key"], "mine");
    assert_no_deletes(&t, mark);
}

/// The grace period is long, so that a slow machine cannot turn a passing state into a lasting one.
#[test]
fn editors_git_and_half_written_files_delete_nothing() {
    let t = Test::exclusive();
    let git = |arguments: &str| {
        let mut git = t.command("git");
        git.args(["-C", "manifests", "-c", "user.name=test", "-c", "user.email=test@example.com"]);
        Output::of(git.args(arguments.split(' '))).ok();
    };
    let file = |name: &str| t.manifests().join(name);
    let both = |value| t.fill([config_map("first", value), config_map("second", value)]);
    save(&t, file("app.yaml"), both("one"));
    ["init --initial-branch=one", "add .", "commit --message=one", "checkout -b two"].into_iter().for_each(git);
    fs::remove_file(file("app.yaml")).unwrap();
    save(&t, file("split/first.yaml"), config_map("first", "two"));
    save(&t, file("split/second.yaml"), config_map("second", "two"));
    ["add .", "commit --message=two"].into_iter().for_each(git);

    let mark = t.mark();
    let _becket = t.start(&["--prune", "--grace=6s"]);
    wait_value(&t, "second", "two");
    git("checkout one");
    wait_value(&t, "second", "one");

    // Vim moves the file away before it writes, and a slow copy stops between documents.
    save(&t, file(".app.yaml.swp"), "b0VIM");
    fs::rename(file("app.yaml"), file("app.yaml~")).unwrap();
    save(&t, file("app.yaml"), config_map("first", "three"));
    wait_value(&t, "first", "three");
    save(&t, file("app.yaml"), both("three"));
    wait_value(&t, "second", "three");

    // A text that does not parse is safe for any length of time.
    save(&t, file("app.yaml"), config_map("first", "\"fo"));
    t.wait_reason("addon/app", "InvalidFile");
    t.wait_passes(3);
    t.at("kube-system").wait_gone("Addon", "split.second");
    assert_no_deletes(&t, mark);
}

#[test]
fn an_object_moves_between_files_whichever_is_saved_first() {
    let t = Test::shared();
    let (left, right) = (config_map("left", "a"), config_map("right", "a"));
    let moving = deployment("moving", "a");
    let one = t.write_manifest("one", [&left, &moving]);
    t.wait_ready(&one);
    let (uid, mark) = (t.uid("Deployment", "moving"), t.mark());

    let two = t.write_manifest("two", [&right, &moving]);
    t.wait_not_ready(&two, &t.name("one"));
    t.write_manifest("one", &left);
    t.wait_ready(&two);

    t.write_manifest("two", &right);
    t.write_manifest("one", [&left, &moving]);
    outlast_grace(&t);
    wait_until("the object to be back with the first file", || t.resources(&two) == ["ConfigMap/right"]);
    assert_eq!(t.resources(&one), ["ConfigMap/left", "Deployment/moving"]);
    assert_eq!(t.uid("Deployment", "moving"), uid);
    assert_no_deletes(&t, mark);
}

#[test]
fn a_renamed_file_hands_over_its_objects_and_their_repair() {
    let t = Test::shared();
    t.wait_ready(&t.write_manifest("old", deployment("web", "a")));
    let before = t.get("Deployment", "web");
    fs::rename(t.manifest_path("old"), t.manifest_path("new")).unwrap();
    t.wait_ready(&format!("addon/{}", t.name("new")));
    let after = t.get("Deployment", "web");
    assert!(["uid", "generation"].iter().all(|field| after["metadata"][field] == before["metadata"][field]));

    t.at("kube-system").wait_gone("Addon", &t.name("old"));
    t.delete("Deployment", "web");
    t.wait_recreated("Deployment", "web", text(&before["metadata"]["uid"]));
}

#[test]
fn a_file_with_a_release_is_moved_under_prune_and_nothing_is_deleted() {
    let t = Test::exclusive();
    let content = [helm_chart("app", &Chart::named("web"), "").to_yaml(), config_map("beside", "a")];
    save(&t, t.manifests().join("old/app.yaml"), content);
    let mut becket = t.start(&["--prune"]);
    t.wait_ready("app");
    t.wait_ready("addon/old.app");

    let mark = t.mark();
    fs::rename(t.manifests().join("old"), t.manifests().join("new")).unwrap();
    t.wait_ready("addon/new.app");
    t.at("kube-system").wait_gone("Addon", "old.app");

    // Once more, while becket is not looking.
    becket.kill();
    fs::rename(t.manifests().join("new"), t.manifests().join("newer")).unwrap();
    becket.restart();
    t.wait_ready("addon/newer.app");
    t.at("kube-system").wait_gone("Addon", "new.app");
    assert_no_deletes(&t, mark);
    assert_eq!(t.history("app"), ["1 deployed"]);
    assert_eq!(t.get("Deployment", "app")["metadata"]["generation"], 1);
}
