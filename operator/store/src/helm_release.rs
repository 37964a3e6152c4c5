//! One revision in Helm's format: JSON, gzipped, in base64.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_plan::json;
use flate2::Compression;
use flate2::read::GzDecoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::Revision;
use crate::encoding::gzip;

/// Helm's statuses of a revision.
pub mod status {
    pub const DEPLOYED: &str = "deployed";
    pub const FAILED: &str = "failed";
    pub const SUPERSEDED: &str = "superseded";
    pub const PENDING_INSTALL: &str = "pending-install";
    pub const PENDING_UPGRADE: &str = "pending-upgrade";
    pub const PENDING_ROLLBACK: &str = "pending-rollback";
    pub const UNINSTALLING: &str = "uninstalling";
    pub const UNINSTALLED: &str = "uninstalled";
}

/// What the API server lets a Secret or ConfigMap hold.
const MOST_BYTES: usize = 1 << 20;
/// Room for the description and the hooks' times, which are added later.
const RESERVE: usize = 4 << 10;
const MOST_UNPACKED_BYTES: u64 = 64 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The base64 text that Helm stores under the key `release`.
#[derive(Clone)]
pub struct EncodedRelease(pub(crate) Vec<u8>);

/// The top-level fields are left unparsed, so that those which becket does not know are written back as they were.
#[derive(Default)]
pub struct HelmRelease(BTreeMap<String, Box<RawValue>>);

/// A chart as a release holds it.
pub struct StoredChart {
    pub metadata: Value,
    json: Box<RawValue>,
}

impl StoredChart {
    pub fn new(chart: &Value) -> Self {
        Self { metadata: chart["metadata"].clone(), json: to_raw_value(chart).unwrap_or_default() }
    }
}

impl EncodedRelease {
    pub fn fits(&self) -> bool {
        self.0.len() + RESERVE <= MOST_BYTES
    }

    pub fn kibibytes(&self) -> usize {
        self.0.len().div_ceil(1024)
    }

    /// `None` if it is damaged.
    pub fn decode(&self) -> Option<HelmRelease> {
        let mut bytes = BASE64_STANDARD.decode(&self.0).ok()?;
        if bytes.starts_with(&GZIP_MAGIC) {
            let packed = std::mem::take(&mut bytes);
            GzDecoder::new(packed.as_slice()).take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
        }
        serde_json::from_slice(&bytes).ok().map(HelmRelease)
    }

    /// The same revision with another status. One that is damaged stays as it is.
    #[must_use]
    pub fn with_status(self, status: &str, description: Option<&str>) -> Self {
        let Some(mut release) = self.decode() else { return self };
        release.set_status(status, description);
        release.encode()
    }
}

impl HelmRelease {
    pub fn new(revision: &Revision, chart: &StoredChart, status: &str, description: &str) -> Self {
        let (rendering, mut release) = (&revision.rendering, Self::default());
        let time = |seconds| jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string();
        let hooks = rendering.hooks.iter().enumerate().map(|(index, hook)| {
            let mut hook = json!(hook);
            json::set(&mut hook, &["last_run"], "phase", "");
            if let Some(run) = revision.hook_runs.iter().rfind(|run| run.hook == index) {
                json::set(&mut hook, &["last_run"], "phase", json!(run.phase));
                json::set(&mut hook, &["last_run"], "started_at", time(run.started_at));
                if let Some(completed_at) = run.completed_at {
                    json::set(&mut hook, &["last_run"], "completed_at", time(completed_at));
                }
            }
            hook
        });
        release.0.insert("chart".into(), chart.json.clone());
        release.set("hooks", hooks.collect::<Vec<_>>());
        release.set("name", &revision.location.id.name);
        release.set("namespace", &revision.location.id.namespace);
        release.set("version", revision.number);
        release.set("manifest", &rendering.manifest);
        release.set("apply_method", "ssa");
        if rendering.config.as_object().is_some_and(|config| !config.is_empty()) {
            release.set("config", &rendering.config);
        }
        let Revision { first_deployed, last_deployed, .. } = revision;
        release.set(
            "info",
            json!({"first_deployed": first_deployed, "last_deployed": last_deployed, "notes": rendering.notes}),
        );
        release.set_status(status, Some(description));
        release
    }

    /// The default if the field is missing or of another type.
    pub fn get<T: DeserializeOwned + Default>(&self, field: &str) -> T {
        self.0.get(field).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// The best compression takes several times as long, so it is used only for a release that would not fit otherwise.
    pub fn encode(&self) -> EncodedRelease {
        let json = serde_json::to_vec(&self.0).unwrap_or_default();
        let at = |level| EncodedRelease(BASE64_STANDARD.encode(gzip(&json, level)).into_bytes());
        Some(at(Compression::new(2))).filter(EncodedRelease::fits).unwrap_or_else(|| at(Compression::best()))
    }

    /// If it would not fit, its size when encoded.
    pub fn excess_kibibytes(&self) -> Option<usize> {
        // gzip adds next to nothing to what it cannot compress, and base64 adds a third.
        let plain: usize = self.0.values().map(|field| field.get().len()).sum();
        let encoded = (plain > MOST_BYTES / 10 * 7).then(|| self.encode())?;
        (!encoded.fits()).then(|| encoded.kibibytes())
    }

    fn set_status(&mut self, status: &str, description: Option<&str>) {
        let mut info: Value = self.get("info");
        json::set(&mut info, &[], "status", status);
        if let Some(description) = description {
            json::set(&mut info, &[], "description", description);
        }
        self.set("info", info);
    }

    fn set(&mut self, field: &str, value: impl Serialize) {
        self.0.extend(to_raw_value(&value).map(|raw| (field.to_owned(), raw)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_status_keeps_all_else() {
        let json = r#"{"chart":{"metadata":1},"info":{"status":"deployed","notes":"n"},"future":[1.0]}"#;
        let plain = EncodedRelease(BASE64_STANDARD.encode(json).into_bytes());
        for encoded in [plain.decode().unwrap().encode(), plain] {
            let read = encoded.with_status("superseded", None).decode().unwrap();
            assert_eq!(read.get::<Value>("info"), json!({"status": "superseded", "notes": "n"}));
            assert_eq!([read.0["chart"].get(), read.0["future"].get()], [r#"{"metadata":1}"#, "[1.0]"]);
        }
    }

    #[test]
    fn a_damaged_release_does_not_decode_and_is_left_as_it_is() {
        for text in ["", "!", "H4sI", "W10="] {
            let encoded = EncodedRelease(text.into());
            assert!(encoded.decode().is_none(), "{text}");
            assert_eq!(encoded.with_status("failed", None).0, text.as_bytes());
        }
    }
}
