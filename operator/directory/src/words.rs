//! What can still be told about a file that does not parse.

use std::collections::HashSet;

use crate::bytes::{decode, read_bytes};
use crate::file::File;

#[derive(Default)]
pub struct Words {
    capitalised: HashSet<String>,
    /// Those that follow the word `name`.
    names: HashSet<String>,
}

impl Words {
    /// Whether the file may be meant to hold this object.
    pub fn mention(&self, kind: &str, name: &str) -> bool {
        self.capitalised.contains(kind) && split(name).next().is_some_and(|first| self.names.contains(first))
    }
}

impl File {
    /// A file that cannot be read has none.
    pub fn words(&self) -> Words {
        let bytes = read_bytes(&self.path).unwrap_or_default();
        let text = decode(&self.path, &bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        let (mut words, mut last) = (Words::default(), "");
        for word in split(&text) {
            if last == "name" {
                words.names.insert(word.to_owned());
            } else if word.starts_with(char::is_uppercase) {
                words.capitalised.insert(word.to_owned());
            }
            last = word;
        }
        words
    }
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty())
}
