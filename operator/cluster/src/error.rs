use std::fmt;

use becket_api::Reason;
use becket_plan::{ObjectKey, Rejection};
use tower::BoxError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the cluster: {0}; pass --kubeconfig or set KUBECONFIG")]
    Config(#[source] Cause),
    #[error("{}", .0.describe(&ObjectKey::default()))]
    Rejected(Box<Rejection>),
    #[error("cannot reach the API server: {0}")]
    Transport(#[source] Cause),
    #[error("the API server's answer cannot be read: {0}")]
    Decode(#[from] serde_json::Error),
    #[error("{0:?} cannot be an object's name or namespace")]
    Name(String),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
    #[error("the cluster does not serve {kind} in {api_version}; install its CRD")]
    UnknownKind { api_version: String, kind: String },
    #[error("the API group {0} is unavailable")]
    GroupUnavailable(String),
    #[error("this instance may no longer be the leader, so it does not write")]
    Fenced,
    #[error(
        "the kind {0} cannot be listed, so there is no telling what a delete would take along; repair its API or webhook"
    )]
    Unlisted(String),
    #[error("the API server does not serve the new schema of its CRD yet")]
    StaleSchema,
    #[error("{0} holds data, so it is not deleted")]
    HoldsData(Box<ObjectKey>),
}

impl Error {
    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.rejection().is_some_and(|rejection| rejection.code == code)
    }

    /// Whether the same request may well pass later, with no change by anyone.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Rejected(rejection) => rejection.is_transient(),
            Self::Transport(_) | Self::Decode(_) | Self::GroupUnavailable(_) | Self::Fenced | Self::StaleSchema => true,
            Self::Unlisted(_)
            | Self::Config(_)
            | Self::Name(_)
            | Self::Request(_)
            | Self::UnknownKind { .. }
            | Self::HoldsData(_) => false,
        }
    }

    /// The reason to put in a status.
    pub fn reason(&self) -> Reason {
        match self {
            Self::UnknownKind { .. } => Reason::KindMissing,
            _ if self.is_transient() => Reason::ApiError,
            _ => Reason::ApplyFailed,
        }
    }

    /// The message for a request about this object, with none of its values.
    pub fn describe(&self, key: &ObjectKey) -> String {
        self.rejection().map_or_else(|| self.to_string(), |rejection| rejection.describe(key))
    }

    /// The message for someone at a terminal, with what to do about it.
    pub fn with_advice(&self) -> String {
        let advice = match self {
            Self::Transport(_) | Self::Decode(_) => {
                "check that the cluster is up, and that the kubeconfig names the right one"
            }
            _ if self.has_code(401) => "renew the kubeconfig's credentials",
            _ if self.has_code(403) => "use a kubeconfig or a --context with more rights",
            _ if self.is_transient() => "try again",
            _ => return self.to_string(),
        };
        format!("{self}; {advice}")
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let rejection = serde_json::to_value(&status).and_then(serde_json::from_value);
                rejection.map_or_else(Self::Decode, Self::Rejected)
            }
            kube::Error::SerdeError(error) => Self::Decode(error),
            kube::Error::Service(error) => error.into(),
            error => Self::Transport(Cause(error.into())),
        }
    }
}

/// An error from one of becket's own layers comes back boxed, and is unpacked here.
impl From<BoxError> for Error {
    fn from(error: BoxError) -> Self {
        error.downcast::<Self>().map_or_else(|other| Self::Transport(Cause(other)), |own| *own)
    }
}

/// A library's error. It is shown with all its sources, as the outermost alone often says only "client error".
#[derive(Debug)]
pub struct Cause(pub(crate) BoxError);

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.0.to_string();
        for source in std::iter::successors(self.0.source(), |source| source.source()).map(ToString::to_string) {
            if !text.contains(&source) {
                text = format!("{text}: {source}");
            }
        }
        // These name only the libraries' layers.
        formatter.write_str(&text.replace("ServiceError: ", "").replace("client error (Connect): ", ""))
    }
}

impl std::error::Error for Cause {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0)
    }
}
