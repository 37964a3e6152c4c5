//! The helpers that becket adds to Handlebars' own.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use handlebars::{
    Context, Handlebars, Helper, HelperDef, JsonRender as _, PathAndJson, RenderContext, RenderError,
    RenderErrorReason, ScopedJson,
};
use serde_json::Value;

use super::placeholder::{self, one_line, text};

/// No template can spell these names.
pub(super) const INSERT: &str = "insert one value";
pub(super) const INSERT_RAW: &str = "insert raw text";

pub(super) fn register(registry: &mut Handlebars<'_>) {
    let helpers = [
        (INSERT, Unary(|value| Ok(placeholder::stand_in(value)))),
        (INSERT_RAW, Unary(|value| Ok(value.render()))),
        ("quote", Unary(|value| Ok(one_line(&Value::String(text(value)))))),
        ("toYaml", Unary(|value| Ok(one_line(value)))),
        ("toJson", Unary(|value| Ok(one_line(value)))),
        ("b64enc", Unary(|value| Ok(STANDARD.encode(text(value))))),
        ("b64dec", Unary(decode_base64)),
    ];
    for (name, helper) in helpers {
        registry.register_helper(name, Box::new(helper));
    }
    registry.register_helper("default", Box::new(Fallback));
}

/// Whether the helper's result is YAML already.
pub(super) fn writes_yaml(helper: &str) -> bool {
    matches!(helper, "quote" | "toYaml" | "toJson")
}

fn decode_base64(value: &Value) -> Result<String, &'static str> {
    if value.as_str().is_some_and(becket_sops::is_stand_in) {
        return Ok(text(value));
    }
    let bytes = STANDARD.decode(text(value).trim()).map_err(|_| "the value is not base64")?;
    String::from_utf8(bytes).map_err(|_| "the decoded value is not UTF-8")
}

fn misuse(helper: &Helper<'_>, cause: &str) -> RenderError {
    RenderErrorReason::Other(format!("{}: {cause}", helper.name())).into()
}

fn required<'a>(argument: &'a PathAndJson<'_>) -> Result<&'a Value, RenderError> {
    match argument.is_value_missing() {
        true => Err(RenderError::strict_error(argument.relative_path())),
        false => Ok(argument.value()),
    }
}

struct Unary(fn(&Value) -> Result<String, &'static str>);

impl HelperDef for Unary {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        let ([argument], false) = (helper.params().as_slice(), helper.is_block()) else {
            return Err(misuse(helper, "takes one argument and no block"));
        };
        let result = self.0(required(argument)?).map_err(|cause| misuse(helper, cause))?;
        Ok(ScopedJson::Derived(Value::String(result)))
    }
}

/// `default VALUE FALLBACK`: the fallback for a value that is missing or null.
struct Fallback;

impl HelperDef for Fallback {
    fn call_inner<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
    ) -> Result<ScopedJson<'rc>, RenderError> {
        let (value, fallback) = match (helper.params().as_slice(), helper.is_block()) {
            // Helm's order. Read the other way, the constant would always win.
            ([constant, value], false) if constant.try_get_constant_value().is_some() => (value, constant),
            ([value, fallback], false) => (value, fallback),
            _ => return Err(misuse(helper, "takes a value and a fallback, and no block")),
        };
        Ok(ScopedJson::Derived(if value.value().is_null() { required(fallback)? } else { value.value() }.clone()))
    }
}
