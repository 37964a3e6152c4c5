//! Go's layouts, which show by example how to write `Mon Jan 2 15:04:05 MST 2006`.

use super::calendar::{Civil, MONTHS, WEEKDAYS};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Year,
    ShortYear,
    Month,
    Day,
    DayOfYear,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Padding {
    None,
    Zeros(usize),
    Spaces(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Literal(u8),
    Number(Field, Padding),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    /// The words for before and after noon.
    Meridiem([&'static str; 2]),
    Abbreviation,
    /// Hours, and perhaps minutes and seconds; with `z`, a `Z` for UTC.
    Offset {
        parts: usize,
        colons: bool,
        z: bool,
    },
    Fraction {
        separator: u8,
        digits: usize,
        trimmed: bool,
    },
}

/// Each spelling comes before its own prefixes.
const SPELLINGS: [(&str, Item); 23] = [
    ("January", Item::MonthName { short: false }),
    ("Jan", Item::MonthName { short: true }),
    ("Monday", Item::WeekdayName { short: false }),
    ("Mon", Item::WeekdayName { short: true }),
    ("MST", Item::Abbreviation),
    ("PM", Item::Meridiem(["AM", "PM"])),
    ("pm", Item::Meridiem(["am", "pm"])),
    ("2006", Item::Number(Field::Year, Padding::Zeros(4))),
    ("002", Item::Number(Field::DayOfYear, Padding::Zeros(3))),
    ("__2", Item::Number(Field::DayOfYear, Padding::Spaces(3))),
    ("_2", Item::Number(Field::Day, Padding::Spaces(2))),
    ("01", Item::Number(Field::Month, Padding::Zeros(2))),
    ("02", Item::Number(Field::Day, Padding::Zeros(2))),
    ("03", Item::Number(Field::Hour12, Padding::Zeros(2))),
    ("04", Item::Number(Field::Minute, Padding::Zeros(2))),
    ("05", Item::Number(Field::Second, Padding::Zeros(2))),
    ("06", Item::Number(Field::ShortYear, Padding::Zeros(2))),
    ("15", Item::Number(Field::Hour, Padding::Zeros(2))),
    ("1", Item::Number(Field::Month, Padding::None)),
    ("2", Item::Number(Field::Day, Padding::None)),
    ("3", Item::Number(Field::Hour12, Padding::None)),
    ("4", Item::Number(Field::Minute, Padding::None)),
    ("5", Item::Number(Field::Second, Padding::None)),
];
/// What follows the `-` or `Z`, the number of its parts, and whether it has colons.
const OFFSETS: [(&str, usize, bool); 5] =
    [("070000", 3, false), ("07:00:00", 3, true), ("0700", 2, false), ("07:00", 2, true), ("07", 1, false)];

/// The first item of a layout and its length, unless it is literal.
fn special(layout: &[u8]) -> Option<(Item, usize)> {
    match layout {
        [sign @ (b'-' | b'Z'), rest @ ..] => {
            let &(text, parts, colons) = OFFSETS.iter().find(|(text, ..)| rest.starts_with(text.as_bytes()))?;
            Some((Item::Offset { parts, colons, z: *sign == b'Z' }, 1 + text.len()))
        }
        [separator @ (b'.' | b','), digit @ (b'0' | b'9'), ..] => {
            let digits = layout[1..].iter().take_while(|&byte| byte == digit).count();
            let item = Item::Fraction { separator: *separator, digits, trimmed: *digit == b'9' };
            (!layout.get(1 + digits).is_some_and(u8::is_ascii_digit)).then_some((item, 1 + digits))
        }
        _ if layout.starts_with(b"_2006") => None,
        _ => {
            let &(text, item) = SPELLINGS.iter().find(|(text, _)| layout.starts_with(text.as_bytes()))?;
            let is_other_word = matches!(text, "Jan" | "Mon") && layout.get(3).is_some_and(u8::is_ascii_lowercase);
            (!is_other_word).then_some((item, text.len()))
        }
    }
}

pub(super) fn items(mut layout: &[u8]) -> impl Iterator<Item = Item> + Clone {
    std::iter::from_fn(move || {
        let (item, length) = special(layout).or(layout.first().map(|&byte| (Item::Literal(byte), 1)))?;
        layout = &layout[length..];
        Some(item)
    })
}

pub(super) fn shorten(name: &'static str, short: bool) -> &'static str {
    if short { &name[..3] } else { name }
}

/// The sign does not count towards the width.
fn number(value: i64, padding: Padding) -> String {
    match padding {
        Padding::None => value.to_string(),
        Padding::Zeros(width) => format!("{value:0width$}", width = width + usize::from(value < 0)),
        Padding::Spaces(width) => format!("{value:width$}"),
    }
}

fn offset_text(offset: i64, parts: usize, colons: bool) -> String {
    // Go takes the sign from the whole minutes.
    let (sign, size) = if offset / 60 < 0 { ('-', -offset) } else { ('+', offset) };
    let numbers = [size / 3600, size / 60 % 60, size % 60].map(|part| number(part, Padding::Zeros(2)));
    format!("{sign}{}", numbers[..parts].join(if colons { ":" } else { "" }))
}

/// Writes a time, given as on the wall clock of a zone with this abbreviation and offset.
pub(super) fn format(civil: Civil, nanosecond: i64, (abbreviation, offset): (String, i64), layout: &[u8]) -> Vec<u8> {
    let field = |field| match field {
        Field::Year => civil.year,
        Field::ShortYear => (civil.year % 100).abs(),
        Field::Month => civil.month,
        Field::Day => civil.day,
        Field::DayOfYear => civil.day_of_year,
        Field::Hour => civil.hour,
        Field::Hour12 => (civil.hour + 11) % 12 + 1,
        Field::Minute => civil.minute,
        Field::Second => civil.second,
    };
    let mut out = Vec::new();
    for item in items(layout) {
        let text = match item {
            Item::Literal(byte) => {
                out.push(byte);
                continue;
            }
            Item::Number(which, padding) => number(field(which), padding),
            Item::MonthName { short } => shorten(MONTHS[civil.month as usize - 1], short).into(),
            Item::WeekdayName { short } => shorten(WEEKDAYS[civil.weekday as usize], short).into(),
            Item::Meridiem(words) => words[usize::from(civil.hour >= 12)].into(),
            Item::Abbreviation if abbreviation.is_empty() => offset_text(offset, 2, false),
            Item::Abbreviation => abbreviation.clone(),
            Item::Offset { z: true, .. } if offset == 0 => "Z".into(),
            Item::Offset { parts, colons, .. } => offset_text(offset, parts, colons),
            Item::Fraction { separator, digits, trimmed } => {
                let full = format!("{}{nanosecond:09}", char::from(separator));
                let text = &full[..=digits.min(9)];
                if trimmed { text.trim_end_matches('0').trim_end_matches(['.', ',']) } else { text }.into()
            }
        };
        out.extend_from_slice(text.as_bytes());
    }
    out
}
