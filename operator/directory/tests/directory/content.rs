use serde_json::{Value, json};

use crate::{Tree, assert_contains, config_map};

const CLEAN: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é😀\n    two\n  key: b\n";

fn clean() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "é😀\ntwo\n", "key": "b"}})
}

fn objects(content: impl AsRef<[u8]>) -> Vec<Value> {
    let mut tree = Tree::new();
    tree.write("m/a.yaml", &content);
    let read = tree.read("m/a.yaml").unwrap_or_else(|error| panic!("{error}: {}", content.as_ref().escape_ascii()));
    assert_eq!(read.problems, [""; 0]);
    read.objects
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let pretty = serde_json::to_string_pretty(&clean()).unwrap();
    let variants: [Vec<u8>; _] = [
        CLEAN.into(),
        format!("\u{FEFF}{CLEAN}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.trim_end().into(),
        format!("---\n---\n# nothing\n--- # text\n{CLEAN}...\n---\nnull\n---\n").into(),
        CLEAN.replace("  key: b", "  <<: &shared {key: b}").into(),
        format!("{CLEAN}---\n{CLEAN}").into(),
        pretty.replace("  ", "\t").into(),
        pretty.replace('😀', "\\ud83d\\ude00").into(),
        format!("{pretty}\n{pretty}{pretty}\n").into(),
        json!({"apiVersion": "v1", "kind": "List", "items": [{"kind": "List", "items": [clean()]}]}).to_string().into(),
    ];
    for variant in variants {
        assert_eq!(objects(&variant), [clean()], "{}", variant.escape_ascii());
    }
}

#[test]
fn a_file_of_comments_or_an_empty_list_holds_nothing() {
    for text in ["# kind: Deployment\n", "---\n", "apiVersion: v1\nkind: List\nitems: []\n", "kind: List\nitems:\n"] {
        assert!(objects(text).is_empty(), "{text}");
    }
}

#[test]
fn typed_lists_are_flattened_but_a_named_resource_is_not_a_list() {
    let list = "apiVersion: v1\nkind: SecretList\nitems:\n- metadata: {name: a}\n";
    assert_eq!(objects(list), [json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}})]);
    assert_eq!(
        objects("apiVersion: x/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [b]\n")[0]["items"],
        json!(["b"])
    );
}

#[test]
fn an_exported_object_loses_what_the_server_set_and_keeps_its_nulls() {
    let exported = "
apiVersion: batch/v1
kind: Job
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}', mine: a}
  creationTimestamp: '2026-01-01T00:00:00Z'
  generation: 3
  labels: {controller-uid: u, app: a}
  name: a
  resourceVersion: '7'
  uid: u
spec:
  selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}
  template: {metadata: {labels: {batch.kubernetes.io/controller-uid: u}}, spec: null}
status: {succeeded: 1}
";
    let metadata = json!({"annotations": {"mine": "a"}, "labels": {"app": "a"}, "name": "a"});
    let spec = json!({"template": {"metadata": {"labels": {}}, "spec": null}});
    assert_eq!(
        objects(exported),
        [json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})]
    );
}

#[test]
fn text_that_does_not_parse_names_file_and_line() {
    let mut tree = Tree::new();
    let cases: [(&[u8], &str); _] = [(b"data:\n\ta: b\n", "a.yaml:7: "), (b"data:\n  a: caf\xE9\n", "a.yaml:7: ")];
    for (tail, place) in cases {
        tree.write("m/a.yaml", [b"---\n", config_map("a").as_bytes(), tail].concat());
        assert_contains(&tree.read("m/a.yaml").unwrap_err().to_string(), place);
    }
}

#[test]
fn a_duplicate_key_is_named_and_its_last_value_counts() {
    let mut tree = Tree::new();
    tree.write("m/a.yaml", format!("---\n{}kind: Secret\n", config_map("a")));
    let content = tree.read("m/a.yaml").unwrap();
    assert_eq!(content.objects[0]["kind"], "Secret");
    assert_contains(&content.duplicate_key.unwrap(), "a.yaml:6: the key \"kind\"");
}

#[test]
fn a_comment_in_json_is_named_as_the_cause() {
    let mut tree = Tree::new();
    tree.write("m/a.json", "{\n  // The map.\n  \"kind\": \"ConfigMap\"\n}");
    assert_contains(&tree.read("m/a.json").unwrap_err().to_string(), "a.json:2: neither JSON nor YAML has // comments");
}

#[test]
fn a_bad_object_is_a_problem_and_the_others_are_read() {
    let mut tree = Tree::new();
    for (bad, problem) in [
        ("apiVersion: v1\nmetadata: {name: x}".to_owned(), "a.yaml:6: the object has no kind"),
        ("apiversion: v1\nkind: Secret".to_owned(), "a.yaml:6: the object has no apiVersion"),
        ("apiVersion: v1\nkind: Secret\nmetadata: 3".to_owned(), "a.yaml:6: the object has no metadata.name"),
        ("apiVersion: v1\nkind: Secret\nmetadata:\n\u{a0} name: x".to_owned(), "has a no-break space, U+00A0"),
        ("apiVersion: v1\n\u{200b}kind: Secret".to_owned(), "no kind; the document has a zero-width space, U+200B"),
        (config_map("123"), "metadata.name must be a string"),
        (config_map("x") + "  namespace: no", "metadata.namespace must be a string"),
        ("just text".to_owned(), "a.yaml:6: expected an object"),
        ("kind: List\nitems: [{}]".to_owned(), "items[0]: the object has no kind"),
        (config_map("a") + "  namespace: default", "a.yaml:6: ConfigMap \"a\" is also defined at line 1"),
    ] {
        tree.write("m/a.yaml", format!("{}---\n{bad}\n---\n{}", config_map("a"), config_map("b")));
        let content = tree.read("m/a.yaml").unwrap();
        assert_eq!((content.objects.len(), content.problems.len()), (2, 1), "{bad}");
        assert_contains(&content.problems[0], problem);
    }
}

#[test]
fn a_complaint_of_the_server_gets_the_line_of_its_field() {
    let mut tree = Tree::new();
    let pod = "---
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: p
    labels:
      a.b/c: 1
  spec:
    containers:
    - name: one
      image: x
    - name: two
      ports:
      - containerPort: 80
        nme: http
    image: x
";
    tree.write("m/a.yaml", config_map("a") + pod);
    let (file, content) = (tree.file("m/a.yaml"), tree.read("m/a.yaml").unwrap());
    let typed = "failed to create typed patch object (default/p; /v1, Kind=Pod): ";
    for (message, line) in [
        (format!("{typed}.spec.image: field not declared in schema"), 22),
        (format!(r#"{typed}.spec.containers[name="two"].ports[containerPort=80,protocol="TCP"].nme: field not"#), 21),
        (format!("{typed}errors:\n  .metadata.labels.a.b/c: expected string"), 13),
        (r#"strict decoding error: unknown field "spec.containers[1].ports[0].nme""#.to_owned(), 21),
        (r#"Pod "p" is invalid: spec.containers[1].image: Required value"#.to_owned(), 18),
        ("forbidden".to_owned(), 8),
    ] {
        let explained = tree.scanner.reader().explain(&file, &[(&content.objects[1], &message)]);
        assert_eq!(explained, [format!("{}:{line}: {message}", file.path.display())]);
    }
}

#[test]
fn a_file_that_does_not_parse_still_tells_which_objects_it_mentions() {
    let mut tree = Tree::new();
    tree.write("m/a.yaml", "kind: Service\n\tmetadata: {\"name\": \"web-1\"}\nselector: {app: db}\nname: system:a\n");
    let words = tree.words("m/a.yaml");
    assert!(words.mention("Service", "web-1") && words.mention("Service", "system:a"));
    assert!(!words.mention("Service", "web") && !words.mention("Service", "db") && !words.mention("Secret", "web-1"));
}
