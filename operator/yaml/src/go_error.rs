//! Errors in go-yaml's words, which `fromYaml` hands to templates, and which some charts print.

use becket_gotemplate::format::quote;
use serde_json::Value;

use crate::error::{COLLECTION_AS_KEY, Error, Stage, UNKNOWN_ANCHOR};
use crate::read::Reader;

const MOST_BRACKETS: usize = 16;

/// `text` is what was read. Unlike the error's own message, the result may quote it.
pub fn in_go_words(error: &Error, text: &str) -> String {
    let rest = text.strip_prefix('\u{FEFF}').unwrap_or(text).get(error.offset..).unwrap_or_default();
    // go-yaml counts a parser's lines from 0, names no line for the first, and puts the end of the text on a new line.
    let line = match error.stage {
        Stage::Scanning if error.line > 1 => error.line,
        Stage::Parsing => error.line.saturating_sub(1) + usize::from(rest.is_empty() && error.column > 1),
        _ => 0,
    };
    // The key ends at the first bracket up to which it is valid.
    let ends = || rest.match_indices([']', '}']).take(MOST_BRACKETS);
    let key = || ends().find_map(|(at, _)| Reader::new(rest.get(..=at)?).ok()?.next_document::<Value>().ok()?);
    let cause = match error.cause {
        UNKNOWN_ANCHOR => {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').nth(1);
            format!("unknown anchor '{}' referenced", name.unwrap_or_default())
        }
        COLLECTION_AS_KEY => format!("invalid map key: {}", key().as_ref().map(go_syntax).unwrap_or_default()),
        cause => cause.into(),
    };
    if line == 0 { format!("yaml: {cause}") } else { format!("yaml: line {line}: {cause}") }
}

/// As `%#v` prints what go-yaml has read.
fn go_syntax(value: &Value) -> String {
    match value {
        Value::Null => "interface {}(nil)".into(),
        Value::String(text) => quote(text.as_bytes()),
        Value::Array(items) => {
            format!("[]interface {{}}{{{}}}", items.iter().map(go_syntax).collect::<Vec<_>>().join(", "))
        }
        Value::Object(map) => {
            let entries: Vec<_> =
                map.iter().map(|(key, one)| format!("{}:{}", quote(key.as_bytes()), go_syntax(one))).collect();
            format!("map[interface {{}}]interface {{}}{{{}}}", entries.join(", "))
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
