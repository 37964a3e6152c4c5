//! What a user does next, for each reason. `becket status`, the page and the manual all show these sentences.

use crate::reason::Reason;

impl Reason {
    /// `None` if there is nothing to do.
    pub fn advice(self) -> Option<&'static str> {
        Some(match self {
            Self::Suspended => "Run `becket resume NAME`, or take `suspend: true` out of the spec.",
            Self::DependencyNotReady => "Look at the HelmChart or Addon that the message names.",
            Self::KindMissing => "Install the CRD, or correct the object's `apiVersion` and `kind`.",
            Self::Locked => "Wait for the other helm. If it has died, becket goes on after the HelmChart's `timeout`.",
            Self::Terminating => "If this lasts, look at the finalizers of the object that the message names.",
            Self::FileSkipped => "Remove the `.skip` file to have the objects repaired again.",
            Self::FileGone => {
                "Put the file back, or delete the Addon to leave the objects for good. `--prune` deletes the objects, if \
                 the file's directory is among `--manifests` and is not empty."
            }
            Self::FileEmpty => "Finish the file. To delete all that the file held, leave only a comment in it.",
            Self::LeftToServer => "If k3s has not disabled the file and is not being upgraded, read k3s's log.",
            Self::PruneHeld => "If you meant the change, run the command in the message. Otherwise put the files back.",
            Self::Held => {
                "`becket diff`, with the operator's flags, shows the change. To end a hold, run `becket resume` on the \
                 HelmChart or Addon that is held."
            }
            Self::InvalidSpec => "Correct the field that the message names.",
            Self::InvalidFile => "Correct the file that the message names. `becket check` finds such mistakes early.",
            Self::DirectoryUnavailable => "Check the directory's mount, links and permissions, or its source's status.",
            Self::ValuesUnavailable => "Create or correct the Secret or ConfigMap, in the HelmChart's namespace.",
            Self::SourceUnavailable => {
                "Check the URL, the version, the credentials and the proxy. `becket sync NAME` tries again at once."
            }
            Self::RenderFailed => "Correct the values or the chart. `becket check` shows the error with no cluster.",
            Self::PatchFailed => "Compare the patch and its target with what `becket template` prints for the chart.",
            Self::DependencyCycle => "Take one of the named HelmCharts out of another's `dependsOn`.",
            Self::ServiceAccountRequired => {
                "Set `serviceAccountName` to a ServiceAccount of the HelmChart's namespace."
            }
            Self::Conflict => "Take the object out of one of its two owners. If it has no owner, set `takeOwnership`.",
            Self::TooLarge => "Make the chart or its output smaller, or raise the limit that the message names.",
            Self::ApplyFailed => "Correct what the API server objects to, such as a field, a quota or a missing right.",
            Self::InvalidPatch => "Undo the change, or set `failurePolicy` to `replace` or `reinstall`.",
            Self::ReinstallRefused => {
                "Undo the change. Or save the object's data, and then delete the object yourself."
            }
            Self::HookFailed | Self::TestFailed => {
                "Correct the cause that the hook's log shows. `becket sync NAME` runs the hook again at once."
            }
            Self::Unhealthy => {
                "`becket history NAME` shows what has changed. `becket rollback NAME` undoes the last upgrade."
            }
            Self::RolledBack => {
                "Correct the chart or its values, which ends the rollback. To retry the same upgrade, run \
                 `becket resume NAME`, or after an automatic rollback `becket sync NAME`."
            }
            Self::RollbackRefused => "Run `becket resume NAME`. `becket history NAME` shows which revisions are kept.",
            Self::Drifted => "Undo the edit, or set `drift.mode` to `repair`.",
            Self::Contested => "Stop the writer that the message names, or add the field to `drift.ignore`.",
            Self::ApiError => "If this lasts, check the API server, its webhooks and its aggregated APIs.",
            Self::RecordUnreadable => {
                "Run the version of becket that wrote the record, or restore the record's Secret."
            }
            Self::InternalError => "Report this to becket's maintainers, with becket's log.",
            _ => return None,
        })
    }
}
