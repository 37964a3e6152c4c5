//! `time.Time` as a template value.

use std::sync::LazyLock;
use std::time::Instant;

use becket_gotemplate::Param::{self, Int, Str};
use becket_gotemplate::{Args, Encoded, Engine, Error, Function, Object, Result, Value};

use super::calendar::{Civil, MONTHS, WEEKDAYS, start_of_day};
use super::duration::{Duration, SECOND, SPAN};
use super::zone::{LOCATION, PRINTABLE, Zone};
use super::{layout, parse};
use crate::Fixed;
use crate::encoding;

pub(super) const TIME: &str = "time.Time";
const OTHER: &[Param] = &[Param::Object(TIME)];
const NANOSECONDS: i128 = SECOND as i128;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

static METHODS: &[Function] = &[
    Function::new("String", &[], |_, a| Ok(this(a)?.text().into())),
    Function::new("GoString", &[], |_, a| Ok(this(a)?.go_syntax().unwrap_or_default().into())),
    Function::new("MarshalText", &[], encoding::marshal_text),
    Function::new("MarshalJSON", &[], encoding::marshal_json),
    Function::new("Format", &[Str], |e, a| this(a)?.format(e, a.str(0))),
    Function::new("Unix", &[], |_, a| Ok(Value::Int64(this(a)?.seconds()))),
    Function::new("UnixMilli", &[], |_, a| Ok(Value::Int64(this(a)?.unix.div_euclid(1_000_000) as i64))),
    Function::new("UnixMicro", &[], |_, a| Ok(Value::Int64(this(a)?.unix.div_euclid(1_000) as i64))),
    Function::new("UnixNano", &[], |_, a| Ok(Value::Int64(this(a)?.unix as i64))),
    Function::new("Year", &[], |_, a| Ok(Value::Int(this(a)?.civil().year))),
    Function::new("YearDay", &[], |_, a| Ok(Value::Int(this(a)?.civil().day_of_year))),
    Function::new("Month", &[], |_, a| Ok(Value::object(Name::Month(this(a)?.civil().month)))),
    Function::new("Weekday", &[], |_, a| Ok(Value::object(Name::Weekday(this(a)?.civil().weekday)))),
    Function::new("Day", &[], |_, a| Ok(Value::Int(this(a)?.civil().day))),
    Function::new("Hour", &[], |_, a| Ok(Value::Int(this(a)?.civil().hour))),
    Function::new("Minute", &[], |_, a| Ok(Value::Int(this(a)?.civil().minute))),
    Function::new("Second", &[], |_, a| Ok(Value::Int(this(a)?.civil().second))),
    Function::new("Nanosecond", &[], |_, a| Ok(Value::Int(this(a)?.nanosecond()))),
    Function::new("IsZero", &[], |_, a| Ok((this(a)?.unix == Time::ZERO.unix).into())),
    Function::new("IsDST", &[], |_, a| Ok(this(a).map(|time| time.zone.is_summer(time.seconds().into()))?.into())),
    Function::new("Location", &[], |_, a| Ok(Value::object(this(a)?.zone.clone()))),
    Function::new("UTC", &[], |_, a| Ok(Value::object(this(a)?.in_zone(Zone::Utc)))),
    Function::new("Local", &[], |_, a| Ok(Value::object(this(a)?.in_zone(Zone::Local)))),
    Function::new("In", &[Param::Object(LOCATION)], in_location),
    Function::new("Add", SPAN, |_, a| Ok(Value::object(this(a)?.plus(a.int(0))))),
    Function::new("AddDate", &[Int, Int, Int], add_date),
    Function::new("Truncate", SPAN, |_, a| Ok(Value::object(this(a)?.round_down(a.int(0), 0)))),
    Function::new("Round", SPAN, |_, a| Ok(Value::object(this(a)?.round_down(a.int(0), a.int(0).max(0) / 2)))),
    Function::new("Sub", OTHER, |_, a| Ok(Value::object(this(a)?.since(Time::of(a.get(0))?)))),
    Function::new("Compare", OTHER, |_, a| Ok(Value::Int(order(a)?))),
    Function::new("Before", OTHER, |_, a| Ok((order(a)? < 0).into())),
    Function::new("Equal", OTHER, |_, a| Ok((order(a)? == 0).into())),
    Function::new("After", OTHER, |_, a| Ok((order(a)? > 0).into())),
];

/// Go's `time.Time`.
#[derive(Clone)]
pub struct Time {
    /// Nanoseconds since 1970.
    unix: i128,
    zone: Zone,
    /// Go's monotonic clock, in nanoseconds, which `now` shows when it prints.
    monotonic: Option<i64>,
}

impl Time {
    /// The start of the year 1.
    pub(super) const ZERO: Time = Time { unix: -62_135_596_800 * NANOSECONDS, zone: Zone::Utc, monotonic: None };

    pub(super) fn new(seconds: i64, nanosecond: i64, zone: Zone) -> Time {
        Time { unix: i128::from(seconds) * NANOSECONDS + i128::from(nanosecond), zone, monotonic: None }
    }

    /// Reads text in a Go layout, in the local zone unless the text names another.
    pub fn parse(layout: &str, text: &str) -> Option<Time> {
        Time::read(layout.as_bytes(), text.as_bytes())
    }

    pub(super) fn read(layout: &[u8], text: &[u8]) -> Option<Time> {
        parse::parse(layout, text).map(|parsed| Time::new(parsed.seconds, parsed.nanosecond, parsed.zone))
    }

    fn write(&self, layout: &[u8]) -> Vec<u8> {
        layout::format(self.civil(), self.nanosecond(), self.zone_in_force(), layout)
    }

    /// The same time on the wall, in a zone with this name and the local zone's present offset.
    pub fn relabel(&self, name: &str) -> Time {
        let offset = Time::now().zone_in_force().1;
        Time::new(self.seconds() + self.zone_in_force().1 - offset, self.nanosecond(), Zone::Fixed(name.into(), offset))
    }

    /// Writes the time in a Go layout.
    pub fn in_layout(&self, layout: &str) -> Vec<u8> {
        self.write(layout.as_bytes())
    }

    /// The present, as this engine's templates see it.
    pub(crate) fn now_in(engine: &Engine) -> Time {
        let fixed = engine.host::<Fixed>().inspect(|fixed| fixed.note_use());
        fixed.map_or_else(Time::now, |_| Time::new(Fixed::UNIX_TIME, 0, Zone::Utc))
    }

    fn now() -> Time {
        let monotonic = Some(STARTED.elapsed().as_nanos() as i64);
        Time { unix: jiff::Timestamp::now().as_nanosecond(), zone: Zone::Local, monotonic }
    }

    pub(super) fn of(value: &Value) -> Result<&Time> {
        value.as_object().ok_or_else(|| Error::new("expected a time"))
    }

    pub(super) fn seconds(&self) -> i64 {
        self.unix.div_euclid(NANOSECONDS) as i64
    }

    pub(super) fn nanosecond(&self) -> i64 {
        self.unix.rem_euclid(NANOSECONDS) as i64
    }

    pub(super) fn zone_in_force(&self) -> (String, i64) {
        self.zone.at(self.seconds().into())
    }

    pub(super) fn civil(&self) -> Civil {
        Civil::at(i128::from(self.seconds()) + i128::from(self.zone_in_force().1))
    }

    pub(super) fn in_zone(&self, zone: Zone) -> Time {
        Time { unix: self.unix, zone, monotonic: None }
    }

    pub(crate) fn plus(&self, nanoseconds: i64) -> Time {
        let monotonic = self.monotonic.and_then(|clock| clock.checked_add(nanoseconds));
        Time { unix: self.unix + i128::from(nanoseconds), zone: self.zone.clone(), monotonic }
    }

    pub(super) fn since(&self, earlier: &Time) -> Duration {
        Duration::saturating(self.unix - earlier.unix)
    }

    /// Adds `bias`, then goes back to a multiple of `unit` from the year 1.
    fn round_down(&self, unit: i64, bias: i64) -> Time {
        let biased = self.unix + i128::from(bias);
        let unix = biased - (biased - Time::ZERO.unix).rem_euclid(unit.max(1).into());
        Time { unix, zone: self.zone.clone(), monotonic: None }
    }

    pub(super) fn format(&self, engine: &Engine, layout: &[u8]) -> Result<Value> {
        engine.budget().reserve(layout.len() * 8)?;
        engine.budget().step(8 + layout.len() * 2)?;
        Ok(self.write(layout).into())
    }

    /// The time in UTC as `YYYYMMDDhhmmssZ`.
    pub(crate) fn compact(&self) -> Vec<u8> {
        self.in_zone(Zone::Utc).write(b"20060102150405Z")
    }

    fn text(&self) -> Vec<u8> {
        let mut text = self.write(b"2006-01-02 15:04:05.999999999 -0700 MST");
        if let Some(clock) = self.monotonic {
            let sign = if clock < 0 { '-' } else { '+' };
            text.extend(format!(" m={sign}{}.{:09}", (clock / SECOND).abs(), (clock % SECOND).abs()).bytes());
        }
        text
    }
}

fn this(args: Args<'_>) -> Result<&Time> {
    Time::of(args.receiver())
}

fn order(args: Args<'_>) -> Result<i64> {
    Ok(this(args)?.unix.cmp(&Time::of(args.get(0))?.unix) as i64)
}

fn in_location(_: &Engine, args: Args<'_>) -> Result<Value> {
    Ok(Value::object(this(args)?.in_zone(args.get(0).as_object().cloned().unwrap_or(Zone::Utc))))
}

fn add_date(_: &Engine, args: Args<'_>) -> Result<Value> {
    let (time, civil) = this(args).map(|time| (time, time.civil()))?;
    let moved = |number: i64, index| i128::from(number.wrapping_add(args.int(index)));
    let day = start_of_day(moved(civil.year, 0), moved(civil.month, 1), moved(civil.day, 2));
    let seconds = time.zone.resolve(day + i128::from(civil.hour * 3600 + civil.minute * 60 + civil.second));
    Ok(Value::object(Time::new(seconds as i64, time.nanosecond(), time.zone.clone())))
}

impl Object for Time {
    fn type_name(&self) -> &'static str {
        TIME
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn display(&self) -> Option<Vec<u8>> {
        Some(self.text())
    }

    fn go_syntax(&self) -> Option<String> {
        let Civil { year, month, day, hour, minute, second, .. } = self.civil();
        let zone = match &self.zone {
            Zone::Utc => "UTC".into(),
            Zone::Local => "Local".into(),
            other => format!("Location({:?})", String::from_utf8_lossy(&other.display()?)),
        };
        let (month, nanosecond) = (MONTHS[month as usize - 1], self.nanosecond());
        Some(format!("time.Date({year}, time.{month}, {day}, {hour}, {minute}, {second}, {nanosecond}, time.{zone})"))
    }

    fn encoded(&self) -> Encoded {
        Encoded::Value(self.write(b"2006-01-02T15:04:05.999999999Z07:00").into())
    }
}

/// A number that prints as a name.
enum Name {
    Month(i64),
    Weekday(i64),
}

impl Object for Name {
    fn type_name(&self) -> &'static str {
        match self {
            Name::Month(_) => "time.Month",
            Name::Weekday(_) => "time.Weekday",
        }
    }

    fn methods(&self) -> &'static [Function] {
        PRINTABLE
    }

    fn display(&self) -> Option<Vec<u8>> {
        Some(match *self {
            Name::Month(month) => MONTHS[month as usize - 1].into(),
            Name::Weekday(day) => WEEKDAYS[day as usize].into(),
        })
    }

    fn underlying(&self) -> Option<Value> {
        let (Name::Month(number) | Name::Weekday(number)) = *self;
        Some(Value::Int(number))
    }
}
