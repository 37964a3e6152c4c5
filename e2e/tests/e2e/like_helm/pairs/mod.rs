//! Random pairs of chart versions, each through install, upgrade and uninstall with helm 3, helm 4 and becket.
//! `hack/pairs` runs many.

mod generator;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use becket_e2e::*;

use self::generator::{CRD, KINDS, Part, Role, chart, pair};
use super::accepted::things_in_two_versions;
use crate::repair::objects::Objects;

const SIDE_BY_SIDE: usize = 8;
/// What the server chooses for each object anew.
const ALLOCATED: [&str; 2] = ["clusterIP", "clusterIPs"];

/// By kind and name.
type Snapshot = BTreeMap<(&'static str, String), Value>;

#[test]
fn becket_ends_where_helm_does() {
    let setting = |name: &str, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("BECKET_PAIRS_SEED", 0), setting("BECKET_PAIRS", 6));
    let t = Test::shared();
    t.create(things_in_two_versions());
    t.wait_served();
    let (next, upgraded, failed) = (AtomicU64::new(first), AtomicU64::new(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let work = || {
            let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for seed in seeds.take_while(|seed| *seed < first + count) {
                let group = t.fill("$NS.example.test");
                let thread = std::thread::Builder::new().name(format!("seed {seed}"));
                match thread.spawn(move || try_pair(seed, &group)).unwrap().join() {
                    Ok(helm_could) => upgraded.fetch_add(helm_could.into(), Ordering::Relaxed),
                    Err(_) => failed.fetch_add(1, Ordering::Relaxed),
                };
            }
        };
        (0..SIDE_BY_SIDE).for_each(|_| _ = scope.spawn(work));
    });
    let (upgraded, failed) = (upgraded.into_inner(), failed.into_inner());
    eprintln!("of {count} pairs, becket agrees on the {upgraded} that a helm could upgrade, and fails on {failed}");
    assert!(failed == 0 && upgraded * 2 >= count);
}

/// Returns whether either helm could upgrade it.
fn try_pair(seed: u64, things: &str) -> bool {
    let (t, parts) = (Test::shared(), pair(seed));
    let mut helms: Vec<_> = t.helms().into_iter().zip(["helm3", "helm4"].map(|name| t.namespace(name))).collect();
    let run = |(helm, client): &(Helm, Client), arguments: &str| {
        helm.try_run(&format!("{arguments} --namespace {}", client.ns())).code == 0
    };
    let compare = |stage: &str, helms: &[(Helm, Client)]| {
        let theirs: Vec<_> = helms.iter().map(|(_, client)| snapshot(client, things, &parts)).collect();
        let ours = snapshot(&t, things, &parts);
        let differences: Vec<_> = theirs.iter().map(|theirs| differences(stage, &parts, &ours, theirs)).collect();
        assert!(differences.iter().any(Vec::is_empty), "after the {stage} of {parts:#?}: {differences:#?}");
    };
    for (stage, version, parts) in [("install", "1.0.0", &parts[0]), ("upgrade", "2.0.0", &parts[1])] {
        helms.retain(|side| run(side, &format!("{stage} app {}", t.save(&chart(parts, version, things, side.1.ns())))));
        if helms.is_empty() {
            return false;
        }
        t.install("app", &chart(parts, version, things, t.ns()), "");
        compare(stage, &helms);
    }
    t.assert_quiet(1);
    helms.retain(|side| run(side, "uninstall app"));
    t.uninstall("app");
    if !helms.is_empty() {
        compare("uninstall", &helms);
    }
    let own_crd = |client: &Client| format!("things.{}.example.test", client.ns());
    ["helm3", "helm4"]
        .map(|name| t.at(&t.name(name)))
        .iter()
        .chain([&*t])
        .for_each(|one| _ = t.try_delete(CRD, &own_crd(one)));
    true
}

fn snapshot(client: &Client, things: &str, parts: &[Vec<Part>; 2]) -> Snapshot {
    let mut snapshot = Snapshot::new();
    for kind in KINDS.into_iter().chain([CRD]).filter(|kind| parts.iter().flatten().any(|part| part.kind == *kind)) {
        let objects = match kind {
            CRD => client.find(CRD, &format!("things.{}.example.test", client.ns())).into_iter().collect(),
            "Thing" => client.list(&format!("Thing.{things}")),
            _ => client.list(kind),
        };
        for mut object in objects {
            let metadata = object["metadata"].take();
            if metadata["deletionTimestamp"].is_null() && object["type"] != "helm.sh/release.v1" {
                object["status"].take();
                if kind == "Service" && object["spec"]["clusterIP"] != "None" {
                    ALLOCATED.iter().for_each(|field| _ = object["spec"][field].take());
                }
                let name = if kind == CRD { "own" } else { text(&metadata["name"]) };
                let content = json!([object, metadata["labels"]["value"]]).to_string().replace(client.ns(), "NS");
                snapshot.insert((kind, name.to_owned()), content.object());
            }
        }
    }
    snapshot
}

/// Leaves out what the manual says that becket does otherwise.
fn differences(stage: &str, parts: &[Vec<Part>; 2], ours: &Snapshot, theirs: &Snapshot) -> Vec<String> {
    let role = |version: usize, (kind, name): &(&str, String)| {
        parts[version].iter().find(|part| part.kind == *kind && part.name == *name).map(|part| part.role)
    };
    let is_dropped = |key: &(&str, String)| role(0, key) == Some(Role::Template) && role(1, key).is_none();
    let retains_claim = ours.keys().any(|key| key.0 == "PersistentVolumeClaim" && is_dropped(key));
    let may_differ = |key: &(&str, String)| {
        let is_extra = !theirs.contains_key(key);
        let is_retained = is_dropped(key) && (key.0 == "PersistentVolumeClaim" || (key.0 == "Secret" && retains_claim));
        let has_other_role =
            role(0, key) == Some(Role::Template) && role(1, key).is_some_and(|role| role != Role::Template);
        // A hook's claim is never deleted in order to be created again, and `crds/` are never deleted.
        let is_hooks_claim =
            key.0 == "PersistentVolumeClaim" && matches!(role(1, key), Some(Role::Hook(_))) && !is_extra;
        let is_not_pruned = has_other_role && (stage == "upgrade" || role(1, key) == Some(Role::Crds));
        stage != "install" && ours.contains_key(key) && (is_hooks_claim || (is_extra && (is_retained || is_not_pruned)))
    };
    // helm leaves a key that the chart has dropped from a Secret's `stringData`.
    let without_dropped_key = |key: &(&str, String)| {
        let data_key = |version: usize| {
            parts[version].iter().find(|part| key.0 == "Secret" && part.name == key.1).map(Part::data_key)
        };
        let (mut object, dropped) = (theirs.get(key)?.clone(), data_key(0).filter(|old| Some(*old) != data_key(1))?);
        object[0]["data"].as_object_mut()?.remove(dropped)?;
        Some(object)
    };
    let lacks_dropped_key = |key: &(&str, String)| {
        stage != "install" && ours.contains_key(key) && ours.get(key) == without_dropped_key(key).as_ref()
    };
    let keys = ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key)));
    let differing =
        keys.filter(|key| ours.get(*key) != theirs.get(*key) && !may_differ(key) && !lacks_dropped_key(key));
    differing
        .map(|key| format!("{key:?}: becket has {}, helm {}", json!(ours.get(key)), json!(theirs.get(key))))
        .collect()
}
