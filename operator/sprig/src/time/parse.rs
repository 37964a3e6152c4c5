//! Reads a time in a layout, in the local zone unless the text names another.

use super::calendar::{Civil, MONTHS, WEEKDAYS, start_of_day};
use super::layout::{Field, Item, Padding, items, shorten};
use super::zone::Zone;
use crate::scan::{take_prefix, take_while};

pub(super) struct Parsed {
    /// Since 1970.
    pub(super) seconds: i64,
    pub(super) nanosecond: i64,
    pub(super) zone: Zone,
}

/// What has been read so far, and the rest of the text.
#[derive(Default)]
struct Reading<'a> {
    rest: &'a [u8],
    year: i64,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    hour: i64,
    minute: i64,
    second: i64,
    nanosecond: i64,
    /// Whether "AM" and whether "PM" was read.
    meridiem: [bool; 2],
    is_utc: bool,
    offset: Option<i64>,
    abbreviation: &'a str,
}

pub(super) fn parse(layout: &[u8], text: &[u8]) -> Option<Parsed> {
    let mut reading = Reading { rest: text, ..Reading::default() };
    let (mut items, mut previous) = (items(layout), None);
    while let Some(item) = items.next() {
        if item != Item::Literal(b' ') || previous != Some(item) {
            reading.item(item)?;
        }
        // Seconds may have a fraction even if the layout has none.
        if matches!(item, Item::Number(Field::Second, _))
            && !matches!(items.clone().find(|next| !matches!(next, Item::Literal(_))), Some(Item::Fraction { .. }))
        {
            reading.optional_fraction()?;
        }
        previous = Some(item);
    }
    if reading.rest.is_empty() { reading.finish() } else { None }
}

fn integer(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The length of a sign and a number of hours; 0 if the text starts with none.
fn signed_hours(text: &[u8]) -> usize {
    let [b'+' | b'-', rest @ ..] = text else { return 0 };
    let digits = take_while(&mut &*rest, u8::is_ascii_digit);
    if integer(digits).is_some_and(|hours| hours < 24) { 1 + digits.len() } else { 0 }
}

/// The length of what looks like a zone's abbreviation; 0 if nothing does.
fn abbreviation_length(text: &[u8]) -> usize {
    match take_while(&mut &*text, u8::is_ascii_uppercase) {
        _ if text.starts_with(b"ChST") || text.starts_with(b"MeST") => 4,
        [b'G', b'M', b'T', ..] => 3 + signed_hours(&text[3..]),
        [] if text.len() >= 3 => signed_hours(text),
        capitals @ ([_, _, _] | [_, _, _, b'T'] | [_, _, _, _, b'T'] | b"WITA") => capitals.len(),
        _ => 0,
    }
}

impl Reading<'_> {
    fn item(&mut self, item: Item) -> Option<()> {
        match item {
            // Spaces match any number of spaces, and the end.
            Item::Literal(b' ') => {
                let spaces = take_while(&mut self.rest, |&byte| byte == b' ');
                (!spaces.is_empty() || self.rest.is_empty()).then_some(())?;
            }
            Item::Literal(byte) => take_prefix(&mut self.rest, [byte]).then_some(())?,
            Item::Number(field, padding) => self.field(field, padding)?,
            Item::MonthName { short } => self.month = Some(1 + self.name(&MONTHS, short)? as i64),
            Item::WeekdayName { short } => self.name(&WEEKDAYS, short).map(drop)?,
            Item::Meridiem(words) => {
                self.meridiem[words.iter().position(|word| take_prefix(&mut self.rest, word))?] = true
            }
            Item::Abbreviation if take_prefix(&mut self.rest, "UTC") => self.is_utc = true,
            Item::Abbreviation => {
                let text = self.rest.split_off(..abbreviation_length(self.rest))?;
                self.abbreviation = str::from_utf8(text).ok().filter(|text| !text.is_empty())?;
            }
            Item::Offset { z: true, .. } if take_prefix(&mut self.rest, "Z") => self.is_utc = true,
            Item::Offset { parts, colons, .. } => self.offset = Some(self.signed_offset(parts, colons)?),
            Item::Fraction { trimmed: true, .. } => self.optional_fraction()?,
            Item::Fraction { digits, .. } => self.fraction(digits)?,
        }
        Some(())
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i64> {
        let count = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        integer(self.rest.split_off(..count)?).filter(|_| count >= least)
    }

    fn field(&mut self, field: Field, padding: Padding) -> Option<()> {
        if field == Field::ShortYear {
            let year = integer(self.rest.split_off(..2)?)?;
            self.year = year + if year < 69 { 2000 } else { 1900 };
            return Some(());
        }
        let number = match padding {
            Padding::Zeros(width) if field != Field::Hour => self.digits(width, width)?,
            Padding::Spaces(width) => {
                (1..width).for_each(|_| _ = take_prefix(&mut self.rest, " "));
                self.digits(1, width)?
            }
            _ => self.digits(1, 2)?,
        };
        let within = |first, last| Some(number).filter(|number| (first..=last).contains(number));
        match field {
            Field::Year | Field::ShortYear => self.year = number,
            Field::Month => self.month = Some(within(1, 12)?),
            Field::Day => self.day = Some(number),
            Field::DayOfYear => self.day_of_year = Some(number),
            Field::Hour => self.hour = within(0, 23)?,
            Field::Hour12 => self.hour = within(0, 12)?,
            Field::Minute => self.minute = within(0, 59)?,
            Field::Second => self.second = within(0, 59)?,
        }
        Some(())
    }

    fn name(&mut self, names: &[&'static str], short: bool) -> Option<usize> {
        let fits =
            |name: &str| self.rest.get(..name.len()).is_some_and(|text| text.eq_ignore_ascii_case(name.as_ref()));
        let index = names.iter().position(|name| fits(shorten(name, short)))?;
        self.rest = &self.rest[shorten(names[index], short).len()..];
        Some(index)
    }

    fn signed_offset(&mut self, parts: usize, colons: bool) -> Option<i64> {
        let sign = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| take_prefix(&mut self.rest, sign))?.1;
        let mut seconds = 0;
        for (index, (unit, most)) in [(3600, 24), (60, 60), (1, 60)].into_iter().take(parts).enumerate() {
            (!colons || index == 0 || take_prefix(&mut self.rest, ":")).then_some(())?;
            seconds += unit * self.digits(2, 2).filter(|&number| number <= most)?;
        }
        Some(sign * seconds)
    }

    fn optional_fraction(&mut self) -> Option<()> {
        let [b'.' | b',', b'0'..=b'9', more @ ..] = self.rest else { return Some(()) };
        self.fraction(1 + take_while(&mut &*more, u8::is_ascii_digit).len())
    }

    fn fraction(&mut self, digits: usize) -> Option<()> {
        let [b'.' | b',', digits @ ..] = self.rest.split_off(..=digits)? else { return None };
        let kept = digits.len().min(9);
        self.nanosecond = integer(&digits[..kept]).filter(|&number| number >= 0)? * 10i64.pow(9 - kept as u32);
        Some(())
    }

    /// The start of the day, if it exists and all that was read of it agrees.
    fn date(&self) -> Option<i128> {
        let start = match self.day_of_year {
            Some(day) => start_of_day(self.year.into(), 1, day.into()),
            None => start_of_day(self.year.into(), self.month.unwrap_or(1).into(), self.day.unwrap_or(1).into()),
        };
        let civil = Civil::at(start);
        let read = [(Some(self.year), civil.year), (self.month, civil.month), (self.day, civil.day)];
        read.into_iter().all(|(read, found)| read.is_none_or(|read| read == found)).then_some(start)
    }

    fn finish(self) -> Option<Parsed> {
        let hour = match (self.meridiem, self.hour) {
            ([_, true], ..12) => self.hour + 12,
            ([true, _], 12) => 0,
            _ => self.hour,
        };
        let wall = self.date()? + i128::from(hour * 3600 + self.minute * 60 + self.second);
        let at = |seconds: i128, zone| Some(Parsed { seconds: seconds as i64, nanosecond: self.nanosecond, zone });
        let name = self.abbreviation;
        if self.is_utc {
            at(wall, Zone::Utc)
        } else if let Some(offset) = self.offset {
            let seconds = wall - i128::from(offset);
            let (local_name, local_offset) = Zone::Local.at(seconds);
            let is_local = local_offset == offset && (name.is_empty() || name == local_name);
            at(seconds, if is_local { Zone::Local } else { Zone::Fixed(name.into(), offset) })
        } else if name.is_empty() {
            at(Zone::Local.resolve(wall), Zone::Local)
        } else if let Some(offset) = Zone::Local.offset_called(name, wall) {
            at(wall - i128::from(offset), Zone::Local)
        } else {
            // Go reads the clock as UTC here, and only shows it in the zone.
            let hours = name.strip_prefix("GMT").and_then(|hours| integer(hours.as_bytes()));
            at(wall, Zone::Fixed(name.into(), hours.unwrap_or(0) * 3600))
        }
    }
}
