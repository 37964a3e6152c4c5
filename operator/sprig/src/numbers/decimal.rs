//! `addf` and its kin, which compute in decimal so that 0.1 and 0.2 make 0.3.

use becket_gotemplate::{Engine, Error, Result, Value};
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, Zero};

/// A quotient is rounded to this many places, half away from zero.
const PLACES: i64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

pub(super) fn fold(engine: &Engine, first: &Value, others: &[Value], operation: Operation) -> Result<Value> {
    let mut result = shortest(engine, first)?;
    for other in others {
        let other = shortest(engine, other)?;
        result = match operation {
            Operation::Add => result + other,
            Operation::Subtract => result - other,
            Operation::Multiply => result * other,
            Operation::Divide => divide(result, other)?,
        };
        engine.budget().step(result.as_bigint_and_scale().0.bits() as usize / 8)?;
    }
    let (digits, scale) = result.into_bigint_and_scale();
    Ok(format!("{digits}e{}", -scale).parse().unwrap_or(f64::NAN).into())
}

/// The shortest decimal that reads back as the same float.
fn shortest(engine: &Engine, value: &Value) -> Result<BigDecimal> {
    engine.budget().step(32 + value.as_str().map_or(0, |text| text.len() / 4))?;
    format!("{:e}", crate::convert::to_float(value))
        .parse()
        .map_err(|_| Error::new("NaN and infinity have no decimal form"))
}

fn divide(dividend: BigDecimal, divisor: BigDecimal) -> Result<BigDecimal> {
    if divisor.is_zero() {
        return Err(Error::new("division by zero"));
    }
    let scale = (dividend.fractional_digit_count() - PLACES).max(divisor.fractional_digit_count());
    let (dividend, _) = dividend.with_scale(scale + PLACES).into_bigint_and_scale();
    let (divisor, _) = divisor.with_scale(scale).into_bigint_and_scale();
    let size: BigInt = (dividend.abs() * 2 + divisor.abs()) / (divisor.abs() * 2);
    Ok(BigDecimal::new(size * dividend.signum() * divisor.signum(), PLACES))
}
