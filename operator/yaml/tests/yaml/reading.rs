use becket_yaml::{Duplicates, decode_text, read_documents};
use serde_json::{Value, json};

pub fn read(text: &str) -> Vec<Value> {
    let documents = read_documents(text, Duplicates::LastWins).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    documents.into_iter().map(|document| document.value).collect()
}

fn refusal(text: &str) -> String {
    read_documents(text, Duplicates::Refuse).expect_err(text).to_string()
}

#[test]
fn scalars_are_typed_as_yaml_1_1() {
    for (text, expected) in [
        ("[yes, on, y, N, Off, oN, ~, '', 'yes']", json!([true, true, true, false, false, "oN", null, "", "yes"])),
        ("[0777, 0o17, 089, 0x1F, 0b11, 1_000, 1e3, -0x1, +1]", json!([511, 15, 89, 31, 3, 1000, 1000, -1, 1])),
        ("[1.0, 1.5, .5, 1., 1e999, -inf, 1.2.3]", json!([1, 1.5, 0.5, 1, "1e999", "-inf", "1.2.3"])),
        ("[9007199254740993, 18446744073709551615]", json!([9007199254740993_i64, u64::MAX])),
        (
            "[2001-01-01, 1:30, !!binary aGk=, !foo 1, !!str 1, !!int '2']",
            json!(["2001-01-01", "1:30", "hi", "1", "1", 2]),
        ),
        ("{on: 1, 010: 2, n: 4, 1.10: 5}", json!({"8": 2, "false": 4, "true": 1, "1.1": 5})),
    ] {
        assert_eq!(read(text), [expected], "{text}");
    }
}

#[test]
fn every_form_of_collection_and_string_is_read() {
    for (text, expected) in [
        ("a:\n- 1\n- - 2\n  - b: 3\n    c:\nd: x y # z\n", json!({"a": [1, [2, {"b": 3, "c": null}]], "d": "x y"})),
        ("? a\n: - 1\n? b\n", json!({"a": [1], "b": null})),
        ("a: [b: 1, {c, d: 2,}]", json!({"a": [{"b": 1}, {"c": null, "d": 2}]})),
        ("a: one\n  two\n\n  three\nb: x#y", json!({"a": "one two\nthree", "b": "x#y"})),
        ("a: \"x\"#c\nb: [1,\n2]\nc: 'it''s\nhere'", json!({"a": "x", "b": [1, 2], "c": "it's here"})),
        ("a: \"\\t\\x41\\u00e9 \\\n   b\\\n\n c\"", json!({"a": "\tAé b\nc"})),
        (
            "a: |\n  x\n   y\n\nb: |+\n  x\n\nc: |2-\n   x\nd: |\n  x",
            json!({"a": "x\n y\n", "b": "x\n\n", "c": " x", "d": "x"}),
        ),
        ("a: >\n  x\n  y\n\n  z\n   w\n  v\n", json!({"a": "x y\nz\n w\nv\n"})),
        ("a: 1\r\nb: |\r\n  x\r\n  y\r\n", json!({"a": 1, "b": "x\ny\n"})),
        (
            "b: &b {x: 1}\nc: {x: 2, <<: *b}\nd: {<<: [*b, {x: 3, z: 4}]}",
            json!({"b": {"x": 1}, "c": {"x": 1}, "d": {"x": 1, "z": 4}}),
        ),
        ("%YAML 1.1\n%TAG !e! tag:yaml.org,2002:\n--- !e!int '1'", json!(1)),
        ("a: 1\na: 2", json!({"a": 2})),
        ("{\n\t\"a\":\"x\\/y\\ud83d\\ude00\"}", json!({"a": "x/y😀"})),
    ] {
        assert_eq!(read(text), [expected], "{text}");
    }
}

#[test]
fn documents_know_their_lines_and_empty_ones_are_left_out() {
    let documents = read_documents("# c\n---\n---\na: 1\n...\n--- # d\n\nb: 2\n---\n", Duplicates::Refuse).unwrap();
    assert_eq!(documents.iter().map(|document| document.line).collect::<Vec<_>>(), [4, 8]);
    assert_eq!(read("{\"a\": 1}\n{\"b\": 2}"), [json!({"a": 1}), json!({"b": 2})]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, expected) in [
        (
            "a: 1\n\tb: 2",
            "line 2, column 1: found a tab character that violates indentation (indent with spaces, not tabs)",
        ),
        ("é: b: c", "line 1, column 5: mapping values are not allowed in this context"),
        ("a: 1\nb\nc: 2", "line 3, column 1: could not find expected ':'"),
        ("  a: 1\nb: 2", "line 2, column 1: did not find expected <document start>"),
        ("a: \"x\\/y\"", "line 1, column 8: found unknown escape character"),
        ("a: [x?y]", "line 1, column 6: did not find expected ',' or ']'"),
        ("a: 1\nb: 2\na: 3", "line 3, column 1: this key is already in the map"),
        ("a: *secret", "line 1, column 4: unknown anchor referenced"),
        ("a: &a [*a]", "line 1, column 8: anchor value contains itself"),
        ("~: 1", "line 1, column 1: a key may not be null or empty"),
        ("a: {{ b }}", "line 1, column 5: a key may not be a map or a list"),
        ("a: .inf", "line 1, column 4: JSON has no infinity or NaN: quote it if it is text"),
        (
            "a: \x7F",
            "line 1, column 4: control characters are not allowed (a control character, U+007F, is here: \
             remove it, or put a plain space in its place)",
        ),
    ] {
        assert_eq!(refusal(text), expected, "{text}");
    }
}

#[test]
fn overriding_a_merged_key_is_no_duplicate() {
    let documents = read_documents("a: &a {x: 1}\nb: {<<: *a, x: 2}", Duplicates::Refuse).unwrap();
    assert_eq!(documents[0].value["b"], json!({"x": 2}));
}

#[test]
fn bombs_are_refused() {
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    assert!(refusal(&format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("excessive aliasing"));
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    assert!(refusal(&wide).contains("excessive aliasing"));
    let chain = (1..300).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1));
    for deep in ["[".repeat(100_000), "- ".repeat(100_000), format!("a0: &a0 x\n{}", chain.collect::<String>())] {
        assert!(read_documents(&deep, Duplicates::LastWins).unwrap_err().is_limit());
    }
}

#[test]
fn every_encoding_gives_the_same_text() {
    let text = "a: é😀\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (mark, bytes) in [(&b"\xEF\xBB\xBF"[..], text.as_bytes()), (b"\xFF\xFE", &little), (b"\xFE\xFF", &big)] {
        assert_eq!(decode_text(bytes).unwrap(), text);
        assert_eq!(decode_text(&[mark, bytes].concat()).unwrap(), text);
    }
    assert_eq!(
        decode_text(b"a:\n \xE9").unwrap_err().to_string(),
        "line 2, column 2: the text is neither UTF-8 nor UTF-16"
    );
}
