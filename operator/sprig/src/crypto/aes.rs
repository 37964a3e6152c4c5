//! AES-256 in CBC mode. The key is the password itself, cut or filled with zeros, and the IV comes first.

use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, EncryptionContext, PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use becket_gotemplate::{Args, Engine, Error, Result, Value};

use crate::cost::charge_rewrite;
use crate::encoding::{decode_base64, encode_base64};

const SETUP_STEPS: usize = 32;

fn key(password: &[u8]) -> std::result::Result<UnboundCipherKey, Unspecified> {
    let key: [u8; 32] = std::array::from_fn(|index| password.get(index).copied().unwrap_or(0));
    UnboundCipherKey::new(&AES_256, &key)
}

fn apply(engine: &Engine, args: Args<'_>, cipher: impl Fn(&[u8], &[u8]) -> Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
    engine.budget().step(SETUP_STEPS)?;
    charge_rewrite(engine, args.str(1))?;
    Ok(if args.str(1).is_empty() { Some(Vec::new()) } else { cipher(args.str(0), args.str(1)) })
}

pub(super) fn encrypt(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let iv = crate::random::bytes::<16>(engine)?;
    let sealed = apply(engine, args, |password, text| {
        let mut blocks = text.to_vec();
        let cipher = key(password).and_then(PaddedBlockEncryptingKey::cbc_pkcs7).ok()?;
        cipher.less_safe_encrypt(&mut blocks, EncryptionContext::Iv128(iv.into())).ok()?;
        Some([&iv[..], &blocks].concat())
    })?;
    encode_base64(engine, &sealed.ok_or_else(|| Error::new("the cipher failed"))?)
}

/// Sprig reads only the length from the padding, so a wrong password often gives noise and no failure.
pub(super) fn decrypt(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let text = apply(engine, args, |password, encoded| {
        let sealed = decode_base64(encoded).ok()?;
        let (iv, blocks) = sealed.split_first_chunk::<16>()?;
        let (cipher, mut text) = (key(password).and_then(DecryptingKey::cbc).ok()?, blocks.to_vec());
        cipher.decrypt(&mut text, DecryptionContext::Iv128(iv.into())).ok()?;
        text.truncate(text.len().checked_sub((*text.last()?).into())?);
        Some(text)
    })?;
    text.map(Value::from).ok_or_else(|| Error::new("the text was not encrypted with this password"))
}
