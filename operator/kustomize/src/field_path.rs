//! The dotted paths by which a replacement names fields, such as `spec.containers.[name=app].image`.

use becket_yaml::is_written_plain;
use regex::Regex;

use crate::budget::Budget;
use crate::field_spec::{self, MAX_STEPS};
use crate::node::{Map, NODE_BYTES, Node};
use crate::pattern;
use crate::scalar::{Scalar, Style, Tag, check_plain_key};

enum Step {
    Field(String),
    Index(usize),
    /// `*`
    Each,
    /// `[key=value]`, or `[=value]` in a list of scalars. A source needs an equal value, and a target only a match.
    Match {
        key: String,
        value: String,
        expression: Regex,
    },
}

pub struct FieldPath(Vec<Step>);

type Visit<'a> = dyn FnMut(&mut Node) -> Result<(), String> + 'a;

impl FieldPath {
    pub fn parse(text: &str, budget: &Budget) -> Result<Self, String> {
        let mut parts = field_spec::split(text, '.').into_iter();
        let mut steps = Vec::new();
        while let Some(mut part) = parts.next() {
            // Brackets protect dots. Those that hold no `=` only quote a field's name.
            let has_dots = part.starts_with('[') && !part.ends_with(']');
            while has_dots
                && !part.ends_with(']')
                && let Some(more) = parts.next()
            {
                part.extend([".", &more]);
            }
            let is_quoted = has_dots && !part.contains('=');
            steps.push(Step::parse(if is_quoted { part.trim_matches(['[', ']']) } else { &part }, budget)?);
        }
        if steps.len() > MAX_STEPS { Err(format!("the path has more than {MAX_STEPS} steps")) } else { Ok(Self(steps)) }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The one value that a source's path leads to.
    pub fn get<'a>(&self, object: &'a Node) -> Option<&'a Node> {
        self.0.iter().try_fold(object, |node, step| match step {
            Step::Field(name) if name == "-" => node.items().last(),
            Step::Field(name) => node.get(name),
            Step::Index(index) => node.items().get(*index),
            Step::Each => None,
            Step::Match { key, value, .. } => {
                node.items().iter().find(|item| compared(item, key).is_some_and(|found| found.text() == value))
            }
        })
    }

    /// Visits each value that a target's path leads to. With `create`, what is missing is made, ending in that node.
    pub fn visit(
        &self,
        object: &mut Node,
        create: Option<&Node>,
        budget: &Budget,
        visit: &mut Visit,
    ) -> Result<(), String> {
        Walk { create, budget, visit }.descend(object, &self.0)
    }
}

impl Step {
    fn parse(text: &str, budget: &Budget) -> Result<Self, String> {
        if let Some(inside) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (key, value) = inside.split_once('=').ok_or("expected [key=value] in the path")?;
            let expression = pattern::compile(value, budget)?;
            return Ok(Self::Match { key: key.to_owned(), value: value.to_owned(), expression });
        }
        match text.parse::<i64>() {
            Ok(index) => usize::try_from(index).map(Self::Index).map_err(|_| "an index may not be negative".to_owned()),
            _ if text.is_empty() || text.trim() != text => {
                Err("the path has a step that is empty or has a space at its end".to_owned())
            }
            _ if text == "*" => Ok(Self::Each),
            _ => Ok(Self::Field(text.to_owned())),
        }
    }
}

struct Walk<'a, 'v> {
    create: Option<&'a Node>,
    budget: &'a Budget,
    visit: &'a mut Visit<'v>,
}

impl Walk<'_, '_> {
    fn descend(&mut self, node: &mut Node, steps: &[Step]) -> Result<(), String> {
        self.budget.steps.spend(1)?;
        let [step, rest @ ..] = steps else { return (self.visit)(node) };
        match (node, step) {
            (Node::Map(map), Step::Field(name)) => {
                if !map.contains_key(name)
                    && let Some(new) = self.new_node(rest)?
                {
                    check_plain_key(name)?;
                    map.insert(name.clone(), new);
                }
                map.get_mut(name).map_or(Ok(()), |child| self.descend(child, rest))
            }
            (Node::List(items), Step::Index(index)) => {
                if items.len() == *index {
                    items.extend(self.new_node(rest)?);
                }
                self.descend(items.get_mut(*index).ok_or_else(|| format!("the list has no item {index}"))?, rest)
            }
            (Node::List(items), Step::Each) => items.iter_mut().try_for_each(|item| self.descend(item, rest)),
            (Node::List(items), Step::Match { key, value, expression }) => {
                self.budget.steps.spend(items.len())?;
                let mut is_found = false;
                for item in items.iter_mut() {
                    if compared(item, key).map_or(Ok(false), |found| matches(found, value, expression))? {
                        is_found = true;
                        // kustomize ignores the rest of the path in a list of scalars.
                        self.descend(item, if key.is_empty() { &[] } else { rest })?;
                    }
                }
                if is_found || self.create.is_none() {
                    return Ok(());
                }
                if !expression.is_match(value) {
                    return Err("cannot create an item from a regular expression".to_owned());
                }
                self.budget.memory.spend(2 * NODE_BYTES + key.len() + value.len())?;
                let new = Node::Scalar(Scalar::untagged(value));
                let mut item = if key.is_empty() { new } else { Node::Map(Map::from([(key.clone(), new)])) };
                self.descend(&mut item, if key.is_empty() { &[] } else { rest })?;
                items.push(item);
                Ok(())
            }
            (Node::Scalar(_), _) => {
                Err("the path leads into a single value: YAML or JSON within a string is not supported".to_owned())
            }
            (Node::Map(_), _) => Err("the path takes a map for a list".to_owned()),
            (Node::List(_), _) => Err("the path takes a list for a map".to_owned()),
        }
    }

    fn new_node(&self, rest: &[Step]) -> Result<Option<Node>, String> {
        let Some(last) = self.create else { return Ok(None) };
        self.budget.memory.spend(2 * NODE_BYTES)?;
        Ok(Some(match (rest.first(), last) {
            (None, Node::Scalar(_)) => Node::Scalar(Scalar::default()),
            (Some(Step::Index(_) | Step::Match { .. }), _) => Node::List(Vec::new()),
            _ => Node::Map(Map::new()),
        }))
    }
}

fn compared<'a>(item: &'a Node, key: &str) -> Option<&'a Node> {
    if key.is_empty() { Some(item) } else { item.get(key) }
}

/// kustomize searches the value as YAML, with its quotes and its comment. Where those could matter, this refuses.
fn matches(found: &Node, value: &str, expression: &Regex) -> Result<bool, String> {
    let Node::Scalar(scalar) = found else { return Err("[key=value] can only compare single values".to_owned()) };
    let is_match = expression.is_match(&scalar.text);
    let needs_quotes = scalar.tag == Tag::String && !is_written_plain(&scalar.text);
    let is_bare = scalar.style == Style::Plain && !needs_quotes && scalar.comment.is_none();
    let is_simple = pattern::is_literal(value)
        && !value.contains(['"', '\'', '#'])
        && !value.starts_with('.')
        && !value.ends_with('.');
    let is_in_comment = !is_match && scalar.comment.as_ref().is_some_and(|comment| expression.is_match(comment));
    if is_bare || (is_simple && !is_in_comment) {
        Ok(is_match)
    } else {
        Err("[key=value] meets a value with quotes or a comment, which kustomize would search too".to_owned())
    }
}
