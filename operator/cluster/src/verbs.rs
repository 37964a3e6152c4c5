//! Requests about one object.

use becket_plan::json::{self, resource_version, uid};
use http::Method;
use serde_json::{Value, json};

use crate::client::{Call, JSON};
use crate::kind::escape;
use crate::{Client, Error, Path};

pub(crate) const APPLY: &str = "application/apply-patch+yaml";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// Who writes, and whether for real.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub manager: &'static str,
    pub dry_run: bool,
    /// For what becket composes itself: only the metadata comes back, and fields that the server lacks are dropped.
    pub brief: bool,
}

impl Mode {
    /// For becket's own resources and marks. Under the name `becket`, a file's next apply would take them away.
    pub const OWN: Self = Self::manager("becket-controller").brief();

    pub const fn manager(manager: &'static str) -> Self {
        Self { manager, dry_run: false, brief: false }
    }

    #[must_use]
    pub const fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    #[must_use]
    pub const fn brief(self) -> Self {
        Self { brief: true, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Orphan,
}

/// The state in which the object was judged fit to delete.
#[derive(Clone, Copy, Debug)]
pub struct Preconditions<'a> {
    pub uid: &'a str,
    pub resource_version: &'a str,
}

impl<'a> Preconditions<'a> {
    pub fn of(live: &'a Value) -> Self {
        Self { uid: uid(live), resource_version: resource_version(live) }
    }
}

impl Client {
    pub async fn get(&self, path: &Path) -> Result<Option<Value>, Error> {
        self.find(Call::get(path.0.clone(), JSON)).await
    }

    pub async fn get_metadata(&self, path: &Path) -> Result<Option<Value>, Error> {
        self.find(Call::get(path.0.clone(), METADATA)).await
    }

    /// The end of a container's log.
    pub async fn log(&self, pod: &Path, container: &str, lines: u32) -> Result<String, Error> {
        let uri = format!("{}/log?container={}&tailLines={lines}&limitBytes=4096", pod.0, escape(container));
        Ok(String::from_utf8_lossy(&self.bytes(&Call::get(uri, "*/*")).await?).into_owned())
    }

    pub async fn create(&self, collection: &Path, object: &Value, mode: Mode) -> Result<Value, Error> {
        self.write(Method::POST, collection, JSON, object, mode, "").await
    }

    pub async fn update(&self, path: &Path, object: &Value, mode: Mode) -> Result<Value, Error> {
        self.write(Method::PUT, path, JSON, object, mode, "").await
    }

    /// For an object that is only ever written whole: the server is spared working out who manages which field.
    pub async fn overwrite(&self, path: &Path, mut object: Value, version: &str) -> Result<Value, Error> {
        json::set(&mut object, &["metadata"], "resourceVersion", version);
        json::set(&mut object, &["metadata"], "managedFields", json!([{}]));
        self.update(path, &object, Mode::OWN).await
    }

    /// Server-side apply, taking fields from other managers.
    pub async fn apply(&self, path: &Path, object: &Value, mode: Mode) -> Result<Value, Error> {
        self.write(Method::PATCH, path, APPLY, object, mode, "&force=true").await
    }

    /// A JSON merge patch. With `metadata.resourceVersion` in it, it is conditional.
    pub async fn merge(&self, path: &Path, patch: &Value, mode: Mode) -> Result<Value, Error> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch, mode, "").await
    }

    /// Deletes exactly the object that was seen. One that is already gone is no error.
    pub async fn delete(
        &self,
        path: &Path,
        seen: Preconditions<'_>,
        propagation: Propagation,
        dry_run: bool,
    ) -> Result<(), Error> {
        let options = json!({
            "preconditions": {"uid": seen.uid, "resourceVersion": seen.resource_version},
            "propagationPolicy": format!("{propagation:?}"),
            "dryRun": if dry_run { vec!["All"] } else { Vec::new() },
        });
        let uri = format!("{}{}", path.0, if dry_run { "?dryRun=All" } else { "" });
        let call = Call { method: Method::DELETE, body: serde_json::to_vec(&options)?, ..Call::get(uri, JSON) };
        self.find(call).await.map(drop)
    }

    /// Deletes whatever is there, for objects whose name alone says that they may go.
    pub async fn delete_current(&self, path: &Path) -> Result<(), Error> {
        let body = serde_json::to_vec(&json!({"propagationPolicy": "Background"}))?;
        self.find(Call { method: Method::DELETE, body, ..Call::get(path.0.clone(), JSON) }).await.map(drop)
    }

    /// Deletes the object with this UID, whatever has been written to it. One that has been replaced is no error.
    pub async fn delete_uid(&self, path: &Path, uid: &str) -> Result<(), Error> {
        let body = serde_json::to_vec(&json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"}))?;
        match self.find(Call { method: Method::DELETE, body, ..Call::get(path.0.clone(), JSON) }).await {
            Err(error) if self.is_gone(path, uid, &error).await => Ok(()),
            result => result.map(drop),
        }
    }

    /// Whether a write to the object with this UID failed because it is gone. A webhook can answer 409 too.
    pub async fn is_gone(&self, path: &Path, sought: &str, error: &Error) -> bool {
        let is_other = |live: Option<Value>| live.is_none_or(|live| uid(&live) != sought);
        error.has_code(404) || error.has_code(409) && self.get_metadata(path).await.is_ok_and(is_other)
    }

    async fn find(&self, call: Call<'_>) -> Result<Option<Value>, Error> {
        match self.bytes(&call).await {
            Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
            Err(error) if error.has_code(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn write(
        &self,
        method: Method,
        path: &Path,
        content_type: &str,
        body: &Value,
        mode: Mode,
        more: &str,
    ) -> Result<Value, Error> {
        let dry_run = if mode.dry_run { "&dryRun=All" } else { "" };
        // A misspelt field is never dropped silently. becket's own writes may hold fields that k3s's CRDs prune.
        // An apply refuses one in any case, and would only be parsed a second time.
        let validation = if mode.brief || content_type == APPLY { "Ignore" } else { "Strict" };
        let call = Call {
            method,
            uri: format!("{}?fieldManager={}&fieldValidation={validation}{dry_run}{more}", path.0, mode.manager),
            accept: if mode.brief { METADATA } else { JSON },
            content_type,
            body: serde_json::to_vec(body)?,
        };
        Ok(serde_json::from_slice(&self.bytes(&call).await?)?)
    }
}
