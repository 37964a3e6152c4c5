//! Builds one kustomization from the disk. Its files are decrypted as they are read, and none is outside a fetched tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use becket_kustomize::{Files, References};
use becket_sops::{Ciphertext, Keys, PREFIX, with_other_secrets};
use serde_json::Value;

use crate::bytes::{checksum, is_blank, read_bytes};
use crate::error::Error;
use crate::rules;
use crate::trees::Trees;

/// What a build has found at each path that it asked about. While that stays the same, so does the result.
#[derive(Default, PartialEq)]
pub(crate) struct Inputs(BTreeMap<PathBuf, Entry>);

#[derive(PartialEq)]
enum Entry {
    Missing,
    Folder,
    /// With the checksum of its bytes, if it was read.
    File(Option<String>),
}

pub(crate) struct Build {
    pub objects: Result<Vec<Value>, Error>,
    /// Covers every file that was read, as it is stored.
    pub checksum: String,
    pub inputs: Inputs,
    pub has_secrets: bool,
}

/// The disk, as one kustomization may see it.
pub(crate) struct Disk<'a> {
    kustomization: &'a Path,
    trees: &'a Trees,
    keys: &'a Keys,
    /// The real folder of the fetched tree, or `/`. The paths of `inputs` start there, so that they outlast a commit.
    top: PathBuf,
    /// The kustomization's real folder.
    folder: PathBuf,
    hides_secrets: bool,
    has_secrets: bool,
    inputs: Inputs,
    checksums: String,
}

impl<'a> Disk<'a> {
    pub fn new(kustomization: &'a Path, trees: &'a Trees, keys: &'a Keys) -> Result<Self, Error> {
        let fault = |cause: String| Error::new(kustomization, cause);
        let place = |path: &Path| trees.locate(path).map_err(fault);
        let top = trees.of(kustomization).map_or(Ok("/".into()), |tree| place(&tree.top))?;
        let real = |place: &Path| place.canonicalize().map_err(|error| fault(error.to_string()));
        let (top, folder) = (real(&top)?, real(&place(kustomization.parent().unwrap_or(kustomization))?)?);
        let (inputs, checksums) = Default::default();
        Ok(Self {
            kustomization,
            trees,
            keys,
            top,
            folder,
            hides_secrets: false,
            has_secrets: false,
            inputs,
            checksums,
        })
    }

    /// Has each encrypted value replaced by another, to show which fields of the result depend on one.
    pub fn hiding_secrets(self) -> Self {
        Self { hides_secrets: true, ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn build(mut self) -> Build {
        let objects = becket_kustomize::build(&self.folder.clone(), &mut self).map_err(|error| {
            let in_file = Error::at(&error.path, error.line, &error.cause).to_string();
            // A message starts with the file that has the Addon, wherever the fault is.
            match error.path == self.folder.join(self.kustomization.file_name().unwrap_or_default()) {
                true => Error::at(self.kustomization, error.line, self.with_urls(&error.cause)),
                false => Error::new(self.kustomization, self.with_urls(&in_file)),
            }
        });
        Build {
            objects,
            checksum: checksum(self.checksums.as_bytes()),
            inputs: self.inputs,
            has_secrets: self.has_secrets,
        }
    }

    /// The paths that the kustomization in this real folder names.
    pub fn references(&mut self, folder: &Path) -> References {
        becket_kustomize::references(folder, self)
    }

    /// Whether a build would find all that an earlier one did.
    pub fn has_same(&self, inputs: &Inputs) -> bool {
        inputs.0.iter().all(|(path, known)| {
            let place = self.top.join(path);
            match known {
                Entry::File(Some(known)) => {
                    read_bytes(&place, &Trees::default()).is_ok_and(|bytes| checksum(&bytes) == *known)
                }
                known => look_at(&place) == *known,
            }
        })
    }

    /// Where the inputs are on disk.
    pub fn places(&self, inputs: &Inputs) -> Vec<PathBuf> {
        inputs.0.keys().map(|path| self.top.join(path)).collect()
    }

    /// `None` outside the fetched tree, where nothing is looked at.
    fn note(&mut self, path: &Path) -> Option<&mut Entry> {
        Some(self.inputs.0.entry(path.strip_prefix(&self.top).ok()?.to_owned()).or_insert_with(|| look_at(path)))
    }

    fn with_urls(&self, message: &str) -> String {
        let top = self.trees.of(self.kustomization).map(|tree| tree.top.to_string_lossy());
        top.map_or_else(|| message.to_owned(), |top| message.replace(&format!("{}/", self.top.display()), &top))
    }

    /// The file as `sops decrypt` would give it, although YAML is not laid out as it was.
    fn decrypt(&mut self, path: &Path, text: &str) -> Result<Option<String>, String> {
        let as_dotenv = self.keys.decrypt_dotenv(text).map_err(|error| error.to_string())?;
        let is_dotenv = as_dotenv.is_some();
        let decrypted = as_dotenv.map_or_else(|| self.keys.decrypt(text), |found| Ok(Some(found)));
        let Some(decrypted) = decrypted.map_err(|error| error.to_string())? else {
            let is_ini = text.lines().any(|line| line.trim() == "[sops]");
            let found = Ciphertext::find_in_file(text.as_bytes()).map(|ciphertext| ciphertext.to_string());
            let cause = is_ini.then(|| "it is encrypted with SOPS as INI, which becket does not read".to_owned());
            return cause.or(found).map_or(Ok(None), Err);
        };
        self.has_secrets = true;
        let value = |one: becket_sops::Document| match self.hides_secrets {
            true => with_other_secrets(&one.value, &one.unencrypted),
            false => one.value,
        };
        let documents: Vec<_> = decrypted.documents.into_iter().map(value).collect();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        Ok(Some(match (&documents[..], &*extension) {
            ([Value::Object(variables)], _) if is_dotenv => {
                let line = |(name, value): (&String, &Value)| {
                    format!("{name}={}\n", value.as_str().unwrap_or_default().replace('\n', "\\n"))
                };
                variables.iter().map(line).collect()
            }
            ([document], "json") => format!("{document:#}\n"),
            // sops stores any other file as the one field `data`.
            ([document], _) if !is_yaml(path) && document["data"].is_string() => {
                document["data"].as_str().unwrap_or_default().into()
            }
            _ => documents.iter().map(becket_yaml::write_json).collect::<Vec<_>>().join("---\n"),
        }))
    }
}

impl Files for Disk<'_> {
    fn is_folder(&mut self, path: &Path) -> bool {
        self.note(path).is_none_or(|entry| *entry == Entry::Folder)
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.note(path).is_none_or(|entry| *entry != Entry::Missing)
    }

    fn real_path(&mut self, path: &Path) -> Result<PathBuf, String> {
        // The links of a fetched tree were checked when it was unpacked.
        self.note(path).ok_or("it is outside the fetched tree")?;
        path.canonicalize().map_err(|error| error.to_string())
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>, String> {
        let entry = self.note(path).ok_or("it is outside the fetched tree")?;
        // No checksum is this, so a file that cannot be read is tried again.
        *entry = Entry::File(Some(String::new()));
        let bytes = read_bytes(path, &Trees::default()).map_err(Error::into_cause)?;
        let own = checksum(&bytes);
        *entry = Entry::File(Some(own.clone()));
        self.checksums += &own;
        // kustomize takes such a file for one with no objects, and they would then be pruned.
        if is_blank(&bytes) && (is_yaml(path) || rules::is_kustomization(path)) {
            return Err("the file is empty and may be half written; if it is meant to be, leave a comment in it".into());
        }
        let text = becket_yaml::decode_text(&bytes).ok().filter(|text| text.contains(PREFIX)).map(String::from);
        Ok(text.map_or(Ok(None), |text| self.decrypt(path, &text))?.map_or(bytes, Vec::from))
    }
}

fn is_yaml(path: &Path) -> bool {
    rules::without_data_extension(&path.to_string_lossy()).is_some()
}

fn look_at(place: &Path) -> Entry {
    match place.metadata() {
        Ok(metadata) if metadata.is_dir() => Entry::Folder,
        Ok(_) => Entry::File(None),
        Err(_) => Entry::Missing,
    }
}
