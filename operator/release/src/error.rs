use becket_api::Reason;
use becket_apply::{NotReady, Retry};
use becket_plan::{ObjectKey, Owner, ReleaseId};

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Apply(#[from] becket_apply::Error),
    /// With the field at fault and the cause.
    #[error("{0}")]
    InvalidSpec(String),
    #[error("chart: {0}")]
    LocalChart(String),
    #[error("a HelmChart in the namespace {0} must set serviceAccountName")]
    ServiceAccountRequired(String),
    /// `is_watched` says whether a change to the Secret or ConfigMap triggers a reconcile.
    #[error("{message}")]
    Values { message: String, is_watched: bool },
    #[error("dependsOn has a cycle: {0}")]
    DependencyCycle(String),
    #[error(transparent)]
    Source(#[from] becket_source::Error),
    /// A Secret or ConfigMap that the source needs is missing or incomplete.
    #[error("{0}")]
    Credentials(String),
    #[error("the chart cannot be read: {0}")]
    UnreadableArchive(#[source] becket_chart::Error),
    #[error("{0}")]
    UnreadableDirectory(String),
    #[error("the chart is in a git or OCI source: {0}")]
    TreeUnavailable(String),
    #[error(transparent)]
    Render(becket_chart::Error),
    /// The chart rendered, but what it gave cannot be applied.
    #[error("{0}")]
    InvalidOutput(String),
    #[error("{0}")]
    Patch(String),
    #[error("the release {release} belongs to {owner}; give one of the two another releaseName")]
    ReleaseConflict { release: ReleaseId, owner: Owner },
    #[error(
        "the release takes {kibibytes} KiB in Helm's format, and a {kind} holds 1024; leave files out of the chart with \
         .helmignore"
    )]
    TooLarge { kibibytes: usize, kind: String },
    #[error("{key} is forbidden: {account} cannot patch it, so nothing is applied")]
    Forbidden { key: Box<ObjectKey>, account: Box<ObjectKey> },
    #[error(
        "the source no longer offers version {installed}, and becket does not go down to {offered} by itself; to allow \
         that, set `version` to it"
    )]
    Downgrade { installed: String, offered: String },
    #[error("the namespace {0} does not exist; create it, or set createNamespace")]
    NamespaceMissing(String),
    #[error("{crd} would strand the resources {cause}")]
    StrandedResources { crd: Box<ObjectKey>, cause: String },
    #[error("{event} hook: {source}")]
    Hook { event: String, source: Box<Error> },
    /// With how the hook's Job or Pod ended.
    #[error("{0}")]
    HookFailed(String),
    #[error("{0}")]
    Unhealthy(String),
    /// With the cause.
    #[error("cannot roll back: {0}")]
    NoRollback(String),
}

impl Error {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Apply(source) => source.reason(),
            Self::InvalidSpec(_) | Self::LocalChart(_) => Reason::InvalidSpec,
            Self::ServiceAccountRequired(_) => Reason::ServiceAccountRequired,
            Self::Values { .. } => Reason::ValuesUnavailable,
            Self::DependencyCycle(_) => Reason::DependencyCycle,
            Self::Source(source) if source.is_permanent() => Reason::InvalidSpec,
            Self::Source(_)
            | Self::Downgrade { .. }
            | Self::Credentials(_)
            | Self::UnreadableArchive(_)
            | Self::TreeUnavailable(_)
            | Self::UnreadableDirectory(_) => Reason::SourceUnavailable,
            Self::Render(_) | Self::InvalidOutput(_) => Reason::RenderFailed,
            Self::Patch(_) => Reason::PatchFailed,
            Self::ReleaseConflict { .. } => Reason::Conflict,
            Self::TooLarge { .. } => Reason::TooLarge,
            Self::Forbidden { .. } | Self::NamespaceMissing(_) | Self::StrandedResources { .. } => Reason::ApplyFailed,
            Self::Hook { event, .. } if event == "test" => Reason::TestFailed,
            Self::Hook { .. } | Self::HookFailed(_) => Reason::HookFailed,
            Self::Unhealthy(_) => Reason::Unhealthy,
            Self::NoRollback(_) => Reason::RollbackRefused,
        }
    }

    pub fn retry(&self) -> Retry {
        match self {
            Self::Apply(source) => source.retry(),
            Self::Source(source) if source.is_permanent() => Retry::OnChange,
            Self::Source(source) => source.retry_after().map_or(Retry::Backoff, Retry::NotBefore),
            Self::InvalidSpec(_)
            | Self::ServiceAccountRequired(_)
            | Self::Values { is_watched: true, .. }
            | Self::Patch(_)
            | Self::TooLarge { .. }
            | Self::Unhealthy(_) => Retry::OnChange,
            _ => Retry::Backoff,
        }
    }

    pub fn not_ready(&self) -> NotReady {
        NotReady::new(self.reason(), self, self.retry())
    }

    /// For a failed request about one object.
    pub(crate) fn about(key: &ObjectKey, source: becket_cluster::Error) -> Self {
        becket_apply::Error::about(key, source).into()
    }

    /// For a step that finds no revision or operation in the record, although its state implies one.
    pub(crate) fn internal() -> Self {
        becket_apply::Error::Internal.into()
    }
}

impl From<becket_cluster::Error> for Error {
    fn from(source: becket_cluster::Error) -> Self {
        Self::Apply(source.into())
    }
}

impl From<becket_store::Error> for Error {
    fn from(source: becket_store::Error) -> Self {
        Self::Apply(source.into())
    }
}
