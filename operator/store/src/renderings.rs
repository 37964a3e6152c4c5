//! What becket rendered for earlier revisions, in Secrets beside the record. A rollback applies these, as Helm's history
//! could be forged.

use std::collections::BTreeMap;
use std::io::Read;

use becket_api::names::{RENDERING_OF, RENDERING_TYPE, SYSTEM_NAMESPACE};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{AdminClient, Error, Kind, MetadataExt, Mode, Query};
use flate2::Compression;
use flate2::read::GzDecoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::encoding::{PART_BYTES, gzip, sha256};

const DATA_KEY: &str = "rendering";

/// Names the Secrets of one rendering, and vouches for their content. This is a stored format.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct SavedRendering {
    pub(crate) digest: String,
    pub(crate) parts: usize,
}

impl SavedRendering {
    pub async fn save(client: &AdminClient, owner_id: &str, rendering: &impl Serialize) -> Result<Self, Error> {
        let json = serde_json::to_vec(rendering)?;
        let (kind, packed) = (Kind::of::<Secret>(), gzip(&json, Compression::fast()));
        let saved = Self { digest: sha256(&json), parts: packed.len().div_ceil(PART_BYTES) };
        for (name, part) in saved.names(owner_id).zip(packed.chunks(PART_BYTES)) {
            let (key, labels) = (kind.key(SYSTEM_NAMESPACE, &name), [(RENDERING_OF.into(), owner_id.into())].into());
            let secret = Secret {
                metadata: ObjectMeta { name: Some(name), labels: Some(labels), ..ObjectMeta::default() },
                type_: Some(RENDERING_TYPE.into()),
                data: Some(BTreeMap::from([(DATA_KEY.into(), ByteString(part.into()))])),
                ..Secret::default()
            };
            client.apply(&kind, &key, &secret, Mode::OWN).await?;
        }
        Ok(saved)
    }

    /// `None` if a Secret is missing, or is not as it was written.
    pub async fn load<T: serde::de::DeserializeOwned>(
        &self,
        client: &AdminClient,
        owner_id: &str,
    ) -> Result<Option<T>, Error> {
        let (mut packed, mut json) = (Vec::new(), Vec::new());
        for name in self.names(owner_id) {
            let data = client.read::<Secret>(SYSTEM_NAMESPACE, &name).await?.and_then(|secret| secret.data);
            packed.extend(data.and_then(|mut data| data.remove(DATA_KEY)).unwrap_or_default().0);
        }
        let is_intact =
            GzDecoder::new(packed.as_slice()).read_to_end(&mut json).is_ok() && sha256(&json) == self.digest;
        Ok(is_intact.then(|| serde_json::from_slice(&json)).transpose()?)
    }

    /// Deletes all of this owner's other ones, also those that a lost record has left.
    pub async fn delete_except(client: &AdminClient, owner_id: &str, kept: &[Self]) -> Result<(), Error> {
        let (kind, mut found) = (Kind::of::<Secret>(), Vec::new());
        let query = Query::within(SYSTEM_NAMESPACE).labelled(format!("{RENDERING_OF}={owner_id}")).cached();
        client.list_metadata(&kind, &query, |secret| found.push(secret)).await?;
        let kept: Vec<_> = kept.iter().flat_map(|saved| saved.names(owner_id)).collect();
        for secret in found.iter().filter(|one| one.name().starts_with(&prefix(owner_id))) {
            if !kept.iter().any(|name| name == secret.name()) {
                let key = kind.key(SYSTEM_NAMESPACE, secret.name());
                gate::delete(client, Approval::housekeeping(&kind, &key, secret.uid())?).await?;
            }
        }
        Ok(())
    }

    fn names(&self, owner_id: &str) -> impl Iterator<Item = String> {
        (0..self.parts).map(move |part| format!("{}{:.16}.{part}", prefix(owner_id), self.digest))
    }
}

fn prefix(owner_id: &str) -> String {
    format!("becket-rendering.{owner_id}.")
}
