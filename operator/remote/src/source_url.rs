//! Reads one git or OCI URL of `--manifests` or `--cluster-values`.

use std::path::{Component, Path, PathBuf};

use becket_source::Reference;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::versions;

const GIT_SCHEMES: [&str; 4] = ["git+https", "git+http", "git+ssh", "git+file"];

/// A repository. It has no `Debug`, as a git URL may hold a password.
#[derive(Clone, PartialEq)]
pub(crate) enum Repository {
    /// Without `git+`.
    Git(Url),
    /// `oci://HOST/NAME`
    Oci(String),
}

pub(crate) struct SourceUrl {
    pub repository: Repository,
    /// A branch, tag, version range, commit or digest. Empty for the default.
    pub reference: String,
    /// Within the tree.
    pub path: PathBuf,
}

impl Repository {
    /// Without a login.
    pub fn shown(&self) -> String {
        match self {
            Self::Git(url) => format!("git+{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]),
            Self::Oci(address) => address.clone(),
        }
    }
}

impl SourceUrl {
    /// `None` for a local path. No error quotes the URL, as the secret parts of a faulty one are unknown.
    pub fn parse(text: &str) -> Option<Result<Self, String>> {
        let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        if text.split_once(':').is_some_and(|(start, _)| start.starts_with("git@") && !start.contains('/')) {
            return Some(Err("write git@HOST:REPO as git+ssh://git@HOST/REPO".into()));
        }
        let (scheme, rest) = text.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme))?;
        Some(Self::from_parts(&scheme.to_ascii_lowercase(), rest))
    }

    fn from_parts(scheme: &str, rest: &str) -> Result<Self, String> {
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (address, path) = rest.split_once("//").unwrap_or((rest, ""));
        let (address, reference) = (address.trim_end_matches('/'), reference_in(query)?);
        let (repository, reference) = match scheme.strip_prefix("git+") {
            Some(transport) if GIT_SCHEMES.contains(&scheme) => (git(transport, address)?, reference),
            None if scheme == "oci" => oci(address, reference)?,
            _ => return Err(format!("a URL must start with {}:// or oci://", GIT_SCHEMES.join("://, "))),
        };
        let is_name = !reference.contains(|c: char| c.is_whitespace() || "~^*?[\\".contains(c));
        if reference.contains(char::is_control) || !(is_name || versions::range(&reference).is_some()) {
            return Err(format!("{reference:?} is not a branch, a tag, a version range or a commit"));
        }
        Ok(Self { repository, reference, path: within_tree(&decoded(path))? })
    }
}

pub(crate) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// It is not read as a form, as `+` is part of many tags.
fn reference_in(query: &str) -> Result<String, String> {
    match query.strip_prefix("ref=").filter(|value| !value.contains('&')) {
        // An unset variable in a script must not select the default branch.
        Some("") => Err("?ref= is empty".into()),
        Some(value) if value.contains("//") => Err("//PATH goes before ?ref=".into()),
        Some(value) => Ok(decoded(value)),
        None if query.is_empty() => Ok(String::new()),
        None => Err("only ?ref=REF may follow the path".into()),
    }
}

fn within_tree(path: &str) -> Result<PathBuf, String> {
    let names = Path::new(path).components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir));
    let path: PathBuf = names.collect();
    match path.components().any(|part| part == Component::ParentDir) {
        true => Err("the path after // may not hold `..`".into()),
        false => Ok(path),
    }
}

fn git(transport: &str, address: &str) -> Result<Repository, String> {
    let form = if transport == "file" { "/PATH" } else { "HOST[:PORT]/REPO" };
    let invalid = || format!("write the repository as git+{transport}://{form}, with any password percent-encoded");
    let url = Url::parse(&format!("{transport}://{address}")).map_err(|_| invalid())?;
    // `user:12/34@host` has a password with a slash, but parses as the host `user` and its port.
    let is_ambiguous = url.port().is_some() && url.path().contains('@');
    match url.has_host() == (transport == "file") || url.fragment().is_some() || is_ambiguous {
        true => Err(invalid()),
        false => Ok(Repository::Git(url)),
    }
}

fn oci(address: &str, in_query: String) -> Result<(Repository, String), String> {
    let invalid = || "write the artifact as oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:HEX".to_owned();
    let (host, name) = address.split_once('/').ok_or_else(invalid)?;
    let (name, digest) = name.split_once('@').map_or((name, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = name.split_once(':').map_or((name, None), |(name, tag)| (name, Some(tag)));
    let reference = match digest.or(tag).map(decoded) {
        Some(_) if !in_query.is_empty() => return Err("give either a tag or ?ref=, not both".into()),
        Some(reference) => reference,
        None if in_query.is_empty() => "latest".to_owned(),
        None => in_query,
    };
    let address = format!("oci://{}/{name}", host.to_ascii_lowercase());
    let whole = match versions::range(&reference) {
        Some(_) if digest.is_none() => address.clone(),
        _ if digest.is_some() || reference.starts_with("sha256:") => format!("{address}@{reference}"),
        _ => format!("{address}:{reference}"),
    };
    let Reference { tag, digest, .. } = Reference::parse(&whole).map_err(|_| invalid())?;
    Ok((Repository::Oci(address), digest.map(|hex| format!("sha256:{hex}")).or(tag).unwrap_or(reference)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str) -> Result<String, String> {
        let SourceUrl { repository, reference, path } = SourceUrl::parse(text).unwrap()?;
        Ok(format!("{} | {} | {reference}", repository.shown(), path.display()))
    }

    #[test]
    fn a_url_has_a_repository_a_path_and_a_reference() {
        let hex = "ab".repeat(32);
        for (text, expected) in [
            ("git+https://h.test/o/r.git//a/b?ref=main", "git+https://h.test/o/r.git | a/b | main"),
            ("git+https://me:pw@H.test:8443/r/", "git+https://h.test:8443/r |  | "),
            ("git+ssh://git@h.test:2222/o/r//./a/?ref=v1.0.0+b", "git+ssh://h.test:2222/o/r | a | v1.0.0+b"),
            ("git+file:///srv/r//a%20b?ref=%3E%3D1.2 <2", "git+file:///srv/r | a b | >=1.2 <2"),
            ("oci://h.test:5000/o/r", "oci://h.test:5000/o/r |  | latest"),
            ("oci://h.test/r:v1//a", "oci://h.test/r | a | v1"),
            ("oci://h.test/r:^1.2", "oci://h.test/r |  | ^1.2"),
            ("oci://h.test/r?ref=1.x", "oci://h.test/r |  | 1.x"),
            (&format!("oci://h.test/r:v1@sha256:{hex}"), &format!("oci://h.test/r |  | sha256:{hex}")),
        ] {
            assert_eq!(parts(text).as_deref(), Ok(expected));
        }
        assert!(["manifests", "./git+https://h.test/r", "/srv/a"].iter().all(|path| SourceUrl::parse(path).is_none()));
    }

    #[test]
    fn a_faulty_url_is_explained_and_not_quoted() {
        for (text, expected) in [
            ("https://me:hunter2@h.test/r", "must start with git+https://"),
            ("git+ssh://git@h.test:o/r", "HOST[:PORT]/REPO"),
            ("git+https://me:12/hunter2@h.test/r", "percent-encoded"),
            ("git+file://relative/r", "git+file:///PATH"),
            ("git+https://h.test/r//a/%2e%2e/..", "may not hold `..`"),
            ("git+https://h.test/r?token=hunter2", "only ?ref="),
            ("git+https://h.test/r?ref=", "is empty"),
            ("git+https://h.test/r?ref=main//a", "//PATH goes before"),
            ("git@h.test:o/r.git", "git+ssh://git@HOST/REPO"),
            ("git+https://h.test/r?ref=a%0Ab", "is not a branch"),
            ("oci://me:hunter2@h.test/r", "oci://HOST/NAME:TAG"),
            ("oci://h.test/r:", "oci://HOST/NAME:TAG"),
            ("oci://h.test/r:a?ref=b", "not both"),
        ] {
            let error = parts(text).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
        }
    }

    #[test]
    fn no_url_leads_out_of_its_tree() {
        let pieces = ["git+https://", "oci://", "h", "/", "//", "..", "%2e", "%2f", "?ref=", "@", ":", "é", "#", "1.x"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let rest: String = (0..random.usize(..9)).map(|_| pieces[random.usize(2..pieces.len())]).collect();
            if let Some(Ok(url)) = SourceUrl::parse(&format!("{}h/r{rest}", pieces[random.usize(..2)])) {
                assert!(url.path.components().all(|part| matches!(part, Component::Normal(_))), "{rest}");
            }
        }
    }
}
