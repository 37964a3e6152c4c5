//! Limits the work of one template. Handlebars has no such limit, so helpers that count are put into the template.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use handlebars::template::{HelperTemplate, Parameter, Subexpression, TemplateElement};
use handlebars::{
    Context, Handlebars, Helper, HelperDef, Path, RenderContext, RenderError, RenderErrorReason, ScopedJson, Template,
};
use serde_json::Value;

const MAX_STEPS: usize = 1_000_000;
/// Reading or copying this much text is one step.
const BYTES_PER_STEP: usize = 16;
/// Handlebars does about as much to start a block's body as for this many other steps.
const STEPS_PER_BODY: usize = 4;

/// These do not look into an argument, so a large one costs nothing unless it had to be copied.
const SHALLOW_HELPERS: &[&str] = &["and", "default", "each", "if", "len", "lookup", "not", "or", "unless", "with"];

/// The steps that are left.
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub fn new() -> Self {
        Self(AtomicUsize::new(MAX_STEPS))
    }

    pub fn spend(&self, steps: usize) -> Result<(), String> {
        let spent = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(steps));
        spent.map(drop).map_err(|_| format!("the template takes more than the limit of {MAX_STEPS} steps"))
    }

    /// Makes the helpers that [`add_counters`] puts in spend from this budget.
    pub fn register<'rc>(&'rc self, context: &mut RenderContext<'_, 'rc>) {
        for count in [Count::Body, Count::Arguments, Count::CopiedArguments, Count::Result] {
            context.register_local_helper(count.name(), Box::new(Counter(self, count)));
        }
    }
}

/// Handlebars finds the line of each tag by reading the text from its start, so many tags in a long text are slow.
pub(super) fn to_compile(source: &str) -> usize {
    let lines = source.match_indices("{{").fold(0, |sum: usize, (at, _)| sum.saturating_add(1 + at / 256));
    lines.saturating_add(source.len() / BYTES_PER_STEP)
}

/// The steps to read or copy a value.
pub(super) fn to_read(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Array(items) => items.iter().map(to_read).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() / BYTES_PER_STEP + to_read(field)).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 0,
    }
}

/// Makes each pass through `body` count its own elements, and each helper in it the values that it handles.
pub(super) fn add_counters(body: &mut Template) {
    let mut steps = STEPS_PER_BODY;
    for element in &mut body.elements {
        steps += match element {
            TemplateElement::Expression(call)
            | TemplateElement::HtmlExpression(call)
            | TemplateElement::HelperBlock(call) => add_counters_to_call(call),
            _ => 1,
        };
    }
    // At the end it shifts no element's line, and its error gets the line of the block around it.
    body.elements.push(*Count::Body.call(vec![Parameter::Literal(steps.into())]).element);
}

/// Returns the steps of the call that do not depend on the values.
fn add_counters_to_call(call: &mut HelperTemplate) -> usize {
    call.template.iter_mut().chain(&mut call.inverse).for_each(add_counters);
    let (mut steps, mut paths) = (1, Vec::new());
    for argument in call.params.iter_mut().chain(call.hash.values_mut()) {
        match argument {
            Parameter::Path(Path::Relative((_, text)) | Path::Local((_, _, text))) => {
                steps += text.len() / BYTES_PER_STEP;
                paths.push(argument.clone());
            }
            Parameter::Literal(value) => steps += to_read(value),
            Parameter::Subexpression(inner) => {
                if let TemplateElement::Expression(inner) = &mut *inner.element {
                    steps += add_counters_to_call(inner);
                }
                let uncounted = std::mem::replace(argument, Parameter::Literal(Value::Null));
                *argument = Parameter::Subexpression(Count::Result.call(vec![uncounted]));
            }
            _ => {}
        }
    }
    if !paths.is_empty() {
        steps += paths.len();
        let is_shallow = call.name.as_name().is_some_and(|name| SHALLOW_HELPERS.contains(&name));
        let count = if is_shallow { Count::CopiedArguments } else { Count::Arguments };
        // A named argument is evaluated before the helper runs, and helpers ignore one that they do not know.
        call.hash.insert(count.name().to_owned(), Parameter::Subexpression(count.call(paths)));
    }
    steps
}

#[derive(Clone, Copy)]
enum Count {
    Body,
    Arguments,
    CopiedArguments,
    /// Passes its argument on.
    Result,
}

impl Count {
    /// No template can spell these.
    fn name(self) -> &'static str {
        match self {
            Self::Body => "count body",
            Self::Arguments => "count arguments",
            Self::CopiedArguments => "count copied arguments",
            Self::Result => "count result",
        }
    }

    fn call(self, arguments: Vec<Parameter>) -> Subexpression {
        Subexpression::new(Parameter::Name(self.name().to_owned()), arguments, HashMap::new())
    }
}

struct Counter<'a>(&'a Budget, Count);

impl HelperDef for Counter<'_> {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        let mut result = Value::Null;
        for argument in helper.params() {
            let steps = match self.1 {
                Count::Body => argument.value().as_u64().and_then(|steps| steps.try_into().ok()).unwrap_or(MAX_STEPS),
                Count::CopiedArguments if argument.context_path().is_some() => 0,
                Count::Arguments | Count::CopiedArguments | Count::Result => to_read(argument.value()),
            };
            self.0.spend(steps).map_err(RenderErrorReason::Other)?;
            if matches!(self.1, Count::Result) {
                result = argument.value().clone();
            }
        }
        Ok(ScopedJson::Derived(result))
    }
}
