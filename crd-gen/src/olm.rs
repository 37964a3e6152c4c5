//! The OLM bundle and its file-based catalog, from the CRDs, `deploy/install.yaml` and the files in `deploy/olm`.

use std::fs;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use becket_yaml::{Duplicates, read_documents};
use serde_json::{Map, Value, json};

use crate::crd::{crd_file_name, schema, text};
use crate::files::{Files, Result, root, yaml};

pub const BUNDLE: &str = "deploy/olm/bundle";
pub const CATALOG: &str = "deploy/olm/catalog";

const PACKAGE: &str = "becket";
const CHANNEL: &str = "stable";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn files(crds: &[Value]) -> Result<Files> {
    let csv = cluster_service_version(crds)?;
    let annotations = [
        ("mediatype", "registry+v1"),
        ("manifests", "manifests/"),
        ("metadata", "metadata/"),
        ("package", PACKAGE),
        ("channels", CHANNEL),
        ("channel.default", CHANNEL),
    ]
    .map(|(key, value)| (format!("operators.operatorframework.io.bundle.{key}.v1"), value));
    let labels: String = annotations.iter().map(|(key, value)| format!("LABEL {key}={value}\n")).collect();
    let annotations: Value = annotations.into_iter().collect();

    let mut files = Files::from([
        (format!("{BUNDLE}/bundle.Dockerfile"), format!("FROM scratch\n{labels}{COPY_FOLDERS}")),
        (format!("{BUNDLE}/metadata/annotations.yaml"), yaml([&json!({"annotations": annotations})])),
        (format!("{BUNDLE}/manifests/{PACKAGE}.clusterserviceversion.yaml"), yaml([&csv])),
        (format!("{CATALOG}/{PACKAGE}/catalog.yaml"), yaml(&catalog(&csv, crds)?)),
    ]);
    files.extend(crds.iter().map(|crd| (format!("{BUNDLE}/manifests/{}", crd_file_name(crd)), yaml([crd]))));
    Ok(files)
}

const COPY_FOLDERS: &str = "COPY manifests /manifests/\nCOPY metadata /metadata/\n";

fn read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(root().join(path)).map_err(|error| format!("{path}: {error}"))?)
}

fn documents(path: &str) -> Result<Vec<Value>> {
    let documents = read_documents(&read(path)?, Duplicates::Refuse).map_err(|error| format!("{path}: {error}"))?;
    Ok(documents.into_iter().map(|document| document.value).collect())
}

fn object(path: &str, kind: &str) -> Result<Value> {
    let found = documents(path)?.into_iter().find(|object| object["kind"] == kind);
    Ok(found.ok_or_else(|| format!("{path} has no {kind}"))?)
}

/// Every release opens what any earlier one stored, so OLM may upgrade from any of them in one step.
fn earlier_versions() -> String {
    format!("<{VERSION}")
}

fn cluster_service_version(crds: &[Value]) -> Result<Value> {
    let mut deployment = object("deploy/install.yaml", "Deployment")?;
    let pod = &mut deployment["spec"]["template"]["spec"];
    // OpenShift chooses these for each namespace. Elsewhere the image's own user applies.
    if let Some(context) = pod["securityContext"].as_object_mut() {
        context.retain(|field, _| field != "runAsUser" && field != "runAsGroup");
    }
    let image = pod["containers"][0]["image"].clone();

    let mut csv = object("deploy/olm/base.yaml", "ClusterServiceVersion")?;
    csv["metadata"]["name"] = json!(format!("{PACKAGE}.v{VERSION}"));
    let annotations = &mut csv["metadata"]["annotations"];
    annotations["alm-examples"] = json!(serde_json::to_string_pretty(&documents("deploy/olm/examples.yaml")?)?);
    annotations["olm.skipRange"] = json!(earlier_versions());
    annotations["containerImage"] = image.clone();
    let spec = &mut csv["spec"];
    spec["version"] = json!(VERSION);
    spec["icon"] = json!([{"mediatype": "image/svg+xml", "base64data": STANDARD.encode(read("deploy/olm/icon.svg")?)}]);
    spec["relatedImages"] = json!([{"name": PACKAGE, "image": image}]);
    spec["customresourcedefinitions"] = json!({"owned": crds.iter().map(owned).collect::<Value>()});
    spec["install"]["spec"]["deployments"] =
        json!([{"name": deployment["metadata"]["name"], "spec": deployment["spec"]}]);
    Ok(csv)
}

fn owned(crd: &Value) -> Value {
    let descriptors = |part: &str| -> Value {
        let fields = schema(crd)["properties"][part]["properties"].as_object().into_iter().flatten();
        fields.map(|(name, field)| descriptor(name, field)).collect()
    };
    json!({
        "name": crd["metadata"]["name"],
        "version": crd["spec"]["versions"][0]["name"],
        "kind": crd["spec"]["names"]["kind"],
        "displayName": crd["spec"]["names"]["kind"],
        "description": schema(crd)["description"],
        "specDescriptors": descriptors("spec"),
        "statusDescriptors": descriptors("status"),
    })
}

/// Tells a console how to show one field.
fn descriptor(name: &str, field: &Value) -> Value {
    const PROMINENT: [&str; 7] = ["chart", "repo", "version", "targetNamespace", "values", "valuesContent", "source"];
    let widget = match name {
        "conditions" => Some("io.kubernetes.conditions"),
        "observedGeneration" | "resources" | "revision" => None,
        _ if text(&field["description"]).starts_with("No effect") => Some("com.tectonic.ui:hidden"),
        _ if PROMINENT.contains(&name) => None,
        _ => Some("com.tectonic.ui:advanced"),
    };
    let mut descriptor = json!({"path": name, "displayName": name, "description": field["description"]});
    if let Some(widget) = widget {
        descriptor["x-descriptors"] = json!([format!("urn:alm:descriptor:{widget}")]);
    }
    descriptor
}

fn catalog(csv: &Value, crds: &[Value]) -> Result<[Value; 3]> {
    let (name, annotations, spec) = (&csv["metadata"]["name"], &csv["metadata"]["annotations"], &csv["spec"]);
    let (repository, _tag) = text(&annotations["containerImage"])
        .rsplit_once(':')
        .filter(|(repository, _)| !repository.contains('@'))
        .ok_or("the image in deploy/install.yaml must have a tag, and no digest")?;
    let bundle_image = format!("{repository}-bundle:{VERSION}");

    let shown = "description displayName installModes keywords links maintainers maturity minKubeVersion provider";
    let mut metadata: Map<_, _> = shown.split(' ').map(|field| (field.to_owned(), spec[field].clone())).collect();
    metadata.insert("annotations".into(), annotations.clone());
    metadata.insert("crdDescriptions".into(), spec["customresourcedefinitions"].clone());

    let apis = crds.iter().map(|crd| &crd["spec"]).map(|crd| {
        let api = json!({"group": crd["group"], "kind": crd["names"]["kind"], "version": crd["versions"][0]["name"]});
        json!({"type": "olm.gvk", "value": api})
    });
    let others = [
        json!({"type": "olm.package", "value": {"packageName": PACKAGE, "version": VERSION}}),
        json!({"type": "olm.csv.metadata", "value": metadata}),
    ];
    Ok([
        json!({
            "schema": "olm.package",
            "name": PACKAGE,
            "defaultChannel": CHANNEL,
            "description": annotations["description"],
            "icon": spec["icon"][0],
        }),
        json!({"schema": "olm.channel", "package": PACKAGE, "name": CHANNEL, "entries": [{"name": name, "skipRange": earlier_versions()}]}),
        json!({
            "schema": "olm.bundle",
            "package": PACKAGE,
            "name": name,
            "image": bundle_image,
            "properties": apis.chain(others).collect::<Value>(),
            "relatedImages": [spec["relatedImages"][0], {"name": "bundle", "image": bundle_image}],
        }),
    ])
}
