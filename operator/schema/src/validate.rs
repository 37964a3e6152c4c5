//! Applies a schema to values.

use std::collections::HashSet;
use std::fmt::{self, Arguments};

use becket_gotemplate::{Budget, List, Map, Result, Str, Value, json};
use becket_sprig::Regex;
use serde_json::Value as Json;

use crate::compile::Schema;
use crate::formats;
use crate::keywords::Draft;

pub(crate) const MAX_FAULTS_SHOWN: usize = 20;

/// What is wrong with the values, which lie under `keys` in the user's own.
pub(crate) fn faults(schema: &Schema, values: &Value, keys: &[&str], budget: &Budget) -> Result<Vec<String>> {
    let path = keys.iter().map(|key| Member::Key((*key).into())).collect();
    let mut validator = Validator { schema, budget, path, depth: 0, quiet: false, failures: 0, faults: Vec::new() };
    validator.check(schema.root, values)?;
    Ok(validator.faults)
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Member {
    Key(Str),
    Index(usize),
}

/// The members of a value that a schema has looked at. Empty unless some `unevaluated` keyword asks.
type Evaluated = HashSet<Member>;

struct Validator<'a> {
    schema: &'a Schema<'a>,
    budget: &'a Budget,
    path: Vec<Member>,
    depth: usize,
    /// Trying an alternative, whose failures are not the user's faults.
    quiet: bool,
    failures: usize,
    faults: Vec<String>,
}

impl Validator<'_> {
    fn require(&mut self, met: bool, fault: Arguments) {
        self.failures += usize::from(!met);
        if met || self.quiet || self.faults.len() > MAX_FAULTS_SHOWN {
            return;
        }
        let place = fmt::from_fn(|f| {
            self.path.iter().try_for_each(|member| match member {
                Member::Key(key) => write!(f, ".{}", key.lossy()),
                Member::Index(index) => write!(f, "[{index}]"),
            })
        });
        self.faults.push(format!(".Values{place}: {fault:.300}", fault = fault.to_string()));
    }

    /// What the schema evaluated, if the value meets it.
    fn attempt(&mut self, schema: &Json, value: &Value) -> Result<Option<Evaluated>> {
        let (quiet, failures) = (std::mem::replace(&mut self.quiet, true), self.failures);
        let evaluated = self.check(schema, value)?;
        let met = self.failures == failures;
        (self.quiet, self.failures) = (quiet, failures);
        Ok(met.then_some(evaluated))
    }

    fn check_member(&mut self, schema: &Json, member: Member, value: &Value, evaluated: &mut Evaluated) -> Result<()> {
        if self.schema.tracks_evaluation {
            evaluated.insert(member.clone());
        }
        self.path.push(member);
        self.check(schema, value)?;
        self.path.pop();
        Ok(())
    }

    fn check(&mut self, schema: &Json, value: &Value) -> Result<Evaluated> {
        let mut evaluated = Evaluated::new();
        let Json::Object(keywords) = schema else {
            self.require(*schema != false, format_args!("is not allowed"));
            return Ok(evaluated);
        };
        let draft = self.schema.draft_of(schema);
        self.depth += 1;
        self.budget.descend(self.depth, || {
            // Keywords come in byte order, so the `unevaluated` ones follow all that evaluate members.
            for (keyword, argument) in keywords {
                let size = argument.as_array().map_or(0, Vec::len);
                self.budget.step(4 + size)?;
                if draft.shape(keyword).is_some() && !draft.hides(schema, keyword) {
                    self.check_keyword(&Keyword { schema, draft, name: keyword, argument }, value, &mut evaluated)?;
                }
            }
            Ok(())
        })?;
        self.depth -= 1;
        Ok(evaluated)
    }

    fn check_keyword(&mut self, keyword: &Keyword, value: &Value, evaluated: &mut Evaluated) -> Result<()> {
        let argument = keyword.argument;
        match keyword.name {
            "type" => {
                let found = type_name(value);
                let is_whole = number(value).is_some_and(|number| number.fract() == 0.0);
                let fits = |wanted: &Json| *wanted == found || (*wanted == "integer" && is_whole);
                self.require(fits(argument) || keyword.items().any(fits), format_args!("is {found}, not {argument}"));
            }
            "enum" => {
                let is_listed = keyword.items().any(|choice| equals(choice, value));
                self.require(is_listed, format_args!("must be one of {argument}"));
            }
            "const" => self.require(equals(argument, value), format_args!("must be {argument}")),
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                if let Some(target) = self.schema.target(argument) {
                    evaluated.extend(self.check(target, value)?);
                }
            }
            "allOf" => {
                for schema in keyword.items() {
                    evaluated.extend(self.check(schema, value)?);
                }
            }
            "anyOf" | "oneOf" => {
                let mut met = 0;
                for schema in keyword.items() {
                    met += self.attempt(schema, value)?.map_or(0, |seen| {
                        evaluated.extend(seen);
                        1
                    });
                }
                self.require(met > 0, format_args!("meets none of the choices in {}", keyword.name));
                self.require(met < 2 || keyword.name == "anyOf", format_args!("meets {met} of the choices in oneOf"));
            }
            "not" => {
                let met = self.attempt(argument, value)?.is_some();
                self.require(!met, format_args!("must not meet {argument}"));
            }
            "if" => {
                let met = self.attempt(argument, value)?;
                let branch = keyword.schema.get(if met.is_some() { "then" } else { "else" });
                evaluated.extend(met.into_iter().flatten());
                if let Some(branch) = branch {
                    evaluated.extend(self.check(branch, value)?);
                }
            }
            _ => match value {
                Value::Map(map) => self.check_map(keyword, map, evaluated)?,
                Value::List(list) => self.check_list(keyword, list, evaluated)?,
                Value::Str(text) => self.check_text(keyword, text)?,
                _ => number(value).into_iter().for_each(|number| self.check_number(keyword, number)),
            },
        }
        Ok(())
    }

    /// For a keyword that starts with `min` or `max`.
    fn check_count(&mut self, name: &str, bound: &Json, count: usize, unit: &str) {
        let (count, limit) = (count as f64, bound.as_f64().unwrap_or_default());
        let (met, side) = if name.starts_with("min") { (count >= limit, "least") } else { (count <= limit, "most") };
        self.require(met, format_args!("must have at {side} {bound} {unit}"));
    }

    fn check_number(&mut self, keyword: &Keyword, number: f64) {
        let Some(bound) = keyword.argument.as_f64() else { return };
        let (met, relation) = match keyword.name {
            "minimum" if keyword.schema["exclusiveMinimum"] != true => (number >= bound, "at least"),
            "maximum" if keyword.schema["exclusiveMaximum"] != true => (number <= bound, "at most"),
            "minimum" | "exclusiveMinimum" => (number > bound, "above"),
            "maximum" | "exclusiveMaximum" => (number < bound, "below"),
            "multipleOf" => (is_multiple(number, bound).unwrap_or(false), "a multiple of"),
            _ => return,
        };
        self.require(met, format_args!("must be {relation} {bound}"));
    }

    fn check_text(&mut self, keyword: &Keyword, text: &Str) -> Result<()> {
        let argument = keyword.argument;
        self.budget.scan(text.len())?;
        match (keyword.name, argument.as_str()) {
            ("minLength" | "maxLength", _) => {
                self.check_count(keyword.name, argument, text.lossy().chars().count(), "characters");
            }
            ("pattern", Some(pattern)) => {
                self.require(self.schema.is_match(pattern, text, self.budget)?, format_args!("must match {pattern}"));
            }
            ("format", Some(format)) if keyword.draft < Draft::V2019 => {
                let is_valid = match format {
                    "regex" => Regex::new(text, self.budget).is_ok(),
                    _ => formats::is_valid(format, &text.lossy()),
                };
                self.require(is_valid, format_args!("is not a valid {format}"));
            }
            _ => {}
        }
        Ok(())
    }

    fn check_map(&mut self, keyword: &Keyword, map: &Map, evaluated: &mut Evaluated) -> Result<()> {
        let Keyword { name, argument, .. } = *keyword;
        match name {
            "required" => self.check_present(argument, map),
            "minProperties" | "maxProperties" => self.check_count(name, argument, map.len(), "keys"),
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                self.budget.step(keyword.entries().count())?;
                for (_, dependency) in keyword.entries().filter(|(key, _)| map.contains_key(key)) {
                    if dependency.is_array() {
                        self.check_present(dependency, map);
                    } else {
                        evaluated.extend(self.check(dependency, &map.clone().into())?);
                    }
                }
            }
            "properties" | "patternProperties" | "additionalProperties" | "unevaluatedProperties" | "propertyNames" => {
                self.budget.step(map.len())?;
                for (key, value) in map.borrow().iter() {
                    self.check_entry(keyword, key, value, evaluated)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_entry(&mut self, keyword: &Keyword, key: &Str, value: &Value, evaluated: &mut Evaluated) -> Result<()> {
        let (Keyword { schema, name, argument, .. }, member) = (*keyword, Member::Key(key.clone()));
        let applies = match name {
            "propertyNames" => return self.check_member(argument, member, &key.into(), &mut Evaluated::new()),
            "properties" => {
                let own = argument.get(&*key.lossy());
                return own.map_or(Ok(()), |own| self.check_member(own, member, value, evaluated));
            }
            "patternProperties" => {
                let mut matching = self.matching(argument, key)?.into_iter();
                return matching.try_for_each(|schema| self.check_member(schema, member.clone(), value, evaluated));
            }
            "additionalProperties" => {
                schema["properties"].get(&*key.lossy()).is_none()
                    && self.matching(&schema["patternProperties"], key)?.is_empty()
            }
            _ => !evaluated.contains(&member),
        };
        if applies { self.check_member(argument, member, value, evaluated) } else { Ok(()) }
    }

    /// The schemas of those `patternProperties` that match a key.
    fn matching<'j>(&self, patterns: &'j Json, key: &Str) -> Result<Vec<&'j Json>> {
        let mut schemas = Vec::new();
        for (pattern, schema) in patterns.as_object().into_iter().flatten() {
            schemas.extend(self.schema.is_match(pattern, key, self.budget)?.then_some(schema));
        }
        Ok(schemas)
    }

    fn check_present(&mut self, names: &Json, map: &Map) {
        for name in names.as_array().into_iter().flatten().filter_map(Json::as_str) {
            self.require(map.contains_key(name), format_args!("lacks {name}"));
        }
    }

    fn check_list(&mut self, keyword: &Keyword, list: &List, evaluated: &mut Evaluated) -> Result<()> {
        let Keyword { schema, draft, name, argument } = *keyword;
        let tuple = if draft < Draft::V2020 { &schema["items"] } else { &schema["prefixItems"] };
        match name {
            "minItems" | "maxItems" => self.check_count(name, argument, list.len(), "items"),
            "uniqueItems" if *argument == true => {
                let texts = list.iter().map(|item| json::write(item, json::Style::Raw, self.budget));
                let distinct = texts.collect::<Result<HashSet<_>>>()?.len();
                self.require(distinct == list.len(), format_args!("has an item twice"));
            }
            "contains" => self.check_contains(keyword, list, evaluated)?,
            "additionalItems" if !tuple.is_array() => {}
            "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" => {
                self.budget.step(list.len())?;
                for (index, item) in list.iter().enumerate() {
                    let schema = match name {
                        "unevaluatedItems" => Some(argument).filter(|_| !evaluated.contains(&Member::Index(index))),
                        _ if argument.is_array() => argument.get(index),
                        _ => Some(argument).filter(|_| tuple.get(index).is_none()),
                    };
                    if let Some(schema) = schema {
                        self.check_member(schema, Member::Index(index), item, evaluated)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_contains(&mut self, keyword: &Keyword, list: &List, evaluated: &mut Evaluated) -> Result<()> {
        self.budget.step(list.len())?;
        let (draft, mut count) = (keyword.draft, 0);
        for (index, item) in list.iter().enumerate() {
            if self.attempt(keyword.argument, item)?.is_some() {
                count += 1;
                evaluated
                    .extend((self.schema.tracks_evaluation && draft == Draft::V2020).then_some(Member::Index(index)));
            }
        }
        let bound = |name| keyword.schema.get(name).filter(|_| draft >= Draft::V2019);
        self.check_count("min", bound("minContains").unwrap_or(&1.into()), count, "items that meet `contains`");
        if let Some(most) = bound("maxContains") {
            self.check_count("max", most, count, "items that meet `contains`");
        }
        Ok(())
    }
}

/// One keyword of a schema.
#[derive(Clone, Copy)]
struct Keyword<'a> {
    schema: &'a Json,
    draft: Draft,
    name: &'a str,
    argument: &'a Json,
}

impl<'a> Keyword<'a> {
    fn items(&self) -> impl Iterator<Item = &'a Json> + use<'a> {
        self.argument.as_array().into_iter().flatten()
    }

    fn entries(&self) -> impl Iterator<Item = (&'a String, &'a Json)> + use<'a> {
        self.argument.as_object().into_iter().flatten()
    }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Float(number) => Some(*number),
        Value::Int64(number) => Some(*number as f64),
        _ => None,
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Nil => "null",
        Value::Bool(_) => "boolean",
        Value::Str(_) => "string",
        Value::List(_) => "array",
        Value::Map(_) => "object",
        _ => "number",
    }
}

fn equals(json: &Json, value: &Value) -> bool {
    match (json, value) {
        (Json::Null, Value::Nil) => true,
        (Json::Bool(a), Value::Bool(b)) => a == b,
        (Json::Number(a), _) => a.as_f64() == number(value),
        (Json::String(a), Value::Str(b)) => a.as_bytes() == &**b,
        (Json::Array(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equals(a, b)),
        (Json::Object(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equals(a, &b)))
        }
        _ => false,
    }
}

/// In decimal, as the numbers were written: 0.3 is a multiple of 0.1.
fn is_multiple(number: f64, divisor: f64) -> Option<bool> {
    let decimal = |number: f64| {
        let text = format!("{:e}", number.abs());
        let (mantissa, exponent) = text.split_once('e')?;
        let digits = mantissa.replace('.', "");
        Some((digits.parse::<u128>().ok()?, exponent.parse::<i32>().ok()? - digits.len() as i32))
    };
    let ((digits, exponent), (divisor, divisor_exponent)) = (decimal(number)?, decimal(divisor)?);
    let remainder = (divisor_exponent..exponent).fold(digits.checked_rem(divisor)?, |rest, _| rest * 10 % divisor);
    Some(digits == 0 || (exponent >= divisor_exponent && remainder == 0))
}
