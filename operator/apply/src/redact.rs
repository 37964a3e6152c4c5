//! Keeping secret values and terminal escapes out of messages.

mod escapes;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_sops::{EncryptedFields, is_stand_in};
use becket_yaml::{Duplicates, read_documents};
use parking_lot::Mutex;
use serde_json::Value;

/// Masking shorter values would garble every message, and show what they are by doing so.
const SHORTEST_SECRET: usize = 4;
pub const MASK: &str = "***";
/// The most bytes in a condition's message, and in an Event's.
pub const LONGEST_CONDITION: usize = 4096;
pub const LONGEST_EVENT: usize = 1024;
const CUT: &str = "… (cut)";

/// The secret values that a reconcile has come across.
#[derive(Default)]
pub struct Secrets {
    values: Mutex<BTreeSet<String>>,
    has_secret_input: AtomicBool,
}

impl Secrets {
    /// Takes what is secret in any object: a Secret's values, and the fields that SOPS had encrypted.
    pub fn add_object(&self, object: &Value) {
        if object["kind"] == "Secret" {
            self.add_secret(object);
        }
        let encrypted = EncryptedFields::of(object);
        self.add_decrypted(&encrypted.select(object));
        let paths = encrypted.with_secret_keys(object).flat_map(becket_plan::json::descendants);
        paths.filter_map(|(mut path, _)| path.pop()).for_each(|key| self.add(&key));
    }

    /// As `add_values`. A string may be a file of values or a patch, so the values in it are taken too.
    pub fn add_decrypted(&self, values: &Value) {
        self.add_values(values);
        for text in becket_plan::json::descendants(values).filter_map(|(_, value)| value.as_str()) {
            read_documents(text, Duplicates::LastWins).iter().flatten().for_each(|one| self.add_values(&one.value));
        }
    }

    /// As `add_values`, for secret values that a chart is given, and may therefore hash.
    pub fn add_input(&self, values: &Value) {
        self.add_values(values);
        let mut leaves = becket_plan::json::descendants(values).map(|(_, value)| value);
        let is_real = leaves.any(|one| one.is_number() || one.as_str().is_some_and(|text| !is_stand_in(text)));
        self.has_secret_input.fetch_or(is_real, Ordering::Relaxed);
    }

    /// Whether a checksum in a chart's output could be used to test a guess at a secret value.
    pub fn has_secret_input(&self) -> bool {
        self.has_secret_input.load(Ordering::Relaxed)
    }

    /// Takes the values of a Secret, as the manifest has them and decoded.
    pub fn add_secret(&self, secret: &Value) {
        self.add_values(&secret["stringData"]);
        self.add_values(&secret["data"]);
        for value in secret["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            // As the API server does, this skips line breaks. kustomize writes one every 70 characters.
            if let Ok(bytes) = BASE64_STANDARD.decode(value.replace(['\r', '\n'], "")) {
                self.add(&String::from_utf8_lossy(&bytes));
            }
        }
    }

    /// Takes every string and number in a tree of values.
    pub fn add_values(&self, values: &Value) {
        match values {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_values(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_values(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Takes what `earlier` has at the paths that `values` sets. Live objects may still hold those older values.
    pub fn add_counterparts(&self, values: &Value, earlier: &Value) {
        match values {
            Value::Object(fields) => fields.iter().for_each(|(name, own)| self.add_counterparts(own, &earlier[name])),
            _ => self.add_values(earlier),
        }
    }

    /// Takes every word of a file that does not parse, as the error may quote any part of it.
    pub fn add_words(&self, text: &str) {
        text.split(|c: char| c.is_whitespace() || "\"'[]{},:*&!".contains(c)).for_each(|word| self.add(word));
    }

    fn add(&self, text: &str) {
        // Line by line, as messages quote line breaks in several ways.
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET && !is_stand_in(line));
        self.values.lock().extend(lines.map(str::to_owned));
    }

    /// The message with each value masked, whether plain, escaped or in base64, and cut to `limit` bytes.
    pub fn mask(&self, message: &str, limit: usize) -> String {
        let longest = self.values.lock().iter().map(String::len).max().unwrap_or(0);
        // Far enough to hold any value that starts within the limit.
        let message = start_of(message, limit + escapes::MAX_GROWTH * longest + 1);
        let cut = if message.len() > limit { CUT } else { "" };
        printable(&(self.hide_start(message, limit) + cut), limit)
    }

    /// The text with each value masked, and otherwise as it is.
    pub fn hide(&self, text: &str) -> String {
        self.hide_start(text, text.len())
    }

    fn hide_start(&self, message: &str, limit: usize) -> String {
        let is_secret = self.find_in(message);
        let mut masked = String::new();
        let mut was_secret = false;
        for (at, character) in start_of(message, limit).char_indices() {
            let secret = is_secret.get(at) == Some(&true);
            match (secret, was_secret) {
                (false, _) => masked.push(character),
                (true, false) => masked.push_str(MASK),
                (true, true) => {}
            }
            was_secret = secret;
        }
        masked
    }

    /// For each byte of the message, whether it is part of a value.
    fn find_in(&self, message: &str) -> Vec<bool> {
        let mut is_secret = vec![false; message.len()];
        let secrets = self.values.lock();
        let fitting = secrets.iter().filter(|secret| secret.len() <= message.len());
        let forms: Vec<_> = fitting.flat_map(|secret| [secret.clone(), BASE64_STANDARD.encode(secret)]).collect();
        if !forms.is_empty() {
            escapes::for_each_unescaped(message, |unescaped| {
                for (at, found) in forms.iter().flat_map(|form| unescaped.text.match_indices(form)) {
                    is_secret.get_mut(unescaped.origin(at..at + found.len())).unwrap_or_default().fill(true);
                }
            });
        }
        is_secret
    }
}

/// One line of at most `limit` bytes, with no control character.
pub fn printable(message: &str, limit: usize) -> String {
    let line = one_line(start_of(message, limit));
    if message.len() <= limit && line.len() <= limit {
        return line;
    }
    start_of(&line, limit.saturating_sub(CUT.len())).to_owned() + CUT
}

/// The text as one line with no terminal escapes, which whoever may write an object could otherwise put there. An
/// invisible character is named, as it may be the cause of the error that the text is about.
pub fn one_line(text: impl ToString) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match character {
            '\n' | '\t' => line.push(' '),
            _ if character.is_control() => line.push('?'),
            _ => match becket_yaml::name_of_invisible(character) {
                Some(name) => line += &format!("<{name}>"),
                None => line.push(character),
            },
        }
    }
    line
}

/// The first few items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn start_of(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masks_every_form_of_a_value() {
        let secrets = Secrets::default();
        secrets.add_secret(&json!({"data": {"a": "aHVudGVyMg==", "b": "not base64!"}}));
        secrets.add_values(&json!({"db": {"password": "say \"when\"", "pin": 12345, "on": "no"}}));
        for (message, expected) in [
            ("got hunter2 and aHVudGVyMg==", "got *** and ***"),
            ("not base64! is not base64", "*** is not base64"),
            (r#"value "say \"when\"", pin 12345, no"#, r#"value "***", pin ***, no"#),
            ("MTIzNDU=\n\u{1b}[2J\u{202e}", "*** ?[2J<a mark of text direction, U+202E>"),
        ] {
            assert_eq!(secrets.mask(message, 100), expected);
        }
    }

    #[test]
    fn masks_each_writers_escapes() {
        for (value, written) in [
            ("a&b<c>\u{2028}d", r"a\u0026b\u003cc\u003e\u2028d"),
            ("é/😀 pw", r"\u00E9\/\ud83d\ude00 pw"),
            ("pw\x01\x07\x7f\u{ad}\u{e0001}", r"pw\x01\a\x7f\u00ad\U000e0001"),
            ("pw\x1b\0\u{a0}\u{80}\u{85}é", r"pw\e\0\_\x80\N\xE9"),
            ("pw\x1b'", r"pw\u{1b}\'"),
            ("'it''s'", "''it''''s''"),
            ("correct horse  battery", "correct\n    horse\n    \\ battery"),
            ("p@ss w+rd/é", "p%40ss+w%2Brd%2f%C3%A9"),
            ("p@ss w+rd", "p%40ss%20w+rd"),
            ("50%25 \\n&", r"50%25 \\n\u0026"),
            ("hunter2", "aHVudGVyMg%3D%3D"),
        ] {
            let secrets = Secrets::default();
            secrets.add_values(&json!(value));
            assert_eq!(secrets.hide(&format!(r"a\n+%20 <{written}> \u12 %f\")), r"a\n+%20 <***> \u12 %f\", "{written}");
        }
        let secrets = Secrets::default();
        secrets.add_secret(&json!({"data": {"key": BASE64_STANDARD.encode(b"raw\xffkey")}}));
        assert_eq!(secrets.hide(r"raw\xffkey raw\ufffdkey raw%FFkey"), "*** *** ***");
    }

    #[test]
    fn masks_a_value_that_was_quoted_up_to_three_times_in_any_order() {
        let writers: [fn(&str) -> String; 5] = [
            str::to_owned,
            |text| text.replace('\\', r"\\").replace('"', r#"\""#).replace('&', r"\u0026"),
            |text| text.escape_debug().to_string(),
            |text| text.replace('\'', "''"),
            |text| text.bytes().map(|b| if b == b' ' { "+".into() } else { format!("%{b:02X}") }).collect(),
        ];
        let (value, secrets) = (r#"a&b "c" it's \n 5%41+é"#, Secrets::default());
        secrets.add_values(&json!(value));
        for choice in 0..125 {
            let layers = [choice % 5, choice / 5 % 5, choice / 25];
            let written = layers.iter().fold(value.to_owned(), |text, index| writers[*index](&text));
            assert_eq!(secrets.hide(&format!("got <{written}>")), "got <***>", "{written}");
            assert_eq!(
                secrets.mask(&format!("<{written}{}", "-".repeat(30)), 20).trim_end_matches(CUT).trim_end_matches('-'),
                "<***"
            );
        }
    }

    #[test]
    fn a_cut_leaves_no_part_of_a_value() {
        let secrets = Secrets::default();
        secrets.add_values(&json!("s".repeat(40)));
        let message = format!("é{}{}", "s".repeat(40), "x".repeat(1000));
        assert_eq!(secrets.mask(&message, 20), format!("é***{CUT}"));
        assert_eq!(printable(&"é".repeat(50), 20).len(), 19);
    }
}
