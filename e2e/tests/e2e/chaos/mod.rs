//! Random histories of slips, after which no data may be lost. `hack/chaos` runs many.
//!
//! A round has one cluster and one becket, and its histories run side by side, each in a namespace of its own. The seed
//! decides what happens in which order. It cannot decide how far becket gets between two steps.

mod checks;
mod faults;
mod input;
mod site;
mod slips;

use std::thread::sleep;
use std::time::Duration;

use becket_e2e::*;
use fastrand::Rng;

use self::faults::Faults;
use self::site::Site;

/// Each is a run of slips, after which the input is made whole and everything is checked.
const EPISODES: usize = 2;
const STEPS: usize = 7;
/// A pause may outlast `--grace`.
const LONGEST_PAUSE_MS: u64 = 1500;
const HISTORIES_PER_ROUND: u64 = 25;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_history_loses_data() {
    let (first, count) = (setting("BECKET_CHAOS_SEED", 0), setting("BECKET_CHAOS_HISTORIES", 5));
    let seeds: Vec<_> = (first..first + count).collect();
    for seeds in seeds.chunks(HISTORIES_PER_ROUND as usize) {
        round(seeds);
        eprintln!("histories {} to {} hold", seeds[0], seeds[seeds.len() - 1]);
    }
}

fn round(seeds: &[u64]) {
    let (t, mut random) = (Test::fresh(), Rng::with_seed(!seeds[0]));
    let prunes = (seeds[0] / HISTORIES_PER_ROUND).is_multiple_of(2);
    input::serve_things(&t);
    let mut sites: Vec<_> = seeds.iter().map(|seed| Site::new(&t, *seed, prunes)).collect();
    let mut faults = Faults::start(&t, prunes);
    sites.iter_mut().for_each(checks::after_episode);
    // There must be an earlier state to restore from.
    sites.iter_mut().for_each(Site::make_whole_with_new_input);
    sites.iter_mut().for_each(checks::after_episode);

    for _ in 0..EPISODES {
        sites.iter_mut().for_each(Site::begin_episode);
        for _ in 0..STEPS {
            let fault = faults.step(&t, &mut random);
            for site in &mut sites {
                site.story.extend(fault.clone());
                slips::step(site);
            }
            sleep(Duration::from_millis(random.u64(..LONGEST_PAUSE_MS)));
        }
        faults.end(&t);
        sites.iter_mut().for_each(slips::end);
        sites.iter_mut().for_each(checks::after_episode);
    }

    let mut fresh: Vec<_> = sites.iter().map(Site::fresh_copy).collect();
    fresh.iter_mut().for_each(checks::wait_until_settled);
    sites.iter().zip(&fresh).for_each(|(site, fresh)| checks::assert_equal(site, fresh));

    sites.iter_mut().for_each(slips::prepare_order);
    sites.iter_mut().for_each(slips::give_order);
    sites.iter_mut().for_each(checks::wait_for_order);
    // What the garbage collector takes along goes a moment later.
    sleep(Duration::from_secs(2));
    sites.iter().for_each(checks::assert_nothing_lost);
}
