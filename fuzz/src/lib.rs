//! What each fuzz target does with its input. Any failure may be returned; none may panic, hang or exhaust memory.

#![expect(clippy::unwrap_used, reason = "a panic is how a target reports a fault")]

pub mod chart;
pub mod functions;
pub mod manifests;
pub mod sops;
pub mod template;

/// Cuts an input into parts that each start with a line `@NAME`.
fn parts(input: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut parts = Vec::new();
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        match (line.strip_prefix(b"@"), parts.last_mut()) {
            (Some(name), _) => parts.push((String::from_utf8_lossy(name).trim_end().to_owned(), Vec::new())),
            (None, Some((_, content))) => content.extend_from_slice(line),
            (None, None) => {}
        }
    }
    parts
}

/// A quick run of each target without libFuzzer: its seeds, and seeded splices of them.
#[cfg(test)]
mod tests {
    fn survives(run: fn(&[u8]), seeds: &str) {
        let mut random = fastrand::Rng::with_seed(0);
        for seed in seeds.trim_end().split("\n%%\n") {
            run(seed.as_bytes());
            for _ in 0..30 {
                let (at, from) = (random.usize(..seed.len()), random.usize(..seeds.len()));
                let mut input = seed.as_bytes().to_vec();
                let end = seed.len().min(at + random.usize(..4));
                input.splice(at..end, seeds.bytes().skip(from).take(random.usize(..8)));
                let outcome = std::panic::catch_unwind(|| run(&input));
                assert!(outcome.is_ok(), "the input was {}", input.escape_ascii());
            }
        }
    }

    #[test]
    fn no_target_panics_near_its_seeds() {
        survives(super::chart::run, include_str!("../seeds/chart"));
        survives(super::functions::run, include_str!("../seeds/functions"));
        survives(super::manifests::run, include_str!("../seeds/manifests"));
        survives(super::sops::run, include_str!("../seeds/sops"));
        survives(super::template::run, include_str!("../seeds/template"));
    }
}
