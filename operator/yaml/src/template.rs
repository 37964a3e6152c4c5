//! YAML to and from the values that templates compute with.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_gotemplate::{Budget, Encoded, Error, List, Map, Result, Value, utf8};

use crate::MAX_DEPTH;
use crate::dialect::Dialect;
use crate::read::FromYaml;
use crate::scalar::{Scalar, float_text};
use crate::write::{self, Tree};

/// Helm reads YAML by way of JSON, so every number is a float.
impl FromYaml for Value {
    type Map = Map;

    fn scalar(scalar: Scalar<'_>) -> Self {
        match scalar {
            Scalar::Null => Self::Nil,
            Scalar::Bool(value) => value.into(),
            Scalar::Int(number) => Self::Float(number as f64),
            Scalar::Uint(number) => Self::Float(number as f64),
            Scalar::Float(number) => number.into(),
            Scalar::String(text) => (*text).into(),
        }
    }

    fn list(items: Vec<Self>) -> Self {
        List::new(items).into()
    }

    fn insert(map: &mut Map, key: Cow<'_, str>, value: Self) {
        map.insert(&*key, value);
    }

    fn map(map: Map) -> Self {
        map.into()
    }
}

/// Helm's `toYaml`: the value as JSON sees it, written by go-yaml v2, less the final newline.
pub fn write_value(value: &Value, budget: &Budget) -> Result<String> {
    write(value, Dialect::V2, budget)
}

/// Helm's `toYamlPretty`: the value itself, written by go-yaml v3, less the final newline.
pub fn write_pretty(value: &Value, budget: &Budget) -> Result<String> {
    write(value, Dialect::V3, budget)
}

fn write(value: &Value, dialect: Dialect, budget: &Budget) -> Result<String> {
    let tree = Converter { budget, via_json: dialect == Dialect::V2, held: 0 }.tree(value, 0)?;
    let limit = budget.limits().output;
    let mut text = write::document(tree, dialect, limit);
    if text.len() > limit {
        return Err(Error::limit(format!("the YAML is longer than the limit of {} MiB", limit >> 20)));
    }
    budget.step(text.len() / 8)?;
    if text.ends_with('\n') {
        text.pop();
    }
    Ok(text)
}

struct Converter<'a> {
    budget: &'a Budget,
    via_json: bool,
    /// About how many bytes the tree and its text will take.
    held: usize,
}

impl Converter<'_> {
    fn hold(&mut self, text_length: usize) -> Result<()> {
        // An escape takes up to four bytes for one.
        self.held += 96 + text_length * 5;
        self.budget.step(2)?;
        self.budget.reserve(self.held)
    }

    fn tree(&mut self, value: &Value, depth: usize) -> Result<Tree<'static>> {
        if depth > MAX_DEPTH {
            let message = format!("a value contains itself, or nests deeper than the limit of {MAX_DEPTH} levels");
            return Err(Error::limit(message));
        }
        self.hold(if let Value::Str(text) | Value::Bytes(text) = value { text.len() } else { 0 })?;
        Ok(match value {
            Value::Nil => Tree::NULL,
            Value::Bool(value) => Tree::bool(*value),
            Value::Int(number) | Value::Int64(number) => Tree::Bare(number.to_string().into()),
            Value::Uint8(number) => Tree::Bare(number.to_string().into()),
            Value::Uint64(number) => Tree::Bare(number.to_string().into()),
            Value::Float(number) if !self.via_json => Tree::Bare(float_text(*number).into()),
            Value::Float(number) if number.is_finite() => Tree::json_float(*number),
            Value::Float(_) | Value::Complex(..) => {
                return Err(Error::new("JSON has no infinite, complex or undefined numbers"));
            }
            Value::Str(text) if self.via_json => Tree::String(fold_next_lines(utf8::decode(text)).into()),
            Value::Str(text) => {
                str::from_utf8(text).map_or_else(|_| binary(text), |text| Tree::String(text.to_owned().into()))
            }
            Value::Bytes(bytes) if self.via_json => Tree::String(BASE64_STANDARD.encode(bytes).into()),
            Value::Bytes(bytes) => self.list(bytes.iter().map(|byte| Value::Uint8(*byte)), depth)?,
            Value::List(list) if list.is_nil() && self.via_json => Tree::NULL,
            Value::Map(map) if map.is_nil() && self.via_json => Tree::NULL,
            Value::List(list) => self.list(list.iter().cloned(), depth)?,
            Value::Map(map) => self.map(map, depth)?,
            Value::Object(object) => match (object.type_name(), object.encoded()) {
                ("time.Time", Encoded::Value(Value::Str(text))) if !self.via_json => {
                    Tree::Bare(text.lossy().into_owned().into())
                }
                ("time.Duration", _) if !self.via_json => {
                    self.tree(&object.display().unwrap_or_default().into(), depth)?
                }
                (_, Encoded::Value(plain)) => self.tree(&plain, depth + 1)?,
                (_, Encoded::Fields(fields)) if self.via_json => {
                    self.tree(&Map::from_iter(fields).into(), depth + 1)?
                }
                (_, Encoded::Fields(fields)) => {
                    let field =
                        |(name, value): (&str, Value)| Ok((name.to_lowercase().into(), self.tree(&value, depth + 1)?));
                    Tree::Struct(fields.into_iter().map(field).collect::<Result<_>>()?)
                }
            },
        })
    }

    fn list(&mut self, items: impl Iterator<Item = Value>, depth: usize) -> Result<Tree<'static>> {
        let trees = self.budget.descend(depth, || items.map(|item| self.tree(&item, depth + 1)).collect());
        trees.map(Tree::List)
    }

    fn map(&mut self, map: &Map, depth: usize) -> Result<Tree<'static>> {
        self.budget.descend(depth, || {
            let mut entries = Vec::with_capacity(map.len());
            for (key, value) in map.borrow().iter() {
                self.hold(key.len())?;
                entries.push((utf8::decode(key).into_owned().into(), self.tree(value, depth + 1)?));
            }
            Ok(Tree::Map(entries))
        })
    }
}

/// JSON leaves U+0085 unescaped, and YAML then folds it as the line break that it is there.
fn fold_next_lines(text: Cow<'_, str>) -> String {
    const NEXT_LINE: char = '\u{85}';
    if text.is_ascii() {
        return text.into_owned();
    }
    let (mut folded, mut rest) = (String::new(), &*text);
    while let Some((before, after)) = rest.split_once(NEXT_LINE) {
        rest = after.trim_start_matches([' ', NEXT_LINE]);
        let more = after.strip_suffix(rest).unwrap_or_default().matches(NEXT_LINE).count();
        folded.extend([before.trim_end_matches(' '), if more == 0 { " " } else { "" }, &"\n".repeat(more)]);
    }
    folded + rest
}

fn binary(bytes: &[u8]) -> Tree<'static> {
    const LINE: usize = 70;
    let text = BASE64_STANDARD.encode(bytes);
    if text.len() < LINE {
        return Tree::Binary(text);
    }
    Tree::Binary(text.as_bytes().chunks(LINE).map(|line| String::from_utf8_lossy(line) + "\n").collect())
}
