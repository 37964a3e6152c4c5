//! `labels`, `commonLabels` and `commonAnnotations`.

use crate::configuration::Configuration;
use crate::document::Field;
use crate::error::Error;
use crate::field_spec::{self, FieldSpec, Missing};
use crate::id::Gvk;
use crate::node::{NODE_BYTES, Node};
use crate::resources::Resources;
use crate::scalar::{Scalar, Shared, Tag, check_plain_key};

pub fn apply(top: &Field, configuration: &Configuration, resources: &mut Resources) -> Result<(), Error> {
    let own = [FieldSpec::new(Gvk::default(), "metadata/labels", true)];
    for entry in top.get("labels").items()? {
        entry.allow(&["pairs", "includeSelectors", "includeTemplates", "fields"])?;
        let included: [&[FieldSpec]; 2] =
            match (entry.get("includeSelectors").flag()?, entry.get("includeTemplates").flag()?) {
                (true, _) => [&configuration.common_labels, &[]],
                (false, true) => [&configuration.template_labels, &own],
                (false, false) => [&own, &[]],
            };
        let mut specs = FieldSpec::read_all(&entry.get("fields"))?;
        for more in [&configuration.labels[..]].into_iter().chain(included) {
            entry.blame(field_spec::extend(&mut specs, more, resources.budget))?;
        }
        add_pairs(&entry.get("pairs"), &specs, resources)?;
    }
    add_pairs(&top.get("commonLabels"), &configuration.common_labels, resources)?;
    add_pairs(&top.get("commonAnnotations"), &configuration.common_annotations, resources)
}

fn add_pairs(field: &Field, specs: &[FieldSpec], resources: &mut Resources) -> Result<(), Error> {
    let (pairs, budget) = (field.pairs()?, resources.budget);
    if pairs.is_empty() {
        return Ok(());
    }
    field.blame(pairs.keys().try_for_each(|key| check_plain_key(key)).map_err(str::to_owned))?;
    field.blame(resources.edit_all(|resource| {
        let (first_number, mut places) = (resource.pairs_added, 0);
        let mut add = |map: &mut Node| {
            if map.is_null() {
                return Ok(());
            }
            places += 1;
            for (number, (key, text)) in (first_number..).zip(&pairs) {
                budget.memory.spend(NODE_BYTES + key.len() + text.len())?;
                let shared = Some(Shared { number, is_changed: false });
                map.set(key, Scalar { shared, ..Scalar::tagged(*text, Tag::String) })?;
            }
            Ok(())
        };
        specs.iter().try_for_each(|spec| spec.apply(resource, Missing::Map, budget, &mut add))?;
        resource.pairs_added += pairs.len();
        resource.has_shared_values |= places > 1;
        Ok(())
    }))
}
