//! Go's `fmt`: how values print, and `printf` with its verbs and complaints.

mod directive;
mod number;
mod printer;
mod spec;

pub use number::float;
use printer::Printer;

use crate::{Budget, Buffer, Result, Str, Value, utf8};

/// What an action prints when it has no value.
pub const NO_VALUE: &str = "<no value>";

/// Appends a value as `%v` prints it.
pub fn print(out: &mut Buffer<'_>, value: &Value) -> Result<()> {
    match value {
        Value::Str(text) => out.push(text),
        _ => Printer::new(out).argument(value, 'v'),
    }
}

/// A value as `%v` prints it.
pub fn sprint(value: &Value, budget: &Budget) -> Result<Str> {
    if let Value::Str(text) = value {
        return Ok(text.clone());
    }
    let mut out = Buffer::new(budget);
    print(&mut out, value)?;
    Ok(Str::from(&*out))
}

/// `fmt.Sprintf`. A mistake in the format shows in the result, so only a limit makes this fail.
pub fn sprintf(format: &[u8], args: &[Value], budget: &Budget) -> Result<Str> {
    let mut out = Buffer::new(budget);
    directive::interpret(format, args, &mut out)?;
    Ok(Str::from(&*out))
}

/// Text as `%q` prints it.
pub fn quote(text: &[u8]) -> String {
    let mut out = String::from('"');
    utf8::escape(&mut out, text, '"', false);
    out + "\""
}

/// Appends text as `%q` prints it.
pub fn print_quoted(out: &mut Buffer<'_>, text: &[u8]) -> Result<()> {
    printer::push_quoted(out, text, false)
}

/// A name for a message: quoted, and cut if long.
pub(crate) fn excerpt(name: &[u8]) -> String {
    quote(&name[..name.len().min(200)])
}

/// `fmt.Sprint`, which puts a space between two values if neither is a string.
pub(crate) fn print_all(out: &mut Buffer<'_>, values: &[Value]) -> Result<()> {
    let mut after_string = true;
    for value in values {
        let is_string = value.as_str().is_some();
        if !std::mem::replace(&mut after_string, is_string) && !is_string {
            out.push(" ")?;
        }
        print(out, value)?;
    }
    Ok(())
}

/// Appends the result of an action. Unlike `%v`, that looks through a pointer.
pub(crate) fn print_result(out: &mut Buffer<'_>, value: Option<&Value>) -> Result<()> {
    match value {
        None => out.push(NO_VALUE),
        Some(Value::Object(object)) => match object.display_in_action() {
            Some(text) => out.push(text),
            None => Printer::new(out).structure(&**object, 'v', 0),
        },
        Some(value) => print(out, value),
    }
}
