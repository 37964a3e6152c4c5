use std::path::PathBuf;

/// Why a command cannot go on. What goes wrong with one owner is not an error here: it goes into that owner's status.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.with_advice())]
    Cluster(#[from] becket_cluster::Error),
    #[error("{0}; becket needs cluster-admin")]
    Forbidden(#[source] becket_cluster::Error),
    #[error("--selector: {0}")]
    Selector(String),
    #[error(
        "--take-over cannot work on RKE2, whose controller cannot be turned off; annotate each HelmChart with \
         helmcharts.cattle.io/managed-by=becket instead"
    )]
    TakeOverOnRke2,
    #[error("another becket, {0}, runs on this cluster; stop it, or use `becket sync`")]
    OtherLeader(String),
    #[error("cannot read {}; check --manifests", .0.display())]
    UnreadableDirectory(PathBuf),
    /// With the source's URL and the cause.
    #[error("{0}")]
    Source(String),
    /// With the cause, in which secret values are masked.
    #[error("{0}")]
    Inspection(String),
    #[error("{}", becket_apply::Error::Internal)]
    Internal,
}
