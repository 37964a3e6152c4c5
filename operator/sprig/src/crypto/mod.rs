//! Digests, passwords, ciphers, keys and certificates.

mod aes;
mod certificates;
mod der;
mod keys;
mod passwords;

use becket_gotemplate::Param::{self, Int, List, Str, Uint32};
use becket_gotemplate::{Args, Engine, Function, Result, Value};
use certificates::{authority, self_signed, signed};
use sha2::Digest;

const CA: Param = Param::Object(certificates::CERTIFICATE);

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("sha1sum", &[Str], digest::<sha1::Sha1>),
    Function::new("sha256sum", &[Str], digest::<sha2::Sha256>),
    Function::new("sha512sum", &[Str], digest::<sha2::Sha512>),
    Function::new("adler32sum", &[Str], adler32),
    Function::new("bcrypt", &[Str], |e, a| passwords::bcrypt(e, a.str(0)).map(Value::from)),
    Function::new("htpasswd", &[Str, Str], passwords::htpasswd),
    Function::new("derivePassword", &[Uint32, Str, Str, Str, Str], passwords::derive),
    Function::new("encryptAES", &[Str, Str], aes::encrypt),
    Function::new("decryptAES", &[Str, Str], aes::decrypt),
    Function::new("genPrivateKey", &[Str], keys::generate),
    Function::new("buildCustomCert", &[Str, Str], certificates::custom),
    Function::new("genCA", &[Str, Int], authority),
    Function::new("genCAWithKey", &[Str, Int, Str], authority),
    Function::new("genSelfSignedCert", &[Str, List, List, Int], self_signed),
    Function::new("genSelfSignedCertWithKey", &[Str, List, List, Int, Str], self_signed),
    Function::new("genSignedCert", &[Str, List, List, Int, CA], signed),
    Function::new("genSignedCertWithKey", &[Str, List, List, Int, CA, Str], signed),
];

fn digest<D: Digest>(engine: &Engine, args: Args<'_>) -> Result<Value> {
    engine.budget().step(8 + args.str(0).len() / 16)?;
    Ok(data_encoding::HEXLOWER.encode(&D::digest(args.str(0))).into())
}

fn adler32(engine: &Engine, args: Args<'_>) -> Result<Value> {
    const MODULUS: u32 = 65_521;
    engine.budget().step(args.str(0).len() / 8)?;
    let (sum, sum_of_sums) = args.str(0).iter().fold((1, 0), |(sum, sum_of_sums), &byte| {
        let sum = (sum + u32::from(byte)) % MODULUS;
        (sum, (sum_of_sums + sum) % MODULUS)
    });
    Ok((sum_of_sums << 16 | sum).to_string().into())
}
