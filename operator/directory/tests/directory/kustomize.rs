use std::fs;

use becket_directory::{Absence, State};

use crate::{Tree, assert_contains, config_map};

fn object_names(tree: &mut Tree, file: &str) -> Vec<String> {
    tree.read(file).unwrap().objects.iter().map(|one| one["metadata"]["name"].as_str().unwrap().into()).collect()
}

fn base_and_overlay(tree: &Tree, base: &str) {
    tree.write(format!("{base}/kustomization.yaml"), "resources: [web.yaml]");
    tree.write(format!("{base}/web.yaml"), config_map("web"));
    tree.write("m/site/kustomization.yaml", format!("{{resources: [../../{base}], namePrefix: site-}}"));
}

#[test]
fn a_folder_with_a_kustomization_is_one_addon() {
    for name in ["kustomization.yaml", "kustomization.yml", "Kustomization"] {
        let (mut tree, kustomization) = (Tree::new(), format!("m/app/{name}"));
        tree.add(&["m/other.yaml", "m/app/web.yaml", "m/app/unlisted.hbs", "m/app/unused/kustomization.yaml"]);
        tree.link("m/again.yaml", "app/web.yaml");
        tree.write(&kustomization, "{resources: [web.yaml], nameSuffix: -b}");
        assert_eq!(tree.scan().files.len(), 2, "{kustomization}");
        assert_eq!(object_names(&mut tree, &kustomization), ["a-b"]);
        assert_contains(tree.why_left_out("m/app/web.yaml"), &kustomization);
    }
}

#[test]
fn a_folder_or_a_similar_name_is_no_kustomization() {
    let mut tree = Tree::new();
    tree.add(&["m/a/x.yaml", "m/a/Kustomization/y.yaml", "m/a/flux-kustomization.yaml"]);
    assert_eq!(tree.scan().files.iter().filter(|file| matches!(file.state, State::Present { .. })).count(), 3);
}

#[test]
fn a_base_is_not_applied_by_itself_and_an_edit_to_it_is_noticed_wherever_it_lies() {
    for base in ["m/base", "above"] {
        let mut tree = Tree::new();
        base_and_overlay(&tree, base);
        tree.write("m/part/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}");
        assert_eq!(tree.names(), ["site.kustomization"]);
        let before = tree.file("m/site/kustomization.yaml");
        tree.write(format!("{base}/web.yaml"), config_map("new"));
        assert_ne!(tree.file("m/site/kustomization.yaml").state, before.state);
        assert_eq!(object_names(&mut tree, "m/site/kustomization.yaml"), ["site-new"]);
        tree.write(format!("{base}/web.yaml"), "");
        assert_contains(&tree.broken("m/site/kustomization.yaml"), "may be half written");
    }
}

#[test]
fn a_slip_in_an_overlay_does_not_apply_its_base() {
    for slip in ["", "resources: [", "resources: [../bsae]"] {
        let mut tree = Tree::new();
        base_and_overlay(&tree, "m/base");
        tree.scan();
        tree.write("m/site/kustomization.yaml", slip);
        assert_eq!(tree.names(), ["site.kustomization"], "{slip}");
        tree.broken("m/site/kustomization.yaml");
    }
}

#[test]
fn an_overlay_that_is_hidden_or_has_a_slip_further_down_does_not_apply_its_base() {
    for (path, text) in [
        ("m/.becketignore", "site/"),
        ("m/site/.becketignore", "[z-a]"),
        ("m/site/Chart.yaml", "name: a"),
        ("m/mid/kustomization.yaml", "resources: [../bsae]"),
    ] {
        let mut tree = Tree::new();
        base_and_overlay(&tree, "m/base");
        tree.write("m/mid/kustomization.yaml", "resources: [../base]");
        tree.write("m/site/kustomization.yaml", "resources: [../mid]");
        assert_eq!(tree.names(), ["site.kustomization"]);
        tree.write(path, text);
        for _ in 0..3 {
            assert!(tree.names().iter().all(|name| name == "site.kustomization"), "{path}");
        }
    }
}

#[test]
fn other_capitals_are_refused_and_apply_no_patch() {
    let mut tree = Tree::new();
    tree.add(&["m/app/patch.yaml"]);
    tree.write("m/app/Kustomization.yaml", "resources: [patch.yaml]");
    assert_eq!(tree.scan().files.len(), 1);
    assert_contains(&tree.broken("m/app/Kustomization.yaml"), "kustomization.yaml");
}

#[test]
fn a_file_that_a_new_kustomization_does_not_list_keeps_its_addon() {
    let mut tree = Tree::new();
    tree.add(&["m/app/listed.yaml", "m/app/forgotten.yaml"]);
    tree.scan();
    tree.write("m/app/kustomization.yaml", "resources: [listed.yaml]");
    assert_eq!(tree.names(), ["app.forgotten", "app.kustomization"]);
    assert_contains(&tree.broken("m/app/forgotten.yaml"), "has not applied it");
}

#[test]
fn kustomizations_that_include_each_other_say_so() {
    let mut tree = Tree::new();
    tree.write("m/a/kustomization.yaml", "resources: [../b]");
    tree.write("m/b/kustomization.yaml", "resources: [../a]");
    assert_contains(&tree.broken("m/a/kustomization.yaml"), "cycle");
}

#[test]
fn files_that_had_addons_keep_them_until_their_kustomization_builds() {
    let mut tree = Tree::new();
    tree.add(&["m/app/deep/web.yaml"]);
    tree.write("m/app/kustomization.yaml", "resources: [deep/web.yaml, moved.yaml]");
    let known = ["m/app/deep/web.yaml", "m/app/gone.yaml"];
    let addons = [("web".to_owned(), tree.path(known[0])), ("gone".to_owned(), tree.path(known[1]))];
    tree.scanner.resume(addons);
    for file in known.iter().chain(&known) {
        assert_contains(&tree.broken(file), "m/app/kustomization.yaml");
    }
    fs::rename(tree.path("m/app/kustomization.yaml"), tree.path("m/app/kustomization.yaml.skip")).unwrap();
    for file in known {
        assert_contains(&tree.broken(file), "m/app/kustomization.yaml");
    }
    fs::rename(tree.path("m/app/kustomization.yaml.skip"), tree.path("m/app/kustomization.yaml")).unwrap();
    tree.write("m/app/moved.yaml", config_map("moved"));
    assert_eq!(tree.names(), ["app.kustomization"]);
}

#[test]
fn a_kustomization_mentions_the_objects_in_its_folder() {
    let mut tree = Tree::new();
    tree.write("m/app/Kustomization", "resources: [base]");
    tree.write("m/app/base/web.yaml", config_map("web"));
    tree.write("m/other.yaml", config_map("other"));
    let words = tree.words("m/app/Kustomization");
    assert!(words.mention("ConfigMap", "web") && !words.mention("ConfigMap", "other"));
}

#[test]
fn an_ignore_file_has_gits_rules_and_prunes_nothing() {
    let mut tree = Tree::new();
    tree.add(&["m/a.yaml", "m/top.yaml", "m/x-values.yaml", "m/tools/b.yaml", "m/sub/top.yaml", "m/sub/y-values.yaml"]);
    tree.write("m/renovate.json", r#"{"extends": []}"#);
    assert_contains(&tree.read("m/renovate.json").unwrap().problems[0], "name it in a .becketignore");
    tree.write("m/.becketignore", "\u{feff}renovate.json\r\n# a comment\r\n/top.yaml\r\ntools/\r\n*-values.yaml\r\n");
    tree.write("m/sub/.becketignore", "!y-values.yaml");
    assert_eq!(tree.names(), ["a", "sub.top", "sub.y-values"]);
    assert_eq!(tree.scan().absence(&tree.path("m/tools/b.yaml")), Absence::Ignored);

    tree.write("m/sub/.becketignore", "a\n[z-a]");
    assert_eq!(tree.scan().absence(&tree.path("m/sub/top.yaml")), Absence::Unknown);
    assert_contains(tree.why_left_out("m/sub"), ".becketignore:2");
}
