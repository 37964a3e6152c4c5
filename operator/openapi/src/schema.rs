//! What a schema says of names and types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// This is a stored format, as snapshots hold it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) r#type: Type,
    /// The name of the schema that holds in place of this one.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reference: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) properties: BTreeMap<String, Schema>,
    /// For a list's items, or a map's values.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) items: Option<Box<Schema>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) preserves_unknown_fields: bool,
    /// It is a whole object, with an `apiVersion`, a `kind` and `metadata`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_embedded_resource: bool,
    #[serde(rename = "enum", skip_serializing_if = "is_default")]
    pub(crate) choices: Vec<Value>,
    /// Leaves out the fields that have a default.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) required: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Type {
    #[default]
    Any,
    Object,
    Array,
    String,
    Base64,
    Boolean,
    Int32,
    Integer,
    Number,
    IntOrString,
    Quantity,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Schema {
    /// The schema of one version of a CRD. `None` if the CRD does not serve that version.
    pub fn of_crd(crd: &Value, version: &str) -> Option<Self> {
        let served =
            crd["spec"]["versions"].as_array()?.iter().find(|one| one["name"] == version && one["served"] == true)?;
        Some(Self::from_openapi(&served["schema"]["openAPIV3Schema"]))
    }

    pub(crate) fn from_openapi(schema: &Value) -> Self {
        // The server wraps a reference in `allOf`, so that it can put a description beside it.
        let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        let fields = || schema["properties"].as_object().into_iter().flatten();
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let items = schema.get("items").or(schema.get("additionalProperties").filter(|inner| **inner != false));
        Self {
            r#type: type_of(schema),
            reference: reference.and_then(|path| path.rsplit('/').next()).map(String::from),
            properties: fields().map(|(name, field)| (name.clone(), Self::from_openapi(field))).collect(),
            items: items.map(|inner| Box::new(Self::from_openapi(inner))),
            preserves_unknown_fields: schema["x-kubernetes-preserve-unknown-fields"] == true,
            is_embedded_resource: schema["x-kubernetes-embedded-resource"] == true,
            choices: schema["enum"].as_array().cloned().unwrap_or_default(),
            required: required
                .filter(|name| schema["properties"][name].get("default").is_none())
                .map(String::from)
                .collect(),
        }
    }
}

fn type_of(schema: &Value) -> Type {
    match (schema["type"].as_str().unwrap_or_default(), schema["format"].as_str().unwrap_or_default()) {
        (_, "int-or-string") => Type::IntOrString,
        _ if schema["x-kubernetes-int-or-string"] == true => Type::IntOrString,
        ("object", _) => Type::Object,
        ("array", _) => Type::Array,
        ("string", "byte") => Type::Base64,
        ("string", _) => Type::String,
        ("boolean", _) => Type::Boolean,
        ("integer", "int32") => Type::Int32,
        ("integer", _) => Type::Integer,
        ("number", _) => Type::Number,
        _ => Type::Any,
    }
}
