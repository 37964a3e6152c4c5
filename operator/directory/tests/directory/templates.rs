use std::fs;
use std::time::Instant;

use becket_directory::{Depth, Facts, State};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{Tree, assert_contains, config_map};

const FILE: &str = "m/a.yaml.hbs";

fn tree(values: &str, body: &str) -> Tree {
    let tree = Tree::with(&["m"], &[], &["m/values.yaml"]);
    tree.write("m/values.yaml", values);
    tree.write(FILE, config_map("a") + body);
    tree
}

fn filled(values: &str, body: &str) -> Value {
    tree(values, body).read(FILE).unwrap_or_else(|error| panic!("{body}: {error}")).objects.remove(0)
}

#[test]
fn values_keep_their_type_and_helpers_work() {
    let values = "{count: 3, word: a<b&c, country: 'NO', tag: '1.20', none: null, flag: false, map: {k: [1, b]}, list: [a b, c]}";
    for (expression, expected) in [
        ("{{count}}", json!(3)),
        ("{{word}}", json!("a<b&c")),
        ("{{country}}", json!("NO")),
        ("{{tag}}", json!("1.20")),
        ("web:{{tag}}", json!("web:1.20")),
        ("'{{count}}'", json!("3")),
        ("{{none}}", json!(null)),
        ("{{map}}", json!({"k": [1, "b"]})),
        ("{{toYaml map}}", json!({"k": [1, "b"]})),
        ("{{quote (toJson map)}}", json!(r#"{"k":[1,"b"]}"#)),
        ("{{quote count}}", json!("3")),
        ("{{b64enc country}}", json!("Tk8=")),
        ("{{b64dec (b64enc country)}}", json!("NO")),
        ("{{default absent.deep \"a: b\"}}", json!("a: b")),
        ("{{default flag true}}", json!(false)),
        ("{{default 1 count}}", json!(3)),
        ("{{default 1 absent}}", json!(1)),
        ("{{{tag}}}", json!(1.2)),
        ("[{{#each list}}{{@index}}, {{this}}, {{/each}}]", json!([0, "a b", 1, "c"])),
        ("{{#if absent}}1{{else if (eq count 3)}}{{lookup list 0}}{{/if}}", json!("a b")),
        ("{{cluster.kubeVersion}}/{{cluster.nodeName}}", json!("v1.34.3/node-1")),
        ("'\\{{count}}'", json!("{{count}}")),
    ] {
        assert_eq!(filled(values, &format!("x: {expression}\n"))["x"], expected, "{expression}");
    }
}

#[test]
fn the_checksum_is_that_of_the_filled_text_and_follows_only_the_values_in_use() {
    let mut tree = tree("image: web:1.2\nother: 1\n", "x: {{image}}\n");
    tree.write("m/plain.yaml", config_map("a") + "x: web:1.2\n");
    let first = tree.file(FILE).state;
    assert_eq!(first, tree.file("m/plain.yaml").state);
    tree.write("m/values.yaml", "image: web:1.2\nother: 2\n");
    assert_eq!(tree.file(FILE).state, first);

    let states = ["5", "'5'", "'5 '"].map(|value| {
        tree.write("m/values.yaml", format!("image: {value}\n"));
        tree.file(FILE).state
    });
    assert!(states[0] != states[1] && states[1] != states[2]);
    assert_eq!(states[2], State::Present { checksum: tree.read(FILE).unwrap().checksum });
    assert_contains(tree.why_left_out("m/values.yaml"), "cluster values");
}

#[test]
fn later_values_files_win_and_maps_merge() {
    let mut tree = Tree::with(&["m"], &[], &["one.yaml", "unused.yaml", "two.json"]);
    tree.write("one.yaml", "net: {a: 1, b: [1, 2]}\ncluster: {name: edge}\n");
    tree.write("unused.yaml", "# none");
    tree.write("two.json", r#"{"net": {"b": [3]}}"#);
    tree.write(FILE, config_map("a") + "x: [{{net}}, {{cluster.name}}, {{cluster.nodeName}}]\n");
    assert_eq!(tree.read(FILE).unwrap().objects[0]["x"], json!([{"a": 1, "b": [3]}, "edge", "node-1"]));
}

#[test]
fn a_false_condition_empties_a_file_but_bad_values_do_not() {
    let mut tree = tree("enabled: false", "");
    tree.write(FILE, format!("{{{{#if enabled}}}}\n{}{{{{/if}}}}\n", config_map("a")));
    tree.add(&["m/plain.yaml"]);
    assert!(tree.read(FILE).unwrap().objects.is_empty());
    for (values, cause) in [("", "half written"), ("a: 1\na: 2", "values.yaml:2: "), ("- a", "must be a map")] {
        tree.write("m/values.yaml", values);
        assert_contains(&tree.broken(FILE), cause);
    }
    fs::remove_file(tree.path("m/values.yaml")).unwrap();
    assert_contains(&tree.broken(FILE), "values.yaml: the file cannot be read");
    assert!(tree.read("m/plain.yaml").is_ok());
}

#[test]
fn no_values_file_may_be_blank_even_from_the_start() {
    let mut tree = Tree::with(&["m"], &[], &["site", "override"]);
    tree.add(&[FILE]);
    tree.write("site", "");
    tree.write("override", "");
    assert_contains(&tree.broken(FILE), "site: the file is empty");
    tree.write("site", "{}");
    assert_contains(&tree.broken(FILE), "override: the file is empty");
    tree.write("override", "# nothing yet");
    assert!(tree.read(FILE).is_ok());
}

#[test]
fn a_block_leaves_no_blank_lines_whatever_ends_a_line() {
    for end in ["\n", "\r\n", "\r"] {
        let body = "x: |\n  {{#each list}}\n  - {{this}}\n  {{/each}}\n".replace('\n', end);
        assert_eq!(filled("list: [a, b]", &body)["x"], "- a\n- b\n", "{end:?}");
    }
}

#[test]
fn a_faulty_template_names_its_line() {
    for (body, cause) in [
        ("x: {{net.imge}}".to_owned(), "the cluster values have no net.imge"),
        ("x: {{quote net.imge}}".to_owned(), "the cluster values have no net.imge"),
        ("x: {{default nope other}}".to_owned(), "the cluster values have no other"),
        ("x: {{shout net}}".to_owned(), "no helper called shout"),
        ("x: {{b64dec net.image}}".to_owned(), "not base64"),
        ("x: {{#if net}}{{/each}}".to_owned(), "each"),
        ("{{#*inline \"a\"}}{{> a}}{{/inline}}".to_owned(), "partials"),
        ("{{#if net}}".repeat(50_000), "nests more than"),
        ("{{\t#if net}}".repeat(50_000), "nests more than"),
        (r#"{{#if net}}{{!-- }} {{/if}} --}}\{{/if}}{{quote "}}{{/if}}"}}"#.repeat(50_000), "nests more than"),
        ("{{#if net}}".to_owned() + &"{{else\tif net}}".repeat(50_000), "nests more than"),
        ("{{#if net}}".to_owned() + &"{{else if net}}".repeat(50_000), "nests more than"),
        (format!("{{{{quote {}}}}}", "(not ".repeat(50_000)), "nests more than"),
    ] {
        let message = tree("net: {image: '!'}", &body).broken(FILE);
        assert_contains(&message, "a.yaml.hbs:5: ");
        assert_contains(&message, cause);
    }
}

#[test]
fn yaml_in_a_block_changes_only_as_much_as_its_values_need() {
    let values = "{pw: 'horse #42', words: a b, file: \"a: 1\\n\", map: {k: v}}";
    for (key, block, expected) in [
        ("a.yaml", "on: {{words}} # why", "on: a b # why\n"),
        ("a.yml", "on: {{pw}} # why\nb: '{{pw}}'", "on: \"horse #42\" # why\nb: \"horse #42\"\n"),
        ("A.YAML", "- {{pw}}\n- [ {{pw}}, 1.10]", "- \"horse #42\"\n- [ \"horse #42\", 1.10]\n"),
        ("a.yaml", "a: 1\na: x{{pw}}\n---\nb: 1", "{\"a\":\"xhorse #42\"}\n---\n{\"b\":1}\n"),
        ("'{{words}}.yaml'", "a: {{pw}}", "a: \"horse #42\"\n"),
        ("a.yaml", "a: {{pw}}\n% not YAML", "a: \"horse #42\"\n% not YAML\n"),
        ("a.yaml", "{{file}}", "a: 1\n\n"),
        ("a.conf", "a: {{pw}}", "a: horse #42\n"),
        ("notyaml", "a: {{pw}}", "a: horse #42\n"),
    ] {
        let object = filled(values, &format!("data:\n  {key}: |\n    {}\n", block.replace('\n', "\n    ")));
        assert_eq!(object["data"].as_object().unwrap().values().next().unwrap(), expected, "{block}");
    }
    let whole = filled(values, "x:\n  a.yaml: {{map}}\n  b.yaml: {{file}}\n");
    assert_eq!(whole["x"], json!({"a.yaml": {"k": "v"}, "b.yaml": "a: 1\n"}));

    let nested: String = (0..9).map(|depth| format!("{}a.yaml: |\n", " ".repeat(depth))).collect();
    let message = tree(values, &(nested + "         a: {{pw}}")).read(FILE).unwrap_err().to_string();
    assert_contains(&message, "nested in strings more than");
}

fn large_values() -> String {
    let list = Vec::from_iter(0..1000);
    json!({"list": list, "map": {"a": list, "b": list}, "text": "\"".repeat(100_000), "none": false}).to_string()
}

fn in_loops(depth: usize, body: &str) -> String {
    "{{#each @root.list}}".repeat(depth) + body + &"{{/each}}".repeat(depth)
}

#[test]
fn a_template_that_takes_too_many_steps_or_writes_too_much_is_refused() {
    for (body, cause) in [
        (in_loops(4, ""), ":5: the template takes more than the limit"),
        (in_loops(2, &"{{! }}".repeat(100)), "steps"),
        (in_loops(1, &"{{#if @root.none}}{{else if (eq @root.text @root.text)}}{{/if}}".repeat(9)), "steps"),
        (in_loops(2, "{{#if (lookup @root.map 'a')}}{{/if}}"), "steps"),
        (format!("{{{{#with (default map 1)}}}}{}{{{{/with}}}}", in_loops(1, "{{{../this}}}")), "steps"),
        (format!("{{{{len {}text{}}}}}", "(toJson ".repeat(30), ")".repeat(30)), "steps"),
        ("{{none}}".repeat(100_000), "steps to parse"),
        (in_loops(2, &"x".repeat(10_000)), "larger than 64 MiB"),
    ] {
        assert_contains(&tree(&large_values(), &body).broken(FILE), cause);
    }
    let usual = in_loops(1, &"# {{this}} {{lookup @root.list @index}} {{#if (eq this 1)}}a{{/if}}\n".repeat(10));
    assert_eq!(filled(&large_values(), &usual)["kind"], "ConfigMap");
}

#[test]
fn a_slow_template_is_filled_in_again_only_when_it_or_the_values_change() {
    let mut tree = tree(&json!({"list": Vec::from_iter(0..1000)}).to_string(), &in_loops(4, ""));
    let mut timed_scan = || {
        let start = Instant::now();
        tree.scanner.scan(&Facts::default(), Depth::Full);
        start.elapsed()
    };
    let (first, later) = (timed_scan(), (0..5).map(|_| timed_scan()).min().unwrap());
    assert!(later * 10 < first, "{first:?}, then {later:?}");
    tree.broken(FILE);
    tree.write("m/values.yaml", "list: [1]");
    assert!(matches!(tree.file(FILE).state, State::Present { .. }));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_value_stays_one_value_in_a_yaml_block(
        text in r#"([ "'\\\n\r\t#:,&*!|>%@`{}\[\]a1.é\u{85}-]|\n---\n|no|null){0,6}"#,
        chosen in prop::sample::subsequence(Vec::from_iter(0..8), 1..4),
    ) {
        let lines = [
            ("a: {{v}} # c", json!({"a": text})),
            ("\"{{v}}\"", json!(text)),
            ("'{{v}}'", json!(text)),
            ("[ {{v}}, {{v}} ]", json!([text, text])),
            ("x{{v}}y", json!(format!("x{text}y"))),
            ("k{{v}}: 1", json!({format!("k{text}"): 1})),
            ("|\n    {{v}}", json!(format!("{text}\n"))),
            ("{{v}}", json!(text)),
        ];
        let block: String = chosen.iter().map(|index| format!("  - {}\n", lines[*index].0)).collect();
        let object = filled(&json!({"v": text}).to_string().replace('\u{85}', "\\u0085"), &format!("a.yml: |\n{block}"));
        let inner = becket_yaml::read_documents(object["a.yml"].as_str().unwrap(), becket_yaml::Duplicates::Refuse);
        prop_assert_eq!(&inner.unwrap()[0].value, &chosen.iter().map(|index| lines[*index].1.clone()).collect::<Value>());
    }

    #[test]
    fn any_value_stays_one_value(text in r#"([ "'\\\n\r\t#:,&*!|>%@`{}\[\]a1.é\u{85}\u{2028}\u{F8F0}\u{F8F1}\x00-]|\n---\n|no|null){0,6}"#) {
        let escaped: String = text.chars().map(|c| format!("\\u{:04x}", c as u32)).collect();
        let body = "plain: {{v}}\ndouble: \"{{v}}\"\nsingle: '{{v}}'\nquoted: {{quote v}}\nflow: [ {{v}} ]\n\
                    part: a{{v}}b\nblock: |\n  {{v}}\nkeys:\n  k{{v}}: 1\nvaluesContent: |\n  a: {{v}}\n  b: {{quote v}}\n";
        let mut object = filled(&format!("v: \"{escaped}\""), body);
        let inner = becket_yaml::read_documents(object["valuesContent"].take().as_str().unwrap(), becket_yaml::Duplicates::Refuse);
        prop_assert_eq!(&inner.unwrap()[0].value, &json!({"a": text, "b": text}));
        prop_assert_eq!(object, json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "valuesContent": null,
            "plain": text, "double": text, "single": text, "quoted": text, "flow": [text],
            "part": format!("a{text}b"), "block": format!("{text}\n"), "keys": {format!("k{text}"): 1},
        }));
    }
}
