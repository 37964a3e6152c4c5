//! Compares seeded, generated kustomizations with what the real kustomize makes of them.
//!
//! `KUSTOMIZE_SEEDS=500..5000` tries others. The files of a case that differs are kept, and the failure says where.

#[path = "../common/mod.rs"]
mod common;
mod dice;
mod kustomizations;
mod objects;

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use common::{Disk, Kustomize, difference};

enum Outcome {
    Equal,
    BothFail,
    Refused(String),
    Different(String),
}

#[cfg(test)]
fn seeds() -> Range<u64> {
    let Ok(given) = env::var("KUSTOMIZE_SEEDS") else { return 0..500 };
    let (start, end) = given.split_once("..").expect("a range such as 500..5000");
    start.parse().unwrap()..end.parse().unwrap()
}

#[cfg(test)]
fn compare(kustomize: &Kustomize, seed: u64) -> Outcome {
    let top = tempfile::tempdir().unwrap();
    let (files, folder) = kustomizations::generate(seed);
    for (path, bytes) in files {
        let path = top.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let folder = top.path().join(folder);
    let problem = match (becket_kustomize::build(&folder, &mut Disk), kustomize.build(&folder).unwrap()) {
        (Err(_), Err(_)) => return Outcome::BothFail,
        (Err(error), Ok(_)) => return Outcome::Refused(format!("seed {seed}: {}", error.cause)),
        (Ok(_), Err(complaint)) => Some(format!("only kustomize fails: {complaint}")),
        (Ok(ours), Ok(printed)) => difference(&ours, &printed),
    };
    problem.map_or(Outcome::Equal, |problem| {
        Outcome::Different(format!("seed {seed} in {}: {problem}", top.keep().display()))
    })
}

#[test]
fn generated_kustomizations_give_the_objects_that_kustomize_gives() {
    let (mut kustomize, left) = (Kustomize::find().unwrap(), Mutex::new(seeds()));
    kustomize.garbage_collection = "off";
    let next = || left.lock().unwrap().next();
    let work = || std::iter::from_fn(next).map(|seed| compare(&kustomize, seed)).collect::<Vec<_>>();
    let outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let (total, mut equal, mut refused, mut different) = (outcomes.len(), 0, Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Outcome::Equal => equal += 1,
            Outcome::BothFail => {}
            Outcome::Refused(cause) => refused.push(cause),
            Outcome::Different(problem) => different.push(problem),
        }
    }
    println!(
        "{}\nof {total}: {equal} equal, {} refused, {} different",
        refused.join("\n"),
        refused.len(),
        different.len()
    );
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert!(refused.len() * 100 <= total * 3, "more than 3% are refused");
    assert!(equal * 100 >= total * 70, "fewer than 70% can be built, so the cases test too little");
}
