//! One revision in Helm's format: JSON, gzipped, in base64.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::Driver;
use becket_plan::json;
use flate2::Compression;
use flate2::read::GzDecoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::chart::state::Revision;
use crate::record::pack;

/// What the API server lets a Secret or ConfigMap hold.
const MOST_BYTES: usize = 1 << 20;
/// For the description and the times of hooks, which come later.
const RESERVE: usize = 4 << 10;
const MOST_UNPACKED_BYTES: u64 = 64 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// The base64 text.
#[derive(Clone)]
pub(in crate::chart) struct Payload(Vec<u8>);

/// The top-level fields, unparsed, so that those which becket does not know stay as they are.
#[derive(Clone, Default)]
pub(in crate::chart) struct Document(BTreeMap<String, Box<RawValue>>);

impl Payload {
    pub fn from_field(field: &str, driver: Driver) -> Self {
        Self(if driver == Driver::Secret { BASE64_STANDARD.decode(field).unwrap_or_default() } else { field.into() })
    }

    pub fn to_field(&self, driver: Driver) -> String {
        if driver == Driver::Secret { BASE64_STANDARD.encode(&self.0) } else { String::from_utf8_lossy(&self.0).into() }
    }

    pub fn fits(&self) -> bool {
        self.0.len() + RESERVE <= MOST_BYTES
    }

    pub fn kibibytes(&self) -> usize {
        self.0.len().div_ceil(1024)
    }

    pub fn decode(&self) -> Option<Document> {
        let mut bytes = BASE64_STANDARD.decode(&self.0).ok()?;
        if bytes.starts_with(&GZIP) {
            let packed = std::mem::take(&mut bytes);
            GzDecoder::new(packed.as_slice()).take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
        }
        serde_json::from_slice(&bytes).ok().map(Document)
    }
}

impl Document {
    pub fn new(revision: &Revision, chart: Box<RawValue>, status: &str, description: &str) -> Self {
        let (rendering, mut document) = (&revision.rendering, Self(BTreeMap::from([("chart".to_owned(), chart)])));
        let time = |seconds| jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string();
        let hooks = rendering.hooks.iter().enumerate().map(|(index, hook)| {
            let mut hook = json!(hook);
            json::set(&mut hook, &["last_run"], "phase", "");
            if let Some(run) = revision.runs.iter().rfind(|run| run.hook == index) {
                json::set(&mut hook, &["last_run"], "phase", json!(run.phase));
                json::set(&mut hook, &["last_run"], "started_at", time(run.started_at));
                run.completed_at
                    .into_iter()
                    .for_each(|at| json::set(&mut hook, &["last_run"], "completed_at", time(at)));
            }
            hook
        });
        document.set("hooks", hooks.collect::<Vec<_>>());
        document.set("name", &revision.place.id.name);
        document.set("namespace", &revision.place.id.namespace);
        document.set("version", revision.number);
        document.set("manifest", &rendering.manifest);
        document.set("apply_method", "ssa");
        if rendering.config.as_object().is_some_and(|config| !config.is_empty()) {
            document.set("config", &rendering.config);
        }
        let Revision { first_deployed, last_deployed, .. } = revision;
        document.set(
            "info",
            json!({"first_deployed": first_deployed, "last_deployed": last_deployed, "notes": rendering.notes}),
        );
        document.set_status(status, Some(description));
        document
    }

    /// The default if the field is missing or of another type.
    pub fn get<T: DeserializeOwned + Default>(&self, field: &str) -> T {
        self.0.get(field).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    pub fn into_chart(mut self) -> Option<Box<RawValue>> {
        self.0.remove("chart")
    }

    pub fn set_status(&mut self, status: &str, description: Option<&str>) {
        let mut info: Value = self.get("info");
        json::set(&mut info, &[], "status", status);
        description.into_iter().for_each(|description| json::set(&mut info, &[], "description", description));
        self.set("info", info);
    }

    /// The best compression takes several times as long, so it is used only where it is needed.
    pub fn encode(&self) -> Payload {
        let text = serde_json::to_vec(&self.0).unwrap_or_default();
        let at = |level| Payload(BASE64_STANDARD.encode(pack(&text, level)).into_bytes());
        Some(at(Compression::new(2))).filter(Payload::fits).unwrap_or_else(|| at(Compression::best()))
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
        let plain = BASE64_STANDARD.encode(r#"{"info":{"status":"deployed","notes":"n"},"future":[1.0]}"#);
        let mut document = Payload::from_field(&plain, Driver::ConfigMap).decode().unwrap();
        document.set_status("superseded", None);
        let field = document.encode().to_field(Driver::Secret);
        let read = Payload::from_field(&field, Driver::Secret).decode().unwrap();
        assert_eq!(read.get::<Value>("info"), json!({"status": "superseded", "notes": "n"}));
        assert_eq!(read.0["future"].get(), "[1.0]");
    }

    #[test]
    fn damage_is_no_document() {
        for field in ["", "!", "H4sI", "W10="] {
            assert!(Payload::from_field(field, Driver::ConfigMap).decode().is_none(), "{field}");
        }
    }
}
