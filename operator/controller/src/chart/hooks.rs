//! Running a chart's hooks, one at a time, as Helm does.

mod wait;

use becket_api::names::OWNER;
use becket_api::{FailurePolicy, Reason};
use becket_chart::Hook;
use becket_cluster::Kind;
use becket_plan::json::{label, resource_version, text, uid};
use becket_plan::{Object, is_marked_keep, kinds};
use serde_json::Value;

pub(super) use self::wait::ending;
use super::state::{self, Phase, Revision, Run};
use super::{Release, parse};
use crate::context::{internal_error, now};
use crate::keeper::conflict;
use crate::preview::Note;
use crate::setback::{Result, Retry, Setback};

/// One hook at one event.
struct Turn<'a> {
    index: usize,
    hook: &'a Hook,
    event: &'a str,
    namespace: &'a str,
    /// Whether an existing claim or Secret stays as it is, as this is not the first time.
    spares_data: bool,
}

impl Turn<'_> {
    fn has_policy(&self, policy: &str) -> bool {
        let policies = &self.hook.delete_policies;
        policies.iter().any(|one| one == policy) || (policies.is_empty() && policy == "before-hook-creation")
    }

    fn owns(&self, run: &Run) -> bool {
        run.hook == self.index && run.event == self.event
    }

    /// Deleting a CRD or a Namespace would take along what is not the hook's.
    fn may_delete(&self, object: &Object) -> bool {
        let key = &object.key;
        !(kinds::is_crd(key) || key.is("", "Namespace") || object.is_kept() || key.name.is_empty())
    }
}

impl Release<'_, '_> {
    fn revision(&mut self) -> Result<&mut Revision> {
        self.state_mut().latest_mut().ok_or_else(internal_error)
    }

    /// Runs those of the latest revision that have not yet succeeded at this event.
    pub(super) async fn run_hooks(&mut self, event: &str) -> Result<()> {
        let Revision { rendering, place, runs, .. } = self.revision()?.clone();
        let reason = if event == "test" { Reason::TestFailed } else { Reason::HookFailed };
        let aborts = self.policy() == FailurePolicy::Abort;
        let retry = if aborts { Retry::OnChange } else { Retry::Backoff };
        let operation = self.state().operation.as_ref();
        let failure = operation.and_then(|operation| operation.failure.clone());
        let spares_data = failure.is_some()
            || operation.is_some_and(|operation| operation.inherits || operation.kind == state::Kind::Reinstall);
        if runs.iter().any(|run| run.event == event && run.phase == Phase::Failed) {
            if !self.fresh.is_sync && (aborts || !self.keeper.pass.work.thorough) {
                return Err(failure
                    .unwrap_or_else(|| Setback::new(reason, format!("a {event} hook failed")))
                    .retry(retry));
            }
            // Those that succeeded may have been deleted since, and the failed one may need them.
            self.revision()?.runs.retain(|run| run.event != event);
        }
        let hooks = rendering.hooks.iter().enumerate().filter(|(_, hook)| hook.events.iter().any(|one| one == event));
        let mut turns: Vec<_> = hooks
            .map(|(index, hook)| Turn { index, hook, event, namespace: &place.id.namespace, spares_data })
            .collect();
        turns.sort_by_key(|turn| (turn.hook.weight, &turn.hook.name));
        let (mut done, mut outcome) = (Vec::new(), Ok(()));
        for turn in &turns {
            match self.run_hook(turn).await {
                Ok(()) => done.push(turn),
                Err(setback) if setback.is_failure() => {
                    self.note_run(turn, |run| (run.phase, run.completed_at) = (Phase::Failed, Some(now())))?;
                    self.clean_up(turn, "hook-failed").await?;
                    outcome = Err(Setback::new(reason, format!("{event} hook: {}", setback.message)).retry(retry));
                    break;
                }
                Err(setback) => return Err(setback),
            }
        }
        for turn in done.into_iter().rev() {
            self.clean_up(turn, "hook-succeeded").await?;
        }
        if !turns.is_empty() {
            self.keeper.forget_holders();
        }
        outcome
    }

    fn note_run(&mut self, turn: &Turn<'_>, update: impl FnOnce(&mut Run)) -> Result<()> {
        let runs = &mut self.revision()?.runs;
        if !runs.iter().any(|run| turn.owns(run)) {
            let (hook, event) = (turn.index, turn.event.to_owned());
            runs.push(Run {
                hook,
                event,
                phase: Phase::Running,
                started_at: now(),
                completed_at: None,
                awaited: None,
                is_skipped: false,
            });
        }
        runs.iter_mut().find(|run| turn.owns(run)).map(update).ok_or_else(internal_error)
    }

    async fn run_hook(&mut self, turn: &Turn<'_>) -> Result<()> {
        let earlier = self.revision()?.runs.iter().find(|run| turn.owns(run)).cloned();
        if earlier.as_ref().is_some_and(|run| run.phase == Phase::Succeeded) {
            return Ok(());
        }
        let Hook { kind, name, .. } = turn.hook;
        self.keeper.pass.foresee(|| Note::Hook { event: turn.event.into(), kind: kind.clone(), name: name.clone() });
        for object in self.keeper.resolve(parse(&turn.hook.manifest)?, turn.namespace, None).await? {
            let kind = self.keeper.kind_of(&object).await.map_err(|error| Setback::about(&object.key, &error))?;
            let is_awaited = object.key.is("batch", "Job") || object.key.is("", "Pod");
            let resumed = earlier.as_ref().and_then(|run| run.awaited.as_ref()).filter(|key| !key.name.is_empty());
            let running = match resumed {
                Some(key) => self.keeper.client.get(&kind.at(key)?).await?,
                None => None,
            };
            let (live, is_watchable) = match running {
                Some(live) => (live, false),
                None if self.make_way(turn, &kind, &object, is_awaited).await? => {
                    (self.create_hook(turn, &kind, &object, is_awaited).await?, true)
                }
                None => {
                    self.note_run(turn, |run| run.is_skipped = true)?;
                    continue;
                }
            };
            if is_awaited && !self.keeper.pass.is_preview() {
                let mut started_at = now();
                self.note_run(turn, |run| started_at = run.started_at)?;
                let since = is_watchable.then(|| resource_version(&live).to_owned());
                self.await_hook(&kind, &live, since, started_at).await?;
            }
            self.await_served(std::slice::from_ref(&object)).await?;
        }
        self.note_run(turn, |run| (run.phase, run.completed_at) = (Phase::Succeeded, Some(now())))?;
        // A Job must not run twice for want of a note.
        if self.revision()?.runs.iter().any(|run| turn.owns(run) && run.awaited.is_some()) {
            self.keeper.save().await?;
        }
        Ok(())
    }

    /// Deletes what an earlier run left, where that is due. Returns whether the hook is to be created.
    async fn make_way(&mut self, turn: &Turn<'_>, kind: &Kind, object: &Object, is_awaited: bool) -> Result<bool> {
        let key = &object.key;
        let Some(live) = self.leftover(kind, object).await? else { return Ok(true) };
        if turn.spares_data && (kinds::is_storage(key) || kinds::is_secret(key)) {
            return Ok(false);
        }
        if let Some(id) = label(&live, OWNER).filter(|id| *id != self.keeper.identity.id)
            && let Some(other) = self.keeper.holder(id).await?.wanting(key)
        {
            return Err(conflict(key, &other.to_string()));
        }
        // A finished Job that stayed would give its old result for ever.
        if (is_awaited || turn.has_policy("before-hook-creation")) && turn.may_delete(object) && !is_marked_keep(&live)
        {
            let path = kind.at(key)?;
            self.keeper.client.delete_uid(&path, uid(&live)).await.map_err(|error| Setback::about(key, &error))?;
            if !self.keeper.await_gone(vec![(path, uid(&live).into())], self.spec.timeout).await?.is_empty() {
                return Err(Setback::new(Reason::Terminating, format!("the hook {key} is still being deleted")));
            }
        }
        Ok(true)
    }

    async fn create_hook(&mut self, turn: &Turn<'_>, kind: &Kind, object: &Object, is_awaited: bool) -> Result<Value> {
        let key = &object.key;
        if is_awaited {
            self.note_run(turn, |run| (run.awaited, run.started_at) = (Some(key.clone()), now()))?;
            self.keeper.save().await?;
        }
        let live =
            self.keeper.writer(kind, key).create(&object.body).await.map_err(|error| Setback::about(key, &error))?;
        if is_awaited && key.name.is_empty() {
            self.note_run(turn, |run| run.awaited = Some(kind.key(&key.namespace, text(&live, "/metadata/name"))))?;
            self.keeper.save().await?;
        }
        Ok(live)
    }

    async fn leftover(&self, kind: &Kind, object: &Object) -> Result<Option<Value>> {
        if object.key.name.is_empty() {
            return Ok(None);
        }
        self.keeper
            .client
            .get_metadata(&kind.at(&object.key)?)
            .await
            .map_err(|error| Setback::about(&object.key, &error))
    }

    async fn clean_up(&mut self, turn: &Turn<'_>, policy: &str) -> Result<()> {
        let run = self.revision()?.runs.iter().find(|run| turn.owns(run)).cloned();
        let Some(run) = run.filter(|run| turn.has_policy(policy) && !run.is_skipped) else { return Ok(()) };
        for mut object in self.keeper.resolve(parse(&turn.hook.manifest)?, turn.namespace, None).await? {
            if let Some(awaited) = run.awaited.as_ref().filter(|_| object.key.name.is_empty()) {
                object.key.clone_from(awaited);
            }
            let Ok(kind) = self.keeper.kind_of(&object).await else { continue };
            let is_the_hook =
                |live: &Value| turn.may_delete(&object) && !is_marked_keep(live) && label(live, OWNER).is_none();
            if let Some(live) = self.leftover(&kind, &object).await?.filter(is_the_hook) {
                let deleted = self.keeper.client.delete_uid(&kind.at(&object.key)?, uid(&live)).await;
                deleted.map_err(|error| Setback::about(&object.key, &error))?;
            }
        }
        Ok(())
    }
}
