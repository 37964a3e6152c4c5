//! `time.Duration`: nanoseconds that read and print as `1h30m`.

use std::fmt;

use becket_gotemplate::{Args, Function, Object, Param, Value};

use crate::scan::{take_prefix, take_while};

pub(crate) const DURATION: &str = "time.Duration";
pub(super) const SPAN: &[Param] = &[Param::NamedInt(DURATION)];
pub(super) const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// The first spelling of each is the one that prints.
const UNITS: [(&str, i64); 8] = [
    ("h", HOUR),
    ("m", MINUTE),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("us", 1_000),
    ("ns", 1),
];

static METHODS: &[Function] = &[
    Function::new("String", &[], |_, a| Ok(this(a).to_string().into())),
    Function::new("Hours", &[], |_, a| Ok(this(a).counted_in(HOUR))),
    Function::new("Minutes", &[], |_, a| Ok(this(a).counted_in(MINUTE))),
    Function::new("Seconds", &[], |_, a| Ok(this(a).counted_in(SECOND))),
    Function::new("Milliseconds", &[], |_, a| Ok(Value::Int64(this(a).0 / 1_000_000))),
    Function::new("Microseconds", &[], |_, a| Ok(Value::Int64(this(a).0 / 1_000))),
    Function::new("Nanoseconds", &[], |_, a| Ok(Value::Int64(this(a).0))),
    Function::new("Abs", &[], |_, a| Ok(Value::object(Duration(this(a).0.saturating_abs())))),
    Function::new("Round", SPAN, |_, a| Ok(Value::object(this(a).round(a.int(0))))),
    Function::new("Truncate", SPAN, |_, a| Ok(Value::object(Duration(this(a).0 - this(a).0 % a.int(0).max(1))))),
];

#[derive(Clone, Copy)]
pub(super) struct Duration(pub(super) i64);

fn this(args: Args<'_>) -> Duration {
    args.receiver().as_object().copied().unwrap_or(Duration(0))
}

impl Duration {
    pub(super) fn saturating(nanoseconds: i128) -> Duration {
        Duration(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    pub(super) fn parse(mut text: &[u8]) -> Option<Duration> {
        let is_negative = !take_prefix(&mut text, "+") && take_prefix(&mut text, "-");
        if text == b"0" {
            return Some(Duration(0));
        }
        let mut total = take_term(&mut text)?;
        while !text.is_empty() {
            total = total.checked_add(take_term(&mut text)?)?;
        }
        i64::try_from(if is_negative { -total } else { total }).ok().map(Duration)
    }

    /// To the nearest multiple, and half away from zero.
    pub(super) fn round(self, unit: i64) -> Duration {
        let (size, unit) = (i128::from(self.0).abs(), i128::from(unit.max(1)));
        Duration::saturating((size + unit / 2) / unit * unit * i128::from(self.0.signum()))
    }

    fn counted_in(self, unit: i64) -> Value {
        ((self.0 / unit) as f64 + (self.0 % unit) as f64 / unit as f64).into()
    }
}

/// A number and its unit, in nanoseconds.
fn take_term(text: &mut &[u8]) -> Option<i128> {
    let append = |number: i64, digit: &u8| number.checked_mul(10)?.checked_add((digit - b'0').into());
    let whole = take_while(text, u8::is_ascii_digit);
    let fraction = if take_prefix(text, ".") { take_while(text, u8::is_ascii_digit) } else { b"" };
    let name = take_while(text, |&byte| !byte.is_ascii_digit() && byte != b'.');
    let &(_, unit) = UNITS.iter().find(|(known, _)| known.as_bytes() == name && whole.len() + fraction.len() > 0)?;
    // Digits that no longer fit are dropped.
    let (mut numerator, mut denominator) = (0, 1.0);
    for digit in fraction {
        let Some(longer) = append(numerator, digit) else { break };
        (numerator, denominator) = (longer, denominator * 10.0);
    }
    let whole: u64 = if whole.is_empty() { 0 } else { str::from_utf8(whole).ok()?.parse().ok()? };
    Some(i128::from(whole) * i128::from(unit) + (numerator as f64 * (unit as f64 / denominator)) as i128)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        if size >= HOUR as u64 {
            write!(f, "{}h", size / HOUR as u64)?;
        }
        if size >= MINUTE as u64 {
            write!(f, "{}m", size / MINUTE as u64 % 60)?;
        }
        let &(name, unit) = UNITS[2..].iter().find(|&&(_, unit)| size >= unit as u64).unwrap_or(&UNITS[2]);
        let (rest, places) = (size % MINUTE as u64, unit.ilog10() as usize);
        let number = format!("{}.{:0places$}", rest / unit as u64, rest % unit as u64);
        write!(f, "{}{name}", number.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        DURATION
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn display(&self) -> Option<Vec<u8>> {
        Some(self.to_string().into())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::Int64(self.0))
    }
}
