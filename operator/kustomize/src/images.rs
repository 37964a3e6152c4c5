//! `images`, and its older spelling `imageTags`.

use regex::Regex;

use crate::budget::Budget;
use crate::document::Field;
use crate::error::Error;
use crate::field_spec::{FieldSpec, Missing};
use crate::node::Node;
use crate::pattern;
use crate::resources::Resources;
use crate::scalar::Scalar;

const FIELDS: [&str; 5] = ["name", "newName", "newTag", "digest", "tagSuffix"];
const TAG: &str = "[a-zA-Z0-9_.{}-]*";

struct Image<'a> {
    /// kustomize takes the name for a regular expression.
    matcher: Regex,
    new_name: &'a str,
    new_tag: &'a str,
    digest: &'a str,
    tag_suffix: &'a str,
    budget: &'a Budget,
}

pub fn apply(list: &Field, specs: &[FieldSpec], resources: &mut Resources) -> Result<(), Error> {
    let budget = resources.budget;
    for entry in list.items()? {
        entry.allow(&FIELDS)?;
        let [name, new_name, new_tag, digest, tag_suffix] = FIELDS.map(|name| entry.get(name).text());
        let expression = format!("^{}(:{TAG})?(@sha256:{TAG})?$", name?);
        let image = Image {
            matcher: entry.get("name").blame(pattern::compile(&expression, budget))?,
            new_name: new_name?,
            new_tag: new_tag?,
            digest: digest?,
            tag_suffix: tag_suffix?,
            budget,
        };
        // kustomize makes both passes, so most containers get a `tagSuffix` twice.
        entry.blame(resources.edit_all(|resource| {
            if resource.id.gvk.kind == "CustomResourceDefinition" {
                return Ok(());
            }
            image.update_containers(&mut resource.node)?;
            specs
                .iter()
                .try_for_each(|spec| spec.apply(resource, Missing::Nothing, budget, &mut |node| image.update(node)))
        }))?;
    }
    Ok(())
}

impl Image<'_> {
    /// Finds lists of containers at any depth, in any kind.
    fn update_containers(&self, node: &mut Node) -> Result<(), String> {
        self.budget.steps.spend(1)?;
        match node {
            Node::Scalar(_) => Ok(()),
            Node::List(items) => items.iter_mut().try_for_each(|item| self.update_containers(item)),
            Node::Map(map) => map.iter_mut().try_for_each(|(key, value)| {
                self.update_containers(value)?;
                let ("containers" | "initContainers", Node::List(containers)) = (key.as_str(), value) else {
                    return Ok(());
                };
                for container in containers.iter_mut().filter(|container| !container.is_null()) {
                    let container = container.as_map_mut().ok_or_else(|| format!("{key} may hold only maps"))?;
                    container
                        .get_mut("image")
                        .map_or(Ok(()), |image| self.update(image))
                        .map_err(|cause| format!("{key}/image: {cause}"))?;
                }
                Ok(())
            }),
        }
    }

    fn update(&self, node: &mut Node) -> Result<(), String> {
        let scalar = node.scalar_mut()?;
        self.budget.steps.spend(scalar.text.len() / 16)?;
        if !self.matcher.is_match(&scalar.text) {
            return Ok(());
        }
        let (name, tag, digest) = split(&scalar.text);
        let (tag, digest) = match (self.new_tag, self.digest, self.tag_suffix) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => ([tag, suffix].concat(), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let mut image = if self.new_name.is_empty() { name } else { self.new_name }.to_owned();
        for (separator, part) in [(":", &*tag), ("@", digest)].into_iter().filter(|(_, part)| !part.is_empty()) {
            image.extend([separator, part]);
        }
        self.budget.memory.spend(image.len())?;
        scalar.overwrite(Scalar::untagged(image));
        Ok(())
    }
}

/// The name, tag and digest. A colon before the first slash is that of a registry's port.
fn split(image: &str) -> (&str, &str, &str) {
    let (registry, path) = image.split_at(image.find('/').unwrap_or(0));
    let (tagged, digest) = path.split_once('@').unwrap_or((path, ""));
    let (name, tag) = tagged.split_once(':').unwrap_or((tagged, ""));
    (&image[..registry.len() + name.len()], tag, digest)
}
