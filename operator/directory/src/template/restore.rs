//! Puts the values in place of their placeholders in parsed documents, and in the YAML that their strings hold.

use becket_yaml::{Document, Duplicates, read_documents};
use serde_json::Value;

use super::placeholder::{self, one_line, spliced, spliced_with};
use super::steps::{self, Budget};

/// How deep YAML may nest in strings. Each level is parsed anew, and may double the backslashes of the one within.
const MAX_LEVELS: usize = 4;

/// Returns the line and cause of a fault.
pub(crate) fn restore(documents: &mut [Document]) -> Result<(), (usize, String)> {
    let budget = Budget::new();
    documents
        .iter_mut()
        .try_for_each(|Document { line, value }| restore_value(value, 0, &budget).map_err(|cause| (*line, cause)))
}

fn restore_value(value: &mut Value, level: usize, budget: &Budget) -> Result<(), String> {
    match value {
        Value::String(scalar) if placeholder::is_in(scalar) => {
            *value = placeholder::whole(scalar).unwrap_or_else(|| Value::String(spliced(scalar)));
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| restore_value(item, level, budget))?,
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let key = spliced(&key);
                match &mut field {
                    Value::String(yaml) if placeholder::is_in(yaml) && holds_yaml(&key, yaml) => {
                        *yaml = spliced_yaml(yaml, level + 1, budget)?;
                    }
                    field => restore_value(field, level, budget)?,
                }
                fields.insert(key, field);
            }
        }
        _ => {}
    }
    Ok(())
}

fn holds_yaml(key: &str, text: &str) -> bool {
    let extension = key.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_file = ["yaml", "yml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml));
    // `app.yaml: {{map}}` is no block, and keeps its type as under any other key.
    key == "valuesContent" || (is_file && placeholder::whole(text).is_none())
}

/// A value must stay one value in YAML inside a string too. The text changes as little as that allows, since its
/// comments and tags may matter to whoever reads it.
fn spliced_yaml(yaml: &str, level: usize, budget: &Budget) -> Result<String, String> {
    if level > MAX_LEVELS {
        return Err(format!("YAML is nested in strings more than {MAX_LEVELS} deep"));
    }
    let Some(mut meant) = parse(yaml) else { return Ok(with_quotes(yaml)) };
    // The values are the whole text, and not parts of a map or list.
    if !meant.iter().any(|document| document.is_object() || document.is_array()) {
        return Ok(spliced(yaml));
    }
    for document in &mut meant {
        budget.spend(steps::to_read(document))?;
        restore_value(document, level, budget)?;
    }
    let mut candidates = [spliced, with_quotes].into_iter().map(|splice| splice(yaml));
    Ok(candidates
        .find(|text| parse(text).is_some_and(|read| read == meant))
        .unwrap_or_else(|| meant.iter().map(|document| one_line(document) + "\n").collect::<Vec<_>>().join("---\n")))
}

/// Writes as JSON each value that looks like a whole scalar, and the others as text.
fn with_quotes(yaml: &str) -> String {
    spliced_with(yaml, |written, value, mut rest| {
        let quote = ['"', '\''].into_iter().find(|quote| written.ends_with(*quote) && rest.starts_with(*quote));
        let quote_length = usize::from(quote.is_some());
        let before = written.get(..written.len() - quote_length).unwrap_or_default();
        if is_whole_scalar(before, rest.get(quote_length..).unwrap_or_default()) {
            written.truncate(before.len());
            written.push_str(&one_line(value));
            rest = rest.get(quote_length..).unwrap_or_default();
        } else {
            written.push_str(&placeholder::text(value));
        }
        written.push_str(rest);
    })
}

fn is_whole_scalar(before: &str, after: &str) -> bool {
    let (start, end) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
    let follows_indicator = start.len() < before.len() && start.ends_with([':', '-']);
    let is_key = end.starts_with(": ") || end.starts_with(":\n");
    let is_last = end.starts_with('\n') || (end.len() < after.len() && end.starts_with('#'));
    let is_in_flow = end.starts_with([',', ']', '}']);
    match start.chars().last() {
        None | Some('\n') => is_key,
        Some('[' | '{' | ',') => is_key || is_in_flow,
        Some(_) => follows_indicator && (is_key || is_last || is_in_flow),
    }
}

/// Helm and most other readers let the last of two equal keys win.
fn parse(yaml: &str) -> Option<Vec<Value>> {
    Some(read_documents(yaml, Duplicates::LastWins).ok()?.into_iter().map(|document| document.value).collect())
}
