//! The main keywords, each with values that meet it and values that do not. `operator/tests/template` compares the
//! validator with helm's.
#![allow(clippy::unwrap_used)]

use becket_gotemplate::{Budget, Limits};
use serde_json::{Value, json};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// The warnings, or the error's message.
fn check(schema: &Value, values: &Value, limits: Limits) -> Result<Vec<String>, String> {
    let values = becket_gotemplate::json::read(values.to_string().as_bytes(), &Budget::default()).unwrap();
    let mut warnings = Vec::new();
    let mut warn = |warning| warnings.push(warning);
    let outcome =
        becket_schema::check(schema.to_string().as_bytes(), &values, &["sub"], &Budget::new(limits), &mut warn);
    outcome.map(|()| warnings).map_err(|error| error.to_string())
}

/// Each row has a schema, a list of values that meet it, and a list of values that do not.
#[track_caller]
fn table(rows: Value) {
    for (schema, valid, invalid) in serde_json::from_value::<Vec<(Value, Vec<Value>, Vec<Value>)>>(rows).unwrap() {
        for value in valid {
            assert_eq!(check(&schema, &value, Limits::default()), Ok(Vec::new()), "{schema} on {value}");
        }
        for value in invalid {
            let message = check(&schema, &value, Limits::default()).err().unwrap_or_default();
            assert!(message.starts_with("the values do not meet the schema"), "{schema} on {value}: {message:?}");
        }
    }
}

#[test]
fn keywords_for_any_type() {
    table(json!([
        [true, [1, null], []],
        [false, [], [1, null]],
        [{"type": "integer"}, [1, 1.0], [1.5, "1", null]],
        [{"type": ["string", "null"]}, ["", null], [0, false, [], {}]],
        [{"enum": [1, "a", {"b": [null]}]}, [1.0, "a", {"b": [null]}], [true, "A", {"b": []}]],
        [{"const": false}, [false], [0, null]],
    ]));
}

#[test]
fn keywords_for_numbers() {
    table(json!([
        [{"minimum": 1, "maximum": 3}, [1, 3, "text"], [0.9, 3.1]],
        [{"exclusiveMinimum": 1, "exclusiveMaximum": 3}, [2], [1, 3]],
        [{"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": true}, [1.1], [1]],
        [{"multipleOf": 0.1}, [0, 0.3, -7], [0.35]],
    ]));
}

#[test]
fn keywords_for_strings() {
    table(json!([
        [{"minLength": 2, "maxLength": 3}, ["ab", "äöü", 1], ["ä", "abcd"]],
        [{"pattern": "b+$"}, ["abb"], ["ba", "b\n"]],
        [{"$schema": DRAFT_7, "format": "date-time"}, ["2024-02-29T12:00:00Z"], ["2023-02-29T12:00:00Z"]],
        [{"$schema": DRAFT_7, "format": "ipv4"}, ["192.0.2.1"], ["192.0.2.256"]],
        [{"$schema": DRAFT_7, "format": "unknown"}, ["anything"], []],
        // Since draft 2019-09 a format is only an annotation.
        [{"format": "ipv4"}, ["anything"], []],
    ]));
}

#[test]
fn keywords_for_arrays() {
    table(json!([
        [{"minItems": 1, "maxItems": 2}, [[1], [1, 2]], [[], [1, 2, 3]]],
        [{"uniqueItems": true}, [[1, "1"]], [[1, 1.0], [{"a": 1}, {"a": 1}]]],
        [{"prefixItems": [{"type": "string"}], "items": {"type": "number"}}, [[], ["a", 1]], [[1], ["a", "b"]]],
        [{"$schema": DRAFT_7, "items": [{"type": "string"}], "additionalItems": false}, [["a"]], [[1], ["a", 1]]],
        [{"contains": {"const": 1}}, [[2, 1]], [[], [2]]],
        [{"contains": {"const": 1}, "minContains": 2, "maxContains": 2}, [[1, 2, 1]], [[1], [1, 1, 1]]],
        [{"allOf": [{"prefixItems": [true]}], "unevaluatedItems": false}, [[1]], [[1, 2]]],
    ]));
}

#[test]
fn keywords_for_objects() {
    table(json!([
        [{"required": ["a"]}, [{"a": null}, []], [{}, {"b": 1}]],
        [{"minProperties": 1, "maxProperties": 1}, [{"a": 1}], [{}, {"a": 1, "b": 2}]],
        [{"properties": {"a": {"type": "string"}}}, [{}, {"a": "", "b": 1}], [{"a": 1}]],
        [{"patternProperties": {"^x": {"const": 1}}, "additionalProperties": false}, [{"xa": 1}], [{"x": 2}, {"a": 1}]],
        [{"propertyNames": {"maxLength": 1}}, [{"a": 1}], [{"ab": 1}]],
        [{"dependentRequired": {"a": ["b"]}}, [{}, {"a": 1, "b": 1}], [{"a": 1}]],
        [{"dependentSchemas": {"a": {"maxProperties": 1}}}, [{"b": 1, "c": 1}], [{"a": 1, "b": 1}]],
        [{"$schema": DRAFT_7, "dependencies": {"a": ["b"]}}, [{"b": 1}], [{"a": 1}]],
        [{"anyOf": [{"properties": {"a": true}}], "unevaluatedProperties": false}, [{"a": 1}], [{"b": 1}]],
    ]));
}

#[test]
fn keywords_that_combine_schemas() {
    table(json!([
        [{"allOf": [{"minimum": 1}, {"maximum": 2}]}, [1], [0, 3]],
        [{"anyOf": [{"type": "integer"}, {"minimum": 2}]}, [1, 2, 2.5], [1.5]],
        [{"oneOf": [{"type": "integer"}, {"minimum": 2}]}, [1, 2.5], [1.5, 2]],
        [{"not": {"type": "null"}}, [0], [null]],
        [{"if": {"minimum": 0}, "then": {"const": 1}, "else": {"const": -1}}, [1, -1], [2, -2]],
    ]));
}

#[test]
fn references() {
    table(json!([
        [{"$ref": "#/$defs/a", "$defs": {"a": {"type": "string"}}}, ["a"], [1]],
        [{"$ref": "#name", "$defs": {"a": {"$anchor": "name", "type": "string"}}}, ["a"], [1]],
        [{"$ref": "a.json", "$defs": {"a": {"$id": "a.json", "type": "string"}}}, ["a"], [1]],
        [{"type": "array", "items": {"$ref": "#"}}, [[[], [[]]]], [[[1]]]],
        // Before draft 2019-09 the keywords beside a `$ref` are ignored.
        [{"$ref": "#/$defs/a", "$defs": {"a": true}, "maximum": 1}, [1], [2]],
        [{"$schema": DRAFT_7, "$ref": "#/definitions/a", "definitions": {"a": true}, "maximum": 1}, [2], []],
    ]));
}

#[test]
fn a_remote_reference_is_a_warning() {
    let warnings = check(&json!({"$ref": "urn:example:a"}), &json!(1), Limits::default()).unwrap();
    assert_eq!(warnings, ["the reference to urn:example:a is not fetched, and allows any value"]);
}

#[test]
fn a_message_gives_the_path_and_not_the_value() {
    let schema = json!({"properties": {"passwords": {"items": {"minLength": 8}}}});
    let message = check(&schema, &json!({"passwords": ["hunter2"]}), Limits::default()).unwrap_err();
    assert_eq!(
        message,
        "the values do not meet the schema\n  .Values.sub.passwords[0]: must have at least 8 characters"
    );

    let message = check(&json!({"items": false}), &json!(vec![0; 30]), Limits::default()).unwrap_err();
    assert!(message.ends_with("[19]: is not allowed\n  and more"), "{message}");
}

#[test]
fn an_invalid_schema_is_refused() {
    for (schema, cause) in [
        (json!([]), "a schema must be an object"),
        (json!({"properties": {"a": {"minLength": -1}}}), "properties: a: minLength: expected a whole number"),
        (json!({"pattern": "(?!x)"}), "pattern: invalid regular expression"),
        (json!({"$ref": "#/$defs/absent"}), "leads to no schema"),
    ] {
        let message = check(&schema, &json!({}), Limits::default()).unwrap_err();
        assert!(message.contains(cause), "{schema}: {message}");
    }
}

#[test]
fn the_budget_stops_validation() {
    let few_steps = Limits { steps: 1000, ..Limits::default() };
    let message = check(&json!({"items": {"minimum": 0}}), &json!(vec![0; 1000]), few_steps).unwrap_err();
    assert!(message.contains("limit of 1000 steps"), "{message}");

    let message = check(&json!({"$ref": "#"}), &json!({}), Limits::default()).unwrap_err();
    assert!(message.contains("deeper than the limit"), "{message}");
}
