//! Indexes the pack that a server has sent.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use flate2::bufread::ZlibDecoder;
use gix_hash::Kind::Sha1;
use gix_pack::data::{Entry, header};
use gix_utils::progress::Discard;

use crate::error::Error;
use crate::limits::{MAX_ENTRIES, MAX_FILE_BYTES, MAX_TREE_BYTES, too_large, too_many_entries};

pub(super) const MAX_OBJECT_BYTES: Option<usize> = Some(MAX_FILE_BYTES as usize);
/// Beside a tree's entries, a pack has the top tree, the commit and perhaps a tag.
const MAX_OBJECTS: usize = MAX_ENTRIES + 3;

/// Makes an object directory of the pack's folder, and returns that.
pub(super) fn index(pack: &Path) -> Result<PathBuf, Error> {
    let open = || File::open(pack).map(BufReader::new).map_err(Error::disk);
    check_sizes(&mut open()?)?;
    let packs = pack.with_file_name("pack");
    fs::create_dir(&packs).map_err(Error::disk)?;
    let options = gix_pack::bundle::write::Options { alloc_limit_bytes: MAX_OBJECT_BYTES, ..Default::default() };
    let (never, bases) = (AtomicBool::new(false), None::<gix_object::find::Never>);
    gix_pack::Bundle::write_to_directory(&mut open()?, Some(&packs), &mut Discard, &never, bases, Sha1, options)
        .map_err(damaged)?;
    Ok(pack.with_file_name(""))
}

/// Indexing builds every object, and a few kilobytes of deltas can stand for gigabytes. So the sizes that the entries
/// state are added up first.
fn check_sizes(pack: &mut BufReader<File>) -> Result<(), Error> {
    let (mut start, mut total) = ([0; 12], 0);
    pack.read_exact(&mut start).map_err(damaged)?;
    let (_, count) = header::decode(&start).map_err(damaged)?;
    if count as usize > MAX_OBJECTS {
        return Err(too_many_entries());
    }
    for _ in 0..count {
        let entry = Entry::from_read(pack, 0, Sha1.len_in_bytes()).map_err(damaged)?;
        let (mut data, mut size) = (ZlibDecoder::new(&mut *pack), entry.decompressed_size);
        if entry.header.is_delta() {
            let [_of_base, of_result] = [read_size(&mut data)?, read_size(&mut data)?];
            size = size.max(of_result);
        }
        if size > MAX_FILE_BYTES {
            return Err(Error::refused(format!("it has a file that is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        total += size;
        if total > MAX_TREE_BYTES {
            return Err(too_large());
        }
        // One byte more, so that the end of the stream is read too.
        io::copy(&mut data.take(entry.decompressed_size + 1), &mut io::sink()).map_err(damaged)?;
    }
    Ok(())
}

/// Seven bits to a byte, the lowest first.
fn read_size(delta: &mut impl Read) -> Result<u64, Error> {
    let (mut size, mut byte) = (0, [0]);
    for shift in (0..u64::BITS).step_by(7) {
        delta.read_exact(&mut byte).map_err(damaged)?;
        size |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] & 0x80 == 0 {
            break;
        }
    }
    Ok(size)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the pack is damaged, or cannot be stored: {cause}"))
}
