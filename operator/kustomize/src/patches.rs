//! `patches`, and its older spellings `patchesStrategicMerge` and `patchesJson6902`.

use becket_yaml::{Reader, decode_text};
use serde_json::Value;

use crate::budget::Budget;
use crate::document::Field;
use crate::error::Error;
use crate::files::{File, Loader, Root};
use crate::id::Id;
use crate::merge::merge;
use crate::node::{NODE_BYTES, Node};
use crate::parse;
use crate::references::is_inline;
use crate::resource::{Resource, check_annotations, turn_into_strings};
use crate::resources::{Place, Resources};
use crate::scalar::Scalar;
use crate::selector::Selector;

#[derive(Clone, Copy, Default)]
struct Options {
    allows_name_change: bool,
    allows_kind_change: bool,
}

/// A patch's text, from a file or from the kustomization itself.
struct Text<'a> {
    file: File,
    /// Where it stands in the kustomization, if it does.
    inline: Option<Field<'a>>,
}

pub fn apply_patches(list: &Field, loader: &mut Loader, root: &Root, resources: &mut Resources) -> Result<(), Error> {
    for entry in list.items()? {
        let text = Text::of_entry(&entry, entry.get("patch").text()?.trim(), loader, root)?;
        let given = entry.get("options");
        given.allow(&["allowNameChange", "allowKindChange"])?;
        let options = Options {
            allows_name_change: given.get("allowNameChange").flag()?,
            allows_kind_change: given.get("allowKindChange").flag()?,
        };
        let target = entry.get("target");
        let selector = Selector::read(&target, loader.budget)?;
        if let Some(operations) = text.operations(loader.budget)? {
            if !target.is_given() {
                return Err(entry.error("a JSON patch needs a target"));
            }
            for place in entry.blame(selector.targets(resources))? {
                entry.blame(resources.edit(place, Resource::remember_id))?;
                entry.blame(apply_json(resources, place, &operations))?;
            }
            continue;
        }
        let mut patches = text.objects(loader.budget)?;
        if target.is_given() && patches.len() > 1 {
            return Err(entry.error("with a target, there may be only one strategic merge patch"));
        }
        for patch in &mut patches {
            let places = if target.is_given() { selector.targets(resources) } else { named_by(patch, resources) };
            entry
                .blame(places.and_then(|places| apply_merge(resources, &places, patch, target.is_given(), options)))?;
        }
    }
    Ok(())
}

pub fn apply_strategic(list: &Field, loader: &mut Loader, root: &Root, resources: &mut Resources) -> Result<(), Error> {
    let (entries, mut count) = (list.items()?, 0);
    for entry in &entries {
        let text = match entry.text()? {
            text if is_inline(text) => Text::inline(entry.clone(), text),
            path => Text { file: entry.blame(loader.read(root, path))?, inline: None },
        };
        for mut patch in text.objects(loader.budget)? {
            let places = entry.blame(named_by(&patch, resources))?;
            entry.blame(apply_merge(resources, &places, &mut patch, true, Options::default()))?;
            count += 1;
        }
    }
    if count == 0 && !entries.is_empty() { Err(list.error("every patch is empty")) } else { Ok(()) }
}

pub fn apply_json6902(list: &Field, loader: &mut Loader, root: &Root, resources: &mut Resources) -> Result<(), Error> {
    for entry in list.items()? {
        let text = Text::of_entry(&entry, entry.get("patch").text()?, loader, root)?;
        let selector = Selector::read(&entry.get("target"), loader.budget)?;
        if entry.get("target").get("name").text()?.is_empty() {
            return Err(entry.error("the target needs a name"));
        }
        let operations = text.operations(loader.budget)?.ok_or_else(|| entry.error("expected a list of operations"))?;
        for place in entry.blame(selector.targets(resources))? {
            entry.blame(apply_json(resources, place, &operations))?;
        }
    }
    Ok(())
}

impl<'a> Text<'a> {
    fn of_entry(entry: &Field<'a>, inline: &str, loader: &mut Loader, root: &Root) -> Result<Self, Error> {
        entry.allow(&["path", "patch", "target", "options"])?;
        match (entry.get("path").text()?, inline) {
            ("", "") => Err(entry.error("needs a path or a patch")),
            ("", text) => Ok(Self::inline(entry.get("patch"), text)),
            (path, "") => Ok(Self { file: entry.get("path").blame(loader.read(root, path))?, inline: None }),
            _ => Err(entry.error("takes a path or a patch, not both")),
        }
    }

    fn inline(field: Field<'a>, text: &str) -> Self {
        Self { file: File { path: "".into(), bytes: text.into() }, inline: Some(field) }
    }

    fn locate(&self, error: Error) -> Error {
        match (&self.inline, error.line) {
            (Some(field), Some(line)) => field.error(format!("line {line} of the patch: {}", error.cause)),
            (Some(field), None) => field.error(error.cause),
            (None, _) => error,
        }
    }

    fn objects(&self, budget: &Budget) -> Result<Vec<Node>, Error> {
        let objects = parse::objects(&self.file, budget).map_err(|error| self.locate(error))?;
        Ok(objects.into_iter().map(|(_, object)| object).collect())
    }

    /// `None` unless the text is a list with something in it. Its values are typed by YAML 1.1, so `yes` is true.
    fn operations(&self, budget: &Budget) -> Result<Option<Vec<Value>>, Error> {
        let refuse = |cause: String| self.locate(Error::new(&self.file.path, cause));
        let located = |error| self.locate(Error::of_yaml(&self.file.path, &error));
        let text = decode_text(&self.file.bytes).map_err(located)?;
        let mut reader = Reader::new(&text).map_err(located)?;
        let first = reader.next_document().map_err(located)?;
        budget.memory.spend(reader.bytes_read()).map_err(refuse)?;
        match first {
            Some(Value::Array(operations)) if operations.is_empty() => Ok(None),
            Some(Value::Array(_)) if text.starts_with('[') => serde_json::from_str(&text).map_err(|_| {
                refuse("kustomize reads a patch that starts with [ as JSON, and this is not JSON".to_owned())
            }),
            Some(Value::Array(operations)) => Ok(Some(operations)),
            _ => Ok(None),
        }
    }
}

fn named_by(patch: &Node, resources: &Resources) -> Result<Vec<Place>, String> {
    let id = Id::of(patch);
    let missing = || format!("no object is {id} of {:?}, which the patch names", patch.text_at(&["apiVersion"]));
    Ok(vec![resources.by_any_id(&id)?.ok_or_else(missing)?])
}

/// `is_copied`: kustomize works on a copy of the patch, whose labels and annotations have become strings, null as well.
fn apply_merge(
    resources: &mut Resources,
    places: &[Place],
    patch: &mut Node,
    is_copied: bool,
    options: Options,
) -> Result<(), String> {
    let renames = options.allows_name_change || options.allows_kind_change;
    check_annotations(patch)?;
    if is_copied {
        turn_into_strings(patch, "labels")?;
    }
    if is_copied || renames {
        turn_into_strings(patch, "annotations")?;
    }
    // Which object it is stays as it was, unless an option says otherwise.
    let mut kept = vec![(false, "apiVersion"), (true, "namespace")];
    kept.extend([(true, "name")].into_iter().filter(|_| !options.allows_name_change));
    kept.extend([(false, "kind")].into_iter().filter(|_| !options.allows_kind_change));
    let budget = resources.budget;
    for &place in places {
        let stays = resources.edit(place, |resource| {
            budget.memory.spend(patch.bytes())?;
            budget.steps.spend(resource.node.bytes() / NODE_BYTES * 4)?;
            if renames {
                resource.remember_id()?;
            }
            if resource.id.gvk.version.is_empty() {
                return Err("it needs an apiVersion to be patched".to_owned());
            }
            // The object's apiVersion decides which lists are merged, whatever the patch says.
            patch.set("apiVersion", Scalar::untagged(resource.node.text_at(&["apiVersion"])))?;
            merge_keeping(&mut resource.node, patch, &kept)
        })?;
        if !stays {
            resources.delete(place);
        }
    }
    places.iter().filter(|_| is_copied).try_for_each(|place| resources.check_unique(*place))
}

/// `kept` names the fields to put back, each with whether it is in `metadata`.
fn merge_keeping(object: &mut Node, patch: &Node, kept: &[(bool, &str)]) -> Result<bool, String> {
    let text = |&(in_metadata, name): &(bool, &str)| {
        if in_metadata { object.text_at(&["metadata", name]) } else { object.text_at(&[name]) }.to_owned()
    };
    let texts: Vec<_> = kept.iter().map(text).collect();
    if !merge(object, patch).map_err(|cause| cause.trim_start().to_owned())? {
        return Ok(false);
    }
    for (&(in_metadata, name), text) in kept.iter().zip(texts) {
        let parent =
            if in_metadata { object.get_mut("metadata").ok_or("it is left without metadata")? } else { &mut *object };
        if text.is_empty() {
            parent.as_map_mut().and_then(|map| map.remove(name));
        } else {
            parent.set(name, Scalar::untagged(text))?;
        }
    }
    Ok(true)
}

fn apply_json(resources: &mut Resources, place: Place, operations: &[Value]) -> Result<(), String> {
    let budget = resources.budget;
    resources.edit(place, |resource| {
        let (was_annotated, bytes) = (resource.is_annotated(), resource.node.bytes());
        budget.steps.spend(steps_to_apply(operations, bytes))?;
        for operation in operations {
            if operation["path"] == "" {
                return Err("an operation on the whole object is not supported".to_owned());
            }
            if was_annotated && ["", "/metadata", "/metadata/annotations"].iter().any(|from| operation["from"] == *from)
            {
                return Err("an operation from all annotations would also take kustomize's own".to_owned());
            }
        }
        let mut value = resource.node.to_json()?;
        becket_plan::patch::apply_operations(&mut value, operations)?;
        resource.node = Node::of_json(value);
        resource.has_shared_values = false;
        budget.memory.spend(resource.node.bytes().saturating_sub(bytes))?;
        turn_into_strings(&mut resource.node, "annotations")?;
        if was_annotated { resource.annotate() } else { Ok(()) }
    })
}

/// An operation may shift a whole list, and each `copy` may double the object, up to the limit on one patch.
fn steps_to_apply(operations: &[Value], object_bytes: usize) -> usize {
    let own_bytes: usize = operations.iter().map(|operation| operation.to_string().len()).sum();
    let copies = operations.iter().filter(|operation| operation["op"] == "copy").count();
    let grown = (0..copies).fold(object_bytes + own_bytes, |bytes, _| bytes.max((2 * bytes).min(32 << 20)));
    grown / NODE_BYTES * (8 + operations.len() / 8) + own_bytes
}
