//! `check` calls a misspelt key unused, and never one that changes the output.

use std::sync::atomic::{AtomicUsize, Ordering};

use becket_e2e::*;
use fastrand::Rng;

use super::super::for_each_chart;
use super::super::helm::inputs;
use super::{findings, misspell, render, write_site, write_values};

const SLIPS_PER_FILE: usize = 2;
static SEEDED: AtomicUsize = AtomicUsize::new(0);
static FOUND: AtomicUsize = AtomicUsize::new(0);

/// The path of each key, at any depth.
fn keys(value: &Value, path: &[String]) -> Vec<Vec<String>> {
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field, true));
    let all = fields.chain(items(value).iter().enumerate().map(|(at, item)| (at.to_string(), item, false)));
    let below = |(key, inner, is_key): (String, &Value, bool)| {
        let path = [path, &[key]].concat();
        is_key.then(|| path.clone()).into_iter().chain(keys(inner, &path))
    };
    all.flat_map(below).collect()
}

/// The values with this key under another name, or without it.
fn renamed(values: &Value, path: &[String], name: Option<&str>) -> String {
    let (mut values, (key, parents)) = (values.clone(), path.split_last().unwrap());
    let pointer: String = parents.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
    let map = values.pointer_mut(&pointer).unwrap().as_object_mut().unwrap();
    let value = map.remove(key).unwrap();
    map.extend(name.map(|name| (name.to_owned(), value)));
    values.to_string()
}

fn unused(t: &Test) -> Vec<String> {
    let path = |warning: &String| {
        Some(warning.split_once("no template uses the value ")?.1.split("; did you").next()?.to_owned())
    };
    findings(t, "warning").iter().filter_map(path).collect()
}

#[test]
fn check_tells_a_misspelt_value_from_one_that_is_used() {
    for_each_chart("podinfo coredns", |chart| {
        let (t, inputs, mut report) = (Test::shared(), inputs(chart), String::new());
        let mut random = Rng::with_seed(chart.bytes().map(u64::from).sum());
        write_site(&t, &Chart::from_archive(&inputs[0].archive), "");
        let output = |values: &str| {
            write_values(&t, values);
            render(&t, &[])
        };
        for input in &inputs[1..] {
            let (Some(sound), Some(values)) = (output(&input.values), input.values.objects().pop()) else { continue };
            let (called_unused, mut keys) = (unused(&t), keys(&values, &[]));
            for path in keys.iter().filter(|path| called_unused.contains(&path.join("."))) {
                assert!(
                    output(&renamed(&values, path, None)).as_ref() == Some(&sound),
                    "{}: {path:?} is used",
                    input.label
                );
                report += &format!("\n  {}: {} is unused", input.label, path.join("."));
            }
            keys.retain(|path| path.last().is_some_and(|key| key.len() >= 4 && key.is_ascii()));
            random.shuffle(&mut keys);
            let mut seeded = 0;
            for path in keys.iter().take(10) {
                let name = misspell(path.last().unwrap(), &mut random);
                let without = output(&renamed(&values, path, None)).filter(|without| *without != sound);
                // A key that a chart passes on whole is used, however it is spelt.
                if without.is_none() || output(&renamed(&values, path, Some(&name))) != without {
                    continue;
                }
                let slipped = [&path[..path.len() - 1], &[name]].concat().join(".");
                match unused(&t).iter().any(|found| format!("{slipped}.").starts_with(&format!("{found}."))) {
                    true => _ = FOUND.fetch_add(1, Ordering::Relaxed),
                    false => report += &format!("\n  {}: MISSED {slipped}", input.label),
                }
                SEEDED.fetch_add(1, Ordering::Relaxed);
                seeded += 1;
                if seeded == SLIPS_PER_FILE {
                    break;
                }
            }
        }
        format!("{} files of values{report}", inputs.len() - 1)
    });
    let (found, seeded) = (FOUND.load(Ordering::Relaxed), SEEDED.load(Ordering::Relaxed));
    println!("check found {found} of {seeded} misspelt values");
    assert!(seeded > 0 && found * 100 >= seeded * 95);
}
