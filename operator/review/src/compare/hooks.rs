//! Which hooks a change would run.

use becket_api::DeletionPolicy;
use becket_apply::Note;

use crate::release::Release;
use crate::site::Site;

/// Any change to the chart, the values or the patches makes one, even if no object changes.
pub(super) fn has_new_revision(old: Option<&Release>, new: Option<&Release>) -> bool {
    let content = |release: &Release| {
        let (offline, rendered) = release.offline().zip(release.rendered.as_ref())?;
        Some((
            rendered.chart_digest,
            rendered.values.digest(),
            offline.id().clone(),
            rendered.rendering.manifest.clone(),
        ))
    };
    old.and_then(content) != new.and_then(content)
}

pub(super) fn forecast(head: &Site<'_>, old: Option<&Release>, new: Option<&Release>) -> Vec<Note> {
    let hooks_of =
        |release: &Release| release.rendered.as_ref().map(|one| one.rendering.hooks.clone()).unwrap_or_default();
    let id = |release: &Release| release.offline().map(|offline| offline.id().clone());
    let is_orphaned = |release: &Release| {
        release.offline().is_some_and(|one| one.options().deletion_policy == Some(DeletionPolicy::Orphan))
    };
    let (events, mut hooks) = match (old, new) {
        _ if !has_new_revision(old, new) => return Vec::new(),
        (Some(old), Some(new)) if id(old) == id(new) => (
            ["pre-upgrade", "post-upgrade"],
            new.as_upgrade(head.settings, &head.discovery).map_or_else(|| hooks_of(new), |one| one.hooks),
        ),
        (_, Some(new)) => (["pre-install", "post-install"], hooks_of(new)),
        (Some(old), None) if !is_orphaned(old) => (["pre-delete", "post-delete"], hooks_of(old)),
        (_, None) => return Vec::new(),
    };
    hooks.sort_by(|a, b| (a.weight, &a.name).cmp(&(b.weight, &b.name)));
    let test = new.and_then(Release::offline).filter(|release| release.options().test == Some(true)).map(|_| "test");
    let of_event = |event: &'static str| {
        let due = hooks.iter().filter(move |hook| hook.events.iter().any(|one| one == event));
        due.map(move |hook| Note::Hook { event: event.into(), kind: hook.kind.clone(), name: hook.name.clone() })
    };
    events.into_iter().chain(test).flat_map(of_event).collect()
}
