//! `namespace`, `namePrefix` and `nameSuffix`.

use crate::field_spec::{FieldSpec, Missing};
use crate::id::Gvk;
use crate::node::{NODE_BYTES, Node};
use crate::resources::Resources;
use crate::scalar::{Scalar, Tag};

const NAME: [&str; 2] = ["metadata", "name"];

#[derive(Clone, Copy)]
pub enum Affix {
    Prefix,
    Suffix,
}

pub fn set_namespace(resources: &mut Resources, namespace: &str, specs: &[FieldSpec]) -> Result<(), String> {
    if namespace.is_empty() {
        return Ok(());
    }
    let budget = resources.budget;
    let own = FieldSpec::new(Gvk::default(), "metadata/namespace", true);
    let in_subject = FieldSpec::new(Gvk::default(), "namespace", true);
    let mut set = |node: &mut Node| {
        budget.memory.spend(namespace.len())?;
        node.scalar_mut().map(|scalar| scalar.overwrite(Scalar::tagged(namespace, Tag::String)))
    };
    resources.edit_all(|resource| {
        resource.remember_id()?;
        if !resource.id.is_cluster_scoped() {
            own.apply(resource, Missing::Scalar, budget, &mut set)?;
        }
        let is_binding = is_role_binding(&resource.id.gvk);
        if is_binding && let Some(subjects) = resource.node.get_mut("subjects").filter(|list| !list.is_null()) {
            let Node::List(subjects) = subjects else { return Err("subjects must be a list".to_owned()) };
            if subjects.iter().any(|subject| subject.as_map().is_none() && !subject.is_null()) {
                return Err("subjects may hold only maps".to_owned());
            }
            // Other subjects move only with their ServiceAccount, as references to it.
            for subject in subjects.iter_mut().filter(|subject| subject.text_at(&["name"]) == "default") {
                in_subject.follow(subject, Missing::Scalar, budget, &mut set)?;
            }
        }
        let is_core = resource.node.text_at(&["apiVersion"]) == "v1";
        let is_left_out = |spec: &FieldSpec| {
            spec.is(&["metadata", "namespace"])
                || (spec.is(&NAME) && !is_core)
                || (spec.is(&["subjects", "namespace"]) && is_binding && is_role_binding(&spec.gvk))
        };
        let mut specs = specs.iter().filter(|spec| !is_left_out(spec));
        specs.try_for_each(|spec| spec.apply(resource, Missing::Scalar, budget, &mut set))
    })?;
    resources.check_all_unique()
}

fn is_role_binding(gvk: &Gvk) -> bool {
    matches!(&*gvk.kind, "RoleBinding" | "ClusterRoleBinding")
}

pub fn add_affix(resources: &mut Resources, affix: Affix, text: &str, specs: &[FieldSpec]) -> Result<(), String> {
    if text.is_empty() {
        return Ok(());
    }
    if text.contains(',') {
        return Err("kustomize cannot track a name with a comma".to_owned());
    }
    let budget = resources.budget;
    let mut add = |node: &mut Node| {
        budget.memory.spend(NODE_BYTES + text.len())?;
        let scalar = node.scalar_mut()?;
        scalar.overwrite(Scalar::untagged(match affix {
            Affix::Prefix => [text, &scalar.text].concat(),
            Affix::Suffix => [&scalar.text, text].concat(),
        }));
        Ok(())
    };
    resources.edit_all(|resource| {
        let original = resource.original_id().gvk.clone();
        if let (_, "CustomResourceDefinition" | "Namespace") | ("apiregistration.k8s.io", "APIService") =
            (&*original.group, &*original.kind)
        {
            return Ok(());
        }
        budget.steps.spend(specs.len())?;
        for spec in specs.iter().filter(|spec| spec.gvk.allows(&original)) {
            if spec.is(&NAME) {
                resource.refresh(budget)?;
                resource.remember_id()?;
                match affix {
                    Affix::Prefix => resource.history.prefixes.push(text.to_owned()),
                    Affix::Suffix => resource.history.suffixes.push(text.to_owned()),
                }
            }
            spec.apply(resource, Missing::Scalar, budget, &mut add)?;
        }
        Ok(())
    })
}
