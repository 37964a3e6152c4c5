//! `configMapGenerator` and `secretGenerator`. No error quotes a literal or a line of a file, not even its key.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::document::Field;
use crate::error::Error;
use crate::files::{File, Loader, Root};
use crate::node::{Map, Node};
use crate::resource::{HISTORY_ANNOTATION, Resource, turn_into_strings};
use crate::resources::Resources;
use crate::scalar::{Scalar, check_plain_key};

const FIELDS: [&str; 9] = ["name", "namespace", "behavior", "literals", "files", "envs", "env", "options", "type"];

/// Go's `bufio.Scanner` stops at a line this long, and kustomize then drops the rest of the file without a word.
const MAX_ENV_LINE: usize = 64 * 1024 - 1;
const BASE64_LINE: usize = 70;

#[derive(Default)]
struct Data(BTreeMap<String, Vec<u8>>);

pub fn generate(top: &Field, loader: &mut Loader, root: &Root, resources: &mut Resources) -> Result<(), Error> {
    let common = top.get("generatorOptions");
    check_options(&common)?;
    for (list, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
        for entry in top.get(list).items()? {
            entry.allow(if kind == "Secret" { &FIELDS } else { &FIELDS[..FIELDS.len() - 1] })?;
            let data = Data::read(&entry, loader, root)?;
            let resource = resource(&entry, &common, kind, data)?;
            entry.blame(loader.budget.objects.spend(1).and(loader.budget.memory.spend(resource.node.bytes())))?;
            entry.blame(absorb(resources, resource, entry.get("behavior").text()?))?;
        }
    }
    Ok(())
}

impl Data {
    fn read(entry: &Field, loader: &mut Loader, root: &Root) -> Result<Self, Error> {
        let mut data = Self::default();
        let single = Some(entry.get("env")).filter(|env| env.is_given() && env.value != "");
        for env in entry.get("envs").items()?.into_iter().chain(single) {
            data.add_env_file(&env.blame(loader.read(root, env.text()?))?)?;
        }
        for literal in entry.get("literals").items()? {
            let pair = literal.text()?.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or_else(|| literal.error("must be key=value"))?;
            let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            literal.blame(data.add(key, unquoted.unwrap_or(value).into()))?;
        }
        for file in entry.get("files").items()? {
            let (key, path) = match file.text()?.split('=').collect::<Vec<_>>()[..] {
                [path] => (path.rsplit('/').next().unwrap_or(path), path),
                [key, path] if !key.is_empty() && !path.is_empty() => (key, path),
                _ => return Err(file.error("must be a path, or key=path")),
            };
            // `key=value` may be a literal in the wrong list, so the error does not quote the value.
            let is_renamed = file.text()?.contains('=');
            let hide = |cause: String| if is_renamed { cause.replace(path, "the file after =") } else { cause };
            file.blame(loader.read(root, path).map_err(hide).and_then(|read| data.add(key, read.bytes)))?;
        }
        Ok(data)
    }

    /// Unlike a literal, a value keeps its quotes.
    fn add_env_file(&mut self, file: &File) -> Result<(), Error> {
        let bytes = file.bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&file.bytes);
        for (index, line) in bytes.split(|byte| *byte == b'\n').enumerate() {
            let added = match str::from_utf8(line.strip_suffix(b"\r").unwrap_or(line)).map(str::trim_start) {
                _ if line.len() + 3 > MAX_ENV_LINE => Err("kustomize cannot read a line of 64 KiB".to_owned()),
                Err(_) => Err("the line is not UTF-8".to_owned()),
                Ok(line) if line.is_empty() || line.starts_with(['#', '=']) => Ok(()),
                Ok(line) => {
                    let (key, value) = line.split_once('=').unwrap_or((line, ""));
                    self.add(key, value.into())
                }
            };
            added.map_err(|cause| Error { line: Some(index + 1), ..Error::new(&file.path, cause) })?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str, value: Vec<u8>) -> Result<(), String> {
        check_plain_key(key)?;
        self.0.insert(key.to_owned(), value).map_or(Ok(()), |_| Err("the generator already has this key".to_owned()))
    }
}

fn check_options(options: &Field) -> Result<(), Error> {
    options.allow(&["labels", "annotations", "disableNameSuffixHash", "immutable"])?;
    options.get("labels").pairs().and(options.get("annotations").pairs())?;
    options.get("disableNameSuffixHash").flag().and(options.get("immutable").flag()).map(drop)
}

fn resource(entry: &Field, common: &Field, kind: &str, data: Data) -> Result<Resource, Error> {
    let own = entry.get("options");
    check_options(&own)?;
    let flag = |name| Ok::<_, Error>(common.get(name).flag()? | own.get(name).flag()?);
    let mut metadata = Map::new();
    for name in ["name", "namespace"] {
        match entry.get(name).text()? {
            "" if name == "name" => return Err(entry.error("needs a name")),
            "" => {}
            text => drop(metadata.insert(name.to_owned(), Node::string(text))),
        }
    }
    for name in ["labels", "annotations"] {
        let pairs = common.get(name).pairs()?.into_iter().chain(own.get(name).pairs()?);
        let pairs: Map = pairs.map(|(key, text)| (key.to_owned(), Node::Scalar(Scalar::quoted(text)))).collect();
        entry.blame(pairs.keys().try_for_each(|key| check_plain_key(key)).map_err(str::to_owned))?;
        metadata.extend((!pairs.is_empty()).then(|| (name.to_owned(), Node::Map(pairs))));
    }
    let mut object = vec![("apiVersion", Node::string("v1")), ("kind", Node::string(kind))];
    object.push(("metadata", Node::Map(metadata)));
    if flag("immutable")? {
        object.push(("immutable", Node::of_json(true.into())));
    }
    let (mut plain, mut binary) = (Map::new(), Map::new());
    for (key, bytes) in data.0 {
        match String::from_utf8(bytes) {
            Ok(text) if kind == "ConfigMap" => plain.insert(key, Node::string(text)),
            Ok(text) => binary.insert(key, base64(text.as_bytes())),
            Err(error) => binary.insert(key, base64(error.as_bytes())),
        };
    }
    if kind == "Secret" {
        let given = Some(entry.get("type").text()?).filter(|given| !given.is_empty());
        object.extend([("type", Node::string(given.unwrap_or("Opaque"))), ("data", Node::Map(binary))]);
    } else {
        let maps = [("data", plain), ("binaryData", binary)].into_iter().filter(|(_, map)| !map.is_empty());
        object.extend(maps.map(|(name, map)| (name, Node::Map(map))));
    }
    let mut node = Node::Map(object.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
    entry.blame(turn_into_strings(&mut node, "annotations"))?;
    let mut resource = entry.blame(Resource::new(node))?;
    resource.history.needs_hash = !flag("disableNameSuffixHash")?;
    entry.blame(resource.annotate())?;
    Ok(resource)
}

/// kustomize breaks long base64 into lines, and the breaks count in the hash.
fn base64(bytes: &[u8]) -> Node {
    let encoded = STANDARD.encode(bytes);
    if encoded.len() < BASE64_LINE {
        return Node::string(encoded);
    }
    let lines = encoded.as_bytes().chunks(BASE64_LINE).flat_map(|line| line.iter().chain(b"\n"));
    Node::string(lines.copied().map(char::from).collect::<String>())
}

fn absorb(resources: &mut Resources, new: Resource, behavior: &str) -> Result<(), String> {
    let budget = resources.budget;
    match (resources.by_any_id(&new.id)?, behavior) {
        (Some(place), "merge" | "replace") => {
            resources.edit(place, |old| {
                budget.steps.spend(old.node.bytes() / 32)?;
                take_over(old, new, behavior == "merge")
            })?;
            resources.check_unique(place)
        }
        (Some(_), _) => Err(format!("{} exists, so behavior must be merge or replace", new.id)),
        (None, "merge" | "replace") => Err(format!("there is no {} to {behavior}", new.id)),
        (None, _) => resources.add(new),
    }
}

/// The new object gets the old one's name, namespace, labels and annotations, and loses its other fields.
fn take_over(old: &mut Resource, mut new: Resource, merges_data: bool) -> Result<(), String> {
    if old.id.gvk != new.id.gvk {
        return Err("it has changed its kind since it was generated".to_owned());
    }
    if !old.is_annotated() {
        let annotations = new.metadata()?.get_mut("annotations").and_then(Node::as_map_mut);
        annotations.and_then(|map| map.remove(HISTORY_ANNOTATION));
    }
    let metadata = new.metadata()?;
    for name in ["labels", "annotations"] {
        inherit(metadata, name, old.node.at(&["metadata", name]), Node::text)?;
    }
    metadata.insert("name".to_owned(), Node::string(&old.id.name));
    metadata.remove("namespace");
    if !old.id.namespace.is_empty() {
        metadata.insert("namespace".to_owned(), Node::string(&old.id.namespace));
    }
    if let Some(object) = new.node.as_map_mut().filter(|_| merges_data) {
        for name in ["data", "binaryData"] {
            inherit(object, name, old.node.get(name), |value| value.text_at(&[]))?;
        }
    }
    old.history.needs_hash &= new.history.needs_hash;
    old.node = new.node;
    Ok(())
}

/// Puts the old pairs under the new ones in `parent`'s map of that name. All become strings.
fn inherit(parent: &mut Map, name: &str, old: Option<&Node>, text: fn(&Node) -> &str) -> Result<(), String> {
    let new = parent.remove(name);
    let pairs = [old, new.as_ref()].into_iter().flatten().filter_map(Node::as_map).flatten();
    let merged: Map = pairs.map(|(key, value)| (key.clone(), Node::string(text(value)))).collect();
    merged.keys().try_for_each(|key| check_plain_key(key))?;
    parent.extend((!merged.is_empty()).then(|| (name.to_owned(), Node::Map(merged))));
    Ok(())
}
