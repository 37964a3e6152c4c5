use becket_api::Reason;
use becket_api::names::SYSTEM_NAMESPACE;
use becket_plan::{ObjectKey, ReleaseId};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a newer becket wrote the Secret {SYSTEM_NAMESPACE}/{0}; run that version")]
    NewerRecord(String),
    /// The message leaves the source out, as that may quote a value.
    #[error(
        "the record in the Secret {SYSTEM_NAMESPACE}/{name} is intact, but this becket does not understand it; run \
         the version that wrote it, or restore the Secret"
    )]
    UnknownRecord { name: String, source: serde_json::Error },
    #[error("the Secret {0} changed while it was read")]
    RecordChanged(String),
    #[error("cannot read becket's record in {SYSTEM_NAMESPACE}: {}", describe(.0))]
    ReadRecord(#[source] becket_cluster::Error),
    #[error("cannot store becket's record in {SYSTEM_NAMESPACE}: {}", describe(.0))]
    WriteRecord(#[source] becket_cluster::Error),
    #[error("the history of the release {release}: {}", describe(source))]
    History { release: ReleaseId, source: becket_cluster::Error },
}

impl Error {
    pub fn reason(&self) -> Reason {
        match self {
            Self::NewerRecord(_) | Self::UnknownRecord { .. } => Reason::RecordUnreadable,
            Self::RecordChanged(_) | Self::ReadRecord(_) | Self::WriteRecord(_) => Reason::ApiError,
            Self::History { source, .. } if describe(source).contains("because it is being terminated") => {
                Reason::Terminating
            }
            Self::History { .. } if self.is_not_found() => Reason::ApiError,
            Self::History { source, .. } => source.reason(),
        }
    }

    /// The message for someone at a terminal, with what to do about it.
    pub fn with_advice(&self) -> String {
        match self {
            Self::ReadRecord(source) | Self::History { source, .. } => source.with_advice(),
            _ => self.to_string(),
        }
    }

    /// When a revision is created, this means that its namespace is missing.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::History { source, .. } if source.has_code(404))
    }
}

/// The server's message as it may be shown for a Secret, with no value quoted.
fn describe(error: &becket_cluster::Error) -> String {
    error.describe(&ObjectKey::new("", "Secret", "", ""))
}
