//! Where Helm keeps a release's revisions, and what it calls them.

use becket_api::Driver;
use becket_cluster::Kind;
use becket_plan::{ObjectKey, ReleaseId};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::{Deserialize, Serialize};

const LONGEST_RELEASE_NAME: usize = 53;

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct StorageLocation {
    pub id: ReleaseId,
    pub driver: Driver,
}

impl StorageLocation {
    pub fn kind(&self) -> Kind {
        match self.driver {
            Driver::Secret => Kind::of::<Secret>(),
            Driver::ConfigMap => Kind::of::<ConfigMap>(),
        }
    }

    pub fn key(&self, revision: u32) -> ObjectKey {
        self.kind().key(&self.id.namespace, &format!("sh.helm.release.v1.{}.v{revision}", self.id.name))
    }
}

/// Whether Helm accepts this name. Such a name is also safe in a label selector.
pub fn is_release_name(name: &str) -> bool {
    name.len() <= LONGEST_RELEASE_NAME && name.split('.').all(is_dns_label)
}

pub fn is_dns_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}
