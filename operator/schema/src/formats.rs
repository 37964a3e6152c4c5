//! The `format`s that Helm checks, which it does before draft 2019-09 only.

use std::net::{Ipv4Addr, Ipv6Addr};

use becket_semver::Version;

/// An unknown format allows any text.
pub(crate) fn is_valid(format: &str, text: &str) -> bool {
    match format {
        "date-time" => is_date_time(text),
        "date" => is_date(text),
        "time" => is_time(text),
        "duration" => is_duration(text),
        "period" => text.split_once('/').is_some_and(|(start, end)| {
            (is_date_time(start) && (is_date_time(end) || is_duration(end)))
                || (is_duration(start) && is_date_time(end))
        }),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "hostname" => is_hostname(text),
        "email" => is_email(text),
        "uri" | "iri" => becket_sprig::url_scheme(text).is_some_and(|scheme| !scheme.is_empty()),
        "uri-reference" | "iri-reference" => becket_sprig::url_scheme(text).is_some() && !text.contains('\\'),
        "uuid" => {
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
        }
        "uri-template" => becket_sprig::url_scheme(text).is_some() && has_paired_braces(text),
        "json-pointer" => is_pointer(text),
        "relative-json-pointer" => {
            let (levels, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            (levels == "0" || !(levels.is_empty() || levels.starts_with('0'))) && (rest == "#" || is_pointer(rest))
        }
        "semver" => Version::parse_strict(text).is_ok(),
        _ => true,
    }
}

fn is_pointer(text: &str) -> bool {
    (text.is_empty() || text.starts_with('/')) && text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']))
}

/// Helm looks at each segment of the path alone.
fn has_paired_braces(uri: &str) -> bool {
    uri.split(['?', '#']).take(1).flat_map(|path| path.split('/')).all(|segment| {
        let braces: String = segment.matches(['{', '}']).collect();
        braces.trim_start_matches("{}").is_empty()
    })
}

/// Numbers of exactly these widths, between separators.
fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[u32; N]> {
    let well_formed = text.split(separator).map(str::len).eq(widths) && !text.contains('+');
    let parsed: Option<Vec<u32>> = text.split(separator).map(|part| part.parse().ok()).collect();
    parsed.filter(|_| well_formed)?.try_into().ok()
}

/// RFC 3339.
/// Whether the text is a timestamp in the form of RFC 3339.
pub fn is_date_time(text: &str) -> bool {
    text.split_once(['T', 't']).is_some_and(|(date, time)| is_date(date) && is_time(time))
}

fn is_date(text: &str) -> bool {
    numbers(text, '-', [4, 2, 2]).is_some_and(|[year, month, day]| becket_yaml::is_calendar_day(year, month, day))
}

fn is_time(text: &str) -> bool {
    let Some(at) = text.find(['Z', 'z', '+', '-']) else { return false };
    let (time, zone) = text.split_at(at);
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let offset = zone.strip_prefix(['+', '-']).and_then(|offset| numbers(offset, ':', [2, 2]));
    matches!(numbers(time, ':', [2, 2, 2]), Some([..24, ..60, ..60] | [..24, 59, 60]))
        && !fraction.is_empty()
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && (zone.eq_ignore_ascii_case("z") || matches!(offset, Some([..24, ..60])))
}

/// ISO 8601, such as `P1DT12H`.
fn is_duration(text: &str) -> bool {
    let has_units = |part: &str, units: &str| {
        let mut units = units.chars();
        part.split_inclusive(|c: char| !c.is_ascii_digit())
            .all(|amount| amount.len() > 1 && units.any(|unit| amount.ends_with(unit)))
    };
    text.strip_prefix('P').filter(|rest| !rest.is_empty()).is_some_and(|rest| match rest.split_once('T') {
        Some((date, time)) => has_units(date, "YMD") && !time.is_empty() && has_units(time, "HMS"),
        None => has_units(rest, "YMD") || has_units(rest, "W"),
    })
}

fn is_hostname(text: &str) -> bool {
    let text = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_email(text: &str) -> bool {
    let Some((local, domain)) = text.rsplit_once('@').filter(|(local, _)| local.len() <= 64 && text.len() <= 254)
    else {
        return false;
    };
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-/=?^_`{|}~".contains(&byte))
    };
    let local_is_valid = match local.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(quoted) => !quoted.contains(['\\', '"']),
        None => local.is_empty() || local.split('.').all(is_word),
    };
    local_is_valid
        && match domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(address) => address.strip_prefix("IPv6:").map_or(is_valid("ipv4", address), |v6| is_valid("ipv6", v6)),
            None => is_hostname(domain),
        }
}
