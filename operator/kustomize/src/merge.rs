//! Strategic merge, with every oddity of kustomize's `merge2` that shows in the result.
//!
//! A HelmChart's patches have a merge of their own in `becket-plan`, which does what a patch means where this one does
//! what kustomize does. Here a patch also tidies what it does not name: it drops empty values and repeated items.

use std::collections::{HashMap, HashSet};
use std::mem;

use crate::merge_keys::Schema;
use crate::node::{Map, Node};
use crate::scalar::Tag;

const DIRECTIVE: &str = "$patch";

/// What the patch says about a value.
#[derive(Clone, Copy)]
enum Patch<'a> {
    Nothing,
    Given(&'a Node),
    /// The value was taken from the patch, and its nulls and directives are yet to be followed.
    Itself,
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Returns whether the object stays. An error starts with the path of the value at fault.
pub fn merge(object: &mut Node, patch: &Node) -> Result<bool, String> {
    // kustomize builds the replacement of a whole object, and then keeps the old one.
    if directive(patch.get(DIRECTIVE))? == Directive::Replace {
        return Ok(true);
    }
    merge_value(object, Patch::Given(patch), Schema::Other)
}

/// Returns whether the value stays.
fn merge_value(value: &mut Node, patch: Patch, schema: Schema) -> Result<bool, String> {
    if let Patch::Given(given) = patch
        && brings_what_depends_on_flow(given)
        && value.is_flow()
    {
        return Err(" has brackets, which change the patch's folded blocks and empty values: use | or null".to_owned());
    }
    match (&mut *value, patch) {
        (_, Patch::Given(given)) if given.is_null() => Ok(false),
        (Node::Scalar(scalar), Patch::Given(Node::Scalar(given))) => {
            if scalar.shared.is_some() && given.tag != Tag::String {
                return Err(" was set as a label or an annotation, so it needs a string: quote the value".to_owned());
            }
            scalar.overwrite(given.clone());
            Ok(true)
        }
        (Node::Scalar(scalar), Patch::Given(given)) if scalar.tag == Tag::Null => take(value, given, schema),
        (Node::Scalar(scalar), Patch::Nothing | Patch::Itself) => {
            scalar.quote_if_ambiguous();
            // The object's own `null` stays, but a key with nothing behind it goes.
            Ok(scalar.tag != Tag::Null || (matches!(patch, Patch::Nothing) && !scalar.text.is_empty()))
        }
        (Node::Map(_), Patch::Given(given @ Node::Map(_))) => match directive(given.get(DIRECTIVE))? {
            Directive::Delete => Ok(false),
            Directive::Replace => take(value, given, schema),
            Directive::Merge => merge_fields(value, patch, schema).map(|()| true),
        },
        (Node::Map(map), Patch::Itself) => match directive(map.remove(DIRECTIVE).as_ref())? {
            Directive::Delete => Ok(false),
            Directive::Replace | Directive::Merge => merge_fields(value, patch, schema).map(|()| true),
        },
        (Node::Map(_), Patch::Nothing) => merge_fields(value, patch, schema).map(|()| true),
        (Node::List(items), Patch::Given(Node::List(_)) | Patch::Nothing | Patch::Itself) => match schema {
            Schema::Merged(keys, schema) => merge_list(items, patch, keys, *schema),
            _ => {
                // Directives and nulls within such a list are not followed, and end up in the object.
                if let Patch::Given(given) = patch {
                    *items = given.items().to_vec();
                }
                Ok(true)
            }
        },
        (_, Patch::Given(_)) => Err(" is of another type in the patch".to_owned()),
    }
}

/// An empty value in a map of the patch only deletes, but one in a list may be copied.
fn brings_what_depends_on_flow(given: &Node) -> bool {
    match given {
        Node::Scalar(_) => false,
        Node::List(_) => given.any(&Node::depends_on_flow),
        Node::Map(map) => map
            .values()
            .any(|value| (value.depends_on_flow() && !value.is_null()) || brings_what_depends_on_flow(value)),
    }
}

fn take(value: &mut Node, given: &Node, schema: Schema) -> Result<bool, String> {
    *value = given.clone();
    merge_value(value, Patch::Itself, schema)
}

fn merge_fields(value: &mut Node, patch: Patch, mut schema: Schema) -> Result<(), String> {
    let given = if let Patch::Given(given) = patch { Some(given) } else { None };
    for source in [Some(&*value), given].into_iter().flatten() {
        if schema == Schema::Other {
            schema = Schema::of(source);
        }
    }
    let Node::Map(map) = value else { return Ok(()) };
    let given = given.and_then(Node::as_map);
    let new: Vec<_> =
        given.into_iter().flatten().filter(|(key, _)| *key != DIRECTIVE && !map.contains_key(*key)).collect();
    let mut result = Ok(());
    let mut merge_field = |key: &str, value: &mut Node, patch| {
        merge_value(value, patch, schema.field(key)).unwrap_or_else(|cause| {
            result = Err(format!("/{key}{cause}"));
            true
        })
    };
    map.retain(|key, value| match given {
        Some(given) => merge_field(key, value, given.get(key).map_or(Patch::Nothing, Patch::Given)),
        None => merge_field(key, value, patch),
    });
    let mut added: Map = new.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    added.retain(|key, value| merge_field(key, value, Patch::Itself));
    map.append(&mut added);
    result
}

fn merge_list(items: &mut Vec<Node>, patch: Patch, keys: &[&str], schema: Schema) -> Result<bool, String> {
    let mut given: Vec<&Node> = if let Patch::Given(list) = patch { list.items().iter().collect() } else { Vec::new() };
    // An item that is nothing but a directive speaks of the whole list, unless another directive comes before it.
    let first = given.iter().position(|item| item.get(DIRECTIVE).is_some());
    if let Some(index) = first.filter(|index| given[*index].as_map().is_some_and(|map| map.len() == 1)) {
        let word = given[index].text_at(&[DIRECTIVE]);
        let whole = directive(given[index].get(DIRECTIVE))?;
        given.retain(|item| item.text_at(&[DIRECTIVE]) != word);
        match whole {
            Directive::Delete => return Ok(false),
            Directive::Replace => {
                *items = given.into_iter().cloned().collect();
                return merge_list(items, Patch::Itself, keys, schema);
            }
            Directive::Merge => {}
        }
    }
    let unpatched = if let Patch::Itself = patch { Patch::Itself } else { Patch::Nothing };
    *items = KeyedList { keys, schema, unpatched }.merge(mem::take(items), &given)?;
    Ok(true)
}

struct KeyedList<'a> {
    keys: &'a [&'a str],
    schema: Schema,
    /// What is said about an item that has no counterpart.
    unpatched: Patch<'a>,
}

/// An item's first key, and its second, such as a port's protocol, which may be left out.
type Key = (String, String);

impl KeyedList<'_> {
    /// The patch's items come first. Where a second key is in use, only its new items do.
    fn merge(&self, items: Vec<Node>, given: &[&Node]) -> Result<Vec<Node>, String> {
        let own_keys = items.iter().map(|item| self.key(item)).collect::<Result<Vec<_>, _>>()?;
        let given_keys = given.iter().map(|item| self.key(item)).collect::<Result<Vec<_>, _>>()?;
        let all_keys = || given_keys.iter().chain(&own_keys);
        let with_second: HashSet<_> = all_keys().filter(|key| !key.1.is_empty()).map(|key| &key.0).collect();
        let without_second: HashSet<_> = all_keys().filter(|key| key.1.is_empty()).map(|key| &key.0).collect();
        let from_patch = if let Patch::Itself = self.unpatched { &own_keys } else { &given_keys };
        if !self.keys.is_empty() && from_patch.iter().collect::<HashSet<_>>().len() < from_patch.len() {
            return Err(" has the same item twice in the patch".to_owned());
        }
        // kustomize loses patches and items where a port is there both with and without a protocol.
        let is_mixed = |key: &Key| with_second.contains(&key.0) && without_second.contains(&key.0);
        if all_keys().any(is_mixed) {
            let (first, second) = (self.keys.first().unwrap_or(&""), self.keys.last().unwrap_or(&""));
            return Err(format!(
                " has one {first} both with and without {second}, and kustomize would drop one: give both the {second}"
            ));
        }

        let patches: HashMap<_, _> = given_keys.iter().zip(given.iter().copied()).collect();
        let mut merged: HashMap<&Key, Option<(usize, Node)>> = HashMap::new();
        for (index, (mut item, key)) in items.into_iter().zip(&own_keys).enumerate() {
            match merged.get_mut(key) {
                // Of a repeated key the last item stays as it is, and the patch is lost with the first.
                Some(Some(earlier)) => *earlier = (index, item),
                Some(None) => {}
                None => {
                    let patch = patches.get(key).map_or(self.unpatched, |given| Patch::Given(given));
                    let can_delete = with_second.is_empty() || !key.1.is_empty();
                    let stays =
                        self.merge_item(&mut item, patch, can_delete).map_err(|cause| format!("/{index}{cause}"))?;
                    merged.insert(key, stays.then_some((index, item)));
                }
            }
        }
        let mut list = Vec::new();
        for (index, (key, given)) in given_keys.iter().zip(given).enumerate() {
            match merged.get_mut(key) {
                Some(item) if with_second.is_empty() => list.extend(item.take().map(|(_, item)| item)),
                Some(_) => {}
                None => {
                    let mut item = (*given).clone();
                    let stays =
                        self.merge_item(&mut item, Patch::Itself, true).map_err(|cause| format!("/{index}{cause}"))?;
                    list.extend(stays.then_some(item));
                    merged.insert(key, None);
                }
            }
        }
        for (index, key) in own_keys.iter().enumerate() {
            // A repeated key has its first place, or its last where a second key is in use.
            let is_due = |(last, _): &mut (usize, Node)| with_second.is_empty() || *last == index;
            list.extend(merged.get_mut(key).and_then(|item| item.take_if(is_due)).map(|(_, item)| item));
        }
        Ok(list)
    }

    fn merge_item(&self, item: &mut Node, patch: Patch, can_delete: bool) -> Result<bool, String> {
        let said = match patch {
            _ if self.keys.is_empty() => return Ok(true),
            Patch::Given(given) => directive(given.get(DIRECTIVE))?,
            Patch::Itself => directive(item.get(DIRECTIVE))?,
            Patch::Nothing => Directive::Merge,
        };
        match (said, patch) {
            // An item that lacks the second key cannot be deleted while others have one.
            (Directive::Delete, _) if !can_delete => {
                item.as_map_mut().and_then(|map| map.remove(DIRECTIVE));
                Ok(true)
            }
            // `appendListNode` puts the old item back in place of the new one.
            (Directive::Replace, Patch::Given(_)) => Ok(true),
            _ => merge_value(item, patch, self.schema),
        }
    }

    fn key(&self, item: &Node) -> Result<Key, String> {
        let Some(name) = self.keys.first() else {
            let text = Some(item.text()).filter(|text| !text.is_empty() && !item.is_null());
            return text
                .map(|text| (text.to_owned(), String::new()))
                .ok_or_else(|| " may hold only strings".to_owned());
        };
        let second = self.keys.get(1).filter(|name| item.get(name).is_some());
        match [name].into_iter().chain(second).find(|name| item.text_at(&[name]).is_empty()) {
            Some(name) => Err(format!(" has an item with no {name}, by which this list is merged")),
            None => Ok((item.text_at(&[name]).to_owned(), second.map_or("", |name| item.text_at(&[name])).to_owned())),
        }
    }
}

fn directive(given: Option<&Node>) -> Result<Directive, String> {
    match given.map_or("merge", Node::text) {
        "merge" => Ok(Directive::Merge),
        "replace" => Ok(Directive::Replace),
        "delete" => Ok(Directive::Delete),
        _ => Err(format!("/{DIRECTIVE} must be merge, replace or delete")),
    }
}
