//! What goes wrong in one history. A request may fail here, as its object or its CRD may be gone for the moment.

use std::fs;

use becket_e2e::*;

use super::checks::wait_until_settled;
use super::input::MANIFESTS;
use super::site::{Ending, Site};

const SUSPEND: &str = "becket.dev/suspend";
const HOLD: &str = "becket.dev/hold";
const ROLLBACK: &str = "becket.dev/rollback";

#[derive(Clone, Copy, Debug)]
enum Slip {
    Cut(&'static str),
    Empty(&'static str),
    Remove(&'static str),
    Rename(&'static str),
    Save(&'static str),
    SaveNewEdition(&'static str),
    Delete(&'static str, &'static str),
    DeleteRecord,
    DeleteRevisions,
    RestoreRecords,
    RestoreRevisions,
    RestoreInput,
    EditInput(&'static str),
    EditSettings,
    EditPort,
    Suspend(bool),
    Hold(bool),
    /// By this many revisions. The revision may be one that becket has not kept.
    RollBack(u64),
}

pub fn step(site: &mut Site) {
    let slip = draw(site);
    site.story.push(format!("{slip:?}"));
    update_model(site, slip);
    carry_out(site, slip);
}

fn draw(site: &mut Site) -> Slip {
    let (episode, names) = (&site.episode, site.files().into_iter().map(|(name, _)| name).collect::<Vec<_>>());
    let random = &mut site.random;
    let is_free = |name: &&str| !(episode.has_deleted_chart && *name == "chart");
    // Without its Chart.yaml, the chart's templates would be manifests of their own.
    let files: Vec<_> = names.into_iter().filter(is_free).filter(|name| *name != "app/Chart").collect();
    let manifests: Vec<_> = MANIFESTS.into_iter().filter(is_free).collect();
    let (file, manifest) = (random.choice(files).unwrap(), random.choice(manifests).unwrap());
    if episode.may_change_input && random.bool() {
        let slips = [Slip::Cut, Slip::Cut, Slip::Empty, Slip::Remove, Slip::Remove, Slip::SaveNewEdition];
        return random.choice(slips).unwrap()(if random.bool() { file } else { manifest });
    }
    let mut deletable = vec![("HelmChartConfig", "app"), ("Secret", "values"), ("ConfigMap", "settings")];
    deletable.extend((!episode.damaged.contains("chart")).then_some(("HelmChart", "app")));
    let (kind, name) = random.choice(deletable).unwrap();
    let mut slips = vec![
        Slip::Empty(manifest),
        Slip::Rename(manifest),
        Slip::Save(file),
        Slip::Delete(kind, name),
        Slip::Delete(kind, name),
        Slip::DeleteRecord,
        Slip::DeleteRevisions,
        Slip::RestoreRecords,
        Slip::RestoreRevisions,
        Slip::RestoreInput,
        Slip::EditInput(random.choice(["HelmChart", "HelmChartConfig", "Secret"]).unwrap()),
        Slip::EditSettings,
        Slip::Suspend(random.bool()),
        Slip::Hold(random.bool()),
        Slip::RollBack(random.u64(1..3)),
    ];
    slips.extend((!episode.has_edited_port).then_some(Slip::EditPort));
    random.choice(slips).unwrap()
}

fn update_model(site: &mut Site, slip: Slip) {
    let episode = &mut site.episode;
    match slip {
        Slip::Cut(name) | Slip::Remove(name) | Slip::Empty(name) => {
            episode.damaged.insert(name);
            // An empty manifest is no input at all, while an empty template is.
            episode.has_new_input |= !matches!(slip, Slip::Empty(_)) || name.contains('/');
        }
        Slip::Save(name) => _ = episode.damaged.remove(name),
        Slip::SaveNewEdition(name) => {
            episode.damaged.remove(name);
            episode.has_new_input = true;
            site.input.edition += 1;
        }
        Slip::Rename(name) => _ = episode.renamed.insert(name),
        Slip::Delete("HelmChart", _) => episode.has_deleted_chart = true,
        // The earlier revision has another password, and the upgrade after it may generate a third.
        Slip::RollBack(_) => episode.has_new_input = true,
        Slip::EditPort => episode.has_edited_port = true,
        _ => {}
    }
    // A file that is empty under its new name looks as if the old one had been removed.
    episode.has_new_input |= !episode.renamed.is_disjoint(&episode.damaged);
}

fn carry_out(site: &mut Site, slip: Slip) {
    let (client, system) = (site.client.clone(), site.client.at("kube-system"));
    let backup = &site.backups[site.random.usize(..site.backups.len())];
    let name_of = |object: &Value| text(&object["metadata"]["name"]).to_owned();
    let delete_revisions = || {
        let revisions = client.select("Secret", "owner=helm");
        revisions.iter().for_each(|revision| _ = client.try_delete("Secret", &name_of(revision)));
    };
    match slip {
        Slip::Cut(name) => {
            let text = site.text_of(name);
            // Half of the cuts are at the end of a line, where what is left is more often valid.
            let at = site.random.usize(..text.len());
            let at = if site.random.bool() { text[..at].rfind('\n').map_or(0, |end| end + 1) } else { at };
            site.write(name, &text[..at]);
        }
        Slip::Empty(name) => site.write(name, ""),
        Slip::Remove(name) => _ = fs::remove_file(site.path(name)),
        Slip::Rename(name) => site.rename(name),
        Slip::Save(name) | Slip::SaveNewEdition(name) => site.write(name, &site.text_of(name)),
        Slip::Delete(kind, name) => _ = client.raw("DELETE", &path(&client, kind, name), JSON, &json!({})),
        Slip::DeleteRecord => {
            let record =
                &backup.records[if site.random.bool() { 0 } else { site.random.usize(..backup.records.len()) }];
            _ = system.try_delete("Secret", &name_of(record));
        }
        Slip::DeleteRevisions => delete_revisions(),
        Slip::RestoreRecords => backup.records.iter().for_each(|record| restore(&system, record)),
        Slip::RestoreRevisions => {
            delete_revisions();
            backup.revisions.iter().for_each(|revision| restore(&client, revision));
        }
        Slip::RestoreInput => restore(&client, site.random.choice(&backup.inputs).unwrap()),
        Slip::EditInput("Secret") => {
            patch(&client, "Secret", "values", json!({"stringData": {"values.yaml": "hazards: false"}}));
        }
        Slip::EditInput(kind) => {
            let spec = json!({"valuesContent": "edited: true", "values": {"persistence": false, "hazards": false}});
            patch(&client, kind, "app", json!({"spec": spec}));
        }
        Slip::EditSettings => patch(&client, "ConfigMap", "settings", json!({"data": {"editions": "by hand"}})),
        Slip::EditPort => set_port(&client, 81),
        Slip::Suspend(is_on) => annotate(&client, json!({SUSPEND: is_on.then_some("true")})),
        Slip::Hold(is_on) => annotate(&client, json!({HOLD: is_on.then_some("true")})),
        Slip::RollBack(steps) => {
            let chart = client.raw_get(&path(&client, "HelmChart", "app")).unwrap_or_default();
            let revision = chart["status"]["revision"].as_u64().unwrap_or_default().saturating_sub(steps);
            annotate(&client, json!({ROLLBACK: format!("{revision}@{}", site.story.len())}));
        }
    }
}

/// Makes the input whole, and undoes what the failure policy tells becket to leave.
pub fn end(site: &mut Site) {
    if site.episode.has_new_input {
        site.make_whole_with_new_input();
    } else {
        site.story.push("every file is saved as it was".into());
        site.save_all();
    }
    annotate(&site.client, json!({SUSPEND: null, HOLD: null, ROLLBACK: null}));
    if site.episode.has_edited_port && !["reinstall", "replace"].contains(&site.input.policy) {
        set_port(&site.client, 80);
    }
}

pub fn prepare_order(site: &mut Site) {
    site.story.push(format!("{:?}", site.ending));
    match site.ending {
        Ending::PruneData => {
            site.input.prunes_data = true;
            site.write("chart", &site.text_of("chart"));
        }
        Ending::Uninstall => fs::remove_file(site.path("chart")).unwrap(),
        Ending::Upgrade | Ending::FilePrune => {}
    }
}

pub fn give_order(site: &mut Site) {
    match site.ending {
        Ending::Uninstall => {
            let source = site.path("chart").display().to_string();
            wait_until("becket to miss the file", || {
                let mut addons = site.client.at("kube-system").list("Addon").into_iter();
                addons.any(|one| one["spec"]["source"] == source && condition(&one, "Ready")["reason"] == "FileGone")
            });
            site.client.delete("HelmChart", "app");
        }
        Ending::FilePrune => site.write("chart", "# Nothing.\n"),
        Ending::PruneData | Ending::Upgrade => {
            wait_until_settled(site);
            site.input.wants_data = false;
            site.make_whole_with_new_input();
        }
    }
    if !matches!(site.ending, Ending::Upgrade | Ending::FilePrune) {
        site.data.retain(|(data, _)| !data.goes_by_order);
    }
}

const JSON: &str = "application/json";

/// Made by hand, as the client would wait for a kind whose CRD has been deleted.
fn path(client: &Client, kind: &str, name: &str) -> String {
    let prefix = if kind.starts_with("Helm") { "apis/helm.cattle.io/v1" } else { "api/v1" };
    format!("/{prefix}/namespaces/{}/{}s/{name}", client.ns(), kind.to_lowercase())
}

fn patch(client: &Client, kind: &str, name: &str, change: Value) {
    _ = client.raw("PATCH", &path(client, kind, name), "application/merge-patch+json", &change);
}

fn annotate(client: &Client, annotations: Value) {
    patch(client, "HelmChart", "app", json!({"metadata": {"annotations": annotations}}));
}

fn set_port(client: &Client, port: u16) {
    patch(client, "Service", "web", json!({"spec": {"ports": [{"name": "http", "port": port, "targetPort": 80}]}}));
}

/// Puts an object back as a backup tool does: over the live one, or else as a new one.
fn restore(client: &Client, saved: &Value) {
    let path = path(client, text(&saved["kind"]), text(&saved["metadata"]["name"]));
    let mut object = saved.clone();
    let live = client.raw_get(&path).unwrap_or_default();
    object["metadata"] = json!({"finalizers": live["metadata"]["finalizers"]});
    object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    for field in ["name", "labels", "annotations"] {
        object["metadata"][field] = saved["metadata"][field].clone();
    }
    let (method, path) = if live.is_null() { ("POST", path.rsplit_once('/').unwrap().0) } else { ("PUT", &*path) };
    _ = client.raw(method, path, JSON, &object);
}
