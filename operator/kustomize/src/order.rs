//! The order in which kustomize prints objects.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::document::Field;
use crate::error::Error;
use crate::id::Gvk;
use crate::resource::Resource;

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The key by which kinds are sorted unless `sortOptions` says otherwise.
pub fn of_kind(gvk: &Gvk) -> (isize, String) {
    let rank = ranks(&FIRST, &LAST).find(|(kind, _)| *kind == gvk.kind).map_or(0, |(_, rank)| rank);
    (rank, spelling(gvk))
}

pub fn sort(resources: &mut [Resource], options: &Field) -> Result<(), Error> {
    options.allow(&["order", "legacySortOptions"])?;
    let legacy = options.get("legacySortOptions");
    legacy.allow(&["orderFirst", "orderLast"])?;
    match options.get("order").text()? {
        "fifo" if !legacy.is_given() => return Ok(()),
        order if order == "legacy" || !options.is_given() => {}
        _ => return Err(options.error("order must be legacy, or fifo with no legacySortOptions")),
    }
    let kinds = |name| legacy.get(name).items()?.iter().map(Field::text).collect::<Result<Vec<_>, _>>();
    let (first, last) =
        if legacy.is_given() { (kinds("orderFirst")?, kinds("orderLast")?) } else { (FIRST.into(), LAST.into()) };
    let ranks: HashMap<_, _> = ranks(&first, &last).collect();
    resources.sort_by_cached_key(|Resource { id, .. }| {
        let rank = ranks.get(id.gvk.kind.as_str()).copied().unwrap_or(0);
        // Kubernetes' own Namespace comes before other kinds of that name, and its versions are in reverse.
        let is_namespace = id.gvk.kind == "Namespace" && id.gvk.group.is_empty() && rank != 0;
        let namespace_first = Reverse(is_namespace.then(|| spelling(&id.gvk)));
        (rank, namespace_first, spelling(&id.gvk), format!("{}|{}", or(&id.namespace, "~X"), id.name))
    });
    Ok(())
}

/// Kinds that are in neither list have the rank 0.
fn ranks<'a>(first: &[&'a str], last: &[&'a str]) -> impl Iterator<Item = (&'a str, isize)> {
    first.iter().copied().zip(-first.len().cast_signed()..).chain(last.iter().copied().zip(1..))
}

fn spelling(gvk: &Gvk) -> String {
    [or(&gvk.group, "~G"), or(&gvk.version, "~V"), or(&gvk.kind, "~K")].join("_")
}

/// A tilde sorts what is missing after every name.
fn or<'a>(text: &'a str, missing: &'a str) -> &'a str {
    if text.is_empty() { missing } else { text }
}
