//! Reads a commit's objects, checks its signature, and writes its files.
//!
//! Each object is checked against its id. So the signature, which covers the id of the top tree, covers every file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gix_hash::Kind::Sha1;
use gix_hash::{ObjectId, oid};
use gix_object::tree::EntryKind;
use gix_object::{CommitRef, CommitRefIter, Find, FindHeader, Kind, TagRef, TagRefIter, TreeRefIter};

use super::pack::{self, MAX_OBJECT_BYTES};
use crate::checkout::{Checkout, refusal};
use crate::error::Error;
use crate::revision::Tip;
use crate::signers::Signers;

pub(crate) enum Objects {
    /// As a server sent it.
    Pack(PathBuf),
    /// The `objects` of a repository.
    Directory(PathBuf),
}

struct Database(gix_odb::Handle);

pub(super) fn parse_id(text: &str) -> Result<ObjectId, Error> {
    ObjectId::from_hex(text.as_bytes()).map_err(|_| Error::unavailable("the repository names an id that is no SHA-1"))
}

impl Objects {
    /// Returns the commit. With `signers`, it or the tag that leads to it must be signed.
    pub fn check_out(self, tip: &Tip, signers: Option<&Signers>, checkout: &mut Checkout) -> Result<String, Error> {
        let directory = match self {
            Self::Pack(path) => pack::index(&path)?,
            Self::Directory(directory) => directory,
        };
        let options = gix_odb::store::init::Options { alloc_limit_bytes: MAX_OBJECT_BYTES, ..Default::default() };
        let database = Database(gix_odb::at_opts(directory, Sha1, None, options).map_err(Error::disk)?);

        let id = parse_id(&tip.id)?;
        let tag = (database.header(&id)?.kind == Kind::Tag).then(|| database.read(&id, Kind::Tag)).transpose()?;
        let id = tag.as_ref().map_or(Ok(id), |tag| TagRefIter::from_bytes(tag, Sha1).target_id()).map_err(damaged)?;
        let commit = database.read(&id, Kind::Commit)?;
        if let Some(signers) = signers {
            match (check_commit(&commit, signers), tag.map(|tag| check_tag(&tag, &tip.name, signers))) {
                (Ok(()), _) | (_, Some(Ok(()))) => {}
                (Err(cause), None) => return Err(Error::refused(format!("the commit {cause}"))),
                (Err(cause), Some(Err(of_tag))) => {
                    return Err(Error::refused(format!("the tag {of_tag}, and its commit {cause}")));
                }
            }
        }
        let tree = CommitRefIter::from_bytes(&commit, Sha1).tree_id().map_err(damaged)?;
        database.write_files(tree, checkout).map(|()| id.to_string())
    }
}

fn check_commit(commit: &[u8], signers: &Signers) -> Result<(), String> {
    let (signature, signed) = CommitRefIter::signature(commit, Sha1).ok().flatten().ok_or("is not signed")?;
    let time = CommitRef::from_bytes(commit, Sha1).and_then(|commit| commit.time()).map_err(|_| "has no time")?;
    signers.check(&signature, &signed.to_bstring(), time.seconds)
}

fn check_tag(bytes: &[u8], reference: &str, signers: &Signers) -> Result<(), String> {
    let (signature, signed) = TagRefIter::signature(bytes).ok_or("is not signed")?;
    let tag = TagRef::from_bytes(bytes, Sha1).map_err(|_| "is damaged")?;
    // Otherwise anyone who may push could publish an old signed tag as the newest version.
    if reference.strip_prefix("refs/tags/").is_none_or(|name| name != tag.name) {
        return Err(format!("was signed as {:?}", tag.name));
    }
    let time = tag.tagger().ok().flatten().and_then(|tagger| tagger.time().ok()).ok_or("has no time")?;
    signers.check(signature.data, &signed.to_bstring(), time.seconds)
}

impl Database {
    fn write_files(&self, top: ObjectId, checkout: &mut Checkout) -> Result<(), Error> {
        let mut trees = vec![(PathBuf::new(), top)];
        while let Some((folder, id)) = trees.pop() {
            for entry in TreeRefIter::from_bytes(&self.read(&id, Kind::Tree)?, Sha1) {
                let entry = entry.map_err(damaged)?;
                let name = OsStr::from_bytes(entry.filename);
                let path = folder.join(name);
                if path.file_name() != Some(name) {
                    return Err(refusal(&path, "cannot be a file's name"));
                }
                match entry.mode.kind() {
                    EntryKind::Tree => {
                        checkout.folder(&path)?;
                        trees.push((path, entry.oid.to_owned()));
                    }
                    EntryKind::Blob | EntryKind::BlobExecutable => {
                        checkout.file(&path, self.header(entry.oid)?.size, || self.read(entry.oid, Kind::Blob))?;
                    }
                    EntryKind::Link => {
                        checkout.link(&path, OsStr::from_bytes(&self.read(entry.oid, Kind::Blob)?).as_ref())?
                    }
                    EntryKind::Commit => checkout.unusable(&path, "is a submodule, which becket does not fetch")?,
                }
            }
        }
        Ok(())
    }

    fn header(&self, id: &oid) -> Result<gix_object::Header, Error> {
        self.0.try_header(id).map_err(damaged)?.ok_or_else(|| missing(id))
    }

    fn read(&self, id: &oid, kind: Kind) -> Result<Vec<u8>, Error> {
        let mut buffer = Vec::new();
        let object = self.0.try_find(id, &mut buffer).map_err(damaged)?.ok_or_else(|| missing(id))?;
        object.verify_checksum(id).map_err(|_| Error::unavailable(format!("the object {id} does not match its id")))?;
        match object.kind == kind {
            true => Ok(object.data.to_vec()),
            false => Err(Error::refused(format!("the object {id} is a {}, and not a {kind}", object.kind))),
        }
    }
}

fn missing(id: &oid) -> Error {
    Error::unavailable(format!("the object {id} is missing"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("an object is damaged: {cause}"))
}
