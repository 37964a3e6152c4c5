//! The conditions of a HelmChart or Addon. Everything here is pure, apart from the time.

use std::sync::Arc;

use becket_api::{Condition, Reason, Status};
use becket_apply::redact::{LONGEST_CONDITION, printable, some_of};
use becket_plan::{Health, ObjectKey};

/// What a reconcile has found.
pub(super) struct Found<'a> {
    pub reason: Reason,
    pub message: &'a str,
    /// `None` if the health of no object is known.
    pub ill: Option<Vec<(Arc<ObjectKey>, Health)>>,
    pub generation: Option<i64>,
}

pub(super) fn with_conditions(before: &Status, Found { reason, message, ill, generation }: Found<'_>) -> Status {
    let condition = |kind: &str, holds: Option<bool>, reason: Reason, message: &str| {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = before.condition(kind).filter(|old| old.status == status);
        let since = unchanged.and_then(|old| old.last_transition_time.clone());
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.to_string(),
            message: message.into(),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", jiff::Timestamp::now()))),
            observed_generation: generation,
        }
    };
    let healthy = match (ill.or((reason == Reason::InSync).then(Vec::new)), before.condition("Healthy")) {
        (Some(ill), _) if ill.is_empty() => {
            condition("Healthy", Some(true), Reason::Healthy, "every object is healthy")
        }
        (Some(mut ill), _) => {
            ill.sort_by_key(|(_, health)| !health.is_fault());
            let findings = ill.iter().map(|(key, health)| format!("{key}: {}", health.finding().unwrap_or_default()));
            let has_fault = ill.iter().any(|(_, health)| health.is_fault());
            let reason = if has_fault { Reason::Unhealthy } else { Reason::Progressing };
            condition("Healthy", Some(false), reason, &printable(&some_of(findings), LONGEST_CONDITION))
        }
        // After a restart, the objects may not have been read yet.
        (None, Some(known)) if reason.is_under_way() => known.clone(),
        (None, _) => condition("Healthy", None, reason, "becket is not following the objects of this resource"),
    };
    let mut conditions = vec![
        condition("Ready", Some(reason == Reason::InSync), reason, message),
        condition("Failed", Some(reason.is_fault()), reason, if reason.is_fault() { message } else { "" }),
        healthy,
    ];
    // kstatus expects these two only while they hold.
    conditions.extend(reason.is_under_way().then(|| condition("Reconciling", Some(true), reason, message)));
    conditions.extend(reason.is_failure().then(|| condition("Stalled", Some(true), reason, message)));
    Status { observed_generation: generation, conditions, ..before.clone() }
}

/// k3s's CRD prunes the other fields. If becket wrote them, it would find them missing and write them again for ever.
/// `Failed` is left out, as under that CRD it means that k3s's own Job has failed.
pub(super) fn as_k3s_keeps_it(status: Status) -> Status {
    let bare = |one| Condition { last_transition_time: None, observed_generation: None, ..one };
    let conditions = status.conditions.into_iter().filter(|one| one.kind != "Failed").map(bare).collect();
    Status { conditions, ..Status::default() }
}

/// The condition that says what fails, if anything does.
pub(super) fn failure(status: &Status) -> Option<&Condition> {
    let has_failed = |one: &&Condition| one.status == "False" && one.known_reason().is_some_and(Reason::is_failure);
    let failures = ["Ready", "Healthy"].into_iter().filter_map(|kind| status.condition(kind)).filter(has_failed);
    // A rollback may stand for days, and must not hide a pod that fails meanwhile.
    failures.min_by_key(|one| one.known_reason() == Some(Reason::RolledBack))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn health_and_kstatus_follow_from_the_reason_and_the_objects() {
        let ill = |health: Health| Some(vec![(Arc::new(ObjectKey::new("", "Pod", "n", "a")), health)]);
        let found = |reason, ill| Found { reason, message: "", ill, generation: None };
        let before = with_conditions(&Status::default(), found(Reason::InSync, None));
        for (reason, ill, expected) in [
            (Reason::InSync, Some(Vec::new()), "Healthy=True/Healthy"),
            (Reason::InSync, ill(Health::InProgress("slow".into())), "Healthy=False/Progressing"),
            (Reason::InSync, ill(Health::Failing("crash".into())), "Healthy=False/Unhealthy"),
            (Reason::ApiError, None, "Healthy=True/Healthy Reconciling=True/ApiError"),
            (Reason::RenderFailed, None, "Healthy=Unknown/RenderFailed Stalled=True/RenderFailed"),
            (Reason::Suspended, None, "Healthy=Unknown/Suspended"),
            (Reason::Held, Some(Vec::new()), "Healthy=True/Healthy"),
        ] {
            let conditions = with_conditions(&before, found(reason, ill)).conditions;
            let shown: Vec<_> =
                conditions[2..].iter().map(|one| format!("{}={}/{}", one.kind, one.status, one.reason)).collect();
            assert_eq!(shown.join(" "), expected);
        }
    }
}
