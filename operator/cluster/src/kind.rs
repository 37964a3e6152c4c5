//! Kinds, and the paths at which their objects are served.

use becket_plan::ObjectKey;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Error;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
}

/// A URL path in which every name has been checked and escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path(pub(crate) String);

impl Kind {
    /// A namespaced kind that becket itself relies on, and whose plural just adds an s.
    pub fn known(api_version: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            name: name.into(),
            plural: format!("{}s", name.to_lowercase()),
            namespaced: true,
        }
    }

    /// The same for a cluster-scoped kind.
    pub fn known_global(api_version: &str, name: &str) -> Self {
        Self { namespaced: false, ..Self::known(api_version, name) }
    }

    pub fn core(name: &str) -> Self {
        Self::known("v1", name)
    }

    pub fn group(&self) -> &str {
        becket_plan::kinds::group_of(&self.api_version)
    }

    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(self.group(), &self.name, if self.namespaced { namespace } else { "" }, name)
    }

    /// The objects of every namespace.
    pub fn all(&self) -> Path {
        Path(format!("{}/{}", self.root(), escape(&self.plural)))
    }

    /// The objects of one namespace, or with an empty one, of all.
    pub fn within(&self, namespace: &str) -> Result<Path, Error> {
        if !self.namespaced || namespace.is_empty() {
            return Ok(self.all());
        }
        Ok(Path(format!("{}/namespaces/{}/{}", self.root(), segment(namespace)?, escape(&self.plural))))
    }

    pub fn object(&self, namespace: &str, name: &str) -> Result<Path, Error> {
        Ok(Path(format!("{}/{}", self.within(namespace)?.0, segment(name)?)))
    }

    pub fn at(&self, key: &ObjectKey) -> Result<Path, Error> {
        self.object(&key.namespace, &key.name)
    }

    fn root(&self) -> String {
        match self.api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(&self.api_version)),
        }
    }
}

impl Path {
    #[must_use]
    pub fn subresource(&self, name: &str) -> Self {
        Self(format!("{}/{}", self.0, escape(name)))
    }
}

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The server decodes before it routes, so escaping alone would let `x/status` or `..` reach another endpoint.
fn segment(name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Name(name.to_owned()));
    }
    Ok(escape(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        let secrets = Kind::core("Secret");
        assert_eq!(secrets.object("n", "a:b?c#d").unwrap().0, "/api/v1/namespaces/n/secrets/a%3Ab%3Fc%23d");
        for name in ["", "..", "a/status", "a%2Fb"] {
            assert!(secrets.object("n", name).is_err(), "{name}");
        }
        assert!(secrets.object("../x", "a").is_err());
    }
}
