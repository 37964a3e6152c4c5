//! The field specs of every transformer, and how those of `configurations` files and of bases are merged.

use crate::budget::Budget;
use crate::document::Field;
use crate::error::Error;
use crate::field_spec::{self, FieldSpec};
use crate::id::Gvk;
use crate::order;

const SECTIONS: [&str; 11] = [
    "namePrefix",
    "nameSuffix",
    "namespace",
    "commonLabels",
    "labels",
    "templateLabels",
    "commonAnnotations",
    "images",
    "replicas",
    "nameReference",
    "varReference",
];

#[derive(Clone, Default, PartialEq)]
pub struct Configuration {
    pub name_prefix: Vec<FieldSpec>,
    pub name_suffix: Vec<FieldSpec>,
    pub namespace: Vec<FieldSpec>,
    pub common_labels: Vec<FieldSpec>,
    pub labels: Vec<FieldSpec>,
    pub template_labels: Vec<FieldSpec>,
    pub common_annotations: Vec<FieldSpec>,
    pub images: Vec<FieldSpec>,
    pub replicas: Vec<FieldSpec>,
    /// For each kind, the fields that hold the name of such an object.
    pub name_references: Vec<(Gvk, Vec<FieldSpec>)>,
}

impl Configuration {
    pub fn read(top: &Field) -> Result<Self, Error> {
        top.allow(&SECTIONS)?;
        let mut configuration = Self::default();
        for (name, specs) in SECTIONS.into_iter().zip(configuration.sections()) {
            *specs = FieldSpec::read_all(&top.get(name))?;
        }
        for entry in top.get("nameReference").items()? {
            entry.allow(&["group", "version", "kind", "fieldSpecs"])?;
            configuration.name_references.push((Gvk::read(&entry)?, FieldSpec::read_all(&entry.get("fieldSpecs"))?));
        }
        configuration.sort();
        Ok(configuration)
    }

    pub fn merge(&mut self, mut other: Self, budget: &Budget) -> Result<(), String> {
        for (specs, more) in self.sections().into_iter().zip(other.sections()) {
            field_spec::extend(specs, more, budget)?;
        }
        for (gvk, more) in other.name_references {
            budget.steps.spend(self.name_references.len())?;
            match self.name_references.iter_mut().find(|(known, _)| *known == gvk) {
                Some((_, specs)) => field_spec::extend(specs, &more, budget)?,
                None => self.name_references.push((gvk, more)),
            }
        }
        self.sort();
        Ok(())
    }

    /// The order decides which of two overlapping field specs is kept, and which kind a name is first looked up as.
    pub fn sort(&mut self) {
        for specs in self.sections() {
            specs.sort_by_cached_key(|spec| order::of_kind(&spec.gvk));
        }
        self.name_references.sort_by_cached_key(|(gvk, _)| order::of_kind(gvk));
    }

    /// In the order of `SECTIONS`.
    fn sections(&mut self) -> [&mut Vec<FieldSpec>; 9] {
        [
            &mut self.name_prefix,
            &mut self.name_suffix,
            &mut self.namespace,
            &mut self.common_labels,
            &mut self.labels,
            &mut self.template_labels,
            &mut self.common_annotations,
            &mut self.images,
            &mut self.replicas,
        ]
    }
}
