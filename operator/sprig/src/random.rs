//! Random strings and numbers. Charts make passwords of them, so all come from the system's secure source,
//! unless the engine has been given a `Fixed`.

use becket_gotemplate::Param::{Int, Str};
use becket_gotemplate::{Args, Engine, Error, Function, Result, Value, utf8};

use crate::Fixed;
use crate::cost::allocate;
use crate::encoding::encode_base64;

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Int], |e, a| text(e, a, u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Int], |e, a| text(e, a, u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Int], |e, a| text(e, a, u8::is_ascii_digit)),
    Function::new("randAscii", &[Int], |e, a| text(e, a, |byte| (b' '..=b'~').contains(byte))),
    Function::new("randBytes", &[Int], encoded_bytes),
    Function::new("randInt", &[Int, Int], integer),
    Function::new("shuffle", &[Str], shuffle),
    Function::new("uuidv4", &[], uuid),
];

/// What one request to the system costs.
const REQUEST_STEPS: usize = 16;

fn fill(engine: &Engine, bytes: &mut [u8]) -> Result<()> {
    engine.budget().step(REQUEST_STEPS + bytes.len() / 8)?;
    if let Some(fixed) = engine.host::<Fixed>() {
        fixed.fill(bytes);
        return Ok(());
    }
    getrandom::fill(bytes).map_err(|error| Error::new(format!("the system gives no random bytes: {error}")))
}

pub(crate) fn bytes<const N: usize>(engine: &Engine) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill(engine, &mut bytes).map(|()| bytes)
}

/// With 128 bits to divide, no result is measurably more likely than another.
fn below(engine: &Engine, bound: u64) -> Result<u64> {
    Ok((u128::from_ne_bytes(bytes(engine)?) % u128::from(bound)) as u64)
}

fn text(engine: &Engine, args: Args<'_>, allowed: fn(&u8) -> bool) -> Result<Value> {
    let length = args.int(0).max(0) as usize;
    let mut out = allocate(engine, length)?;
    while out.len() < length {
        out.extend(bytes::<128>(engine)?.map(|byte| byte & 0x7f).into_iter().filter(allowed).take(length - out.len()));
    }
    Ok(out.into())
}

fn encoded_bytes(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let length = usize::try_from(args.int(0)).map_err(|_| Error::new("the count is negative"))?;
    let mut bytes = allocate(engine, length)?;
    bytes.resize(length, 0);
    fill(engine, &mut bytes)?;
    encode_base64(engine, &bytes)
}

fn integer(engine: &Engine, args: Args<'_>) -> Result<Value> {
    match args.int(1).wrapping_sub(args.int(0)) {
        span @ 1.. => Ok(Value::Int(args.int(0).wrapping_add(below(engine, span as u64)? as i64))),
        _ => Err(Error::new("the maximum must be above the minimum")),
    }
}

fn shuffle(engine: &Engine, args: Args<'_>) -> Result<Value> {
    engine.budget().reserve(args.str(0).len() * 8)?;
    let mut characters: Vec<char> = utf8::chars(args.str(0)).map(|(c, _)| c).collect();
    for index in 1..characters.len() {
        characters.swap(index, below(engine, index as u64 + 1)? as usize);
    }
    Ok(String::from_iter(characters).into())
}

fn uuid(engine: &Engine, _: Args<'_>) -> Result<Value> {
    let mut id = bytes::<16>(engine)?;
    (id[6], id[8]) = (id[6] & 0x0f | 0x40, id[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| data_encoding::HEXLOWER.encode(&id[group])).join("-").into())
}
