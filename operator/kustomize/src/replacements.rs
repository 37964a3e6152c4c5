//! `replacements`, which copy a field of one object into others.

use becket_yaml::MAX_DEPTH;

use crate::budget::Budget;
use crate::document::{Document, Field};
use crate::error::Error;
use crate::field_path::FieldPath;
use crate::files::{Loader, Root};
use crate::id::{Gvk, Id, or_default};
use crate::node::Node;
use crate::resource::HISTORY_ANNOTATION;
use crate::resources::{Place, Resources};
use crate::scalar::Scalar;
use crate::selector::Selector;

const DEFAULT_PATH: &str = "metadata.name";

struct Options<'a> {
    delimiter: &'a str,
    index: i64,
    create: bool,
}

struct Source {
    value: Node,
    /// Where the value is, unless it is a part of a field or given in place.
    origin: Option<(Place, FieldPath)>,
}

pub fn apply(list: &Field, loader: &mut Loader, root: &Root, resources: &mut Resources) -> Result<(), Error> {
    for entry in list.items()? {
        let path = entry.get("path");
        if !path.is_given() {
            apply_one(&entry, resources)?;
            continue;
        }
        entry.allow(&["path"])?;
        let document = Document::parse(path.blame(loader.read(root, path.text()?))?, loader.budget)?;
        let top = document.top();
        for replacement in if top.value.is_array() { top.items()? } else { vec![top] } {
            apply_one(&replacement, resources)?;
        }
    }
    Ok(())
}

fn apply_one(replacement: &Field, resources: &mut Resources) -> Result<(), Error> {
    replacement.allow(&["source", "sourceValue", "targets"])?;
    let source = match (replacement.get("source"), replacement.get("sourceValue")) {
        (source, value) if source.is_given() == value.is_given() => {
            return Err(replacement.error("needs either a source or a sourceValue"));
        }
        (source, _) if source.is_given() => Source::find(&source, resources)?,
        (_, value) => Source { value: Node::Scalar(Scalar::untagged(value.text()?)), origin: None },
    };
    let targets = replacement.get("targets").items()?;
    if targets.is_empty() {
        return Err(replacement.error("needs targets"));
    }
    targets.iter().try_for_each(|target| copy_to(target, &source, resources))
}

impl<'a> Options<'a> {
    fn read(field: &Field<'a>) -> Result<Self, Error> {
        // kustomize accepts `encoding` and does nothing with it.
        field.allow(&["delimiter", "index", "create", "encoding"])?;
        let (delimiter, index) = (field.get("delimiter").text()?, field.get("index").integer()?);
        Ok(Self { delimiter, index, create: field.get("create").flag()? })
    }
}

impl Source {
    fn find(field: &Field, resources: &Resources) -> Result<Self, Error> {
        field.allow(&["group", "version", "kind", "name", "namespace", "fieldPath", "options"])?;
        let (gvk, name, namespace) = (Gvk::read(field)?, field.get("name").text()?, field.get("namespace").text()?);
        let is_meant = |id: &Id| {
            gvk.allows(&id.gvk)
                && ["", &id.name].contains(&name)
                && ["", or_default(&id.namespace)].contains(&namespace)
        };
        let found =
            resources.find(Some(name).filter(|name| !name.is_empty()), None, |resource| resource.ids().any(is_meant));
        let place = match field.blame(found)?[..] {
            [place] => place,
            [] => return Err(field.error("no object matches")),
            _ => return Err(field.error("more than one object matches")),
        };
        let text = Some(field.get("fieldPath").text()?).filter(|text| !text.is_empty()).unwrap_or(DEFAULT_PATH);
        let path = field.get("fieldPath").blame(FieldPath::parse(text, resources.budget))?;
        let value =
            resources.get(place).and_then(|resource| path.get(&resource.node)).filter(|value| !value.is_empty());
        let mut value = value.ok_or_else(|| field.error(format!("the object has nothing at {text}")))?.clone();
        field.blame(resources.budget.memory.spend(value.bytes()))?;
        if value.any(&|node| node.get(HISTORY_ANNOTATION).is_some()) {
            return Err(field.error("a copy of all annotations would also take kustomize's own"));
        }
        value.for_each_scalar(&mut |scalar| scalar.shared = None);
        let options = Options::read(&field.get("options"))?;
        if options.delimiter.is_empty() {
            return Ok(Self { value, origin: Some((place, path)) });
        }
        let scalar = field.blame(value.scalar_mut())?;
        let part =
            usize::try_from(options.index).ok().and_then(|index| scalar.text.split(options.delimiter).nth(index));
        scalar.text = part.ok_or_else(|| field.error(format!("the value has no part {}", options.index)))?.to_owned();
        Ok(Self { value, origin: None })
    }

    /// kustomize does not copy the value first, so a target that overwrites the source changes what later ones get.
    fn is_overwritten(&self, resources: &Resources) -> bool {
        self.origin.as_ref().is_some_and(|(place, path)| {
            let now = resources.get(*place).and_then(|resource| path.get(&resource.node));
            now.is_none_or(|now| now.text() != self.value.text() || now.bytes() != self.value.bytes())
        })
    }
}

fn copy_to(target: &Field, source: &Source, resources: &mut Resources) -> Result<(), Error> {
    let budget = resources.budget;
    target.allow(&["select", "reject", "fieldPaths", "options"])?;
    if !target.get("select").is_given() {
        return Err(target.error("needs select"));
    }
    let select = Selector::read(&target.get("select"), budget)?;
    let reject = target.get("reject").items()?;
    let reject = reject.iter().map(|field| Selector::read(field, budget)).collect::<Result<Vec<_>, _>>()?;
    let options = Options::read(&target.get("options"))?;
    let mut paths = Vec::new();
    for field in target.get("fieldPaths").items()? {
        paths.push((field.blame(FieldPath::parse(field.text()?, budget))?, field));
    }
    if paths.is_empty() {
        paths.push((target.blame(FieldPath::parse(DEFAULT_PATH, budget))?, target.clone()));
    }
    for place in target.blame(select.selected(resources))? {
        let Some(resource) = resources.get(place) else { continue };
        target.blame(budget.steps.spend(reject.iter().map(|selector| selector.steps(resource)).sum()))?;
        if reject.iter().any(|selector| selector.rejects(resource)) {
            continue;
        }
        for (path, field) in &paths {
            if source.is_overwritten(resources) {
                return Err(field.error("an earlier target of this replacement has overwritten its source"));
            }
            field.blame(
                resources.edit(place, |resource| write(&mut resource.node, path, &source.value, &options, budget)),
            )?;
        }
    }
    Ok(())
}

fn write(object: &mut Node, path: &FieldPath, value: &Node, options: &Options, budget: &Budget) -> Result<(), String> {
    if path.len() + value.depth() > MAX_DEPTH {
        return Err(format!("the object would be nested more than {MAX_DEPTH} deep"));
    }
    let mut is_found = false;
    path.visit(object, options.create.then_some(value), budget, &mut |field| {
        is_found = true;
        budget.memory.spend(value.bytes() + field.text().len())?;
        match field {
            Node::Scalar(scalar) => scalar.set_text(splice(&scalar.text, value.text(), options)),
            _ if value.any(&Node::depends_on_flow) => {
                return Err("the source has a folded block or an empty value, which a copy may change".to_owned());
            }
            _ if options.delimiter.is_empty() => field.clone_from(value),
            _ => return Err("a delimiter needs a single value".to_owned()),
        }
        Ok(())
    })?;
    if is_found { Ok(()) } else { Err("the field is not there".to_owned()) }
}

/// An index before the first part or after the last adds a part.
fn splice(old: &str, new: &str, options: &Options) -> String {
    if options.delimiter.is_empty() {
        return new.to_owned();
    }
    let mut parts: Vec<_> = old.split(options.delimiter).collect();
    match usize::try_from(options.index).map(|index| parts.get_mut(index)) {
        Ok(Some(part)) => *part = new,
        Ok(None) => parts.push(new),
        Err(_) => parts.insert(0, new),
    }
    parts.join(options.delimiter)
}
