use std::time::Duration;

use becket_api::Reason;
use becket_memory::Refusal;
use becket_plan::ObjectKey;

use crate::{NotReady, Retry};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] becket_cluster::Error),
    #[error(transparent)]
    Store(#[from] becket_store::Error),
    #[error("{key}: {}", source.describe(key))]
    Object { key: Box<ObjectKey>, source: becket_cluster::Error },
    #[error("{template}: {source}")]
    InTemplate { template: String, source: Box<Error> },
    #[error("{key} belongs to {owner}")]
    Conflict { key: Box<ObjectKey>, owner: String },
    /// With the server's message.
    #[error("{0}")]
    InvalidPatch(String),
    #[error("{rejection}; nothing is deleted: {source}")]
    NotRecreated { rejection: String, source: Box<Error> },
    /// With what deleting and creating again would lose, or could not undo.
    #[error("{0}")]
    UnsafeToRecreate(String),
    #[error("{key} could not be {attempt}: {}", source.describe(key))]
    DryRun { key: Box<ObjectKey>, attempt: &'static str, source: becket_cluster::Error },
    /// With how long the backoff still lasts.
    #[error("becket created the objects again only a moment ago, so it waits before it does so once more")]
    RecreatedRecently(Duration),
    #[error("{0} cannot be applied either")]
    HeldUp(ObjectKey),
    #[error("{}", self.not_ready().message)]
    Several(Vec<Error>),
    #[error(transparent)]
    Memory(Refusal),
    #[error("becket met a fault of its own; please report it with the log")]
    Internal,
}

impl Error {
    /// For a failed request about one object.
    pub fn about(key: &ObjectKey, source: becket_cluster::Error) -> Self {
        Self::Object { key: Box::new(key.clone()), source }
    }

    pub fn conflict(key: &ObjectKey, owner: impl ToString) -> Self {
        Self::Conflict { key: Box::new(key.clone()), owner: owner.to_string() }
    }

    /// `Ok` if there are none.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let errors: Vec<_> = errors.into_iter().collect();
        if errors.is_empty() { Ok(()) } else { Err(Self::Several(errors)) }
    }

    pub fn reason(&self) -> Reason {
        match self {
            Self::Cluster(source) | Self::Object { source, .. } => source.reason(),
            Self::Store(source) => source.reason(),
            Self::Conflict { .. } => Reason::Conflict,
            Self::InvalidPatch(_) | Self::RecreatedRecently(_) | Self::HeldUp(_) => Reason::InvalidPatch,
            Self::NotRecreated { source, .. } | Self::InTemplate { source, .. } => source.reason(),
            Self::DryRun { source, .. } if source.is_transient() => Reason::ApiError,
            Self::DryRun { .. } | Self::UnsafeToRecreate(_) => Reason::ReinstallRefused,
            Self::Several(_) => self.not_ready().reason,
            Self::Memory(Refusal::Busy { .. }) => Reason::Progressing,
            Self::Memory(Refusal::TooLarge { .. }) => Reason::TooLarge,
            Self::Internal => Reason::InternalError,
        }
    }

    pub fn retry(&self) -> Retry {
        match self {
            Self::RecreatedRecently(left) => Retry::After(*left),
            Self::NotRecreated { source, .. } => source.retry(),
            Self::Several(_) => self.not_ready().retry,
            Self::Memory(_) => Retry::OnChange,
            _ => Retry::Backoff,
        }
    }

    pub fn not_ready(&self) -> NotReady {
        match self {
            Self::Several(all) => {
                NotReady::join(all.iter().map(Self::not_ready)).unwrap_or_else(|| Self::Internal.not_ready())
            }
            _ => NotReady::new(self.reason(), self, self.retry()),
        }
    }
}
