//! The age keys in the key files. They are read for each use, so that a key can be rotated with no restart.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use age::armor::ArmoredReader;
use age::{Decryptor, Identity, pq, x25519};

use crate::cipher::DataKey;
use crate::error::Error;
use crate::metadata::Metadata;

const MOST_RECIPIENTS_SHOWN: usize = 3;

/// Reads a file of keys, or each file of a folder, as a mounted Secret is.
pub fn read_key_files(path: &Path) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
        files.retain(|file| file.is_file());
        files.sort();
    }
    files.into_iter().map(|file| fs::read(&file).map(|bytes| (file, bytes))).collect()
}

pub(crate) fn read_files(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Vec<u8>)>, Error> {
    let each = paths.iter().map(|path| read_key_files(path).map_err(|error| key_file(path, error)));
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

fn key_file(path: &Path, cause: impl ToString) -> Error {
    Error::KeyFile { path: path.to_owned(), cause: cause.to_string() }
}

pub(crate) fn data_key(paths: &[PathBuf], metadata: &Metadata) -> Result<DataKey, Error> {
    let mut identities = Vec::new();
    for (path, bytes) in read_files(paths)? {
        let text = becket_yaml::decode_text(&bytes).map_err(|_| key_file(&path, "it is not text"))?;
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        for (line, number) in lines {
            identities.push(parse(line).map_err(|what| key_file(&path, format!("line {number} is {what}")))?);
        }
    }
    if identities.is_empty() {
        return Err(paths.first().map_or(Error::NoKey, |path| key_file(path, "it holds no key")));
    }
    let unwrap = |(_, wrapped): &(String, String)| {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(wrapped.as_bytes())).ok()?;
        let mut key = DataKey::default();
        decryptor.decrypt(identities.iter().map(AsRef::as_ref)).ok()?.read_exact(&mut key).ok().map(|()| key)
    };
    metadata.age.iter().find_map(unwrap).ok_or_else(|| {
        let shown = metadata.age.iter().take(MOST_RECIPIENTS_SHOWN).map(|(recipient, _)| format!("{recipient:.62}"));
        let more = (metadata.age.len() > MOST_RECIPIENTS_SHOWN).then(|| "others".to_owned());
        Error::OtherKeys(shown.chain(more).collect::<Vec<_>>().join(", "))
    })
}

fn parse(line: &str) -> Result<Box<dyn Identity>, &'static str> {
    if let Ok(identity) = line.parse::<x25519::Identity>() {
        Ok(Box::new(identity))
    } else if let Ok(identity) = line.parse::<pq::Identity>() {
        Ok(Box::new(identity))
    } else if line.starts_with("AGE-PLUGIN-") {
        Err("the key of an age plugin, which becket cannot run")
    } else if line.starts_with("-----BEGIN") {
        Err("an SSH key, a PGP key or a key under a passphrase, and becket reads only what age-keygen writes")
    } else if line.starts_with("age1") {
        Err("a public key, and becket needs the line that starts with AGE-SECRET-KEY")
    } else {
        Err("not an age key")
    }
}
