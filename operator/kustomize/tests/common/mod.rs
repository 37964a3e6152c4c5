//! Builds a folder on disk with both becket and the real kustomize.

use std::fs;
use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use becket_kustomize::Files;
use becket_yaml::{Duplicates, read_documents};
use serde_json::Value;

pub struct Disk;

impl Files for Disk {
    fn is_folder(&mut self, path: &Path) -> bool {
        path.is_dir()
    }

    fn exists(&mut self, path: &Path) -> bool {
        path.exists()
    }

    fn real_path(&mut self, path: &Path) -> Result<PathBuf, String> {
        path.canonicalize().map_err(|error| error.to_string())
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>, String> {
        fs::read(path).map_err(|error| error.to_string())
    }
}

/// The real program, run with no way to fetch anything: it has no `git`, and its proxy is a closed port.
pub struct Kustomize {
    program: PathBuf,
    proxy: String,
    /// Go's `GOGC`. With `off`, a small build takes a third less time.
    pub garbage_collection: &'static str,
}

impl Kustomize {
    pub fn find() -> io::Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let program = std::env::split_paths(&path).map(|folder| folder.join("kustomize")).find(|file| file.is_file());
        let program = program.ok_or_else(|| io::Error::other("kustomize is not on PATH: hack/tools installs it"))?;
        Ok(Self {
            program,
            proxy: format!("http://{}", TcpListener::bind("127.0.0.1:0")?.local_addr()?),
            garbage_collection: "100",
        })
    }

    /// What it prints, or else its complaint.
    pub fn build(&self, folder: &Path) -> io::Result<Result<String, String>> {
        let mut command = Command::new(&self.program);
        command.env_clear().envs([("PATH", "/nonexistent"), ("HTTP_PROXY", &self.proxy), ("HTTPS_PROXY", &self.proxy)]);
        let output = command.env("GOGC", self.garbage_collection).args(["build", "."]).current_dir(folder).output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
    }
}

/// Where the objects first differ from those that kustomize printed, in content or in order.
pub fn difference(ours: &[Value], printed: &str) -> Option<String> {
    match read_documents(printed, Duplicates::Refuse) {
        Ok(theirs) => differs(&ours.into(), &theirs.into_iter().map(|document| document.value).collect()),
        Err(error) => Some(format!("kustomize's output cannot be read: {error}")),
    }
}

fn differs(ours: &Value, theirs: &Value) -> Option<String> {
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            (0..ours.len()).find_map(|index| Some(format!("/{index}{}", differs(&ours[index], &theirs[index])?)))
        }
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            ours.keys().find_map(|key| Some(format!("/{key}{}", differs(&ours[key], &theirs[key])?)))
        }
        _ => Some(format!(": becket has {:.400}, kustomize has {:.400}", ours.to_string(), theirs.to_string())),
    }
}
