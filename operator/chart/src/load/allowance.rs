//! Limits on a chart's size, which loading checks file by file.

use std::io::Read;
use std::sync::Arc;

use becket_memory::Meter;

use crate::error::{Error, Result};
use crate::file::File;

const MIB: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 5 * MIB;
pub(super) const MAX_CHART_BYTES: u64 = 100 * MIB;
pub(super) const MAX_ENTRIES: u64 = 100_000;
const MAX_PATH_BYTES: usize = 4096;
/// About what it takes to keep track of one file.
const ENTRY_BYTES: u64 = 256;

/// What a chart has used of the limits, with all the archives inside it.
#[derive(Default)]
pub(crate) struct Allowance {
    bytes: u64,
    entries: u64,
    /// With headers, and with entries that are skipped.
    pub(super) tar_bytes: u64,
    meter: Meter,
}

impl Allowance {
    pub(crate) fn hold(&mut self, bytes: u64) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_CHART_BYTES {
            return Err(too_large());
        }
        self.meter.cover((self.bytes + self.entries * ENTRY_BYTES) as usize).map_err(Error::new)
    }

    /// Counts a file or a directory.
    pub(super) fn admit(&mut self, path: &str) -> Result<()> {
        self.entries += 1;
        self.bytes += path.len() as u64;
        if self.entries > MAX_ENTRIES {
            Err(Error::new(format_args!("the chart has more than the limit of {MAX_ENTRIES} files and directories")))
        } else if path.len() > MAX_PATH_BYTES {
            Err(Error::new(format_args!("a path is longer than the limit of {MAX_PATH_BYTES} bytes")))
        } else {
            Ok(())
        }
    }

    pub(super) fn read(&mut self, path: String, size: u64, content: impl Read) -> Result<File> {
        if size > MAX_FILE_BYTES {
            return Err(Error::new(format_args!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES / MIB)));
        }
        self.hold(size)?;
        let mut data = Vec::with_capacity(size as usize);
        content.take(size).read_to_end(&mut data).map_err(|error| Error::new(error).within(&path))?;
        if (data.len() as u64) < size {
            return Err(Error::new("the file is cut short").within(&path));
        }
        if data.starts_with(b"\xEF\xBB\xBF") {
            data.drain(..3);
        }
        Ok(File { path, data: Arc::new(data) })
    }
}

pub(super) fn too_large() -> Error {
    Error::new(format_args!("the chart is larger than the limit of {} MiB, unpacked", MAX_CHART_BYTES / MIB))
}
