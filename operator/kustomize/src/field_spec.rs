//! Field specs, which say where in which kinds a transformer does its work.

use std::mem;
use std::sync::Arc;

use crate::budget::Budget;
use crate::document::Field;
use crate::error::Error;
use crate::id::Gvk;
use crate::node::{Map, NODE_BYTES, Node};
use crate::resource::Resource;
use crate::scalar::Scalar;

/// How many steps a path may have. It bounds how deep a transformer can make an object.
pub const MAX_STEPS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct FieldSpec {
    pub gvk: Arc<Gvk>,
    /// A list on the way stands for each of its items.
    steps: Arc<[String]>,
    create: bool,
}

/// What a transformer wants at the end of a path that is missing, if the field spec lets it be created.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Nothing,
    Scalar,
    Map,
}

impl FieldSpec {
    pub fn new(gvk: Gvk, path: &str, create: bool) -> Self {
        Self { gvk: gvk.into(), steps: split(path, '/').into(), create }
    }

    pub fn read_all(list: &Field) -> Result<Vec<Self>, Error> {
        let read = |field: Field| {
            field.allow(&["group", "version", "kind", "path", "create"])?;
            let spec = Self::new(Gvk::read(&field)?, field.get("path").text()?, field.get("create").flag()?);
            let is_name = |step: &String| {
                let name = step.trim_end_matches("[]");
                !matches!(name, "" | "-" | "*")
                    && name.trim() == name
                    && !name.starts_with('[')
                    && name.parse::<i64>().is_err()
            };
            if spec.steps.len() > MAX_STEPS || !spec.steps.iter().all(is_name) {
                return Err(field.get("path").error(format!("must be 1 to {MAX_STEPS} field names, joined by /")));
            }
            Ok(spec)
        };
        list.items()?.into_iter().map(read).collect()
    }

    pub fn is(&self, path: &[&str]) -> bool {
        *self.steps == *path
    }

    pub fn ends_with(&self, parent: &str, name: &str) -> bool {
        matches!(&*self.steps, [.., before, last] if before.ends_with(parent) && last == name)
    }

    /// Calls `visit` on each value that the path leads to, if the object is of the field spec's kind.
    pub fn apply(
        &self,
        resource: &mut Resource,
        missing: Missing,
        budget: &Budget,
        visit: &mut dyn FnMut(&mut Node) -> Result<(), String>,
    ) -> Result<(), String> {
        budget.steps.spend(1)?;
        if self.gvk.allows(&resource.id.gvk) { self.follow(&mut resource.node, missing, budget, visit) } else { Ok(()) }
    }

    /// As `apply`, whatever the kind.
    pub fn follow(
        &self,
        object: &mut Node,
        missing: Missing,
        budget: &Budget,
        visit: &mut dyn FnMut(&mut Node) -> Result<(), String>,
    ) -> Result<(), String> {
        let missing = if self.create { missing } else { Missing::Nothing };
        descend(object, &self.steps, missing, budget, visit)
            .map_err(|cause| format!("{}: {cause}", self.steps.join("/")))
    }
}

fn descend(
    node: &mut Node,
    steps: &[String],
    missing: Missing,
    budget: &Budget,
    visit: &mut dyn FnMut(&mut Node) -> Result<(), String>,
) -> Result<(), String> {
    budget.steps.spend(1)?;
    let [step, rest @ ..] = steps else { return visit(node) };
    let map = match node {
        Node::Map(map) => map,
        Node::List(items) => return items.iter_mut().try_for_each(|item| descend(item, steps, missing, budget, visit)),
        null if null.is_null() => return Ok(()),
        Node::Scalar(_) => return Err(format!("expected a map that could hold {step}")),
    };
    let list_name = step.strip_suffix("[]");
    let name = list_name.unwrap_or(step);
    let empty = match missing {
        // kustomize never creates a list, but it does turn a null into one.
        _ if list_name.is_some() => Some(Node::List(Vec::new())),
        Missing::Nothing => None,
        Missing::Scalar if rest.is_empty() => Some(Node::Scalar(Scalar::default())),
        Missing::Scalar | Missing::Map => Some(Node::Map(Map::new())),
    };
    match (map.get_mut(name), empty) {
        (Some(null), Some(empty)) if null.is_null() && !matches!(empty, Node::Scalar(_)) => *null = empty,
        (None, Some(empty)) if list_name.is_none() => {
            budget.memory.spend(NODE_BYTES + name.len())?;
            map.insert(name.to_owned(), empty);
        }
        _ => {}
    }
    map.get_mut(name).map_or(Ok(()), |child| descend(child, rest, missing, budget, visit))
}

/// Adds the field specs that are new. As in kustomize, one is not new if it allows the kind of one with the same path.
pub fn extend(specs: &mut Vec<FieldSpec>, more: &[FieldSpec], budget: &Budget) -> Result<(), String> {
    for new in more {
        budget.steps.spend(1 + specs.len() / 8)?;
        match specs.iter().find(|old| new.gvk.allows(&old.gvk) && old.steps == new.steps) {
            Some(old) if old.create != new.create => {
                return Err(format!("two field specs for {} disagree on create", new.steps.join("/")));
            }
            Some(_) => {}
            None => specs.push(new.clone()),
        }
    }
    Ok(())
}

/// Cuts a path at each separator that has no backslash before it. One at the very start is ignored.
pub fn split(path: &str, separator: char) -> Vec<String> {
    let (mut steps, mut step) = (Vec::new(), String::new());
    for character in path.strip_prefix(separator).unwrap_or(path).chars() {
        if character != separator {
            step.push(character);
        } else if step.ends_with('\\') {
            step.pop();
            step.push(separator);
        } else {
            steps.push(mem::take(&mut step));
        }
    }
    steps.push(step);
    steps
}
