//! A release's manifest, and the YAML documents that it is made of.

/// One YAML document of a release's manifest. It may hold only comments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// The template, as `CHART/templates/FILE`.
    pub path: String,
    pub text: String,
}

/// A release's `manifest`, as Helm stores it.
pub fn manifest(documents: &[Document]) -> String {
    let parts = documents.iter().flat_map(|Document { path, text }| ["---\n# Source: ", path, "\n", text, "\n"]);
    parts.collect::<Vec<&str>>().concat()
}

/// The template and the text of each document of a release's `manifest`.
pub fn documents_of(manifest: &str) -> impl Iterator<Item = (&str, &str)> {
    let documents = manifest
        .strip_suffix('\n')
        .and_then(|all| all.strip_prefix("---\n# Source: "))
        .into_iter()
        .flat_map(|rest| rest.split("\n---\n# Source: "));
    documents.map(|document| document.split_once('\n').unwrap_or((document, "")))
}

/// How many lines of `text` come before `document`, which `split_documents` has cut from it.
pub(crate) fn lines_before(text: &str, document: &str) -> usize {
    text.get(..document.as_ptr().addr() - text.as_ptr().addr()).unwrap_or_default().matches('\n').count()
}

/// Cuts a text as Helm does: at every `---` that starts a line, with the white space on both sides of it.
pub fn split_documents(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_start();
    let mut rest = Some(text.strip_prefix("---").map_or(text, str::trim_ascii_start));
    let pieces = std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = memchr::memmem::find(text.as_bytes(), b"\n---") else { return Some(text) };
        rest = text.get(at + 4..).map(str::trim_ascii_start);
        text.get(..at).map(str::trim_ascii_end)
    });
    pieces.map(str::trim_start).filter(|piece| !piece.is_empty())
}
