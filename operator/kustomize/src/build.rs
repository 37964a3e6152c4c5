//! The steps of a build, in kustomize's order.

use std::path::Path;

use serde_json::Value;

use crate::budget::Budget;
use crate::configuration::Configuration;
use crate::defaults::DEFAULTS;
use crate::document::{Document, Field};
use crate::error::Error;
use crate::files::{Files, Loader, Root};
use crate::kustomization::{self, is_component};
use crate::names::{self, Affix};
use crate::resource::Resource;
use crate::resources::Resources;
use crate::{generators, hash, images, labels, name_references, order, parse, patches, replacements, replicas};

/// What a kustomization hands to the one that includes it.
struct Accumulated<'a> {
    resources: Resources<'a>,
    /// `None` until field specs have been merged in.
    configuration: Option<Specs>,
}

/// Most builds have no `configurations`, and then nothing is copied or merged.
enum Specs {
    Defaults,
    Merged(Box<Configuration>),
}

/// The objects that `kustomize build` prints for the folder, in the same order.
pub fn build(folder: &Path, files: &mut dyn Files) -> Result<Vec<Value>, Error> {
    let budget = Budget::default();
    let mut loader = Loader { files, budget: &budget };
    let root = loader.top(folder).map_err(|cause| Error::new(folder, cause))?;
    let document = kustomization::load(&mut loader, &root, |cause| Error::new(folder, cause))?;
    let mut all = Accumulated::new(&budget);
    all.follow(&document.top(), &mut loader, &root)?;

    let blame = |cause| Error::new(&document.path, cause);
    let Accumulated { mut resources, configuration } = all;
    hash::add_hashes(&mut resources).map_err(blame)?;
    name_references::update(&mut resources, &in_force(configuration.as_ref()).name_references).map_err(blame)?;
    resources.check_all_unique().map_err(blame)?;
    let mut printed: Vec<_> = resources.into_iter().filter(|resource| !resource.is_local()).collect();
    order::sort(&mut printed, &document.top().get("sortOptions"))?;
    let to_json = |resource: Resource| {
        let id = resource.id.clone();
        resource.into_json().map_err(|cause| blame(format!("{id}: {cause}")))
    };
    printed.into_iter().map(to_json).collect()
}

fn in_force(specs: Option<&Specs>) -> &Configuration {
    if let Some(Specs::Merged(merged)) = specs { merged } else { &DEFAULTS }
}

impl<'a> Accumulated<'a> {
    fn new(budget: &'a Budget) -> Self {
        Self { resources: Resources::new(budget), configuration: None }
    }

    /// Does all that one kustomization says. A component finds the objects of its parent here already.
    fn follow(&mut self, top: &Field, loader: &mut Loader<'a>, root: &Root) -> Result<(), Error> {
        for entry in top.get("resources").items()?.into_iter().chain(top.get("bases").items()?) {
            let path = entry.blame(loader.locate(root, entry.text()?))?;
            if loader.files.is_folder(&path) {
                self.add_base(&entry, loader, root)?;
            } else {
                self.add_file(&entry, loader, root)?;
            }
        }
        let configurations = top.get("configurations");
        configurations.blame(self.merge_specs(own_specs(&configurations, loader, root)?))?;
        generators::generate(top, loader, root, &mut self.resources)?;
        for entry in top.get("components").items()? {
            let (folder, document) = enter(&entry, loader, root)?;
            if !is_component(&document.top()) {
                return Err(entry.error("this is not a Component, so it belongs in resources"));
            }
            self.follow(&document.top(), loader, &folder)?;
            entry.blame(self.resources.check_all_unique())?;
            // kustomize merges a component's result into nothing, which drops field specs that overlap.
            let specs = self.configuration.take().unwrap_or(Specs::Defaults);
            entry.blame(self.merge_specs(specs))?;
        }
        self.transform(top, loader, root)
    }

    fn add_base(&mut self, entry: &Field, loader: &mut Loader<'a>, root: &Root) -> Result<(), Error> {
        let (folder, document) = enter(entry, loader, root)?;
        if is_component(&document.top()) {
            return Err(entry.error("this is a Component, so it belongs in components"));
        }
        let mut base = Self::new(loader.budget);
        base.follow(&document.top(), loader, &folder)?;
        entry.blame(base.resources.into_iter().try_for_each(|resource| self.resources.add(resource)))?;
        entry.blame(self.merge_specs(base.configuration.unwrap_or(Specs::Defaults)))
    }

    fn add_file(&mut self, entry: &Field, loader: &mut Loader, root: &Root) -> Result<(), Error> {
        let file = entry.blame(loader.read(root, entry.text()?))?;
        for (line, object) in parse::objects(&file, loader.budget)? {
            let added = loader.budget.objects.spend(1).and_then(|()| self.resources.add(Resource::new(object)?));
            added.map_err(|cause| Error { line: Some(line), ..Error::new(&file.path, cause) })?;
        }
        Ok(())
    }

    fn merge_specs(&mut self, more: Specs) -> Result<(), String> {
        let mut merged = match (self.configuration.take(), &more) {
            (None | Some(Specs::Defaults), Specs::Defaults) => {
                self.configuration = Some(Specs::Defaults);
                return Ok(());
            }
            (None, _) => Box::default(),
            (Some(Specs::Defaults), _) => Box::new(DEFAULTS.clone()),
            (Some(Specs::Merged(merged)), _) => merged,
        };
        merged.merge(in_force(Some(&more)).clone(), self.resources.budget)?;
        self.configuration = Some(Specs::Merged(merged));
        Ok(())
    }

    fn transform(&mut self, top: &Field, loader: &mut Loader, root: &Root) -> Result<(), Error> {
        let (resources, specs) = (&mut self.resources, in_force(self.configuration.as_ref()));
        patches::apply_strategic(&top.get("patchesStrategicMerge"), loader, root, resources)?;
        patches::apply_patches(&top.get("patches"), loader, root, resources)?;
        let [namespace, prefix, suffix] = ["namespace", "namePrefix", "nameSuffix"].map(|name| top.get(name));
        namespace.blame(names::set_namespace(resources, namespace.text()?, &specs.namespace))?;
        prefix.blame(names::add_affix(resources, Affix::Prefix, prefix.text()?, &specs.name_prefix))?;
        suffix.blame(names::add_affix(resources, Affix::Suffix, suffix.text()?, &specs.name_suffix))?;
        labels::apply(top, specs, resources)?;
        patches::apply_json6902(&top.get("patchesJson6902"), loader, root, resources)?;
        replicas::apply(&top.get("replicas"), &specs.replicas, resources)?;
        images::apply(&top.get("images"), &specs.images, resources)?;
        images::apply(&top.get("imageTags"), &specs.images, resources)?;
        replacements::apply(&top.get("replacements"), loader, root, resources)
    }
}

fn enter<'r>(entry: &Field, loader: &mut Loader, root: &'r Root) -> Result<(Root<'r>, Document), Error> {
    let folder = entry.blame(loader.enter(root, entry.text()?))?;
    let document =
        kustomization::load(loader, &folder, |cause| entry.error(format!("{}: {cause}", folder.path.display())))?;
    Ok((folder, document))
}

/// The defaults, with what the kustomization's own `configurations` add.
fn own_specs(list: &Field, loader: &mut Loader, root: &Root) -> Result<Specs, Error> {
    let (entries, mut added) = (list.items()?, Configuration::default());
    if entries.is_empty() {
        return Ok(Specs::Defaults);
    }
    for entry in entries {
        let document = Document::parse(entry.blame(loader.read(root, entry.text()?))?, loader.budget)?;
        entry.blame(added.merge(Configuration::read(&document.top())?, loader.budget))?;
    }
    let mut merged = Box::new(DEFAULTS.clone());
    list.blame(merged.merge(added, loader.budget))?;
    Ok(Specs::Merged(merged))
}
