//! Running a chart's hooks, one at a time, as Helm does.
//!
//! No reconcile waits for a hook's Job or Pod. It notes in the record which one it created, starts a watch on it and
//! ends. The watch triggers the next reconcile, which goes on from that note.

mod completion;
mod edits;
pub(crate) mod watch;

use std::time::Duration;

use becket_api::Reason;
use becket_api::names::{OWNER, RESOURCE_POLICY};
use becket_apply::manifest::resolve;
use becket_apply::ownership::OtherOwner;
use becket_apply::{Deleted, NotReady, Note, Retry, Step, delete_one, done, record, retained, wait_until_gone};
use becket_chart::Hook;
use becket_cluster::gate::Cause;
use becket_cluster::{Kind, MetadataExt};
use becket_plan::json::{text, uid};
use becket_plan::{Object, is_keep_policy, kinds};
use becket_store::clock::now;
use becket_store::{HookPhase, HookRun, Operation, OperationKind, Phase, Record, StoredRecord};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub(crate) use self::completion::has_started;
use self::completion::{check, resume};
use self::edits::note_edits;
use self::watch::HookWatch;
use crate::context::ReleaseContext;
use crate::crds::wait_until_served;
use crate::error::{Error, Result};
use crate::render::parse;

/// One hook at one event.
struct HookAt<'a> {
    index: usize,
    hook: &'a Hook,
    event: &'a str,
    namespace: &'a str,
    /// Whether an existing claim or Secret is left as it is, because the application has run before.
    spares_data: bool,
}

impl HookAt<'_> {
    fn has_policy(&self, policy: &str) -> bool {
        let policies = &self.hook.delete_policies;
        policies.iter().any(|one| one == policy) || (policies.is_empty() && policy == "before-hook-creation")
    }

    fn is(&self, run: &HookRun) -> bool {
        run.hook == self.index && run.event == self.event
    }

    fn run<'r>(&self, record: &'r Record) -> Option<&'r HookRun> {
        record.release.latest()?.hook_runs.iter().find(|run| self.is(run))
    }

    /// Changes this hook's run in the record, and first adds one if there is none.
    fn update_run(&self, record: &mut Record, update: impl FnOnce(&mut HookRun)) {
        let Some(runs) = record.release.latest_mut().map(|revision| &mut revision.hook_runs) else { return };
        if !runs.iter().any(|run| self.is(run)) {
            let (hook, event, phase) = (self.index, self.event.to_owned(), HookPhase::Running);
            runs.push(HookRun {
                hook,
                event,
                phase,
                started_at: now(),
                completed_at: None,
                awaited: None,
                is_skipped: false,
            });
        }
        runs.iter_mut().find(|run| self.is(run)).map(update);
    }

    fn finish(&self, record: &mut Record, phase: HookPhase) {
        self.update_run(record, |run| (run.phase, run.completed_at) = (phase, Some(now())));
    }

    async fn objects(&self, cx: &ReleaseContext<'_>, record: &Record) -> Result<Vec<Object>> {
        let mut objects = resolve(cx, &record.inventory, parse(&self.hook.manifest)?, self.namespace, None).await?;
        // A hook that takes the place of one of the release's objects must not make that a stranger's.
        let is_own =
            |object: &&mut Object| record.inventory.get(&object.key).is_some() && !self.event.ends_with("-delete");
        objects.iter_mut().filter(is_own).for_each(|object| cx.identity.mark(&mut object.body));
        Ok(objects)
    }
}

/// Runs those hooks of the latest revision that have not yet succeeded at this event.
pub(crate) async fn run(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    watch: &mut HookWatch,
    event: &str,
) -> Result<Step> {
    let revision = record.release.latest().cloned().ok_or_else(Error::internal)?;
    let failed = |source| Error::Hook { event: event.into(), source: Box::new(source) };
    if revision.hook_runs.iter().any(|run| run.event == event && run.phase == HookPhase::Failed) {
        return Err(failed(Error::HookFailed("it failed on an earlier attempt".into())));
    }
    let has_run_before =
        |one: &Operation| one.failure.is_some() || one.inherits || one.apparent_kind() == OperationKind::Reinstall;
    let (spares_data, namespace) =
        (record.release.operation.as_ref().is_some_and(has_run_before), &revision.location.id.namespace);
    let hooks =
        revision.rendering.hooks.iter().enumerate().filter(|(_, hook)| hook.events.iter().any(|one| one == event));
    let mut hooks: Vec<_> = hooks.map(|(index, hook)| HookAt { index, hook, event, namespace, spares_data }).collect();
    hooks.sort_by_key(|at| (at.hook.weight, &at.hook.name));
    let (mut succeeded, mut result) = (Vec::new(), Ok(Step::DONE));
    for at in &hooks {
        match run_hook(cx, record, watch, at).await {
            Ok(Step::Done(())) => succeeded.push(at),
            Err(error) if error.reason().is_failure() => {
                at.finish(record, HookPhase::Failed);
                result = Err(failed(error));
                clean_up(cx, record, at, "hook-failed").await?;
                break;
            }
            unfinished => return unfinished,
        }
    }
    for at in succeeded.into_iter().rev() {
        clean_up(cx, record, at, "hook-succeeded").await?;
    }
    result
}

/// Forgets the runs of each event at which a hook failed, so that all its hooks run again. Those that succeeded may have
/// been deleted since, and the failed one may need them.
pub(crate) fn forget_failed_events(runs: &mut Vec<HookRun>) {
    let failed: Vec<_> =
        runs.iter().filter(|run| run.phase == HookPhase::Failed).map(|run| run.event.clone()).collect();
    runs.retain(|run| !failed.contains(&run.event));
}

async fn run_hook(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    watch: &mut HookWatch,
    at: &HookAt<'_>,
) -> Result<Step> {
    let earlier = at.run(record).cloned();
    if earlier.as_ref().is_some_and(|run| run.phase == HookPhase::Succeeded) {
        return Ok(Step::DONE);
    }
    cx.events.note(Note::Hook { event: at.event.into(), kind: at.hook.kind.clone(), name: at.hook.name.clone() });
    let objects = at.objects(cx, record).await?;
    let mut awaited = earlier.and_then(|run| run.awaited).filter(|key| !key.name.is_empty());
    // A hook can be a list. The objects before the awaited one have had their turn.
    let is_the_awaited = |object: &Object| {
        let is_generated =
            |name: &str| object.key.name.is_empty() && name.starts_with(text(&object.body, "/metadata/generateName"));
        awaited
            .as_ref()
            .is_some_and(|key| key.kind == object.key.kind && (key.name == object.key.name || is_generated(&key.name)))
    };
    let first = objects.iter().position(is_the_awaited).unwrap_or(0);
    for object in objects.iter().skip(first) {
        let kind = cx.kind_of(object).await.map_err(|error| Error::about(&object.key, error))?;
        let is_resumed = match awaited.take() {
            Some(key) => resume(cx, watch, &kind, &key).await?,
            None => false,
        };
        if !is_resumed {
            if !done!(remove_leftover(cx, at, &kind, object).await?) {
                at.update_run(record, |run| run.is_skipped = true);
                continue;
            }
            create(cx, record, watch, at, &kind, object).await?;
        }
        // In a dry run no pod starts, so hooks are taken to succeed.
        if runs_to_completion(object) && !cx.admin.is_dry_run() {
            done!(check(cx, watch, at.run(record).ok_or_else(Error::internal)?).await?);
        }
        wait_until_served(cx, object).await?;
    }
    let may_have_edited = |object: &Object| runs_to_completion(object) || record.inventory.wants(&object.key);
    let is_after_apply = record.release.operation.as_ref().is_some_and(|one| one.phase == Phase::PostHooks);
    if is_after_apply && at.event != "test" && objects.iter().any(may_have_edited) {
        let is_skipped = at.run(record).is_some_and(|run| run.is_skipped);
        Box::pin(note_edits(cx, record, if is_skipped { &[] } else { &objects })).await?;
    }
    at.finish(record, HookPhase::Succeeded);
    // Without this write, a crash would have the Job run twice.
    if at.run(record).is_some_and(|run| run.awaited.is_some()) {
        record::save(cx, record).await?;
    }
    Ok(Step::DONE)
}

fn runs_to_completion(object: &Object) -> bool {
    object.key.is("batch", "Job") || object.key.is("", "Pod")
}

/// What the gate would retain in any case, and a later run may simply apply again.
fn may_delete(object: &Object, live: &ObjectMeta) -> bool {
    let is_kept = object.is_kept() || is_keep_policy(live.annotation(RESOURCE_POLICY));
    !(kinds::is_crd(&object.key) || object.key.is("", "Namespace") || is_kept)
}

/// Deletes what an earlier run left, where that is due. Returns whether the hook's object is to be created.
async fn remove_leftover(cx: &ReleaseContext<'_>, at: &HookAt<'_>, kind: &Kind, object: &Object) -> Result<Step<bool>> {
    let key = &object.key;
    let Some(live) = find(cx, kind, object).await? else { return Ok(Step::Done(true)) };
    if at.spares_data && (kinds::is_storage(key) || kinds::is_secret(key)) {
        return Ok(Step::Done(false));
    }
    if let Some(id) = live.label(OWNER).filter(|id| *id != cx.identity.id)
        && let Some(other) = OtherOwner::read(cx.admin, id).await?.wanting(key)
    {
        return Err(becket_apply::Error::conflict(key, other).into());
    }
    // A finished Job is deleted whatever its policy, or it would give its old result for ever.
    if (runs_to_completion(object) || at.has_policy("before-hook-creation")) && may_delete(object, &live) {
        if delete(cx, kind, object, &live).await?.is_some() {
            return Ok(Step::Done(false));
        }
        let mut going = vec![Deleted { kind: kind.clone(), key: key.clone(), uid: live.uid().into() }];
        wait_until_gone(cx.admin, &mut going).await?;
        if !going.is_empty() {
            let message = format!("the hook {key} is still being deleted");
            return Ok(NotReady::new(Reason::Terminating, message, Retry::After(Duration::from_secs(1))).into());
        }
    }
    Ok(Step::Done(true))
}

async fn create(
    cx: &ReleaseContext<'_>,
    record: &mut StoredRecord,
    watch: &mut HookWatch,
    at: &HookAt<'_>,
    kind: &Kind,
    object: &Object,
) -> Result<()> {
    let key = &object.key;
    let is_awaited = runs_to_completion(object) && !cx.admin.is_dry_run();
    if is_awaited {
        // A watch on an abandoned hook must not be taken for this one's.
        watch.stop();
        at.update_run(record, |run| (run.awaited, run.started_at) = (Some(key.clone()), now()));
        record::save(cx, record).await?;
        // The watch comes first, as a Job with a TTL of 0 is gone the moment it ends.
        watch.start(cx, kind, key, None).await;
    }
    let live = cx.writer(kind, key).create(&object.body).await.map_err(|error| {
        let source = becket_apply::Error::about(key, error).into();
        becket_apply::Error::InTemplate { template: at.hook.path.clone(), source }
    })?;
    if is_awaited {
        watch.follow(uid(&live));
        // With `generateName`, the name is known only now.
        at.update_run(record, |run| run.awaited = Some(kind.key(&key.namespace, text(&live, "/metadata/name"))));
        record::save(cx, record).await?;
    }
    Ok(())
}

/// Deletes the hook's objects if it has this delete policy.
async fn clean_up(cx: &ReleaseContext<'_>, record: &mut Record, at: &HookAt<'_>, policy: &str) -> Result<()> {
    let Some(run) = at.run(record).filter(|run| at.has_policy(policy) && !run.is_skipped).cloned() else {
        return Ok(());
    };
    for mut object in at.objects(cx, record).await? {
        if let Some(awaited) = run.awaited.as_ref().filter(|_| object.key.name.is_empty()) {
            object.key.clone_from(awaited);
        }
        let Ok(kind) = cx.kind_of(&object).await else { continue };
        // An object with an owner label is part of a release, although a hook has its name, unless it is only a former
        // template of this one.
        let is_former = |id: &str| id == cx.identity.id && !record.inventory.wants(&object.key);
        if let Some(live) = find(cx, &kind, &object)
            .await?
            .filter(|live| may_delete(&object, live) && live.label(OWNER).is_none_or(is_former))
            && let Some(why) = delete(cx, &kind, &object, &live).await?
        {
            retained::note_hook(cx, record, &kind, &object.key, live.uid(), &why);
        }
    }
    Ok(())
}

async fn find(cx: &ReleaseContext<'_>, kind: &Kind, Object { key, .. }: &Object) -> Result<Option<ObjectMeta>> {
    if key.name.is_empty() {
        return Ok(None);
    }
    cx.client.get_metadata(kind, key).await.map_err(|error| Error::about(key, error))
}

/// Returns why the object stays, if it does.
async fn delete(
    cx: &ReleaseContext<'_>,
    kind: &Kind,
    Object { key, .. }: &Object,
    live: &ObjectMeta,
) -> Result<Option<String>> {
    let hook = Deleted { kind: kind.clone(), key: key.clone(), uid: live.uid().into() };
    Ok(delete_one(cx, &cx.client, Cause::Hook, &hook).await?)
}
