//! Password hashes, and passwords derived by the Master Password algorithm.

use aws_lc_rs::hmac;
use becket_gotemplate::{Args, Engine, Error, Result, Value};

use crate::Fixed;

const BCRYPT_COST: u32 = 10;
const LEAST_BCRYPT_COST: u32 = 4;
const BCRYPT_LENGTH: usize = 72;
const BCRYPT_STEPS: usize = 1_250_000;
const SCRYPT_STEPS: usize = 4_000_000;
const SCRYPT_MEMORY: usize = 32 << 20;
const SCOPE: &[u8] = b"com.lyndir.masterpassword";

/// As in Sprig, the complaint about a long password is the result.
pub(super) fn bcrypt(engine: &Engine, password: &[u8]) -> Result<String> {
    if password.len() > BCRYPT_LENGTH {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    engine.budget().step(BCRYPT_STEPS)?;
    let cost = if engine.host::<Fixed>().is_some() { LEAST_BCRYPT_COST } else { BCRYPT_COST };
    let hash = bcrypt::hash_with_salt(password, cost, crate::random::bytes(engine)?);
    Ok(hash.map_err(|_| Error::new("bcrypt failed"))?.format_for_version(bcrypt::Version::TwoA))
}

pub(super) fn htpasswd(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let user: &[u8] = args.str(0);
    if user.contains(&b':') {
        return Ok([b"invalid username: ", user].concat().into());
    }
    Ok([user, b":", bcrypt(engine, args.str(1))?.as_bytes()].concat().into())
}

/// The shapes of a kind of password, with a letter for each character's [`alphabet`].
fn shapes(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'v' => b"aeiou",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

fn choose<T: Copy>(choices: &[T], by: u8) -> T {
    choices[usize::from(by) % choices.len()]
}

pub(super) fn derive(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let (counter, kind, password, user, site) =
        (args.int(0) as u32, args.str(1), args.str(2), args.str(3), args.str(4));
    let Some(shapes) = shapes(kind) else { return Ok([b"cannot find password template ", &**kind].concat().into()) };
    engine.budget().reserve(SCRYPT_MEMORY + user.len() + site.len())?;
    engine.budget().step(SCRYPT_STEPS + user.len())?;
    let scoped = |name: &[u8]| [SCOPE, &(name.len() as u32).to_be_bytes(), name].concat();
    let mut key = [0; 64];
    let stretch = |parameters| scrypt::scrypt(password, &scoped(user), &parameters, &mut key).ok();
    scrypt::Params::new(15, 8, 2).ok().and_then(stretch).ok_or_else(|| Error::new("scrypt failed"))?;
    let seed =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &[&scoped(site)[..], &counter.to_be_bytes()].concat());
    let shape = choose(&shapes.split(' ').collect::<Vec<_>>(), seed.as_ref()[0]);
    Ok(shape
        .bytes()
        .zip(&seed.as_ref()[1..])
        .map(|(letter, &by)| choose(alphabet(letter), by))
        .collect::<Vec<_>>()
        .into())
}
