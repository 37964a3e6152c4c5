//! `.Release`, and the rules for its name.

use becket_gotemplate::{Engine, Limits, Value};

use crate::error::{Error, Result};

const MAX_RELEASE_NAME: usize = 53;

/// What templates see as `.Release`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

impl Release {
    /// The name that a template with Sprig's functions gives, as for `--name-template`.
    pub fn name_from(template: &str) -> Result<String> {
        let name = Engine::new(becket_sprig::LIBRARIES, Limits::default()).evaluate(&template.into(), &Value::Nil)?;
        Ok(String::from_utf8_lossy(&name).into_owned())
    }

    pub(super) fn check_name(&self) -> Result<()> {
        let is_label = |label: &str| {
            label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
                && !label.is_empty()
                && label.trim_matches('-') == label
        };
        if self.name.len() <= MAX_RELEASE_NAME && self.name.split('.').all(is_label) {
            return Ok(());
        }
        Err(Error::new(format_args!(
            "the release name {:?} is invalid: use at most {MAX_RELEASE_NAME} lower-case letters, digits, - and ., \
             with a letter or digit at each end",
            self.name
        )))
    }
}
