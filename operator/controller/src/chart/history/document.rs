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

use super::head::Head;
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
#[derive(Default)]
pub(in crate::chart) struct Document(BTreeMap<String, Box<RawValue>>);

/// A chart in Helm's format. It is most of a document and comes first, so it is compressed once for all that hold it.
pub(in crate::chart) struct StoredChart {
    pub metadata: Value,
    head: Head,
}

impl StoredChart {
    pub fn new(chart: &Value) -> Self {
        Self { metadata: chart["metadata"].clone(), head: Head::new(format!(r#"{{"chart":{chart},"#).as_bytes()) }
    }
}

impl Payload {
    fn of(packed: Vec<u8>) -> Self {
        Self(BASE64_STANDARD.encode(packed).into_bytes())
    }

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

    /// The same revision with another status. One that is damaged stays as it is.
    pub fn restated(self, status: &str, description: Option<&str>) -> Self {
        if let Some((head, mut rest)) = self.split() {
            rest.set_status(status, description);
            return rest.encode_after(&head).tightened();
        }
        let Some(mut whole) = self.decode() else { return self };
        whole.set_status(status, description);
        whole.encode(Compression::new(2)).tightened()
    }

    /// The chart and the other fields, if becket wrote them.
    fn split(&self) -> Option<(Head, Document)> {
        let (head, tail) = Head::split(&BASE64_STANDARD.decode(&self.0).ok()?, MOST_UNPACKED_BYTES)?;
        Some((head, Document(serde_json::from_slice(&[b"{", &*tail].concat()).ok()?)))
    }

    /// The best compression takes several times as long, so it is used only where it is needed.
    fn tightened(self) -> Self {
        if self.fits() { self } else { self.decode().map_or(self, |whole| whole.encode(Compression::best())) }
    }
}

impl Document {
    /// All but the chart.
    pub fn new(revision: &Revision, status: &str, description: &str) -> Self {
        let (rendering, mut document) = (&revision.rendering, Self::default());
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

    pub fn encode_with(&self, chart: &StoredChart) -> Payload {
        self.encode_after(&chart.head).tightened()
    }

    fn encode_after(&self, head: &Head) -> Payload {
        let text = serde_json::to_vec(&self.0).unwrap_or_default();
        Payload::of(head.join(text.strip_prefix(b"{").unwrap_or_default()))
    }

    fn encode(&self, level: Compression) -> Payload {
        Payload::of(pack(&serde_json::to_vec(&self.0).unwrap_or_default(), level))
    }

    fn set_status(&mut self, status: &str, description: Option<&str>) {
        let mut info: Value = self.get("info");
        json::set(&mut info, &[], "status", status);
        description.into_iter().for_each(|description| json::set(&mut info, &[], "description", description));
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
        let rest = r#""info":{"status":"deployed","notes":"n"},"future":[1.0]}"#;
        let plain = Payload::of(format!(r#"{{"chart":{{"metadata":1}},{rest}"#).into_bytes());
        let own = Payload::of(format!("{{{rest}").into_bytes()).decode().unwrap();
        let own = own.encode_with(&StoredChart::new(&json!({"metadata": 1})));
        let foreign = plain.decode().unwrap().encode(Compression::fast());
        for (payload, is_in_two) in [(plain, false), (foreign, false), (own, true)] {
            let field = payload.restated("superseded", None).to_field(Driver::Secret);
            let restated = Payload::from_field(&field, Driver::Secret);
            assert_eq!(restated.split().is_some(), is_in_two);
            let read = restated.decode().unwrap();
            assert_eq!(read.get::<Value>("info"), json!({"status": "superseded", "notes": "n"}));
            assert_eq!([read.0["chart"].get(), read.0["future"].get()], [r#"{"metadata":1}"#, "[1.0]"]);
        }
    }

    #[test]
    fn damage_is_no_document() {
        for field in ["", "!", "H4sI", "W10="] {
            let payload = Payload::from_field(field, Driver::ConfigMap);
            assert!(payload.decode().is_none(), "{field}");
            assert_eq!(payload.restated("failed", None).to_field(Driver::ConfigMap), field);
        }
    }
}
