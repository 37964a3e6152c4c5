//! Records as Secrets: gzipped JSON, in several parts if one Secret cannot hold it.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_api::Reason;
use becket_api::names::{BECKET, MANAGED_BY, RECORD_TYPE, SYSTEM_NAMESPACE, WAITING};
use becket_cluster::{Client, Error, Item, Kind, Mode, Path, Query};
use becket_plan::Owner;
use becket_plan::json::{annotation, resource_version, text};
use data_encoding::HEXLOWER;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{FORMAT, Record};
use crate::setback::{Result, Setback};

const PREFIX: &str = "becket.";
/// Annotation: the names of the Secrets that hold the rest.
const PARTS: &str = "becket.dev/parts";
/// Label: the id of the owner whose record this Secret continues.
const PART_OF: &str = "becket.dev/part-of";
const PART_BYTES: usize = 900 << 10;

/// Where one owner's record is, and what was last read from or written to it.
pub(crate) struct Store {
    client: Client,
    name: String,
    stored: Option<Stored>,
}

struct Stored {
    version: String,
    digest: String,
    parts: Vec<String>,
}

impl Store {
    /// The owner's record, or an empty one. One that is damaged counts as empty: the release is then adopted anew.
    pub async fn open(client: &Client, owner: &Owner) -> Result<(Self, Record)> {
        let name = format!("{PREFIX}{}", owner.id());
        let (stored, record) =
            load(client, &name).await?.map_or((None, None), |(stored, record)| (Some(stored), record));
        let record = Record { format: FORMAT, owner: Some(owner.clone()), ..record.unwrap_or_default() };
        Ok((Self { client: client.clone(), name, stored }, record))
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Writes the record if it has changed, and only over the version that was read.
    pub async fn save(&mut self, record: &Record) -> Result<()> {
        let json = serde_json::to_vec(record).map_err(Error::from)?;
        let digest = HEXLOWER.encode(&Sha256::digest(&json));
        if self.stored.as_ref().is_some_and(|stored| stored.digest == digest) {
            return Ok(());
        }
        let packed = pack(&json, Compression::fast());
        let mut chunks = packed.chunks(PART_BYTES);
        let first = chunks.next().unwrap_or_default();
        let mut parts = Vec::new();
        // Parts are named for their content and written first, so a crash leaves the old record whole.
        for (index, chunk) in chunks.enumerate() {
            let name = format!("{}.{digest:.16}.{index}", self.name);
            let mut part = secret(&name, chunk);
            part["metadata"]["labels"][PART_OF] = json!(self.id());
            self.client.apply(&path(&name)?, &part, Mode::OWN).await.map_err(unstored)?;
            parts.push(name);
        }
        let mut head = secret(&self.name, first);
        if !parts.is_empty() {
            head["metadata"]["annotations"] = json!({PARTS: parts.join(",")});
        }
        if record.waiting {
            head["metadata"]["labels"][WAITING] = json!("true");
        }
        let written = match &self.stored {
            Some(stored) => self.client.overwrite(&path(&self.name)?, head, &stored.version).await,
            None => self.client.create(&secrets().within(SYSTEM_NAMESPACE)?, &head, Mode::OWN).await,
        };
        let version = resource_version(&written.map_err(unstored)?).to_owned();
        let old = self.stored.replace(Stored { version, digest, parts: parts.clone() });
        self.sweep(old.map(|old| old.parts).unwrap_or_default(), &parts).await
    }

    /// The parts go first, as nothing would lead to them afterwards.
    pub async fn delete(&mut self) -> Result<()> {
        if let Some(stored) = self.stored.take() {
            self.sweep(stored.parts, &[]).await?;
            self.client.delete_current(&path(&self.name)?).await?;
        }
        Ok(())
    }

    /// Deletes the parts that are not `wanted`: the old ones, and those of a write that was cut off.
    async fn sweep(&self, mut old: Vec<String>, wanted: &[String]) -> Result<()> {
        if old.is_empty() && wanted.is_empty() {
            return Ok(());
        }
        let found = labelled(&self.client, &format!("{PART_OF}={}", self.id())).await?;
        let strays = found.into_iter().map(|item| item.metadata.name).filter(|name| name.starts_with(&self.name));
        old.extend(strays);
        old.sort();
        old.dedup();
        for name in old.iter().filter(|name| !wanted.contains(name)) {
            self.client.delete_current(&path(name)?).await?;
        }
        Ok(())
    }

    fn id(&self) -> &str {
        self.name.strip_prefix(PREFIX).unwrap_or_default()
    }
}

/// The record of whoever has this value of the owner label.
pub(crate) async fn read(client: &Client, id: &str) -> Result<Option<Record>> {
    read_secret(client, &format!("{PREFIX}{id}")).await
}

pub(super) async fn read_secret(client: &Client, name: &str) -> Result<Option<Record>> {
    Ok(load(client, name).await?.and_then(|(_, record)| record))
}

/// The records and parts that have this label, as the server's cache has them.
pub(super) async fn labelled(client: &Client, selector: &str) -> Result<Vec<Item>> {
    Ok(client.list(&secrets().within(SYSTEM_NAMESPACE)?, &Query::labelled(selector).cached()).await?)
}

async fn load(client: &Client, name: &str) -> Result<Option<(Stored, Option<Record>)>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let Some(head) = client.get(&path(name)?).await?.filter(|head| head["type"] == RECORD_TYPE) else {
        return Ok(None);
    };
    let parts = annotation(&head, PARTS).into_iter().flat_map(|parts| parts.split(','));
    let parts: Vec<_> = parts.filter(|part| part.starts_with(name)).map(str::to_owned).collect();
    let mut packed = content(&head);
    for part in &parts {
        // A part is missing only while its record is being replaced, or if someone deleted it.
        let part = client.get(&path(part)?).await?;
        if part.is_none() && client.get_metadata(&path(name)?).await?.is_none_or(|now| is_newer(&now, &head)) {
            return Err(Setback::new(Reason::ApiError, format!("the Secret {name} changed while it was read")));
        }
        packed.extend(part.iter().flat_map(content));
    }
    let mut json = Vec::new();
    let is_whole = GzDecoder::new(packed.as_slice()).read_to_end(&mut json).is_ok();
    let record = serde_json::from_slice::<Record>(&json).ok().filter(|_| is_whole);
    let format = record.as_ref().map(|record| record.format);
    if format.or_else(|| Some(serde_json::from_slice::<Header>(&json).ok()?.format)) > Some(FORMAT) {
        let message = format!("a newer becket wrote the Secret {SYSTEM_NAMESPACE}/{name}; run that version");
        return Err(Setback::new(Reason::RecordUnreadable, message));
    }
    if record.is_none() {
        tracing::warn!("the Secret {SYSTEM_NAMESPACE}/{name} is damaged, and counts as empty");
    }
    let stored =
        Stored { version: resource_version(&head).to_owned(), digest: HEXLOWER.encode(&Sha256::digest(&json)), parts };
    Ok(Some((stored, record)))
}

fn is_newer(now: &Value, then: &Value) -> bool {
    resource_version(now) != resource_version(then)
}

pub(crate) fn pack(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    // Writing to memory cannot fail.
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap_or_default()
}

fn content(secret: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(secret, "/data/record")).unwrap_or_default()
}

fn secret(name: &str, content: &[u8]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": RECORD_TYPE,
        "metadata": {"name": name, "labels": {MANAGED_BY: BECKET}},
        "data": {"record": BASE64_STANDARD.encode(content)},
    })
}

fn secrets() -> Kind {
    Kind::core("Secret")
}

fn path(name: &str) -> std::result::Result<Path, Error> {
    secrets().object(SYSTEM_NAMESPACE, name)
}

fn unstored(error: Error) -> Setback {
    let cause = error.describe(&secrets().key("", ""));
    Setback::new(Reason::ApiError, format!("cannot store becket's record in {SYSTEM_NAMESPACE}: {cause}"))
}
