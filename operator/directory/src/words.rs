//! What can still be told about a file that does not parse, or is refused.

use std::collections::HashSet;
use std::path::Path;

use becket_sops::PREFIX;

use crate::bytes::{decode, read_bytes};
use crate::rules;
use crate::trees::Trees;
use crate::walk::Walk;

#[derive(Default)]
pub struct Words {
    capitalised: HashSet<String>,
    /// Those that follow the word `name`.
    names: HashSet<String>,
    has_encrypted_name: bool,
    /// Those that follow the word `namespace`.
    namespaces: HashSet<String>,
    /// A namespace may be encrypted, or come from a value.
    is_indirect: bool,
}

impl Words {
    /// A file that cannot be read has none. A kustomization has those of every file in its folder.
    pub(crate) fn of(path: &Path, trees: &Trees) -> Self {
        let mut words = Self::default();
        match path.parent().filter(|_| rules::is_kustomization(path)) {
            Some(folder) => {
                let found = Walk::over(&[folder.to_owned()], trees).found;
                found.iter().for_each(|one| words.add_file(&one.place.path, trees));
            }
            None => words.add_file(path, trees),
        }
        words
    }

    /// Whether the file may be meant to hold this object.
    pub fn mention(&self, kind: &str, name: &str) -> bool {
        self.capitalised.contains(kind)
            && (self.has_encrypted_name || split(name).next().is_some_and(|first| self.names.contains(first)))
    }

    /// Whether the file may be meant to hold an object in this namespace.
    pub fn allow_namespace(&self, namespace: &str) -> bool {
        self.is_indirect || self.namespaces.is_empty() || namespace == "default" || self.namespaces.contains(namespace)
    }

    fn add_file(&mut self, path: &Path, trees: &Trees) {
        let bytes = read_bytes(path, trees).unwrap_or_default();
        let text = decode(path, &bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        let encrypted = split(PREFIX).next().filter(|_| text.contains(PREFIX));
        self.is_indirect |= encrypted.is_some() || text.contains("{{");
        let mut last = "";
        for word in split(&text) {
            match last {
                // It could be any kind, but one such file must not stop all pruning.
                "kind" if Some(word) == encrypted => drop(self.capitalised.insert("Secret".to_owned())),
                "name" if Some(word) == encrypted => self.has_encrypted_name = true,
                "namespace" => drop(self.namespaces.insert(word.to_owned())),
                "name" => drop(self.names.insert(word.to_owned())),
                _ if word.starts_with(char::is_uppercase) => drop(self.capitalised.insert(word.to_owned())),
                _ => {}
            }
            last = word;
        }
    }
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty())
}
