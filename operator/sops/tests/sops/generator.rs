//! Seeded files with every type of value, comments, lists and several documents.

use fastrand::Rng;

const KEYS: [&str; 9] = ["data", "secret", "note_unencrypted", "a b", "a:b", "ü", "x/y~z", "list", "spec"];
/// As YAML spells them.
const YAML_SCALARS: [&str; 39] = [
    "plain",
    "two words",
    "'it''s quoted'",
    r#""tab\tand\nbreak""#,
    "ünï😀",
    "''",
    "' '",
    "yes",
    "off",
    "'true'",
    "'12'",
    "0",
    "-7",
    "0x10",
    "0o17",
    "017",
    "1_000",
    "9007199254740993",
    "1.5",
    "-0.25",
    "1.0",
    "1e3",
    "1.5e-9",
    "1e21",
    "true",
    "False",
    "null",
    "~",
    "[]",
    "{}",
    "2026-01-31",
    "2026-01-31T10:20:30Z",
    "2026-01-31T10:20:30.5+02:00",
    "'2026-01-31'",
    "1.2.3",
    "12:30",
    "'# no comment'",
    "!!str 5",
    "'ENC[not really]'",
];
const JSON_SCALARS: [&str; 14] = [
    r#""plain""#,
    r#""""#,
    r#""a\n\"b\" \u00e9 <&>""#,
    r#""12""#,
    r#""2026-01-31""#,
    "0",
    "-7",
    "1.5",
    "1e3",
    "true",
    "false",
    "null",
    "[]",
    "{}",
];

pub fn yaml_document(random: &mut Rng) -> String {
    let mut text = format!("secret_always: value-{}\n", random.u32(..));
    yaml_map(random, 0, &mut text);
    text
}

pub fn json_document(random: &mut Rng) -> String {
    format!(r#"{{"secret_always": "value-{}", "rest": {}}}"#, random.u32(..), json_value(random, 0))
}

fn some_keys(random: &mut Rng) -> Vec<&'static str> {
    let mut keys = KEYS.to_vec();
    random.shuffle(&mut keys);
    keys[..random.usize(1..5)].to_vec()
}

fn yaml_map(random: &mut Rng, depth: usize, text: &mut String) {
    for key in some_keys(random) {
        yaml_entry(random, depth, &format!("{key:?}:"), text);
    }
}

/// `start` is a key with its colon, or a list's dash.
fn yaml_entry(random: &mut Rng, depth: usize, start: &str, text: &mut String) {
    let indent = "  ".repeat(depth);
    if random.u8(..5) == 0 {
        *text += &format!("{indent}# comment {}\n", random.u8(..));
    }
    *text += &format!("{indent}{start}");
    match random.u8(..if depth < 3 { 10 } else { 7 }) {
        0 => *text += &format!(" |\n{indent}  first line\n\n{indent}    second: line\n"),
        1 => *text += &format!(" {} # trailing\n", random.choice(YAML_SCALARS).unwrap()),
        2..7 => *text += &format!(" {}\n", random.choice(YAML_SCALARS).unwrap()),
        7 => {
            *text += "\n";
            yaml_map(random, depth + 1, text);
        }
        _ => {
            *text += "\n";
            (0..random.u8(1..4)).for_each(|_| yaml_entry(random, depth + 1, "-", text));
        }
    }
}

fn json_value(random: &mut Rng, depth: usize) -> String {
    match random.u8(if depth == 0 { 4 } else { 0 }..if depth < 3 { 6 } else { 4 }) {
        0..4 => random.choice(JSON_SCALARS).unwrap().to_owned(),
        4 => format!("[{}]", (0..3).map(|_| json_value(random, depth + 1)).collect::<Vec<_>>().join(", ")),
        _ => {
            let entries =
                some_keys(random).into_iter().map(|key| format!("{key:?}: {}", json_value(random, depth + 1)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
