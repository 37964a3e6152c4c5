use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use becket_directory::{Absence, State, applied_by_k3s, local_chart};

use crate::{Tree, assert_contains, config_map};

#[test]
fn the_checksum_is_the_sha256_of_the_bytes() {
    let mut tree = Tree::new();
    tree.write("m/a.yaml", "abc");
    let checksum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".to_owned();
    assert_eq!(tree.file("m/a.yaml").state, State::Present { checksum });
}

#[test]
fn content_decides_whatever_the_time_and_size() {
    let mut tree = Tree::new();
    let set_time = |tree: &Tree, time| fs::File::open(tree.path("m/a.yaml")).unwrap().set_modified(time).unwrap();
    tree.write("m/a.yaml", config_map("one"));
    set_time(&tree, UNIX_EPOCH);
    // Only then does a quick scan trust what it saw.
    std::thread::sleep(Duration::from_millis(3100));
    let first = tree.scan();
    assert_eq!(tree.scan(), first);

    tree.write("m/a.yaml", config_map("two"));
    set_time(&tree, UNIX_EPOCH);
    let second = tree.scan();
    assert_ne!(second, first);

    set_time(&tree, UNIX_EPOCH + Duration::from_secs(5));
    assert_eq!(tree.scan(), second);
}

#[test]
fn each_file_is_taken_or_left_out_with_a_reason() {
    let mut tree = Tree::new();
    tree.add(&["m/a.yaml", "m/b.YML", "m/c.Json", "m/d.yaml.hbs", "m/e.hbs", "m/x/y/f.yaml", "m/.x/g.yaml"]);
    let others = [
        (".hidden.yaml", "dot"),
        (".a.yaml.swp", "dot"),
        ("a.yaml~", "does not end"),
        ("#a.yaml#", "does not end"),
        ("a.yaml.tmp", "does not end"),
        ("README.md", "does not end"),
        ("a.skip", "any file named \"a\""),
        ("a_LOCAL_1234.yaml", "temporary copy"),
        ("a.sync-conflict-20260101-120000-ABCDEFG.yaml", "temporary copy"),
    ];
    others.iter().for_each(|(name, _)| tree.write(format!("m/{name}"), "x"));
    tree.add(&["m/.github/workflows/ci.yaml", "m/chart/Chart.yaml", "m/chart/templates/a.yaml"]);
    tree.link("m/.#a.yaml", "user@host.1234");

    let scan = tree.scan();
    assert_eq!(scan.files.len(), 7, "{scan:?}");
    assert!(scan.files.iter().all(|file| matches!(file.state, State::Present { .. })));
    assert!(scan.unreliable.is_empty());
    for (name, reason) in others.iter().chain(&[(".github", "tool"), ("chart", "Chart.yaml"), (".#a.yaml", "lock")]) {
        assert_contains(tree.why_left_out(&format!("m/{name}")), reason);
    }
}

#[test]
fn a_chart_that_turns_up_beside_a_file_does_not_remove_it() {
    let mut tree = Tree::new();
    tree.add(&["m/a.yaml", "m/x/y/b.yaml"]);
    tree.scan();
    tree.add(&["m/x/Chart.yaml", "m/x/values.yaml"]);
    for _ in 0..2 {
        assert_contains(&tree.broken("m/x/y/b.yaml"), "now holds a Chart.yaml");
    }
    fs::remove_file(tree.path("m/x/y/b.yaml")).unwrap();
    assert_eq!(tree.scan().files.len(), 1);
}

#[test]
fn a_skip_file_counts_in_any_folder_of_its_own_directory() {
    let mut tree = Tree::with(&["m", "n"], &[], &[]);
    tree.add(&["m/a.yaml", "m/x/a.yaml", "n/a.yaml", "m/b.yaml"]);
    tree.write("m/y/a.yaml.skip", "");
    tree.write("m/never-there.yaml.skip", "");
    let skipped: Vec<_> = tree.scan().files.iter().map(|file| file.state == State::Skipped).collect();
    assert_eq!(skipped, [true, false, true, false]);

    fs::rename(tree.path("m/b.yaml"), tree.path("m/b.yaml.skip")).unwrap();
    for _ in 0..2 {
        assert_eq!(tree.file("m/b.yaml").state, State::Skipped);
    }
    fs::remove_file(tree.path("m/b.yaml.skip")).unwrap();
    assert_eq!(tree.scan().files.len(), 3);
}

#[test]
fn disable_names_a_file_or_a_folder_and_wins_over_skip() {
    let mut tree = Tree::with(&["m"], &["a", "b.c", "x/y", ""], &[]);
    let disabled = ["m/a.yaml", "m/z/a.json", "m/a.yaml.hbs", "m/b.c.yaml", "m/x/y/d.yaml", "m/x/y/z/d.yaml"];
    let enabled = ["m/ab.yaml", "m/b.yaml", "m/a.b.yaml", "m/x/d.yaml", "m/x/yy/d.yaml", "m/z/x/y/d.yaml"];
    tree.add(&disabled);
    tree.add(&enabled);
    tree.write("m/a.yaml.skip", "");
    for file in disabled.iter().chain(&enabled) {
        assert_eq!(tree.file(file).state == State::Disabled, disabled.contains(file), "{file}");
    }
}

#[test]
fn a_missing_or_empty_directory_is_unreliable() {
    let mut tree = Tree::new();
    assert_eq!(tree.scan().absence(&tree.path("m/a.yaml")), Absence::Unknown);
    tree.write("m/lost+found/x", "");
    tree.write("m/.keep", "");
    assert_eq!(tree.scan().absence(&tree.path("m/a.yaml")), Absence::DirectoryEmpty);
    tree.write("m/README", "");
    assert_eq!(tree.scan().absence(&tree.path("m/a.yaml")), Absence::Removed);
}

#[test]
fn an_emptied_folder_is_believed_but_one_replaced_by_an_empty_one_is_not() {
    let mut tree = Tree::new();
    tree.add(&["m/emptied/a.yaml", "m/volume/b.yaml", "m/c.yaml"]);
    fs::create_dir(tree.path("m/never-filled")).unwrap();
    tree.scan();
    fs::remove_file(tree.path("m/emptied/a.yaml")).unwrap();
    fs::rename(tree.path("m/volume"), tree.path("away")).unwrap();
    fs::create_dir(tree.path("m/volume")).unwrap();
    for _ in 0..2 {
        assert_eq!(tree.scan().unreliable, [tree.path("m/never-filled"), tree.path("m/volume")]);
    }
}

#[test]
fn a_directory_that_holds_only_empty_folders_is_empty() {
    for (directory, gone) in [("m", "m/a.yaml"), ("m", "m/x/y/a.yaml"), ("m/volume", "m/volume/a.yaml")] {
        for (content, absence) in [
            ("x/.keep", Absence::DirectoryEmpty),
            ("x/lost+found/a", Absence::DirectoryEmpty),
            ("x/y/README", Absence::Removed),
            ("x/y/z/Chart.yaml", Absence::Removed),
        ] {
            let mut tree = Tree::new();
            if directory != "m" {
                tree.add(&["m/other.yaml"]);
            }
            tree.place(format!("{directory}/x/y/none"));
            tree.place("elsewhere/empty/none");
            tree.link(&format!("{directory}/linked"), tree.path("elsewhere"));
            tree.write(format!("{directory}/{content}"), "");
            assert_eq!(tree.scan().absence(&tree.path(gone)), absence, "{gone} with {content}");
        }
    }
}

#[test]
fn a_file_behind_a_link_fills_the_directory() {
    let mut tree = Tree::new();
    tree.add(&["checkout/apps/a.yaml"]);
    tree.link("m/x/current", "../../checkout");
    assert_eq!(tree.scan().absence(&tree.path("m/b.yaml")), Absence::Removed);
}

#[test]
fn a_blank_file_is_empty_and_cannot_be_read_as_no_objects() {
    let mut tree = Tree::new();
    for blank in [&b""[..], b" \r\n\t", b"\xEF\xBB\xBF", b"\xFF\xFE\n\0", b"\0\0\0\0"] {
        for file in ["m/a.yaml", "m/b.yaml.hbs"] {
            tree.write(file, blank);
            assert_eq!(tree.file(file).state, State::Empty);
            assert_contains(&tree.read(file).unwrap_err().to_string(), "half written");
        }
    }
}

#[test]
fn a_huge_file_and_a_pipe_are_refused_without_reading() {
    let mut tree = Tree::new();
    fs::File::create(tree.place("m/huge.yaml")).unwrap().set_len(1 << 36).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(tree.path("m/pipe.yaml")).status().unwrap().success());
    assert_contains(&tree.broken("m/huge.yaml"), "larger than 64 MiB");
    assert_contains(&tree.broken("m/pipe.yaml"), "not a regular file");
}

#[test]
fn a_local_chart_stays_inside_its_directory() {
    let resolve = |chart| local_chart(Path::new("/m/apps/web.yaml"), Path::new("/m"), chart);
    assert_eq!(resolve("./web").unwrap(), Path::new("/m/apps/web"));
    assert_eq!(resolve("../charts/./web.tgz").unwrap(), Path::new("/m/charts/web.tgz"));
    for chart in ["../../web", "./a/../../../m/web", "/m/web"] {
        assert_contains(&resolve(chart).unwrap_err().to_string(), "outside the manifests directory");
    }
}

#[test]
fn k3s_applies_plain_manifests_in_its_own_directory() {
    let tree = Tree::new();
    tree.add(&["data/server/tls/ca.crt", "data/server/manifests/a.yaml", "git/server/manifests/a.yaml"]);
    tree.link("m", "data/server/manifests");
    for (path, applied) in [
        ("/var/lib/rancher/k3s/server/manifests/a.yaml", true),
        ("/host/rancher/rke2/server/manifests/x/a.JSON", true),
        ("/var/lib/rancher/k3s/server/manifests/a.yaml.hbs", false),
        ("/var/lib/rancher/k3s/server/manifests/.a.yaml", false),
        ("/var/lib/rancher/k3s/server/manifests.d/a.yaml", false),
        ("data/server/manifests/a.yaml", true),
        ("m/a.yaml", true),
        ("git/server/manifests/a.yaml", false),
    ] {
        assert_eq!(applied_by_k3s(&tree.path(path)), applied, "{path}");
    }
}
