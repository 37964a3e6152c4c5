//! Builds every kustomization below a folder with becket and with the `kustomize` on PATH, and compares the two.
//!
//!     cargo run --profile fuzz -p becket-kustomize --example compare -- FOLDER
//!
//! Kustomizations that lead to a URL or a Helm chart are left out. It fails if becket builds one differently, or builds
//! one that kustomize refuses. CPU time is read from `/proc`, so it needs Linux.

#[path = "../tests/common/mod.rs"]
mod common;

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use becket_kustomize::{FILE_NAMES, build, references};
use becket_yaml::{Reader, decode_text};
use common::{Disk, Kustomize, difference};
use serde_json::Value;

/// Fields whose strings kustomize never takes for a place to load from.
const NEVER_LOADED: [&str; 11] = [
    "annotations",
    "commonAnnotations",
    "commonLabels",
    "images",
    "labels",
    "literals",
    "metadata",
    "patch",
    "source",
    "target",
    "targets",
];

fn main() -> io::Result<ExitCode> {
    let top = std::env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: compare FOLDER"))?;
    let (kustomize, mut folders) = (Kustomize::find()?, Vec::new());
    find_kustomizations(&fs::canonicalize(top)?, &mut folders)?;
    folders.sort();
    let found = folders.len();
    folders.retain(|folder| !needs_network(folder, false, &mut HashSet::new()));

    let (mut equal, mut both_fail, mut refused, mut different, mut ticks) = (0, 0, 0, 0, [0, 0]);
    for folder in &folders {
        let before = cpu_ticks()?;
        let ours = build(folder, &mut Disk);
        let between = cpu_ticks()?;
        let theirs = kustomize.build(folder)?;
        let after = cpu_ticks()?;
        let problem = match (ours, theirs) {
            (Ok(ours), Ok(printed)) => difference(&ours, &printed),
            (Ok(_), Err(complaint)) => Some(format!("only kustomize fails: {complaint:.400}")),
            (Err(_), Err(_)) => {
                both_fail += 1;
                continue;
            }
            (Err(error), Ok(_)) => {
                println!("refused {}: {error}", folder.display());
                refused += 1;
                continue;
            }
        };
        if let Some(problem) = problem {
            println!("DIFFERENT {}: {problem}", folder.display());
            different += 1;
        } else {
            equal += 1;
            ticks = [ticks[0] + between.own - before.own, ticks[1] + after.children - between.children];
        }
    }
    println!("{found} kustomizations, of which {} need the network or Helm", found - folders.len());
    println!("{equal} equal, {refused} refused, {both_fail} fail in both, {different} different");
    println!(
        "becket builds {:.1}% of what kustomize builds",
        100.0 * f64::from(equal) / f64::from(equal + refused + different)
    );
    let [ours, theirs] = ticks.map(|ticks| f64::from(ticks) / 100.0);
    println!("CPU for the equal ones: becket {ours:.2} s, kustomize {theirs:.2} s, ratio {:.3}", ours / theirs);
    Ok(if different == 0 && equal > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find_kustomizations(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    if FILE_NAMES.iter().any(|name| folder.join(name).is_file()) {
        found.push(folder.to_owned());
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            find_kustomizations(&entry.path(), found)?;
        }
    }
    Ok(())
}

/// Errs on the side of leaving out. `is_plugin`: the path holds settings of plugins, which may name URLs of their own.
fn needs_network(path: &Path, is_plugin: bool, seen: &mut HashSet<(PathBuf, bool)>) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    if !seen.insert((path.clone(), is_plugin)) {
        return false;
    }
    if path.is_file() {
        return is_plugin && fs::read(path).is_ok_and(|bytes| looks_remote(&String::from_utf8_lossy(&bytes)));
    }
    let in_file = |bytes: Vec<u8>| {
        let text = decode_text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        let Ok(Some(top)) = Reader::new(&text).and_then(|mut reader| reader.next_document::<Value>()) else {
            return looks_remote(&text);
        };
        let plugins = ["generators", "transformers", "validators"].into_iter().filter_map(|name| top[name].as_array());
        names_remote(&top)
            || plugins.flatten().filter_map(Value::as_str).any(|entry| needs_network(&path.join(entry), true, seen))
    };
    FILE_NAMES.iter().filter_map(|name| fs::read(path.join(name)).ok()).any(in_file)
        || references(&path, &mut Disk).paths.iter().any(|path| needs_network(path, is_plugin, seen))
}

fn names_remote(value: &Value) -> bool {
    match value {
        Value::String(text) => looks_remote(text),
        Value::Array(items) => items.iter().any(names_remote),
        Value::Object(map) => map.iter().any(|(name, value)| {
            name.to_lowercase().starts_with("helmchart")
                || (!NEVER_LOADED.contains(&name.as_str()) && names_remote(value))
        }),
        _ => false,
    }
}

fn looks_remote(text: &str) -> bool {
    let text = text.to_lowercase();
    ["://", "github.com", "@", "helmchartinflation"].iter().any(|sign| text.contains(sign))
}

/// User and system time, in hundredths of a second.
struct Ticks {
    own: u32,
    children: u32,
}

fn cpu_ticks() -> io::Result<Ticks> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
    match fields.filter_map(|field| field.parse::<u32>().ok()).collect::<Vec<_>>()[..] {
        [user, system, child_user, child_system] => {
            Ok(Ticks { own: user + system, children: child_user + child_system })
        }
        _ => Err(io::Error::other("cannot read /proc/self/stat")),
    }
}
