//! Fields in which the live object rightly differs from its manifest, and which an apply must leave as they are.

use serde_json::{Map, Value};

use crate::json;
use crate::{Difference, ObjectKey, differences, kinds, lists, managers};

const STORAGE: &str = "/spec/resources/requests/storage";

/// The pointers of the fields that the manifest leaves empty and the cluster has filled in, and of a claim's size if it
/// has been grown. `previous` is the manifest's object as it was last applied, if that is known.
pub(crate) fn left_to_cluster(
    key: &ObjectKey,
    manifest: &Value,
    previous: Option<&Value>,
    live: &Value,
) -> Vec<String> {
    // Whatever stands in a HelmChart is deployed, so no edit of one may pass for a default.
    if kinds::is_helm_resource(key) {
        return Vec::new();
    }
    let before = |pointer: &str| previous.map(|old| lists::follow(key, manifest, old, &json::tokens(pointer)));
    let is_filled = |difference: &Difference| {
        let is_by_hand = |editor: &str| editor.starts_with("kubectl");
        let editor = managers::editor(live, std::slice::from_ref(difference));
        manifest.pointer(&difference.pointer).is_some_and(is_empty)
            && live.pointer(&difference.live_pointer).is_some_and(|value| !is_empty(value))
            && !editor.is_some_and(is_by_hand)
            && match before(&difference.pointer) {
                // If it had a value, the manifest means to clear that.
                Some(before) => before.is_none_or(is_empty),
                None => editor.is_some_and(|editor| editor != "helm"),
            }
    };
    let is_grown = |difference: &Difference| {
        let is_below_live = |object: &Value| bytes(object).zip(bytes(live)).is_some_and(|(size, live)| size < live);
        // A manifest that lowers the size that it gave itself asks for a smaller claim, which must be reported.
        key.is("", "PersistentVolumeClaim")
            && difference.pointer == STORAGE
            && is_below_live(manifest)
            && previous.is_none_or(is_below_live)
    };
    let found = differences(key, manifest, live).into_iter().map(|one| at_empty_map(manifest, one));
    found.filter(|one| is_filled(one) || is_grown(one)).map(|difference| difference.pointer).collect()
}

/// A key that was added to an empty map, such as a selector, fills that map in.
fn at_empty_map(manifest: &Value, difference: Difference) -> Difference {
    match difference.pointer.rsplit_once('/').zip(difference.live_pointer.rsplit_once('/')) {
        Some(((map, _), (live_map, _))) if manifest.pointer(map).is_some_and(is_empty) => {
            Difference { pointer: map.into(), live_pointer: live_map.into(), ..difference }
        }
        _ => difference,
    }
}

/// Zero and false are choices, as in `replicas: 0`.
fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// The size that a claim asks for.
fn bytes(claim: &Value) -> Option<f64> {
    quantity(claim.pointer(STORAGE)?)
}

/// The number that a quantity such as `1Gi` or `500m` stands for.
pub(crate) fn quantity(value: &Value) -> Option<f64> {
    let size = value.as_str().unwrap_or_default();
    let scaled = |(power, (binary, decimal)): (i32, (&str, &str))| {
        let with = |suffix, base: f64| Some(size.strip_suffix(suffix)?.parse::<f64>().ok()? * base.powi(power));
        with(binary, 1024.0).or(with(decimal, 1000.0))
    };
    let suffixes = [("Ki", "k"), ("Mi", "M"), ("Gi", "G"), ("Ti", "T"), ("Pi", "P"), ("Ei", "E")];
    // The server writes a size that is no whole number of bytes in thousandths.
    let thousandths = size.strip_suffix('m').and_then(|number| number.parse::<f64>().ok()).map(|number| number / 1e3);
    value.as_f64().or(size.parse().ok()).or(thousandths).or((1..).zip(suffixes).find_map(scaled))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_field_is_left_to_whoever_fills_it_but_not_to_kubectl() {
        let key = ObjectKey::new("x.io", "Thing", "n", "a");
        for (wanted, before, editor, expected) in [
            (json!(""), Some(json!("")), "controller", true),
            (json!([]), Some(json!([])), "controller", true),
            (json!(""), Some(json!("")), "", true),
            (json!(""), Some(json!(null)), "controller", true),
            (json!(""), None, "controller", true),
            (json!(""), None, "helm", false),
            (json!(""), Some(json!("")), "kubectl-edit", false),
            (json!(""), Some(json!("filled")), "", false),
            (json!(0), Some(json!(0)), "controller", false),
            (json!("set"), Some(json!("set")), "controller", false),
        ] {
            let fields = if editor.is_empty() { json!({}) } else { json!({"f:field": {}}) };
            let entry = json!({"manager": editor, "operation": "Update", "fieldsV1": fields});
            let live = json!({"field": "filled", "metadata": {"managedFields": [entry]}});
            let previous = before.map(|before| json!({"field": before}));
            let left = left_to_cluster(&key, &json!({"field": wanted}), previous.as_ref(), &live);
            assert_eq!(!left.is_empty(), expected, "{wanted} after {previous:?}, by {editor:?}");
        }
    }

    #[test]
    fn an_empty_selector_is_left_to_the_controller_that_fills_it() {
        let key = ObjectKey::new("apps", "Deployment", "n", "a");
        let pod = |selector: Value| json!({"spec": {"template": {"spec": {"nodeSelector": selector}}}});
        let left = |wanted: Value| left_to_cluster(&key, &wanted, Some(&wanted), &pod(json!({"a": "b", "c": "d"})));
        assert!(left(pod(json!({}))).contains(&"/spec/template/spec/nodeSelector".to_owned()));
        assert!(left(pod(json!({"a": "b"}))).is_empty());
    }

    #[test]
    fn a_claim_stays_grown_unless_its_own_manifest_shrinks_it() {
        let key = ObjectKey::new("", "PersistentVolumeClaim", "n", "a");
        let claim = |size: &str| json!({"spec": {"resources": {"requests": {"storage": size}}}});
        for (wanted, before, live, expected) in [
            ("1Gi", "1Gi", "2Gi", true),
            ("1G", "1G", "1Gi", true),
            ("1.5Gi", "1e9", "2048Mi", true),
            ("3Gi", "1Gi", "2Gi", false),
            ("1Gi", "2Gi", "2Gi", false),
            ("1024Mi", "1024Mi", "1Gi", false),
            ("much", "much", "1Gi", false),
        ] {
            let left = left_to_cluster(&key, &claim(wanted), Some(&claim(before)), &claim(live));
            assert_eq!(!left.is_empty(), expected, "{wanted} after {before}, with {live}");
        }
    }
}
