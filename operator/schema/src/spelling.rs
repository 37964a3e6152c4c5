//! Suggesting the name that was meant.

/// Comparing two names costs the product of their lengths.
const LONGEST_NAME: usize = 100;

/// The candidate that is spelt most like `name`, if any is near enough to be a slip.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = Some(name.to_lowercase()).filter(|name| name.len() <= LONGEST_NAME)?;
    let rate = |candidate: &str| {
        let other = candidate.to_lowercase();
        let distance = strsim::osa_distance(&wanted, &other);
        // Such as `replicas` for `replicaCount`.
        let shared = wanted.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let starts_alike = shared >= 5 && shared + 1 >= wanted.len().min(other.len());
        (distance <= wanted.len().div_ceil(4) || starts_alike).then_some(distance)
    };
    let others = candidates.into_iter().filter(|candidate| *candidate != name && candidate.len() <= LONGEST_NAME);
    others
        .filter_map(|candidate| Some((rate(candidate)?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, one)| one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        for (name, expected) in [
            ("imgae", Some("image")),
            ("Image", Some("image")),
            ("replicas", Some("replicaCount")),
            ("tags", Some("tag")),
            ("port", None),
        ] {
            assert_eq!(nearest(name, ["image", "replicaCount", "tag"]), expected, "{name}");
        }
    }
}
