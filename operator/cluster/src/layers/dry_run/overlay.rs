//! The objects that a dry run has written, as they are and as they would be.

use std::collections::BTreeMap;

use becket_plan::json::{self, uid};
use becket_plan::{Rejection, kinds};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// One object, as it is and as it would be.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Why the server could not say whether it would accept a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unjudged {
    /// Even a dry run needs the right to write.
    MayNotWrite,
    /// The object needs a namespace, a CRD or another object that only the dry run has written.
    BuildsOnAnother,
}

pub(crate) struct Overlay {
    /// An object that has this finalizer outlasts its delete. All other finalizers are taken to be removed in time.
    pub finalizer: &'static str,
    /// Whom `--as` names. A request that impersonates anyone else is made for a HelmChart's ServiceAccount.
    pub user: Option<String>,
    entries: Mutex<BTreeMap<Address, Entry>>,
    unjudged: Mutex<BTreeMap<Address, Unjudged>>,
}

/// What a path names, whatever the API version.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub group: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// As the server has it.
    pub real: Option<Value>,
    /// As later reads show it.
    pub current: Option<Value>,
    /// As a diff shows it, which leaves out the writes in `Mode::OWN`. `None` if there were only those.
    shown: Option<Option<Value>>,
}

impl Address {
    pub fn of(path: &str) -> Self {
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

    /// The address of the CRD that would define this kind.
    fn crd(&self) -> Self {
        let (plural, name) = ("customresourcedefinitions".into(), format!("{}.{}", self.plural, self.group));
        Self { group: kinds::CRD_GROUP.into(), plural, namespace: String::new(), name }
    }
}

impl Entry {
    pub fn unwritten(real: Option<Value>) -> Self {
        Self { current: real.clone(), real, shown: None }
    }

    /// A write of becket's own is not shown, unless it removes the last finalizer and so ends the object.
    pub fn after_write(self, current: Option<Value>, is_own: bool) -> Self {
        let shown = if is_own && current.is_some() { self.shown } else { Some(current.clone()) };
        Self { real: self.real, current, shown }
    }

    /// Whether the server still has the object as the dry run has it, and so can judge a patch.
    pub fn is_unchanged(&self) -> bool {
        let without_managers = |object: &Option<Value>| {
            let mut object = object.clone()?;
            json::remove(&mut object, "/metadata/managedFields");
            Some(object)
        };
        without_managers(&self.real) == without_managers(&self.current)
    }

    pub fn has_same_uid(&self) -> bool {
        self.real.as_ref().map(uid) == self.current.as_ref().map(uid)
    }

    fn is_created(&self) -> bool {
        self.real.is_none() && self.current.is_some()
    }
}

impl Overlay {
    pub fn new(finalizer: &'static str, user: Option<String>) -> Self {
        Self { finalizer, user, entries: Mutex::default(), unjudged: Mutex::default() }
    }

    pub fn get(&self, address: &Address) -> Option<Entry> {
        self.entries.lock().get(address).cloned()
    }

    pub fn store(&self, address: Address, entry: Entry) {
        self.entries.lock().insert(address, entry);
    }

    pub fn note_unjudged(&self, address: &Address, cause: Unjudged) {
        self.unjudged.lock().insert(address.clone(), cause);
    }

    pub fn unjudged(&self) -> BTreeMap<Unjudged, usize> {
        let mut counts = BTreeMap::new();
        self.unjudged.lock().values().for_each(|cause| *counts.entry(*cause).or_default() += 1);
        counts
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    pub fn effects(&self) -> Vec<Effect> {
        let effect = |entry: &Entry| Some(Effect { after: entry.shown.clone()?, before: entry.real.clone() });
        self.entries.lock().values().filter_map(effect).filter(|effect| effect.before != effect.after).collect()
    }

    /// The CRDs that have been written.
    pub fn crds(&self) -> Vec<Value> {
        let entries = self.entries.lock();
        let crds = entries.iter().filter(|(address, _)| address.group == kinds::CRD_GROUP);
        crds.filter_map(|(_, entry)| entry.current.clone()).collect()
    }

    pub fn is_new_kind(&self, address: &Address) -> bool {
        self.entries.lock().get(&address.crd()).is_some_and(Entry::is_created)
    }

    /// Whether the server refused a write only for want of a CRD or an object that the dry run has written.
    pub fn explains(&self, address: &Address, Rejection { message, .. }: &Rejection) -> bool {
        let entries = self.entries.lock();
        let spec = |crd: &Option<Value>| crd.as_ref().map(|crd| crd["spec"].clone());
        let is_named = |other: &Address| message.split([' ', '"', ':', '/']).any(|word| word == other.name);
        entries.get(&address.crd()).is_some_and(|crd| spec(&crd.real) != spec(&crd.current))
            || (message.contains(" found")
                && entries.iter().any(|(other, entry)| entry.is_created() && is_named(other)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_one_address_in_every_version() {
        for (path, expected) in [
            ("/api/v1/namespaces/n", ["", "namespaces", "", "n"]),
            ("/api/v1/namespaces/n/secrets", ["", "secrets", "n", ""]),
            ("/apis/g/v1/namespaces/n/things/a%3Ab", ["g", "things", "n", "a:b"]),
            ("/apis/g/v2/things/a/status", ["g", "things", "", "a"]),
            ("/version", ["", "", "", ""]),
        ] {
            let Address { group, plural, namespace, name } = Address::of(path);
            assert_eq!([group, plural, namespace, name], expected, "{path}");
        }
    }
}
