//! What `run` would do: its own passes, made with a client that only rehearses its writes.
//!
//! Hooks are taken to succeed and objects to become healthy. Files go before charts, and instead of waiting for time to
//! pass, each round starts with the grace period over.

mod display;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{FINALIZER, HELM_GROUP, OWNER, SYSTEM_NAMESPACE};
use becket_cluster::{Client, Effect, Error, Item, Query};
use becket_directory::Scanner;
use becket_plan::json::label;
use becket_plan::{ObjectKey, Owner, OwnerKind, Selector};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::task::JoinSet;

pub use self::display::Change;
use crate::context::{Context, owner_kind};
use crate::files::Files;
use crate::pass::{Memory, Pass, Verdict};
use crate::redact::Secrets;
use crate::registry::Registry;
use crate::{Monitor, Settings, actor, definitions, files};

/// Longer than any round takes.
const GRACE: Duration = Duration::from_secs(3600);
const PASSES_AT_ONCE: usize = 8;
/// Beyond one for each owner, which a chain of dependencies can need.
const SPARE_ROUNDS: usize = 10;

/// What would happen to one owner.
#[derive(Default)]
pub struct Forecast {
    /// `None` for objects that carry no owner's label, such as those under a chart's `crds/`.
    pub owner: Option<Owner>,
    pub notes: Vec<Note>,
    pub changes: Vec<Change>,
    /// Why it would not be Ready.
    pub setback: Option<(Reason, String)>,
}

#[derive(PartialEq)]
pub enum Note {
    Event(Reason, String),
    Hook { event: String, kind: String, name: String },
    Reinstall { cause: String, deleted: Vec<ObjectKey>, kept: Vec<(ObjectKey, &'static str)> },
}

/// What an owner's passes have left.
#[derive(Default)]
struct Trace {
    memory: Memory,
    secrets: Secrets,
    notes: Vec<Note>,
    setback: Option<(Reason, String)>,
}

struct Preview {
    context: Arc<Context>,
    traces: BTreeMap<Owner, Trace>,
    effects: Vec<Effect>,
}

/// Makes only reads and dry runs. Owners that would stay as they are, and be Ready, are left out.
pub async fn preview(client: &Client, settings: Settings) -> Result<Vec<Forecast>, String> {
    let (context, mut scanner) = rehearse(client, Settings { grace: GRACE, once: true, ..settings }).await?;
    let mut scanning = JoinSet::new();
    if !context.settings.manifests.directories.is_empty() {
        scanner.resume(files::known_addons(&context.client).await.map_err(|error| error.with_advice())?);
        scanning.spawn(files::keep_scanning(context.clone(), scanner));
        tokio::select! {
            () = context.files.rescan() => {}
            _ = scanning.join_next() => return Err(crate::context::internal_error().message),
        }
    }
    let mut preview = Preview { context, traces: BTreeMap::new(), effects: Vec::new() };
    preview.settle().await.map_err(|error| error.with_advice())?;
    Ok(preview.into_forecasts())
}

/// A context in which nothing is written, with the CRDs as `run` would leave them.
pub(crate) async fn rehearse(client: &Client, settings: Settings) -> Result<(Arc<Context>, Scanner), String> {
    let selector = Selector::parse(&settings.selector).map_err(|cause| format!("--selector: {cause}"))?;
    let scanner = Scanner::new(settings.manifests.clone());
    let files = Files::new(&scanner);
    let (client, monitor) = (client.rehearsing(FINALIZER), Arc::new(Monitor::new(client)));
    let context = Arc::new(Context::new(client, settings, selector, Registry::new().0, files, monitor));
    context.catalogue.fresh().await.map_err(|error| error.with_advice())?;
    definitions::install(&context).await.map_err(|error| error.with_advice())?;
    Ok((context, scanner))
}

impl Preview {
    /// Makes rounds until one changes nothing.
    async fn settle(&mut self) -> Result<(), Error> {
        let mut setbacks = Vec::new();
        let mut round = 0;
        while round < self.traces.len() + SPARE_ROUNDS {
            let mut has_moved = false;
            for kind in [OwnerKind::Addon, OwnerKind::HelmChart] {
                if round == 0 {
                    self.announce_existing(kind).await?;
                }
                self.run_due(kind).await;
                has_moved |= self.spread_effects().await?;
            }
            let now: Vec<_> = self.traces.values().map(|trace| trace.setback.clone()).collect();
            if std::mem::replace(&mut setbacks, now) == setbacks && !has_moved {
                break;
            }
            for (owner, Trace { memory, .. }) in &mut self.traces {
                memory.grace_began = memory.grace_began.and_then(|began| began.checked_sub(GRACE));
                self.context.registry.nudge(owner);
            }
            round += 1;
        }
        Ok(())
    }

    async fn announce_existing(&self, kind: OwnerKind) -> Result<(), Error> {
        let namespace = match kind {
            // With no directory the question is about the HelmCharts, not about every file being gone.
            OwnerKind::Addon if self.context.settings.manifests.directories.is_empty() => return Ok(()),
            OwnerKind::Addon => SYSTEM_NAMESPACE,
            OwnerKind::HelmChart => "",
        };
        let path = owner_kind(kind).within(namespace)?;
        let announce = |Item { metadata, .. }| {
            self.context.registry.announce(&Owner { kind, namespace: metadata.namespace, name: metadata.name });
        };
        self.context.client.list_each(&path, &Query::default(), announce).await.map(drop)
    }

    async fn run_due(&mut self, kind: OwnerKind) {
        let due = self.context.registry.busy().into_iter().filter(|owner| owner.kind == kind);
        let traces: Vec<_> = due.map(|owner| (self.traces.remove(&owner).unwrap_or_default(), owner)).collect();
        let passes = traces.into_iter().map(|(trace, owner)| run_pass(self.context.clone(), owner, trace));
        self.traces.extend(futures::stream::iter(passes).buffer_unordered(PASSES_AT_ONCE).collect::<Vec<_>>().await);
    }

    /// Does the work of the watches, which see nothing of a rehearsal. Returns whether there were new effects.
    async fn spread_effects(&mut self) -> Result<bool, Error> {
        let before = std::mem::replace(&mut self.effects, self.context.client.effects());
        let known: HashMap<_, _> = before.iter().map(|effect| (display::key_of(effect), effect)).collect();
        let mut has_new_kinds = false;
        for effect in &self.effects {
            let key = display::key_of(effect);
            if known.get(&key) != Some(&effect) {
                has_new_kinds |= becket_plan::kinds::is_crd(&key);
                if key.group == HELM_GROUP {
                    self.context.registry.announce(&Owner::chart(&key.namespace, &key.name));
                }
            }
        }
        if has_new_kinds {
            self.context.registry.kinds_changed(&*self.context.catalogue.read().await?);
        }
        Ok(before != self.effects)
    }

    fn into_forecasts(self) -> Vec<Forecast> {
        let by_id: HashMap<_, _> = self.traces.iter().map(|(owner, trace)| (owner.id(), (owner, trace))).collect();
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        for effect in &self.effects {
            let sides = [&effect.after, &effect.before].into_iter().flatten();
            let owners: Vec<_> = sides.filter_map(|object| by_id.get(label(object, OWNER)?)).collect();
            // A HelmChart's values may be what its release puts in a Secret.
            let key = display::key_of(effect);
            let described =
                self.traces.get(&Owner::chart(&key.namespace, &key.name)).filter(|_| key.group == HELM_GROUP);
            let traces = owners.iter().map(|(_, trace)| *trace).chain(described);
            let secrets: Vec<_> = traces.map(|trace| &trace.secrets).collect();
            let owner = owners.first().map(|(owner, _)| Owner::clone(owner));
            changes.entry(owner).or_default().extend(Change::of(effect, &secrets));
        }
        let unowned = Forecast { changes: changes.remove(&None).unwrap_or_default(), ..Forecast::default() };
        let owned = self.traces.into_iter().map(|(owner, Trace { notes, setback, .. })| {
            let owner = Some(owner);
            Forecast { changes: changes.remove(&owner).unwrap_or_default(), owner, notes, setback }
        });
        let has_news = |one: &Forecast| !one.notes.is_empty() || !one.changes.is_empty() || one.setback.is_some();
        owned.chain([unowned]).filter(has_news).collect()
    }
}

async fn run_pass(context: Arc<Context>, owner: Owner, mut trace: Trace) -> (Owner, Trace) {
    let work = context.registry.begin(&owner);
    let mut pass = Pass::new(context.clone(), owner.clone(), work, &mut trace.memory, None);
    (pass.secrets, pass.notes) = (trace.secrets, Some(Mutex::new(trace.notes)));
    let outcome = actor::reconcile(&mut pass).await;
    trace.setback = outcome.as_ref().err().map(|setback| (setback.reason, pass.masked(setback).message));
    trace.notes = pass.notes.iter().flat_map(|notes| std::mem::take(&mut *notes.lock())).collect();
    trace.secrets = pass.secrets;
    let reason = match outcome {
        Ok(Verdict::Ready { .. }) => Some(Reason::InSync),
        Ok(Verdict::Gone | Verdict::NotMine) => None,
        Err(setback) => Some(setback.reason),
    };
    context.registry.end(&owner, reason);
    (owner, trace)
}

impl Pass<'_> {
    pub(crate) fn is_preview(&self) -> bool {
        self.notes.is_some()
    }

    /// Tells a preview something that the objects alone do not show. A retry does not tell it twice.
    pub(crate) fn foresee(&self, note: impl FnOnce() -> Note) {
        if let Some(mut notes) = self.notes.as_ref().map(Mutex::lock) {
            let note = Some(note()).filter(|note| !notes.contains(note));
            notes.extend(note);
        }
    }
}
