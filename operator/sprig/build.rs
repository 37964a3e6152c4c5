//! Works out Blowfish's initial state, which is the start of the binary fraction of π.

use std::path::Path;
use std::{env, fs, io};

use num_bigint::BigInt;

const STATE_BYTES: usize = 4 * (18 + 4 * 256);
/// Takes the rounding errors of the series.
const SPARE_BYTES: usize = 8;

/// The arc tangent of 1/x, in fixed point.
fn arc_cotangent(x: i32) -> BigInt {
    let mut power = (BigInt::from(1) << (8 * (STATE_BYTES + SPARE_BYTES))) / x;
    let (mut sum, mut divisor) = (BigInt::ZERO, 1);
    while power != BigInt::ZERO {
        sum += &power / divisor;
        power /= -x * x;
        divisor += 2;
    }
    sum
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    // Machin's formula. The first byte is the 3.
    let pi: BigInt = arc_cotangent(5) * 16 - arc_cotangent(239) * 4;
    let folder = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&folder).join("pi"), &pi.to_bytes_be().1[1..=STATE_BYTES])
}
