//! Lists and watches, read a piece at a time so that their size does not show in memory.

use std::collections::BTreeMap;
use std::time::Duration;

use becket_plan::Rejection;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use crate::client::{Call, JSON};
use crate::kind::escape;
use crate::{Client, Error, Path};

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const METADATA_WATCH: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// How long after its own timeout a silent watch is taken for a dead connection.
const WATCH_SLACK: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    pub uid: String,
}

/// An object's metadata, and its status if the whole object was asked for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Item {
    pub metadata: Metadata,
    pub status: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub labels: String,
    /// Only the object of this name.
    pub name: Option<String>,
    /// Whole objects rather than metadata.
    pub whole: bool,
    /// From the server's cache, which may be behind but does not read every object of the kind from etcd.
    /// It comes in one piece.
    pub cached: bool,
}

impl Query {
    pub fn labelled(selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..Self::default() }
    }

    #[must_use]
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    #[must_use]
    pub fn cached(self) -> Self {
        Self { cached: true, ..self }
    }

    fn uri(&self, collection: &Path, more: &str) -> String {
        let mut uri = format!("{}?{more}", collection.0);
        if !self.labels.is_empty() {
            uri += &format!("&labelSelector={}", escape(&self.labels));
        }
        if let Some(name) = &self.name {
            let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            uri += &format!("&fieldSelector={}", escape(&format!("metadata.name={name}")));
        }
        uri
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: PageMetadata,
    /// Parsed one at a time. What is kept of each would otherwise be scattered among the rest, and pin its memory.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

pub enum Change<T> {
    Present(T),
    /// Deleted, or no longer selected.
    Gone(T),
}

impl Client {
    /// Calls `each` for every object, and returns the version from which to watch.
    pub async fn list_each<T: DeserializeOwned>(
        &self,
        collection: &Path,
        query: &Query,
        mut each: impl FnMut(T),
    ) -> Result<String, Error> {
        let mut next = String::new();
        loop {
            let bytes = self.page(collection, query, &next).await?;
            let page: Page<'_> = serde_json::from_slice(&bytes)?;
            for item in page.items.into_iter().flatten() {
                each(serde_json::from_str(item.get())?);
            }
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    pub async fn list<T: DeserializeOwned>(&self, collection: &Path, query: &Query) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.list_each(collection, query, |item| all.push(item)).await?;
        Ok(all)
    }

    async fn page(&self, collection: &Path, query: &Query, next: &str) -> Result<Vec<u8>, Error> {
        let (limit, accept) = if query.whole { (100, JSON) } else { (500, METADATA_LIST) };
        let version = if query.cached && next.is_empty() { "&resourceVersion=0" } else { "" };
        let uri = query.uri(collection, &format!("limit={limit}&continue={}{version}", escape(next)));
        self.bytes(&Call::get(uri, accept)).await
    }

    /// Changes after `version`, for about `period`.
    pub async fn watch(
        &self,
        collection: &Path,
        query: &Query,
        version: &str,
        period: Duration,
    ) -> Result<Watch, Error> {
        let seconds = period.as_secs().max(1);
        let more =
            format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}", escape(version));
        let call = Call::get(query.uri(collection, &more), if query.whole { JSON } else { METADATA_WATCH });
        let deadline = Instant::now() + period + WATCH_SLACK;
        let response = timeout_at(deadline, self.send(&call)).await.map_err(|_| silent())??;
        Ok(Watch { body: response.into_body(), buffer: Vec::new(), scanned: 0, deadline, version: version.to_owned() })
    }
}

pub struct Watch {
    body: Body,
    buffer: Vec<u8>,
    /// How much of the buffer is known to hold no line break.
    scanned: usize,
    deadline: Instant,
    version: String,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: PageMetadata,
}

impl Watch {
    /// The next change, or `None` when the server ends the watch.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Change<T>>, Error> {
        while let Some(bytes) = self.line().await? {
            let line: Line<'_> = serde_json::from_slice(&bytes)?;
            let object = line.object.get();
            if line.r#type == "ERROR" {
                return Err(Error::Rejected(Box::new(serde_json::from_str::<Rejection>(object)?)));
            }
            self.version = serde_json::from_str::<Versioned>(object)?.metadata.resource_version;
            match line.r#type {
                "BOOKMARK" => {}
                "DELETED" => return Ok(Some(Change::Gone(serde_json::from_str(object)?))),
                _ => return Ok(Some(Change::Present(serde_json::from_str(object)?))),
            }
        }
        Ok(None)
    }

    /// The version from which a new watch would go on.
    pub fn version(&self) -> &str {
        &self.version
    }

    async fn line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            if let Some(end) = self.buffer.iter().skip(self.scanned).position(|byte| *byte == b'\n') {
                let rest = self.buffer.split_off(self.scanned + end + 1);
                self.scanned = 0;
                return Ok(Some(std::mem::replace(&mut self.buffer, rest)));
            }
            self.scanned = self.buffer.len();
            let Some(frame) = timeout_at(self.deadline, self.body.frame()).await.map_err(|_| silent())? else {
                return Ok(None);
            };
            if let Some(data) = frame.map_err(|error| Error::Transport(Error::chain(&error)))?.data_ref() {
                self.buffer.extend_from_slice(data);
            }
        }
    }
}

fn silent() -> Error {
    Error::Transport("a watch went silent".into())
}
