//! Dates and durations, with the layouts and methods of Go's `time` package.

mod calendar;
mod duration;
mod layout;
mod moment;
mod parse;
mod zone;

use becket_gotemplate::Param::{self, Any, Str};
use becket_gotemplate::{Args, Engine, Error, Function, Result, Value, strconv};
pub(crate) use duration::DURATION;
use duration::{Duration, SECOND};
use moment::TIME;
pub use moment::Time;
use zone::Zone;

use crate::cost::charge;

const HTML_DATE: &[u8] = b"2006-01-02";
const MODIFY: &[Param] = &[Str, Param::Object(TIME)];

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |e, _| Ok(Value::object(Time::now_in(e)))),
    Function::new("date", &[Str, Any], |e, a| format(e, a.str(0), a.get(1), b"Local")),
    Function::new("dateInZone", &[Str, Any, Str], |e, a| format(e, a.str(0), a.get(1), a.str(2))),
    Function::new("date_in_zone", &[Str, Any, Str], |e, a| format(e, a.str(0), a.get(1), a.str(2))),
    Function::new("htmlDate", &[Any], |e, a| format(e, HTML_DATE, a.get(0), b"Local")),
    Function::new("htmlDateInZone", &[Any, Str], |e, a| format(e, HTML_DATE, a.get(0), a.str(1))),
    Function::new("dateModify", MODIFY, |e, a| Ok(modify(e, a)?.unwrap_or_else(|| a.get(1).clone()))),
    Function::new("date_modify", MODIFY, |e, a| Ok(modify(e, a)?.unwrap_or_else(|| a.get(1).clone()))),
    Function::new("mustDateModify", MODIFY, must_modify),
    Function::new("must_date_modify", MODIFY, must_modify),
    Function::new("toDate", &[Str, Str], |e, a| Ok(Value::object(read(e, a)?.unwrap_or(Time::ZERO)))),
    Function::new("mustToDate", &[Str, Str], must_read),
    Function::new("unixEpoch", &[Param::Object(TIME)], |_, a| Ok(Time::of(a.get(0))?.seconds().to_string().into())),
    Function::new("ago", &[Any], |e, a| Ok(since(e, &time_or_now(e, a.get(0))).round(SECOND).to_string().into())),
    Function::new("duration", &[Any], from_seconds),
    Function::new("durationRound", &[Any], roughly),
];

/// Integers are Unix seconds. Anything else, even a number from a values file, stands for the present.
fn time_or_now(engine: &Engine, value: &Value) -> Time {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Time::new(*seconds, 0, Zone::Local),
        other => other.as_object().cloned().unwrap_or_else(|| Time::now_in(engine)),
    }
}

fn since(engine: &Engine, time: &Time) -> Duration {
    Time::now_in(engine).since(time)
}

fn format(engine: &Engine, layout: &[u8], time: &Value, zone: &[u8]) -> Result<Value> {
    time_or_now(engine, time).in_zone(Zone::named(zone, engine.budget())?).format(engine, layout)
}

fn modify(engine: &Engine, args: Args<'_>) -> Result<Option<Value>> {
    charge(engine, args)?;
    let time = Time::of(args.get(1))?;
    Ok(Duration::parse(args.str(0)).map(|by| Value::object(time.plus(by.0))))
}

fn must_modify(engine: &Engine, args: Args<'_>) -> Result<Value> {
    modify(engine, args)?.ok_or_else(|| Error::new("expected a duration such as -1h30m"))
}

fn read(engine: &Engine, args: Args<'_>) -> Result<Option<Time>> {
    engine.budget().step(args.str(0).len() * 4 + args.str(1).len())?;
    Ok(Time::read(args.str(0), args.str(1)))
}

fn must_read(engine: &Engine, args: Args<'_>) -> Result<Value> {
    read(engine, args)?.map(Value::object).ok_or_else(|| Error::new("the text is no date in the given layout"))
}

/// Only text and `int64` count; a literal number is zero.
fn from_seconds(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge(engine, args)?;
    let seconds = match args.get(0) {
        Value::Int64(seconds) => *seconds,
        Value::Str(text) => match strconv::parse_int(text, 10) {
            Ok(seconds) | Err(strconv::IntError::Range(seconds)) => seconds,
            Err(strconv::IntError::Syntax) => 0,
        },
        _ => 0,
    };
    Ok(Duration(seconds.wrapping_mul(SECOND)).to_string().into())
}

/// In the largest unit that the duration exceeds, so an hour is `60m`.
fn roughly(engine: &Engine, args: Args<'_>) -> Result<Value> {
    const DAY: u64 = 86_400;
    charge(engine, args)?;
    let duration = match args.get(0) {
        Value::Int64(nanoseconds) => Some(Duration(*nanoseconds)),
        Value::Str(text) => Duration::parse(text),
        other => other.as_object().map(|time| since(engine, time)),
    };
    let size = duration.map_or(0, |duration| duration.0.unsigned_abs());
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let unit = units.map(|(seconds, name)| (seconds * SECOND as u64, name)).into_iter().find(|&(unit, _)| size > unit);
    Ok(unit.map_or("0s".into(), |(unit, name)| format!("{}{name}", size / unit).into()))
}
