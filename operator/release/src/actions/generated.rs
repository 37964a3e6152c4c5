//! Keeping the passwords and keys that a chart has generated, where a new render would replace them by accident.
//!
//! An upgrade generates them anew, as with helm. An adoption, a record that is made again and the return of a retained
//! object must not: they are no order to change anything.

use std::collections::HashMap;

use becket_apply::manifest::resolve;
use becket_apply::{Observation, compute};
use becket_plan::{Claim, Generated, Object, ObjectKey, keep_generated, kinds};
use becket_store::{Record, Rendering};
use becket_yaml::write_json;
use serde_json::{Value, json};

use crate::context::ReleaseContext;
use crate::desired::NewInput;
use crate::error::{Error, Result};
use crate::objects::{is_writable_by_namespace, of_manifest};
use crate::render::parse;
use crate::storage::HelmStorage;

pub(super) type Existing = HashMap<ObjectKey, Value>;

/// The objects whose generated values must stay. As a rule there are none.
pub(super) async fn existing(
    cx: &ReleaseContext<'_>,
    record: &Record,
    storage: &mut HelmStorage,
    input: &NewInput,
    rendering: &Rendering,
    observation: &Observation,
) -> Result<Existing> {
    let is_unrecorded = record.release.latest().is_none() || input.found.is_some();
    // That includes what is retained, and what is taken over from another owner.
    let is_new = |key: &ObjectKey| record.inventory.get(key).is_none_or(|entry| entry.uid.is_none());
    let own = observation.live.iter().filter(|(_, observed)| !matches!(observed.claim, Claim::Other(_)));
    let kept = own.filter(|(key, _)| is_unrecorded || is_new(key));
    let mut existing: Existing =
        kept.filter_map(|(key, observed)| Some((key.clone(), observed.object.clone()?))).collect();
    if !is_unrecorded {
        add_dropped_keys(cx, record, storage, observation, &mut existing).await?;
        return Ok(existing);
    }
    let (location, inventory) = (&cx.spec.location, &record.inventory);
    // Helm's history has the values that are missing.
    let manifest = input.found.as_ref().map(|found| found.get::<String>("manifest")).unwrap_or_default();
    for mut stored in secrets_in_history(cx, record, &manifest).await {
        existing.get(&stored.key).into_iter().for_each(|live| json_patch::merge(&mut stored.body, live));
        existing.insert(stored.key, stored.body);
    }
    // Many charts make their password in a pre-install hook, so that upgrades leave it alone.
    let hooks = rendering.hooks.iter().filter(|hook| hook.kind == "Secret").map(|hook| parse(&hook.manifest));
    let hooks = hooks.collect::<Result<Vec<_>>>()?.concat();
    for hook in resolve(cx, inventory, hooks, &location.id.namespace, None).await? {
        if !hook.key.name.is_empty() {
            let live = cx
                .client
                .get(&cx.kind_of(&hook).await?, &hook.key)
                .await
                .map_err(|error| Error::about(&hook.key, error))?;
            existing.extend(live.map(|live| (hook.key, live)));
        }
    }
    Ok(existing)
}

/// Helm's history could be forged, so this takes only the Secrets that its forger could write anyway.
async fn secrets_in_history(cx: &ReleaseContext<'_>, record: &Record, manifest: &str) -> Vec<Object> {
    let location = &cx.spec.location;
    let mut objects = of_manifest(cx, &record.inventory, manifest, location).await.unwrap_or_default();
    objects.retain(|one| kinds::is_secret(&one.key) && is_writable_by_namespace(&one.key, &location.id.namespace));
    objects
}

/// The revision that retained a claim may also have dropped the claim's password from a Secret that stayed. Only Helm's
/// history has such a key then.
async fn add_dropped_keys(
    cx: &ReleaseContext<'_>,
    record: &Record,
    storage: &mut HelmStorage,
    observation: &Observation,
    existing: &mut Existing,
) -> Result<()> {
    if !record.retained.iter().any(|one| observation.live.contains_key(&one.key)) {
        return Ok(());
    }
    let location = &cx.spec.location;
    let mut numbers: Vec<_> = storage.whole_history(cx, location).await?.entries().map(|one| one.number).collect();
    while let Some(number) = numbers.pop() {
        let manifest: String =
            storage.read(cx, location, number).await?.map(|one| one.get("manifest")).unwrap_or_default();
        for stored in secrets_in_history(cx, record, &manifest).await {
            let Some(live) = observation.live.get(&stored.key).and_then(|one| one.object.as_ref()) else { continue };
            let data = stored.body["data"].as_object().into_iter().flatten();
            for (name, value) in data.filter(|(name, _)| live["data"].get(name).is_none()) {
                let kept = existing.entry(stored.key.clone()).or_default();
                if kept["data"].get(name).is_none() {
                    json_patch::merge(kept, &json!({"data": {name: value}}));
                }
            }
        }
    }
    Ok(())
}

/// `rendering`, with the generated values that the objects have. `again` is a second render of the same input.
pub(super) async fn keep(
    rendering: Rendering,
    again: Rendering,
    existing: Existing,
    namespace: String,
) -> Result<Rendering> {
    compute(move || keep_in(rendering, &again, &existing, &namespace)).await?
}

fn keep_in(mut rendering: Rendering, again: &Rendering, existing: &Existing, namespace: &str) -> Result<Rendering> {
    let again = texts(again).iter().map(|text| parse(text)).collect::<Result<Vec<_>>>()?.concat();
    let again: HashMap<_, _> = again.iter().map(|object| (ObjectKey::of(object), object)).collect();
    let mut texts = texts(&rendering);
    let before = texts.iter().map(|text| parse(text)).collect::<Result<Vec<_>>>()?;
    let mut after = before.clone();
    let generated = after.iter_mut().flatten().filter_map(|object| {
        let key = ObjectKey::of(object);
        let in_namespace = |namespace: &str| existing.get(&ObjectKey { namespace: namespace.into(), ..key.clone() });
        let existing = in_namespace(if key.namespace.is_empty() { namespace } else { &key.namespace })
            .or_else(|| in_namespace(""));
        Some(Generated { again: again.get(&key)?, object, existing })
    });
    let replacements = keep_generated(&mut generated.collect::<Vec<_>>());

    for ((text, before), after) in texts.iter_mut().zip(before).zip(after) {
        if before != after {
            *text = rewrite(text, &after, &replacements);
        }
    }
    let hooks = texts.split_off(texts.len() - rendering.hooks.len());
    rendering.hooks.iter_mut().zip(hooks).for_each(|(hook, text)| hook.manifest = text);
    Ok(Rendering { manifest: texts.concat(), ..rendering })
}

/// Each document of the manifest, with the separator that follows it, and then each hook.
fn texts(rendering: &Rendering) -> Vec<String> {
    let hooks = rendering.hooks.iter().map(|hook| hook.manifest.as_str());
    rendering.manifest.split_inclusive("\n---\n").chain(hooks).map(String::from).collect()
}

/// Changes as little of the text as it can, since later renders are compared with it line by line.
fn rewrite(text: &str, objects: &[Value], replacements: &[(String, String)]) -> String {
    let known = replacements.iter().filter(|(new, _)| !new.is_empty());
    let replaced = known.fold(text.to_owned(), |text, (new, old)| text.replace(new, old));
    if parse(&replaced).is_ok_and(|parsed| parsed == objects) {
        return replaced;
    }
    let head: String = text.split_inclusive('\n').take_while(|line| line.starts_with(['#', '-'])).collect();
    let separator = if text.ends_with("\n---\n") { "---\n" } else { "" };
    head + &objects.iter().map(write_json).collect::<Vec<_>>().join("---\n") + separator
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifest_keeps_its_text_unless_the_value_needs_another_spelling() {
        let manifest = |password: &str| {
            let object =
                |name| format!("---\n# Source: {name}\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
            format!("{}data: {{a: {password}}}\n{}", object("first"), object("second"))
        };
        let rendering = |password| Rendering { manifest: manifest(password), ..Rendering::default() };
        let kept = |password: &str| {
            let existing =
                Existing::from([(ObjectKey::new("", "ConfigMap", "n", "first"), json!({"data": {"a": password}}))]);
            keep_in(rendering("xxxx"), &rendering("yyyy"), &existing, "n").unwrap().manifest
        };
        assert_eq!(kept("plain"), manifest("plain"));
        let awkward = kept("a}\n---\nb: 1");
        assert_eq!(parse(&awkward).unwrap(), parse(&manifest(r#""a}\n---\nb: 1""#)).unwrap());
        assert!(
            awkward.starts_with("---\n# Source: first\n") && awkward.contains("\n---\n# Source: second\n"),
            "{awkward}"
        );
    }
}
