//! The digits of integers and floats.

use super::spec::Spec;

/// No float has more digits than this, so a larger precision only adds zeros. Rust's own formatting caps precision.
const EXACT_DIGITS: usize = 1100;

pub(super) fn zero_fill(digits: String, len: usize) -> String {
    if digits.len() >= len { digits } else { "0".repeat(len - digits.len()) + &digits }
}

fn sign(negative: bool, spec: Spec) -> &'static str {
    match spec {
        _ if negative => "-",
        Spec { plus: true, .. } => "+",
        Spec { space: true, .. } => " ",
        _ => "",
    }
}

/// How many characters the `0` flag asks for after the sign.
fn zero_filled_width(sign: &str, spec: Spec) -> usize {
    spec.width.filter(|_| spec.zero && !spec.minus).unwrap_or(0).saturating_sub(sign.len())
}

pub(super) fn integer(number: i128, verb: char, spec: Spec) -> String {
    if number == 0 && spec.precision == Some(0) {
        return String::new();
    }
    let (sign, size) = (sign(number < 0, spec), number.unsigned_abs() as u64);
    let (digits, prefix) = match verb {
        'b' => (format!("{size:b}"), "0b"),
        'o' | 'O' => (format!("{size:o}"), "0"),
        'x' => (format!("{size:x}"), "0x"),
        'X' => (format!("{size:X}"), "0X"),
        _ => (size.to_string(), ""),
    };
    let digits = zero_fill(digits, spec.precision.unwrap_or_else(|| zero_filled_width(sign, spec)));
    let prefix = if spec.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
    [sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat()
}

pub(super) fn signed_float(number: f64, verb: char, spec: Spec) -> String {
    if number.is_nan() {
        return [sign(false, spec), "NaN"].concat();
    }
    if number.is_infinite() {
        return [sign(number < 0.0, Spec { plus: spec.plus || !spec.space, ..spec }), "Inf"].concat();
    }
    let (format, precision) = match verb {
        'v' => (b'g', spec.precision),
        'e' | 'E' => (verb as u8, spec.precision.or(Some(6))),
        'f' | 'F' => (b'f', spec.precision.or(Some(6))),
        _ => (verb as u8, spec.precision),
    };
    let mut digits = float(number.abs(), format, precision);
    if spec.sharp && verb != 'b' {
        digits = keep_point_and_zeros(&digits, format, precision);
    }
    let sign = sign(number.is_sign_negative(), spec);
    [sign, &zero_fill(digits, zero_filled_width(sign, spec))].concat()
}

/// The effect of the `#` flag.
fn keep_point_and_zeros(text: &str, format: u8, precision: Option<usize>) -> String {
    let marks = if format.eq_ignore_ascii_case(&b'x') { ['p', 'P'] } else { ['e', 'E'] };
    let (mantissa, exponent) = text.split_at(text.find(marks).unwrap_or(text.len()));
    let wanted = if matches!(format, b'g' | b'G' | b'x') { precision.unwrap_or(6) } else { 0 };
    let significant = mantissa.trim_start_matches(['0', '.']).replace('.', "").len() + usize::from(mantissa == "0");
    let point = if mantissa.contains('.') { "" } else { "." };
    [mantissa, point, &"0".repeat(wanted.saturating_sub(significant)), exponent].concat()
}

/// `strconv.FormatFloat`. With no precision it writes the fewest digits that read back as the same number.
pub fn float(number: f64, format: u8, precision: Option<usize>) -> String {
    if !number.is_finite() {
        return signed_float(number, 'v', Spec::default());
    }
    let size = number.abs();
    let mut text = match (format.to_ascii_lowercase(), precision) {
        (b'g', None) if size < 1e6 && size.fract() == 0.0 => (size as u32).to_string(),
        (b'f', None) => Decimal::shortest(size).plain(),
        (b'f', Some(places)) => {
            format!("{size:.*}", places.min(EXACT_DIGITS)) + &"0".repeat(places.saturating_sub(EXACT_DIGITS))
        }
        (b'e', None) => Decimal::shortest(size).scientific(),
        (b'e', Some(places)) => Decimal::rounded(size, places + 1).scientific(),
        (b'b', _) => {
            let (mantissa, exponent) = binary_parts(size);
            format!("{mantissa}p{exponent:+}")
        }
        (b'x', _) => hexadecimal(size, precision),
        (_, None) => Decimal::shortest(size).general(6),
        (_, Some(digits)) => Decimal::rounded(size, digits.max(1)).general(digits.max(1)),
    };
    if format.is_ascii_uppercase() {
        text.make_ascii_uppercase();
    }
    if number.is_sign_negative() {
        text.insert(0, '-');
    }
    text
}

/// `d.ddd` times a power of ten.
struct Decimal {
    digits: String,
    exponent: isize,
}

impl Decimal {
    fn parse(scientific: &str) -> Self {
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
        Decimal { digits: mantissa.replace('.', ""), exponent: exponent.parse().unwrap_or(0) }
    }

    fn shortest(size: f64) -> Self {
        let shortest = Self::parse(&format!("{size:e}"));
        if shortest.digits.len() < 16 {
            return shortest;
        }
        // Half way between two shortest forms, Rust takes the upper and Go the even one, as exact rounding does.
        let even = format!("{size:.*e}", shortest.digits.len() - 1);
        if even.parse() == Ok(size) { Self::parse(&even) } else { shortest }
    }

    fn rounded(size: f64, digits: usize) -> Self {
        let mut decimal = Self::parse(&format!("{size:.*e}", digits.min(EXACT_DIGITS) - 1));
        decimal.digits += &"0".repeat(digits.saturating_sub(EXACT_DIGITS));
        decimal
    }

    fn scientific(&self) -> String {
        let (first, rest) = self.digits.split_at(1);
        format!("{first}{}{rest}e{:+03}", if rest.is_empty() { "" } else { "." }, self.exponent)
    }

    fn plain(&self) -> String {
        let Ok(whole) = usize::try_from(self.exponent).map(|exponent| exponent + 1) else {
            return format!("0.{}{}", "0".repeat(self.exponent.unsigned_abs() - 1), self.digits);
        };
        match self.digits.split_at_checked(whole) {
            Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
            _ => format!("{:0<whole$}", self.digits),
        }
    }

    fn general(mut self, plain_digits: usize) -> String {
        self.digits.truncate(self.digits.trim_end_matches('0').len().max(1));
        if (-4..plain_digits as isize).contains(&self.exponent) { self.plain() } else { self.scientific() }
    }
}

/// The number as an integer times a power of two.
fn binary_parts(size: f64) -> (u64, i32) {
    let (biased, fraction) = ((size.to_bits() >> 52) as i32, size.to_bits() & ((1 << 52) - 1));
    if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) }
}

fn hexadecimal(size: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(size);
    if mantissa == 0 {
        exponent = 0;
    } else {
        let shift = mantissa.leading_zeros() - 11;
        mantissa <<= shift;
        exponent += 52 - shift as i32;
    }
    if let Some(places @ ..13) = precision {
        let unit = 1u64 << (52 - 4 * places);
        mantissa = (mantissa + unit / 2 - 1 + (mantissa / unit) % 2) / unit * unit;
        if mantissa >> 53 != 0 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let all = format!("{mantissa:014x}");
    let (first, fraction) = (&all[..1], all[1..].trim_end_matches('0'));
    let fraction = fraction.to_owned() + &"0".repeat(precision.unwrap_or(0).saturating_sub(fraction.len()));
    format!("0x{first}{}{fraction}p{exponent:+03}", if fraction.is_empty() { "" } else { "." })
}
