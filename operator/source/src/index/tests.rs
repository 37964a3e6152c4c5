use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn read(text: &[u8], chunk: usize, previous: &[Entry]) -> Result<Vec<Entry>, String> {
    let mut reader = IndexReader::new("web");
    text.chunks(chunk).for_each(|chunk| reader.push(chunk));
    reader.finish(previous)
}

/// Reads as if the index were too large to be parsed whole.
fn split(text: &[u8], chunk: usize) -> Result<Vec<Entry>, String> {
    let mut reader = IndexReader { whole: None, ..IndexReader::new("web") };
    text.chunks(chunk).for_each(|chunk| reader.push(chunk));
    reader.finish(&[])
}

fn entry(version: &str) -> Entry {
    Entry { version: version.into(), url: format!("web-{version}.tgz"), digest: None }
}

fn index(versions: &[String], description: &str) -> Value {
    let list = |name: &str| -> Vec<Value> {
        let one = |version| json!({"description": description, "urls": [format!("{name}-{version}.tgz")], "version": version});
        versions.iter().map(one).collect()
    };
    json!({"apiVersion": "v1", "entries": {"a": list("a"), "web": list("web"), "web2": list("web2")}, "generated": "now"})
}

#[test]
fn indexes_written_by_hand_are_read() {
    for text in [
        "entries:\n  web:\n  - version: 1.0.0\n    urls: [web-1.0.0.tgz]",
        "\u{FEFF}---\r\n\"entries\":\r\n    'web' : # ours\r\n# old\r\n        -\r\n          version: 1.0.0\r\n\r\n          urls:\r\n          - web-1.0.0.tgz\r\n",
        "entries: {web: [{version: 1.0.0, urls: [web-1.0.0.tgz]}]}",
        "{entries: {web: [{version: 1.0.0, urls: [web-1.0.0.tgz]}]}}",
        "entries:\n  a:\n  - version: &v 1.0.0\n  web:\n  - version: *v\n    urls: [web-1.0.0.tgz]\n",
        "entries:\n  web:\n  - null\n  - {version: 2.0.0}\n  - {version: nightly, urls: [x]}\n  - {version: 1.0.0, urls: [web-1.0.0.tgz]}\n",
    ] {
        assert_eq!(read(text.as_bytes(), 7, &[]), Ok(vec![entry("1.0.0")]), "{text}");
    }
}

#[test]
fn other_text_is_no_index() {
    for text in ["", "<html>log in</html>", "{\"error\": 1}"] {
        assert!(read(text.as_bytes(), 7, &[]).unwrap_err().contains("not a chart repository"), "{text}");
    }
}

#[test]
fn an_index_cut_anywhere_never_loses_a_version_quietly() {
    let versions = ["1.0.0", "1.1.0", "2.0.0"];
    let (whole, value) = (versions.map(entry), index(&versions.map(String::from), "text"));
    for text in [becket_yaml::write_json(&value), value.to_string()] {
        for end in 0..text.len() {
            let cut = &text.as_bytes()[..end];
            if let Ok(entries) = read(cut, 64, &whole) {
                assert_eq!(entries, whole, "{}", &text[..end]);
            }
            if let Some(entries) = split(cut, 64).ok().filter(|_| !cut.ends_with(b"\n")) {
                assert_eq!(entries, whole, "{}", &text[..end]);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn splitting_finds_what_the_index_holds(
        versions in prop::collection::vec("[0-9]\\.[0-9]\\.[0-9]", 1..5),
        description in r#"([ \n"'\\#\[\]{}:é-]|\n- |\nweb:\n|\nentries:\n|version: 9){0,12}"#,
        chunk in 1..200usize,
    ) {
        let value = index(&versions, &description);
        let expected: Vec<_> = versions.iter().map(|version| entry(version)).collect();
        for text in [becket_yaml::write_json(&value), value.to_string(), format!("{value:#}")] {
            prop_assert_eq!(split(text.as_bytes(), chunk), Ok(expected.clone()), "{}", text);
        }
    }
}
