//! The checks that a new revision passes before anything is stored or applied.

use std::collections::HashMap;
use std::sync::Arc;

use becket_api::Reason;
use becket_api::names::OWNER;
use becket_plan::json::{is_terminating, label, text};
use becket_plan::{Claim, Live, Object, kinds};

use super::crds::refuse_stranding;
use super::history::{DEPLOYED, Document, Payload, StoredChart};
use super::loaded::Loaded;
use super::operation::pending;
use super::state::{Kind, Operation, Revision, Stage};
use super::{Release, parse};
use crate::keeper::{Failure, Keeper, conflict, defines};
use crate::setback::{Result, Retry, Setback};

const MOST_BRIEF_OBJECTS: usize = 20;

/// What this pass has worked out already, so that the operation need not do it again.
#[derive(Default)]
pub(super) struct Fresh {
    /// The chart in Helm's format, and the digest of the content that it is for.
    pub chart: Option<(String, Arc<StoredChart>)>,
    /// Held while the operation is brief, so that the next release of this chart finds it loaded.
    pub loaded: Option<Arc<Loaded>>,
    pub prepared: Option<Prepared>,
    /// The user has just asked for another try.
    pub is_sync: bool,
    /// The operation has compared the objects, and so has had them watched.
    pub has_applied: bool,
}

impl Fresh {
    pub fn is_brief(&self) -> bool {
        matches!(self.prepared, Some(Prepared { first_write: FirstWrite::Deployed(_), .. }))
    }
}

pub(super) struct Prepared {
    pub objects: Vec<Object>,
    pub live: Live,
    pub first_write: FirstWrite,
}

/// The revision as it is first written to Helm's history.
pub(super) enum FirstWrite {
    /// Before anything is applied, which takes Helm's lock.
    Pending(Payload),
    /// After a few writes with nothing to wait for. A lock held for milliseconds is not worth writing the chart twice:
    /// the record has the intent, and a helm that comes between is noticed when this write meets its revision.
    Deployed(Payload),
}

impl Release<'_, '_> {
    /// Makes the revision the record's operation, in the place of any that is unfinished.
    pub(super) async fn begin(
        &mut self,
        kind: Kind,
        revision: Revision,
        objects: Vec<Object>,
        found: Option<&Document>,
    ) -> Result<()> {
        for object in &objects {
            Keeper::check_annotations(object, Reason::RenderFailed)?;
            if object.key.name.is_empty() {
                let message = format!("a {} in the chart's output has no name", object.key.kind);
                return Err(Setback::new(Reason::RenderFailed, message));
            }
        }
        self.check_kinds(&objects, &revision, kind).await?;
        let is_brief = self.is_brief(kind, &revision, &objects).await?;
        let (status, description) = if is_brief { (DEPLOYED, &*revision.description) } else { pending(kind) };
        let payload = self.encode(&revision, status, description).await?;
        if !payload.fits() {
            let message = format!(
                "the release takes {} KiB in Helm's format, and a {} holds 1024; leave files out of the chart with .helmignore",
                payload.kibibytes(),
                revision.place.kind().name
            );
            return Err(Setback::new(Reason::TooLarge, message).retry(Retry::OnChange));
        }
        let live = self.check_live(&objects).await?;

        let mut interim = self.interim().await?;
        if let Some(found) = found {
            interim.extend(self.inherit(found, &revision.place).await?);
        }
        self.move_to(&revision);
        let mut owners = live.values().filter_map(|one| label(one.object.as_ref()?, OWNER));
        let inherits = !self.state().former.is_empty() || owners.any(|id| id != self.keeper.identity.id);
        let state = self.state_mut();
        state.rejected = None;
        state.operation = Some(Operation { interim: Arc::new(interim), inherits, ..Operation::new(kind, revision) });
        self.keeper.reprieve();
        self.keeper.pass.memory.fights.clear();
        let first_write = if is_brief { FirstWrite::Deployed(payload) } else { FirstWrite::Pending(payload) };
        self.fresh.prepared = Some(Prepared { objects, live, first_write });
        Ok(())
    }

    /// Whether there is nothing to wait for, and no doubt that the history can be written afterwards.
    async fn is_brief(&mut self, kind: Kind, revision: &Revision, objects: &[Object]) -> Result<bool> {
        let has_namespace = revision.place.id.namespace == self.spec.owner.namespace
            || self.history(&revision.place).await?.newest().is_some();
        Ok(has_namespace
            && objects.len() <= MOST_BRIEF_OBJECTS
            && !objects.iter().any(|object| kinds::is_crd(&object.key))
            && !kind.events().iter().any(|event| revision.rendering.has_hooks_for(event))
            && !self.spec.waits()
            && self.spec.options.test != Some(true)
            && self.spec.account().is_none())
    }

    pub(super) fn move_to(&mut self, revision: &Revision) {
        let state = self.state_mut();
        let before = state.latest().map(|latest| latest.place.clone());
        state.former.extend(before);
        state.former.retain(|place| *place != revision.place);
    }

    /// The objects as the unfinished operation has left them, if there is one.
    pub(super) async fn interim(&mut self) -> Result<Vec<serde_json::Value>> {
        let Some(Operation { revision, interim, stage, .. }) = self.state().operation.clone() else {
            return Ok(Vec::new());
        };
        let mut objects = Vec::new();
        if stage != Stage::Before {
            objects = self.objects_in(&revision.rendering.manifest, &revision.place).await?;
            let inventory = &self.keeper.record.inventory;
            objects.retain(|object| {
                inventory.get(&object.key).is_some_and(|entry| entry.applied == Some(object.fingerprint))
            });
        }
        let bodies = interim.iter().cloned().chain(objects.into_iter().map(|object| object.body)).collect();
        let distinct = self.keeper.resolve(bodies, &revision.place.id.namespace, None).await?;
        Ok(distinct.into_iter().map(|object| object.body).collect())
    }

    /// Each kind must be served, or be defined by the release itself.
    async fn check_kinds(&mut self, objects: &[Object], revision: &Revision, kind: Kind) -> Result<()> {
        let [before, _] = kind.events();
        let hooks = revision.rendering.hooks.iter();
        let hooks = hooks.filter(|hook| hook.kind == kinds::CRD && hook.events.iter().any(|event| event == before));
        let hooks = hooks.map(|hook| parse(&hook.manifest)).collect::<Result<Vec<_>>>()?.concat();
        let defined: Vec<_> = objects.iter().map(|object| &object.body).chain(&hooks).filter_map(defines).collect();
        let distinct: HashMap<_, _> =
            objects.iter().map(|object| ((text(&object.body, "/apiVersion"), &object.key.kind), object)).collect();
        let mut undefined: Vec<_> =
            distinct.into_values().filter(|one| !defined.contains(&(&one.key.group, &one.key.kind))).collect();
        undefined.sort_by_key(|object| &object.key);
        for object in undefined {
            self.keeper.kind_of(object).await.map_err(|error| Setback::about(&object.key, &error))?;
        }
        Ok(())
    }

    async fn check_live(&mut self, objects: &[Object]) -> Result<Live> {
        let seen = self.keeper.observe_wanted(&objects.iter().collect::<Vec<_>>()).await?;
        Failure::join(seen.failures)?;
        let mut conflicts = Vec::new();
        for object in objects {
            let Some((observed, live)) = seen.live.get(&object.key).and_then(|one| Some((one, one.object.as_ref()?)))
            else {
                continue;
            };
            match &observed.claim {
                Claim::Other(other) if !is_terminating(live) => conflicts.push(conflict(&object.key, other)),
                _ if kinds::is_crd(&object.key) => refuse_stranding(object, live)?,
                _ => {}
            }
        }
        if !conflicts.is_empty() {
            self.keeper.wait_for(objects);
        }
        Setback::join(conflicts).map(|()| seen.live)
    }
}
