//! Saying where in a file an object stands that could not be applied.

use std::collections::HashMap;

use becket_apply::{NotReady, Result, compute};
use becket_plan::json::text;
use becket_plan::{ObjectKey, kinds};
use becket_store::Record;
use serde_json::json;

use super::context::AddonContext;

/// Puts the file and the line before each message.
pub(super) async fn explain(
    cx: &AddonContext<'_>,
    record: &Record,
    faults: Vec<(ObjectKey, NotReady)>,
) -> Result<Vec<NotReady>> {
    let (Some(file), Some(stored), false) = (cx.file.clone(), &record.file, faults.is_empty()) else {
        return Ok(faults.into_iter().map(|(_, fault)| fault).collect());
    };
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for body in &stored.objects {
        let name = (kinds::group_of(text(body, "/apiVersion")), text(body, "/kind"), text(body, "/metadata/name"));
        by_name.entry(name).or_default().push(body);
    }
    // The object as the file has it, which may be with no namespace.
    let as_written = |key: &ObjectKey| {
        let all = by_name.get(&(key.group.as_str(), key.kind.as_str(), key.name.as_str()))?;
        let exact = all.iter().find(|body| text(body, "/metadata/namespace") == key.namespace);
        let body = exact.or(all.iter().find(|body| text(body, "/metadata/namespace").is_empty())).or(all.first())?;
        Some(json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": body["metadata"]}))
    };
    let faults: Vec<_> = faults.into_iter().map(|(key, fault)| (as_written(&key).unwrap_or_default(), fault)).collect();
    let reader = cx.controller.files.reader.clone();
    compute(move || {
        let complaints: Vec<_> = faults.iter().map(|(object, fault)| (object, &*fault.message)).collect();
        let messages = reader.explain(&file, &complaints);
        faults.into_iter().zip(messages).map(|((_, fault), message)| NotReady { message, ..fault }).collect()
    })
    .await
}
