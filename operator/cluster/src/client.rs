//! Reads and writes, for any kind.
//!
//! The requests are kube's. Its `Api` is not used for them, because manifests must be sent as raw JSON: typed metadata
//! would silently drop a misspelt field.

use becket_plan::{ObjectKey, Rejection, json};
use http::header::ACCEPT;
use http::{HeaderValue, Request};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use kube::api::{GetParams, LogParams, Patch};
use kube::core::PartialObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::layers::service::{Service, add_query, exchange};
use crate::params::page_size;
use crate::{Error, Kind, MetadataExt, Mode, Query, TypedResource};

/// Plain JSON is accepted too, as some aggregated APIs cannot answer with metadata alone.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const LOG_BYTES: i64 = 4096;

/// What an `AdminClient` and an `ImpersonatingClient` have in common. Each of them dereferences to this.
#[derive(Clone)]
pub struct Client {
    pub(crate) service: Service,
    /// The same layers, for kube's watcher, recorder and discovery.
    pub(crate) kube: kube::Client,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: ListMeta,
    /// Items are parsed one at a time, so that a long list is never in memory as parsed objects.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Client {
    pub(crate) fn new(service: Service) -> Self {
        Self { kube: kube::Client::new(service.clone(), "default"), service }
    }

    /// A typed object, or `None` if it does not exist.
    pub async fn read<K: TypedResource>(&self, namespace: &str, name: &str) -> Result<Option<K>, Error> {
        let kind = Kind::of::<K>();
        self.get(&kind, &kind.key(namespace, name)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, kind: &Kind, key: &ObjectKey) -> Result<Option<T>, Error> {
        self.find(kind.requests_for(key)?.get(&key.name, &GetParams::default())?).await
    }

    /// As `get`, but `None` only if the server says that this object is missing. A kind that is not served is an error.
    pub async fn get_if_served<T: DeserializeOwned>(&self, kind: &Kind, key: &ObjectKey) -> Result<Option<T>, Error> {
        match exchange(&self.service, kind.requests_for(key)?.get(&key.name, &GetParams::default())?).await {
            Err(error) if error.rejection().is_some_and(Rejection::is_missing_object) => Ok(None),
            Err(error) if error.has_code(404) => {
                Err(Error::UnknownKind { api_version: kind.api_version.clone(), kind: kind.name.clone() })
            }
            bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
        }
    }

    pub async fn get_metadata(&self, kind: &Kind, key: &ObjectKey) -> Result<Option<ObjectMeta>, Error> {
        let request = accepting(METADATA, kind.requests_for(key)?.get(&key.name, &GetParams::default())?);
        Ok(self.find::<PartialObjectMeta>(request).await?.map(|object| object.metadata))
    }

    /// The OpenAPI document of one API version. `None` if the server publishes none for it.
    pub async fn openapi(&self, api_version: &str) -> Result<Option<Value>, Error> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let request = Request::get(format!("/openapi/v3/{root}/{api_version}")).body(Vec::new());
        self.find(request.map_err(kube::core::request::Error::BuildRequest)?).await
    }

    /// The whole list as one JSON document, as Helm's `lookup` returns it.
    pub async fn get_list(&self, kind: &Kind, namespace: &str) -> Result<Option<Value>, Error> {
        self.find(kind.requests(namespace)?.list(&Default::default())?).await
    }

    /// Calls `each` for every object.
    pub async fn list_each<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        query: &Query,
        each: impl FnMut(T),
    ) -> Result<(), Error> {
        self.pages(kind, query, false, each).await
    }

    /// Calls `each` for the metadata of every object.
    pub async fn list_metadata(
        &self,
        kind: &Kind,
        query: &Query,
        mut each: impl FnMut(ObjectMeta),
    ) -> Result<(), Error> {
        self.pages(kind, query, true, |object: PartialObjectMeta| each(object.metadata)).await
    }

    pub async fn list<K: TypedResource>(&self, query: &Query) -> Result<Vec<K>, Error> {
        let mut all = Vec::new();
        self.list_each(&Kind::of::<K>(), query, |object| all.push(object)).await?;
        Ok(all)
    }

    /// The last lines of a container's log.
    pub async fn log(&self, pod: &ObjectMeta, container: &str, lines: i64) -> Result<String, Error> {
        let params = LogParams {
            container: Some(container.into()),
            tail_lines: Some(lines),
            limit_bytes: Some(LOG_BYTES),
            ..LogParams::default()
        };
        let request = Kind::of::<Pod>().requests(pod.namespace())?.logs(pod.name(), &params)?;
        Ok(String::from_utf8_lossy(&exchange(&self.service, request).await?).into_owned())
    }

    /// Whether this client's user has the right to do this to the object.
    pub async fn may(&self, verb: &str, kind: &Kind, key: &ObjectKey) -> Result<bool, Error> {
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(key.group.clone()),
            resource: Some(kind.plural.clone()),
            namespace: Some(key.namespace.clone()),
            name: Some(key.name.clone()),
            ..ResourceAttributes::default()
        };
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(attributes);
        let answer = self.create(&Kind::of::<SelfSubjectAccessReview>(), "", &review, Mode::manager("becket")).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// Every write returns the object as the server then has it.
    pub async fn create(
        &self,
        kind: &Kind,
        namespace: &str,
        object: &impl Serialize,
        mode: Mode,
    ) -> Result<Value, Error> {
        self.write(kind.requests(namespace)?.create(&mode.post_params(), serde_json::to_vec(object)?)?, mode).await
    }

    pub async fn update(
        &self,
        kind: &Kind,
        key: &ObjectKey,
        object: &impl Serialize,
        mode: Mode,
    ) -> Result<Value, Error> {
        let request = kind.requests_for(key)?.replace(&key.name, &mode.post_params(), serde_json::to_vec(object)?)?;
        self.write(request, mode).await
    }

    /// Replaces this version of an object that is only ever written whole, and so needs no `managedFields`.
    pub async fn overwrite(
        &self,
        kind: &Kind,
        key: &ObjectKey,
        object: &impl Serialize,
        version: &str,
    ) -> Result<Value, Error> {
        let mut object = serde_json::to_value(object)?;
        json::set(&mut object, &["metadata"], "resourceVersion", version);
        json::set(&mut object, &["metadata"], "managedFields", json!([{}]));
        self.update(kind, key, &object, Mode::OWN).await
    }

    /// Server-side apply, taking fields from other managers.
    pub async fn apply(
        &self,
        kind: &Kind,
        key: &ObjectKey,
        object: &impl Serialize,
        mode: Mode,
    ) -> Result<Value, Error> {
        let request = kind.requests_for(key)?.patch(&key.name, &mode.patch_params().force(), &Patch::Apply(object))?;
        self.write(request, mode).await
    }

    /// A JSON merge patch. With `metadata.resourceVersion` in it, it is conditional.
    pub async fn merge(&self, kind: &Kind, key: &ObjectKey, patch: &Value, mode: Mode) -> Result<Value, Error> {
        self.write(kind.requests_for(key)?.patch(&key.name, &mode.patch_params(), &Patch::Merge(patch))?, mode).await
    }

    pub async fn merge_status(&self, kind: &Kind, key: &ObjectKey, patch: &Value) -> Result<Value, Error> {
        let (params, patch) = (Mode::OWN.patch_params(), Patch::Merge(patch));
        self.write(kind.requests_for(key)?.patch_subresource("status", &key.name, &params, &patch)?, Mode::OWN).await
    }

    /// Whether a write to the object with this UID failed because that object is gone. The code alone does not show it,
    /// as a webhook can answer 409 too, and a subresource that does not exist answers 404.
    pub async fn is_gone(&self, kind: &Kind, key: &ObjectKey, uid: &str, error: &Error) -> bool {
        let is_other = |live: Option<ObjectMeta>| live.is_none_or(|live| live.uid() != uid);
        (error.has_code(404) || error.has_code(409)) && self.get_metadata(kind, key).await.is_ok_and(is_other)
    }

    async fn find<T: DeserializeOwned>(&self, request: Request<Vec<u8>>) -> Result<Option<T>, Error> {
        match exchange(&self.service, request).await {
            Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
            Err(error) if error.has_code(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        query: &Query,
        metadata_only: bool,
        mut each: impl FnMut(T),
    ) -> Result<(), Error> {
        let mut params = query.list_params(page_size(metadata_only));
        loop {
            let request = kind.requests(&query.namespace)?.list(&params)?;
            let request = if metadata_only { accepting(METADATA_LIST, request) } else { request };
            let bytes = exchange(&self.service, request).await?;
            let page: Page<'_> = serde_json::from_slice(&bytes)?;
            for item in page.items.into_iter().flatten() {
                each(serde_json::from_str(item.get())?);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    async fn write(&self, request: Request<Vec<u8>>, mode: Mode) -> Result<Value, Error> {
        // kube's `PostParams` cannot ask for this.
        let request =
            add_query(request, if mode.is_strict { "fieldValidation=Strict" } else { "fieldValidation=Ignore" })?;
        let request = if mode.metadata_only { accepting(METADATA, request) } else { request };
        Ok(serde_json::from_slice(&exchange(&self.service, request).await?)?)
    }
}

fn accepting(media_types: &'static str, mut request: Request<Vec<u8>>) -> Request<Vec<u8>> {
    request.headers_mut().insert(ACCEPT, HeaderValue::from_static(media_types));
    request
}
