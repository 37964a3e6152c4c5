//! The committed bundle and catalog keep the rules of OLM's validators and of OperatorHub's pipeline.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use becket_yaml::{Duplicates, read_documents};
use regex::Regex;
use serde_json::{Value, json};

const SEMVER: &str = r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?";
const DNS_LABEL: &str = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
const IMAGE: &str = r"[a-z0-9.-]+(:\d+)?(/[a-z0-9]+([._-][a-z0-9]+)*)+:\w[\w.-]{0,127}";
const URL: &str = r"https?://[a-z0-9.-]+(/\S*)?";

fn path(relative: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../deploy/olm", relative].iter().collect()
}

fn documents(path: PathBuf) -> Vec<Value> {
    let documents = read_documents(&fs::read_to_string(path).unwrap(), Duplicates::Refuse).unwrap();
    documents.into_iter().map(|document| document.value).collect()
}

fn only<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> T {
    let [item] = items.into_iter().collect::<Vec<_>>().try_into().unwrap();
    item
}

fn manifest_paths() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(path("bundle/manifests")).unwrap().map(|entry| entry.unwrap().path())
}

fn manifests(kind: &str) -> Vec<Value> {
    manifest_paths().map(|path| only(documents(path))).filter(|object| object["kind"] == kind).collect()
}

fn csv() -> Value {
    only(manifests("ClusterServiceVersion"))
}

fn bundle_annotation(name: &str) -> String {
    let key = format!("operators.operatorframework.io.bundle.{name}.v1");
    text(&only(documents(path("bundle/metadata/annotations.yaml")))["annotations"][key]).to_owned()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The items of a list that must have some.
#[track_caller]
fn items(value: &Value) -> &[Value] {
    value.as_array().filter(|items| !items.is_empty()).unwrap()
}

#[track_caller]
fn assert_matches(value: &Value, pattern: &str) {
    assert!(Regex::new(&format!("(?s)^(?:{pattern})$")).unwrap().is_match(text(value)), "{value} is not {pattern}");
}

/// Each as `GROUP/VERSION KIND`, sorted.
fn bundled_apis() -> Vec<String> {
    let api = |crd: &Value| api(text(&crd["group"]), &only(items(&crd["versions"]))["name"], &crd["names"]["kind"]);
    sorted(manifests("CustomResourceDefinition").iter().map(|crd| api(&crd["spec"])))
}

fn api(group: &str, version: &Value, kind: &Value) -> String {
    format!("{group}/{} {}", text(version), text(kind))
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "{names:?} has a repeat");
    names
}

#[test]
fn the_annotations_and_the_dockerfile_agree() {
    let dockerfile = fs::read_to_string(path("bundle/bundle.Dockerfile")).unwrap();
    assert!(dockerfile.starts_with("FROM scratch\n"));
    for (name, pattern) in [
        ("mediatype", r"registry\+v1"),
        ("manifests", "manifests/"),
        ("metadata", "metadata/"),
        ("package", "becket"),
        ("channels", "(stable|fast|candidate)[^,]*(,(stable|fast|candidate)[^,]*)*"),
        ("channel.default", &bundle_annotation("channels").replace(',', "|")),
    ] {
        let value = bundle_annotation(name);
        assert_matches(&json!(value), pattern);
        assert!(dockerfile.contains(&format!("\nLABEL operators.operatorframework.io.bundle.{name}.v1={value}\n")));
    }
    for folder in ["manifests", "metadata"] {
        assert!(dockerfile.contains(&format!("\nCOPY {folder} /{folder}/\n")));
    }
}

/// With no other kind, the rules about ServiceAccounts, disruption budgets and priority classes cannot be broken.
#[test]
fn the_bundle_is_small_and_holds_only_a_csv_and_crds() {
    let crds = manifests("CustomResourceDefinition");
    assert_eq!(manifest_paths().count(), crds.len() + 1);
    assert!(crds.iter().all(|crd| crd["apiVersion"] == "apiextensions.k8s.io/v1"));
    assert_eq!(csv()["apiVersion"], "operators.coreos.com/v1alpha1");
    assert!(manifest_paths().map(|path| path.metadata().unwrap().len()).sum::<u64>() < 1 << 20);
}

#[test]
fn each_crd_is_owned_and_has_a_description_descriptors_and_an_example() {
    let csv = csv();
    let owned = items(&csv["spec"]["customresourcedefinitions"]["owned"]);
    let owned_api = |one: &Value| api(text(&one["name"]).split_once('.').unwrap().1, &one["version"], &one["kind"]);
    assert_eq!(sorted(owned.iter().map(owned_api)), bundled_apis());
    for one in owned {
        only(manifests("CustomResourceDefinition").iter().filter(|crd| crd["metadata"]["name"] == one["name"]));
        assert_matches(&one["description"], ".+");
        items(&one["specDescriptors"]).iter().for_each(|descriptor| assert_matches(&descriptor["path"], r"\w+"));
    }
    let examples = serde_json::from_str(text(&csv["metadata"]["annotations"]["alm-examples"])).unwrap();
    let example_api = |example: &Value| format!("{} {}", text(&example["apiVersion"]), text(&example["kind"]));
    assert_eq!(sorted(items(&examples).iter().map(example_api)), bundled_apis());
}

#[test]
fn the_csv_has_what_a_listing_needs() {
    let csv = csv();
    let (spec, annotations) = (&csv["spec"], &csv["metadata"]["annotations"]);
    let categories = "(AI/Machine Learning|Application Runtime|Big Data|Cloud Provider|Database|Developer Tools|\
        Integration & Delivery|Logging & Tracing|Modernization & Migration|Monitoring|Networking|OpenShift Optional|\
        Security|Storage|Streaming & Messaging)";
    for (value, pattern) in [
        (&csv["metadata"]["name"], "[a-z0-9][a-z0-9.-]{0,61}[a-z0-9]"),
        (&spec["version"], SEMVER),
        (&spec["minKubeVersion"], SEMVER),
        (&spec["displayName"], ".{3,50}"),
        (&spec["description"], ".{20,}"),
        (&spec["provider"]["name"], ".{3,}"),
        (&items(&spec["keywords"])[0], ".+"),
        (&only(items(&spec["icon"]))["mediatype"], r"image/(svg\+xml|png|jpeg|gif)"),
        (&annotations["capabilities"], "Basic Install|Seamless Upgrades|Full Lifecycle|Deep Insights|Auto Pilot"),
        (&annotations["categories"], &format!("{categories}(, ?{categories})*")),
        (&annotations["containerImage"], IMAGE),
        (&annotations["createdAt"], r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"),
        (&annotations["repository"], URL),
        (&annotations["support"], ".{3,}"),
        (&annotations["description"], ".{10,}"),
    ] {
        assert_matches(value, pattern);
    }
    for (list, field, pattern) in [
        ("maintainers", "name", ".+"),
        ("maintainers", "email", r"[\w.+-]+@[\w-]+(\.[\w-]+)+"),
        ("links", "name", ".+"),
        ("links", "url", URL),
        ("relatedImages", "name", ".+"),
        ("relatedImages", "image", IMAGE),
    ] {
        items(&spec[list]).iter().for_each(|item| assert_matches(&item[field], pattern));
    }
    assert_ne!(spec["version"], "0.0.0");
    assert_eq!(csv["metadata"]["name"], format!("becket.v{}", text(&spec["version"])));
    assert!(STANDARD.decode(text(&spec["icon"][0]["base64data"])).unwrap().starts_with(b"<svg "));
    let mut reserved = annotations.as_object().unwrap().keys().filter(|key| key.to_lowercase().starts_with("olm."));
    assert!(reserved.all(|key| key == "olm.skipRange"));
}

#[test]
fn the_install_suits_both_versions_of_olm() {
    let spec = &csv()["spec"];
    let modes = items(&spec["installModes"]);
    sorted(modes.iter().map(|mode| text(&mode["type"]).to_owned()));
    modes.iter().for_each(|mode| assert_matches(&mode["type"], "(Own|Single|Multi)Namespace|AllNamespaces"));
    assert!(modes.contains(&json!({"type": "AllNamespaces", "supported": true})));
    assert_eq!(spec["customresourcedefinitions"].get("required"), None);
    assert_eq!(spec["install"]["strategy"], "deployment");

    let deployment = only(items(&spec["install"]["spec"]["deployments"]));
    assert_matches(&deployment["name"], DNS_LABEL);
    let pod = &deployment["spec"]["template"]["spec"];
    let container = only(items(&pod["containers"]));
    assert!(["cpu", "memory"].iter().all(|resource| container["resources"]["requests"][resource].is_string()));
    assert_matches(&container["image"], &format!(".*:{}", regex::escape(text(&spec["version"]))));

    let permissions = only(items(&spec["install"]["spec"]["clusterPermissions"]));
    assert_eq!(permissions["serviceAccountName"], pod["serviceAccountName"]);
    assert!(!permissions["rules"].to_string().contains("apiextensions.k8s.io"));
}

#[test]
fn the_catalog_leads_to_the_bundle() {
    let (csv, catalog) = (csv(), documents(path("catalog/becket/catalog.yaml")));
    let [package, channel, bundle] = ["olm.package", "olm.channel", "olm.bundle"]
        .map(|schema| only(catalog.iter().filter(|d| d["schema"] == schema)));
    let name = bundle_annotation("package");
    assert_matches(&package["name"], DNS_LABEL);
    assert_eq!([&package["name"], &channel["package"], &bundle["package"]], [&name; 3]);
    assert_eq!([&package["defaultChannel"], &channel["name"]], [&bundle_annotation("channel.default"); 2]);
    assert_eq!(package["icon"], csv["spec"]["icon"][0]);

    // The range is the upgrade edge from every earlier version.
    let earlier = format!("<{}", csv["spec"]["version"].as_str().unwrap());
    assert_eq!(channel["entries"], json!([{"name": csv["metadata"]["name"], "skipRange": earlier}]));
    assert_eq!((&bundle["name"], csv["spec"].get("replaces")), (&csv["metadata"]["name"], None));
    assert_matches(&bundle["image"], IMAGE);
    items(&bundle["relatedImages"]).iter().for_each(|related| assert_matches(&related["image"], IMAGE));

    let properties = items(&bundle["properties"]);
    let of_type =
        |kind: &'static str| properties.iter().filter(move |one| one["type"] == kind).map(|one| &one["value"]);
    let types: BTreeSet<_> = properties.iter().map(|one| text(&one["type"])).collect();
    assert_eq!(types, ["olm.csv.metadata", "olm.gvk", "olm.package"].into());
    assert_eq!(*only(of_type("olm.package")), json!({"packageName": name, "version": csv["spec"]["version"]}));
    assert_eq!(only(of_type("olm.csv.metadata"))["annotations"], csv["metadata"]["annotations"]);
    let apis = of_type("olm.gvk").map(|gvk| api(text(&gvk["group"]), &gvk["version"], &gvk["kind"]));
    assert_eq!(sorted(apis), bundled_apis());
}
