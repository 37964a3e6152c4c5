//! A client whose writes change nothing, although its own reads show them as made.
//!
//! A write is sent as a dry run, so that the server judges it and fills in its defaults. Where the server cannot judge,
//! because the write builds on another that was only rehearsed, the result is worked out here. Lists show the real
//! cluster.

use std::collections::BTreeMap;

use becket_plan::json::{self, is_terminating, items, text, uid};
use becket_plan::{Carried, ObjectKey, Observed, Rejection, kinds, merge};
use http::Method;
use parking_lot::{Mutex, MutexGuard};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::client::{Call, JSON};
use crate::verbs::APPLY;
use crate::{Client, Error, Mode};

const STAND_IN_SUFFIX: &str = "-rehearsed";

/// One object, as it is and as it would be.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub(crate) struct Rehearsal {
    /// An object that has this finalizer outlasts its delete. All others are taken to be removed in time.
    finalizer: &'static str,
    entries: Mutex<BTreeMap<Place, Entry>>,
}

/// What a path names, whatever the API version.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    group: String,
    plural: String,
    namespace: String,
    name: String,
}

#[derive(Clone)]
struct Entry {
    real: Option<Value>,
    current: Option<Value>,
    /// As the last write that was not in `Mode::OWN` left it.
    outcome: Option<Option<Value>>,
}

impl Place {
    fn of(path: &str) -> Self {
        let segments: Vec<_> = path.split('/').map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
        let segments: Vec<&str> = segments.iter().map(|part| &**part).collect();
        let (group, rest) = match segments.as_slice() {
            ["", "apis", group, _, rest @ ..] => (*group, rest),
            ["", "api", _, rest @ ..] => ("", rest),
            _ => return Self::default(),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
        Self { group: group.into(), plural: part(0), namespace: namespace.into(), name: part(1) }
    }

    /// Where the CRD of its kind would be.
    fn definition(&self) -> Self {
        let (plural, name) = ("customresourcedefinitions".into(), format!("{}.{}", self.plural, self.group));
        Self { group: kinds::CRD_GROUP.into(), plural, namespace: String::new(), name }
    }
}

impl Entry {
    /// Whether the server's copy is the one that a write would meet.
    fn is_real(&self) -> bool {
        let bare = |object: &Option<Value>| {
            let mut object = object.clone()?;
            json::remove(&mut object, "/metadata/managedFields");
            Some(object)
        };
        bare(&self.real) == bare(&self.current)
    }

    fn is_same_object(&self) -> bool {
        self.real.as_ref().map(uid) == self.current.as_ref().map(uid)
    }
}

impl Rehearsal {
    pub fn new(finalizer: &'static str) -> Self {
        Self { finalizer, entries: Mutex::default() }
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<Place, Entry>> {
        self.entries.lock()
    }

    pub fn effects(&self) -> Vec<Effect> {
        let effect = |entry: &Entry| Some(Effect { after: entry.outcome.clone()?, before: entry.real.clone() });
        self.entries().values().filter_map(effect).filter(|effect| effect.before != effect.after).collect()
    }

    /// The CRDs that have been written.
    pub fn definitions(&self) -> Vec<Value> {
        let entries = self.entries();
        entries
            .iter()
            .filter(|(place, _)| place.group == kinds::CRD_GROUP)
            .filter_map(|(_, entry)| entry.current.clone())
            .collect()
    }

    pub async fn answer(&self, client: &Client, call: &Call<'_>) -> Result<Vec<u8>, Error> {
        let (path, query) = call.uri.split_once('?').unwrap_or((&call.uri, ""));
        let mut place = Place::of(path);
        if call.method == Method::GET {
            let known = self.entries().get(&place).map(|entry| entry.current.clone());
            return match known {
                Some(object) => Ok(serde_json::to_vec(&object.ok_or_else(|| missing(&place))?)?),
                None if place.name.is_empty() && self.is_new_kind(&place) => Ok(br#"{"items":[]}"#.into()),
                None => client.exchange(call).await,
            };
        }
        if call.is_dry_run() {
            return client.exchange(call).await;
        }
        let body: Value = serde_json::from_slice(&call.body)?;
        if place.plural.ends_with("reviews") {
            return Ok(serde_json::to_vec(&dry_run(client, call, &body).await?)?);
        }
        let mut path = path.strip_suffix("/status").filter(|path| Place::of(path) == place).unwrap_or(path).to_owned();
        if call.method == Method::POST {
            let generated = || format!("{}{}", text(&body, "/metadata/generateName"), self.entries().len());
            place.name = body["metadata"]["name"].as_str().map_or_else(generated, str::to_owned);
            path = format!("{path}/{}", crate::kind::escape(&place.name));
        }
        let entry = self.entry(client, &place, path).await?;
        let is_own = query.split('&').any(|pair| pair.strip_prefix("fieldManager=") == Some(Mode::OWN.manager));
        let write = Write { rehearsal: self, client, call, place: &place, entry: &entry, body, is_own };
        let current = write.result().await?;
        let answer = serde_json::to_vec(&current)?;
        // Letting a finalizer go is becket's own business, but the end of the object is not.
        let outcome = if is_own && current.is_some() { entry.outcome } else { Some(current.clone()) };
        self.entries().insert(place, Entry { real: entry.real, current, outcome });
        Ok(answer)
    }

    async fn entry(&self, client: &Client, place: &Place, path: String) -> Result<Entry, Error> {
        if let Some(entry) = self.entries().get(place) {
            return Ok(entry.clone());
        }
        let real = match client.exchange(&Call::get(path, JSON)).await {
            Err(error) if error.has_code(404) => None,
            bytes => Some(serde_json::from_slice::<Value>(&bytes?)?),
        };
        Ok(Entry { current: real.clone(), real, outcome: None })
    }

    fn is_new_kind(&self, place: &Place) -> bool {
        self.entries().get(&place.definition()).is_some_and(|crd| crd.real.is_none() && crd.current.is_some())
    }

    /// Whether the server refused for want of something that has only been rehearsed.
    fn explains(&self, place: &Place, error: &Error) -> bool {
        let Some(Rejection { message, .. }) = error.rejection() else { return false };
        let entries = self.entries();
        let spec = |crd: &Option<Value>| crd.as_ref().map(|crd| crd["spec"].clone());
        let names = |other: &Place| message.split([' ', '"', ':', '/']).any(|word| word == other.name);
        let mut created = entries.iter().filter(|(_, entry)| entry.real.is_none() && entry.current.is_some());
        entries.get(&place.definition()).is_some_and(|crd| spec(&crd.real) != spec(&crd.current))
            || (message.contains(" found") && created.any(|(other, _)| names(other)))
    }
}

struct Write<'a> {
    rehearsal: &'a Rehearsal,
    client: &'a Client,
    call: &'a Call<'a>,
    place: &'a Place,
    entry: &'a Entry,
    body: Value,
    is_own: bool,
}

impl Write<'_> {
    async fn result(&self) -> Result<Option<Value>, Error> {
        let (method, is_apply) = (&self.call.method, self.call.content_type == APPLY);
        let Some(mut object) = self.entry.current.clone() else {
            let creates = method == Method::POST || (is_apply && uid(&self.body).is_empty());
            return if creates { self.create().await.map(Some) } else { Err(missing(self.place)) };
        };
        let Place { group, namespace, name, .. } = self.place;
        match *method {
            Method::POST => return Err(refusal(409, format!("{name:?} already exists"))),
            Method::DELETE => {
                self.ask(self.entry.is_same_object()).await?;
                json::set(&mut object, &["metadata"], "deletionTimestamp", jiff::Timestamp::now().to_string());
            }
            Method::PUT => {
                let mut replacement = self.body.clone();
                json::set(&mut replacement, &["metadata"], "uid", uid(&object));
                object = self.ask(self.entry.is_same_object()).await?.unwrap_or(replacement);
            }
            _ if is_apply => {
                let key = ObjectKey::new(group, text(&object, "/kind"), namespace, name);
                let applied = self.ask(self.entry.is_real()).await?;
                object = applied.unwrap_or_else(|| merge::three_way(&key, None, &self.body, &object));
            }
            _ => json_patch::merge(&mut object, &self.body),
        }
        let is_held = items(&object, "/metadata/finalizers").iter().any(|name| name == self.rehearsal.finalizer);
        Ok((is_held || !is_terminating(&object)).then_some(object))
    }

    /// The server's answer, unless it cannot give one. becket's own records and marks need no judging.
    async fn ask(&self, is_able: bool) -> Result<Option<Value>, Error> {
        if self.is_own || !is_able {
            return Ok(None);
        }
        match dry_run(self.client, self.call, &self.body).await {
            Err(error) if self.rehearsal.explains(self.place, &error) => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn create(&self) -> Result<Value, Error> {
        if let Some(created) = self.ask(self.entry.real.is_none()).await? {
            return Ok(created);
        }
        self.check_namespace().await?;
        let mut object = self.with_defaults().await.unwrap_or_else(|| self.body.clone());
        let Place { namespace, name, .. } = self.place;
        let marks = [("name", name.clone()), ("namespace", namespace.clone()), ("uid", format!("rehearsed-{name}"))];
        for (field, value) in marks.into_iter().filter(|(_, value)| !value.is_empty()) {
            json::set(&mut object, &["metadata"], field, value);
        }
        json::set(&mut object, &["metadata"], "generation", 1);
        Ok(object)
    }

    async fn check_namespace(&self) -> Result<(), Error> {
        if self.place.namespace.is_empty() {
            return Ok(());
        }
        let path = format!("/api/v1/namespaces/{}", crate::kind::escape(&self.place.namespace));
        let place = Place::of(&path);
        match self.rehearsal.entry(self.client, &place, path).await {
            Ok(Entry { current: None, .. }) => Err(missing(&place)),
            // Whoever may write in a namespace need not be allowed to read it.
            _ => Ok(()),
        }
    }

    /// The name of an object that is to be created again is still taken, so the server is asked under another.
    async fn with_defaults(&self) -> Option<Value> {
        let (path, query) = self.call.uri.split_once('?').filter(|_| self.entry.real.is_some() && !self.is_own)?;
        let collection = if self.call.method == Method::POST { path } else { path.rsplit_once('/')?.0 };
        let (name, mut body) = (&self.place.name, self.body.clone());
        let key = ObjectKey::new(&self.place.group, text(&body, "/kind"), &self.place.namespace, name);
        Carried::of(&key, &Observed { object: self.entry.real.clone(), ..Observed::default() })
            .release_node_ports(&mut body);
        let stand_in = format!("{name:.40}{STAND_IN_SUFFIX}");
        json::set(&mut body, &["metadata"], "name", stand_in.as_str());
        // Unlike an apply, a create drops a misspelt field unless it is told not to.
        let uri = format!("{collection}?{}", query.replace("&force=true", "").replace("=Ignore", "=Strict"));
        let created = dry_run(self.client, &Call { method: Method::POST, ..Call::get(uri, JSON) }, &body).await.ok()?;
        let created = serde_json::from_str(&created.to_string().replace(&stand_in, name)).ok()?;
        Some(if key.is("", "Service") { merge::three_way(&key, None, &self.body, &created) } else { created })
    }
}

async fn dry_run(client: &Client, call: &Call<'_>, body: &Value) -> Result<Value, Error> {
    let mut body = body.clone();
    // Of a delete that has a body, the server does not read the query.
    if call.method == Method::DELETE {
        json::set(&mut body, &[], "dryRun", json!(["All"]));
    }
    let uri = format!("{}{}dryRun=All", call.uri, if call.uri.contains('?') { '&' } else { '?' });
    let (method, content_type, body) = (call.method.clone(), call.content_type, serde_json::to_vec(&body)?);
    Ok(serde_json::from_slice(&client.exchange(&Call { method, content_type, body, ..Call::get(uri, JSON) }).await?)?)
}

fn missing(place: &Place) -> Error {
    refusal(404, format!("{} {:?} not found", place.plural, place.name))
}

fn refusal(code: u16, message: String) -> Error {
    Error::Rejected(Box::new(Rejection::plain(code, message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_one_place_in_every_version() {
        for (path, expected) in [
            ("/api/v1/namespaces/n", ["", "namespaces", "", "n"]),
            ("/api/v1/namespaces/n/secrets", ["", "secrets", "n", ""]),
            ("/apis/g/v1/namespaces/n/things/a%3Ab", ["g", "things", "n", "a:b"]),
            ("/apis/g/v2/things/a/status", ["g", "things", "", "a"]),
            ("/version", ["", "", "", ""]),
        ] {
            let Place { group, plural, namespace, name } = Place::of(path);
            assert_eq!([group, plural, namespace, name], expected, "{path}");
        }
    }
}
