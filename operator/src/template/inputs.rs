//! The user's values, from files and flags.

use std::fs::File;
use std::io::{self, Read};

use becket_chart::Values;
use becket_source::Request;

use super::error::{Error, Result};
use super::source;

const MAX_FILE_MIB: u64 = 64;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// A values file, a URL, or - for standard input
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',')]
    files: Vec<String>,
    /// Values in JSON: a.b=[1],c={"d":2}, or one object
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Values, where true, null and whole numbers are typed: a.b=1,c[0]=x,d={y,z}
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Values that are all strings
    #[arg(long, value_name = "KEY=TEXT")]
    set_string: Vec<String>,
    /// Values that are the contents of files
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// One string, with no escapes
    #[arg(long, value_name = "KEY=TEXT")]
    set_literal: Vec<String>,
}

impl Options {
    /// As in Helm, flags apply by kind, wherever they stand.
    pub fn read(&self, files: &mut Files) -> Result<Values> {
        let mut values = Values::default();
        for name in self.files.iter().filter(|name| !name.is_empty()) {
            values.merge_yaml(shown(name), &files.read(name)?)?;
        }
        self.set_json.iter().try_for_each(|text| values.set_json(text))?;
        self.set.iter().try_for_each(|text| values.set(text))?;
        self.set_string.iter().try_for_each(|text| values.set_string(text))?;
        for text in &self.set_file {
            values.set_file(text, |name| files.read(name).map_err(|error| error.to_string()))?;
        }
        self.set_literal.iter().try_for_each(|text| values.set_literal(text))?;
        Ok(values)
    }
}

/// Reads what `-f` and `--set-file` name.
pub(super) struct Files {
    /// Helm will be given the same names.
    read_again: bool,
    standard_input: Vec<u8>,
}

impl Files {
    pub fn new(read_again: bool) -> Self {
        Self { read_again, standard_input: Vec::new() }
    }

    pub fn standard_input(&self) -> &[u8] {
        &self.standard_input
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        if is_url(name) {
            let fetched = source::fetch(&Request { chart: name.into(), ..Request::default() })?;
            return read_bounded(&*fetched).map_err(|error| Error::at(shown(name), error));
        }
        let content = if name.trim() == "-" {
            read_bounded(io::stdin()).inspect(|content| self.standard_input.extend(content))
        } else {
            File::open(name).and_then(|file| match self.read_again && !file.metadata()?.is_file() {
                true => Err(io::Error::other("--compare needs a regular file, or - for standard input")),
                false => read_bounded(file),
            })
        };
        content.map_err(|error| Error::at(shown(name), error))
    }
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    match reader.take((MAX_FILE_MIB << 20) + 1).read_to_end(&mut content)? as u64 > MAX_FILE_MIB << 20 {
        true => Err(io::Error::other(format!("larger than the limit of {MAX_FILE_MIB} MiB"))),
        false => Ok(content),
    }
}

fn is_url(name: &str) -> bool {
    name.starts_with("http://") || name.starts_with("https://")
}

/// Of a URL only the file's name, as the rest may hold a password or a token.
fn shown(name: &str) -> &str {
    match name.trim() {
        "-" => "standard input",
        url if is_url(url) => url.split(['?', '#']).next().and_then(|url| url.rsplit(['/', '@']).next()).unwrap_or(""),
        _ => name,
    }
}
