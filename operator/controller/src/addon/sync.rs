//! Applying a file, and keeping its objects as it says.

use std::path::Path;
use std::time::Duration;

use becket_api::names::{HELM_GROUP, SYSTEM_NAMESPACE};
use becket_api::{Addon, Reason};
use becket_apply::inputs::patch_owner;
use becket_apply::redact::some_of;
use becket_apply::{
    Applied, ApplySet, NotReady, Outcome, Result, Retry, Role, Step, apply, apply_refused, blockers, compute, done,
    manifest, record, replace, retained,
};
use becket_chart::install_rank;
use becket_cluster::{Kind, MetadataExt, Mode, metadata_of};
use becket_directory::State;
use becket_plan::json::text;
use becket_plan::{Object, ObjectKey, Owner, kinds};
use becket_store::{FileRecord, Record, StoredRecord};
use serde_json::{Value, json};

use super::context::{AddonContext, AddonMemory};
use super::explain::explain;
use super::server_repair::{due_repairs, forget_applied, restore_marks};
use super::{helm_resources, prune};
use crate::events::Reporter;
use crate::k3s_server::ServerFile;

const SOON: Retry = Retry::After(Duration::from_secs(1));

/// How the record's objects relate to the file.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// This reconcile has read them from the file.
    New,
    Unchanged,
    /// The file cannot be read, so they are what it held before.
    LastKnown,
}

pub(super) async fn sync(
    cx: &AddonContext<'_>,
    reporter: &Reporter<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    addon: &mut Option<Addon>,
) -> Result<Outcome> {
    let source = cx.file.as_ref().map(|file| file.path.to_string_lossy().into_owned()).unwrap_or_default();
    let addon = match addon {
        Some(addon) => addon,
        None => addon.insert(create_addon(cx, reporter, &source).await?),
    };
    if addon.metadata.is_terminating() {
        return Ok(NotReady::new(Reason::Terminating, "the Addon is being deleted", Retry::Backoff).into());
    }
    if !set_in_spec(cx, reporter, addon, "source", &source).await? {
        return Ok(Outcome::Superseded);
    }
    if cx.server == ServerFile::NotApplied {
        return leave_to_server(cx, record, memory).await;
    }
    let content = match read_file(cx, record, memory, source).await? {
        Step::Done(content) => content,
        Step::Waiting(unreadable) => return Ok(repair_last_known(cx, record, memory, Some(addon), unreadable).await),
    };
    if let Some(not_ready) = NotReady::join(converge_and_save(cx, record, memory, content).await) {
        return Ok(not_ready.into());
    }
    let checksum = record.file.as_ref().map_or("", |file| &file.checksum);
    if !set_in_spec(cx, reporter, addon, "checksum", checksum).await? {
        return Ok(Outcome::Superseded);
    }
    let warning = record.file.as_ref().and_then(|file| file.duplicate_key.as_deref()).map(duplicate_key_warning);
    let message = warning.map_or("the file is applied and in sync".into(), |one| format!("the file is applied; {one}"));
    Ok(Outcome::Ready { message, requeue_at: None })
}

fn duplicate_key_warning(cause: &str) -> String {
    format!("{cause}; the last counts, and nothing is pruned from the file until that is corrected")
}

async fn leave_to_server(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
) -> Result<Outcome> {
    memory.repairs.clear();
    if record.exists() {
        record.disown();
        record::save(cx, record).await?;
    }
    let message = "the k3s or RKE2 server decides on this file and has not applied this content, so becket leaves the objects alone";
    Ok(NotReady::new(Reason::LeftToServer, message, Retry::OnChange).into())
}

/// For a file that cannot be read: repairs what it last held, prunes nothing, and reports `why`.
pub(super) async fn repair_last_known(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    addon: Option<&Addon>,
    why: NotReady,
) -> Outcome {
    let mut all = vec![why.clone()];
    // The Addon names the last content that was applied in full. A record that was restored from earlier has another.
    let applied = addon.map_or("", |addon| text(&addon.raw_spec, "/checksum"));
    let is_outdated = |file: &FileRecord| !applied.is_empty() && file.checksum != applied && file.previous.is_empty();
    if record.file.as_ref().is_some_and(|file| !is_outdated(file)) && !record.is_disowned {
        all.extend(converge_and_save(cx, record, memory, Content::LastKnown).await);
    }
    NotReady::join(all).unwrap_or(why).into()
}

async fn create_addon(cx: &AddonContext<'_>, reporter: &Reporter<'_>, source: &str) -> Result<Addon> {
    let kind = Kind::of::<Addon>();
    let body = json!({
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": cx.owner.name},
        "spec": {"source": source},
    });
    let mut addon = Addon::default();
    addon.metadata = metadata_of(&cx.admin.create(&kind, SYSTEM_NAMESPACE, &body, Mode::OWN).await?);
    addon.raw_spec = body["spec"].clone();
    cx.tracker.observed(Role::Input, &cx.owner.key(), Some(&addon.metadata));
    reporter.report_on(&addon);
    Ok(addon)
}

/// Returns false if the Addon has changed since it was read.
async fn set_in_spec(
    cx: &AddonContext<'_>,
    reporter: &Reporter<'_>,
    addon: &mut Addon,
    field: &str,
    value: &str,
) -> Result<bool> {
    if addon.raw_spec[field] == value {
        return Ok(true);
    }
    let is_patched = patch_owner(cx, &mut addon.metadata, json!({"spec": {field: value}})).await?;
    reporter.report_on(addon);
    Ok(is_patched)
}

/// Puts the file's content in the record, unless it is there already.
async fn read_file(
    cx: &AddonContext<'_>,
    record: &mut Record,
    memory: &mut AddonMemory,
    source: String,
) -> Result<Step<Content>> {
    let being_written = || NotReady::new(Reason::Progressing, "the file is still being written", SOON);
    let invalid = |message: &dyn std::fmt::Display| NotReady::new(Reason::InvalidFile, message, Retry::Backoff);
    let Some(file) = cx.file.clone() else { return Ok(being_written().into()) };
    let checksum = done!(match &file.state {
        State::Present { checksum } => Step::Done(checksum.clone()),
        State::Broken(message) => invalid(message).into(),
        State::Empty => {
            let message = "the file is empty and may be half written, so what it held stays; to prune that, leave a comment in it";
            NotReady::new(Reason::FileEmpty, message, Retry::OnChange).into()
        }
        State::Unfinished | State::Skipped | State::Disabled => being_written().into(),
    });
    if !record.is_disowned
        && record.file.as_ref().is_some_and(|known| known.checksum == checksum && known.source == source)
    {
        return Ok(Step::Done(Content::Unchanged));
    }
    let reader = cx.controller.files.reader.clone();
    let source_revision = reader.trees().of(&file.path).map(|tree| tree.revision.clone()).unwrap_or_default();
    let mut content = match compute(move || reader.read(&file)).await? {
        Ok(content) if content.checksum == checksum => content,
        Ok(_) => return Ok(being_written().into()),
        Err(error) => return Ok(invalid(&error).into()),
    };
    content.objects.sort_by_key(|object| install_rank(text(object, "/kind")));
    let before = record.file.take().unwrap_or_default();
    let previous = if before.previous.is_empty() { before.objects } else { before.previous };
    let becket_directory::Content { objects, problems, duplicate_key, .. } = content;
    duplicate_key.iter().for_each(|cause| cx.masked_event(Reason::DuplicateKey, &duplicate_key_warning(cause)));
    record.file = Some(FileRecord { source, checksum, objects, problems, duplicate_key, source_revision, previous });
    record.is_disowned = false;
    record.cancel_deletes();
    forget_applied(record);
    memory.grace.restart();
    memory.backoffs = Default::default();
    Ok(Step::Done(Content::New))
}

/// The objects of the record's file that `pick` chooses, ready to be applied.
pub(super) async fn resolve(
    cx: &AddonContext<'_>,
    record: &Record,
    pick: fn(&FileRecord) -> &Vec<Value>,
) -> Result<Vec<Object>> {
    let Some(file) = &record.file else { return Ok(Vec::new()) };
    let mut bodies = pick(file).clone();
    bodies.iter_mut().for_each(|body| helm_resources::adapt(cx.controller, Path::new(&file.source), body));
    manifest::resolve(cx, &record.inventory, bodies, "default", Some(&cx.identity)).await
}

/// Returns all that keeps the Addon from being Ready.
async fn converge_and_save(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    content: Content,
) -> Vec<NotReady> {
    let converged = converge(cx, record, memory, content).await.unwrap_or_else(|error| vec![error.not_ready()]);
    let errors = [retained::refresh(cx, record).await.err(), record::save(cx, record).await.err()];
    errors.into_iter().flatten().map(|error| error.not_ready()).chain(converged).collect()
}

async fn converge(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    content: Content,
) -> Result<Vec<NotReady>> {
    let objects = resolve(cx, record, |file| &file.objects).await?;
    let problems = record.file.as_ref().map(|file| file.problems.clone()).unwrap_or_default();
    // Where part of the file cannot be read, what it held before may still be wanted.
    let is_whole = problems.is_empty() && record.file.as_ref().is_none_or(|file| file.duplicate_key.is_none());
    let wanted_before = record.inventory.iter().filter(|(_, entry)| entry.wanted && !is_whole);
    let still_wanted: Vec<_> = wanted_before.map(|(key, _)| key.clone()).collect();
    record.inventory.want(&objects);
    still_wanted.iter().for_each(|key| record.inventory.note(key, "").wanted = true);
    if cx.server == ServerFile::Applied {
        // k3s prunes by its own rules.
        record.inventory.unwanted().cloned().collect::<Vec<_>>().iter().for_each(|key| record.inventory.forget(key));
    }
    record::save(cx, record).await?;

    let (mut faults, mut applied) = apply_objects(cx, record, memory, objects, content, is_whole).await?;
    record.is_waiting = faults.iter().any(|(_, fault)| fault.reason == Reason::Conflict);
    let is_applied = faults.is_empty() && problems.is_empty();
    faults.append(&mut applied.drifted);
    let problems = problems.into_iter().map(|problem| NotReady::new(Reason::InvalidFile, problem, Retry::Backoff));
    let mut not_ready: Vec<_> = problems.chain(explain(cx, record, faults).await?).collect();

    // What has left the file may be in use until its successor is applied, or may only be misspelt.
    if !is_applied {
        let held =
            |unwanted| NotReady::new(Reason::Progressing, format!("not pruned meanwhile: {unwanted}"), Retry::OnChange);
        not_ready.extend(prune::unwanted(record).map(held));
        return Ok(not_ready);
    }
    if not_ready.is_empty() {
        record.file.iter_mut().for_each(|file| file.previous.clear());
    }
    if content != Content::LastKnown
        && is_whole
        && let Step::Waiting(waiting) = prune::prune(cx, record, &mut memory.grace).await?
    {
        return Ok(vec![waiting]);
    }
    Ok(not_ready)
}

/// Applies the objects, and replaces those whose patch is invalid. Returns those that are not applied, with why.
async fn apply_objects(
    cx: &AddonContext<'_>,
    record: &mut StoredRecord,
    memory: &mut AddonMemory,
    mut objects: Vec<Object>,
    content: Content,
    is_whole: bool,
) -> Result<(Vec<(ObjectKey, NotReady)>, Applied)> {
    let mut faults = Vec::new();
    objects.retain(|object| {
        let fault = manifest::check_annotations(object).err();
        faults.extend(
            fault.iter().map(|fault| (object.key.clone(), NotReady::new(Reason::InvalidFile, fault, Retry::Backoff))),
        );
        fault.is_none()
    });
    let previous = resolve(cx, record, |file| &file.previous).await?;
    let dirty_keys = cx.tracker.dirty_keys().filter(|_| content != Content::New);
    let set = ApplySet { objects: &objects, previous: &previous, is_rollout: false, only: dirty_keys.as_ref() };
    let mut due = match cx.server {
        ServerFile::Applied => Some(due_repairs(cx, record, &mut memory.repairs, set).await?),
        _ => None,
    };
    faults.extend(due.as_mut().and_then(|due| due.waiting.take()));
    let set = ApplySet { only: due.as_ref().map(|due| &due.keys).or(set.only), ..set };
    let mut applied = apply(cx, record, &mut memory.backoffs, set, None).await?;
    let blockers = blockers(cx, &record.inventory, &objects, &applied.errors).await?;
    if !blockers.is_empty() && is_whole && content != Content::LastKnown {
        match prune::prune_some(cx, record, &mut memory.grace, &blockers).await? {
            Step::Done(()) => apply_refused(cx, record, &mut memory.backoffs, set, &mut applied).await?,
            Step::Waiting(waiting) => faults.extend(blockers.into_iter().next().map(|key| (key, waiting))),
        }
    }
    replace(cx, record, &mut memory.backoffs, set, &mut applied).await?;
    match &due {
        Some(due) => {
            // Drift that comes after a repair gets a grace period of its own.
            applied.written.iter().for_each(|key| _ = memory.repairs.remove(key));
            restore_marks(cx, record, &due.unmarked).await?;
        }
        None => memory.k3s.note(&applied),
    }
    // A prune must wait for these HelmCharts from now on, and not only once the watch has shown them.
    for key in applied.written.iter().filter(|key| key.is(HELM_GROUP, "HelmChart")) {
        cx.controller.queue.enqueue(&Owner::chart(&key.namespace, &key.name));
    }
    if content == Content::New && !applied.written.is_empty() {
        let revision = record.file.as_ref().map(|file| &file.source_revision).filter(|revision| !revision.is_empty());
        let at = revision.map(|revision| format!("at {revision}, ")).unwrap_or_default();
        cx.event(Reason::Applied, format!("{at}applied {}", some_of(&applied.written)));
    }
    for (key, error) in applied.take_errors() {
        let mut fault = error.not_ready();
        // No CRD can come for a group of Kubernetes' own, so the kind or version is misspelt or has been removed.
        if fault.reason == Reason::KindMissing && kinds::is_built_in(&key.group) {
            fault.reason = Reason::InvalidFile;
        }
        faults.push((key, fault));
    }
    faults.append(&mut applied.terminating);
    Ok((faults, applied))
}
