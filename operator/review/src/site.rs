//! All that one cluster would get from its manifests directories.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use becket_api::names::HELM_GROUP;
use becket_apply::in_parallel;
use becket_chart::Randomness;
use becket_cluster::{Discovery, metadata_of};
use becket_controller::{Settings, mask};
use becket_directory::{Absence, Depth, Facts, File, Scan, Scanner, State};
use becket_plan::{Identity, ObjectKey, Owner, Selector, kinds};
use becket_release::{ChartSource, OfflineRelease};
use becket_sops::Keys;
use serde_json::Value;

use crate::chart_files::{ChartFiles, Failure, Fetch};
use crate::finding::{Finding, NO_KEY, Place, Severity};
use crate::input::{Input, Inputs};
use crate::manifest_file::ManifestFile;
use crate::object::{Manifest, Role, Source};
use crate::release::{Conditions, Release, secrets_in};
use crate::schemas::{Schemas, Verdict};
use crate::snapshot::Snapshot;

/// A release may make another's CRD, its values or the HelmChart itself, so rendering goes in rounds.
const MOST_ROUNDS: usize = 10;
/// A chart that makes HelmCharts could make them without end.
const MOST_RELEASES: usize = 20_000;

pub struct Site<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) discovery: Discovery,
    pub(crate) files: Vec<ManifestFile>,
    /// Where in `files` each of the directories' own files is.
    positions: BTreeMap<Owner, usize>,
    pub(crate) releases: BTreeMap<Owner, Release>,
    /// Those that are about no one file or release.
    pub(crate) general_findings: Vec<Finding>,
    /// `run` prunes no file of these, as they may only not be mounted.
    empty_directories: Vec<PathBuf>,
    roots: Vec<PathBuf>,
    scan: Scan,
    /// Versions that take the place of the HelmCharts' own, when they are rendered.
    pub versions: BTreeMap<Owner, String>,
}

/// An object as `becket render` prints it.
pub struct Printed {
    pub owner: Owner,
    pub key: ObjectKey,
    /// The path of the file within its directory, or of the template.
    pub source: String,
    pub body: Value,
}

impl<'a> Site<'a> {
    /// Reads the files, and renders nothing yet.
    pub fn read(settings: &'a Settings, snapshot: &'a Snapshot) -> Self {
        let (mut scanner, discovery) = (Scanner::new(settings.manifests.clone()), snapshot.discovery());
        let facts = Facts { kube_version: discovery.kube_version.clone(), node_name: settings.node_name.clone() };
        let (scan, reader) = (scanner.scan(&facts, Depth::Full), scanner.reader());
        let (unknown, empty): (Vec<_>, Vec<_>) =
            scan.unreliable.iter().partition(|path| scan.absence(path) == Absence::Unknown);
        let unreadable = |path: &&PathBuf| {
            let cause = match path.is_file() {
                true => "it is a file, and --manifests takes a directory",
                false => "it is missing or unreadable, or a link that leads nowhere",
            };
            Finding::new(Severity::Unknown, Place::new(path, None), cause)
        };
        Self {
            general_findings: unknown.iter().map(unreadable).collect(),
            empty_directories: empty.into_iter().cloned().collect(),
            files: scan.files.iter().map(|file| ManifestFile::read(file.clone(), &reader)).collect(),
            positions: scan.files.iter().enumerate().map(|(at, file)| (Owner::addon(&file.name), at)).collect(),
            releases: BTreeMap::new(),
            versions: BTreeMap::new(),
            roots: scanner.roots().to_vec(),
            scan,
            settings,
            snapshot,
            discovery,
        }
    }

    /// Adds objects that no file holds, such as a cluster's HelmCharts.
    pub fn add_objects(&mut self, objects: &[Value]) {
        self.files.push(ManifestFile::of_objects(objects));
    }

    /// Adds what `run` would leave in the cluster of an earlier state of the directories, although no file has it now.
    pub fn inherit(&mut self, earlier: &Self) {
        let wanted: HashSet<_> = self.objects().map(|object| object.namespaced_key().clone()).collect();
        for old in &earlier.files {
            let left = old.objects.iter().filter(|object| !wanted.contains(object.namespaced_key())).cloned();
            let is_ignored = self.ignores(&old.file);
            match self.positions.get(&old.owner).and_then(|at| self.files.get_mut(*at)) {
                Some(file) if file.is_whole || file.file.state == State::Disabled => {}
                Some(file) => file.objects.extend(left),
                None if self.settings.prune && self.empty_directories.is_empty() && !is_ignored => {}
                None => {
                    let objects: Vec<_> = left.collect();
                    let cause = if is_ignored {
                        "only because a .becketignore names it"
                    } else if self.settings.prune {
                        "a directory is empty and may not be mounted"
                    } else {
                        "--prune is not given"
                    };
                    let message =
                        format!("the file is gone, but {cause}; its objects stay, and are no longer repaired");
                    let findings =
                        Vec::from_iter((!objects.is_empty()).then(|| Finding::new(Severity::Warning, None, message)));
                    self.files.push(ManifestFile { objects, is_whole: false, findings, ..old.clone() });
                }
            }
        }
    }

    /// For a file of another state of the directories.
    fn ignores(&self, file: &File) -> bool {
        let within = file.path.strip_prefix(&file.root).unwrap_or(&file.path);
        self.roots.iter().any(|root| self.scan.absence(&root.join(within)) == Absence::Ignored)
    }

    /// Renders each HelmChart, and again when another release turns out to change what it is made from.
    pub async fn render(&mut self, fetcher: &impl Fetch, randomness: Randomness) {
        let crds = self.files.iter().flat_map(|file| &file.objects).filter(|object| object.defines.is_some());
        crds.for_each(|crd| self.discovery.add_defined(&crd.body()));
        let conditions = Conditions { randomness, max_steps: self.settings.release.max_steps };
        for _ in 0..MOST_ROUNDS {
            let due = self.due();
            if due.is_empty() {
                return;
            } else if self.releases.len() + due.len() > MOST_RELEASES {
                break;
            }
            let charts = in_parallel(due.iter().map(|input| self.fetch(input, fetcher)).collect()).await;
            for (input, chart) in due.into_iter().zip(charts) {
                self.releases
                    .insert(input.owner.clone(), Release::render(input, chart, &mut self.discovery, conditions));
            }
        }
        let message = format!(
            "the charts go on making HelmCharts or their values, past the limit of {MOST_ROUNDS} rounds or {MOST_RELEASES} releases"
        );
        self.general_findings.push(Finding::new(Severity::Unknown, None, message));
    }

    /// Why any file or directory could not be read in full, so that it may hold more HelmCharts.
    pub fn unread(&self) -> Vec<Finding> {
        let all = self.files.iter().flat_map(|file| &file.findings).chain(&self.general_findings);
        all.filter(|finding| finding.severity <= Severity::Unknown).cloned().collect()
    }

    /// A directory or file that shows no HelmCharts now, while `run` keeps the ones that it had.
    pub fn first_paused(&self) -> Option<&Path> {
        let paused =
            self.files.iter().map(|one| &one.file).filter(|file| matches!(file.state, State::Empty | State::Skipped));
        self.empty_directories.iter().chain(paused.map(|file| &file.path)).next().map(PathBuf::as_path)
    }

    /// After `render`, asks also for the charts that could not be rendered, as when their values are missing. Returns
    /// why any chart or file could not be read.
    pub async fn fetch_rest(&self, fetcher: &impl Fetch) -> Vec<Finding> {
        let mut faults = self.unread();
        let is_fetched_by_becket =
            |one: &OfflineRelease| !one.is_unmanaged && !matches!(one.source(), ChartSource::InCluster);
        for release in
            self.releases.values().filter(|one| one.chart.is_none() && one.offline().is_none_or(is_fetched_by_becket))
        {
            let failure = self.fetch(&release.input, fetcher).await.err();
            faults.extend(
                failure.map(|(severity, cause)| release.input.finding(severity, None, release.secrets.hide(&cause))),
            );
        }
        faults
    }

    async fn fetch(&self, input: &Input, fetcher: &impl Fetch) -> Result<ChartFiles, Failure> {
        let file = if let Source::File(lines, _) = &input.chart.source { Some(&*lines.file) } else { None };
        let release = input.release.as_ref().map_err(|error| (Severity::Error, error.to_string()))?;
        let version = self.versions.get(&input.owner).map(String::as_str);
        ChartFiles::get(release, version, file, &self.settings.manifests.trees, fetcher).await
    }

    /// The HelmCharts that are to be rendered now. Those that cannot be are entered as such.
    fn due(&mut self) -> Vec<Input> {
        let is_input = |object: &&Rc<Manifest>| {
            let key = object.namespaced_key();
            object.role == Role::Owned
                && (kinds::is_helm_resource(key) || kinds::is_secret(key) || key.is("", "ConfigMap"))
        };
        let inputs: Inputs =
            self.objects().filter(is_input).map(|one| (one.namespaced_key().clone(), one.clone())).collect();
        self.releases.retain(|owner, _| inputs.contains_key(&owner.key()));
        let (selector, schemas) =
            (Selector::parse(&self.settings.selector).ok(), Schemas::new(self.snapshot, [].iter()));
        let is_selected = |chart: &Manifest| {
            let labels = || metadata_of(&chart.body()).labels.unwrap_or_default();
            self.settings.selector.is_empty() || selector.as_ref().is_some_and(|selector| selector.matches(&labels()))
        };
        let mut due = Vec::new();
        for chart in inputs.values().filter(|object| object.is(HELM_GROUP, "HelmChart") && is_selected(object)) {
            let input = Input::gather(chart, &inputs, &self.settings.release);
            let is_current = |known: &Release| {
                known.input.is_same(&input)
                    && known.rendered.as_ref().is_none_or(|one| one.capabilities_used.matches(&self.discovery))
            };
            if self.releases.get(&input.owner).is_some_and(|known| is_current(known) && !self.may_succeed_now(known)) {
                continue;
            }
            let refused = match input.encrypted_field().filter(|_| self.has_no_key()) {
                Some(field) => vec![input.finding(Severity::Note, None, format!("its {field} is encrypted; {NO_KEY}"))],
                None => refusals(&input, &schemas, &self.discovery),
            };
            match if refused.is_empty() { Release::obstacles(&input) } else { refused } {
                obstacles if obstacles.is_empty() => due.push(input),
                obstacles => drop(self.releases.insert(input.owner.clone(), Release::unrendered(input, obstacles))),
            }
        }
        due.sort_by(|a, b| a.owner.cmp(&b.owner));
        due
    }

    /// Whether encrypted values are read as stand-ins.
    pub(crate) fn has_no_key(&self) -> bool {
        self.settings.manifests.sops_keys == Keys::StandIns
    }

    /// A chart may refuse to render until a kind is served, which another release has defined since.
    fn may_succeed_now(&self, release: &Release) -> bool {
        release.failed_with_kinds.is_some_and(|count| count != self.discovery.api_versions().len())
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Rc<Manifest>> {
        self.files.iter().flat_map(|file| &file.objects).chain(self.releases.values().flat_map(Release::objects))
    }

    pub(crate) fn file(&self, owner: &Owner) -> Option<&ManifestFile> {
        self.files.get(*self.positions.get(owner)?)
    }

    /// Each owner with its objects.
    pub(crate) fn owners(&self) -> impl Iterator<Item = (&Owner, Identity, &[Rc<Manifest>])> {
        let files = self.files.iter().map(|file| (&file.owner, Identity::new(&file.owner, None), &*file.objects));
        files.chain(self.releases.iter().map(|(owner, release)| (owner, release.identity(), release.objects())))
    }

    /// What reading and rendering have found, in order.
    pub fn findings(&self) -> Vec<Finding> {
        let of_files = self.files.iter().flat_map(|file| &file.findings);
        let all =
            of_files.chain(self.releases.values().flat_map(|release| &release.findings)).chain(&self.general_findings);
        let message = "the directory has no manifests, so there is nothing to look at";
        let empty = self.empty_directories.iter().filter(|_| self.files.is_empty());
        let all =
            all.cloned().chain(empty.map(|path| Finding::new(Severity::Unknown, Place::new(path, None), message)));
        all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The releases whose output has stand-ins for generated values.
    pub fn generating_releases(&self) -> Vec<&Owner> {
        let generates = |release: &Release| release.rendered.as_ref().is_some_and(|rendered| rendered.has_fixed_values);
        self.releases.iter().filter(|(_, release)| generates(release)).map(|(owner, _)| owner).collect()
    }

    /// Gives each object as it would be applied, and after each HelmChart those of its release.
    pub fn for_each_object<E>(
        &self,
        shows_secrets: bool,
        mut each: impl FnMut(Printed) -> Result<(), E>,
    ) -> Result<(), E> {
        let of_files = self.files.iter().flat_map(|file| file.objects.iter().map(move |object| (&file.owner, object)));
        let (mut unprinted, mut printed): (Vec<_>, _) = (of_files.rev().collect(), HashSet::new());
        let mut in_secrets = BTreeMap::new();
        while let Some((owner, manifest)) = unprinted.pop() {
            let (within, key) = (self.releases.get(owner), manifest.key(&self.discovery));
            let identity = within.map_or_else(|| Identity::new(owner, None), Release::identity);
            let mut body = manifest.to_object(&self.discovery, &identity).body;
            let own =
                self.releases.get(&Owner::chart(&key.namespace, &key.name)).filter(|_| kinds::is_helm_resource(&key));
            if !shows_secrets {
                // A HelmChart's values may be what its release puts in a Secret.
                let of_own = own.map(|release| secrets_in(release.objects()));
                let mut secrets = Vec::from_iter(&of_own);
                if let Some(release) = within {
                    secrets.extend([
                        &release.secrets,
                        in_secrets.entry(owner).or_insert_with(|| release.values_in_secrets()),
                    ]);
                }
                mask(&key, &mut body, &secrets);
            }
            if let Some(release) = own.filter(|release| key.kind == "HelmChart" && printed.insert(&release.input.owner))
            {
                unprinted.extend(release.objects().iter().rev().map(|object| (&release.input.owner, object)));
            }
            let source = match &manifest.source {
                Source::File(lines, _) => {
                    lines.file.path.strip_prefix(&lines.file.root).unwrap_or(&lines.file.path).display().to_string()
                }
                Source::Chart(path) => path.clone(),
            };
            each(Printed { owner: owner.clone(), key, source, body })?;
        }
        Ok(())
    }
}

/// The API server would refuse such a HelmChart or config, so no release would come of it.
fn refusals(input: &Input, schemas: &Schemas<'_>, discovery: &Discovery) -> Vec<Finding> {
    let mut findings = Vec::new();
    for resource in input.objects().filter(|object| kinds::is_helm_resource(object.namespaced_key())) {
        if let Verdict::Checked(faults) = schemas.validate(&resource.body(), discovery) {
            let (key, secrets) = (resource.namespaced_key(), secrets_in(std::slice::from_ref(resource)));
            findings.extend(faults.iter().map(|fault| {
                Finding::new(
                    Severity::Error,
                    resource.place(&fault.path, None),
                    format!("{key}: {}", secrets.hide(&fault.to_string())),
                )
            }));
        }
    }
    findings
}
