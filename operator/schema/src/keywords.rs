//! What each keyword of each draft may hold: the metaschemas, as a table.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use self::Draft::{V4, V6, V7, V2019, V2020};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

impl Draft {
    pub fn named(url: &str) -> Option<Self> {
        let url = url.strip_suffix('#').unwrap_or(url);
        let path = url.strip_prefix("http://").or(url.strip_prefix("https://"))?.strip_prefix("json-schema.org/")?;
        match path {
            "draft-04/schema" => Some(V4),
            "draft-06/schema" => Some(V6),
            "draft-07/schema" => Some(V7),
            "draft/2019-09/schema" => Some(V2019),
            "draft/2020-12/schema" | "schema" => Some(V2020),
            _ => None,
        }
    }

    /// Before draft 2019-09 a `$ref` hides its siblings, though Helm still checks a `const`.
    pub fn hides(self, schema: &Value, keyword: &str) -> bool {
        self < V2019 && !matches!(keyword, "$ref" | "const") && schema.get("$ref").is_some()
    }

    pub fn id(self, schema: &Value) -> Option<&str> {
        let keyword = if self == V4 { "id" } else { "$id" };
        schema[keyword].as_str().filter(|_| !self.hides(schema, keyword))
    }

    /// What the keyword holds, or `None` if this draft does not know it or lets it hold anything.
    pub fn shape(self, keyword: &str) -> Option<Shape> {
        let (shape, since) = match keyword {
            "type" => (Shape::Types, V4),
            "title" | "description" | "format" | "$schema" | "$ref" => (Shape::Text, V4),
            "properties" | "patternProperties" | "definitions" => (Shape::SchemaMap, V4),
            "required" => (Shape::Names, V4),
            "enum" => (Shape::Choices, V4),
            "items" if self < V2020 => (Shape::SchemaOrList, V4),
            "additionalItems" if self < V2020 => (Shape::SchemaOrBool, V4),
            "additionalProperties" => (Shape::SchemaOrBool, V4),
            "items" | "not" => (Shape::Schema, V4),
            "allOf" | "anyOf" | "oneOf" => (Shape::SchemaList, V4),
            "dependencies" => (Shape::Dependencies, V4),
            "pattern" => (Shape::Text, V4),
            "multipleOf" => (Shape::Positive, V4),
            "minimum" | "maximum" => (Shape::Number, V4),
            "exclusiveMinimum" | "exclusiveMaximum" if self == V4 => (Shape::Bool, V4),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                (Shape::Count, V4)
            }
            "uniqueItems" => (Shape::Bool, V4),
            "id" if self == V4 => (Shape::Text, V4),
            "$id" => (Shape::Text, V6),
            "exclusiveMinimum" | "exclusiveMaximum" => (Shape::Number, V6),
            "contains" | "propertyNames" => (Shape::Schema, V6),
            "const" => (Shape::Anything, V6),
            "examples" => (Shape::List, V6),
            "if" | "then" | "else" => (Shape::Schema, V7),
            "$comment" | "contentMediaType" | "contentEncoding" => (Shape::Text, V7),
            "readOnly" | "writeOnly" => (Shape::Bool, V7),
            "$defs" | "dependentSchemas" => (Shape::SchemaMap, V2019),
            "dependentRequired" => (Shape::NamesMap, V2019),
            "unevaluatedItems" | "unevaluatedProperties" | "contentSchema" => (Shape::Schema, V2019),
            "minContains" | "maxContains" => (Shape::Count, V2019),
            "$anchor" | "$recursiveRef" => (Shape::Text, V2019),
            "deprecated" => (Shape::Bool, V2019),
            "prefixItems" => (Shape::SchemaList, V2020),
            "$dynamicAnchor" | "$dynamicRef" => (Shape::Text, V2020),
            _ => return None,
        };
        (self >= since).then_some(shape)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Anything,
    Text,
    Bool,
    Number,
    Positive,
    Count,
    List,
    Choices,
    Types,
    Names,
    NamesMap,
    Schema,
    SchemaOrBool,
    SchemaOrList,
    SchemaList,
    SchemaMap,
    /// A map of schemas and lists of names.
    Dependencies,
}

impl Shape {
    /// What was expected, unless the value has this shape. The schemas inside it are not examined.
    pub fn unmet_by(self, value: &Value, draft: Draft) -> Option<&'static str> {
        let is_schema = |value: &Value| value.is_object() || (value.is_boolean() && draft > V4);
        let is_list =
            |item: &dyn Fn(&Value) -> bool| value.as_array().is_some_and(|a| !a.is_empty() && a.iter().all(item));
        let is_map = |entry: &dyn Fn(&Value) -> bool| value.as_object().is_some_and(|map| map.values().all(entry));
        let is_names = |value: &Value| {
            value.as_array().is_some_and(|a| (draft > V4 || !a.is_empty()) && a.iter().all(Value::is_string))
                && is_set(value)
        };
        let is_type = |value: &Value| {
            matches!(value.as_str(), Some("string" | "object" | "boolean" | "array" | "integer" | "number" | "null"))
        };
        let (met, expected) = match self {
            Self::Anything => (true, ""),
            Self::Text => (value.is_string(), "a string"),
            Self::Bool => (value.is_boolean(), "true or false"),
            Self::Number => (value.is_number(), "a number"),
            Self::Positive => (value.as_f64().is_some_and(|n| n > 0.0), "a number above 0"),
            Self::Count => (value.as_f64().is_some_and(|n| n >= 0.0 && n.fract() == 0.0), "a whole number from 0"),
            Self::Choices if draft < V2019 => (is_list(&|_| true) && is_set(value), "a list of different values"),
            Self::List | Self::Choices => (value.is_array(), "a list"),
            Self::Types => (is_type(value) || (is_list(&is_type) && is_set(value)), "a type's name or a list of them"),
            Self::Names => (is_names(value), "a list of different names"),
            Self::NamesMap => (is_map(&is_names), "a map of lists of names"),
            Self::Schema => (is_schema(value), "a schema"),
            Self::SchemaOrBool => (value.is_object() || value.is_boolean(), "a schema"),
            Self::SchemaOrList => (is_schema(value) || is_list(&is_schema), "a schema or a list of schemas"),
            Self::SchemaList => (is_list(&is_schema), "a list of schemas"),
            Self::SchemaMap => (is_map(&is_schema), "a map of schemas"),
            Self::Dependencies => (is_map(&|entry| is_schema(entry) || is_names(entry)), "a map of schemas or names"),
        };
        (!met).then_some(expected)
    }

    /// The schemas inside a value of this shape, each with its key if they are in a map.
    pub fn schemas(self, value: &Value) -> Vec<(Option<&str>, &Value)> {
        match (self, value) {
            (Self::Schema | Self::SchemaOrBool | Self::SchemaOrList, Value::Object(_)) => vec![(None, value)],
            (Self::SchemaOrList | Self::SchemaList, Value::Array(items)) => {
                items.iter().map(|item| (None, item)).collect()
            }
            (Self::SchemaMap | Self::Dependencies, Value::Object(map)) => {
                map.iter().map(|(key, schema)| (Some(key.as_str()), schema)).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_set(list: &Value) -> bool {
    let mut seen = HashSet::new();
    let as_float = |item: &Value| item.as_f64().map(|number| Cow::Owned(number.into()));
    list.as_array().into_iter().flatten().all(|item| seen.insert(as_float(item).unwrap_or(Cow::Borrowed(item))))
}
