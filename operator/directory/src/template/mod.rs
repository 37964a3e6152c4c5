//! Fills `.hbs` files from the cluster values.

mod helpers;
mod nesting;
mod placeholder;
mod restore;
mod steps;

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use handlebars::template::{HelperTemplate, Parameter, Subexpression, TemplateElement};
use handlebars::{Context, Handlebars, RenderContext, RenderError, RenderErrorReason, Renderable, Template};

use self::nesting::{MAX_NESTING, line_nested_too_deep};
pub(crate) use self::restore::restore;
use self::steps::Budget;
use crate::bytes::MAX_FILE_BYTES;
use crate::error::Error;
use crate::values::ClusterValues;

static REGISTRY: LazyLock<Handlebars<'static>> = LazyLock::new(|| {
    let mut registry = Handlebars::new();
    registry.set_strict_mode(true);
    registry.register_escape_fn(handlebars::no_escape);
    helpers::register(&mut registry);
    registry
});

/// As `ClusterValues`, in the form that Handlebars takes.
pub(crate) struct Values {
    pub merged: Context,
    /// `None` if nothing was encrypted.
    pub public: Option<Context>,
    pub salt: Vec<u8>,
}

impl Values {
    pub fn new(ClusterValues { merged, public, salt }: ClusterValues) -> Self {
        Self { public: (public != merged).then(|| public.into()), merged: merged.into(), salt }
    }

    pub fn is_same(&self, other: &ClusterValues) -> bool {
        let public = self.public.as_ref().unwrap_or(&self.merged);
        (self.merged.data(), public.data(), &self.salt) == (&other.merged, &other.public, &other.salt)
    }
}

/// YAML text, which needs [`restore`] once it is parsed.
pub(crate) fn fill(path: &Path, source: &str, values: &Context) -> Result<Vec<u8>, Error> {
    // To YAML a carriage return alone ends a line too, and to Handlebars it does not.
    let source = &source.replace("\r\n", "\n").replace('\r', "\n");
    if let Some(line) = line_nested_too_deep(source) {
        return Err(Error::at(path, Some(line), format!("the template nests more than {MAX_NESTING} deep")));
    }
    let budget = Budget::new();
    budget.spend(steps::to_compile(source)).map_err(|cause| Error::new(path, format!("{cause} to parse; split it")))?;
    // Handlebars asserts its way through some malformed blocks, and that must cost one file only.
    let mut template = std::panic::catch_unwind(|| Template::compile(source))
        .map_err(|_| Error::new(path, "the template's blocks are malformed"))?
        .map_err(|error| Error::at(path, error.pos().map(|(line, _)| line), error.reason()))?;
    guard_insertions(path, &mut template)?;
    steps::add_counters(&mut template);

    let (mut output, mut context) = (Bounded(Vec::new()), RenderContext::new(None));
    budget.register(&mut context);
    template
        .render(&REGISTRY, values, &mut context, &mut output)
        .map_err(|error| Error::at(path, error.line_no, describe(&error)))?;
    Ok(output.0)
}

fn describe(error: &RenderError) -> String {
    match error.reason() {
        RenderErrorReason::MissingVariable(Some(name)) => format!("the cluster values have no {name}"),
        RenderErrorReason::MissingVariable(None) => "a value is missing from the cluster values".to_owned(),
        RenderErrorReason::HelperNotFound(name) => format!("there is no helper called {name}"),
        RenderErrorReason::IOError(error) => error.to_string(),
        reason => reason.to_string(),
    }
}

/// Routes every `{{...}}` through the helper that keeps it one YAML value. `{{{...}}}` inserts raw text, also
/// through a helper, as only the steps of helpers are counted.
fn guard_insertions(path: &Path, template: &mut Template) -> Result<(), Error> {
    for (index, element) in template.elements.iter_mut().enumerate() {
        match element {
            TemplateElement::Expression(expression) => guard(expression, helpers::INSERT),
            TemplateElement::HtmlExpression(expression) => guard(expression, helpers::INSERT_RAW),
            TemplateElement::HelperBlock(block) => {
                for inner in block.template.iter_mut().chain(&mut block.inverse) {
                    guard_insertions(path, inner)?;
                }
            }
            TemplateElement::RawString(_) | TemplateElement::Comment(_) => {}
            _ => {
                let line = template.mapping.get(index).map(|position| position.0);
                return Err(Error::at(path, line, "partials and decorators are not supported"));
            }
        }
    }
    Ok(())
}

fn guard(expression: &mut HelperTemplate, insert: &str) {
    let is_call = !(expression.params.is_empty() && expression.hash.is_empty());
    if is_call && expression.name.as_name().is_some_and(helpers::writes_yaml) {
        return;
    }
    let inner = std::mem::replace(&mut expression.name, Parameter::Name(insert.to_owned()));
    expression.params = vec![if is_call {
        let (params, hash) = (std::mem::take(&mut expression.params), std::mem::take(&mut expression.hash));
        Parameter::Subexpression(Subexpression::new(inner, params, hash))
    } else {
        inner
    }];
}

struct Bounded(Vec<u8>);

impl handlebars::Output for Bounded {
    fn write(&mut self, text: &str) -> io::Result<()> {
        if self.0.len() + text.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("filled in, the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
