//! An object, with what the build remembers about it.

use serde_json::Value;

use crate::budget::Budget;
use crate::id::Id;
use crate::node::{Map, NODE_BYTES, Node};
use crate::scalar::check_plain_key;

/// kustomize keeps an object's [`History`] in annotations. So that map exists for patches to add to, and a patch that
/// drops it drops the history. This annotation stands in for them.
pub const HISTORY_ANNOTATION: &str = "internal.config.kubernetes.io/previousNames";

/// Annotations of kustomize's plugins, which it leaves out of its output.
const DROPPED_ANNOTATIONS: [&str; 5] = [
    "alpha.config.kubernetes.io/transformations",
    "config.k8s.io/id",
    "config.kubernetes.io/index",
    "config.kubernetes.io/origin",
    "config.kubernetes.io/path",
];

/// Names are copied into the history, the index and references, so their length is bounded.
const MAX_ID_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct History {
    /// What the object was before each step that may have renamed or moved it, oldest first and without repeats.
    pub ids: Vec<Id>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub needs_hash: bool,
}

pub struct Resource {
    pub node: Node,
    pub id: Id,
    pub history: History,
    /// How many labels and annotations the build has added, by which each shared value gets a number of its own.
    pub pairs_added: usize,
    /// Whether one of them went to several places. If not, a change need not be spread.
    pub has_shared_values: bool,
}

impl Resource {
    pub fn new(node: Node) -> Result<Self, String> {
        check_annotations(&node)?;
        Ok(Self { id: id_of(&node)?, node, history: History::default(), pairs_added: 0, has_shared_values: false })
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.history.ids.iter().chain([&self.id])
    }

    pub fn original_id(&self) -> &Id {
        self.history.ids.first().unwrap_or(&self.id)
    }

    /// Lets later patches and references still find the object by what it is now.
    pub fn remember_id(&mut self) -> Result<(), String> {
        if [&self.id.name, &self.id.scope, &self.id.gvk.kind].iter().any(|part| part.contains(',')) {
            return Err("kustomize cannot track a name with a comma".to_owned());
        }
        if !self.history.ids.last().is_some_and(|last| last.is_same_object(&self.id)) {
            self.history.ids.push(Id { namespace: self.id.scope.clone(), ..self.id.clone() });
        }
        self.annotate()
    }

    pub fn annotate(&mut self) -> Result<(), String> {
        let annotations = self.metadata()?.entry("annotations".to_owned()).or_insert(Node::Map(Map::new()));
        if annotations.is_empty() {
            *annotations = Node::Map(Map::new());
        }
        let annotations = annotations.as_map_mut().ok_or("metadata.annotations must be a map")?;
        annotations.insert(HISTORY_ANNOTATION.to_owned(), Node::string(""));
        Ok(())
    }

    pub fn is_annotated(&self) -> bool {
        self.node.at(&["metadata", "annotations", HISTORY_ANNOTATION]).is_some()
    }

    pub fn metadata(&mut self) -> Result<&mut Map, String> {
        self.node.get_mut("metadata").and_then(Node::as_map_mut).ok_or_else(|| "it is left without metadata".to_owned())
    }

    /// Brings what is derived from the object up to date after a change.
    pub fn refresh(&mut self, budget: &Budget) -> Result<(), String> {
        if self.has_shared_values {
            budget.steps.spend(self.node.spread_changes() / NODE_BYTES)?;
        }
        if !self.is_annotated() {
            self.history = History::default();
        }
        self.id = id_of(&self.node)?;
        budget.steps.spend(16 * (1 + self.history.ids.len()))?;
        // kustomize does not remember a group or version, so earlier ids take the present ones.
        for earlier in &mut self.history.ids {
            earlier.gvk.group.clone_from(&self.id.gvk.group);
            earlier.gvk.version.clone_from(&self.id.gvk.version);
        }
        Ok(())
    }

    /// Whether it is only there for the build, such as the source of a replacement.
    pub fn is_local(&self) -> bool {
        let annotation = self.node.at(&["metadata", "annotations", "config.kubernetes.io/local-config"]);
        annotation.is_some_and(|value| value.text() != "false")
    }

    pub fn into_json(mut self) -> Result<Value, String> {
        if let Some(annotations) = self.metadata()?.get_mut("annotations").and_then(Node::as_map_mut) {
            annotations.retain(|key, _| key != HISTORY_ANNOTATION && !DROPPED_ANNOTATIONS.contains(&key.as_str()));
        }
        check_annotations(&self.node)?;
        turn_into_strings(&mut self.node, "annotations")?;
        self.node.to_json()
    }
}

/// Makes a string of each label or annotation, from its text as written. With none, the map itself goes.
pub fn turn_into_strings(object: &mut Node, field: &str) -> Result<(), String> {
    let Some(metadata) = object.get_mut("metadata").and_then(Node::as_map_mut) else { return Ok(()) };
    match metadata.get_mut(field) {
        None => {}
        Some(empty) if empty.is_empty() => drop(metadata.remove(field)),
        Some(Node::Map(map)) => {
            for (key, value) in map {
                check_plain_key(key).map_err(|cause| format!("metadata.{field}: {cause}"))?;
                *value = Node::string(value.text());
            }
        }
        Some(_) => return Err(format!("metadata.{field} must be a map")),
    }
    Ok(())
}

/// Refuses the annotations by which a file could steer kustomize from within.
pub fn check_annotations(object: &Node) -> Result<(), String> {
    let mut keys = object.at(&["metadata", "annotations"]).and_then(Node::as_map).into_iter().flat_map(Map::keys);
    match keys
        .find(|key| key.starts_with("internal.config.kubernetes.io/") || key.starts_with("internal.config.k8s.io/"))
    {
        Some(key) => Err(format!("the annotation {key} is kustomize's own")),
        None => Ok(()),
    }
}

fn id_of(object: &Node) -> Result<Id, String> {
    let id = Id::of(object);
    let parts = [&id.gvk.group, &id.gvk.version, &id.gvk.kind, &id.namespace, &id.name];
    if id.gvk.kind.is_empty() || id.name.is_empty() {
        Err("it is left without a kind or a name".to_owned())
    } else if parts.into_iter().map(String::len).sum::<usize>() > MAX_ID_BYTES {
        Err(format!("its apiVersion, kind, namespace and name take more than {MAX_ID_BYTES} bytes"))
    } else {
        Ok(id)
    }
}
