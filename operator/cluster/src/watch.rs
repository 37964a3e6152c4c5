//! kube-runtime's watcher, for a kind that is known only at run time.

use std::fmt::Debug;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kube::core::{ApiResource, DynamicResourceScope};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::error::Cause;
use crate::params::page_size;
use crate::{Client, Error, Kind, Query};

/// `DynamicObject` for whole objects, or `PartialObjectMeta` for their metadata alone.
pub trait Watchable:
    Resource<DynamicType = ApiResource, Scope = DynamicResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static
{
}

impl<K> Watchable for K where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + 'static
{
}

/// Lists the objects, and then follows their changes. After an error, start a new watch: this one would go on from
/// where it was, and so never learn that its kind has gone.
pub fn watch<K: Watchable>(client: &Client, kind: &Kind, query: &Query) -> BoxStream<'static, Result<Event<K>, Error>> {
    let (client, resource) = (client.kube.clone(), kind.api_resource());
    let api = match kind.scope(&query.namespace) {
        Ok(Some(namespace)) => Api::namespaced_with(client, namespace, &resource),
        Ok(None) => Api::all_with(client, &resource),
        Err(error) => return futures::stream::iter([Err(error)]).boxed(),
    };
    watcher(api, query.watcher_config(page_size(K::metadata_api()))).map_err(convert).boxed()
}

fn convert(error: watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        WatchError(status) => kube::Error::Api(status).into(),
        NoResourceVersion => Error::Transport(Cause(error.into())),
    }
}
