//! What an inventory remembers about one object.

use serde::{Deserialize, Serialize};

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
}
