//! The order in which go-yaml writes keys: digits compare as numbers, and letters come after all else.

use crate::dialect::Dialect;

/// A merge sort of its own, because the order has cycles (`1a`, `10`, `2`), on which the standard ones may panic.
pub(crate) fn sort<K: AsRef<str>, V>(mut entries: Vec<(K, V)>, dialect: Dialect) -> Vec<(K, V)> {
    let less = |a: &(K, V), b: &(K, V)| comes_before(a.0.as_ref(), b.0.as_ref(), dialect);
    if entries.is_sorted_by(|a, b| !less(b, a)) {
        return entries;
    }
    let mut merged = Vec::with_capacity(entries.len());
    let mut right = sort(entries.split_off(entries.len() / 2), dialect).into_iter().peekable();
    for entry in sort(entries, dialect) {
        merged.extend(std::iter::from_fn(|| right.next_if(|other| less(other, &entry))));
        merged.push(entry);
    }
    merged.extend(right);
    merged
}

fn comes_before(a: &str, b: &str, dialect: Dialect) -> bool {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    let shared_digits = || a.bytes().take(at).rev().take_while(u8::is_ascii_digit);
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x < y,
        (false, false) => {
            let inside_number = (x == '0' || y == '0') && shared_digits().any(|digit| digit != b'0');
            let number = |key: &str| {
                let digits = key.bytes().skip(at).take_while(u8::is_ascii_digit);
                digits.fold((i64::from(inside_number), 0_usize), |(value, length), digit| {
                    (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
                })
            };
            (number(a), x) < (number(b), y)
        }
        (letter_first, _) if dialect == Dialect::V3 && shared_digits().next().is_some() => letter_first,
        (_, letter_second) => letter_second,
    }
}
