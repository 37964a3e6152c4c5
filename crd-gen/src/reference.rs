//! The manual's page of every field, annotation and status reason.

use becket_api::{Options, Reason};
use serde_json::Value;

use crate::crd::{schema, text};
use crate::files::Result;

/// Constants have no descriptions at run time, so theirs are read from the source.
const NAMES: &str = include_str!("../../operator/api/src/names.rs");

const INTRODUCTION: &str = "\
<!-- Generated from operator/api by hack/generate. Do not edit. -->

# Fields, annotations and reasons

This page lists every field of becket's resources, every annotation and label, and every reason of a status or an Event.

A field marked † is one that becket adds to those of k3s. The CRDs of k3s and RKE2 drop such fields, so under those CRDs
you write the fields as YAML in the annotation `becket.dev/options`.
";

pub fn page(crds: &[Value]) -> Result<String> {
    let mut page = INTRODUCTION.to_owned();
    for crd in crds {
        let (kind, group) = (text(&crd["spec"]["names"]["kind"]), text(&crd["spec"]["group"]));
        page += &format!("\n## {kind}\n\n`{group}/v1`. {}\n", text(&schema(crd)["description"]));
        page += &field_table("spec", &schema(crd)["properties"]["spec"]);
    }
    if let Some(status) = crds.iter().find_map(|crd| schema(crd)["properties"].get("status")) {
        page += "\n## Status\n\nHelmCharts and Addons have the same status.\n";
        page += &field_table("status", status);
    }
    page += "\n## Annotations, labels and finalizers\n";
    page += &table(["Name", "What it is", "Meaning"], marks());
    Ok(page + &reasons()?)
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| text.replace('|', "\\|").replace("\n- ", "<br>").replace('\n', " ");
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.map(cell).join(" | "))).collect();
    format!("\n| {} |\n|{}\n{rows}", heading.join(" | "), " --- |".repeat(N))
}

fn field_table(name: &str, schema: &Value) -> String {
    table([&format!("Field of `{name}`"), "Type", "Meaning"], fields("", schema))
}

/// A row for each field below `schema`, at any depth.
fn fields(prefix: &str, schema: &Value) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        // k3s has `failurePolicy` too, with fewer choices.
        let is_added = Options::FIELDS.contains(&path.as_str()) && path != "failurePolicy";
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        rows.push([
            format!("`{path}`{}", if is_added { " †" } else { "" }),
            type_name(field) + if is_required { ", required" } else { "" },
            text(&field["description"]).to_owned(),
        ]);
        rows.extend(fields(&format!("{path}."), field));
        rows.extend(fields(&format!("{path}[]."), &field["items"]));
    }
    rows
}

fn type_name(schema: &Value) -> String {
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_name(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_name(&schema["additionalProperties"]))
        }
        "" if schema["x-kubernetes-int-or-string"] == true => "integer or string".to_owned(),
        "" => "any".to_owned(),
        name => name.to_owned(),
    }
}

/// Each string constant in `NAMES`, with its comment.
fn constants() -> Vec<(&'static str, String)> {
    let (mut found, mut comment) = (Vec::new(), Vec::new());
    for line in NAMES.lines() {
        if let Some(words) = line.strip_prefix("/// ") {
            comment.push(words);
        } else if let Some(value) = line.strip_prefix("pub const ").and_then(|rest| rest.split('"').nth(1)) {
            found.push((value, std::mem::take(&mut comment).join(" ")));
        }
    }
    found
}

fn marks() -> Vec<[String; 3]> {
    let row = |(name, comment): (&str, String)| {
        let (what, meaning) = comment.split_once(": ")?;
        let is_mark = ["Label", "Annotation", "Finalizer"].iter().any(|start| what.starts_with(start));
        let (first, rest) = meaning.split_at_checked(1)?;
        is_mark.then(|| [format!("`{name}`"), what.to_owned(), first.to_uppercase() + rest])
    };
    let mut rows: Vec<_> = constants().into_iter().filter_map(row).collect();
    rows.sort();
    rows
}

fn reasons() -> Result<String> {
    let (mut states, mut faults, mut events) = (Vec::new(), Vec::new(), Vec::new());
    for variant in schemars::schema_for!(Reason).as_value()["oneOf"].as_array().into_iter().flatten() {
        let name = variant.get("const").ok_or_else(|| format!("these reasons need a comment: {}", variant["enum"]))?;
        let reason: Reason = serde_json::from_value(name.clone())?;
        let group = match (reason.is_fault(), faults.is_empty()) {
            (true, _) => &mut faults,
            (false, true) => &mut states,
            (false, false) => &mut events,
        };
        let advice = reason.advice().map(|advice| format!("<br>**What to do:** {advice}")).unwrap_or_default();
        group.push([format!("`{reason}`"), text(&variant["description"]).to_owned() + &advice]);
    }
    let sections = [
        ("Progress", "`Ready` is True for `InSync` only. The others mean that becket waits, or is paused.", states),
        ("Faults", "With these reasons, `Ready` is False and `Failed` is True.", faults),
        ("Events", "These reasons appear in Events, never in a condition.", events),
    ];
    let sections = sections
        .map(|(title, intro, rows)| format!("\n### {title}\n\n{intro}\n{}", table(["Reason", "Meaning"], rows)));
    Ok(format!("\n## Reasons\n{}", sections.concat()))
}

#[cfg(test)]
mod tests {
    use becket_api::names::{ADDON_API_VERSION, RECORD_TYPE, RENDERING_TYPE};

    use super::*;

    #[test]
    fn every_name_of_beckets_own_is_explained() {
        let page = page(&[]).unwrap();
        for (name, _) in constants() {
            let is_mark =
                name.starts_with("becket.dev/") && ![ADDON_API_VERSION, RECORD_TYPE, RENDERING_TYPE].contains(&name);
            assert!(!is_mark || page.contains(&format!("| `{name}` |")), "{name} needs a comment in names.rs");
        }
    }

    #[test]
    fn every_fault_says_what_to_do() {
        let page = reasons().unwrap();
        let faults = page.split("\n### ").find(|section| section.starts_with("Faults")).unwrap();
        let rows: Vec<_> = faults.lines().filter(|line| line.starts_with("| `")).collect();
        assert!(rows.len() > 20 && rows.iter().all(|row| row.contains("What to do")), "{rows:#?}");
    }

    #[test]
    fn every_field_at_any_depth_is_explained() {
        for crd in becket_api::crds() {
            for [path, _, meaning] in fields("", schema(&crd)) {
                assert!(!meaning.is_empty(), "{path} needs a comment");
            }
        }
    }
}
