//! What an inventory remembers about one object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Difference, Object, json, lists};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub api_version: String,
    /// Whether the newest manifest has it. One that is not wanted waits to be pruned.
    pub wanted: bool,
    /// Whether the manifest marked it `helm.sh/resource-policy: keep`.
    pub keep: bool,
    pub uid: Option<String>,
    /// The fingerprint of the manifest's object that the live one is known to have been given.
    pub applied: Option<u64>,
    /// The differences that were there straight after that apply: what the server and its webhooks make of the
    /// manifest, which is not drift.
    pub settled: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hook_edits: Option<HookEdits>,
}

/// What the release's hooks have made of the object. It counts as part of the manifest, until that changes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct HookEdits {
    /// Of the manifest's object.
    pub fingerprint: u64,
    /// Pointers and values, in the order in which they are set. Null removes the field.
    fields: Vec<(String, Value)>,
}

impl Entry {
    /// The manifest's object, with what hooks have made of it.
    pub fn edited(&self, object: &Object) -> Value {
        let mut body = object.body.clone();
        let edits = self.hook_edits.iter().filter(|edits| edits.fingerprint == object.fingerprint);
        for (pointer, value) in edits.flat_map(|edits| &edits.fields) {
            if value.is_null() {
                json::remove(&mut body, pointer);
            } else if let Some(field) = body.pointer_mut(pointer) {
                field.clone_from(value);
            } else if let Some(((parent, _), name)) = pointer.rsplit_once('/').zip(json::tokens(pointer).pop())
                && let Some(Value::Object(fields)) = body.pointer_mut(parent)
            {
                fields.insert(name, value.clone());
            }
        }
        body
    }

    /// Takes this drift for a hook's work.
    pub fn note_edits(&mut self, object: &Object, live: &Value, drift: &[Difference]) {
        let body = self.edited(object);
        // Backwards, so that removing an item does not move the ones still to go.
        for Difference { pointer, fingerprint, .. } in drift.iter().rev() {
            // That covers an item that was added to a list, which has no place in the manifest.
            self.settled.push(*fingerprint);
            let value = lists::follow(&object.key, &body, live, &json::tokens(pointer));
            self.note_edit(object, pointer.clone(), value.cloned().unwrap_or_default());
        }
    }

    /// Takes over the content of a hook that has this object's name.
    pub fn note_filled(&mut self, object: &Object, hook: &Value) {
        self.hook_edits = None;
        for (name, value) in hook.as_object().into_iter().flatten() {
            if !matches!(&**name, "apiVersion" | "kind" | "metadata") {
                self.note_edit(object, json::child_pointer("", name), value.clone());
            }
        }
    }

    fn note_edit(&mut self, object: &Object, pointer: String, value: Value) {
        self.hook_edits.take_if(|edits| edits.fingerprint != object.fingerprint);
        let edits = self.hook_edits.get_or_insert(HookEdits { fingerprint: object.fingerprint, fields: Vec::new() });
        edits.fields.retain(|(earlier, value)| *earlier != pointer || value.is_null());
        edits.fields.push((pointer, value));
    }
}
