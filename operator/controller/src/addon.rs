//! One reconcile of one Addon, which stands for one file of a manifests directory.

mod context;
mod explain;
mod finalize;
pub(crate) mod helm_resources;
mod hold;
mod k3s;
mod prune;
mod server_repair;
mod sync;

use std::path::Path;

use becket_api::Addon;
use becket_apply::{Context, Finding, NotReady, Outcome, Report, Result, Trigger, findings, inputs, record};
use becket_directory::State;
use becket_store::StoredRecord;

use self::context::AddonContext;
pub(crate) use self::context::AddonMemory;
use self::server_repair::read_server;
use crate::controller::Controller;
use crate::events::Reporter;
use crate::k3s_server::checksum_of;

#[derive(Clone, Copy, Debug, PartialEq)]
enum AddonState {
    /// The file belongs to another instance's directory.
    Unmanaged,
    Suspended,
    Present,
    /// The file is broken, empty or still being written.
    Unreadable,
    /// A `.skip` file names it.
    Skipped,
    /// `--disable` names it.
    Disabled,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Wait,
    /// Apply the file. If it cannot be read, repair what it last held.
    Sync,
    /// Leave the objects in place, for other owners to take.
    Disown,
    /// Disown the objects, prune them if the flags say so, and then delete the record and the Addon.
    Finalize,
}

fn next_action(state: AddonState) -> Action {
    match state {
        AddonState::Unmanaged | AddonState::Suspended => Action::Wait,
        AddonState::Present | AddonState::Unreadable => Action::Sync,
        AddonState::Skipped => Action::Disown,
        AddonState::Disabled | AddonState::Gone => Action::Finalize,
    }
}

fn classify(cx: &AddonContext<'_>, addon: Option<&Addon>) -> AddonState {
    let is_anothers = |addon: &Addon| cx.may_be_anothers(Path::new(&addon.spec().unwrap_or_default().source));
    match cx.file.as_ref().map(|file| &file.state) {
        None if addon.is_some_and(is_anothers) => AddonState::Unmanaged,
        _ if addon.is_some_and(|addon| inputs::is_suspended(&addon.metadata)) => AddonState::Suspended,
        Some(State::Present { .. }) => AddonState::Present,
        Some(State::Broken(_) | State::Unfinished | State::Empty) => AddonState::Unreadable,
        Some(State::Skipped) => AddonState::Skipped,
        Some(State::Disabled) => AddonState::Disabled,
        None => AddonState::Gone,
    }
}

pub(crate) async fn reconcile(
    cx: &Context<'_>,
    controller: &Controller,
    reporter: &Reporter<'_>,
    memory: &mut AddonMemory,
) -> Result<Report> {
    // Whoever removes a file and then its objects must not see them come back.
    if cx.tracker.trigger() != Trigger::InputChanged && !controller.files.catch_up().await {
        return Ok(Outcome::Superseded.into());
    }
    let mut cx = AddonContext::new(cx, controller);
    let mut addon = inputs::read::<Addon>(&cx, &cx.owner.name).await?;
    cx.limit_prunes(addon.as_ref());
    if let Some(file) = cx.file.clone() {
        cx.server = read_server(&cx, &file.path, checksum_of(&file)).await?;
    }
    let cx = &cx;
    let (trigger, state) = (cx.tracker.trigger(), classify(cx, addon.as_ref()));
    let action = next_action(state);
    tracing::debug!(?trigger, ?state, ?action, "reconciling");
    memory.grace.begin_reconcile(trigger);
    addon.iter().for_each(|addon| reporter.report_on(addon));
    if action == Action::Wait {
        record::untrack_objects(cx);
        return Ok(if state == AddonState::Suspended {
            NotReady::suspended().into()
        } else {
            Outcome::Unmanaged.into()
        });
    }

    let mut record = record::open(cx).await?;
    let reported = addon.as_ref().and_then(|addon| addon.status.retained.as_deref());
    becket_apply::retained::recover(&mut record, reported.unwrap_or_default());
    let outcome = match action {
        _ if let Some(held) = hold::held_change(cx, addon.as_ref(), &record).waiting() => {
            Ok(sync::repair_last_known(cx, &mut record, memory, addon.as_ref(), held).await)
        }
        Action::Disown => finalize::skip(cx, &mut record, memory, addon.is_some()).await,
        Action::Finalize => finalize::finalize(cx, &mut record, memory, addon.as_ref()).await,
        _ => sync::sync(cx, reporter, &mut record, memory, &mut addon).await,
    };
    let outcome = match outcome.unwrap_or_else(|error| error.not_ready().into()) {
        Outcome::Waiting(_) if cx.has_file_changed() => Outcome::Superseded,
        outcome => outcome,
    };
    let applied = record.file.as_ref().filter(|_| matches!(outcome, Outcome::Ready { .. }));
    Ok(Report { source_revision: applied.map(|file| file.source_revision.clone()), ..record::report(&record, outcome) })
}

/// How the objects of the file's record compare with the live ones.
pub(crate) async fn inspect(cx: &Context<'_>, controller: &Controller) -> Result<Vec<Finding>> {
    let (cx, record) = (AddonContext::new(cx, controller), StoredRecord::open(cx.admin, cx.owner).await?);
    let objects = sync::resolve(&cx, &record, |file| &file.objects).await?;
    findings(&cx, &record.inventory, &objects).await
}
