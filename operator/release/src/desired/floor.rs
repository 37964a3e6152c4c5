//! Keeping a version range from going down by itself, as it would when an index loses an entry.

use becket_semver::{Constraint, Version};

use crate::spec::Spec;

/// Whether `offered` is lower than `installed`, although the HelmChart still allows that. Only a repository or a registry
/// chooses among versions.
pub(super) fn is_downgrade(spec: &Spec, installed: &str, offered: &str) -> bool {
    let chart = &spec.chart;
    let has_tag = chart.chart.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
    let is_chosen =
        chart.chart_content.is_empty() && !has_tag && (!chart.repo.is_empty() || chart.chart.starts_with("oci://"));
    is_chosen && is_lower_within(chart.version.trim(), installed, offered)
}

fn is_lower_within(range: &str, installed: &str, offered: &str) -> bool {
    let range = Constraint::parse(if range.is_empty() { "*" } else { range });
    match (range, Version::parse(installed), Version::parse(offered)) {
        (Ok(range), Ok(installed), Ok(offered)) => offered < installed && range.matches(&installed),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_range_that_still_allows_the_installed_version_holds_it() {
        for (range, offered, expected) in [
            ("1.x", "1.1.0", true),
            ("", "1.1.0", true),
            ("1.x", "1.3.0", false),
            ("1.1.x", "1.1.0", false),
            ("1.1.0", "1.1.0", false),
        ] {
            assert_eq!(is_lower_within(range, "1.2.0", offered), expected, "{range} {offered}");
        }
    }
}
