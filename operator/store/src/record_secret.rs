//! Records as Secrets: gzipped JSON, in several parts if one Secret cannot hold it.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::{Deref, DerefMut};

use becket_api::names::{BECKET, MANAGED_BY, RECORD_TYPE, SYSTEM_NAMESPACE, WAITING};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{AdminClient, Kind, MetadataExt, Mode, Query, metadata_of};
use becket_plan::{ObjectKey, Owner};
use flate2::Compression;
use flate2::read::GzDecoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use crate::encoding::{PART_BYTES, gzip, sha256};
use crate::record::FORMAT;
use crate::{Error, Record, SavedRendering};

const PREFIX: &str = "becket.";
const DATA_KEY: &str = "record";
/// Annotation: the names of the Secrets that hold the rest.
const PARTS: &str = "becket.dev/parts";
/// Label: the id of the owner whose record this Secret continues.
const PART_OF: &str = "becket.dev/part-of";

/// One owner's record, which it dereferences to, and the means to write it back.
pub struct StoredRecord {
    record: Record,
    client: AdminClient,
    owner_id: String,
    stored: Option<Stored>,
}

/// What was last read or written.
struct Stored {
    metadata: ObjectMeta,
    digest: String,
}

impl Stored {
    fn new(metadata: &ObjectMeta, digest: String) -> Self {
        Self { metadata: metadata.clone(), digest }
    }

    fn has_parts(&self) -> bool {
        self.metadata.annotation(PARTS).is_some()
    }
}

impl StoredRecord {
    /// The owner's record, or an empty one if it has none.
    pub async fn open(client: &AdminClient, owner: &Owner) -> Result<Self, Error> {
        let owner_id = owner.id();
        let (stored, record) = load(client, &format!("{PREFIX}{owner_id}")).await?.unzip();
        let record = Record { format: FORMAT, owner: Some(owner.clone()), ..record.unwrap_or_default() };
        Ok(Self { record, client: client.clone(), owner_id, stored })
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Of the Secret, as it was last read or written.
    pub fn metadata(&self) -> Option<&ObjectMeta> {
        self.stored.as_ref().map(|stored| &stored.metadata)
    }

    /// Writes the record if it has changed, and only over the version that was read.
    pub async fn save(&mut self) -> Result<(), Error> {
        self.write().await.map_err(Error::WriteRecord)
    }

    pub async fn delete(&mut self) -> Result<(), Error> {
        let Some(stored) = self.stored.take() else { return Ok(()) };
        // The renderings and the parts go first, as nothing would lead to them afterwards.
        if self.record.file.is_none() {
            SavedRendering::delete_except(&self.client, &self.owner_id, &[]).await.map_err(Error::WriteRecord)?;
        }
        if stored.has_parts() {
            self.delete_parts_except(&[]).await.map_err(Error::WriteRecord)?;
        }
        self.delete_secret(&self.name(), stored.metadata.uid()).await.map_err(Error::WriteRecord)
    }

    fn name(&self) -> String {
        format!("{PREFIX}{}", self.owner_id)
    }

    async fn write(&mut self) -> Result<(), becket_cluster::Error> {
        let json = serde_json::to_vec(&self.record)?;
        let digest = sha256(&json);
        if self.stored.as_ref().is_some_and(|stored| stored.digest == digest) {
            return Ok(());
        }
        let (kind, name, packed) = (Kind::of::<Secret>(), self.name(), gzip(&json, Compression::fast()));
        let mut chunks = packed.chunks(PART_BYTES);
        let mut head = secret(&name, chunks.next().unwrap_or_default(), self.is_waiting.then_some((WAITING, "true")));
        let mut parts = Vec::new();
        // Parts are named for their content and written first, so that a crash leaves the old record whole.
        for (index, chunk) in chunks.enumerate() {
            let name = format!("{name}.{digest:.16}.{index}");
            self.client
                .apply(&kind, &key(&name), &secret(&name, chunk, Some((PART_OF, &self.owner_id))), Mode::OWN)
                .await?;
            parts.push(name);
        }
        head.metadata.annotations = (!parts.is_empty()).then(|| BTreeMap::from([(PARTS.into(), parts.join(","))]));
        let written = match &self.stored {
            Some(stored) => {
                self.client.overwrite(&kind, &key(&name), &head, stored.metadata.resource_version()).await?
            }
            None => self.client.create(&kind, SYSTEM_NAMESPACE, &head, Mode::OWN).await?,
        };
        let before = self.stored.replace(Stored::new(&metadata_of(&written), digest));
        if !parts.is_empty() || before.is_some_and(|before| before.has_parts()) {
            self.delete_parts_except(&parts).await?;
        }
        Ok(())
    }

    /// Deletes the parts of earlier records, and those of a write that was cut off.
    async fn delete_parts_except(&self, wanted: &[String]) -> Result<(), becket_cluster::Error> {
        for part in labelled(&self.client, &format!("{PART_OF}={}", self.owner_id)).await? {
            if part.name().starts_with(&self.name()) && !wanted.iter().any(|name| name == part.name()) {
                self.delete_secret(part.name(), part.uid()).await?;
            }
        }
        Ok(())
    }

    async fn delete_secret(&self, name: &str, uid: &str) -> Result<(), becket_cluster::Error> {
        gate::delete(&self.client, Approval::housekeeping(&Kind::of::<Secret>(), &key(name), uid)?).await
    }
}

impl Deref for StoredRecord {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for StoredRecord {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}

/// The key of the Secret that holds the owner's record.
pub fn record_key(owner: &Owner) -> ObjectKey {
    key(&format!("{PREFIX}{}", owner.id()))
}

/// Selects the first Secret of every record.
pub fn record_query() -> Query {
    Query::within(SYSTEM_NAMESPACE).labelled(format!("{MANAGED_BY}={BECKET},!{PART_OF}")).cached()
}

/// The id of each owner that has a record, with the record's version.
pub async fn record_ids(client: &AdminClient) -> Result<Vec<(String, String)>, Error> {
    let mut ids = Vec::new();
    let note = |secret: ObjectMeta| {
        ids.extend(secret.name().strip_prefix(PREFIX).map(|id| (id.to_owned(), secret.resource_version().to_owned())));
    };
    client.list_metadata(&Kind::of::<Secret>(), &record_query(), note).await.map_err(Error::ReadRecord)?;
    Ok(ids)
}

/// The record of whichever owner has this value of the owner label.
pub async fn read_record(client: &AdminClient, owner_id: &str) -> Result<Option<Record>, Error> {
    read_secret(client, &format!("{PREFIX}{owner_id}")).await
}

pub(crate) async fn read_secret(client: &AdminClient, name: &str) -> Result<Option<Record>, Error> {
    Ok(load(client, name).await?.map(|(_, record)| record))
}

/// The records and parts that have this label.
pub(crate) async fn labelled(client: &AdminClient, selector: &str) -> Result<Vec<ObjectMeta>, becket_cluster::Error> {
    let (mut found, query) = (Vec::new(), Query::within(SYSTEM_NAMESPACE).labelled(selector));
    client.list_metadata(&Kind::of::<Secret>(), &query, |metadata| found.push(metadata)).await?;
    Ok(found)
}

async fn load(client: &AdminClient, name: &str) -> Result<Option<(Stored, Record)>, Error> {
    let read = async |name: &str| client.read::<Secret>(SYSTEM_NAMESPACE, name).await.map_err(Error::ReadRecord);
    let Some(head) = read(name).await?.filter(|head| head.type_.as_deref() == Some(RECORD_TYPE)) else {
        return Ok(None);
    };
    let mut packed = content(&head).to_vec();
    let parts: Vec<_> = head.metadata.annotation(PARTS).unwrap_or_default().split(',').collect();
    for part in parts {
        if !part.starts_with(name) {
            continue;
        }
        let part = read(part).await?;
        // A part is missing while its record is being replaced, and then a second try will find it whole.
        let is_replaced = |now: Secret| now.metadata.resource_version != head.metadata.resource_version;
        if part.is_none() && read(name).await?.is_none_or(is_replaced) {
            return Err(Error::RecordChanged(name.into()));
        }
        packed.extend(part.as_ref().map(content).unwrap_or_default());
    }
    let mut json = Vec::new();
    let record = if GzDecoder::new(packed.as_slice()).read_to_end(&mut json).is_ok() {
        parse(name, &json)?
    } else {
        // Nothing can be recovered from it, so the release is adopted anew.
        tracing::warn!("the Secret {SYSTEM_NAMESPACE}/{name} is damaged, and counts as empty");
        json.clear();
        Record::default()
    };
    Ok(Some((Stored::new(&head.metadata, sha256(&json)), record)))
}

/// A record that is intact but not understood is an error. Taken for empty, it would be overwritten, and its generated
/// passwords lost.
fn parse(name: &str, json: &[u8]) -> Result<Record, Error> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let is_newer = || serde_json::from_slice::<Header>(json).is_ok_and(|header| header.format > FORMAT);
    match serde_json::from_slice::<Record>(json) {
        Ok(record) if record.format <= FORMAT => Ok(record),
        Err(source) if !is_newer() => Err(Error::UnknownRecord { name: name.into(), source }),
        _ => Err(Error::NewerRecord(name.into())),
    }
}

fn content(secret: &Secret) -> &[u8] {
    secret.data.as_ref().and_then(|data| data.get(DATA_KEY)).map_or(&[], |bytes| &bytes.0)
}

fn secret(name: &str, content: &[u8], label: Option<(&str, &str)>) -> Secret {
    let labels = [(MANAGED_BY, BECKET)].into_iter().chain(label).map(|(name, value)| (name.into(), value.into()));
    Secret {
        metadata: ObjectMeta { name: Some(name.into()), labels: Some(labels.collect()), ..ObjectMeta::default() },
        type_: Some(RECORD_TYPE.into()),
        data: Some(BTreeMap::from([(DATA_KEY.into(), ByteString(content.into()))])),
        ..Secret::default()
    }
}

fn key(name: &str) -> ObjectKey {
    Kind::of::<Secret>().key(SYSTEM_NAMESPACE, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_is_not_understood_is_never_taken_for_empty() {
        for (json, expected) in [
            (r#"{"format": 1, "addedLater": true}"#, None),
            (r#"{"format": 2}"#, Some("a newer becket")),
            (r#"{"format": 2, "inventory": "hunter2"}"#, Some("a newer becket")),
            (r#"{"format": 1, "inventory": "hunter2"}"#, Some("does not understand")),
            ("hunter2", Some("does not understand")),
        ] {
            let message = parse("becket.a", json.as_bytes()).err().map(|error| error.to_string());
            assert_eq!(message.is_some(), expected.is_some(), "{json}");
            let message = message.unwrap_or_default();
            assert!(message.contains(expected.unwrap_or_default()) && !message.contains("hunter2"), "{message}");
        }
    }
}
