//! The folder that `becket vendor` fills: a lock file, and an archive for each chart that it pins.
//!
//! ```text
//! becket.lock
//! charts/NAME-VERSION-DIGEST.tgz
//! charts/NAME-VERSION-DIGEST.signatures
//! ```
//!
//! This is a stored format. No name ends as a manifest's does, so the store may lie in a manifests directory.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use becket_yaml::{Duplicates, decode_text, read_documents, write_json};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::archive::{Archive, MAX_ARCHIVE_BYTES, parse_digest};
use crate::error::{Error, without_credentials};
use crate::memory;
use crate::oci::SignedChart;
use crate::request::Request;

const LOCK: &str = "becket.lock";
const FORMAT: u32 = 1;
const SIGNATURES: &str = "signatures";

#[derive(Clone)]
pub struct VendorStore {
    path: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lock {
    format: u32,
    charts: Vec<Pin>,
}

/// One request, and the archive that answers it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pin {
    pub chart: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub repo: String,
    /// The version or the range, as the HelmChart has it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub wanted: String,
    pub name: String,
    pub version: String,
    pub digest: String,
    /// It was fetched with a login, so of the tenants only those in `tenants` get it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tenants: BTreeSet<String>,
}

impl Pin {
    /// With nothing yet of the answer.
    pub fn of(request: &Request) -> Self {
        let address = |text: &str| without_credentials(text.trim()).trim_end_matches('/').to_owned();
        let (chart, repo, wanted) =
            (address(&request.chart), address(&request.repo), request.version.trim().to_owned());
        Self { chart, repo, wanted, ..Self::default() }
    }

    pub fn is_for(&self, other: &Self) -> bool {
        (&self.chart, &self.repo, &self.wanted) == (&other.chart, &other.repo, &other.wanted)
    }

    pub fn admits(&self, request: &Request) -> bool {
        !self.private || request.tenant.as_ref().is_none_or(|own| self.tenants.contains(own))
    }

    /// A lock file may come from a pull request, so nothing in it may name a path.
    pub fn file_name(&self) -> String {
        let name = format!("{:.80}-{:.80}-{:.12}", self.name, self.version, self.digest.trim_start_matches("sha256:"));
        name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_") + ".tgz"
    }
}

impl Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = if self.repo.is_empty() { String::new() } else { format!("from {}", self.repo) };
        let words = [&self.chart, &self.wanted, &from].into_iter().filter(|word| !word.is_empty());
        formatter.write_str(&words.cloned().collect::<Vec<_>>().join(" "))
    }
}

impl VendorStore {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// Whether the lock file can be read, and has no pin for it.
    pub fn lacks(&self, request: &Request) -> bool {
        self.pin_for(request).is_ok_and(|pin| pin.is_none())
    }

    /// `None` if the lock file has no pin for it.
    pub(crate) fn get(&self, request: &Request) -> Result<Option<Archive>, Error> {
        self.pin_for(request)?.map(|pin| self.read(&pin, request)).transpose()
    }

    pub(crate) fn by_digest(&self, digest: &str) -> Option<Archive> {
        let pin =
            self.pins().ok()?.into_iter().find(|pin| parse_digest(&pin.digest).is_some_and(|own| own == digest))?;
        self.read(&pin, &Request::default()).ok()
    }

    pub(crate) fn has_lock(&self) -> bool {
        self.path.join(LOCK).exists()
    }

    /// A missing lock file is an error. Taken as empty, it would let every range move to its newest version.
    pub(crate) fn pins(&self) -> Result<Vec<Pin>, Error> {
        let path = self.path.join(LOCK);
        let bytes = fs::read(&path).map_err(|error| fault(&path, format!("{error}; run `becket vendor`")))?;
        let documents = decode_text(&bytes).and_then(|text| read_documents(&text, Duplicates::Refuse));
        let documents =
            documents.map_err(|error| fault(&path, format!("line {}: {}", error.line, error.explanation())))?;
        let document = documents.into_iter().map(|one| one.value).find(|value| !value.is_null()).unwrap_or_default();
        match serde_path_to_error::deserialize(document).map_err(|error| fault(&path, error))? {
            Lock { format: FORMAT, charts } => Ok(charts),
            Lock { format, .. } => Err(fault(&path, format!("it has the format {format}, which needs a newer becket"))),
        }
    }

    /// It is checked against the pin, and against the request's keys if it has any.
    pub(crate) fn read(&self, pin: &Pin, request: &Request) -> Result<Archive, Error> {
        let path = self.file(pin);
        let about = |cause: &dyn Display| fault(&path, format!("the copy of {pin} {cause}"));
        let missing = |error| about(&format!("cannot be read ({error}); run `becket vendor`"));
        let size = usize::try_from(path.metadata().map_err(missing)?.len()).unwrap_or(usize::MAX);
        let corrupt = || about(&"does not have the digest that the lock file pins; run `becket vendor`");
        memory::reserve(Some(size).filter(|size| *size <= MAX_ARCHIVE_BYTES).ok_or_else(corrupt)?)?;
        let archive = Archive::new(fs::read(&path).map_err(missing)?);
        if parse_digest(&pin.digest).as_ref() != Some(&archive.digest) {
            return Err(corrupt());
        }
        if let Some(keys) = &request.verify_keys {
            let bytes = fs::read(path.with_extension(SIGNATURES)).unwrap_or_default();
            let signed: SignedChart = serde_json::from_slice(&bytes).map_err(|_| about(&"has no cosign signature"))?;
            signed.verify(keys, &archive.digest).map_err(|error| about(&format!("is refused: {error}")))?;
        }
        Ok(archive)
    }

    pub(crate) fn write(&self, pin: &Pin, archive: &Archive, signed: Option<&SignedChart>) -> Result<(), Error> {
        replace(&self.file(pin), &archive.bytes)?;
        let signatures = signed.map(|signed| format!("{:#}\n", json!(signed)));
        signatures.map_or(Ok(()), |text| replace(&self.file(pin).with_extension(SIGNATURES), text.as_bytes()))
    }

    /// Then removes the files that only the `earlier` pins needed.
    pub(crate) fn write_lock(&self, pins: &BTreeSet<Pin>, earlier: &[Pin]) -> Result<(), Error> {
        let text = write_json(&json!({"format": FORMAT, "charts": pins}));
        replace(&self.path.join(LOCK), format!("# Written by `becket vendor`.\n{text}").as_bytes())?;
        let needed: BTreeSet<_> = pins.iter().map(Pin::file_name).collect();
        for file in earlier.iter().filter(|pin| !needed.contains(&pin.file_name())).map(|pin| self.file(pin)) {
            let _already_gone = (fs::remove_file(file.with_extension(SIGNATURES)), fs::remove_file(file));
        }
        Ok(())
    }

    fn pin_for(&self, request: &Request) -> Result<Option<Pin>, Error> {
        let wanted = Pin::of(request);
        Ok(self.pins()?.into_iter().find(|pin| pin.is_for(&wanted) && pin.admits(request)))
    }

    fn file(&self, pin: &Pin) -> PathBuf {
        self.path.join("charts").join(pin.file_name())
    }
}

/// In one step, as an operator may be reading the store.
fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|error| fault(path, error))
}

fn fault(path: &Path, cause: impl Display) -> Error {
    Error::failed(format!("{}: {cause}", path.display()))
}
