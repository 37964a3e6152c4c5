use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a condition stands or an Event was written. The name is the text that users see, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Reason {
    /// Everything is applied, and the cluster matches it.
    InSync,
    /// For the condition `Healthy`: every object is as its spec asks.
    Healthy,

    // Under way, or stopped on purpose.
    /// An install, upgrade or repair is under way.
    Progressing,
    /// `suspend` or the annotation `becket.dev/suspend` stops all writes.
    Suspended,
    /// A HelmChart in `dependsOn` is missing or not Ready, or a file that holds part of the input is not applied.
    DependencyNotReady,
    /// The cluster does not serve a kind that is needed. becket goes on when the CRD arrives.
    KindMissing,
    /// Another helm has an operation pending on the release. becket waits for that helm until `timeout`.
    Locked,
    /// An object, or its namespace, is being deleted. It is created again once it is gone.
    Terminating,
    /// The HelmChart is being deleted.
    Uninstalling,
    /// A `.skip` file names the Addon's file. Its objects are left alone.
    FileSkipped,
    /// The Addon's file was removed. Its objects stay, and are no longer repaired.
    FileGone,
    /// The Addon's file is blank, and may be half written. Nothing is pruned.
    FileEmpty,
    /// k3s or RKE2 reads the Addon's file too, and has not applied this content. Its objects are left alone.
    LeftToServer,
    /// A change would delete more objects than `--max-prune` allows. `becket sync` lets it go on.
    PruneHeld,
    /// A change waits for `becket resume` after `becket hold`, or for the `window`. What is deployed is still repaired.
    Held,

    // Faults.
    /// A field cannot be used as it is written. The message names it.
    InvalidSpec,
    /// The file cannot be read, filled in or parsed, or an object in it is faulty. Nothing is pruned.
    InvalidFile,
    /// The file's directory is missing, unreadable or suddenly empty. Nothing is pruned.
    DirectoryUnavailable,
    /// A Secret or ConfigMap that holds values, or one of its keys, is missing or not a values file.
    ValuesUnavailable,
    /// The chart, or a git or OCI source, cannot be fetched or is refused. What is installed is still repaired.
    SourceUnavailable,
    /// The chart does not render with these values.
    RenderFailed,
    /// An item of `patches` is invalid or matches nothing.
    PatchFailed,
    /// `dependsOn` leads back to this HelmChart.
    DependencyCycle,
    /// `--require-service-account` is on, and the HelmChart has no `serviceAccountName`.
    ServiceAccountRequired,
    /// An object or the release belongs to another owner, which the message names.
    Conflict,
    /// The release does not fit in a Secret, or in the memory budget. Nothing was applied.
    TooLarge,
    /// The API server refused an object. becket keeps trying.
    ApplyFailed,
    /// The API server rejects a change to an object as invalid, and `failurePolicy` allows no delete.
    InvalidPatch,
    /// Only a delete would repair an object, and that would lose data or could not be undone.
    ReinstallRefused,
    /// A hook failed or timed out. The message has its last log lines.
    HookFailed,
    /// With `test`, a test hook failed.
    TestFailed,
    /// For the condition `Healthy`: an object or its pod fails. For `Ready`, with `wait`: it has not become healthy.
    Unhealthy,
    /// An earlier revision is in force until the input changes, after a failed upgrade or `becket rollback`.
    RolledBack,
    /// The rollback that was asked for cannot start. New input waits until `becket resume` withdraws the request.
    RollbackRefused,
    /// With `drift.mode: report`, the live objects differ from the manifest.
    Drifted,
    /// Another controller keeps undoing a repair, so becket repairs the object less and less often.
    Contested,
    /// A request to the API server failed. becket keeps trying.
    ApiError,
    /// The record, a Secret in `kube-system`, is intact, but this becket cannot read it. A newer one may have written it.
    RecordUnreadable,
    /// becket has met a fault of its own. Other HelmCharts and Addons are not affected.
    InternalError,

    // Events only.
    /// The release's first revision was deployed.
    Installed,
    /// A new revision was deployed.
    Upgraded,
    /// An existing release was taken over as it stood.
    Adopted,
    /// A git or OCI source gave a new commit or digest.
    Fetched,
    /// New content of a file was applied.
    Applied,
    /// Drift was undone.
    Repaired,
    /// A manual `helm upgrade`, `rollback` or `uninstall` was undone.
    Restored,
    /// After an invalid patch, the release was uninstalled and installed again.
    Reinstalled,
    /// After an invalid patch, one object was replaced.
    Replaced,
    /// Objects that are no longer wanted were deleted.
    Pruned,
    /// A Service was created again, and could not get its cluster IP or a node port back.
    AddressLost,
    /// An object that is no longer wanted is retained, for example because it holds data.
    Kept,
    /// The HelmChart was taken over from k3s's helm-controller.
    TakenOver,
    /// The release was removed.
    Uninstalled,
    /// The release was left for plain helm.
    Orphaned,
    /// The chart rendered with a warning, or its output has a field that the schema lacks, which is dropped.
    RenderWarning,
    /// The source could not be asked for a newer chart. The release stays as it is.
    RefreshFailed,
    /// A file has one key twice in a map. The last counts, and nothing is pruned from the file.
    DuplicateKey,
}

impl Reason {
    /// Whether something is wrong, as opposed to fine, under way or stopped on purpose.
    pub fn is_fault(self) -> bool {
        (Self::InvalidSpec as u8..=Self::InternalError as u8).contains(&(self as u8))
    }

    /// Whether becket will go on without anyone's help, once what it waits for has happened.
    pub fn is_under_way(self) -> bool {
        use Reason::{ApiError, DependencyNotReady, KindMissing, Locked, Progressing, Terminating, Uninstalling};
        matches!(self, Progressing | DependencyNotReady | KindMissing | Locked | Terminating | Uninstalling | ApiError)
    }

    /// Whether the owner has nothing left to do: it is Ready, or its file is not becket's to apply.
    pub fn is_done(self) -> bool {
        matches!(self, Self::InSync | Self::FileGone | Self::FileSkipped | Self::LeftToServer)
    }

    /// Whether an operation that stops for this reason has failed. An API error only holds it up.
    pub fn is_failure(self) -> bool {
        self.is_fault() && self != Self::ApiError
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
