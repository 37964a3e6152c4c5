//! `becket outdated`: which versions each chart's source has, and what an upgrade to the newest would do.

use std::collections::BTreeSet;

use becket_api::Reason;
use becket_apply::{Note, in_parallel};
use becket_chart::Chart;
use becket_plan::Owner;
use becket_release::ChartSource;
use becket_semver::Version;
use becket_source::{Fetcher, Request, without_credentials};
use serde::Serialize;

use crate::chart_files::Fetch;
use crate::check::check;
use crate::compare::compare;
use crate::finding::Severity;
use crate::release::Release;
use crate::site::Site;

#[derive(Serialize)]
pub struct Versions {
    pub namespace: String,
    pub name: String,
    pub chart: String,
    /// What is deployed, or for a directory what would be.
    pub current: Option<String>,
    /// The newest that `version` allows.
    pub wanted: Option<String>,
    /// The newest that is no pre-release.
    pub newest: Option<String>,
    /// Why the source could not be asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What an upgrade to the newest would do, if that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
}

#[derive(Default, Serialize)]
pub struct Upgrade {
    /// Values that would stop working, and whatever else `check` would newly find.
    pub findings: Vec<String>,
    /// Why the release would be reinstalled.
    pub reinstall: Option<String>,
    pub retained: Vec<String>,
    /// What could not be judged.
    pub unknown: Vec<String>,
}

impl Versions {
    pub fn owner(&self) -> Owner {
        Owner::chart(&self.namespace, &self.name)
    }

    pub fn is_outdated(&self) -> bool {
        let parse = |version: &Option<String>| Version::parse(version.as_ref()?).ok();
        parse(&self.current).is_some_and(|current| parse(&self.wanted).max(parse(&self.newest)) > Some(current))
    }
}

/// For each release of a rendered site whose chart is in a repository or a registry. `fetcher` must have no vendor store.
pub async fn versions(site: &Site<'_>, fetcher: &Fetcher) -> Vec<Versions> {
    let asked = site.releases.values().filter_map(|release| {
        let offline =
            release.offline().filter(|one| !one.is_unmanaged && matches!(one.source(), ChartSource::Remote))?;
        let request = offline.request().ok()?;
        Some(of_release(site, release, request.at_version("")?, request, fetcher))
    });
    in_parallel(asked.collect()).await
}

async fn of_release(
    site: &Site<'_>,
    release: &Release,
    newest: Request,
    wanted: Request,
    fetcher: &Fetcher,
) -> Versions {
    let version = async |request: Request| {
        // Only the version is read here, and a new chart may not be signed yet.
        let archive =
            fetcher.get(&Request { verify_keys: None, ..request }).await.map_err(|error| error.to_string())?;
        Chart::from_archive(&archive.bytes).map(|chart| chart.version().to_owned()).map_err(|error| error.to_string())
    };
    let (owner, chart) = (&release.input.owner, without_credentials(&newest.chart));
    let (wanted, newest) = (version(wanted).await, version(newest).await);
    let rendered = || Some(release.chart.as_ref()?.load().ok()?.version().to_owned());
    Versions {
        namespace: owner.namespace.clone(),
        name: owner.name.clone(),
        chart,
        current: site.versions.get(owner).cloned().or_else(rendered).or_else(|| wanted.clone().ok()),
        error: newest.as_ref().and(wanted.as_ref()).err().map(|cause| release.secrets.hide(cause)),
        wanted: wanted.ok(),
        newest: newest.ok(),
        upgrade: None,
    }
}

/// `newest` is the same site as `current`, rendered with each outdated chart in its newest version.
pub fn explain_upgrades(current: &Site<'_>, newest: &Site<'_>, all: &mut [Versions]) {
    let faults = |site| {
        let findings = check(site).into_iter().filter(|finding| finding.severity <= Severity::Warning);
        findings.map(|finding| finding.message).collect::<BTreeSet<_>>()
    };
    let (diff, before, after) = (compare(current, newest), faults(current), faults(newest));
    for versions in all.iter_mut().filter(|one| newest.versions.get(&one.owner()) != current.versions.get(&one.owner()))
    {
        let (owner, mut upgrade) = (versions.owner(), Upgrade::default());
        let start = format!("{owner}: ");
        upgrade.findings =
            after.difference(&before).filter_map(|one| one.strip_prefix(&start)).map(String::from).collect();
        for note in diff.owners.iter().filter(|one| one.owner.as_ref() == Some(&owner)).flat_map(|one| &one.notes) {
            match note {
                Note::Reinstall { cause, .. } => upgrade.reinstall = Some(cause.clone()),
                Note::Event(Reason::Kept, message) => upgrade.retained.push(message.clone()),
                Note::Event(..) | Note::Hook { .. } => {}
            }
        }
        let refusal =
            diff.owners.iter().find(|one| one.owner.as_ref() == Some(&owner)).and_then(|one| one.not_ready.as_ref());
        let is_new =
            |(reason, _): &&(Reason, String)| matches!(reason, Reason::InvalidPatch | Reason::ReinstallRefused);
        upgrade.findings.extend(refusal.filter(is_new).map(|(_, message)| message.clone()));
        let is_about =
            |line: &&String| line.split([',', ':']).any(|part| format!("{part} ").contains(&format!("{owner} ")));
        upgrade.unknown = diff.unknown.iter().filter(is_about).cloned().collect();
        versions.upgrade = Some(upgrade);
    }
}
