//! What must hold once a history's input is whole again.

use std::collections::BTreeMap;

use becket_e2e::*;

use super::input::{CLAIM, Data, MANIFESTS};
use super::site::{Backup, Ending, Site};

/// The kinds of which nothing is ever retained here, so a fresh install has the same objects of them.
const COMPARED: [(&str, &str); 3] = [("ConfigMap", "/data"), ("Service", "/spec/ports"), ("HelmChartConfig", "/spec")];

pub fn after_episode(site: &mut Site) {
    wait_until_settled(site);
    let password = site.client.secret_value("password", "key");
    let may_change = site.episode.has_new_input;
    assert!(
        may_change || password == site.password,
        "DATA LOST: the password has changed {}{}",
        site.told(),
        site.log()
    );
    site.password = password;
    site.input.surround(&site.client);
    site.data = site.input.data().into_iter().map(|data| (data.clone(), uid(site, &data).unwrap())).collect();
    site.backups.push(back_up(&site.client));
}

fn uid(site: &Site, Data { kind, namespace, name, .. }: &Data) -> Option<String> {
    let live = site.client.at(namespace).find(kind, name)?;
    live["metadata"]["deletionTimestamp"].is_null().then(|| text(&live["metadata"]["uid"]).to_owned())
}

pub fn assert_nothing_lost(site: &Site) {
    for (data, before) in &site.data {
        assert!(
            uid(site, data).as_ref() == Some(before),
            "DATA LOST: {data:?} was deleted {}{}",
            site.told(),
            site.log()
        );
    }
}

/// Waits until every file and the release are Ready with the current input. A loss ends the wait at once.
pub fn wait_until_settled(site: &mut Site) {
    eventually(&format!("all to be Ready {}", site.told()), || {
        let settled = check_files(site).and_then(|()| check_release(site));
        assert_nothing_lost(site);
        settled
    });
}

fn check_files(site: &Site) -> Result<(), String> {
    for name in MANIFESTS {
        let stem = site.path(name).file_stem().unwrap().display().to_string();
        let addon = site.client.at("kube-system").find("Addon", &format!("{}.{stem}", site.input.namespace));
        let addon = addon.ok_or(format!("{stem} has no Addon"))?;
        if addon["spec"]["checksum"] != sha256(site.text_of(name)) || condition(&addon, "Ready")["status"] != "True" {
            return Err(format!("the Addon of {stem}: {}", addon["status"]["conditions"]));
        }
    }
    Ok(())
}

fn check_release(site: &Site) -> Result<(), String> {
    let client = &site.client;
    let chart = client.find("HelmChart", "app").ok_or("there is no HelmChart")?;
    let (ready, status) = (condition(&chart, "Ready"), &chart["status"]);
    // An upgrade that was rolled back is tried again only when someone asks.
    if ready["reason"] == "RolledBack" {
        let sync = json!({"metadata": {"annotations": {"becket.dev/sync": chart["metadata"]["resourceVersion"]}}});
        _ = client.try_patch("HelmChart", "app", sync);
    }
    let is_current = status["observedGeneration"] == chart["metadata"]["generation"];
    if ready["status"] != "True" || !is_current || !chart["metadata"]["deletionTimestamp"].is_null() {
        return Err(format!("the HelmChart: {ready}"));
    }
    let (history, deployed) = (client.history("app"), format!("{} deployed", status["revision"]));
    if history.iter().filter(|one| !one.ends_with("superseded") && !one.ends_with("failed")).ne([&deployed]) {
        return Err(format!("the history is {history:?}, and the status says {deployed}"));
    }
    let revision = client.revision("app", status["revision"].as_u64().unwrap() as u32);
    let field = |kind, name, pointer| client.find(kind, name).and_then(|live| live.pointer(pointer).cloned());
    let (manifest, editions) = (text(&revision["manifest"]), site.input.editions());
    let has_password = field("Secret", "password", "/data/key").is_some_and(|key| manifest.contains(text(&key)));
    let checks = [
        ("the revision's input", manifest.contains(&editions)),
        ("the settings", field("ConfigMap", "settings", "/data/editions") == Some(json!(editions))),
        ("the port", field("Service", "web", "/spec/ports/0/port") == Some(json!(80))),
        ("the password", has_password || !site.input.wants_data),
        ("the config", client.exists("HelmChartConfig", "app") && client.exists("Secret", "values")),
    ];
    checks.iter().find(|(_, holds)| !holds).map_or(Ok(()), |(what, _)| Err(format!("{what} is wrong under {ready}")))
}

fn back_up(client: &Client) -> Backup {
    let inputs = [("HelmChart", "app"), ("HelmChartConfig", "app"), ("Secret", "values")];
    let inputs: Vec<_> = inputs.iter().map(|(kind, name)| client.get(kind, name)).collect();
    // The release's record comes first.
    let owned = [client.get("ConfigMap", "settings"), client.get("ConfigMap", "plain")];
    let record = |object: &Value| {
        let name = format!("becket.{}", text(&object["metadata"]["labels"]["becket.dev/owner"]));
        client.at("kube-system").find("Secret", &name)
    };
    let revision = |listed: &Value| client.find("Secret", text(&listed["metadata"]["name"]));
    Backup {
        records: owned.iter().chain(&inputs).filter_map(record).collect(),
        revisions: client.select("Secret", "owner=helm").iter().filter_map(revision).collect(),
        inputs,
    }
}

pub fn assert_equal(site: &Site, fresh: &Site) {
    let state = |site: &Site| {
        let mut state = BTreeMap::from([("resources".to_owned(), site.client.resources("app").join(" "))]);
        for (kind, pointer) in COMPARED {
            for live in site.client.list(kind) {
                let content = live.pointer(pointer).unwrap_or(&Value::Null).to_string();
                state.insert(format!("{kind} {}", live["metadata"]["name"]), content);
            }
        }
        format!("{state:#?}").replace(&site.input.namespace, "NAMESPACE")
    };
    assert_eq!(state(site), state(fresh), "the release differs from a fresh install {}", site.told());
}

pub fn wait_for_order(site: &mut Site) {
    match site.ending {
        Ending::Uninstall | Ending::FilePrune => site.client.wait_gone("HelmChart", "app"),
        Ending::PruneData | Ending::Upgrade => wait_until_settled(site),
    }
    if matches!(site.ending, Ending::Uninstall | Ending::PruneData) {
        site.client.wait_gone(CLAIM, "data");
    }
}
