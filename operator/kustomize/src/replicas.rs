//! `replicas`.

use crate::document::Field;
use crate::error::Error;
use crate::field_spec::{FieldSpec, Missing};
use crate::node::Node;
use crate::resource::Resource;
use crate::resources::Resources;
use crate::scalar::{Scalar, Tag};

pub fn apply(list: &Field, specs: &[FieldSpec], resources: &mut Resources) -> Result<(), Error> {
    let budget = resources.budget;
    for entry in list.items()? {
        entry.allow(&["name", "count"])?;
        let (name, count) = (entry.get("name").text()?, entry.get("count").integer()?);
        let mut set = |node: &mut Node| {
            node.scalar_mut().map(|scalar| scalar.overwrite(Scalar::tagged(count.to_string(), Tag::Int)))
        };
        let mut is_found = false;
        entry.blame(budget.steps.spend(specs.len()))?;
        for spec in specs {
            let is_meant = |resource: &Resource| resource.ids().any(|id| id.name == name && spec.gvk.allows(&id.gvk));
            for place in entry.blame(resources.find(Some(name), None, is_meant))? {
                entry
                    .blame(resources.edit(place, |resource| spec.apply(resource, Missing::Scalar, budget, &mut set)))?;
                is_found = true;
            }
        }
        if !is_found {
            return Err(entry.error(format!("no object that has replicas is named {name:?}")));
        }
    }
    Ok(())
}
