//! SOPS's form of a file of `NAME=VALUE` lines, in which the `sops` block is flattened into more such lines.

use serde_json::{Map, Value};

use crate::node::Node;

/// `None` if the text is not such a file.
pub(crate) fn read(text: &str) -> Option<Node> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut entries, mut block) = (Vec::new(), Map::new());
    for line in lines {
        let (name, value) = line.split_once('=')?;
        let value = value.replace("\\n", "\n");
        match name.strip_prefix("sops_") {
            Some(field) => add_to_block(&mut block, field, value)?,
            None => entries.push((name.to_owned(), Node::Scalar(value.into()))),
        }
    }
    block
        .contains_key("mac")
        .then(|| Node::Map(entries.into_iter().chain([("sops".into(), Node::Scalar(block.into()))]).collect()))
}

/// A field is plain, as `mac`, or in a list of keys, as `age__list_0__map_enc`.
fn add_to_block(block: &mut Map<String, Value>, field: &str, value: String) -> Option<()> {
    let Some((list, rest)) = field.split_once("__list_") else {
        block.insert(field.into(), if value == "true" { true.into() } else { value.into() });
        return Some(());
    };
    let (index, name) = rest.split_once("__map_")?;
    let (index, items) =
        (usize::from(index.parse::<u8>().ok()?), block.entry(list).or_insert(Value::Array(Vec::new())).as_array_mut()?);
    items.resize(items.len().max(index + 1), Map::new().into());
    items.get_mut(index)?.as_object_mut()?.insert(name.into(), value.into());
    Some(())
}
