//! Reads a gzipped tar archive into memory. Nothing is ever unpacked to disk.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::allowance::{Allowance, MAX_CHART_BYTES, MAX_ENTRIES, too_large};
use crate::error::{Error, Result};
use crate::file::File;

/// The files, and a header and padding for each. It also bounds long names, which the tar crate reads whole.
const MAX_TAR_BYTES: u64 = MAX_CHART_BYTES + MAX_ENTRIES * 1024;

pub(crate) fn archive(mut gzip: impl BufRead, allowance: &mut Allowance) -> Result<Vec<File>> {
    if !gzip.fill_buf().map_err(Error::new)?.starts_with(b"\x1F\x8B") {
        return Err(Error::new("this is not a chart: expected a directory or a gzipped tar archive"));
    }
    let stream = BufReader::with_capacity(1 << 16, MultiGzDecoder::new(gzip)).take(MAX_TAR_BYTES - allowance.tar_bytes);
    let mut tar = tar::Archive::new(stream);
    let files = files(&mut tar, allowance);
    let left = tar.into_inner().limit();
    allowance.tar_bytes = MAX_TAR_BYTES - left;
    if left == 0 { Err(too_large()) } else { files }
}

fn files(tar: &mut tar::Archive<impl Read>, allowance: &mut Allowance) -> Result<Vec<File>> {
    let damaged = |error: io::Error| Error::new(error).within("the archive is damaged");
    let mut files = Vec::new();
    for entry in tar.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        allowance.admit(&name)?;
        let kind = entry.header().entry_type();
        if matches!(kind, EntryType::Directory | EntryType::XGlobalHeader | EntryType::XHeader) || name.ends_with('/') {
            continue;
        }
        let path = path_in_chart(&name).ok_or_else(|| {
            Error::new(format_args!("the archive's entry {name:?} does not lie inside the chart's directory"))
        })?;
        files.push(allowance.read(path, entry.size(), entry)?);
    }
    Ok(files)
}

/// The clean path below the archive's top directory, whatever that is called.
fn path_in_chart(name: &str) -> Option<String> {
    let (top, rest) = name.split_once('\\').or_else(|| name.split_once('/'))?;
    let mut parts = Vec::new();
    for part in rest.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    let path = parts.join("/");
    let has_drive = matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    let escapes = path.is_empty() || path.starts_with("..") || rest.starts_with(['/', '\\']) || has_drive;
    (!escapes && top != "Chart.yaml").then_some(path)
}
