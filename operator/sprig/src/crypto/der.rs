//! The little of DER and PEM that keys and certificates need.

use x509_parser::asn1_rs::Any;
use x509_parser::prelude::FromDer;

pub(super) const TRUE: &[u8] = &[0x01, 1, 0xff];
pub(super) const NULL: &[u8] = &[0x05, 0];

/// A tag, a length and the parts one after another.
pub(super) fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let digits: Vec<u8> = content.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    let length = match content.len() {
        short @ ..0x80 => vec![short as u8],
        _ => [&[0x80 | digits.len() as u8], &*digits].concat(),
    };
    [&[tag], &*length, &content].concat()
}

pub(super) fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    element(0x30, parts)
}

pub(super) fn octets(bytes: &[u8]) -> Vec<u8> {
    element(0x04, &[bytes])
}

pub(super) fn oid(encoded: &[u8]) -> Vec<u8> {
    element(0x06, &[encoded])
}

/// A number that is not negative, from its big-endian bytes.
pub(super) fn integer(mut bytes: &[u8]) -> Vec<u8> {
    crate::scan::take_while(&mut bytes, |&byte| byte == 0);
    element(0x02, &[if bytes.first().is_none_or(|&first| first >= 0x80) { &[0] } else { &[] }, bytes])
}

/// The contents of each element of a sequence.
pub(super) fn members(sequence: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut rest, mut members) = (Any::from_der(sequence).ok()?.1.data, Vec::new());
    while !rest.is_empty() {
        let (after, member) = Any::from_der(rest).ok()?;
        members.push(member.data);
        rest = after;
    }
    Some(members)
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
