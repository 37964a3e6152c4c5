//! TOML as BurntSushi/toml writes and types it.

use becket_gotemplate::{Budget, Element, Encoded, Error, List, Map, Result, Str, Type, Value, format};
use becket_sprig::Time;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml::value::Datetime;

static TABLES: Type = Type { name: "[]map[string]interface {}", element: Element::Other, methods: &[] };

/// The layout of each kind of time, and the name of the zone that marks it in Go. The last has a zone of its own.
const TIMES: [(&str, Option<&str>); 4] = [
    ("2006-01-02T15:04:05.999999999", Some("datetime-local")),
    ("2006-01-02", Some("date-local")),
    ("15:04:05.999999999", Some("time-local")),
    ("2006-01-02T15:04:05.999999999Z07:00", None),
];

pub(super) fn read(text: &[u8], budget: &Budget) -> Result<Value> {
    // The parser's own tokens and tree are not counted as values are.
    budget.reserve(text.len().saturating_mul(200))?;
    let text = str::from_utf8(text).map_err(|_| Error::new("toml: invalid UTF-8"))?;
    let table = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Error::new(in_go_words(error.message(), before, text.get(before.len()..).unwrap_or_default()))
    })?;
    read_table(table.get_ref(), text)
}

/// Go's parser names the line and the key. Of its causes, only a missing value has the same words here.
fn in_go_words(cause: &str, before: &str, rest: &str) -> String {
    let (number, line) = (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or_default());
    let Some((key, value)) = line.split_once('=') else { return format!("toml: line {number}: {cause}") };
    let table = before.lines().rev().find_map(|line| line.trim().strip_prefix('[')?.strip_suffix(']'));
    let path: Vec<_> = table.map(|name| name.trim_matches(['[', ']'])).into_iter().chain([key.trim()]).collect();
    let cause = match (value.trim(), rest.chars().next()) {
        ("", None) => "unexpected EOF; expected value",
        ("", Some('\n')) => "expected value but found '\\n' instead",
        _ => cause,
    };
    format!("toml: line {number} (last key {:?}): {cause}", path.join("."))
}

fn read_table(table: &DeTable, text: &str) -> Result<Value> {
    let entries = table.iter().map(|(key, value)| Ok((&**key.get_ref(), read_value(value, text)?)));
    entries.collect::<Result<Map>>().map(Value::Map)
}

fn read_value(value: &Spanned<DeValue>, text: &str) -> Result<Value> {
    let out_of_range = || Error::new("toml: a number is out of range");
    Ok(match value.get_ref() {
        DeValue::String(text) => (**text).into(),
        DeValue::Boolean(value) => (*value).into(),
        DeValue::Integer(n) => Value::Int64(i64::from_str_radix(n.as_str(), n.radix()).map_err(|_| out_of_range())?),
        DeValue::Float(number) => Value::Float(number.as_str().parse().map_err(|_| out_of_range())?),
        DeValue::Datetime(time) => Value::object(read_time(*time).ok_or_else(|| Error::new("toml: invalid datetime"))?),
        DeValue::Table(table) => read_table(table, text)?,
        DeValue::Array(items) => {
            let has_header = |item: &Spanned<DeValue>| {
                item.get_ref().is_table() && text.get(item.span()).is_some_and(|source| source.starts_with("[["))
            };
            let values = items.iter().map(|item| read_value(item, text)).collect::<Result<_>>()?;
            if items.first().is_some_and(has_header) { List::typed(&TABLES, values) } else { List::new(values) }.into()
        }
    })
}

fn read_time(mut written: Datetime) -> Option<Time> {
    if let Some(clock) = &mut written.time {
        clock.second.get_or_insert(0);
    }
    let text = written.to_string();
    let (time, zone) = TIMES.iter().find_map(|(layout, zone)| Some((Time::parse(layout, &text)?, zone)))?;
    Some(zone.map(|name| time.relabel(name)).unwrap_or(time))
}

fn write_time(time: &Time) -> Vec<u8> {
    let name = time.in_layout("MST");
    let kind = TIMES.iter().find(|(_, zone)| zone.is_none_or(|zone| zone.as_bytes() == name));
    kind.map(|(layout, _)| time.in_layout(layout)).unwrap_or_default()
}

pub(super) fn write(value: &Value, budget: &Budget) -> Result<Vec<u8>> {
    let mut writer = Writer { out: Vec::new(), path: Vec::new(), budget };
    match plain(value) {
        Value::Nil => return Err(Error::new("nil has no TOML form")),
        Value::Map(map) => writer.table(&map)?,
        list if is_table_list(&list)? => return Err(Error::new("toml: top-level values must be Go maps or structs")),
        other => writer.inline(&other, 0)?,
    }
    Ok(writer.out)
}

/// A struct as a map, and a duration as its text.
fn plain(value: &Value) -> Value {
    match value {
        time if time.as_object::<Time>().is_some() => time.clone(),
        Value::Object(object) if object.type_name() == "time.Duration" => object.display().unwrap_or_default().into(),
        Value::Object(object) => match object.encoded() {
            Encoded::Value(value) => value,
            Encoded::Fields(fields) => Map::from_iter(fields).into(),
        },
        other => other.clone(),
    }
}

fn is_nil(value: &Value) -> bool {
    value.is_nil() || value.as_map().is_some_and(Map::is_nil) || value.as_list().is_some_and(List::is_nil)
}

fn is_table_list(value: &Value) -> Result<bool> {
    let Value::List(items) = value else { return Ok(false) };
    if items.iter().any(is_nil) {
        return Err(Error::new("toml: cannot encode array with nil element"));
    }
    Ok(!items.is_empty() && items.iter().all(|item| item.as_map().is_some()))
}

struct Writer<'a> {
    out: Vec<u8>,
    path: Vec<Str>,
    budget: &'a Budget,
}

impl Writer<'_> {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    /// A map's plain entries, and its tables and lists of tables.
    fn entries(&self, map: &Map) -> Result<[Vec<(Str, Value)>; 2]> {
        let mut parts = [Vec::new(), Vec::new()];
        for (key, value) in map.borrow().iter() {
            self.budget.step(1 + value.as_list().map_or(0, |list| list.len()))?;
            let value = plain(value);
            let is_table = (value.as_map().is_some() && !is_nil(&value)) || is_table_list(&value)?;
            parts[usize::from(is_table)].push((key.clone(), value));
        }
        Ok(parts)
    }

    fn table(&mut self, map: &Map) -> Result<()> {
        let [direct, tables] = self.entries(map)?;
        let indent = "  ".repeat(self.path.len());
        for (key, value) in direct.iter().filter(|(_, value)| !is_nil(value)) {
            self.put(&indent);
            self.pair(key, value, 0)?;
            self.put("\n");
        }
        for (key, value) in tables {
            self.path.push(key);
            let (members, brackets) = value.as_list().map_or((std::slice::from_ref(&value), 1), |list| (list, 2));
            for member in members.iter().filter_map(Value::as_map) {
                if !self.out.is_empty() && (brackets == 2 || self.path.len() == 1) {
                    self.put("\n");
                }
                self.put(&indent);
                self.header(brackets)?;
                self.budget.descend(self.path.len(), || self.table(member))?;
            }
            self.path.pop();
        }
        Ok(())
    }

    fn header(&mut self, brackets: usize) -> Result<()> {
        self.put("[".repeat(brackets));
        for (index, key) in self.path.clone().iter().enumerate() {
            self.put(if index > 0 { "." } else { "" });
            self.key(key)?;
        }
        self.put("]".repeat(brackets) + "\n");
        Ok(())
    }

    fn pair(&mut self, key: &[u8], value: &Value, depth: usize) -> Result<()> {
        self.key(key)?;
        self.put(" = ");
        self.inline(value, depth)
    }

    fn key(&mut self, key: &[u8]) -> Result<()> {
        self.charge(key.len())?;
        let is_bare = !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        if is_bare {
            self.put(key)
        } else {
            self.quoted(key)
        }
        Ok(())
    }

    /// Charges for writing this many bytes, each of which may need a six-byte escape.
    fn charge(&self, length: usize) -> Result<()> {
        self.budget.step(1 + length / 8)?;
        self.budget.reserve(self.out.len() + length * 6)
    }

    fn inline(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.charge(value.as_str().map_or(0, |text| text.len()))?;
        match plain(value) {
            Value::Str(text) => self.quoted(&text),
            Value::Float(number) if number.is_nan() => self.put("nan"),
            Value::Float(number) if number.is_infinite() => self.put(if number < 0.0 { "-inf" } else { "inf" }),
            Value::Float(number) => {
                let digits = format::float(number, b'g', None);
                self.put(if digits.contains(['.', 'e']) { digits } else { digits + ".0" });
            }
            Value::Bytes(bytes) => self.list(bytes.iter().map(|byte| Value::Uint8(*byte)), depth)?,
            ref list @ Value::List(ref items) => {
                is_table_list(list)?;
                self.list(items.iter().cloned(), depth)?;
            }
            Value::Map(map) => {
                let entries = self.entries(&map)?.concat();
                self.put("{");
                for (index, (key, value)) in entries.iter().enumerate().filter(|(_, (_, value))| !is_nil(value)) {
                    self.budget.descend(depth, || self.pair(key, value, depth + 1))?;
                    self.put(if index + 1 < entries.len() { ", " } else { "" });
                }
                self.put("}");
            }
            Value::Complex(..) => return Err(Error::new("unsupported type: complex128")),
            ref other if let Some(time) = other.as_object() => self.put(write_time(time)),
            other => self.put(format::sprint(&other, self.budget)?),
        }
        Ok(())
    }

    fn list(&mut self, items: impl Iterator<Item = Value>, depth: usize) -> Result<()> {
        self.put("[");
        for (index, item) in items.enumerate() {
            self.put(if index > 0 { ", " } else { "" });
            self.budget.descend(depth, || self.inline(&item, depth + 1))?;
        }
        self.put("]");
        Ok(())
    }

    fn quoted(&mut self, text: &[u8]) {
        self.put("\"");
        for byte in text {
            match byte {
                b'"' | b'\\' => self.put([b'\\', *byte]),
                8 => self.put("\\b"),
                b'\t' => self.put("\\t"),
                b'\n' => self.put("\\n"),
                12 => self.put("\\f"),
                b'\r' => self.put("\\r"),
                ..0x20 | 0x7F => self.put(format!("\\u{byte:04x}")),
                _ => self.out.push(*byte),
            }
        }
        self.put("\"");
    }
}
