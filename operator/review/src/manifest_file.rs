//! One file of a manifests directory.

use std::mem::discriminant;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use becket_directory::{Content, File, Reader, State};
use becket_plan::Owner;
use serde_json::Value;

use crate::finding::{Finding, NO_KEY, Place, Severity};
use crate::object::{Lines, Manifest, Role, Source};

#[derive(Clone)]
pub(crate) struct ManifestFile {
    pub owner: Owner,
    pub file: Arc<File>,
    pub objects: Vec<Rc<Manifest>>,
    /// All of it could be read. Otherwise `run` prunes nothing from it.
    pub is_whole: bool,
    /// It has encrypted values, and was read with no key.
    pub has_stand_ins: bool,
    pub findings: Vec<Finding>,
    pub reader: Reader,
}

impl ManifestFile {
    pub fn read(file: Arc<File>, reader: &Reader) -> Self {
        let (owner, whole_file) = (Owner::addon(&file.name), Place::new(&file.path, None));
        let (objects, is_whole, has_stand_ins, findings) = Default::default();
        let mut read =
            Self { owner, file: file.clone(), objects, is_whole, has_stand_ins, findings, reader: reader.clone() };
        let content = match &file.state {
            State::Present { .. } => {
                reader.read(&file).map_err(|error| Some(Finding::error_in(&file.path, &error.to_string())))
            }
            State::Broken(message) => Err(Some(Finding::error_in(&file.path, message))),
            State::Empty => {
                let message = "the file is empty, so what it held stays; to prune that, leave a comment in it";
                Err(Some(Finding::new(Severity::Warning, whole_file, message)))
            }
            State::Unfinished => {
                Err(Some(Finding::new(Severity::Unknown, whole_file, "the file is still being written")))
            }
            State::Skipped | State::Disabled => Err(None),
        };
        match content {
            Ok(content) => read.take(content, &Lines::new(file, reader.clone())),
            Err(finding) => read.findings.extend(finding),
        }
        read
    }

    /// For objects that are in no file.
    pub fn of_objects(objects: &[Value]) -> Self {
        let file = Arc::new(File {
            name: "cluster".into(),
            path: PathBuf::new(),
            root: PathBuf::new(),
            state: State::Skipped,
        });
        let manifest = |body| Manifest::new(body, "default", Role::Owned, Source::Chart(String::new()));
        Self { objects: objects.iter().map(manifest).collect(), is_whole: true, ..Self::read(file, &Reader::default()) }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let bytes = |one: &Self| one.reader.bytes(&one.file).ok();
        discriminant(&self.file.state) == discriminant(&other.file.state)
            && self.findings.len() == other.findings.len()
            && bytes(self).is_some_and(|own| Some(own) == bytes(other))
            && (!self.file.is_kustomization()
                || self.objects.iter().map(|one| &one.json).eq(other.objects.iter().map(|one| &one.json)))
    }

    fn take(&mut self, Content { objects, problems, duplicate_key, stand_ins, .. }: Content, lines: &Rc<Lines>) {
        self.is_whole = problems.is_empty() && duplicate_key.is_none() && stand_ins.unwrap_or(0) == 0;
        self.has_stand_ins = stand_ins.is_some();
        self.findings.extend(stand_ins.map(|left_out| {
            let what = match left_out {
                0 => "its encrypted values".to_owned(),
                count => format!("{count} of its objects, whose kind or name is encrypted"),
            };
            Finding::new(Severity::Note, Place::new(&self.file.path, None), format!("{what}; {NO_KEY}"))
        }));
        self.findings.extend(problems.iter().map(|problem| Finding::error_in(&self.file.path, problem)));
        self.findings.extend(duplicate_key.map(|cause| Finding {
            severity: Severity::Warning,
            ..Finding::error_in(
                &self.file.path,
                &format!("{cause}; the last counts, and nothing is pruned from the file"),
            )
        }));
        let manifest = |(index, body)| Manifest::new(body, "default", Role::Owned, Source::File(lines.clone(), index));
        self.objects = objects.iter().enumerate().map(manifest).collect();
    }
}
