//! Telling from metadata alone whether an object is worth reading again.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// The Deployment controller sets this after every rollout.
const ROLLOUT_COUNTER: &str = "deployment.kubernetes.io/revision";

/// Two hashes of an object's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ObservedVersion {
    /// Changes with every edit. For a kind that has a generation, it does not change with the status.
    edits: u64,
    /// Changes with every write.
    writes: u64,
}

impl ObservedVersion {
    pub const ABSENT: Self = Self { edits: 0, writes: 0 };

    /// `None` is an object that is missing.
    pub fn of(metadata: Option<&ObjectMeta>) -> Self {
        let Some(metadata) = metadata else { return Self::ABSENT };
        let ObjectMeta { uid, resource_version, generation, labels, finalizers, annotations, .. } = metadata;
        let writes = hash((uid, resource_version));
        if generation.unwrap_or_default() == 0 {
            return Self { edits: writes, writes };
        }
        let annotations: Vec<_> = annotations.iter().flatten().filter(|(name, _)| *name != ROLLOUT_COUNTER).collect();
        let deleted_at = metadata.deletion_timestamp.as_ref().map(|time| time.0);
        Self { edits: hash((uid, generation, deleted_at, labels, finalizers, annotations)), writes }
    }

    pub fn matches(self, other: Option<Self>, status_counts: bool) -> bool {
        other.is_some_and(|other| if status_counts { self.writes == other.writes } else { self.edits == other.edits })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_kind_with_a_generation_can_tell_a_status_write_from_an_edit() {
        let version = |metadata| ObservedVersion::of(Some(&serde_json::from_value(metadata).unwrap()));
        let before = version(json!({"generation": 1, "resourceVersion": "1"}));
        for (after, is_edit) in [
            (json!({"generation": 1, "resourceVersion": "2"}), false),
            (json!({"generation": 1, "resourceVersion": "2", "annotations": {ROLLOUT_COUNTER: "1"}}), false),
            (json!({"generation": 2, "resourceVersion": "2"}), true),
            (json!({"generation": 1, "resourceVersion": "2", "labels": {"a": "b"}}), true),
        ] {
            assert_eq!(!version(after.clone()).matches(Some(before), false), is_edit, "{after}");
            assert!(!version(after).matches(Some(before), true));
        }
        assert!(
            !version(json!({"resourceVersion": "2"})).matches(Some(version(json!({"resourceVersion": "1"}))), false)
        );
    }
}
