use serde::{Deserialize, Serialize};

/// What a source gave. This is stored in the cluster, so a field may be added but not changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    /// The commit, or the artifact's digest.
    #[serde(rename = "revision")]
    pub id: String,
    /// The branch or tag that led to it.
    #[serde(rename = "ref")]
    pub name: String,
    /// What that name pointed at. For an annotated tag that is the tag's own object.
    pub tip: String,
    /// Of the unpacked files.
    pub checksum: String,
    /// A digest of the keys that it was verified with, and of the paths that were checked.
    pub accepted_under: String,
}

/// Where a reference leads now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tip {
    pub name: String,
    pub id: String,
}
