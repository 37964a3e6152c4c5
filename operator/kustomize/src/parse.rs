//! The objects in a file of resources or of strategic merge patches.

use std::collections::VecDeque;
use std::path::Path;

use becket_yaml::{Content, Reader, Untyped, decode_text};

use crate::budget::Budget;
use crate::error::Error;
use crate::files::File;
use crate::node::{Map, Node};
use crate::scalar::{Scalar, Style, Tag, check_plain_key};

/// How much of the text from a value's start is searched for its style and its comment.
const REACH: usize = 256;

/// An object, with the line on which its document starts.
pub type Object = (usize, Node);

/// A cause, and the offset in the document's text that it is about.
type Fault = (usize, &'static str);

pub fn objects(file: &File, budget: &Budget) -> Result<Vec<Object>, Error> {
    let text = decode_text(&file.bytes).map_err(|error| Error::of_yaml(&file.path, &error))?.replace("\r\n", "\n");
    let at = |line, cause: String| Error { line: Some(line), ..Error::new(&file.path, cause) };
    let documents = split(&text).map_err(|line| at(line, "only a comment may follow --- on its line".to_owned()))?;
    let mut queue = VecDeque::new();
    for &(line, text) in &documents {
        queue.extend(document(&file.path, line, text, budget)?);
    }
    // The items of a file that is one List keep their styles. All other items go through JSON.
    let mut keeps_styles = documents.len() == 1;
    let mut objects = Vec::new();
    while let Some((line, mut node)) = queue.pop_front() {
        let kind = node.text_at(&["kind"]).to_owned();
        let items = node.as_map_mut().filter(|_| kind.ends_with("List")).and_then(|map| map.remove("items"));
        match items {
            Some(Node::List(items)) => {
                for item in items {
                    let is_kept = keeps_styles && matches!(&*kind, "List" | "ResourceList");
                    let item =
                        if is_kept { item } else { through_json(item, budget).map_err(|cause| at(line, cause))? };
                    queue.push_back((line, item));
                }
            }
            Some(items) if items.is_null() => {}
            Some(_) => return Err(at(line, "items must be a list".to_owned())),
            None if node.is_empty() => {}
            None => objects.push(check(&node).map(|()| (line, node)).map_err(|cause| at(line, cause.to_owned()))?),
        }
        keeps_styles = false;
    }
    Ok(objects)
}

/// kustomize cuts a file at each `---` before it parses, so no alias reaches into another document. Each part comes
/// with its first line. The error is the line of a `---` that has content behind it.
fn split(text: &str) -> Result<Vec<(usize, &str)>, usize> {
    let (mut parts, mut first_line, mut start, mut offset) = (Vec::new(), 1, 0, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if let Some(rest) = line.strip_prefix("---").filter(|_| offset > start && line.ends_with('\n')) {
            if !matches!(rest.trim_start().chars().next(), None | Some('#')) {
                return Err(index + 1);
            }
            parts.push((first_line, &text[start..offset]));
            (first_line, start) = (index + 2, offset + line.len());
        }
        offset += line.len();
    }
    parts.push((first_line, &text[start..]));
    Ok(parts)
}

fn document(path: &Path, first_line: usize, text: &str, budget: &Budget) -> Result<Option<Object>, Error> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let line_of = |offset| first_line + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let at = |line, cause: String| Error { line: Some(line), ..Error::new(path, cause) };
    let located = |error: becket_yaml::Error| at(first_line + error.line - 1, error.explanation());
    let mut reader = Reader::new(text).map_err(located)?;
    let Some(untyped) = reader.next_untyped().map_err(located)? else { return Ok(None) };
    let line = line_of(untyped.offset);
    budget.memory.spend(reader.bytes_read() + text.len()).map_err(|cause| at(line, cause))?;
    if let Some(leftovers) = reader.line_of_leftovers() {
        return Err(at(first_line + leftovers - 1, "kustomize would ignore this: put --- before it".to_owned()));
    }
    if let Some(index) = text.lines().position(has_schema_comment) {
        return Err(at(first_line + index, "a comment that gives a field's schema is not supported".to_owned()));
    }
    let node = convert(untyped, text, 0).map_err(|(offset, cause)| at(line_of(offset), cause.to_owned()))?;
    Ok(Some((line, node)))
}

/// kustomize reads JSON in a comment as a schema, which can change how a list is merged.
fn has_schema_comment(line: &str) -> bool {
    line.split_once('#').is_some_and(|(_, comment)| {
        comment.trim_start().starts_with("{\"")
            && ["x-kubernetes-patch-", "definitions/io.k8s.api"].iter().any(|word| comment.contains(word))
    })
}

fn convert(Untyped { content, offset }: Untyped, text: &str, flow_depth: u8) -> Result<Node, Fault> {
    let source = without_anchor(text.get(offset..text.floor_char_boundary(offset + REACH)).unwrap_or_default());
    let comment = || comment(source, flow_depth > 0);
    let inner_depth = flow_depth.saturating_add(u8::from(flow_depth > 0 || source.starts_with(['{', '['])));
    match content {
        Content::Plain(value) if value.is_empty() && flow_depth > 0 => {
            // go-yaml cannot write nothing between braces, so it writes an empty string.
            Err((offset, "kustomize takes an empty value inside { } or [ ] for null or for \"\": write one of them"))
        }
        Content::Plain(value) => Ok(Node::Scalar(Scalar { comment: comment(), flow_depth, ..Scalar::plain(value) })),
        Content::Text(value) => {
            let style = match source.trim_start_matches("!!str ").trim_start().chars().next() {
                Some('>') => Style::Folded,
                Some('|' | '"' | '\'') => Style::Quoted,
                _ if source.starts_with("!!str ") => Style::Plain,
                _ => return Err((offset, "tags are not supported, apart from !!str")),
            };
            Ok(Node::Scalar(Scalar { style, comment: comment(), flow_depth, ..Scalar::tagged(value, Tag::String) }))
        }
        Content::List(items) => {
            items.into_iter().map(|item| convert(item, text, inner_depth)).collect::<Result<_, _>>().map(Node::List)
        }
        Content::Map(entries) => convert_map(entries, text, inner_depth).map(Node::Map),
    }
}

/// A map's own keys win over merged ones wherever they stand, and of several merged maps the first wins.
fn convert_map(entries: Vec<(Untyped, Untyped)>, text: &str, flow_depth: u8) -> Result<Map, Fault> {
    let (mut map, mut merged) = (Map::new(), None);
    for (Untyped { content, offset }, value) in entries {
        let value = convert(value, text, flow_depth)?;
        let is_repeated = match content {
            Content::Plain(key) if key == "<<" => merged.replace((offset, value)).is_some(),
            Content::Plain(key) if check_plain_key(&key).is_err() => {
                return Err((offset, "kustomize needs this key in quotes, as it does not read as a string"));
            }
            Content::Plain(key) | Content::Text(key) => map.insert(key, value).is_some(),
            Content::List(_) | Content::Map(_) => return Err((offset, "a key may not be a map or a list")),
        };
        if is_repeated {
            return Err((offset, "this key is already in the map"));
        }
    }
    if let Some((offset, merged)) = merged {
        for source in if let Node::List(sources) = merged { sources } else { vec![merged] } {
            let Node::Map(source) = source else { return Err((offset, "<< needs a map or a list of maps")) };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
    }
    Ok(map)
}

fn without_anchor(source: &str) -> &str {
    if source.starts_with('&') { source.trim_start_matches(|c: char| !c.is_whitespace()).trim_start() } else { source }
}

/// May take more than the comment, which only makes a replacement refuse more.
fn comment(source: &str, in_flow: bool) -> Option<Box<str>> {
    let (before, comment) = source.split('\n').next()?.split_once('#')?;
    // Within brackets, a comment belongs to the last item before it.
    (!in_flow || before.matches(',').count() <= 1).then(|| comment.into())
}

fn through_json(mut item: Node, budget: &Budget) -> Result<Node, String> {
    budget.memory.spend(item.bytes())?;
    let mut result = Ok(());
    item.for_each_scalar(&mut |scalar| {
        // The item is never written as YAML on this way, so a folded block stays as it is.
        scalar.style = Style::Plain;
        match scalar.to_json() {
            Ok(serde_json::Value::String(text)) => *scalar = Scalar::quoted(text),
            Ok(other) => *scalar = Scalar::plain(other.to_string()),
            Err(cause) => result = Err(format!("a value in the list {cause}")),
        }
        scalar.flow_depth = u8::MAX;
    });
    result.map(|()| item)
}

fn check(node: &Node) -> Result<(), &'static str> {
    if node.as_map().is_none() {
        Err("expected an object, which is a map")
    } else if node.text_at(&["kind"]).is_empty() {
        Err("the object has no kind")
    } else if node.text_at(&["metadata", "name"]).is_empty() {
        Err("the object has no metadata.name")
    } else {
        Ok(())
    }
}
