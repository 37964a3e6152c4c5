//! `--memory-budget`.

const DEFAULT: usize = 512 << 20;
const LEAST: usize = 16 << 20;
const UNITS: [(&str, usize); 7] =
    [("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30), ("k", 1_000), ("M", 1_000_000), ("G", 1_000_000_000), ("", 1)];

/// Bytes, written as in a pod's `resources`.
pub fn parse(text: &str) -> Result<usize, String> {
    let bytes =
        UNITS.iter().find_map(|(unit, size)| text.strip_suffix(unit)?.parse::<usize>().ok()?.checked_mul(*size));
    let bytes = bytes.ok_or("write a whole number and a unit, such as 512Mi or 2Gi")?;
    if bytes >= LEAST { Ok(bytes) } else { Err(format!("the least is {}Mi", LEAST >> 20)) }
}

/// The budget counts estimates, and not all that becket holds, so it stays well below the cgroup's limit.
pub fn choose(asked: Option<usize>, limit: Option<usize>) -> usize {
    let limit = limit.unwrap_or(usize::MAX);
    let budget = asked.map_or(DEFAULT.min(limit / 2), |asked| asked.min(limit / 4 * 3));
    if asked.is_some_and(|asked| asked > budget) {
        let [budget, limit] = [budget >> 20, limit >> 20];
        tracing::warn!("--memory-budget is cut to {budget} MiB; for more, raise the memory limit of {limit} MiB");
    }
    budget
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_stays_below_the_limit() {
        let bytes = |text| parse(text).ok();
        for (asked, limit, expected) in [
            ("", "", "512Mi"),
            ("", "4Gi", "512Mi"),
            ("", "256Mi", "128Mi"),
            ("2G", "", "2000M"),
            ("1Gi", "1Gi", "768Mi"),
        ] {
            assert_eq!(Some(choose(bytes(asked), bytes(limit))), bytes(expected), "{asked} under {limit}");
        }
        assert_eq!(["512", "-1Gi", "1.5Gi", "99999999999999999Gi"].map(bytes), [None; 4]);
    }
}
