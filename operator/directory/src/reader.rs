//! Reads one file: fills a template in, builds a kustomization, and decrypts what is encrypted.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use becket_sops::{Ciphertext, Keys};
use becket_yaml::{Document, Outline};
use parking_lot::RwLock;
use serde_json::Value;

use crate::bytes::{checksum, decode, is_blank, read_bytes};
use crate::documents::{self, parse};
use crate::error::Error;
use crate::file::{File, State};
use crate::kustomize::Disk;
use crate::locate::field_in_complaint;
use crate::objects::{self, Object, Objects};
use crate::template::{self, Values};
use crate::trees::Trees;
use crate::values::ClusterValues;
use crate::words::Words;
use crate::{encrypted, rules};

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    /// As in [`State::Present`], for the bytes that were read this time.
    pub checksum: String,
    /// In the file's order. Each has an `apiVersion`, a `kind` and a `metadata.name`.
    pub objects: Vec<Value>,
    /// Documents that are not usable objects, each with file and line. While there are any, an object that is missing
    /// from `objects` may still be wanted.
    pub problems: Vec<String>,
    /// Names a key that stands twice in one map. The last counts, as with kubectl. A lost `---` looks the same, so an
    /// object that is missing from `objects` may still be wanted.
    pub duplicate_key: Option<String>,
    /// Under `Keys::StandIns`, if the file has encrypted values: how many objects are left out, as even their kind or
    /// name is encrypted.
    pub stand_ins: Option<usize>,
}

/// Reads files with its scanner's current cluster values and fetched trees.
#[derive(Clone)]
pub struct Reader {
    values: Arc<RwLock<Result<Arc<Values>, Error>>>,
    trees: Arc<RwLock<Arc<Trees>>>,
    keys: Keys,
}

/// A file's bytes, after filling in.
struct Filled {
    bytes: Vec<u8>,
    checksum: String,
    /// For a template, its own text and the values that it was filled from.
    template: Option<(String, Arc<Values>)>,
}

/// What a template gave when it was last filled in. That holds until its text or the cluster values change.
pub(crate) struct LastFill {
    source_checksum: String,
    state: State,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(Trees::default(), Keys::None)
    }
}

impl Reader {
    pub(crate) fn new(trees: Trees, keys: Keys) -> Self {
        let values = Ok(Arc::new(Values::new(ClusterValues::default())));
        Self { values: Arc::new(RwLock::new(values)), trees: Arc::new(RwLock::new(Arc::new(trees))), keys }
    }

    pub fn read(&self, file: &File) -> Result<Content, Error> {
        let (checksum, (Objects { found, problems, duplicate_key }, stand_ins)) = if file.is_kustomization() {
            self.build(&file.path)?
        } else {
            let filled = self.fill_or_refuse(&file.path)?;
            (filled.checksum.clone(), self.objects(&file.path, &filled)?)
        };
        Ok(Content {
            checksum,
            objects: found.into_iter().map(|object| object.value).collect(),
            duplicate_key: duplicate_key.as_ref().map(Error::to_string),
            problems: problems.iter().map(Error::to_string).collect(),
            stand_ins,
        })
    }

    /// The file as it is stored.
    pub fn bytes(&self, file: &File) -> Result<Vec<u8>, Error> {
        read_bytes(&file.path, &self.trees())
    }

    pub fn words(&self, file: &File) -> Words {
        Words::of(&file.path, &self.trees())
    }

    pub fn trees(&self) -> Arc<Trees> {
        self.trees.read().clone()
    }

    /// Puts the file and line before each of the API server's complaints about an object from `file`. The line is that
    /// of the field which the message names, or else of the object.
    pub fn explain(&self, file: &File, complaints: &[(&Value, &str)]) -> Vec<String> {
        let outlines: HashMap<_, _> = self.outlines(file).into_iter().map(|one| (objects::key(&one.0), one)).collect();
        let explain = |(subject, message): &(&Value, &str)| {
            let found = outlines.get(&objects::key(subject));
            let line = found.map(|(object, outline)| outline.closest(&field_in_complaint(object, message)).line);
            Error::at(&file.path, line, message).to_string()
        };
        complaints.iter().map(explain).collect()
    }

    /// The objects of [`Content`], each with the lines of its fields. Empty if the file cannot be read, or is a
    /// kustomization.
    pub fn outlines(&self, file: &File) -> Vec<(Value, Outline)> {
        let read = || {
            let filled = self.fill_or_refuse(&file.path).ok().filter(|_| !file.is_kustomization())?;
            let documents = documents::outlines(&decode(&file.path, &filled.bytes).ok()?)?;
            let by_line: HashMap<_, _> = documents.iter().map(|document| (document.line, document)).collect();
            let with_outline = |Object { value, line, items }| {
                let path: Vec<_> = items.iter().flat_map(|index: &usize| ["items".into(), index.to_string()]).collect();
                (value, by_line.get(&line).map(|document| document.closest(&path).clone()).unwrap_or_default())
            };
            Some(self.objects(&file.path, &filled).ok()?.0.found.into_iter().map(with_outline).collect())
        };
        read().unwrap_or_default()
    }

    /// Fills in a template only if `last` is not about the same text, so that a slow one does not slow every scan.
    pub(crate) fn state(&self, path: &Path, last: &mut Option<LastFill>) -> State {
        let bytes = match read_bytes(path, &self.trees()) {
            Ok(bytes) if is_blank(&bytes) => return State::Empty,
            Ok(bytes) => bytes,
            Err(error) => return State::Broken(error.to_string()),
        };
        let source_checksum = checksum(&bytes);
        if !rules::is_template(path) {
            return State::Present { checksum: source_checksum };
        }
        if let Some(last) = last.as_ref().filter(|last| last.source_checksum == source_checksum) {
            return last.state.clone();
        }
        let state = match self.fill(path, &bytes) {
            Ok(Filled { checksum, .. }) => State::Present { checksum },
            Err(error) => State::Broken(error.to_string()),
        };
        *last = Some(LastFill { source_checksum, state: state.clone() });
        state
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(crate) fn set_trees(&self, trees: Trees) {
        *self.trees.write() = Arc::new(trees);
    }

    /// Returns whether they differ from the last.
    pub(crate) fn set_values(&self, values: Result<ClusterValues, Error>) -> bool {
        let mut current = self.values.write();
        let changed = match (&*current, &values) {
            (Ok(current), Ok(values)) => !current.is_same(values),
            (current, values) => current.as_ref().err() != values.as_ref().err(),
        };
        if changed {
            if let Err(error) = &values {
                tracing::warn!("the cluster values cannot be used: {error}");
            }
            *current = values.map(|values| Arc::new(Values::new(values)));
        }
        changed
    }

    fn fill_or_refuse(&self, path: &Path) -> Result<Filled, Error> {
        let bytes = read_bytes(path, &self.trees())?;
        if is_blank(&bytes) {
            return Err(Error::new(path, "the file is empty and may be half written"));
        } else if rules::is_template(path) {
            return self.fill(path, &bytes);
        }
        Ok(Filled { checksum: checksum(&bytes), bytes, template: None })
    }

    fn fill(&self, path: &Path, source: &[u8]) -> Result<Filled, Error> {
        let values = self.values.read().clone();
        let values = values.map_err(|error| Error::new(path, format!("the cluster values cannot be used: {error}")))?;
        let source = decode(path, source)?.into_owned();
        let bytes = template::fill(path, &source, &values.merged)?;
        Ok(Filled { checksum: checksum(&[&*values.salt, &bytes].concat()), bytes, template: Some((source, values)) })
    }

    /// A kustomization's checksum, with what `objects` gives for a file.
    fn build(&self, path: &Path) -> Result<(String, (Objects, Option<usize>)), Error> {
        let trees = self.trees();
        let disk = || Disk::new(path, &trees, &self.keys);
        let build = disk()?.build();
        let documents = build.objects?.into_iter().map(|value| Document { line: 1, value }).collect();
        // If it fails with other secrets, all of its real output counts as secret.
        let public = build.has_secrets.then(|| disk().ok()?.hiding_secrets().build().objects.ok());
        Ok((build.checksum, self.collect(path, documents, None, public.map(Option::unwrap_or_default))?))
    }

    /// With what `Content::stand_ins` is to say.
    fn objects(&self, path: &Path, filled: &Filled) -> Result<(Objects, Option<usize>), Error> {
        let text = decode(path, &filled.bytes)?;
        let (documents, duplicate_key, public) = match &filled.template {
            Some((source, values)) => {
                let (documents, duplicate_key) = parse_filled(path, &text)?;
                // The key may be a secret.
                let unnamed = || Error::new(path, "a key stands twice in one map");
                let duplicate_key = duplicate_key.map(|named| if values.public.is_some() { unnamed() } else { named });
                (documents, duplicate_key, public_documents(path, source, values))
            }
            None => match self.keys.decrypt(&text).map_err(|error| Error::new(path, error))? {
                Some(decrypted) => {
                    let split =
                        |becket_sops::Document { line, value, unencrypted }| (Document { line, value }, unencrypted);
                    let (documents, public) = decrypted.documents.into_iter().map(split).unzip();
                    (documents, None, Some(public))
                }
                None => parse(path, &text).map(|(documents, duplicate_key)| (documents, duplicate_key, None))?,
            },
        };
        self.collect(path, documents, duplicate_key, public)
    }

    /// `public` has the same documents without their secrets, if they have any.
    fn collect(
        &self,
        path: &Path,
        mut documents: Vec<Document>,
        duplicate_key: Option<Error>,
        public: Option<Vec<Value>>,
    ) -> Result<(Objects, Option<usize>), Error> {
        // SOPS encrypts a file as a whole, so one such document refuses all.
        if let Some((line, ciphertext)) =
            documents.iter().find_map(|one| Some((one.line, Ciphertext::find(&one.value)?)))
        {
            return Err(Error::at(path, Some(line), ciphertext));
        }
        let has_secrets = public.is_some_and(|public| encrypted::mark(&mut documents, &public));
        let stand_ins = (has_secrets && self.keys == Keys::StandIns).then(|| encrypted::remove_unnamed(&mut documents));
        Ok((Objects { duplicate_key, ..objects::collect(path, documents) }, stand_ins))
    }
}

fn parse_filled(path: &Path, text: &str) -> Result<(Vec<Document>, Option<Error>), Error> {
    let (mut documents, duplicate_key) = parse(path, text)?;
    template::restore(&mut documents).map_err(|(line, cause)| Error::at(path, Some(line), cause))?;
    Ok((documents, duplicate_key))
}

/// What a template gives with other values in place of the encrypted ones, if there are any. If it then fails, it
/// gives nothing, so that all of its real output counts as secret.
fn public_documents(path: &Path, source: &str, values: &Values) -> Option<Vec<Value>> {
    let filled = template::fill(path, source, values.public.as_ref()?);
    let documents = filled.and_then(|bytes| parse_filled(path, &decode(path, &bytes)?));
    Some(documents.map_or(Vec::new(), |(documents, _)| documents.into_iter().map(|one| one.value).collect()))
}
