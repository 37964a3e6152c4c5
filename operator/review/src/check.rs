//! `becket check`: what the API server would refuse, and what is probably a slip.

mod objects;
mod owners;
mod values;

use std::collections::BTreeSet;

pub(crate) use self::objects::faults_of;
pub(crate) use self::owners::{conflicts, dependencies};
use crate::finding::{Finding, Severity};
use crate::schemas::Schemas;
use crate::site::Site;

const ONLY_THE_SERVER: &str = "the rules that the API server has as code or as CEL, admission webhooks and policies, \
    quotas, rights, and whether each namespace exists";

/// The gravest come first, and then they go by file and line.
pub fn check(site: &Site<'_>) -> Vec<Finding> {
    let mut findings = BTreeSet::from_iter(site.findings());
    let schemas = Schemas::new(site.snapshot, site.objects());
    let mut unknown_kinds = BTreeSet::new();
    for (owner, _, objects) in site.owners() {
        findings.extend(faults_of(site, &schemas, owner, objects, &mut unknown_kinds));
    }
    findings.extend(conflicts(site).into_iter().chain(dependencies(site)).chain(owners::orphans(site)));
    findings.extend(site.releases.values().flat_map(|release| values::check_release(site, release)));

    let no_schema = |kind| format!("{kind}, as no CRD here defines it; `becket snapshot` gives a cluster's CRDs");
    let other_version = site.snapshot.schemas_version.iter().map(|version| {
        format!("what differs in Kubernetes {} from {version}, whose schemas were used", site.discovery.kube_version)
    });
    let notes = unknown_kinds.into_iter().map(no_schema).chain(other_version).chain([ONLY_THE_SERVER.into()]);
    findings.extend(notes.map(|note| Finding::new(Severity::Note, None, note)));
    findings.into_iter().collect()
}
