//! What `helm template` prints, or writes to a directory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use becket_chart::{Glob, Hook, Release, Rendered, split_documents};

use super::error::{Error, Result};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Start with the files under crds/
    #[arg(long)]
    include_crds: bool,
    /// Leave out hooks and tests
    #[arg(long)]
    no_hooks: bool,
    /// Leave out tests
    #[arg(long)]
    skip_tests: bool,
    /// Print only what these templates give, such as templates/*.yaml
    #[arg(short, long, value_name = "PATTERN", conflicts_with = "output_dir")]
    show_only: Vec<String>,
    /// Write a file for each template under this directory
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Put the release's name in the paths under --output-dir
    #[arg(long)]
    release_name: bool,
}

/// A document, and the path of its template.
type Piece<'a> = (&'a str, &'a [u8]);

/// Output in parts, so that megabytes of CRDs need not be copied to be printed.
pub(super) type Text<'a> = Vec<Cow<'a, [u8]>>;

impl Options {
    /// The standard output. With `--output-dir` this writes the files too.
    pub fn text<'a>(&self, release: &Release, rendered: &'a Rendered) -> Result<Text<'a>> {
        let is_wanted = |hook: &&Hook| !(self.no_hooks || (self.skip_tests && hook.events.iter().any(|e| e == "test")));
        let crds = rendered.crds.iter().filter(|_| self.include_crds).map(|file| (&*file.path, file.data.as_slice()));
        let documents = rendered.documents.iter().map(|document| (&*document.path, document.text.as_bytes()));
        let hooks = rendered.hooks.iter().filter(is_wanted).map(|hook| (&*hook.path, hook.manifest.as_bytes()));
        if let Some(top) = &self.output_dir {
            let own = if self.release_name { top.join(&release.name) } else { top.clone() };
            let pieces = crds.map(|crd| (&**top, crd)).chain(documents.chain(hooks).map(|piece| (&*own, piece)));
            return Ok(vec![write_files(pieces)?.into()]);
        }
        let mut text: Vec<&[u8]> = crds.chain(documents).flat_map(parts).collect();
        while text.pop_if(|last| trim_end(last).is_empty()).is_some() {}
        let last = text.pop().map(trim_end);
        text.extend(last.into_iter().chain([&b"\n"[..]]).chain(hooks.flat_map(parts)));
        if self.show_only.is_empty() {
            return Ok(text.into_iter().map(Cow::Borrowed).collect());
        }
        Ok(vec![self.select(&String::from_utf8_lossy(&text.concat()))?.into()])
    }

    /// Helm cuts its finished output up again, and goes by the comment in each piece.
    fn select(&self, text: &str) -> Result<Vec<u8>> {
        let mut selected = String::new();
        for pattern in &self.show_only {
            let (glob, length) = (Glob::for_paths(pattern)?, selected.len());
            for piece in split_documents(text) {
                let path = piece.split_once("# Source: ").and_then(|(_, rest)| rest.split_once('/')?.1.lines().next());
                if path.is_some_and(|path| glob.matches(path)) {
                    selected.extend(["---\n", piece, "\n"]);
                }
            }
            if selected.len() == length {
                return Err(Error::at("--show-only", format_args!("no template that matches {pattern} has output")));
            }
        }
        Ok(selected.into())
    }
}

/// Drops Unicode's white space. A file under crds/ need not be UTF-8.
fn trim_end(bytes: &[u8]) -> &[u8] {
    let after_last_word = bytes.rsplit(u8::is_ascii_graphic).next().unwrap_or_default();
    let tail = after_last_word.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    let spaces = tail.map_or(0, |tail| tail.valid().len() - tail.valid().trim_end().len());
    &bytes[..bytes.len() - spaces]
}

fn parts((path, text): Piece<'_>) -> [&[u8]; 5] {
    [b"---\n# Source: ", path.as_bytes(), b"\n", text, b"\n"]
}

/// Loading has made sure that no path in a chart leads out of its directory.
fn write_files<'a>(pieces: impl Iterator<Item = (&'a Path, Piece<'a>)>) -> Result<Vec<u8>> {
    let (mut files, mut report) = (BTreeMap::<PathBuf, Vec<u8>>::new(), String::new());
    for (directory, piece) in pieces {
        report += &format!("wrote {}/{}\n", directory.display(), piece.0.replace(char::is_control, " "));
        files.entry(directory.join(piece.0)).or_default().extend(parts(piece).concat());
    }
    for (path, content) in files {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.map_err(|error| Error::at(path.display(), error))?;
    }
    Ok((report + "\n").into())
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(parts: &[impl AsRef<[u8]>]) -> Result<()> {
    let mut stdout = BufWriter::with_capacity(32 << 10, io::stdout().lock());
    match parts.iter().try_for_each(|part| stdout.write_all(part.as_ref())).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::at("standard output", error)),
        _ => Ok(()),
    }
}
