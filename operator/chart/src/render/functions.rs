//! The functions that Helm adds to Sprig's.

use becket_gotemplate::Param::{Any, Str};
use becket_gotemplate::{Args, Engine, Error, Function, List, Map, Result, Value, json, types};
use becket_yaml::Reader;

use super::host::Host;
use super::toml;

/// A request to a cluster takes far longer than a step. This allows a render about 5,000.
const LOOKUP_STEPS: usize = 32_000;

/// Where Helm's `toYaml` and `toJson` give an empty string for what they cannot write, these fail.
pub(super) static HELM: &[Function] = &[
    Function::new("include", &[Str, Any], |engine, args| Ok(engine.include(args.str(0), args.get(1))?.into())),
    Function::new("tpl", &[Str, Any], |engine, args| {
        Ok(cut_no_value(engine.evaluate(args.str(0), args.get(1))?).into())
    }),
    Function::new("required", &[Str, Any], required),
    Function::new("lookup", &[Str, Str, Str, Str], lookup),
    Function::new("toYaml", &[Any], to_yaml),
    Function::new("mustToYaml", &[Any], to_yaml),
    Function::new("toYamlPretty", &[Any], |engine, args| {
        Ok(becket_yaml::write_pretty(args.get(0), engine.budget())?.into())
    }),
    Function::new("fromYaml", &[Str], |engine, args| decode(engine, args, Format::Yaml, Wanted::Map)),
    Function::new("fromYamlArray", &[Str], |engine, args| decode(engine, args, Format::Yaml, Wanted::List)),
    Function::new("toJson", &[Any], to_json),
    Function::new("mustToJson", &[Any], to_json),
    Function::new("fromJson", &[Str], |engine, args| decode(engine, args, Format::Json, Wanted::Map)),
    Function::new("fromJsonArray", &[Str], |engine, args| decode(engine, args, Format::Json, Wanted::List)),
    Function::new("toToml", &[Any], to_toml),
    Function::new("mustToToml", &[Any], |engine, args| Ok(toml::write(args.get(0), engine.budget())?.into())),
    Function::new("fromToml", &[Str], |engine, args| decode(engine, args, Format::Toml, Wanted::Map)),
];

/// Helm cuts what Go prints for a missing value from the finished text, even where the author typed it.
pub(super) fn cut_no_value(mut text: Vec<u8>) -> Vec<u8> {
    const NO_VALUE: &[u8] = becket_gotemplate::format::NO_VALUE.as_bytes();
    let Some(mut kept) = memchr::memmem::find(&text, NO_VALUE) else { return text };
    let mut next = kept + NO_VALUE.len();
    while let Some(rest) = text.get(next..) {
        let length = memchr::memmem::find(rest, NO_VALUE).unwrap_or(rest.len());
        text.copy_within(next..next + length, kept);
        kept += length;
        next += length + NO_VALUE.len();
    }
    text.truncate(kept);
    text
}

fn required(_: &Engine, args: Args<'_>) -> Result<Value> {
    let value = args.get(1);
    let is_missing = value.is_nil() || value.as_str().is_some_and(|text| text.is_empty());
    if is_missing { Err(Error::raised(args.str(0).lossy())) } else { Ok(value.clone()) }
}

fn lookup(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let Some(lookup) = engine.host::<Host>().and_then(|host| host.lookup.as_ref()) else {
        return Ok(Map::new().into());
    };
    engine.budget().step(LOOKUP_STEPS)?;
    let [api_version, kind, namespace, name] = [0, 1, 2, 3].map(|index| args.str(index).lossy());
    let found = lookup(&api_version, &kind, &namespace, &name).map_err(Error::new)?;
    let found = if found.is_null() { Map::new().into() } else { unstructured(&found) };
    engine.budget().reserve(0).map(|()| found)
}

/// An object as Kubernetes' Go client decodes it: whole numbers are `int64`.
fn unstructured(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().unwrap_or_default().into(), Value::Int64),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(unstructured).collect::<List>().into(),
        Json::Object(map) => map.iter().map(|(key, value)| (key.as_str(), unstructured(value))).collect::<Map>().into(),
    }
}

fn to_yaml(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(becket_yaml::write_value(args.get(0), engine.budget())?.into())
}

fn to_json(engine: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(json::write(args.get(0), json::Style::Compact, engine.budget())?.into())
}

/// The message of a failure is the result.
fn to_toml(engine: &Engine, args: Args<'_>) -> Result<Value> {
    match toml::write(args.get(0), engine.budget()) {
        Err(error) if !error.is_limit() && !args.get(0).is_nil() => Ok(error.message().into()),
        outcome => Ok(outcome?.into()),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    Toml,
}

#[derive(Clone, Copy)]
enum Wanted {
    Map,
    List,
}

/// Bad input is no failure: the result holds the message, in Go's words, as charts look for it and print it.
fn decode(engine: &Engine, args: Args<'_>, format: Format, wanted: Wanted) -> Result<Value> {
    let (text, budget) = (args.str(0), engine.budget());
    budget.step(text.len() / 4)?;
    let mut overflow = None;
    // The parsers recurse, and a template may call them from the bottom of its own recursion.
    let read = stacker::maybe_grow(1 << 20, 2 << 20, || match format {
        Format::Yaml => read_yaml(text, engine),
        Format::Json => json::read_partly(text, budget).map(|(value, error)| {
            overflow = error;
            value
        }),
        Format::Toml => toml::read(text, budget),
    });
    budget.reserve(0)?;
    let message = match (read, wanted) {
        (Err(error), _) if error.is_limit() => return Err(error),
        (Err(error), _) => error.message().to_owned(),
        (Ok(Value::Map(map)), Wanted::Map) => {
            if let Some(error) = overflow {
                map.insert("Error", error.message());
            }
            return Ok(map.into());
        }
        (Ok(list @ Value::List(_)), Wanted::List) => match overflow {
            Some(error) => error.message().to_owned(),
            None => return Ok(list),
        },
        (Ok(Value::Nil), Wanted::Map) if format == Format::Json => return Ok(Map::nil(&types::MAP).into()),
        (Ok(Value::Nil), Wanted::List) if format == Format::Json => return Ok(List::nil(&types::LIST).into()),
        (Ok(Value::Nil), Wanted::Map) => return Ok(Map::new().into()),
        (Ok(Value::Nil), Wanted::List) => return Ok(List::new(Vec::new()).into()),
        (Ok(other), _) => wrong_type(&other, format, wanted),
    };
    Ok(match wanted {
        Wanted::Map => Map::from_iter([("Error", message.into())]).into(),
        Wanted::List => List::new(vec![message.into()]).into(),
    })
}

fn read_yaml(text: &[u8], engine: &Engine) -> Result<Value> {
    let mut nodes = 0;
    let read = becket_yaml::decode_text(text).and_then(|text| {
        let mut reader = Reader::new(&text)?;
        let document = reader.next_document();
        nodes = reader.nodes_read();
        document
    });
    // Aliases make more work than the text's length shows.
    engine.budget().step(nodes)?;
    read.map(Option::unwrap_or_default).map_err(|error| match error.is_limit() {
        true => Error::limit(error.to_string()),
        false => Error::new(format!(
            "error converting YAML to JSON: {}",
            becket_yaml::in_go_words(&error, &String::from_utf8_lossy(text))
        )),
    })
}

fn wrong_type(found: &Value, format: Format, wanted: Wanted) -> String {
    let prefix = if format == Format::Yaml { "error unmarshaling JSON: while decoding JSON: " } else { "" };
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind_name(),
    };
    let wanted = match wanted {
        Wanted::Map => types::MAP.name,
        Wanted::List => types::LIST.name,
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}
