//! CustomResourceDefinitions, built from the types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::names::{ADDON_GROUP, BECKET, HELM_GROUP, MANAGED_BY};
use crate::{AddonSpec, HelmChartConfigSpec, HelmChartSpec, Status};

/// The CRDs of HelmChart, HelmChartConfig and Addon.
pub fn crds() -> Vec<Value> {
    let ready = |field: &str| format!(".status.conditions[?(@.type=='Ready')].{field}");
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    let wide = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path, "priority": 1});
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let state = [column("Ready", &ready("status")), column("Reason", &ready("reason"))];
    let healthy = column("Healthy", ".status.conditions[?(@.type=='Healthy')].status");
    let message = wide("Message", &ready("message"));

    let mut chart_spec = schema::<HelmChartSpec>();
    // The only default: without one, the rule that keeps `driver` fixed would not see it being added or removed.
    chart_spec["properties"]["driver"]["default"] = json!("secret");
    let chart_columns = json!([
        column("Chart", ".spec.chart"),
        column("Version", ".spec.version"),
        {"name": "Revision", "type": "integer", "jsonPath": ".status.revision"},
        state[0], state[1], healthy, age,
        wide("TargetNamespace", ".spec.targetNamespace"),
        message,
    ]);
    let addon_columns = json!([
        column("Source", ".spec.source"),
        state[0],
        state[1],
        healthy,
        age,
        wide("Checksum", ".spec.checksum"),
        message
    ]);
    vec![
        crd(HELM_GROUP, "HelmChart", &["hc"], chart_spec, Some(chart_columns)),
        crd(HELM_GROUP, "HelmChartConfig", &["hcc"], schema::<HelmChartConfigSpec>(), None),
        crd(ADDON_GROUP, "Addon", &[], schema::<AddonSpec>(), Some(addon_columns)),
    ]
}

/// A resource has a status exactly when it has columns that show it.
fn crd(group: &str, kind: &str, short_names: &[&str], spec: Value, status_columns: Option<Value>) -> Value {
    let singular = kind.to_lowercase();
    let plural = format!("{singular}s");
    let mut version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {
        "type": "object",
        "description": spec["description"],
        "properties": {"spec": spec},
    }}});
    if let Some(columns) = status_columns {
        version["schema"]["openAPIV3Schema"]["properties"]["status"] = schema::<Status>();
        version["subresources"] = json!({"status": {}});
        version["additionalPrinterColumns"] = columns;
    }
    let mut names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": singular});
    if !short_names.is_empty() {
        names["shortNames"] = json!(short_names);
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "labels": {MANAGED_BY: BECKET}},
        "spec": {"group": group, "names": names, "scope": "Namespaced", "versions": [version]},
    })
}

fn schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    structural(&generator.into_root_schema_for::<T>().to_value())
}

/// Rewrites a JSON schema in the subset that Kubernetes takes: one type a node, plain enums, and no defaults, which the
/// server would write into users' resources.
fn structural(schema: &Value) -> Value {
    let mut result = Map::new();
    let mut choices = String::new();
    let alternatives = |key: &str| schema[key].as_array().into_iter().flatten().filter(|one| one["type"] != "null");
    for inner in alternatives("anyOf") {
        if let Value::Object(inner) = structural(inner) {
            choices =
                inner.get("description").and_then(Value::as_str).map_or_else(String::new, |text| format!("\n{text}"));
            result.extend(inner);
        }
    }
    if schema.get("oneOf").is_some() {
        result.insert("type".into(), json!("string"));
        result.insert("enum".into(), alternatives("oneOf").map(|one| one["const"].clone()).collect());
        for one in alternatives("oneOf") {
            choices += &format!("\n- `{}`: {}", one["const"].as_str().unwrap_or_default(), description(one));
        }
    }
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match (key.as_str(), value) {
            ("$schema" | "title" | "default" | "description" | "anyOf" | "oneOf", _) => continue,
            ("additionalProperties", Value::Bool(_)) => continue,
            ("format", _) if value == "uint32" => json!("int64"),
            ("type", Value::Array(types)) => types.iter().find(|name| *name != "null").cloned().unwrap_or_default(),
            ("items" | "additionalProperties", _) => structural(value),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name.clone(), structural(field))).collect()
            }
            _ => value.clone(),
        };
        result.insert(key.clone(), value);
    }
    let text = format!("{}{choices}", description(schema));
    if !text.is_empty() {
        result.insert("description".into(), json!(text.trim_start()));
    }
    Value::Object(result)
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(crd: &Value) -> &Value {
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    }

    #[test]
    fn a_config_has_no_default_that_would_cancel_a_charts_policy() {
        let crds = crds();
        let policy = &spec(&crds[1])["failurePolicy"];
        assert_eq!(policy["enum"], json!(["reinstall", "replace", "rollback", "abort", "retry"]));
        assert_eq!(policy.get("default"), None);
    }

    #[test]
    fn every_field_is_described() {
        for crd in crds() {
            for (name, field) in spec(&crd).as_object().unwrap() {
                assert!(field["description"].as_str().is_some_and(|text| text.len() > 10), "{name}");
            }
        }
    }
}
