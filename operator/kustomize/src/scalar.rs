//! A single value as kustomize holds it. Its text, tag and style change separately, and all three decide its type.
//!
//! A patch of `2` over `"1"` gives `"2"`, because the style stays. A replacement changes the text and keeps the tag.

use becket_yaml::{Reader, is_timestamp, is_written_plain};
use serde_json::{Number, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    /// The text decides when the object is written out.
    #[default]
    None,
    String,
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    /// In quotes, or a literal block.
    Quoted,
    Folded,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scalar {
    pub text: String,
    pub tag: Tag,
    pub style: Style,
    /// The comment behind it, which a replacement's `[key=value]` also searches.
    pub comment: Option<Box<str>>,
    /// How many of the maps and lists around it were written with brackets.
    pub flow_depth: u8,
    pub shared: Option<Shared>,
}

/// kustomize adds a label to all its places in an object as one value, so a later change to one is a change to all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shared {
    /// The same for all those places.
    pub number: usize,
    /// The other places have yet to follow.
    pub is_changed: bool,
}

impl Scalar {
    pub fn untagged(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn tagged(text: impl Into<String>, tag: Tag) -> Self {
        Self { tag, ..Self::untagged(text) }
    }

    pub fn quoted(text: impl Into<String>) -> Self {
        Self { style: Style::Quoted, ..Self::tagged(text, Tag::String) }
    }

    /// As read from a file, where it had no quotes.
    pub fn plain(text: String) -> Self {
        Self { tag: infer(&text), ..Self::untagged(text) }
    }

    /// A string for a field that is new.
    pub fn string(text: impl Into<String>) -> Self {
        let mut scalar = Self::tagged(text, Tag::String);
        scalar.quote_if_ambiguous();
        if scalar.text.contains('\n') { Self { style: Style::Quoted, ..scalar } } else { scalar }
    }

    /// As go-yaml would write the string, and then read it.
    pub fn of_json_string(text: String) -> Self {
        let style = if is_written_plain(&text) { Style::Plain } else { Style::Quoted };
        Self { style, ..Self::tagged(text, Tag::String) }
    }

    /// kustomize takes a JSON number through a 64-bit float, and go-yaml writes those from a million with an exponent.
    pub fn of_json_number(number: &Number) -> Self {
        let number = number.as_f64().unwrap_or_default();
        let scientific = format!("{number:e}");
        Self::plain(match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
            Some((digits, Ok(exponent @ (..-4 | 6..)))) => format!("{digits}e{exponent:+03}"),
            _ => number.to_string(),
        })
    }

    /// Quotes a string that YAML 1.1 would take for something else, as kustomize does whenever it sets a field.
    pub fn quote_if_ambiguous(&mut self) {
        if self.style == Style::Plain && matches!(self.tag, Tag::None | Tag::String) && is_ambiguous(&self.text) {
            self.style = Style::Quoted;
        }
    }

    /// Takes the other's text and tag, and keeps its own style.
    pub fn overwrite(&mut self, other: Self) {
        (self.tag, self.comment) = (other.tag, other.comment.or(self.comment.take()));
        self.set_text(other.text);
    }

    pub fn set_text(&mut self, text: String) {
        self.text = text;
        if let Some(shared) = &mut self.shared {
            shared.is_changed = true;
        }
    }

    /// Whether it is a folded block that does not survive go-yaml, which it does within brackets.
    pub fn is_refolded(&self) -> bool {
        self.style == Style::Folded && !refold(&self.text).is_ok_and(|text| text == self.text)
    }

    pub fn to_json(&self) -> Result<Value, &'static str> {
        check_characters(&self.text)?;
        let inferred = if self.tag == Tag::String { Tag::String } else { infer(&self.text) };
        let fits = self.tag == Tag::None || self.tag == inferred;
        match inferred {
            _ if !fits && (self.tag, inferred) != (Tag::Float, Tag::Int) => {
                Err("was given a value that is not of the field's type")
            }
            _ if fits && self.style == Style::Folded => refold(&self.text).map(Value::from),
            _ if fits && self.style == Style::Quoted => Ok(self.text.as_str().into()),
            Tag::None | Tag::String => Ok(self.text.as_str().into()),
            Tag::Null if self.tag == Tag::None && self.text.is_empty() => Err("was created with an empty value"),
            Tag::Timestamp => timestamp(&self.text).map(Value::from).ok_or("is a time in an unusual form: quote it"),
            Tag::Null | Tag::Bool | Tag::Int | Tag::Float => match becket_yaml::Scalar::infer(&self.text) {
                becket_yaml::Scalar::Float(number) if !number.is_finite() => Err("is infinite or not a number"),
                // Go's JSON has all the digits of a whole number, so it is read back as an integer.
                becket_yaml::Scalar::Float(number) if let Ok(whole) = number.to_string().parse::<u64>() => {
                    Ok(whole.into())
                }
                typed => Ok(becket_yaml::FromYaml::scalar(typed)),
            },
        }
    }
}

/// kustomize reads its own JSON as YAML, to which these characters are line breaks or errors.
pub fn check_characters(text: &str) -> Result<(), &'static str> {
    if text.contains(|c| matches!(c, '\u{7F}'..='\u{9F}' | '\u{2028}' | '\u{2029}' | '\u{FFFE}' | '\u{FFFF}')) {
        return Err("has a control character or a Unicode line break, which kustomize does not keep");
    }
    Ok(())
}

/// Refuses a key that kustomize would write without quotes and then fail to turn into JSON.
pub fn check_plain_key(key: &str) -> Result<(), &'static str> {
    match infer(key) {
        Tag::String if key != "<<" => Ok(()),
        _ => Err("kustomize cannot write a key that reads as a number, a date, true, false or null"),
    }
}

/// The type by version 3 of go-yaml, to which `yes` and `off` are strings.
fn infer(text: &str) -> Tag {
    use becket_yaml::Scalar::{Bool, Float, Int, Null, String, Uint};
    match becket_yaml::Scalar::infer(text) {
        Null => Tag::Null,
        Bool(_) if text.starts_with(['t', 'T', 'f', 'F']) => Tag::Bool,
        Int(_) | Uint(_) => Tag::Int,
        Float(_) => Tag::Float,
        String(_) if is_timestamp(text) => Tag::Timestamp,
        Bool(_) | String(_) => Tag::String,
    }
}

/// Whether the text, taken as a YAML 1.1 document, is anything but a string.
fn is_ambiguous(text: &str) -> bool {
    if text.is_empty() || text.contains('\n') {
        false
    } else if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(' ') && !text.ends_with(':') {
        !matches!(becket_yaml::Scalar::infer(text), becket_yaml::Scalar::String(_))
    } else {
        let value = Reader::new(text).and_then(|mut reader| reader.next_document::<Value>());
        value.is_ok_and(|value| !value.is_some_and(|value| value.is_string()))
    }
}

/// The time as Go's JSON has it. `None` where that would depend on the YAML around it.
fn timestamp(text: &str) -> Option<String> {
    let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '9' } else { c }).collect();
    if shape == "9999-99-99" {
        return Some(format!("{text}T00:00:00Z"));
    }
    let rest = text.get(19..).filter(|_| shape.starts_with("9999-99-99T99:99:99"))?;
    let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let is_shortest = fraction.len() <= 10 && !fraction.ends_with('0') && !fraction.starts_with(',');
    (is_shortest && !zone.ends_with("00:00")).then(|| text.to_owned())
}

/// What a folded block holds once go-yaml has written and read it. `yaml_emitter_write_folded_scalar` doubles the line
/// break after every line that is not indented, even where the reader will not fold it away.
fn refold(text: &str) -> Result<String, &'static str> {
    let is_special = |c| !matches!(c, '\t' | '\n' | ' '..='~' | '\u{A0}'..='\u{FFFD}') || c == '\u{FEFF}';
    if text.ends_with(' ') || text.contains(" \n") || text.contains(is_special) {
        // These cannot stand in a block, so they are written in quotes and stay as they are.
        return Ok(text.to_owned());
    }
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    if is_indented(text.trim_start_matches('\n')) {
        return Err("is a folded block that starts with a space, which kustomize garbles: use |");
    }
    let (mut refolded, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((line, after)) = rest.split_once('\n') {
        refolded.extend([line, "\n"]);
        if !line.is_empty() && !is_indented(line) {
            let next = after.trim_start_matches('\n');
            if is_indented(next) || (next.is_empty() && !after.is_empty()) {
                refolded.push('\n');
            }
        }
        rest = after;
    }
    Ok(refolded + rest)
}
