//! Conversions and arithmetic. Whatever is not a number counts as zero, and integers wrap.

mod decimal;
mod sequence;

use becket_gotemplate::Param::{Any, Float, Int, Str};
use becket_gotemplate::strconv::{self, IntError};
use becket_gotemplate::{Args, Engine, Error, Function, Result, Value, format};
use decimal::Operation::{Add, Divide, Multiply, Subtract};

use crate::convert::{to_float, to_integer};
use crate::cost::charge;

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("int", &[Any], |e, a| charge(e, a).map(|()| Value::Int(to_integer(a.get(0))))),
    Function::new("int64", &[Any], |e, a| integers(e, a, |only, _| only)),
    Function::new("float64", &[Any], |e, a| floats(e, a, |only, _| only)),
    Function::new("atoi", &[Str], atoi),
    Function::new("toDecimal", &[Any], from_octal),
    Function::variadic("add", &[], Any, |e, a| integers(e, a, i64::wrapping_add)),
    Function::new("add1", &[Any], |e, a| charge(e, a).map(|()| Value::Int64(to_integer(a.get(0)).wrapping_add(1)))),
    Function::new("sub", &[Any, Any], |e, a| integers(e, a, i64::wrapping_sub)),
    Function::variadic("mul", &[Any], Any, |e, a| integers(e, a, i64::wrapping_mul)),
    Function::new("div", &[Any, Any], |e, a| divide(e, a, i64::wrapping_div)),
    Function::new("mod", &[Any, Any], |e, a| divide(e, a, i64::wrapping_rem)),
    Function::variadic("max", &[Any], Any, |e, a| integers(e, a, i64::max)),
    Function::variadic("biggest", &[Any], Any, |e, a| integers(e, a, i64::max)),
    Function::variadic("min", &[Any], Any, |e, a| integers(e, a, i64::min)),
    Function::variadic("maxf", &[Any], Any, |e, a| floats(e, a, larger)),
    Function::variadic("minf", &[Any], Any, |e, a| floats(e, a, |x, y| -larger(-x, -y))),
    Function::variadic("addf", &[], Any, |e, a| decimal::fold(e, &Value::Nil, a.rest(0), Add)),
    Function::new("add1f", &[Any], |e, a| decimal::fold(e, &Value::Int(1), a.rest(0), Add)),
    Function::variadic("subf", &[Any], Any, |e, a| decimal::fold(e, a.get(0), a.rest(1), Subtract)),
    Function::variadic("mulf", &[Any], Any, |e, a| decimal::fold(e, a.get(0), a.rest(1), Multiply)),
    Function::variadic("divf", &[Any], Any, |e, a| decimal::fold(e, a.get(0), a.rest(1), Divide)),
    Function::new("floor", &[Any], |e, a| charge(e, a).map(|()| to_float(a.get(0)).floor().into())),
    Function::new("ceil", &[Any], |e, a| charge(e, a).map(|()| to_float(a.get(0)).ceil().into())),
    Function::variadic("round", &[Any, Int], Float, round),
    Function::new("until", &[Int], |e, a| sequence::list(e, 0, a.int(0), a.int(0).signum())),
    Function::new("untilStep", &[Int, Int, Int], |e, a| sequence::list(e, a.int(0), a.int(1), a.int(2))),
    Function::variadic("seq", &[], Int, sequence::text),
];

fn integers(engine: &Engine, args: Args<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    charge(engine, args)?;
    Ok(Value::Int64(args.rest(0).iter().map(to_integer).reduce(combine).unwrap_or(0)))
}

fn floats(engine: &Engine, args: Args<'_>, combine: fn(f64, f64) -> f64) -> Result<Value> {
    charge(engine, args)?;
    Ok(args.rest(0).iter().map(to_float).reduce(combine).unwrap_or(0.0).into())
}

fn divide(engine: &Engine, args: Args<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    if to_integer(args.get(1)) == 0 { Err(Error::new("division by zero")) } else { integers(engine, args, combine) }
}

/// Go's `math.Max`: infinity beats NaN, NaN beats the rest, and 0 beats -0.
fn larger(x: f64, y: f64) -> f64 {
    if (x.is_nan() || y.is_nan()) && x.max(y) != f64::INFINITY {
        return f64::NAN;
    }
    if x == y && x.is_sign_negative() {
        y
    } else if x == y {
        x
    } else {
        x.max(y)
    }
}

fn atoi(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge(engine, args)?;
    Ok(Value::Int(match strconv::parse_int(args.str(0), 10) {
        Ok(number) | Err(IntError::Range(number)) => number,
        Err(IntError::Syntax) => 0,
    }))
}

fn from_octal(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge(engine, args)?;
    Ok(Value::Int64(strconv::parse_int(&format::sprint(args.get(0), engine.budget())?, 8).unwrap_or(0)))
}

/// Rounds up from the threshold on. A negative number's fraction is below any usual threshold, so it goes down.
fn round(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge(engine, args)?;
    let threshold = if args.len() > 2 { args.float(2) } else { 0.5 };
    let scale = power_of_ten(args.int(1));
    let scaled = to_float(args.get(0)) * scale;
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// By repeated squaring, whose rounding errors Go's `math.Pow` has too.
fn power_of_ten(exponent: i64) -> f64 {
    // Powers of five stay in range for as long as the result can, and the twos are exact.
    let size = exponent.unsigned_abs().min(400) as i32;
    let squares = std::iter::successors(Some(5f64), |square| Some(square * square));
    let fives: f64 = squares.zip(0..9).filter(|(_, bit)| size >> bit & 1 == 1).map(|(square, _)| square).product();
    if exponent < 0 { 1.0 / fives / 2f64.powi(size) } else { fives * 2f64.powi(size) }
}
