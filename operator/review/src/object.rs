//! An object that `run` would apply.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use becket_api::names::ENCRYPTED;
use becket_apply::manifest::defines;
use becket_cluster::Discovery;
use becket_directory::{File, Reader};
use becket_plan::json::text;
use becket_plan::{Identity, Object, ObjectKey, is_marked_keep};
use becket_yaml::Outline;
use serde_json::Value;

use crate::finding::Place;

pub(crate) struct Manifest {
    /// As if its kind were namespaced, which is known only once all CRDs are.
    assumed_key: ObjectKey,
    pub api_version: String,
    pub role: Role,
    pub source: Source,
    pub is_kept: bool,
    /// For a CRD, the group and the kind that it defines.
    pub defines: Option<(String, String)>,
    /// The body as it was written. Parsed, a large site would take ten times the memory.
    pub json: Box<str>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Role {
    /// It is applied, repaired and pruned for its owner.
    Owned,
    /// With its events.
    Hook(Vec<String>),
    /// It is under a chart's `crds/`, so it is only created if it is missing.
    Shipped,
}

pub(crate) enum Source {
    /// With its position among the file's objects.
    File(Rc<Lines>, usize),
    /// With the path of the template, or of the file under `crds/`.
    Chart(String),
}

/// Where the fields of one file's objects stand. That is worked out only if a finding needs it.
pub(crate) struct Lines {
    pub file: Arc<File>,
    reader: Reader,
    outlines: OnceCell<Vec<Outline>>,
}

impl Manifest {
    /// `namespace` is the default.
    pub fn new(body: &Value, namespace: &str, role: Role, source: Source) -> Rc<Self> {
        let mut assumed_key = ObjectKey::of(body);
        if assumed_key.namespace.is_empty() {
            assumed_key.namespace = namespace.into();
        }
        Rc::new(Self {
            assumed_key,
            api_version: text(body, "/apiVersion").into(),
            role,
            source,
            is_kept: is_marked_keep(body),
            defines: defines(body).map(|(group, kind)| (group.into(), kind.into())),
            json: serde_json::to_string(body).unwrap_or_default().into(),
        })
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.assumed_key.is(group, kind)
    }

    /// It may be wrongly true, but spares parsing most objects.
    pub fn has_encrypted_fields(&self) -> bool {
        self.json.contains(ENCRYPTED)
    }

    /// For the kinds that are known to be namespaced.
    pub fn namespaced_key(&self) -> &ObjectKey {
        &self.assumed_key
    }

    pub fn key(&self, discovery: &Discovery) -> ObjectKey {
        let ObjectKey { group, kind, namespace, name } = &self.assumed_key;
        let is_namespaced = discovery.preferred(group, kind).is_none_or(|kind| kind.namespaced);
        ObjectKey::new(group, kind, if is_namespaced { namespace } else { "" }, name)
    }

    pub fn body(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// As it would be sent to the API server.
    pub fn to_object(&self, discovery: &Discovery, owner: &Identity) -> Object {
        let namespace = Some(self.key(discovery).namespace).filter(|namespace| !namespace.is_empty());
        // With `crds: upgrade`, what is under `crds/` has an owner but names no release.
        let is_template = matches!(&self.source, Source::Chart(path) if path.contains("/templates/"));
        let identity = Identity { id: owner.id.clone(), release: owner.release.clone().filter(|_| is_template) };
        Object::new(self.body(), namespace.as_deref(), (self.role == Role::Owned).then_some(&identity))
    }

    /// For an object of a file, the line of this field. `below` counts lines into the field's text.
    pub fn place(&self, field: &[impl AsRef<str>], below: Option<usize>) -> Option<Place> {
        let Source::File(lines, index) = &self.source else { return None };
        let read = || lines.reader.outlines(&lines.file).into_iter().map(|(_, outline)| outline).collect();
        let outline = lines.outlines.get_or_init(read).get(*index).map(|outline| outline.closest(field));
        let line =
            outline.map(|outline| outline.block_line.zip(below).map_or(outline.line, |(start, below)| start + below));
        Some(Place::new(&lines.file.path, line))
    }

    pub fn start(&self) -> Option<Place> {
        self.place(&[""; 0], None)
    }
}

impl Lines {
    pub fn new(file: Arc<File>, reader: Reader) -> Rc<Self> {
        Rc::new(Self { file, reader, outlines: OnceCell::new() })
    }
}
