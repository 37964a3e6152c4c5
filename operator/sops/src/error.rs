use std::path::PathBuf;

/// Why an encrypted file cannot be used. It is shown after the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is encrypted with SOPS, and becket has no key; pass --sops-key or set SOPS_AGE_KEY_FILE")]
    NoKey,
    #[error("it is encrypted with SOPS, and the key file {} cannot be used: {cause}", path.display())]
    KeyFile { path: PathBuf, cause: String },
    #[error(
        "it is encrypted with SOPS for {0}, and becket has none of those keys; add becket's key with `sops updatekeys`"
    )]
    OtherKeys(String),
    #[error("it is encrypted with SOPS for {0}, and becket reads only age keys; add one with `sops updatekeys`")]
    OtherKeyType(String),
    #[error("it is encrypted with SOPS, and its `sops` block is damaged: {0}")]
    Metadata(String),
    #[error("it is encrypted with SOPS, and {field} {cause}")]
    Value { field: String, cause: &'static str },
    #[error(
        "it is encrypted with SOPS, and its MAC does not match, so it was changed without `sops edit` or is cut off"
    )]
    Mac,
}
