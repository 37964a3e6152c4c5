//! What `plan` does with one object.

use becket_plan::{
    Action, Claim, Desired, Difference, DriftPolicy, Inventory, Live, Object, Observed, Stored, differences, plan,
};
use serde_json::{Value, json};

use crate::{merged, object, present, yaml};

/// An object that was applied from `previous`, and is now wanted as `wanted`.
struct Scene {
    previous: Object,
    wanted: Option<Object>,
    observed: Observed,
    inventory: Inventory,
    drift: DriftPolicy,
    rollout: bool,
}

fn applied(id: &str, fields: &str) -> Scene {
    Scene::new(object(id, fields), "{}")
}

fn config() -> Scene {
    applied("ConfigMap/x", "{data: {a: one, b: two}}")
}

fn annotated(annotations: &str) -> Scene {
    applied("ConfigMap/x", &format!("{{metadata: {{annotations: {annotations}}}, data: {{a: one, b: two}}}}"))
}

impl Scene {
    /// `answer` is what the server changed in the object.
    fn new(previous: Object, answer: &str) -> Self {
        let live = merged(previous.body.clone(), answer);
        let mut inventory = Inventory::default();
        inventory.want(std::slice::from_ref(&previous));
        inventory.record(&previous, &live, &differences(&previous.key, &previous.body, &live));
        let (wanted, observed) = (Some(previous.clone()), present(live));
        Self { previous, wanted, observed, inventory, drift: DriftPolicy::default(), rollout: false }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn edited(self, change: &str) -> Self {
        self.with(|scene| scene.observed.object = scene.observed.object.take().map(|live| merged(live, change)))
    }

    /// As `edited`, with the managedFields that say who did it.
    fn edited_by(self, manager: &str, change: &str, fields: &str) -> Self {
        self.edited(change)
            .edited(&format!("{{metadata: {{managedFields: [{{manager: {manager}, fieldsV1: {fields}}}]}}}}"))
    }

    fn deleted(self) -> Self {
        self.with(|scene| scene.observed.object = None)
    }

    fn upgraded(self, change: &str) -> Self {
        let wanted = Object::new(merged(self.previous.body.clone(), change), Some("ns"), None);
        Self { wanted: Some(wanted), rollout: true, ..self }
    }

    fn under(self, drift: &str) -> Self {
        Self { drift: DriftPolicy::new(serde_json::from_value(yaml(drift)).unwrap()).unwrap(), ..self }
    }

    fn autoscaled(self) -> Self {
        self.with(|scene| scene.observed.autoscaled = true)
    }

    fn action(mut self) -> Option<Action> {
        let objects = self.wanted.as_slice();
        self.inventory.want(objects);
        let desired = Desired { objects, drift: &self.drift, rollout: self.rollout };
        let stored = Stored { inventory: &self.inventory, previous: std::slice::from_ref(&self.previous) };
        plan(&desired, &stored, &Live::from([(self.previous.key.clone(), self.observed)])).pop().map(|step| step.action)
    }

    #[track_caller]
    fn gives(self, expected: &str) {
        let fields =
            |drift: Vec<Difference>| drift.into_iter().map(|one| format!(" {}", one.pointer)).collect::<String>();
        let said = match self.action() {
            None => "nothing".to_owned(),
            Some(Action::Create { again }) => if again { "restore" } else { "create" }.to_owned(),
            Some(Action::Update(write)) => format!("update{}", fields(write.drift)),
            Some(Action::Report(drift)) => format!("report{}", fields(drift)),
            Some(Action::AwaitDeletion) => "await".to_owned(),
            Some(Action::Conflict(who)) => format!("conflict with {who}"),
        };
        assert_eq!(said, expected);
    }

    #[track_caller]
    fn writes(self, pointer: &str, expected: Value) {
        let Some(Action::Update(write)) = self.action() else { panic!("there is no update") };
        assert_eq!(write.body.pointer(pointer).unwrap_or(&Value::Null), &expected);
    }
}

const EDIT: &str = "{data: {a: edited}}";
const TERMINATING: &str = "{metadata: {deletionTimestamp: now}}";

#[test]
fn the_mode_decides_what_follows_an_edit_or_a_deletion() {
    for (mode, after_edit, after_deletion) in [
        ("repair", "update /data/a", "restore"),
        ("strict", "update /data/a", "restore"),
        ("report", "report /data/a", "report"),
        ("'off'", "nothing", "nothing"),
    ] {
        let by_field = || config().under(&format!("{{mode: {mode}}}"));
        let by_annotation = || annotated(&format!("{{becket.dev/drift-mode: {mode}}}")).under("{mode: report}");
        for scene in [&by_field as &dyn Fn() -> Scene, &by_annotation] {
            scene().gives("nothing");
            scene().edited(EDIT).gives(after_edit);
            scene().deleted().gives(after_deletion);
            scene().upgraded("{data: {b: new}}").gives("update");
            scene().deleted().upgraded("{}").gives("create");
        }
    }
}

#[test]
fn what_the_server_made_of_the_manifest_is_not_drift() {
    let normalised = || {
        Scene::new(
            object("LimitRange/x", "{spec: {cpu: 0.5, quiet: false}}"),
            "{spec: {cpu: 500m, quiet: null, more: 1}}",
        )
    };
    normalised().gives("nothing");
    normalised().edited("{spec: {cpu: 600m}}").gives("update /spec/cpu");
    normalised().edited("{spec: {quiet: true}}").gives("update /spec/quiet");
}

#[test]
fn an_ignored_field_is_written_only_when_the_manifest_changes_it() {
    let by_field = || config().under("{ignore: [{kind: ConfigMap, name: x, paths: [/data/a]}]}");
    let by_annotation = || annotated("{becket.dev/drift-ignore: '/data/z, /data/a'}");
    for scene in [&by_field as &dyn Fn() -> Scene, &by_annotation] {
        scene().edited(EDIT).gives("nothing");
        scene().edited("{data: {a: null}}").gives("nothing");
        scene().edited("{data: {a: edited, b: edited}}").writes("/data", json!({"a": "edited", "b": "two"}));
        scene().edited(EDIT).upgraded("{data: {b: new}}").writes("/data", json!({"a": "edited", "b": "new"}));
        scene().edited(EDIT).upgraded("{data: {a: new}}").writes("/data/a", json!("new"));
        scene().deleted().gives("restore");
    }
    config().under("{ignore: [{kind: Secret, paths: [/data/a]}]}").edited(EDIT).gives("update /data/a");
    config().under("{ignore: [{name: x}]}").edited(EDIT).gives("nothing");
}

#[test]
fn an_ignored_key_of_a_secret_may_be_named_as_the_manifest_spells_it() {
    let secret =
        || applied("Secret/x", "{stringData: {a: one}}").under("{ignore: [{paths: [/stringData/a]}]}").edited(EDIT);
    secret().gives("nothing");
    secret().upgraded("{stringData: {a: new}}").writes("/data/a", json!("bmV3"));
}

#[test]
fn an_ignored_list_item_is_followed_by_its_key() {
    let pod = |paths: &str| {
        applied("Pod/x", "{env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]}")
            .under(&format!("{{ignore: [{{paths: {paths}}}]}}"))
    };
    pod("[/env/0/value]")
        .edited("{env: [{name: Z}, {name: A, value: edited}, {name: B, value: b}, {name: C, value: c}]}")
        .gives("nothing");
    pod("[/env/0, /env/1]").edited("{env: [{name: C, value: c}]}").gives("nothing");
    pod("[/env/0, /env/1]")
        .edited("{env: [{name: C, value: edited}]}")
        .writes("/env", json!([{"name": "C", "value": "c"}]));
}

#[test]
fn some_objects_may_be_missing() {
    config().under("{ignore: [{absent: true}]}").deleted().gives("nothing");
    config().under("{ignore: [{absent: true}]}").edited(EDIT).gives("update /data/a");
    annotated("{becket.dev/drift-absent: 'true'}").deleted().upgraded("{}").gives("nothing");
    annotated("{becket.dev/drift-absent: 'true'}").deleted().upgraded(EDIT).gives("create");
    let job = || applied("batch/Job/x", "{spec: {ttlSecondsAfterFinished: 0}}").deleted();
    job().gives("nothing");
    job().with(|scene| scene.observed.interrupted = true).gives("restore");
    applied("batch/Job/x", "{}").deleted().gives("restore");
}

#[test]
fn replicas_belong_to_an_autoscaler() {
    let scaled = || applied("apps/Deployment/x", "{spec: {replicas: 5}}").edited("{spec: {replicas: 7}}");
    scaled().gives("update /spec/replicas");
    scaled().autoscaled().gives("nothing");
    scaled().autoscaled().upgraded("{spec: {replicas: null}}").writes("/spec/replicas", json!(7));
    scaled().upgraded("{spec: {replicas: null}}").writes("/spec/replicas", Value::Null);
}

#[test]
fn only_strict_mode_minds_what_was_added_by_hand() {
    let added_by = |manager| config().edited_by(manager, "{data: {c: added}}", "{'f:data': {'f:c': {}}}");
    added_by("kubectl-edit").gives("nothing");
    added_by("kubectl-edit").under("{mode: strict}").gives("update /data/c");
    added_by("kubectl-edit").under("{mode: strict, ignore: [{paths: [/data/c]}]}").gives("nothing");
    added_by("some-operator").under("{mode: strict}").gives("nothing");
}

#[test]
fn what_is_anothers_or_on_its_way_out_is_not_written() {
    let taken = || config().with(|scene| scene.observed.claim = Claim::Other("rival".into()));
    taken().edited(EDIT).gives("conflict with rival");
    taken().deleted().gives("conflict with rival");
    config().edited(TERMINATING).gives("await");
}

#[test]
fn a_mistyped_setting_is_refused() {
    for (annotations, cause) in [
        ("{becket.dev/drift-mode: Report}", "is not one of"),
        ("{becket.dev/drift-absent: 'yes'}", "is neither"),
        ("{becket.dev/drift-ignore: spec.replicas}", "is not a JSON pointer"),
    ] {
        assert!(DriftPolicy::check_annotations(&annotated(annotations).previous.body).unwrap_err().contains(cause));
    }
    let drift = serde_json::from_value(yaml("{ignore: [{}, {paths: [data]}]}")).unwrap();
    assert!(DriftPolicy::new(drift).unwrap_err().starts_with("drift.ignore[1].paths"));
}
