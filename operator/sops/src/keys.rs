//! What becket may decrypt with.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::ciphertext::PREFIX;
use crate::decrypt::{self, Decrypted};
use crate::error::Error;
use crate::metadata::Metadata;
use crate::node::Node;
use crate::{dotenv, identities};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Keys {
    /// Each encrypted file is an error.
    #[default]
    None,
    /// For a review with no key: each encrypted value gets a stand-in of its type, and no MAC is checked.
    StandIns,
    /// `--sops-key`
    Files(Vec<PathBuf>),
}

impl Keys {
    /// `None` if the text is not a SOPS file. One that does not parse is left to the caller's own reader to report.
    pub fn decrypt(&self, text: &str) -> Result<Option<Decrypted>, Error> {
        let documents = text.contains(PREFIX).then(|| becket_yaml::read_as_sops::<Node>(text).ok()).flatten();
        self.open(documents.unwrap_or_default())
    }

    /// As `decrypt`, for a file of `NAME=VALUE` lines. It gives one document, whose values are all strings.
    pub fn decrypt_dotenv(&self, text: &str) -> Result<Option<Decrypted>, Error> {
        self.open(Vec::from_iter(dotenv::read(text).map(|node| (1, node))))
    }

    fn open(&self, mut documents: Vec<(usize, Node)>) -> Result<Option<Decrypted>, Error> {
        // Each document repeats the block, and the first counts.
        let blocks: Vec<_> = documents.iter_mut().filter_map(|(_, node)| node.take("sops")).collect();
        let Some(block) = blocks.first().filter(|block| block["mac"].is_string()) else { return Ok(None) };
        let metadata = Metadata::read(block)?;
        let key = match self {
            Self::None => return Err(Error::NoKey),
            Self::StandIns => None,
            Self::Files(paths) => Some(identities::data_key(paths, &metadata)?),
        };
        decrypt::documents(documents, &metadata, key.as_ref()).map(Some)
    }

    /// It changes when a key file does.
    pub fn checksum(&self) -> Option<[u8; 32]> {
        let Self::Files(paths) = self else { return None };
        let files = identities::read_files(paths).ok()?;
        Some(files.iter().fold(Sha256::new(), |hash, (_, bytes)| hash.chain_update(bytes)).finalize().into())
    }
}
