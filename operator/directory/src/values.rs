//! The data that `.hbs` files are filled from.

use std::path::{Path, PathBuf};

use becket_sops::{Ciphertext, Decrypted, Keys, with_other_secrets};
use becket_yaml::{Duplicates, read_documents};
use serde_json::{Value, json};

use crate::bytes::{decode, is_blank, read_bytes};
use crate::error::Error;
use crate::open_files::OpenFiles;
use crate::trees::Trees;

/// What becket knows about the cluster, for templates to read under `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub kube_version: String,
    pub node_name: String,
}

/// The facts, with each file merged over what came before it.
#[derive(Default, PartialEq)]
pub(crate) struct ClusterValues {
    pub merged: Value,
    /// The same, with other values in place of those that were encrypted.
    pub public: Value,
    /// Empty unless a file is encrypted. A template's checksum is published, and with this no guess can be tested on it.
    pub salt: Vec<u8>,
}

pub(crate) fn load(
    paths: &[PathBuf],
    facts: &Facts,
    open_files: &OpenFiles,
    trees: &Trees,
    keys: &Keys,
) -> Result<ClusterValues, Error> {
    let merged = json!({"cluster": {"kubeVersion": facts.kube_version, "nodeName": facts.node_name}});
    let mut values = ClusterValues { public: merged.clone(), merged, salt: Vec::new() };
    for path in paths {
        let real = trees.locate(path).and_then(|place| place.canonicalize().map_err(|error| error.to_string()));
        let bytes = open_files.read_if_closed(&real.unwrap_or_default(), || read_bytes(path, trees));
        let bytes = bytes.unwrap_or_else(|| Err(Error::new(path, "the file is still being written")))?;
        // A crash or a failed export leaves this. Reading it as no values would turn every `#if` off.
        if is_blank(&bytes) {
            return Err(Error::new(path, "the file is empty and may be half written; for no values, write {}"));
        }
        values.add_file(path, &decode(path, &bytes)?, keys)?;
    }
    Ok(values)
}

impl ClusterValues {
    fn add_file(&mut self, path: &Path, text: &str, keys: &Keys) -> Result<(), Error> {
        let Some(Decrypted { documents, salt }) = keys.decrypt(text).map_err(|error| Error::new(path, error))? else {
            let documents = read_documents(text, Duplicates::Refuse).map_err(|error| Error::yaml(path, &error))?;
            return documents.into_iter().try_for_each(|one| self.add(path, one.line, one.value.clone(), one.value));
        };
        self.salt.extend(salt);
        documents.into_iter().try_for_each(|one| {
            let public = with_other_secrets(&one.value, &one.unencrypted);
            self.add(path, one.line, one.value, public)
        })
    }

    fn add(&mut self, path: &Path, line: usize, values: Value, public: Value) -> Result<(), Error> {
        if let Some(ciphertext) = Ciphertext::find(&values) {
            return Err(Error::at(path, Some(line), ciphertext));
        } else if !values.is_object() {
            return Err(Error::at(path, Some(line), "cluster values must be a map of names to values"));
        }
        merge(&mut self.merged, values);
        merge(&mut self.public, public);
        Ok(())
    }
}

fn merge(weaker: &mut Value, stronger: Value) {
    match (weaker, stronger) {
        (Value::Object(weaker), Value::Object(stronger)) => {
            for (key, value) in stronger {
                merge(weaker.entry(key).or_insert(Value::Null), value);
            }
        }
        (weaker, stronger) => *weaker = stronger,
    }
}
