//! What one write would leave of an object.

use becket_plan::json::{self, is_terminating, items, text, uid};
use becket_plan::{Carried, ObjectKey, Observed, Rejection, merge};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, Request};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::overlay::{Address, Entry, Overlay, Unjudged};
use crate::Error;
use crate::layers::service::{Service, add_query, exchange, with_uri};

const APPLY: &str = "application/apply-patch+yaml";
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const STAND_IN_SUFFIX: &str = "-dry-run";

pub(super) struct Write<'a> {
    pub overlay: &'a Overlay,
    pub server: &'a Service,
    pub request: &'a Request<Vec<u8>>,
    pub address: &'a Address,
    pub entry: &'a Entry,
    pub body: Value,
    /// It is in `Mode::OWN`, so the server need not judge it.
    pub is_own: bool,
}

impl Write<'_> {
    /// `None` if the object would be gone.
    pub async fn result(&self) -> Result<Option<Value>, Error> {
        let method = self.request.method();
        let is_apply = self.request.headers().get(CONTENT_TYPE).is_some_and(|media_type| media_type == APPLY);
        let Some(mut object) = self.entry.current.clone() else {
            let creates = method == Method::POST || (is_apply && uid(&self.body).is_empty());
            return if creates { self.create().await.map(Some) } else { Err(not_found(self.address)) };
        };
        let Address { group, namespace, name, .. } = self.address;
        match *method {
            Method::POST => return Err(rejected(409, format!("{name:?} already exists"))),
            Method::DELETE => {
                self.ask_server(self.entry.has_same_uid()).await?;
                json::set(&mut object, &["metadata"], "deletionTimestamp", jiff::Timestamp::now().to_string());
            }
            Method::PUT => {
                let mut replacement = self.body.clone();
                json::set(&mut replacement, &["metadata"], "uid", uid(&object));
                object = self.ask_server(self.entry.has_same_uid()).await?.unwrap_or(replacement);
            }
            _ if is_apply => {
                let key = ObjectKey::new(group, text(&object, "/kind"), namespace, name);
                let applied = self.ask_server(self.entry.is_unchanged()).await?;
                object = applied.unwrap_or_else(|| merge::three_way(&key, None, &self.body, &object));
            }
            _ => json_patch::merge(&mut object, &self.body),
        }
        let is_held = items(&object, "/metadata/finalizers").iter().any(|name| name == self.overlay.finalizer);
        Ok((is_held || !is_terminating(&object)).then_some(object))
    }

    /// The server's answer to a dry run, or `None` if it cannot judge this write.
    async fn ask_server(&self, can_judge: bool) -> Result<Option<Value>, Error> {
        if self.is_own || !can_judge {
            return Ok(None);
        }
        // What a HelmChart's ServiceAccount may not do, it may not do for the operator either.
        let is_as_user = self.request.headers().get("Impersonate-User").map(HeaderValue::as_bytes)
            == self.overlay.user.as_deref().map(str::as_bytes);
        let cause = match send_as_dry_run(self.server, self.request, &self.body).await {
            Err(Error::Rejected(rejection)) if is_as_user && rejection.is_unauthorized() => Unjudged::MayNotWrite,
            Err(Error::Rejected(rejection)) if self.overlay.explains(self.address, &rejection) => {
                Unjudged::BuildsOnAnother
            }
            answer => return answer.map(Some),
        };
        self.overlay.note_unjudged(self.address, cause);
        Ok(None)
    }

    async fn create(&self) -> Result<Value, Error> {
        if let Some(created) = self.ask_server(self.entry.real.is_none()).await? {
            return Ok(created);
        }
        self.check_namespace().await?;
        let mut object = self.with_defaults().await.unwrap_or_else(|| self.body.clone());
        let Address { namespace, name, .. } = self.address;
        let identity = [("name", name.clone()), ("namespace", namespace.clone()), ("uid", format!("dry-run-{name}"))];
        for (field, value) in identity.into_iter().filter(|(_, value)| !value.is_empty()) {
            json::set(&mut object, &["metadata"], field, value);
        }
        json::set(&mut object, &["metadata"], "generation", 1);
        Ok(object)
    }

    async fn check_namespace(&self) -> Result<(), Error> {
        if self.address.namespace.is_empty() {
            return Ok(());
        }
        let path = format!("/api/v1/namespaces/{}", escape(&self.address.namespace));
        match read_entry(self.overlay, self.server, self.request, &path).await {
            Ok(Entry { current: None, .. }) => Err(not_found(&Address::of(&path))),
            // Whoever may write in a namespace need not be allowed to read it.
            _ => Ok(()),
        }
    }

    /// An object that is to be created again, with the server's defaults. Its name is still taken on the server, so
    /// the server is asked under another.
    async fn with_defaults(&self) -> Option<Value> {
        let (path, name) = (self.request.uri().path(), &self.address.name);
        let query = self.request.uri().query().filter(|_| self.entry.real.is_some() && !self.is_own)?;
        let collection = if self.request.method() == Method::POST { path } else { path.rsplit_once('/')?.0 };
        let mut body = self.body.clone();
        let key = ObjectKey::new(&self.address.group, text(&body, "/kind"), &self.address.namespace, name);
        Carried::of(&key, &Observed { object: self.entry.real.clone(), ..Observed::default() })
            .release_node_ports(&mut body);
        let stand_in = format!("{name:.40}{STAND_IN_SUFFIX}");
        json::set(&mut body, &["metadata"], "name", stand_in.as_str());
        let uri = format!("{collection}?{}", query.replace("&force=true", ""));
        let create = request_like(self.request, Method::POST, &uri).ok()?;
        let created = send_as_dry_run(self.server, &create, &body).await.ok()?;
        let created = serde_json::from_str(&created.to_string().replace(&stand_in, name)).ok()?;
        Some(if key.is("", "Service") { merge::three_way(&key, None, &self.body, &created) } else { created })
    }
}

/// The overlay's entry for a path, or else one made from what the server has there.
pub(super) async fn read_entry(
    overlay: &Overlay,
    server: &Service,
    request: &Request<Vec<u8>>,
    path: &str,
) -> Result<Entry, Error> {
    if let Some(entry) = overlay.get(&Address::of(path)) {
        return Ok(entry);
    }
    Ok(Entry::unwritten(match exchange(server, request_like(request, Method::GET, path)?).await {
        Err(error) if error.has_code(404) => None,
        bytes => Some(serde_json::from_slice(&bytes?)?),
    }))
}

pub(super) async fn send_as_dry_run(
    server: &Service,
    request: &Request<Vec<u8>>,
    body: &Value,
) -> Result<Value, Error> {
    let mut body = body.clone();
    // The server ignores the query of a delete that has a body.
    if request.method() == Method::DELETE {
        json::set(&mut body, &[], "dryRun", json!(["All"]));
    }
    let mut request = add_query(request.clone(), "dryRun=All")?;
    *request.body_mut() = serde_json::to_vec(&body)?;
    Ok(serde_json::from_slice(&exchange(server, request).await?)?)
}

/// A request with no body, made as the same user as `model`.
fn request_like(model: &Request<Vec<u8>>, method: Method, uri: &str) -> Result<Request<Vec<u8>>, Error> {
    let mut request = Request::new(Vec::new());
    (*request.method_mut(), *request.headers_mut()) = (method, model.headers().clone());
    request.headers_mut().insert(ACCEPT, JSON);
    request.headers_mut().insert(CONTENT_TYPE, JSON);
    with_uri(request, uri)
}

pub(super) fn escape(segment: &str) -> String {
    utf8_percent_encode(segment, NON_ALPHANUMERIC).to_string()
}

pub(super) fn not_found(address: &Address) -> Error {
    Error::Rejected(Box::new(Rejection::missing_object(&address.plural, &address.name)))
}

fn rejected(code: u16, message: String) -> Error {
    Error::Rejected(Box::new(Rejection::plain(code, message)))
}
