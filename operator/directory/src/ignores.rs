//! The `.becketignore` files of a walk, which have the rules of `.gitignore`.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::bytes::{decode, read_bytes};
use crate::error::Error;
use crate::trees::Trees;

pub(crate) const IGNORE_FILE: &str = ".becketignore";
/// Every pattern is compiled at each scan.
const MAX_PATTERNS: usize = 10_000;

/// By the folder that each is in, as the user reaches it.
#[derive(Default)]
pub(crate) struct Ignores(HashMap<PathBuf, Gitignore>);

impl Ignores {
    /// If this fails, the folder must not be read, as any of its files may be one that is to be left out.
    pub fn add(&mut self, folder: &Path, real_file: &Path) -> io::Result<()> {
        let (shown, mut builder) = (Path::new(IGNORE_FILE), GitignoreBuilder::new(""));
        let bytes = read_bytes(real_file, &Trees::default()).map_err(io::Error::other)?;
        for (line, number) in decode(shown, &bytes).map_err(io::Error::other)?.lines().zip(1..) {
            let fault = |cause: String| io::Error::other(Error::at(shown, Some(number), cause));
            if number > MAX_PATTERNS {
                return Err(fault(format!("it has more than {MAX_PATTERNS} lines")));
            }
            builder.add_line(None, line).map_err(|error| fault(error.to_string()))?;
        }
        self.0.insert(folder.to_owned(), builder.build().map_err(io::Error::other)?);
        Ok(())
    }

    /// The nearest file that has a rule for the path decides.
    pub fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let folders = path.ancestors().skip(1).take_while(|_| !self.0.is_empty());
        let mut verdicts =
            folders.filter_map(|folder| Some(self.0.get(folder)?.matched(path.strip_prefix(folder).ok()?, is_folder)));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
