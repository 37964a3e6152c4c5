use serde_json::json;

use crate::{Tree, assert_contains, config_map};

const ENC: &str = "ENC[AES256_GCM,data:3A==,iv:vC0EmFYn0d3c/ygE,tag:WNntNHw2ibj6pYIWkJP3LQ==,type:str]";

fn sops_block() -> String {
    format!(
        "sops:\n  age: [{{recipient: age1, enc: x}}]\n  lastmodified: '2026-01-01T00:00:00Z'\n  mac: {ENC}\n  version: 3.13.1\n"
    )
}

#[test]
fn ciphertext_without_a_whole_sops_block_is_refused_in_any_document() {
    let (plain, sops) = (config_map("a"), "sops:\n  version: 3.13.1\n");
    let json = json!({"data": ENC}).to_string();
    for (content, place) in [
        (format!("{plain}stringData:\n  password: {ENC}\n{sops}"), ":1: stringData.password "),
        (format!("{plain}---\n{plain}spec:\n  args:\n  - a\n  - {ENC}\n"), ":6: spec.args[1] "),
        (format!("{plain}sops: {{mac: '', lastmodified: now}}"), ":1: sops "),
        (format!("apiVersion: {ENC}\nkind: {ENC}\n{sops}"), ":1: apiVersion "),
        (format!("kind: List\nitems:\n- data:\n    cut: {:.30}", ENC), ":1: items[0].data.cut "),
        (format!("{plain}data:\n  a: |\n    {ENC}\n"), ":1: data.a "),
        (format!("{{\"kind\": \"a\"}}\n{json}"), ":2: data "),
    ] {
        let utf16: Vec<_> = format!("\u{FEFF}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (file, bytes) in [("m/a.yaml", content.as_bytes()), ("m/a.json", &utf16), ("m/a.hbs", content.as_bytes())] {
            let mut tree = Tree::new();
            tree.write(file, bytes);
            let message = tree.read(file).unwrap_err().to_string();
            assert_contains(&message, &format!("{file}{place}is encrypted with SOPS"));
            assert!(!message.contains("ENC["), "{message}");
        }
    }
}

#[test]
fn a_template_is_never_decrypted() {
    let mut tree = Tree::new();
    tree.write("m/a.hbs", config_map("a") + &sops_block());
    assert_contains(&tree.read("m/a.hbs").unwrap_err().to_string(), "a.hbs:1: sops.mac is encrypted with SOPS");
}

#[test]
fn a_file_that_only_speaks_of_sops_is_applied() {
    for rest in [
        "sops: {enabled: true, version: 3.13.1}".to_owned(),
        format!("# {ENC}"),
        format!("data:\n  help: {ENC} is how a value looks"),
        format!("data:\n  for-the-pod.yaml: |\n    password: {ENC}\n"),
    ] {
        let mut tree = Tree::new();
        tree.write("m/a.yaml", config_map("a") + &rest);
        assert_eq!(tree.read("m/a.yaml").unwrap().objects.len(), 1, "{rest}");
    }
}

#[test]
fn cluster_values_that_cannot_be_decrypted_stop_the_templates_even_where_a_later_file_wins() {
    let mut tree = Tree::with(&["m"], &[], &["secrets.yaml", "site.yaml"]);
    tree.write("secrets.yaml", format!("a: 1\n---\npassword: {ENC}\n{}", sops_block()));
    tree.write("site.yaml", "password: plain");
    tree.add(&["m/a.yaml.hbs", "m/b.yaml"]);
    assert_contains(&tree.broken("m/a.yaml.hbs"), "secrets.yaml: it is encrypted with SOPS, and becket has no key");
    assert!(tree.read("m/b.yaml").is_ok());
}

#[test]
fn a_file_whose_kind_and_name_are_encrypted_may_hold_any_secret() {
    let mut tree = Tree::new();
    tree.write("m/a.yaml", format!("kind: {ENC}\nmetadata:\n  name: {ENC}\n{}", sops_block()));
    let words = tree.words("m/a.yaml");
    assert!(words.mention("Secret", "login") && !words.mention("ConfigMap", "login"));
}
