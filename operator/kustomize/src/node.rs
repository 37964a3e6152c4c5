//! The tree of an object while it is being built.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::scalar::{Scalar, Shared, Tag};

pub type Map = BTreeMap<String, Node>;

/// About the memory that a key with its value takes, beyond their text.
pub const NODE_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Map),
}

impl Node {
    pub fn string(text: impl Into<String>) -> Self {
        Self::Scalar(Scalar::string(text))
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.as_map()?.get(name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.as_map_mut()?.get_mut(name)
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, name| node.get(name))
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// A scalar's text as it is written, so `null` for some nulls. A map or a list has none.
    pub fn text(&self) -> &str {
        if let Self::Scalar(scalar) = self { &scalar.text } else { "" }
    }

    /// The text at a path, which is empty for what is missing or null.
    pub fn text_at(&self, path: &[&str]) -> &str {
        self.at(path).filter(|node| !node.is_null()).map_or("", Self::text)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Scalar { tag: Tag::Null, .. }))
    }

    /// Whether it is null, `{}` or `[]`.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(_) => self.is_null(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
        }
    }

    pub fn scalar_mut(&mut self) -> Result<&mut Scalar, String> {
        if let Self::Scalar(scalar) = self { Ok(scalar) } else { Err("expected a single value".to_owned()) }
    }

    /// Sets a field of a map. One that exists keeps its style.
    pub fn set(&mut self, name: &str, mut value: Scalar) -> Result<(), String> {
        let map = self.as_map_mut().ok_or("expected a map")?;
        if let Some(Self::Scalar(existing)) = map.get_mut(name) {
            existing.overwrite(value);
        } else {
            value.quote_if_ambiguous();
            map.insert(name.to_owned(), Self::Scalar(value));
        }
        Ok(())
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.as_map().into_iter().flat_map(Map::values))
    }

    /// Whether it or anything within it passes the test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    /// Whether it may have been written with brackets. Only the scalars in it can tell.
    pub fn is_flow(&self) -> bool {
        fn reaches(node: &Node, depth: usize) -> bool {
            match node {
                Node::Scalar(scalar) => usize::from(scalar.flow_depth) >= depth,
                _ => node.children().any(|child| reaches(child, depth + 1)),
            }
        }
        let is_unknown = !self.is_empty() && !self.any(&|node| matches!(node, Self::Scalar(_)));
        is_unknown || self.children().any(|child| reaches(child, 1))
    }

    /// Whether it is a value that go-yaml writes in one way within brackets and in another outside them.
    pub fn depends_on_flow(&self) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar.is_refolded() || (self.is_null() && scalar.text.is_empty()))
    }

    pub fn depth(&self) -> usize {
        self.children().map(|child| child.depth() + 1).max().unwrap_or(0)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        let keys: usize = self.as_map().into_iter().flat_map(Map::keys).map(String::len).sum();
        NODE_BYTES + self.text().len() + keys + self.children().map(Self::bytes).sum::<usize>()
    }

    pub fn for_each_scalar(&mut self, visit: &mut impl FnMut(&mut Scalar)) {
        match self {
            Self::Scalar(scalar) => visit(scalar),
            Self::List(items) => items.iter_mut().for_each(|item| item.for_each_scalar(visit)),
            Self::Map(map) => map.values_mut().for_each(|value| value.for_each_scalar(visit)),
        }
    }

    /// Carries each change of a [`Shared`] value to its other places. Returns about the bytes that it went through.
    pub fn spread_changes(&mut self) -> usize {
        let (mut changed, mut bytes) = (HashMap::new(), 0);
        self.for_each_scalar(&mut |scalar| {
            bytes += NODE_BYTES;
            if let Some(shared @ Shared { is_changed: true, .. }) = &mut scalar.shared {
                shared.is_changed = false;
                changed.insert(shared.number, scalar.clone());
            }
        });
        if !changed.is_empty() {
            self.for_each_scalar(&mut |scalar| {
                if let Some(latest) = scalar.shared.and_then(|shared| changed.get(&shared.number)) {
                    bytes += latest.text.len();
                    scalar.clone_from(latest);
                }
            });
        }
        bytes
    }

    pub fn of_json(value: Value) -> Self {
        match value {
            Value::Null | Value::Bool(_) => Self::Scalar(Scalar::plain(value.to_string())),
            Value::Number(number) => Self::Scalar(Scalar::of_json_number(&number)),
            Value::String(text) => Self::Scalar(Scalar::of_json_string(text)),
            Value::Array(items) => Self::List(items.into_iter().map(Self::of_json).collect()),
            Value::Object(map) => Self::Map(map.into_iter().map(|(key, value)| (key, Self::of_json(value))).collect()),
        }
    }

    /// An error starts with the path of the value at fault.
    pub fn to_json(&self) -> Result<Value, String> {
        match self {
            Self::Scalar(scalar) => scalar.to_json().map_err(|cause| format!(" {cause}")),
            Self::List(items) => {
                let item = |(index, item): (_, &Self)| item.to_json().map_err(|cause| format!("/{index}{cause}"));
                items.iter().enumerate().map(item).collect()
            }
            Self::Map(map) => map
                .iter()
                .map(|(key, value)| match value.to_json() {
                    Ok(_) if key == "<<" => Err("/<< is a key that kustomize drops".to_owned()),
                    Ok(value) => Ok((key.clone(), value)),
                    Err(cause) => Err(format!("/{key}{cause}")),
                })
                .collect(),
        }
    }
}
