//! Unpacks a layer that is a gzipped tar.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::checkout::{Checkout, refusal, within};
use crate::error::Error;
use crate::limits::{MAX_ENTRIES, too_many_entries};

/// The tar crate reads a long name or a PAX header into memory, whatever its size.
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Fails once it has given as many bytes as are allowed.
struct Limited<'a, R> {
    reader: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowed.get().checked_sub(count as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("a header is too large"))?);
        Ok(count)
    }
}

/// `start` is taken off each path.
pub(super) fn unpack(layer: impl Read, start: &Path, checkout: &mut Checkout) -> Result<(), Error> {
    let damaged = |error: io::Error| Error::refused(format!("a layer is not a whole gzipped tar: {error}"));
    let allowed = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Limited { reader: MultiGzDecoder::new(layer), allowed: &allowed });
    for (index, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        let whole = within(&entry.path().map_err(damaged)?)?;
        let (path, size) = (whole.strip_prefix(start).unwrap_or(&whole), entry.size());
        match entry.header().entry_type() {
            _ if index > MAX_ENTRIES => return Err(too_many_entries()),
            EntryType::Directory => checkout.folder(path)?,
            EntryType::Symlink => checkout.link(path, &entry.link_name().map_err(damaged)?.unwrap_or_default())?,
            EntryType::Regular => checkout.file(path, size, || {
                let mut content = vec![0; usize::try_from(size).unwrap_or_default()];
                allowed.set(size);
                entry.read_exact(&mut content).map(|()| content).map_err(damaged)
            })?,
            // `git archive` puts the commit there.
            EntryType::XGlobalHeader => {}
            _ => return Err(refusal(path, "is not a file, a folder or a symbolic link")),
        }
        allowed.set(MAX_HEADER_BYTES);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    fn layer(entries: &[(&str, EntryType, usize)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, kind, size) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(*size as u64);
            header.set_cksum();
            archive.append(&header, &*vec![b'x'; *size]).unwrap();
        }
        let mut packed = GzEncoder::new(Vec::new(), Compression::none());
        packed.write_all(&archive.into_inner().unwrap()).unwrap();
        packed.finish().unwrap()
    }

    fn unpacked(layer: &[u8]) -> Result<u64, String> {
        let dir = tempfile::tempdir().unwrap();
        let mut checkout = Checkout::new(dir.path().to_owned(), Vec::new());
        unpack(layer, "d".as_ref(), &mut checkout).map_err(|error| error.to_string())?;
        Ok(dir.path().join("a").metadata().unwrap().len())
    }

    #[test]
    fn only_a_whole_archive_of_plain_entries_is_unpacked() {
        let file = ("./d/a", EntryType::Regular, 100_000);
        let good = layer(&[("d/", EntryType::Directory, 0), file, ("d/b", EntryType::Regular, 1)]);
        assert_eq!(unpacked(&good), Ok(100_000));
        for (layer, expected) in [
            (good[..50_000].to_vec(), "not a whole gzipped tar"),
            (good[..101_400].to_vec(), "not a whole gzipped tar"),
            (layer(&[("d/../../a", EntryType::Regular, 1)]), "leads out of the tree"),
            (layer(&[file, ("d/b", EntryType::Link, 0)]), "b is not a file"),
            (layer(&[("name", EntryType::GNULongName, 100_000), file]), "a header is too large"),
        ] {
            assert!(unpacked(&layer).unwrap_err().contains(expected), "{expected}");
        }
    }
}
