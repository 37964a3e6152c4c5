//! Chooses the branch or tag that a reference stands for. Everything here is pure.

use becket_semver::{Constraint, Version};

use crate::error::Error;

/// What an earlier poll chose.
#[derive(Clone, Copy, Default)]
pub(crate) struct Last<'a> {
    pub name: Option<&'a str>,
    /// A person has said that it may go to a lower version, or to another kind of name.
    pub is_sync: bool,
}

/// A bare version, such as `1.2`, is the name of a branch or tag.
pub(crate) fn range(reference: &str) -> Option<Constraint> {
    let has_wildcard = reference.split('.').skip(1).any(|part| part.eq_ignore_ascii_case("x"));
    let is_range = has_wildcard || reference.contains(['^', '~', '*', '<', '>', '=', '|', ' ', ',']);
    is_range.then(|| Constraint::parse(reference).ok())?
}

/// One of `names`. Those are git's full names, or a registry's tags. A name that is spelt as the reference wins over a
/// range, as `1.x` may be a branch.
pub(crate) fn choose<'a>(reference: &str, names: &[&'a str], last: Last<'_>) -> Result<&'a str, Error> {
    let binding = last.name.filter(|_| !last.is_sync);
    let is_exact = |name: &str| name == reference || short(name) == reference;
    // Whoever may push a tag must not be able to take the place of a branch.
    if let Some(name) = binding.filter(|name| is_exact(name)) {
        let gone = || Error::unavailable(format!("{name} no longer exists"));
        return names.iter().copied().find(|listed| *listed == name).ok_or_else(gone);
    }
    let exact: Vec<_> = names.iter().copied().filter(|name| is_exact(name) && binding.is_none()).collect();
    match (&exact[..], range(reference)) {
        ([name], _) => Ok(name),
        ([], Some(range)) => highest(reference, &range, names, binding),
        ([], None) => Err(Error::unavailable(format!("no branch or tag is called {reference}{}", advice(reference)))),
        _ => Err(Error::unavailable(format!("{reference} is ambiguous; write {}", exact.join(" or ")))),
    }
}

fn highest<'a>(text: &str, range: &Constraint, names: &[&'a str], floor: Option<&str>) -> Result<&'a str, Error> {
    let fitting = names.iter().filter_map(|name| Some((version(name).filter(|one| range.matches(one))?, *name)));
    let (found, name) = fitting.max().ok_or_else(|| Error::unavailable(format!("no tag is in the range {text}")))?;
    match floor.filter(|floor| version(floor).is_some_and(|floor| floor > found)) {
        Some(floor) => Err(Error::unavailable(format!(
            "{floor} is gone, and a range never goes down by itself; `becket sync` with no name goes to {name}"
        ))),
        None => Ok(name),
    }
}

/// A tag such as `20260101` is no version. A registry's tag has `_` for `+`.
fn version(name: &str) -> Option<Version> {
    let tag = name.strip_prefix("refs/tags/").unwrap_or(name);
    Version::parse_strict(&tag.strip_prefix('v').unwrap_or(tag).replace('_', "+")).ok()
}

fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/")).unwrap_or(name)
}

fn advice(reference: &str) -> &'static str {
    let is_hex = reference.len() >= 7 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex { "; write a commit with all its 40 digits" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_leads_to_one_name() {
        for (reference, names, last, is_sync, expected) in [
            ("main", "H/main H/main2 T/v1.0.0", "", false, "H/main"),
            ("main", "H/main T/main", "", false, "main is ambiguous"),
            ("main", "H/main T/main", "H/main", false, "H/main"),
            ("main", "T/main", "H/main", false, "H/main no longer exists"),
            ("main", "T/main", "H/main", true, "T/main"),
            ("refs/tags/main", "H/main T/main", "", false, "T/main"),
            ("1.2", "T/1.2.3", "", false, "no branch or tag is called 1.2"),
            ("abc1234", "", "", false, "no branch or tag is called abc1234; write a commit"),
            ("1.x", "H/1.x T/1.2.0", "", false, "H/1.x"),
            ("1.x", "T/1.2.0", "H/1.x", false, "H/1.x no longer exists"),
            ("1.x", "H/1.x T/1.2.0", "T/1.2.0", false, "T/1.2.0"),
            (">=1", "T/v1.9.0 T/v1.10.0 T/2.0.0-rc.1 T/20260101 H/3.0.0", "", false, "T/v1.10.0"),
            ("^1", "1.0.0 1.1.0_b latest", "", false, "1.1.0_b"),
            ("^1", "T/v1.0.0", "T/v1.1.0", false, "T/v1.1.0 is gone"),
            ("^1", "T/v1.0.0", "T/v1.1.0", true, "T/v1.0.0"),
            ("^2", "T/v1.0.0", "", false, "no tag is in the range ^2"),
        ] {
            let [names, last, expected] =
                [names, last, expected].map(|text| text.replace("H/", "refs/heads/").replace("T/", "refs/tags/"));
            let last = Last { name: Some(&*last).filter(|name| !name.is_empty()), is_sync };
            match choose(reference, &names.split_whitespace().collect::<Vec<_>>(), last) {
                Ok(name) => assert_eq!(name, expected),
                Err(error) => assert!(expected.contains(' ') && error.to_string().starts_with(&expected), "{error}"),
            }
        }
    }
}
