//! On which line each key and item of a document stands.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::Error;
use crate::read::{FromYaml, Reader};
use crate::scalar::Scalar;

/// A document's keys and items, with their places and without their values.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The line of its key, or if it has none, of its value. Counted from 1.
    pub line: usize,
    /// For a literal block (`|`), the line of the `|`. Line N of the block's text is N lines below that.
    pub block_line: Option<usize>,
    /// By key, or by index in decimal.
    children: BTreeMap<String, Outline>,
}

impl Outline {
    /// One for each document that `read_documents` gives.
    pub fn read(text: &str) -> Result<Vec<Self>, Error> {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        let mut reader = Reader::for_manifests(text, crate::Duplicates::LastWins)?;
        let breaks: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let mut outlines = Vec::new();
        while let Some(node) = reader.next_document::<Node>()? {
            outlines.extend((!node.is_null).then(|| node.into_outline(text, &breaks)));
        }
        Ok(outlines)
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<&Self> {
        path.iter().try_fold(self, |outline, key| outline.children.get(key.as_ref()))
    }

    /// What is at the path, or else at the longest start of the path that the document has.
    pub fn closest(&self, path: &[impl AsRef<str>]) -> &Self {
        (0..=path.len()).rev().find_map(|length| self.get(path.get(..length)?)).unwrap_or(self)
    }
}

/// As `Outline`, with offsets in place of lines.
#[derive(Default)]
struct Node {
    key: Option<usize>,
    value: usize,
    is_null: bool,
    children: BTreeMap<String, Node>,
}

impl Node {
    fn into_outline(self, text: &str, breaks: &[usize]) -> Outline {
        let line = |offset| breaks.partition_point(|at| *at < offset) + 1;
        Outline {
            line: line(self.key.unwrap_or(self.value)),
            block_line: (text.as_bytes().get(self.value) == Some(&b'|')).then(|| line(self.value)),
            children: self.children.into_iter().map(|(key, node)| (key, node.into_outline(text, breaks))).collect(),
        }
    }
}

impl FromYaml for Node {
    type Map = BTreeMap<String, Node>;

    fn scalar(scalar: Scalar<'_>) -> Self {
        Self { is_null: matches!(scalar, Scalar::Null), ..Self::default() }
    }

    fn list(items: Vec<Self>) -> Self {
        Self::map(items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect())
    }

    fn insert(map: &mut Self::Map, key: Cow<'_, str>, value: Self) {
        map.insert(key.into_owned(), value);
    }

    fn map(children: Self::Map) -> Self {
        Self { children, ..Self::default() }
    }

    fn at(self, key: Option<usize>, value: usize) -> Self {
        Self { key, value, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_line_of_each_key_and_item() {
        let text = "# first\n---\n---\na: &x\n  b: 1\nc:\n- d\n- {e: 1,\n   'f.g': 2}\nh:\n  <<: *x\ni: |\n  j: 1\n";
        let [outline] = <[_; 1]>::try_from(Outline::read(text).unwrap()).unwrap();
        for (path, line) in [("a b", 5), ("c", 6), ("c 0", 7), ("c 1 f.g", 9), ("c 1 z", 8), ("h b", 5), ("z", 4)] {
            assert_eq!(outline.closest(&path.split(' ').collect::<Vec<_>>()).line, line, "{path}");
        }
        assert_eq!(["a", "i"].map(|key| outline.closest(&[key]).block_line), [None, Some(12)]);
    }
}
