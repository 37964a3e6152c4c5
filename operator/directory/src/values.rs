//! The data that `.hbs` files are filled from.

use std::path::{Path, PathBuf};

use becket_yaml::{Duplicates, read_documents};
use serde_json::{Value, json};

use crate::bytes::{decode, is_blank, read_bytes};
use crate::error::Error;
use crate::open_files::OpenFiles;
use crate::sops::Ciphertext;

/// What becket knows about the cluster, for templates to read under `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub kube_version: String,
    pub node_name: String,
}

/// The facts, with each file merged over what came before it.
pub(crate) fn load(paths: &[PathBuf], facts: &Facts, open_files: &OpenFiles) -> Result<Value, Error> {
    let mut merged = json!({"cluster": {"kubeVersion": facts.kube_version, "nodeName": facts.node_name}});
    for path in paths {
        let bytes = open_files.read_if_closed(&path.canonicalize().unwrap_or_default(), || read_bytes(path));
        let bytes = bytes.unwrap_or_else(|| Err(Error::new(path, "the file is still being written")))?;
        // A crash or a failed export leaves this. Reading it as no values would turn every `#if` off.
        if is_blank(&bytes) {
            return Err(Error::new(path, "the file is empty and may be half written; for no values, write {}"));
        }
        merge_file(&mut merged, path, &bytes)?;
    }
    Ok(merged)
}

fn merge_file(merged: &mut Value, path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let text = decode(path, bytes)?;
    for document in read_documents(&text, Duplicates::Refuse).map_err(|error| Error::yaml(path, &error))? {
        if let Some(ciphertext) = Ciphertext::find(&document.value) {
            return Err(Error::at(path, Some(document.line), ciphertext));
        }
        match document.value {
            Value::Null => {}
            Value::Object(_) => merge(merged, document.value),
            _ => return Err(Error::at(path, Some(document.line), "cluster values must be a map of names to values")),
        }
    }
    Ok(())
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
