//! `becket check`: what the API server would refuse, and what is probably a slip.

mod objects;
mod owners;
mod values;

use std::collections::{BTreeSet, HashSet};

use becket_yaml::{decode_text, name_of_invisible};

pub(crate) use self::objects::faults_of;
pub(crate) use self::owners::{conflicts, dependencies};
use crate::finding::{Finding, Place, Severity};
use crate::manifest_file::ManifestFile;
use crate::schemas::Schemas;
use crate::site::Site;

const ONLY_THE_SERVER: &str = "the rules that only a cluster can check: valid names and labels, CEL, admission, \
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

    let faulty = findings.iter().filter(|one| one.severity != Severity::Note);
    let faulty: HashSet<_> = faulty.filter_map(|one| Some(one.place.as_ref()?.file.clone())).collect();
    let suspects = site.files.iter().filter(|one| faulty.contains(&Place::new(&one.file.path, None).file));
    findings.extend(suspects.filter_map(first_invisible));

    let no_schema = |kind| format!("{kind}, as no CRD here defines it; `becket snapshot` gives a cluster's CRDs");
    let other_version = site.snapshot.schemas_version.iter().map(|version| {
        format!("what differs in Kubernetes {} from {version}, whose schemas were used", site.discovery.kube_version)
    });
    let notes = unknown_kinds.into_iter().map(no_schema).chain(other_version).chain([ONLY_THE_SERVER.into()]);
    findings.extend(notes.map(|note| Finding::new(Severity::Note, None, note)));
    findings.into_iter().collect()
}

/// For a file that has another finding. In a sound file, such a character may be meant.
fn first_invisible(ManifestFile { file, reader, .. }: &ManifestFile) -> Option<Finding> {
    let bytes = reader.bytes(file).ok()?;
    let in_line = |(index, line): (usize, &str)| Some((index + 1, line.chars().find_map(name_of_invisible)?));
    let (line, name) = decode_text(&bytes).ok()?.lines().enumerate().find_map(in_line)?;
    let message = format!("this line has {name}, which may cause this file's other findings");
    Some(Finding::new(Severity::Warning, Place::new(&file.path, Some(line)), message))
}
