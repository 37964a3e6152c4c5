//! A values file: any number of YAML maps, merged in order.

use std::borrow::Cow;

use becket_gotemplate::{Budget, Map, Value};
use becket_yaml::Reader;

use crate::error::{Error, Result};

/// `lost` is told the line of any text that follows a document's end with no `---` before it.
pub(crate) fn read(data: &[u8], mut lost: impl FnMut(usize) -> Result<()>) -> Result<Map> {
    let mut text = becket_yaml::decode_text(data).map_err(Error::new)?;
    if !text.ends_with('\n') {
        // Helm reads by lines, so a block scalar at the end keeps a newline that the file lacks.
        text = Cow::Owned(text.into_owned() + "\n");
    }
    let (values, budget) = (Map::new(), Budget::default());
    let (mut start, mut lines_before) = (0, 0);
    let separators = memchr::memmem::find_iter(text.as_bytes(), b"\n---").map(|at| at + 1);
    for end in text.starts_with("---").then_some(0).into_iter().chain(separators).chain([text.len()]) {
        let document = text.get(start..end).unwrap_or_default();
        let invalid = |error| Error::yaml(error, document, lines_before);
        let mut reader = Reader::new(document).map_err(invalid)?;
        match reader.next_document().map_err(invalid)? {
            Some(Value::Map(overlay)) => merge(&values, &overlay),
            None | Some(Value::Nil) => {}
            Some(_) => return Err(Error::new(format_args!("line {}: values must be a map", lines_before + 1))),
        }
        budget.reserve(0)?;
        // The reader's own limits start again with each document.
        budget.step(reader.nodes_read())?;
        if let Some(line) = reader.line_of_leftovers() {
            lost(lines_before + line)?;
        }
        lines_before += memchr::memchr_iter(b'\n', document.as_bytes()).count();
        let separator = text.get(end..).and_then(|rest| rest.split_inclusive('\n').next()).unwrap_or_default();
        if separator.get(3..).is_some_and(|rest| !matches!(rest.trim().as_bytes(), [] | [b'#', ..])) {
            return Err(Error::new(format_args!("line {}: only a comment may follow ---", lines_before + 1)));
        }
        (start, lines_before) = (end + separator.len(), lines_before + 1);
    }
    Ok(values)
}

fn merge(base: &Map, overlay: &Map) {
    for (key, value) in overlay.borrow().iter() {
        match (base.get(key), value) {
            (Some(Value::Map(base)), Value::Map(overlay)) => merge(&base, overlay),
            _ => base.insert(key, value.clone()),
        }
    }
}
