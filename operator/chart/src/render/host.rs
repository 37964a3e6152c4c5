//! How templates ask about the cluster, and a record of the capabilities that they asked about.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// Answers `lookup` for an API version, kind, namespace and name: the object, the list if the name is empty, and
/// null or an empty object if there is none.
pub type Lookup = Box<AnswerLookup>;
pub(super) type AnswerLookup = dyn Fn(&str, &str, &str, &str) -> Result<serde_json::Value, String> + Send;

/// What functions and methods reach through the engine.
pub(super) struct Host {
    pub lookup: Option<Rc<AnswerLookup>>,
    pub questions: Rc<RefCell<Questions>>,
}

/// The capabilities that a render depended on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Asked {
    /// Each `APIVersions.Has`, with its answer.
    pub api_versions: BTreeMap<String, bool>,
    /// The list may have been read as a whole.
    pub all_api_versions: bool,
    pub kube_version: bool,
}

#[derive(Default)]
pub(super) struct Questions {
    pub asked: Asked,
    /// The list was fetched, and `Has` has not followed. Any use but one `Has` a fetch counts as reading it all.
    pub list_is_out: bool,
}

impl Questions {
    pub fn finish(self) -> Asked {
        Asked { all_api_versions: self.asked.all_api_versions || self.list_is_out, ..self.asked }
    }
}
