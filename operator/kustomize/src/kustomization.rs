//! Finding a folder's kustomization file, and refusing the fields that a build does not follow.

use std::path::Path;

use crate::document::{Document, Field};
use crate::error::Error;
use crate::files::{Loader, Root};

/// The names that a kustomization file may have.
pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const SUPPORTED: [&str; 24] = [
    "apiVersion",
    "bases",
    "commonAnnotations",
    "commonLabels",
    "components",
    "configMapGenerator",
    "configurations",
    "generatorOptions",
    "imageTags",
    "images",
    "kind",
    "labels",
    "metadata",
    "namePrefix",
    "nameSuffix",
    "namespace",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
    "replicas",
    "resources",
    "secretGenerator",
    "sortOptions",
];

/// Each with advice, if there is any.
const UNSUPPORTED: [(&str, &str); 10] = [
    ("buildMetadata", ""),
    ("crds", ": use configurations"),
    ("generators", ": no plugins are run"),
    ("helmChartInflationGenerator", ": use a HelmChart"),
    ("helmCharts", ": use a HelmChart"),
    ("helmGlobals", ": use a HelmChart"),
    ("openapi", ""),
    ("transformers", ": no plugins are run"),
    ("validators", ": no plugins are run"),
    ("vars", ": use replacements"),
];

/// `blame` places the errors that are the fault of whoever named the folder.
pub fn load(loader: &mut Loader, root: &Root, blame: impl Fn(String) -> Error) -> Result<Document, Error> {
    let mut is_file = |path: &Path| loader.files.exists(path) && !loader.files.is_folder(path);
    let found: Vec<_> = FILE_NAMES.into_iter().filter(|name| is_file(&root.path.join(name))).collect();
    let file = match found[..] {
        [name] => loader.read(root, name).map_err(blame)?,
        [] => return Err(blame(format!("the folder has no {}", FILE_NAMES[0]))),
        _ => return Err(blame(format!("the folder has more than one kustomization file: {}", found.join(", ")))),
    };
    let document = Document::parse(file, loader.budget)?;
    check(&document.top())?;
    Ok(document)
}

pub fn is_component(kustomization: &Field) -> bool {
    kustomization.value["kind"] == "Component"
}

fn check(top: &Field) -> Result<(), Error> {
    let mut says_something = false;
    for (name, field) in top.entries()? {
        let is_empty = !field.is_given() || field.value.as_array().is_some_and(Vec::is_empty);
        match UNSUPPORTED.iter().find(|(unsupported, _)| *unsupported == name) {
            Some((_, advice)) if !is_empty => return Err(field.error(format!("this field is not supported{advice}"))),
            None if !SUPPORTED.contains(&name) => return Err(field.error("unknown field")),
            _ => {}
        }
        // To kustomize, `resources: []` is something, but an empty list in an old spelling is not.
        says_something |= match name {
            "apiVersion" | "kind" => false,
            "bases" | "imageTags" | "helmChartInflationGenerator" => !is_empty,
            _ => field.is_given() && field.value != "",
        };
    }
    let version = match top.get("kind").text()? {
        "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
        "Component" => "kustomize.config.k8s.io/v1alpha1",
        _ => return Err(top.get("kind").error("must be Kustomization or Component")),
    };
    if !["", version].contains(&top.get("apiVersion").text()?) {
        return Err(top.get("apiVersion").error(format!("must be {version}")));
    }
    top.get("metadata").allow(&["name", "namespace", "labels", "annotations"])?;
    if says_something { Ok(()) } else { Err(top.error("the kustomization is empty")) }
}
