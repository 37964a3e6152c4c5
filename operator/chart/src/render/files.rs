//! `.Files`

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use becket_gotemplate::{Args, Element, Engine, Error, Function, List, Map, Param, Result, Str, Type, Value, types};

use crate::file::{File, base_name};
use crate::glob::Glob;

static FILES: Type = Type {
    name: "engine.files",
    element: Element::Bytes,
    methods: &[
        Function::new("Get", &[Param::Str], |_, args| Ok(content(args).unwrap_or_default().into())),
        Function::new("GetBytes", &[Param::Str], |_, args| Ok(Value::Bytes(content(args).unwrap_or_default()))),
        Function::new("Lines", &[Param::Str], lines),
        Function::new("Glob", &[Param::Str], glob),
        Function::new("AsConfig", &[], |engine, args| by_base_name(engine, args, Str::clone)),
        Function::new("AsSecrets", &[], |engine, args| {
            by_base_name(engine, args, |data| BASE64_STANDARD.encode(data).into())
        }),
    ],
};

pub(super) fn value(files: &[File]) -> Value {
    let entries = files.iter().map(|file| (file.path.as_str(), Value::Bytes(Str::shared(&file.data))));
    Map::from_iter(entries).with_type(&FILES).into()
}

fn content(args: Args<'_>) -> Option<Str> {
    if let Value::Bytes(data) = args.receiver().as_map()?.get(args.str(0))? { Some(data) } else { None }
}

fn entries(args: Args<'_>) -> Vec<(Str, Value)> {
    args.receiver().as_map().map(Map::entries).unwrap_or_default()
}

fn lines(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let Some(data) = content(args) else { return Ok(List::typed(&types::STRINGS, Vec::new()).into()) };
    if data.is_empty() {
        return Err(Error::new("the file is empty"));
    }
    engine.budget().scan(data.len())?;
    engine.budget().reserve_items(memchr::memchr_iter(b'\n', &data).count())?;
    let lines = data.strip_suffix(b"\n").unwrap_or(&data).split(|byte| *byte == b'\n');
    Ok(List::typed(&types::STRINGS, lines.map(Value::from).collect()).into())
}

/// In Helm an invalid pattern matches every file.
fn glob(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let pattern = args.str(0);
    engine.budget().reserve_items(pattern.len() * 4)?;
    let (glob, matching) = (Glob::for_files(&pattern.lossy()), Map::typed(&FILES));
    for (name, data) in entries(args) {
        engine.budget().step(1 + pattern.len() * name.len() / 16)?;
        if glob.as_ref().is_none_or(|glob| glob.matches(&name.lossy())) {
            matching.insert(name, data);
        }
    }
    Ok(matching.into())
}

fn by_base_name(engine: &Engine, args: Args<'_>, encode: fn(&Str) -> Str) -> Result<Value> {
    let named = Map::new();
    for (path, data) in entries(args) {
        if let Value::Bytes(data) = data {
            engine.budget().reserve(data.len() * 2)?;
            named.insert(base_name(&path.lossy()), encode(&data));
        }
    }
    Ok(becket_yaml::write_value(&named.into(), engine.budget())?.into())
}
