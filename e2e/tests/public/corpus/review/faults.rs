//! `check` reports what a strict dry run refuses, at the template's line, and nothing else.

use std::sync::atomic::{AtomicUsize, Ordering};

use becket_e2e::*;
use fastrand::Rng;

use super::super::helm::inputs;
use super::super::{SELECTION, for_each_chart};
use super::{findings, misspell, render, write_site, write_values};

const SLIPS_PER_CHART: usize = 11;
static REFUSED: AtomicUsize = AtomicUsize::new(0);
static FOUND: AtomicUsize = AtomicUsize::new(0);

fn dry_run(t: &Test, object: &Value) -> Output {
    let create = ["create", "--dry-run=server", "--validate=strict", "--filename"];
    Output::of(t.command("kubectl").args(create).arg(t.write("object.json", object.to_string())))
}

/// The server's complaint. A kind that it lacks has none.
fn refusal(t: &Test, object: &Value) -> Option<String> {
    let output = dry_run(t, object);
    let is_excused =
        ["AlreadyExists", "no matches for kind", "NotFound"].iter().any(|excuse| output.stderr.contains(excuse));
    (output.code != 0 && !is_excused).then_some(output.stderr)
}

#[test]
fn check_reports_no_error_that_the_server_does_not() {
    for_each_chart(SELECTION, |chart| {
        let (t, inputs, mut confirmed) = (Test::shared(), inputs(chart), Vec::new());
        write_site(&t, &Chart::from_archive(&inputs[0].archive), "");
        for input in &inputs {
            write_values(&t, &input.values);
            let errors = findings(&t, "error");
            // The renderer is compared with helm elsewhere.
            let Some(objects) = (!errors.is_empty()).then(|| render(&t, &["--show-secrets"])).flatten() else {
                continue;
            };
            for error in errors {
                let is_named = |object: &&Value| {
                    error.contains(&format!(" {} ", text(&object["kind"])))
                        && error.contains(&format!("{}: ", text(&object["metadata"]["name"])))
                };
                // These two errors hold also for a kind that the server lacks.
                let needs_no_schema = error.contains("does not serve") || error.contains("it has no name");
                let is_refused = objects.iter().filter(is_named).any(|object| {
                    if needs_no_schema { dry_run(&t, object).code != 0 } else { refusal(&t, object).is_some() }
                });
                assert!(is_refused, "with {}, the server accepts what check refuses: {error}", input.label);
                confirmed.push(error);
            }
        }
        format!("{} sets of values; errors that the server has too: {confirmed:?}", inputs.len())
    });
}

/// The line with a misspelt key or a value of another type, if it is a line with a key that the output has.
fn slip(line: &str, output: &str, random: &mut Rng) -> Option<String> {
    let (start, value) = line.split_once(':').filter(|(_, value)| value.is_empty() || value.starts_with(' '))?;
    let key = start.trim_start_matches([' ', '-']);
    if key.len() < 4 || !key.chars().all(|c| c.is_ascii_alphabetic()) || !output.contains(&format!("\"{key}\":")) {
        return None;
    }
    Some(match value.trim() {
        value if random.bool() && !value.is_empty() && !value.starts_with(['|', '>']) && !value.contains("indent") => {
            format!("{start}: {}", ["12", "text", "true", "[a]", "{a: b}"][random.usize(..5)])
        }
        _ => format!("{}{}:{value}", start.strip_suffix(key)?, misspell(key, random)),
    })
}

fn templates(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    crate::entries(folder)
        .into_iter()
        .flat_map(|path| if path.is_dir() { templates(&path) } else { vec![path] })
        .collect()
}

#[test]
fn check_finds_the_slips_that_the_server_refuses_at_their_lines() {
    for_each_chart("podinfo", |chart| {
        let (t, inputs) = (Test::shared(), inputs(chart));
        let mut random = Rng::with_seed(chart.bytes().map(u64::from).sum());
        write_site(&t, &Chart::from_archive(&inputs[0].archive), "");
        let sound = inputs.iter().find_map(|input| {
            write_values(&t, &input.values);
            render(&t, &[]).filter(|objects| !objects.is_empty() && findings(&t, "error").is_empty())
        });
        let Some(sound) = sound else { return "it renders nothing by itself".into() };
        let (root, output) = (t.dir().join("site/chart"), json!(sound).to_string());
        let printed = t.becket(&["render", "--manifests", "site"]).stdout;
        let mut files = templates(&root.join("templates"));
        files.retain(|file| {
            printed.contains(&format!("{}\n", file.strip_prefix(&root).unwrap().display()))
                || file.extension().is_some_and(|end| end == "tpl")
        });
        let (mut refused, mut missed) = (0, Vec::new());
        for _ in (0..2000).take_while(|_| !files.is_empty()) {
            let file = &files[random.usize(..files.len())];
            let original = crate::read_text(file);
            let mut lines: Vec<_> = original.split('\n').map(str::to_owned).collect();
            let index = random.usize(..lines.len());
            let Some(slipped) = slip(&lines[index], &output, &mut random) else { continue };
            lines[index].clone_from(&slipped);
            std::fs::write(file, lines.join("\n")).unwrap();
            // A masked Secret is no valid one.
            let changed = render(&t, &[])
                .unwrap_or_default()
                .into_iter()
                .zip(&sound)
                .find(|(new, old)| new != *old && new["kind"] != "Secret");
            if let Some(complaint) =
                changed.and_then(|(new, old)| refusal(&t, &new).filter(|_| refusal(&t, old).is_none()))
            {
                let place = format!("{}:{}:", file.strip_prefix(&root).unwrap().display(), index + 1);
                let errors = findings(&t, "error");
                missed.extend(
                    (!errors.iter().any(|error| error.contains(&place)))
                        .then(|| format!("\n  {place} {slipped:?}: {complaint:.300} {:.400}", errors.join("; "))),
                );
                refused += 1;
            }
            std::fs::write(file, original).unwrap();
            if refused == SLIPS_PER_CHART {
                break;
            }
        }
        REFUSED.fetch_add(refused, Ordering::Relaxed);
        FOUND.fetch_add(refused - missed.len(), Ordering::Relaxed);
        format!("{} of {refused} slips found{}", refused - missed.len(), missed.concat())
    });
    let (found, refused) = (FOUND.load(Ordering::Relaxed), REFUSED.load(Ordering::Relaxed));
    println!("check found {found} of the {refused} slips that the server refuses");
    assert!(refused > 0 && found * 100 >= refused * 95);
}
