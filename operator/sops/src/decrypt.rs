//! Decrypts each value of a file, and checks the MAC over all of them.

use data_encoding::HEXUPPER;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256, Sha512};

use crate::cipher::{Cipher, DataKey, Sealed};
use crate::error::Error;
use crate::metadata::Metadata;
use crate::node::{Node, insert};
use crate::stand_in::stand_in;

pub struct Decrypted {
    /// Those that are not empty.
    pub documents: Vec<Document>,
    /// A secret that stays the same while the file is edited. A checksum that includes it gives no plaintext away.
    pub salt: [u8; 32],
}

pub struct Document {
    pub line: usize,
    pub value: Value,
    /// The same, with null in place of each value that was encrypted.
    pub unencrypted: Value,
}

struct Walk<'a> {
    metadata: &'a Metadata,
    /// With none, each encrypted value gets a stand-in.
    cipher: Option<Cipher>,
    mac: Sha512,
    /// The keys above the current value. Positions in lists do not count.
    path: Vec<String>,
}

pub(crate) fn documents(
    nodes: Vec<(usize, Node)>,
    metadata: &Metadata,
    key: Option<&DataKey>,
) -> Result<Decrypted, Error> {
    let mut walk = Walk { metadata, cipher: key.map(Cipher::new), mac: Sha512::new(), path: Vec::new() };
    if metadata.mac_only_encrypted {
        walk.mac.update(Sha256::digest("sops"));
    }
    let mut documents = Vec::new();
    for (line, node) in nodes {
        let [value, unencrypted] = walk.node(node, false)?.unwrap_or_default();
        if !value.is_null() && !value.as_object().is_some_and(Map::is_empty) {
            documents.push(Document { line, value, unencrypted });
        }
    }
    if let Some(cipher) = &walk.cipher {
        let stored = Sealed::parse(&metadata.mac).and_then(|mac| cipher.open(&mac, &metadata.last_modified).ok());
        stored.filter(|stored| *stored == HEXUPPER.encode(&walk.mac.finalize())).ok_or(Error::Mac)?;
    }
    let salt = Sha256::new_with_prefix("becket checksum").chain_update(key.copied().unwrap_or_default());
    Ok(Decrypted { documents, salt: salt.finalize().into() })
}

impl Walk<'_> {
    /// The node as `value` and as `unencrypted` have it, or `None` for a comment.
    fn node(&mut self, node: Node, is_matched: bool) -> Result<Option<[Value; 2]>, Error> {
        Ok(Some(match node {
            Node::Scalar(value) => return self.scalar(value, is_matched).map_err(|cause| self.fault(cause)),
            Node::List(items) => {
                let items = items.into_iter().filter_map(|item| self.node(item, is_matched).transpose());
                let (values, unencrypted): (Vec<_>, Vec<_>) =
                    items.map(|item| item.map(<(Value, Value)>::from)).collect::<Result<_, _>>()?;
                [values.into(), unencrypted.into()]
            }
            Node::Map(entries) => {
                let mut maps = [Map::new(), Map::new()];
                for (key, node) in entries {
                    self.path.push(key.clone());
                    let both = self.node(node, is_matched || self.metadata.is_matched(&key))?;
                    let both = both.ok_or_else(|| self.fault("is a comment, and not a value"))?;
                    maps.iter_mut().zip(both).for_each(|(map, value)| insert(map, key.clone(), value));
                    self.path.pop();
                }
                maps.map(Value::Object)
            }
        }))
    }

    fn scalar(&mut self, value: Value, is_matched: bool) -> Result<Option<[Value; 2]>, &'static str> {
        let sealed = value.as_str().and_then(Sealed::parse);
        let must_be_encrypted = self.metadata.must_be_encrypted(is_matched).unwrap_or(sealed.is_some());
        let Some(sealed) = sealed.filter(|_| must_be_encrypted) else {
            // SOPS leaves these two as they are.
            if must_be_encrypted && !value.is_null() && value != "" {
                return Err("is not encrypted as its rules demand; change the file only with `sops edit`");
            } else if !self.metadata.mac_only_encrypted {
                self.add_to_mac(&value);
            }
            return Ok(Some([value.clone(), value]));
        };
        let plain = match &self.cipher {
            Some(cipher) => cipher.open(&sealed, &format!("{}:", self.path.join(":")))?,
            None => stand_in(&sealed),
        };
        if sealed.is_comment() {
            return Ok(None);
        }
        self.add_to_mac(&plain);
        Ok(Some([plain, Value::Null]))
    }

    fn add_to_mac(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.mac.update(text),
            Value::Bool(is_true) => self.mac.update(if *is_true { "True" } else { "False" }),
            // Rust, unlike JSON, writes a float with no exponent, as SOPS does here.
            Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) => self.mac.update(float.to_string()),
                None => self.mac.update(number.to_string()),
            },
            Value::Null | Value::Array(_) | Value::Object(_) => {}
        }
    }

    fn fault(&self, cause: &'static str) -> Error {
        Error::Value { field: self.path.join(".").escape_debug().to_string(), cause }
    }
}
