//! Walks an object beside its schema.

use std::fmt;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Map, Value};

use crate::definitions::Definitions;
use crate::schema::{Schema, Type};

/// For one object.
const MOST_FAULTS: usize = 20;
/// Go does not mind bits that are left over at the end.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// What is wrong with one field. It never quotes the field's value, which may be secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// Keys, and indices in decimal.
    pub path: Vec<String>,
    /// The path as the server writes it, such as `spec.ports[0].name`.
    field: String,
    cause: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.field, self.cause)
    }
}

impl Definitions {
    /// `is_custom` says that the schema is a CRD's, which the server enforces more fully than a built-in kind's.
    pub fn validate(&self, object: &Value, schema: &Schema, is_custom: bool) -> Vec<Fault> {
        let mut walk = Walk { definitions: self, is_custom, path: Vec::new(), faults: Vec::new() };
        walk.value(object, schema);
        walk.faults
    }
}

#[derive(Clone, Copy)]
enum Member<'a> {
    Key(&'a str),
    Index(usize),
}

struct Walk<'a> {
    definitions: &'a Definitions,
    is_custom: bool,
    path: Vec<Member<'a>>,
    faults: Vec<Fault>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, value: &'a Value, schema: &'a Schema) {
        let schema = schema.reference.as_ref().and_then(|name| self.definitions.named(name)).unwrap_or(schema);
        // A built-in type that lists no fields, such as RawExtension, decodes itself.
        let is_open = schema.r#type == Type::Object && schema.properties.is_empty() && schema.items.is_none();
        if value.is_null() || (is_open && !self.is_custom) {
            return;
        }
        if let Some(cause) = mismatch(schema.r#type, value) {
            return self.report(cause);
        }
        if !schema.choices.is_empty() && !schema.choices.contains(value) && (self.is_custom || value != "") {
            let choices: Vec<_> = schema.choices.iter().map(Value::to_string).collect();
            return self.report(format!("expected one of {}", choices.join(", ")));
        }
        match (value, &schema.items) {
            (Value::Object(fields), _) if schema.r#type == Type::Object => self.fields(fields, schema),
            (Value::Array(items), Some(inner)) => {
                for (index, item) in items.iter().enumerate() {
                    self.within(Member::Index(index), |walk| walk.value(item, inner));
                }
            }
            _ => {}
        }
    }

    fn fields(&mut self, fields: &'a Map<String, Value>, schema: &'a Schema) {
        let (is_root, faults_before) = (self.path.is_empty(), self.faults.len());
        let is_resource = is_root || schema.is_embedded_resource;
        for (name, field) in fields {
            self.within(Member::Key(name), |walk| {
                match (name.as_str(), schema.properties.get(name).or(schema.items.as_deref())) {
                    ("apiVersion" | "kind", _) if is_resource => {}
                    // No manifest sets the status, although many have one.
                    ("status", _) if is_root => {}
                    ("metadata", _) if is_resource => walk.metadata(field),
                    (_, Some(inner)) => walk.value(field, inner),
                    (_, None) if schema.preserves_unknown_fields => {}
                    (_, None) => {
                        walk.report(match becket_schema::nearest(name, schema.properties.keys().map(String::as_str)) {
                            Some(meant) => format!("unknown field; did you mean {meant:?}?"),
                            None => "unknown field".into(),
                        })
                    }
                }
            });
        }
        // A misspelt field is missing too, and one report will do.
        if self.is_custom && self.faults.len() == faults_before {
            for name in schema.required.iter().filter(|name| !fields.contains_key(*name) && *name != "status") {
                self.within(Member::Key(name), |walk| walk.report("this field is required".into()));
            }
        }
    }

    fn metadata(&mut self, metadata: &'a Value) {
        let is_custom = std::mem::replace(&mut self.is_custom, false);
        self.definitions.of_metadata().into_iter().for_each(|schema| self.value(metadata, schema));
        self.is_custom = is_custom;
    }

    fn within(&mut self, member: Member<'a>, check: impl FnOnce(&mut Self)) {
        if self.faults.len() < MOST_FAULTS {
            self.path.push(member);
            check(self);
            self.path.pop();
        }
    }

    fn report(&mut self, cause: String) {
        let spell = |member: &Member<'_>| match member {
            Member::Key(key) => ((*key).to_owned(), format!(".{key}")),
            Member::Index(index) => (index.to_string(), format!("[{index}]")),
        };
        let (path, field): (Vec<_>, String) = self.path.iter().map(spell).unzip();
        self.faults.push(Fault { path, field: field.strip_prefix('.').unwrap_or(&field).into(), cause });
    }
}

/// Why the value is not of this type, if it is not.
fn mismatch(r#type: Type, value: &Value) -> Option<String> {
    let (fits, wanted) = match r#type {
        Type::Any => return None,
        Type::Object => (value.is_object(), "a map"),
        Type::Array => (value.is_array(), "a list"),
        Type::String => (value.is_string(), "a string"),
        Type::Base64 => {
            (value.as_str().is_some_and(|text| BASE64.decode(text.replace(['\r', '\n'], "")).is_ok()), "base64")
        }
        Type::Boolean => (value.is_boolean(), "true or false"),
        Type::Int32 => (value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()), "a 32-bit integer"),
        Type::Integer => (value.is_i64(), "an integer"),
        Type::Number => (value.is_number(), "a number"),
        Type::IntOrString => (value.is_i64() || value.is_string(), "an integer or a string"),
        Type::Quantity => {
            (value.is_number() || value.as_str().is_some_and(is_quantity), "a quantity such as 100m or 1Gi")
        }
    };
    let found = match value {
        Value::Bool(_) if r#type == Type::String => "true or false; put it in quotes",
        Value::Number(_) if r#type == Type::String => "a number; put it in quotes",
        Value::String(_) if matches!(r#type, Type::Base64 | Type::Quantity) => "other text",
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    (!fits).then(|| format!("expected {wanted}, found {found}"))
}

fn is_quantity(text: &str) -> bool {
    const UNITS: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let text = text.trim();
    let unit = text.strip_prefix(['+', '-']).unwrap_or(text).trim_start_matches(|c: char| c.is_ascii_digit());
    let unit = unit.strip_prefix('.').map_or(unit, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let is_exponent = unit.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
    !text.is_empty() && (UNITS.contains(&unit) || is_exponent)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crd_is_enforced_as_the_server_does() {
        let spec = json!({"type": "object", "required": ["size", "mode"], "properties": {
            "size": {"type": "integer"},
            "mode": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "ports": {"type": "array", "items": {"x-kubernetes-int-or-string": true}},
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            "closed": {"type": "object"},
        }});
        let schema = Schema::from_openapi(&json!({"type": "object", "properties": {"spec": spec}}));
        for (spec, expected) in [
            (json!({"size": 1, "ports": [1, "a"], "labels": {"a": "b"}, "open": {"a": 1}, "mode": null}), ""),
            (json!({}), "spec.size: this field is required"),
            (json!({"szie": 1}), "spec.szie: unknown field; did you mean \"size\"?"),
            (json!({"size": "1"}), "spec.size: expected an integer, found a string"),
            (json!({"size": 1, "mode": "c"}), "spec.mode: expected one of \"a\", \"b\""),
            (
                json!({"size": 1, "ports": [1, true]}),
                "spec.ports[1]: expected an integer or a string, found true or false",
            ),
            (
                json!({"size": 1, "labels": {"a": 1}}),
                "spec.labels.a: expected a string, found a number; put it in quotes",
            ),
            (json!({"size": 1, "closed": {"a": 1}}), "spec.closed.a: unknown field"),
        ] {
            let faults = Definitions::default().validate(&json!({"kind": "A", "spec": spec}), &schema, true);
            assert_eq!(faults.iter().map(Fault::to_string).collect::<String>(), expected);
        }
    }

    #[test]
    fn knows_a_quantity() {
        assert!(["1", "100m", "1.5Gi", "+1e3", ".5", "1E"].into_iter().all(is_quantity));
        assert!(!["", "1GB", "1 Gi", "1gi", "1.2.3", "many"].into_iter().any(is_quantity));
    }
}
