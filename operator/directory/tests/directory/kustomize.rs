use std::fs;

use becket_directory::State;

use crate::{Tree, assert_contains, config_map};

#[test]
fn a_folder_with_a_kustomization_has_one_addon_that_refuses_it() {
    for name in ["kustomization.yaml", "kustomization.yml", "Kustomization"] {
        for (folder, files) in [("m/app", 2), ("m", 1)] {
            let (mut tree, kustomization) = (Tree::new(), format!("{folder}/{name}"));
            tree.add(&["m/other.yaml", "m/app/web.yaml", "m/app/base/a.hbs", "m/app/base/kustomization.yaml"]);
            tree.link("m/again.yaml", "app/web.yaml");
            tree.link("m/base", "app/base");
            tree.write(&kustomization, "");
            for _ in 0..2 {
                assert_eq!(tree.scan().files.len(), files, "{kustomization}");
                assert_contains(&tree.broken(&kustomization), "does not build the kustomization");
                assert_contains(tree.why_left_out("m/app/web.yaml"), &kustomization);
            }
        }
    }
}

#[test]
fn a_link_is_a_kustomization_but_a_folder_or_a_similar_name_is_not() {
    let mut tree = Tree::new();
    tree.add(&["m/a/x.yaml", "m/a/Kustomization/y.yaml", "m/a/flux-kustomization.yaml", "m/b/x.yaml", "k"]);
    tree.link("m/b/kustomization.yml", "../../k");
    let present: Vec<_> = tree.scan().files.iter().map(|file| matches!(file.state, State::Present { .. })).collect();
    assert_eq!(present, [true, true, true, false]);
}

#[test]
fn files_that_had_addons_keep_them_until_the_kustomization_goes() {
    let mut tree = Tree::new();
    tree.add(&["m/app/deep/web.yaml", "m/app/kustomization.yaml"]);
    let known = ["m/app/deep/web.yaml", "m/app/moved.yaml"];
    let addons = [("web".to_owned(), tree.path(known[0])), ("moved".to_owned(), tree.path(known[1]))];
    tree.scanner.resume(addons);
    for file in known.iter().chain(&known) {
        assert_contains(&tree.broken(file), "m/app/kustomization.yaml");
    }
    fs::rename(tree.path("m/app/kustomization.yaml"), tree.path("m/app/kustomization.yaml.skip")).unwrap();
    for file in known {
        assert_contains(&tree.broken(file), "m/app/kustomization.yaml");
    }
    fs::remove_file(tree.path("m/app/kustomization.yaml.skip")).unwrap();
    assert_eq!(tree.names(), ["web"]);
    assert!(tree.read(known[0]).is_ok());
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
