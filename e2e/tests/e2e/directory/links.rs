//! Directories that are made of links.

use super::*;

#[test]
fn a_linked_directory_is_followed_at_any_depth_and_to_each_new_generation() {
    let t = Test::shared();
    let store = t.dir().join("store");
    for generation in ["one", "two"] {
        save(&t, store.join(format!("{generation}-file")), config_map("app", generation));
        link(&t, store.join(format!("{generation}-apps/app.yaml")), format!("../{generation}-file"));
        link(&t, store.join(format!("{generation}-system/apps")), store.join(format!("{generation}-apps")));
    }
    link(&t, t.dir().join("current"), "store/one-system");
    link(&t, folder(&t), t.dir().join("current"));
    let first = wait_value(&t, "app", "one");

    link(&t, t.dir().join("current"), "store/two-system");
    assert_eq!(wait_value(&t, "app", "two")["metadata"]["uid"], first["metadata"]["uid"]);
    t.wait_ready(&format!("addon/{}.apps.app", t.ns()));
}

#[test]
fn several_directories_are_read_and_one_may_be_a_configmap_volume() {
    let t = Test::exclusive();
    let (plain, volume) = (t.dir().join("plain"), t.dir().join("volume"));
    save(&t, plain.join("app.yaml"), config_map("plain", "one"));
    save(&t, volume.join("..one/app.yaml"), config_map("mounted", "one"));
    link(&t, volume.join("..data"), "..one");
    link(&t, volume.join("app.yaml"), "..data/app.yaml");
    let _becket = t.start(&["--manifests=plain", "--manifests=missing", "--manifests=volume", "--resync=1h"]);
    wait_value(&t, "plain", "one");
    wait_value(&t, "mounted", "one");

    save(&t, volume.join("..two/app.yaml"), config_map("mounted", "two"));
    link(&t, volume.join("..data"), "..two");
    fs::remove_dir_all(volume.join("..one")).unwrap();
    wait_value(&t, "mounted", "two");
    assert_eq!(addon_of(&t, plain.join("app.yaml")), "addon/app");
    t.wait_ready(&addon_of(&t, volume.join("app.yaml")));
    assert_eq!(t.at("kube-system").list("Addon").len(), 2);
}

#[test]
fn nothing_is_left_out_silently_and_a_bad_link_stops_nothing() {
    let t = Test::shared();
    let staged = t.dir().join("staged");
    save(&t, staged.join("real.yaml"), config_map("real", "here"));
    save(&t, staged.join(".hidden.yaml"), config_map("hidden", "here"));
    save(&t, staged.join("notes.txt"), config_map("notes", "here"));
    link(&t, staged.join("again.yaml"), "real.yaml");
    link(&t, staged.join("loop"), ".");
    link(&t, staged.join("dangling.yaml"), t.dir().join("later.yaml"));
    fs::rename(staged, folder(&t)).unwrap();

    wait_value(&t, "real", "here");
    let dangling = addon_of(&t, folder(&t).join("dangling.yaml"));
    t.wait_not_ready(&dangling, "leads nowhere");
    save(&t, t.dir().join("later.yaml"), config_map("later", "here"));
    t.wait_ready(&dangling);

    t.wait_passes(1);
    assert_eq!(t.list("ConfigMap").len(), 2);
    let log = t.log();
    for (name, why) in [(".hidden.yaml", "dot"), ("notes.txt", ".yaml"), ("again.yaml", "same file"), ("loop", "loop")]
    {
        let start = format!("{}: ", folder(&t).join(name).display());
        let messages: Vec<_> = log.lines().filter_map(|line| Some(line.split_once(&start)?.1)).collect();
        assert!(matches!(messages[..], [message] if message.contains(why)), "{name}: {messages:#?}");
    }
}
