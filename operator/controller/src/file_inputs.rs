//! Whether a HelmChart's inputs are as the directory says.
//!
//! Files are applied one by one, and an edit by hand is undone only after it was made. In between, the cluster holds a
//! mixture that nobody asked for, and a HelmChart must not be rendered from it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::manifest::to_objects;
use becket_apply::{NotReady, Result, Retry, Step, inputs};
use becket_cluster::metadata_of;
use becket_directory::{Absence, File, State};
use becket_plan::json::text;
use becket_plan::{Claim, Desired, DriftPolicy, Identity, Live, ObjectKey, Observed, Owner, OwnerKind, Stored, plan};
use becket_store::{Record, read_record};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::addon::helm_resources;
use crate::controller::Controller;
use crate::index::ObservedVersion;
use crate::k3s_server::{self, ServerFile};

/// An Addon that is being reconciled usually ends within this time, which spares the HelmChart a retry.
const BRIEF_WAIT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);

/// An input, as a reconcile has read it.
#[derive(Clone)]
pub(crate) struct Input {
    pub key: ObjectKey,
    pub version: ObservedVersion,
    /// The owner label that it has, or last had.
    pub owner_id: Option<String>,
}

pub(crate) enum Obstacle {
    /// This Addon has yet to apply the input, or to put it right.
    Unapplied(Owner),
    /// The input has left this Addon's file, and is about to be pruned.
    Leaving(Owner),
    /// This Addon's file cannot be read, and may hold the input.
    Unreadable(Owner),
}

/// The first input that is not as the directory says.
pub(crate) async fn first_obstacle(controller: &Controller, inputs: &[Input]) -> Result<Option<(ObjectKey, Obstacle)>> {
    for input in inputs {
        if let Some(obstacle) = obstacle(controller, input).await? {
            return Ok(Some((input.key.clone(), obstacle)));
        }
    }
    let missing = inputs.iter().filter(|input| input.version == ObservedVersion::ABSENT).map(|input| input.key.clone());
    let mention = controller.contents.mentions(&controller.files, missing.collect(), true).await?.into_iter().next();
    Ok(mention.map(|(key, file)| (key, Obstacle::Unreadable(Owner::addon(&file.name)))))
}

impl Obstacle {
    /// Only an Addon that is on its way makes this `Progressing`, or `--once` would wait for ever for one that has failed.
    pub fn waiting(&self, controller: &Controller, key: &ObjectKey) -> Step {
        let (addon, what) = match self {
            Self::Unapplied(addon) => (addon, format!("to apply {key} as its file has it")),
            Self::Leaving(addon) => (addon, format!("to prune {key}, which has left its file")),
            Self::Unreadable(addon) => (addon, format!("to be readable, as its file may hold {key}")),
        };
        let (reason, retry) = match controller.queue.is_under_way(addon) {
            true => (Reason::Progressing, Retry::After(Duration::from_secs(1))),
            false if controller.queue.is_held(addon) => (Reason::Held, Retry::Backoff),
            false => (Reason::DependencyNotReady, Retry::Backoff),
        };
        NotReady::new(reason, format!("waiting for {addon} {what}"), retry).into()
    }
}

async fn obstacle(controller: &Controller, input: &Input) -> Result<Option<Obstacle>> {
    let holders = controller.contents.holders(&controller.files, &input.key).await?;
    let is_labelled = |file: &&Arc<File>| Some(Owner::addon(&file.name).id()) == input.owner_id;
    let Some(file) = holders.iter().find(is_labelled).or(holders.first()) else {
        return obstacle_in_no_file(controller, input).await;
    };
    // What k3s has written is deployed as it stands.
    if k3s_server::read(controller, file).await? != ServerFile::BecketsOwn {
        return Ok(None);
    }
    let (addon, deadline) = (Owner::addon(&file.name), Instant::now() + BRIEF_WAIT);
    while controller.queue.is_running_or_repairing(&addon) && Instant::now() < deadline {
        sleep(POLL).await;
    }
    let record = read_record(&controller.client, &addon.id()).await?.unwrap_or_default();
    let is_current = record.file.as_ref().is_some_and(|known| {
        file.state == State::Present { checksum: known.checksum.clone() } && file.path.to_string_lossy() == known.source
    });
    let is_applied = is_current && !record.is_disowned && is_as_recorded(controller, &addon, &record, input).await?;
    Ok((!is_applied && !is_suspended(controller, &addon).await?).then_some(Obstacle::Unapplied(addon)))
}

/// For an input that no readable file holds now. One may have held it a moment ago, or may be another instance's.
async fn obstacle_in_no_file(controller: &Controller, input: &Input) -> Result<Option<Obstacle>> {
    let Controller { client, files, settings, .. } = controller;
    let Some(id) = input.owner_id.as_ref().filter(|id| OwnerKind::of_id(id) == Some(OwnerKind::Addon)) else {
        return Ok(None);
    };
    let Some(record) = read_record(client, id).await? else {
        let file = files.snapshot().values().find(|file| Owner::addon(&file.name).id() == *id).cloned();
        let unreadable = file.filter(|file| matches!(file.state, State::Broken(_) | State::Empty | State::Unfinished));
        return Ok(unreadable.map(|file| Obstacle::Unreadable(Owner::addon(&file.name))));
    };
    let (Some(addon), Some(known), Some(_)) = (record.owner.clone(), &record.file, record.inventory.get(&input.key))
    else {
        return Ok(None);
    };
    if k3s_server::addon_of(controller, Path::new(&known.source)).is_some() {
        return Ok(None);
    }
    let (is_wanted, exists) = (record.wants(&input.key), input.version != ObservedVersion::ABSENT);
    let obstacle =
        match (files.get(&addon.name).map(|file| file.state.clone()), files.absence(Path::new(&known.source))) {
            (Some(State::Skipped), _) => None,
            (Some(State::Present { checksum }), _) if is_wanted && checksum == known.checksum => {
                Some(Obstacle::Unreadable(addon.clone()))
            }
            (Some(State::Present { .. }), _) if is_wanted => Some(Obstacle::Unapplied(addon.clone())),
            (Some(State::Present { .. } | State::Disabled), _) => exists.then(|| Obstacle::Leaving(addon.clone())),
            (Some(_), _) | (None, Some(Absence::Unknown)) => is_wanted.then(|| Obstacle::Unreadable(addon.clone())),
            (None, Some(Absence::Removed)) if settings.prune && exists => Some(Obstacle::Leaving(addon.clone())),
            (None, None)
                if is_wanted
                    && !settings.selector.is_empty()
                    && !is_as_recorded(controller, &addon, &record, input).await? =>
            {
                Some(Obstacle::Unapplied(addon.clone()))
            }
            (None, _) => None,
        };
    Ok(if obstacle.is_some() && is_suspended(controller, &addon).await? { None } else { obstacle })
}

/// Whether the input is still as it was read, and the Addon would leave it so.
async fn is_as_recorded(controller: &Controller, addon: &Owner, record: &Record, input: &Input) -> Result<bool> {
    let (key, discovery, identity) = (&input.key, controller.discovery.last(), Identity::new(addon, None));
    let (Some(file), Some(kind)) = (&record.file, discovery.preferred(&key.group, &key.kind)) else { return Ok(false) };
    let object: Option<Value> = controller.client.get(kind, key).await?;
    if !ObservedVersion::of(object.as_ref().map(metadata_of).as_ref()).matches(Some(input.version), false) {
        return Ok(false);
    }
    let is_named = |body: &&Value| body["kind"] == key.kind && text(body, "/metadata/name") == key.name;
    let mut bodies: Vec<_> = file.objects.iter().filter(is_named).cloned().collect();
    bodies.iter_mut().for_each(|body| helm_resources::adapt(controller, Path::new(&file.source), body));
    let objects = to_objects(bodies, "default", Some(&identity), &discovery, &record.inventory);
    // If a chart has the object, the file's copy is in conflict with it and will never be applied.
    let is_a_charts = input.owner_id.as_ref().is_some_and(|id| OwnerKind::of_id(id) == Some(OwnerKind::HelmChart));
    let live = Live::from([(key.clone(), Observed { object, claim: Claim::Mine, ..Observed::default() })]);
    let desired = Desired { objects: &objects, drift: &DriftPolicy::default(), rollout: false };
    Ok((is_a_charts && record.is_waiting)
        || plan(&desired, &Stored { inventory: &record.inventory, previous: &[] }, &live).is_empty())
}

async fn is_suspended(controller: &Controller, addon: &Owner) -> Result<bool> {
    let metadata = controller.client.get_metadata(&addon.kind.into(), &addon.key()).await?;
    Ok(metadata.as_ref().is_some_and(inputs::is_suspended))
}
