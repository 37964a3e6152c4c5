//! Following a repository, and what happens while it cannot be followed.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::*;

fn trees(t: &Test) -> Vec<PathBuf> {
    t.dir().join("cache/trees").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn is_fetch(request: &Request) -> bool {
    String::from_utf8_lossy(&request.body).contains("command=fetch")
}

#[test]
fn a_commit_reconciles_only_what_it_changes_and_an_idle_poll_costs_nothing() {
    let (t, server) = (Test::exclusive(), Server::http());
    let (repository, chart) =
        (repository(&t), Chart::new("c").template("c.yaml", config_map("c", "one").replace("$NS", "''")));
    chart.write_to(&repository.path().join("charts/c"));
    let metadata = json!({"name": "c", "namespace": "$NS"});
    let spec = json!({"chart": "../charts/c"});
    repository.write(
        "site/c.yaml",
        json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec}),
    );
    repository.write("site/d.yaml.hbs", config_map("d", "{{name}}")).write("values.yaml", "name: edge");
    let (first, url) = (repository.commit(), repository.serve(&server));
    let values = format!("--cluster-values={url}//values.yaml");
    let _becket = follow(&t, &format!("{url}//site?ref=main"), &[&values, "--resync=1h"]);
    wait_applied(&t);
    ["c", "addon/c", "addon/d"].iter().for_each(|owner| drop(t.wait_ready(owner)));
    wait_value(&t, "d", "edge");
    assert_eq!(t.owner("addon/a")["spec"]["source"], format!("{url}//site/a.yaml"));
    assert_eq!(wait_source(&t, &first)["sourceRevision"], first);
    t.wait_event("addon/a", &first);

    let wait_polls = |count: usize| {
        let before = server.requests_to("/repo/info/refs").len();
        wait_until("more polls", || server.requests_to("/repo/info/refs").len() > before + count);
    };
    wait_polls(1);
    let mark = t.mark();
    wait_polls(2);
    assert_eq!((t.writes_since(mark).len(), server.requests().iter().filter(|one| is_fetch(one)).count()), (0, 1));

    let (mark, second) = (t.mark(), repository.write("site/a.yaml", config_map("a", "two")).commit());
    t.at("kube-system").wait_field("Addon", "a", "/status/sourceRevision", &*second);
    wait_polls(1);
    assert_eq!(t.owner("addon/b")["status"]["sourceRevision"], first);
    let others = t.requests_since(mark).into_iter().filter(|request| ["b", "c", "d"].contains(&&*request.name));
    assert_eq!(others.map(|request| request.uri).collect::<Vec<_>>(), [""; 0]);
    assert_has(
        &Output::of(t.command("kubectl").args(["get", "events", "-n", "kube-system"])).ok(),
        &[&format!("is at {second}")],
    );

    repository.write("charts/c/templates/c.yaml", config_map("c", "two")).commit();
    wait_value(&t, "c", "two");
    wait_until("the old trees to go", || trees(&t).len() == 1);
}

#[test]
fn a_source_that_fails_changes_nothing_and_stops_no_repair() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repository = repository(&t);
    repository.commit();
    repository.git("branch live");
    let _becket = follow(&t, &format!("{}//site?ref=live", repository.serve(&server)), &[]);
    wait_applied(&t);

    // A force-push of the same content is followed, and writes no object.
    let (mark, rewritten) = (t.mark(), repository.commit_with("--amend --message rewritten"));
    repository.git("branch --force live");
    wait_source(&t, &rewritten);
    repository.git("branch --delete live");
    repository.git(&format!("tag live {}", stage_change(&repository).commit()));
    wait_source(&t, "refs/heads/live no longer exists");
    assert!(t.writes_since(mark).iter().all(|write| write.namespace != t.ns()));
    assert_held(&t, &format!("it stays at {rewritten}"));

    let backend = repository.backend();
    server.route("/repo/git-upload-pack", move |request| {
        let answer = backend(request);
        let half = answer.body()[..answer.body().len() / 2].to_vec();
        if is_fetch(request) { answer.with_body(half) } else { answer }
    });
    repository.git("branch live");
    assert_held(&t, "cut off");

    // A force-push of a history that has no manifests.
    repository.git("checkout --quiet --orphan empty");
    repository.git("rm --quiet --force -r site");
    repository
        .write("site/README.md", "Nothing is here.")
        .write("site/blank.yaml", "")
        .write("site/x.yaml.skip", "")
        .commit();
    repository.git("branch --force live");
    repository.serve(&server);
    assert_held(&t, "site is missing or empty");

    repository.git("branch --force live main");
    wait_changed(&t);
    assert_eq!(wait_source(&t, "")["ready"], true);
}

#[test]
fn a_restart_with_no_network_goes_on_repairing_and_says_why() {
    let (t, server) = (Test::exclusive(), Server::http());
    let repository = repository(&t);
    repository.commit();
    let url = format!("{}//site", repository.serve(&server));
    let mut becket = follow(&t, &url, &[]);
    wait_applied(&t);
    server.guard(|_| Some(Response::new(503, "")));
    stage_change(&repository).commit();

    let mut restart = |damage: &dyn Fn()| {
        becket.signal("TERM");
        becket.wait_exit();
        damage();
        becket.restart();
    };
    restart(&|| {});
    assert_held(&t, "503");
    assert!(t.is_ready("addon/b"));

    restart(&|| trees(&t).iter().for_each(|tree| fs::remove_file(tree.join("files/site/b.yaml")).unwrap()));
    assert_has(&t.wait_reason("addon/b", "DirectoryUnavailable"), &["nothing is pruned", "503"]);
    assert_held(&t, "503");

    server.guard(|_| None);
    wait_changed(&t);
}

#[test]
fn a_tree_that_is_changed_on_disk_is_dropped_and_fetched_again() {
    let t = Test::exclusive();
    let repository = repository(&t);
    let url = format!("git+file://{}//site?ref={}", repository.path().display(), repository.commit());
    let _becket = follow(&t, &url, &[]);
    wait_applied(&t);
    let (mark, [tree]) = (t.mark(), <[_; 1]>::try_from(trees(&t)).unwrap());
    fs::remove_file(tree.join("files/site/b.yaml")).unwrap();
    wait_until("another tree", || !tree.exists());
    t.wait_passes(1);
    wait_applied(&t);
    assert!(t.writes_since(mark).iter().all(|write| write.namespace != t.ns()));
}

#[test]
fn moving_from_a_directory_to_its_url_keeps_each_addon_and_object() {
    let t = Test::exclusive();
    let repository = repository(&t);
    repository
        .write("site/a.yml", config_map("same-name", "one"))
        .write("site/sub/Odd Name.yaml", config_map("odd", "one"));
    repository.commit();
    let once = |manifests: &str| t.becket(&["run", "--once", "--prune", "--grace=1s", "--manifests", manifests]);
    let addons =
        || t.at("kube-system").list("Addon").iter().map(|one| one["metadata"]["uid"].clone()).collect::<Vec<_>>();
    once("repo/site").ok();
    let (before, mark, url) = (addons(), t.mark(), format!("git+file://{}//site", repository.path().display()));
    assert_eq!(t.becket(&["diff", "--prune", "--manifests", &url]).code, 0);
    once(&url).ok();
    assert_eq!(t.becket(&["diff", "--prune", "--manifests", "repo/site"]).code, 0);
    let failed = once(&format!("{url}?ref=gone"));
    assert_eq!(failed.code, 1);
    assert_has(&failed.stderr, &["no branch or tag is called gone"]);
    let mut becket = follow(&t, &format!("{url}?ref=gone").replace("//site", "/moved//site"), &[]);
    t.wait_not_ready("addon/a", "source is not fetched");
    becket.signal("TERM");
    becket.wait_exit();
    once("repo/site").ok();
    assert_eq!((addons(), before.len()), (before, 4));
    assert!(t.writes_since(mark).iter().all(|write| write.namespace != t.ns()));
    assert!(!t.at("kube-system").exists("ConfigMap", "becket-sources"));
    assert!(
        t.dir().read_dir().unwrap().all(|entry| !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("becket-tree"))
    );
}

#[test]
fn sync_fetches_at_once_and_only_it_lets_a_range_go_down() {
    let t = Test::exclusive();
    let (repository, port) = (repository(&t), Server::http().port());
    repository.git(&format!("tag v1.0.0 {}", repository.commit()));
    let (url, listen) =
        (format!("git+file://{}//site?ref=^1", repository.path().display()), format!("--listen=127.0.0.1:{port}"));
    let mut becket = t.start(&["--manifests", &url, "--poll=1h", &listen]);
    wait_applied(&t);
    let metrics = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
    let metrics = metrics.get(format!("http://127.0.0.1:{port}/metrics")).send().unwrap().text().unwrap();
    assert_has(
        &metrics,
        &["becket_source_last_success_timestamp_seconds{url=\"git+file://", "?ref=^1\"} 1", "?ref=^1\"} 0\n"],
    );

    repository.git(&format!("tag --annotate --message new v1.1.0 {}", stage_change(&repository).commit()));
    assert_has(&t.becket(&["sync"]).ok(), &["?ref=^1 is asked to sync"]);
    wait_value(&t, "a", "two");
    wait_source(&t, &format!("{} (refs/tags/v1.1.0)", repository.git("rev-parse HEAD")));

    repository.git("tag --delete v1.1.0");
    becket.signal("TERM");
    becket.wait_exit();
    becket.restart();
    wait_source(&t, "never goes down by itself");
    t.becket(&["sync", "addon/a"]).ok();
    t.wait_passes(1);
    assert_eq!(wait_source(&t, "never goes down by itself")["ready"], false);
    t.becket(&["sync"]).ok();
    wait_value(&t, "a", "one");
}

#[test]
fn what_cannot_be_fetched_or_leaves_the_tree_is_refused_by_name() {
    let (t, server) = (Test::shared(), Server::http());
    let repository = repository(&t);
    let (good, url) = (repository.commit(), repository.serve(&server));
    let at = |name: &str| repository.path().join(name);
    type Make<'a> = &'a dyn Fn(&str);
    let cases: [(Make<'_>, &str); 4] = [
        (&|path| symlink("../../outside", at(path)).unwrap(), "x is a link that loops, or leads out of the tree"),
        (
            &|path| _ = repository.write(path, "version https://git-lfs.github.com/spec/v1\nsize 1\n"),
            "x is a Git LFS pointer",
        ),
        (
            &|path| {
                fs::create_dir(at(path)).unwrap();
                repository.git(&format!("update-index --add --cacheinfo 160000,{good},{path}"));
            },
            "x is a submodule",
        ),
        (&|path| fs::write(at(path), vec![0; 33 << 20]).unwrap(), "larger than 32 MiB"),
    ];
    for (add, expected) in cases {
        repository.git(&format!("reset --quiet --hard {good}"));
        repository.write("other/a.yaml", config_map("other", "one"));
        add("site/x");
        repository.commit();
        assert_has(&render(&t, &format!("{url}//site"), &[]).unwrap_err(), &[expected]);
        assert_eq!(render(&t, &format!("{url}//other"), &[]).is_ok(), !expected.contains("MiB"), "{expected}");
    }
    repository.git(&format!("reset --quiet --hard {good}"));
    (0..9).for_each(|index| fs::write(at(&format!("site/{index}")), vec![0; (30 << 20) + index]).unwrap());
    repository.commit();
    assert_has(&render(&t, &format!("{url}//site"), &[]).unwrap_err(), &["larger than 256 MiB together"]);
    let (base, new) = (format!("{url}//site?ref={good}"), format!("{url}//site?ref=next"));
    repository.git(&format!("checkout --quiet -b next {good}"));
    stage_change(&repository).commit();
    assert_has(&t.becket(&["diff", "--base", &base, "--manifests", &new]).stdout, &["-  key: one", "+  key: two"]);
}
