//! The regular expressions that kustomize makes of names.

use regex::{Regex, RegexBuilder};

use crate::budget::Budget;

/// Compiling an expression costs about as much as this many steps.
const STEPS_TO_COMPILE: usize = 2000;
const MAX_COMPILED_BYTES: usize = 256 << 10;

/// An expression that must match a whole name. Most are just the name, and those are not compiled.
pub enum Pattern {
    Any,
    Exactly(String),
    Expression(Regex),
}

impl Pattern {
    pub fn new(text: &str, budget: &Budget) -> Result<Self, String> {
        Ok(match text {
            "" => Self::Any,
            _ if is_literal(text) && !text.contains('.') => Self::Exactly(text.to_owned()),
            _ => Self::Expression(compile(&format!("^(?:{text})$"), budget)?),
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(wanted) => wanted == text,
            Self::Expression(expression) => expression.is_match(text),
        }
    }

    pub fn exactly(&self) -> Option<&str> {
        if let Self::Exactly(text) = self { Some(text) } else { None }
    }
}

/// Whether the text has none of the operators of an expression, apart from the dot.
pub fn is_literal(text: &str) -> bool {
    !text.contains(['\\', '+', '*', '?', '(', ')', '|', '[', ']', '{', '}', '^', '$'])
}

pub fn compile(text: &str, budget: &Budget) -> Result<Regex, String> {
    budget.steps.spend(STEPS_TO_COMPILE + 20 * text.len())?;
    if differs_in_go(text) {
        return Err("this form of regular expression is not supported".to_owned());
    }
    let compiled = RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
    compiled.map_err(|_| "this is not a regular expression, or it is too large".to_owned())
}

/// Whether the text has syntax that Go reads in another way: nested classes, operations on classes, `\<` and `\>`.
fn differs_in_go(text: &str) -> bool {
    let (mut in_class, mut characters) = (false, text.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' if matches!(characters.next(), Some('<' | '>')) => return true,
            '[' if in_class => return true,
            '&' | '-' | '~' if in_class && characters.peek() == Some(&character) => return true,
            '[' | ']' => in_class = character == '[',
            _ => {}
        }
    }
    false
}
