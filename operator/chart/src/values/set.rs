//! The language of `--set` and its kin.
//!
//! An error counts the assignment rather than quoting it: after a stray comma the "key" is the rest of a password.

use super::data::{Data, Entries};
use crate::error::{Error, Result};

const MAX_INDEX: usize = 65_536;
const MAX_DOTS: usize = 30;
const MAX_STEPS: usize = 100;
const MAX_PADDING: usize = 1_000_000;

pub(super) enum Syntax<'a> {
    /// Text up to a comma, or `{a,b}`. The function gives each piece its value.
    Items(&'a mut dyn FnMut(String) -> Result<Data>),
    Json,
    /// No escapes, and no end but the text's.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

/// `padding` counts the nulls that indices have put in lists, across calls.
pub(super) fn apply(values: &mut Entries, padding: &mut usize, text: &str, syntax: Syntax) -> Result<()> {
    let mut parser = Parser { rest: text, syntax };
    let mut count = 0;
    while !parser.rest.is_empty() {
        count += 1;
        let assigned = parser.path().and_then(|path| assign(values, padding, path, parser.value()?));
        assigned.map_err(|error| error.within(format_args!("assignment {count}")))?;
    }
    Ok(())
}

/// What `--set` makes of a piece of text.
pub(super) fn typed(text: String) -> Data {
    match text.to_ascii_lowercase().as_str() {
        "true" => Data::Bool(true),
        "false" => Data::Bool(false),
        "null" => Data::Null,
        digits => match digits.parse() {
            Ok(number) if digits == "0" || !digits.starts_with('0') => Data::Int(number),
            _ => Data::Text(text.into()),
        },
    }
}

struct Parser<'a, 's> {
    rest: &'a str,
    syntax: Syntax<'s>,
}

impl Parser<'_, '_> {
    /// The text up to one of `stops`, and that stop unless the end came first.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let is_literal = matches!(self.syntax, Syntax::Literal);
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let stop = loop {
            match characters.next() {
                Some('\\') if !is_literal => text.extend(characters.next()),
                Some(character) if !stops.contains(&character) || (is_literal && character == ',') => {
                    text.push(character)
                }
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).inspect(|rest| self.rest = rest).is_some()
    }

    /// A key up to and including its `=`.
    fn path(&mut self) -> Result<Vec<Step>> {
        let mut path = Vec::new();
        let mut dots = 0;
        loop {
            let (key, mut stop) = self.until(&['=', '[', ',', '.']);
            path.push(Step::Key(key));
            dots += usize::from(stop == Some('.'));
            while stop == Some('[') && path.len() <= MAX_STEPS {
                let (digits, close) = self.until(&[']']);
                let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX && close.is_some());
                let index = index.ok_or_else(|| Error::new(format_args!("an index must be from 0 to {MAX_INDEX}")))?;
                path.push(Step::Index(index));
                let stray;
                (stray, stop) = self.until(&['=', '[', '.']);
                if !stray.is_empty() {
                    return Err(Error::new("only ., [ or = may follow an index"));
                }
            }
            match stop {
                _ if dots > MAX_DOTS || path.len() > MAX_STEPS => {
                    return Err(Error::new(format_args!(
                        "the key has more than the limit of {MAX_DOTS} dots or {MAX_STEPS} parts"
                    )));
                }
                Some('=') => return Ok(path),
                Some('.') => {}
                _ => return Err(Error::new("expected KEY=VALUE (write a comma in a value as \\,)")),
            }
        }
    }

    fn value(&mut self) -> Result<Data> {
        match self.syntax {
            Syntax::Literal => Ok(Data::Text(std::mem::take(&mut self.rest).into())),
            Syntax::Json => self.json(),
            Syntax::Items(_) if self.rest.is_empty() => Ok(Data::Text(Vec::new())),
            Syntax::Items(_) => self.items(),
        }
    }

    fn items(&mut self) -> Result<Data> {
        if !self.eat('{') {
            let (text, _) = self.until(&[',']);
            return self.item(text);
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(&[',', '}']);
            let stop = stop.ok_or_else(|| Error::new("the list has no closing }"))?;
            items.push(self.item(text)?);
            if stop == '}' {
                self.eat(',');
                return Ok(Data::List(items));
            }
        }
    }

    fn item(&mut self, text: String) -> Result<Data> {
        if let Syntax::Items(read) = &mut self.syntax { read(text) } else { Ok(Data::Text(text.into())) }
    }

    fn json(&mut self) -> Result<Data> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.eat(',') {
            return Ok(Data::Null);
        }
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter();
        let json = stream.next().transpose().map_err(|error| Error::new(error).within("the value is not JSON"))?;
        self.rest = self.rest.get(stream.byte_offset()..).unwrap_or_default().trim_start();
        self.eat(',');
        Ok(Data::from_json(&json.unwrap_or_default()))
    }
}

fn assign(values: &mut Entries, padding: &mut usize, path: Vec<Step>, value: Data) -> Result<()> {
    if path.iter().any(|step| matches!(step, Step::Key(key) if key.is_empty())) {
        return Err(Error::new("a part of the key is empty"));
    }
    let mut root = Data::Map(std::mem::take(values));
    let outcome = locate(&mut root, path, padding).map(|slot| *slot = value);
    if let Data::Map(entries) = root {
        *values = entries;
    }
    outcome
}

/// The place that the path names, with the maps and lists on the way made as needed.
fn locate<'a>(mut slot: &'a mut Data, path: Vec<Step>, padding: &mut usize) -> Result<&'a mut Data> {
    let mut path = path.into_iter().peekable();
    while let Some(step) = path.next() {
        let wants_map = matches!(path.peek(), Some(Step::Key(_)));
        let empty = if wants_map { Data::Map(Entries::new()) } else { Data::List(Vec::new()) };
        slot = match (step, slot) {
            (Step::Key(key), Data::Map(entries)) => entries.entry(key).or_insert(empty),
            (Step::Index(index), Data::List(items)) => {
                *padding += index.saturating_sub(items.len());
                if *padding > MAX_PADDING {
                    return Err(Error::new(format_args!("indices leave more than {MAX_PADDING} items empty")));
                }
                items.resize(items.len().max(index + 1), Data::Null);
                let item = &mut items[index];
                if matches!(item, Data::Null) || (wants_map && !matches!(item, Data::Map(_))) {
                    *item = empty;
                }
                item
            }
            (Step::Key(_), _) => return Err(Error::new("the key leads through a value that is not a map")),
            (Step::Index(_), _) => return Err(Error::new("the key has an index into a value that is not a list")),
        };
    }
    Ok(slot)
}
