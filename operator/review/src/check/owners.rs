//! How the files and HelmCharts stand to each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use becket_api::names::HELM_GROUP;
use becket_plan::Owner;

use crate::finding::{Finding, Severity};
use crate::object::{Manifest, Role};
use crate::site::Site;

/// Two owners of one object, or of one release.
pub(crate) fn conflicts(site: &Site<'_>) -> Vec<Finding> {
    let start =
        |owner: &Owner, object: &Manifest| object.start().or_else(|| site.releases.get(owner)?.input.chart.start());
    let describe = |owner: &Owner, object: &Manifest| match start(owner, object) {
        Some(place) => format!("{owner} ({place})"),
        None => owner.to_string(),
    };
    let (mut findings, mut first) = (Vec::new(), HashMap::new());
    for (owner, _, objects) in site.owners() {
        for object in objects.iter().filter(|object| object.role == Role::Owned) {
            let key = object.key(&site.discovery);
            let (earlier, its_object) = *first.entry(key.clone()).or_insert((owner, object));
            if earlier != owner {
                let message =
                    format!("{key} has two owners, {} and {owner}; leave it to one", describe(earlier, its_object));
                findings.push(Finding::new(Severity::Error, start(owner, object), message));
            }
        }
    }
    let mut first = HashMap::new();
    for (owner, release) in &site.releases {
        let Some(id) = release.offline().filter(|offline| !offline.is_unmanaged).map(|offline| offline.id()) else {
            continue;
        };
        let earlier = *first.entry(id.to_string()).or_insert(owner);
        if earlier != owner {
            let message = format!("the release {id} belongs to {earlier}; give one of the two another releaseName");
            findings.push(release.input.finding(Severity::Error, None, message));
        }
    }
    findings
}

/// Cycles in `dependsOn`, and dependencies that the site lacks.
pub(crate) fn dependencies(site: &Site<'_>) -> Vec<Finding> {
    let needs = |owner: &Owner| {
        site.releases.get(owner).and_then(|one| one.offline()).map(|one| one.dependencies()).unwrap_or_default()
    };
    let finding = |owner: &Owner, severity, message: String| {
        site.releases.get(owner).map(|one| one.input.finding(severity, one.input.place_of_field("dependsOn"), message))
    };
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    for start in site.releases.keys() {
        // The owners on the way from `start`, each with the dependencies that are still to be followed.
        let mut path = Vec::from_iter(seen.insert(start.clone()).then(|| (start.clone(), needs(start))));
        while let Some((owner, unfollowed)) = path.last_mut() {
            let (owner, Some(next)) = (owner.clone(), unfollowed.pop()) else {
                path.pop();
                continue;
            };
            if let Some(position) = path.iter().position(|(one, _)| *one == next) {
                let names: Vec<_> =
                    path.iter().skip(position).map(|(one, _)| one).chain([&next]).map(|one| &*one.name).collect();
                findings.extend(finding(
                    &next,
                    Severity::Error,
                    format!("dependsOn has a cycle: {}", names.join(" -> ")),
                ));
            } else if !site.releases.contains_key(&next) {
                findings.extend(finding(&owner, Severity::Note, format!("it waits for {next}, which no file holds")));
            } else if seen.insert(next.clone()) {
                path.push((next.clone(), needs(&next)));
            }
        }
    }
    findings
}

/// HelmChartConfigs with no HelmChart.
pub(super) fn orphans(site: &Site<'_>) -> Vec<Finding> {
    let mut namespaces: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for key in site.objects().filter(|object| object.is(HELM_GROUP, "HelmChart")).map(|chart| chart.namespaced_key()) {
        namespaces.entry(key.name.as_str()).or_default().push(key.namespace.as_str());
    }
    let orphan = |config: &Manifest| {
        let key = config.namespaced_key();
        let advice = match namespaces.get(key.name.as_str()).map(Vec::as_slice) {
            Some(all) if all.contains(&key.namespace.as_str()) => return None,
            Some([namespace, ..]) => format!("the HelmChart of that name is in {namespace}"),
            _ => match becket_openapi::nearest(&key.name, namespaces.keys().copied()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "it has no effect unless the cluster has one, such as a chart of k3s's own".into(),
            },
        };
        Some(Finding::new(Severity::Warning, config.start(), format!("{key} has no HelmChart here; {advice}")))
    };
    site.objects()
        .filter(|object| object.is(HELM_GROUP, "HelmChartConfig"))
        .filter_map(|config| orphan(config))
        .collect()
}
