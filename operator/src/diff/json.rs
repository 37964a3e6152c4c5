//! A diff for a program.

use becket_apply::Note;
use becket_controller::{Change, Diff, OwnerDiff};
use becket_plan::ObjectKey;
use serde_json::{Value, json};

use super::summary::Summary;
use super::text::{Sides, unified};

pub(super) fn describe(diff: &Diff, summary: &Summary, sides: Sides<'_>) -> Value {
    let owners: Vec<_> = diff.owners.iter().map(|one| owner(one, sides)).collect();
    json!({"summary": summary, "owners": owners, "errors": diff.errors, "warnings": diff.warnings, "unknown": diff.unknown})
}

fn owner(OwnerDiff { owner, notes, changes, not_ready }: &OwnerDiff, sides: Sides<'_>) -> Value {
    let (mut events, mut hooks, mut reinstall) = (Vec::new(), Vec::new(), Value::Null);
    for note in notes {
        match note {
            Note::Event(reason, message) => events.push(json!({"reason": reason.to_string(), "message": message})),
            Note::Hook { event, kind, name } => hooks.push(json!({"event": event, "kind": kind, "name": name})),
            Note::Reinstall { cause, deleted, kept } => {
                let kept: Vec<_> =
                    kept.iter().map(|(key, why)| json!({"object": object(key), "because": why})).collect();
                reinstall =
                    json!({"cause": cause, "recreated": deleted.iter().map(object).collect::<Vec<_>>(), "kept": kept});
            }
        }
    }
    json!({
        "owner": owner.as_ref().map(|owner| object(&owner.key())),
        "notReady": not_ready.as_ref().map(|(reason, message)| json!({"reason": reason.to_string(), "message": message})),
        "reinstall": reinstall,
        "hooks": hooks,
        "events": events,
        "changes": changes.iter().map(|one| change(one, sides)).collect::<Vec<_>>(),
    })
}

fn change(change: &Change, sides: Sides<'_>) -> Value {
    let action = match change {
        Change { before: None, .. } => "create",
        Change { after: None, .. } => "delete",
        Change { is_recreated: true, .. } => "recreate",
        _ => "change",
    };
    json!({"object": object(&change.key), "action": action, "diff": unified(change, sides).join("\n")})
}

fn object(ObjectKey { group, kind, namespace, name }: &ObjectKey) -> Value {
    json!({"group": group, "kind": kind, "namespace": namespace, "name": name})
}
