//! The part of the record that is about a Helm release. This is a stored format, under the rules in `record.rs`.

use std::fmt;
use std::sync::Arc;

use becket_api::Reason;
use becket_chart::Hook;
use becket_plan::json::text;
use becket_plan::{Entry, ObjectKey, ReleaseId, kinds};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::clock::timestamp;
use crate::{CapabilitiesUsed, SavedRendering, StorageLocation};

/// With the latest revision, that is as many as helm keeps by default.
const MOST_EARLIER: usize = 9;
const MOST_SAVED: usize = 5;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseRecord {
    pub deployed: Option<Revision>,
    /// Under way, or failed and to be tried again.
    pub operation: Option<Operation>,
    #[serde(rename = "rejected")]
    pub rolled_back: Option<RolledBack>,
    /// Where the release was before it was renamed. Those histories are purged once it is deployed in the new place.
    #[serde(rename = "former")]
    pub former_locations: Vec<StorageLocation>,
    /// The events of an uninstall whose hooks have run, or are to be skipped.
    #[serde(rename = "settledEvents")]
    pub finished_hook_events: Vec<String>,
    /// Objects that were templates and are now hooks. They are out of the inventory, so that no upgrade prunes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_templates: Vec<(ObjectKey, Entry)>,
    /// The revisions that are neither deployed nor under way any more, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierRevision>,
    /// The value of the rollback annotation for which a rollback has been started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_request: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    #[serde(rename = "place")]
    pub location: StorageLocation,
    pub number: u32,
    pub input: InputDigests,
    #[serde(rename = "assumptions")]
    pub capabilities_used: CapabilitiesUsed,
    pub rendering: Arc<Rendering>,
    pub first_deployed: String,
    pub last_deployed: String,
    pub description: String,
    #[serde(rename = "runs")]
    pub hook_runs: Vec<HookRun>,
    /// What had changed, for `becket history`. It is empty where the description says why the revision was made.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// The commit or digest at which its input was read, if that came from git or OCI.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EarlierRevision {
    /// Its rendering has only the chart's name and versions, and what must be masked if it was never saved.
    pub revision: Revision,
    pub was_deployed: bool,
    /// Where the whole rendering is, for the last few that were deployed.
    pub saved: Option<SavedRendering>,
}

/// What a revision was made from. The first four fields are digests.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InputDigests {
    /// Covers all input that is known before the chart is fetched. While it is unchanged, only a refresh fetches.
    pub request: String,
    /// Covers all that decides the output, so a change to it means a new revision.
    pub content: String,
    /// Covers the spec. While it is unchanged, a HelmChart that names no version stays at `version`.
    pub spec: String,
    /// Covers the fields that name the chart.
    pub source: String,
    /// The chart's version.
    pub version: String,
    /// The archive's digest, under which the cache has it.
    pub archive: String,
    /// The value of the sync annotation.
    pub sync: String,
    /// Set if there was a HelmChartConfig: its owner label, which is empty if no file or chart held it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_owner: Option<String>,
    /// Covers the keys of `verify`, if the archive was verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified_with: Option<String>,
}

/// What a chart gave for one input. The revisions that restore or reinstall it share this.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rendering {
    pub manifest: String,
    pub hooks: Vec<Hook>,
    pub notes: String,
    /// The user's values, merged.
    pub config: Value,
    /// What came from Secrets, as values or through `lookup`, so that a reconcile that does not read those can mask it.
    pub secret_values: Vec<Value>,
    /// The chart's `Chart.yaml`.
    pub metadata: Value,
    /// The files under `crds/`, unless they are skipped.
    pub crds: Vec<String>,
    pub crd_names: Vec<String>,
    pub upgrades_crds: bool,
    /// What the templates saw as `.Release.Revision` and `.Release.IsUpgrade`.
    pub as_revision: u32,
    pub as_upgrade: bool,
    /// About the memory, in bytes, that a reconcile needs for it. A record may lack this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<usize>,
}

/// One run of one hook.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    /// The hook's index in the rendering.
    pub hook: usize,
    pub event: String,
    pub phase: HookPhase,
    pub started_at: i64,
    pub completed_at: Option<i64>,
    /// The Job or Pod that must finish.
    pub awaited: Option<ObjectKey>,
    /// The hook's object existed and held data, so it was left as it was.
    pub is_skipped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
pub enum HookPhase {
    Running,
    Succeeded,
    Failed,
}

/// A revision on its way to being deployed.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub kind: OperationKind,
    pub revision: Revision,
    #[serde(rename = "stage")]
    pub phase: Phase,
    /// The operation takes on objects that were running under another release.
    pub inherits: bool,
    /// Objects as an abandoned revision or another helm left them. They show which fields this revision drops.
    #[serde(rename = "interim")]
    pub last_applied: Arc<Vec<Value>>,
    /// When the wait for health began.
    pub waiting_since: Option<i64>,
    /// Why the last attempt failed.
    pub failure: Option<Failure>,
    /// The input that the operation was started for had `pruneData: true`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prunes_data: bool,
    /// A reinstall that began as an upgrade. To the application, whose data stays, it still is one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_upgrade: bool,
    /// A reinstall that began as a rollback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_rollback: bool,
    /// When the server first refused an object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_since: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum OperationKind {
    Install,
    Upgrade,
    /// Back to the deployed revision after a failed upgrade, or to the one that `becket rollback` names.
    Rollback,
    /// Back to the deployed revision, after helm was run by hand. It runs no hooks.
    Restore,
    /// An install over what an uninstall has left, or is to leave.
    Reinstall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    /// Taking Helm's lock and running the pre hooks. No object is touched yet, so the deployed revision is repaired.
    #[serde(rename = "Before")]
    PreHooks,
    /// Applying, pruning and waiting for health.
    Applying,
    /// Running the post hooks and tests, and marking the revision deployed.
    #[serde(rename = "After")]
    PostHooks,
}

/// The message is masked, as it is shown again as it stands.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
}

/// An input whose upgrade was rolled back, and which is therefore not tried again.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolledBack {
    pub input: InputDigests,
    #[serde(rename = "setback")]
    pub failure: Failure,
    /// `becket rollback` asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_requested: bool,
}

impl ReleaseRecord {
    /// The operation's revision, or else the deployed one.
    pub fn latest(&self) -> Option<&Revision> {
        self.operation.as_ref().map(|operation| &operation.revision).or(self.deployed.as_ref())
    }

    pub fn latest_mut(&mut self) -> Option<&mut Revision> {
        self.operation.as_mut().map(|operation| &mut operation.revision).or(self.deployed.as_mut())
    }

    /// The deployed revision, unless it is that of a release under another name.
    pub fn deployed_at(&self, location: &StorageLocation) -> Option<&Revision> {
        self.deployed.as_ref().filter(|deployed| deployed.location == *location)
    }

    /// The input that was last acted on.
    pub fn input(&self) -> Option<&InputDigests> {
        self.rolled_back.as_ref().map(|rolled_back| &rolled_back.input).or(self.latest().map(|latest| &latest.input))
    }

    pub fn set_input(&mut self, input: InputDigests) {
        if let Some(rolled_back) = &mut self.rolled_back {
            rolled_back.input = input;
        } else if let Some(latest) = self.latest_mut() {
            latest.input = input;
        }
    }

    /// Whether `becket rollback` has put an earlier revision in the place of the input.
    pub fn is_rolled_back_by_request(&self) -> bool {
        self.rolled_back.as_ref().is_some_and(|rolled_back| rolled_back.is_requested)
    }

    /// Adds a revision to the earlier ones. Returns whether that has made a saved rendering needless.
    pub fn add_earlier(&mut self, revision: &Revision, was_deployed: bool, saved: Option<SavedRendering>) -> bool {
        let chart = &revision.rendering.metadata;
        let metadata = json!({"name": chart["name"], "version": chart["version"], "appVersion": chart["appVersion"]});
        let secret_values = if saved.is_none() { revision.rendering.secret_values.clone() } else { Vec::new() };
        let rendering = Arc::new(Rendering { metadata, secret_values, ..Rendering::default() });
        let revision = Revision { rendering, hook_runs: Vec::new(), ..revision.clone() };
        let before = self.saved_renderings();
        self.earlier.retain(|one| one.revision.location == revision.location && one.revision.number != revision.number);
        self.earlier.push(EarlierRevision { revision, was_deployed, saved });
        self.earlier.sort_by_key(|one| one.revision.number);

        // Repairs and failed upgrades must not crowd out what can be rolled back to.
        let mut kept = Vec::new();
        let mut is_newest_saved = |one: &mut EarlierRevision| {
            let is_new = one.saved.as_ref().is_some_and(|saved| !kept.contains(saved));
            one.saved.take_if(|_| is_new && kept.len() >= MOST_SAVED);
            kept.extend(one.saved.clone().filter(|_| is_new));
            is_new && one.saved.is_some()
        };
        let mut age = 0;
        self.earlier.reverse();
        self.earlier.retain_mut(|one| {
            age += 1;
            is_newest_saved(one) || age <= MOST_EARLIER
        });
        self.earlier.reverse();
        before.iter().any(|saved| !kept.contains(saved))
    }

    pub fn saved_renderings(&self) -> Vec<SavedRendering> {
        self.earlier.iter().filter_map(|one| one.saved.clone()).collect()
    }

    /// The key of the latest revision in Helm's history.
    pub fn storage_key(&self) -> Option<ObjectKey> {
        self.latest().map(|revision| revision.location.key(revision.number))
    }

    pub fn id(&self) -> Option<ReleaseId> {
        self.latest().map(|revision| revision.location.id.clone())
    }
}

impl Operation {
    pub fn new(kind: OperationKind, revision: Revision) -> Self {
        Self {
            kind,
            revision,
            phase: Phase::PreHooks,
            inherits: false,
            last_applied: Arc::default(),
            waiting_since: None,
            failure: None,
            prunes_data: false,
            was_upgrade: false,
            was_rollback: false,
            refused_since: None,
        }
    }

    /// What the chart's hooks and its users take the operation for.
    pub fn apparent_kind(&self) -> OperationKind {
        match self {
            Self { was_upgrade: true, .. } => OperationKind::Upgrade,
            Self { was_rollback: true, .. } => OperationKind::Rollback,
            Self { kind, .. } => *kind,
        }
    }

    pub fn has_hook_in(&self, phase: HookPhase) -> bool {
        self.revision.hook_runs.iter().any(|run| run.phase == phase)
    }
}

impl OperationKind {
    /// The hook events before and after the objects are applied.
    pub fn hook_events(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Install | Self::Reinstall => Some(("pre-install", "post-install")),
            Self::Upgrade => Some(("pre-upgrade", "post-upgrade")),
            Self::Rollback => Some(("pre-rollback", "post-rollback")),
            Self::Restore => None,
        }
    }
}

impl Revision {
    /// The same content as a new revision.
    pub fn again(&self, number: u32, description: String) -> Self {
        let (hook_runs, cause) = Default::default();
        Self { number, description, last_deployed: timestamp(), hook_runs, cause, ..self.clone() }
    }

    /// The Job or Pod of the hook that is running.
    pub fn awaited_hook(&self) -> Option<&ObjectKey> {
        self.hook_runs.iter().filter(|run| run.phase == HookPhase::Running).find_map(|run| run.awaited.as_ref())
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [name, version] = ["/name", "/version"].map(|field| text(&self.rendering.metadata, field));
        write!(formatter, "revision {} ({name} {version})", self.number)
    }
}

impl Rendering {
    /// Whether this is a CRD under `crds/`.
    pub fn ships(&self, key: &ObjectKey) -> bool {
        kinds::is_crd(key) && self.crd_names.contains(&key.name)
    }

    pub fn has_hooks_for(&self, event: &str) -> bool {
        self.hooks.iter().any(|hook| hook.events.iter().any(|one| one == event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Record;

    #[test]
    fn the_last_five_renderings_outlast_any_number_of_repairs_and_failures() {
        let sample: Record = serde_json::from_str(include_str!("record/format-1.json")).unwrap();
        let (model, mut record) = (sample.release.latest().unwrap().clone(), ReleaseRecord::default());
        let mut add = |number: u32, content: Option<u32>| {
            let saved = content.map(|content| SavedRendering { digest: content.to_string(), parts: 1 });
            record.add_earlier(&model.again(number, String::new()), saved.is_some(), saved)
        };
        assert_eq!(
            [1, 2, 3, 4, 5, 6].map(|number| add(number, Some(number))),
            [false, false, false, false, false, true]
        );
        assert!((7..30).all(|number| !add(number, Some(6).filter(|_| number % 2 == 0))));
        let numbers: Vec<_> = record.earlier.iter().map(|one| one.revision.number).collect();
        assert_eq!(numbers, [2, 3, 4, 5, 21, 22, 23, 24, 25, 26, 27, 28, 29]);
    }
}
