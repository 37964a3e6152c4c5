//! Makes writes change nothing, while later reads show them as made. `becket diff` runs the operator on top of this.
//!
//! A write is sent as a dry run, so that the server judges it and fills in its defaults. Where the server cannot judge,
//! because the write builds on another that was not really made, the result is worked out here. Lists show the real
//! cluster.

pub(crate) mod overlay;
mod write;

use std::sync::Arc;

use becket_plan::json::text;
use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::Value;
use tower::Layer;

use self::overlay::{Address, Overlay};
use self::write::{Write, escape, not_found, read_entry, send_as_dry_run};
use super::service::{Service, around, exchange, has_query};
use crate::{Error, Mode};

pub(crate) fn layer(overlay: Arc<Overlay>) -> impl Layer<Service, Service = Service> {
    around(move |request: Request<Body>, inner| {
        let overlay = overlay.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect_bytes().await?.into());
            Ok(Response::new(answer(&overlay, &inner, request).await?.into()))
        }
    })
}

async fn answer(overlay: &Overlay, server: &Service, request: Request<Vec<u8>>) -> Result<Vec<u8>, Error> {
    let path = request.uri().path();
    let mut address = Address::of(path);
    if request.method() == Method::GET {
        return match overlay.get(&address) {
            Some(entry) => Ok(serde_json::to_vec(&entry.current.ok_or_else(|| not_found(&address))?)?),
            None if address.name.is_empty() && overlay.is_new_kind(&address) => Ok(br#"{"items":[]}"#.into()),
            None if overlay.is_new_kind(&address) => Err(not_found(&address)),
            None => exchange(server, request).await,
        };
    }
    if has_query(&request, "dryRun=All") {
        return exchange(server, request).await;
    }
    let body: Value = serde_json::from_slice(request.body())?;
    // A review is a question, although it is sent as a create.
    if address.plural.ends_with("reviews") {
        return Ok(serde_json::to_vec(&send_as_dry_run(server, &request, &body).await?)?);
    }
    let mut path = path.strip_suffix("/status").filter(|path| Address::of(path) == address).unwrap_or(path).to_owned();
    if request.method() == Method::POST {
        let generated = || format!("{}{}", text(&body, "/metadata/generateName"), overlay.len());
        address.name = body["metadata"]["name"].as_str().map_or_else(generated, str::to_owned);
        path = format!("{path}/{}", escape(&address.name));
    }
    let entry = read_entry(overlay, server, &request, &path).await?;
    let is_own = has_query(&request, &format!("fieldManager={}", Mode::OWN.manager));
    let current =
        Write { overlay, server, request: &request, address: &address, entry: &entry, body, is_own }.result().await?;
    let answer = serde_json::to_vec(&current)?;
    overlay.store(address, entry.after_write(current, is_own));
    Ok(answer)
}
