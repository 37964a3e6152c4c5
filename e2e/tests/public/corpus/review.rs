//! `becket render` and `becket check` on the public charts, with the API server and helm as judges.

mod faults;
mod unused;

use std::collections::BTreeSet;

use becket_e2e::*;

use super::helm::Input;

/// Writes a directory whose HelmChart `demo` has this chart, unpacked under `chart/`, and these values.
fn write_site(t: &Test, chart: &Chart, values: &str) {
    chart.write_to(&t.dir().join("site/chart"));
    write_values(t, values);
}

fn write_values(t: &Test, values: &str) {
    let spec = json!({"chart": "./chart", "valuesContent": values});
    let chart = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "demo", "namespace": t.ns()}, "spec": spec});
    t.write("site/demo.yaml", chart.to_string());
}

/// The release's objects, or `None` if it does not render.
fn render(t: &Test, flags: &[&str]) -> Option<Vec<Value>> {
    let output = t.becket(&[&["render", "--manifests", "site"], flags].concat());
    (output.code == 0).then(|| output.stdout.objects().split_off(1))
}

fn findings(t: &Test, severity: &str) -> Vec<String> {
    let report: Value =
        serde_json::from_str(&t.becket(&["check", "--manifests", "site", "-o", "json"]).stdout).unwrap();
    let chosen = items(&report["findings"]).iter().filter(|finding| finding["severity"] == severity);
    chosen.map(|finding| text(&finding["message"]).to_owned()).collect()
}

fn misspell(key: &str, random: &mut fastrand::Rng) -> String {
    let (mut letters, at): (Vec<_>, _) = (key.chars().collect(), random.usize(1..key.len() - 1));
    match random.u8(..4) {
        0 => drop(letters.remove(at)),
        1 => letters.insert(at, letters[at]),
        2 if letters[at] != letters[at + 1] => letters.swap(at, at + 1),
        _ => letters[at] = if letters[at] == 'x' { 'z' } else { 'x' },
    }
    letters.into_iter().collect()
}

/// Two renders for the cluster as it is now. Where they differ, the chart generates a value.
pub struct Foretold([Vec<Value>; 2]);

impl Foretold {
    pub fn of(t: &Test, input: &Input) -> Self {
        t.write("cluster.json", t.becket(&["snapshot"]).ok());
        write_site(t, &Chart::from_archive(&input.archive), &input.values);
        // The first has fixed stand-ins, and so another time than any real render.
        let fixed = render(t, &["--snapshot", "cluster.json"]).unwrap();
        let real = render(t, &["--snapshot", "cluster.json", "--show-secrets"]).unwrap();
        let again = render(t, &["--snapshot", "cluster.json", "--show-secrets"]).unwrap();
        let is_masked = |object: &Value| object["kind"] == "Secret" || object.to_string().contains("***");
        Self([
            real,
            fixed.into_iter().zip(again).map(|(fixed, again)| if is_masked(&fixed) { again } else { fixed }).collect(),
        ])
    }

    /// The release has exactly these objects, and applying them would change none.
    pub fn assert_applied(self, t: &Test) {
        let ([first, second], mut names) = (self.0, BTreeSet::new());
        for (mut object, other) in
            first.into_iter().zip(second).filter(|(one, _)| one["metadata"]["labels"]["becket.dev/owner"].is_string())
        {
            let (kind, name) = (text(&object["kind"]).to_owned(), text(&object["metadata"]["name"]).to_owned());
            let group =
                text(&object["apiVersion"]).rsplit_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
            let path = t.at(text(&object["metadata"]["namespace"])).path(&format!("{kind}{group}"), &name);
            let live = t.raw_get(&path).unwrap();
            take_generated(&mut object, &other, &live);
            let apply = format!("{path}?dryRun=All&force=true&fieldManager=helm");
            let content = |mut object: Value| {
                ["managedFields", "resourceVersion", "generation"]
                    .iter()
                    .for_each(|field| _ = object["metadata"][field].take());
                object["status"].take();
                object
            };
            let applied = t.raw("PATCH", &apply, "application/apply-patch+yaml", &object).unwrap();
            // A controller may write between the two requests.
            let [applied, live, later] = [applied, live, t.raw_get(&path).unwrap()].map(content);
            assert!(
                applied == later || applied == live,
                "render differs from run in {kind} {name}: {}",
                json_patch::diff(&later, &applied)
            );
            names.insert(format!("{kind}/{name}"));
        }
        assert_eq!(names, t.resources("demo").into_iter().collect());
    }
}

fn take_generated(object: &mut Value, other: &Value, live: &Value) {
    match object {
        _ if object == other => {}
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| take_generated(field, &other[name], &live[name]))
        }
        Value::Array(all) => {
            all.iter_mut().enumerate().for_each(|(at, item)| take_generated(item, &other[at], &live[at]))
        }
        _ => *object = live.clone(),
    }
}
