//! How an owner's live objects compare with what was applied, for `becket status NAME`.

use std::collections::HashSet;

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

/// The objects of the owner's record, in the order of installation. It writes nothing.
pub async fn inspect(client: &AdminClient, owner: &Owner) -> Result<Vec<Finding>, Error> {
    let controller = dry_run_controller(client, Settings::default()).await?;
    let request = Request {
        triggered_at: tokio::time::Instant::now(),
        trigger: Trigger::Retry,
        dirty_objects: HashSet::new(),
        dirty_inputs: HashSet::new(),
        was_ready: false,
    };
    let (tracker, secrets) = (OwnerTracker::new(&controller, owner, request), Secrets::default());
    let (reporter, _) = Reporter::new(&controller, owner);
    let limits = Unlimited::default();
    let cx = tracker.context(&reporter, &secrets, &limits);
    let findings = match owner.kind {
        OwnerKind::Addon => addon::inspect(&cx, &controller).await.map_err(|error| error.to_string()),
        OwnerKind::HelmChart => {
            let has_own_crds = controller.crds.has_helm_chart();
            becket_release::inspect(&cx, &controller.releases, has_own_crds).await.map_err(|error| error.to_string())
        }
    };
    findings.map_err(|message| Error::Inspection(secrets.mask(&message, LONGEST_CONDITION)))
}
