//! Carrying the values that a chart generates, such as passwords, from existing objects into a new render.
//!
//! Two renders of one input differ only where the chart generates something. That shows where to look.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::json::{child_pointer, tokens};
use crate::{ObjectKey, kinds, lists};

/// A shorter generated text could stand in another field by chance.
const SHORTEST_REPLACED: usize = 4;
/// Two random texts can begin or end with the same few signs by chance.
const CHANCE_BYTES: usize = 2;

/// One object of a chart's output.
pub struct Generated<'a> {
    /// From the render that is to be used, and changed in place.
    pub object: &'a mut Value,
    /// The same object from a second render.
    pub again: &'a Value,
    /// The object as the cluster has it, or last had it.
    pub existing: Option<&'a Value>,
}

/// A text of the new render, and the existing text that takes its place.
pub type Replacement = (String, String);

/// Gives each generated field its existing value. A field that has none gets the values that were found elsewhere, so
/// that a password is the same wherever it stands. Returns each text that was replaced, as the objects spell it.
pub fn keep_generated(objects: &mut [Generated<'_>]) -> Vec<Replacement> {
    let (mut found, mut spelt, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for (index, Generated { object, again, existing }) in objects.iter_mut().enumerate() {
        let key = ObjectKey::of(object);
        for pointer in differing_fields(object, again) {
            let is_encoded = kinds::is_secret(&key) && pointer.starts_with("/data/");
            let old = existing.and_then(|existing| existing_field(&key, object, existing, &pointer));
            let Some(field) = object.pointer_mut(&pointer) else { continue };
            let texts = [Some(&*field), again.pointer(&pointer), old.as_ref()].map(|value| plain(value?, is_encoded));
            let kept = match (texts, old) {
                ([Some(new), Some(again), Some(old)], _) => {
                    carry(&new, &again, &old, &mut found).map(|text| spell(text, is_encoded))
                }
                // A number, or binary data, is generated as a whole.
                (_, old) => old,
            };
            match kept {
                Some(kept) => replace(field, kept, &mut spelt),
                None => unknown.push((index, pointer, is_encoded)),
            }
        }
    }
    found.retain(|(new, _)| new.len() >= SHORTEST_REPLACED);
    let encoded: Vec<_> =
        found.iter().map(|(new, old)| (BASE64_STANDARD.encode(new), BASE64_STANDARD.encode(old))).collect();
    found.extend(encoded);
    found.sort_by_key(|(new, _)| std::cmp::Reverse(new.len()));
    for (index, pointer, is_encoded) in unknown {
        let Some(field) = objects.get_mut(index).and_then(|one| one.object.pointer_mut(&pointer)) else { continue };
        if let Some(text) = plain(field, is_encoded) {
            let text = found.iter().fold(text, |text, (new, old)| text.replace(new, old));
            replace(field, spell(text, is_encoded), &mut spelt);
        }
    }
    spelt.extend(found);
    spelt
}

fn replace(field: &mut Value, kept: Value, spelt: &mut Vec<Replacement>) {
    spelt.extend(field.as_str().zip(kept.as_str()).map(|(new, old)| (new.to_owned(), old.to_owned())));
    *field = kept;
}

fn differing_fields(first: &Value, second: &Value) -> Vec<String> {
    let (mut unvisited, mut pointers) = (vec![(String::new(), first, second)], Vec::new());
    while let Some((pointer, first, second)) = unvisited.pop() {
        match (first, second) {
            (Value::Object(fields), Value::Object(_)) => {
                unvisited
                    .extend(fields.iter().map(|(name, field)| (child_pointer(&pointer, name), field, &second[name])));
            }
            (Value::Array(items), Value::Array(others)) => {
                let pairs = items.iter().zip(others).enumerate();
                unvisited.extend(pairs.map(|(index, (item, other))| (format!("{pointer}/{index}"), item, other)));
            }
            _ if first != second && !second.is_null() => pointers.push(pointer),
            _ => {}
        }
    }
    pointers
}

/// The server keeps a Secret's `stringData` in `data`.
fn existing_field(key: &ObjectKey, object: &Value, existing: &Value, pointer: &str) -> Option<Value> {
    match pointer.strip_prefix("/stringData/").filter(|_| kinds::is_secret(key)) {
        Some(name) => plain(existing.pointer(&format!("/data/{name}"))?, true).map(Value::from),
        None => lists::follow(key, object, existing, &tokens(pointer)).cloned(),
    }
}

fn plain(value: &Value, is_encoded: bool) -> Option<String> {
    let text = value.as_str()?;
    if is_encoded { String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok() } else { Some(text.to_owned()) }
}

fn spell(text: String, is_encoded: bool) -> Value {
    if is_encoded { BASE64_STANDARD.encode(text).into() } else { text.into() }
}

/// `new`, with the generated parts of `old`. The rest of `old` may have drifted, or may come from other values.
fn carry(new: &str, again: &str, old: &str, found: &mut Vec<Replacement>) -> Option<String> {
    let lines: Vec<_> = new.split('\n').zip(again.split('\n')).collect();
    // A file of settings has a name before each generated value. A key or a certificate has not.
    let has_names = lines.len() == new.split('\n').count()
        && lines
            .iter()
            .all(|(new, again)| new == again || Parts::in_line(new, again).before.trim().len() > CHANCE_BYTES);
    if lines.len() == 1 {
        return Parts::in_line(new, again).fill(old, found);
    } else if !has_names {
        return Parts::of(new, again, |sign| sign == '\n').fill(old, found);
    }
    let mut old_lines: Vec<_> = old.split('\n').collect();
    let carry_line = |(new, again): (&str, &str)| {
        let parts = Parts::in_line(new, again);
        let position = old_lines.iter().position(|line| new != again && line.starts_with(parts.before));
        position.and_then(|position| parts.fill(old_lines.remove(position), found)).unwrap_or_else(|| new.to_owned())
    };
    Some(lines.into_iter().map(carry_line).collect::<Vec<_>>().join("\n"))
}

/// A text, cut into what two renders have in common and what they do not.
struct Parts<'a> {
    before: &'a str,
    generated: &'a str,
    after: &'a str,
}

impl<'a> Parts<'a> {
    /// `before` ends with a boundary and `after` starts with one, as two generated values can agree in a few letters.
    fn of(new: &'a str, again: &str, is_boundary: fn(char) -> bool) -> Self {
        let same = new.char_indices().zip(again.chars()).take_while(|((_, a), b)| a == b).map(|(pair, _)| pair);
        let start = same.filter(|(_, sign)| is_boundary(*sign)).last().map_or(0, |(at, sign)| at + sign.len_utf8());
        let (before, rest) = new.split_at(start);
        let same =
            rest.char_indices().rev().zip(again.chars().rev()).take_while(|((_, a), b)| a == b).map(|(pair, _)| pair);
        let (generated, after) =
            rest.split_at(same.filter(|(_, sign)| is_boundary(*sign)).last().map_or(rest.len(), |(at, _)| at));
        Self { before, generated, after }
    }

    fn in_line(new: &'a str, again: &str) -> Self {
        Self::of(new, again, |sign| !sign.is_alphanumeric())
    }

    /// The text, with what `old` has in the place of the generated part.
    fn fill(&self, old: &str, found: &mut Vec<Replacement>) -> Option<String> {
        let Self { before, generated, after } = *self;
        let rest = old.strip_prefix(before);
        let (before, value, after) = match rest.and_then(|rest| rest.strip_suffix(after)) {
            Some(value) => (before, value, after),
            None if before.len() + after.len() <= CHANCE_BYTES => {
                found.push((format!("{before}{generated}{after}"), old.to_owned()));
                return Some(old.to_owned());
            }
            // What follows the value has changed, as a host may in a connection string.
            None => (before, rest?.split_once(after.chars().next().filter(|sign| *sign != '\n')?)?.0, after),
        };
        found.push((generated.to_owned(), value.to_owned()));
        Some(format!("{before}{value}{after}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_generated_part_of_a_text_is_carried() {
        for (new, again, old, expected) in [
            ("aaaa", "bbbb", "old", Some("old")),
            ("a1x", "a2x", "old", Some("old")),
            ("!aaa", "!bbb", "old", Some("old")),
            ("QQ==", "Qg==", "QUI=", Some("QUI=")),
            ("db://u:aaaa@new", "db://u:bbbb@new", "db://u:old@former", Some("db://u:old@new")),
            ("db://u:aaaa@new", "db://u:bbbb@new", "something else", None),
            (
                "n: 2\npw: aa\nm: 2\npw: cc",
                "n: 2\npw: bb\nm: 2\npw: dd",
                "n: 1\npw: x\npw: y",
                Some("n: 2\npw: x\nm: 2\npw: y"),
            ),
            (
                "BEGIN\nMIa\na==\nEND\n",
                "BEGIN\nMIb\nb==\nEND\n",
                "BEGIN\nx\ny\nz=\nEND\n",
                Some("BEGIN\nx\ny\nz=\nEND\n"),
            ),
            ("é:aé", "é:bé", "é:ö", Some("é:ö")),
        ] {
            assert_eq!(carry(new, again, old, &mut Vec::new()).as_deref(), expected, "{new}");
        }
    }

    #[test]
    fn a_password_is_the_same_wherever_it_stands() {
        let render = |password: &str, port: u32| {
            let encoded = BASE64_STANDARD.encode(password);
            [
                json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": password, "user": "new"}}),
                json!({"apiVersion": "v1", "kind": "Secret", "data": {"b": encoded}}),
                json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"args": [format!("--pw={password}"), encoded]}}),
                json!({"apiVersion": "v1", "kind": "Service", "spec": {"port": port}}),
            ]
        };
        let (mut first, second) = (render("first", 1), render("second", 2));
        let secret = json!({"data": {"a": BASE64_STANDARD.encode("existing"), "user": "b2xk"}});
        let existing = [Some(&secret), None, None, Some(&json!({"spec": {"port": 7}}))];
        let objects = first.iter_mut().zip(&second).zip(existing);
        keep_generated(
            &mut objects.map(|((object, again), existing)| Generated { object, again, existing }).collect::<Vec<_>>(),
        );
        assert_eq!(first, render("existing", 7));
    }

    #[test]
    fn no_three_texts_cause_a_panic_and_an_unchanged_pattern_gives_the_old_text() {
        let mut random = fastrand::Rng::with_seed(16);
        let mut text = |signs: &str| -> String {
            let signs: Vec<_> = signs.chars().collect();
            (0..random.usize(..9)).map(|_| signs[random.usize(..signs.len())]).collect()
        };
        for _ in 0..5000 {
            carry(&text("a:é\n= "), &text("a:é\n= "), &text("a:é\n= "), &mut Vec::new());
            let (before, after) = (text("ab:=") + ":", String::from("@") + &text("ab:="));
            let [new, again, old] = ["x", "y", "z"].map(|sign| format!("{before}{sign}{}{sign}{after}", text("12")));
            assert_eq!(carry(&new, &again, &old, &mut Vec::new()), Some(old));
        }
    }
}
