//! Estimates of the memory that a release takes while it is stored, applied and compared.

use becket_memory::Meter;

use crate::error::{Error, Result};

/// Text is in the record, in the record's JSON, in Helm's format, in the wanted objects and in the live ones.
const COPIES_OF_TEXT: usize = 6;
/// Objects are parsed as they are wanted, as they were before, and as they are live.
const COPIES_OF_OBJECTS: usize = 3;
/// A chart's own files are copied several times on their way into Helm's format, which has them in base64.
const COPIES_OF_FILES: usize = 8;

/// A running estimate, which is reserved in the memory budget as it grows.
#[derive(Default)]
pub(crate) struct Footprint {
    bytes: usize,
    meter: Meter,
}

impl Footprint {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn add_text(&mut self, bytes: usize) -> Result<()> {
        self.add(bytes, COPIES_OF_TEXT)
    }

    pub fn add_objects(&mut self, bytes: usize) -> Result<()> {
        self.add(bytes, COPIES_OF_OBJECTS)
    }

    pub fn add_files(&mut self, bytes: usize) -> Result<()> {
        self.add(bytes, COPIES_OF_FILES)
    }

    fn add(&mut self, bytes: usize, copies: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes.saturating_mul(copies));
        self.meter.cover(self.bytes).map_err(Error::new)
    }
}
