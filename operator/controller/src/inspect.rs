//! How an owner's live objects compare with what was applied, for `becket status NAME`.

use becket_apply::redact::{LONGEST_CONDITION, Secrets};
use becket_apply::{Finding, Trigger, Unlimited};
use becket_cluster::AdminClient;
use becket_plan::{Owner, OwnerKind};

use crate::addon;
use crate::diff::dry_run_controller;
use crate::error::Error;
use crate::events::Reporter;
use crate::queue::Request;
use crate::settings::Settings;
use crate::tracker::OwnerTracker;

/// The objects of the owner's record, in the order of installation. It writes nothing. `secrets` gathers
/// the secret values that it comes across.
pub async fn inspect(client: &AdminClient, owner: &Owner, secrets: &Secrets) -> Result<Vec<Finding>, Error> {
    let controller = dry_run_controller(client, Settings::default()).await?;
    let request = Request::of_all(Trigger::Retry);
    let tracker = OwnerTracker::new(&controller, owner, request);
    let (reporter, _) = Reporter::new(&controller, owner);
    let limits = Unlimited::default();
    let cx = tracker.context(&reporter, secrets, &limits);
    let findings = match owner.kind {
        OwnerKind::Addon => addon::inspect(&cx, &controller).await.map_err(|error| error.to_string()),
        OwnerKind::HelmChart => {
            let has_own_crds = controller.crds.has_helm_chart();
            becket_release::inspect(&cx, &controller.releases, has_own_crds).await.map_err(|error| error.to_string())
        }
    };
    findings.map_err(|message| Error::Inspection(secrets.mask(&message, LONGEST_CONDITION)))
}
