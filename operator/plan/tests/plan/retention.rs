//! The rules of the gate.

use becket_plan::{
    Candidate, Cause, Deletion, Identity, Neighbour, Object, Owner, ReleaseId, Surroundings, Verdict, judge,
};

use crate::object;

const KEEP: &str = "{metadata: {annotations: {helm.sh/resource-policy: keep}}}";
const ORDERS: [Cause; 2] = [Cause::Uninstall, Cause::UpgradePruningData];
const OTHERS: [Cause; 8] = [
    Cause::UninstallKeepingData,
    Cause::Upgrade,
    Cause::Rename,
    Cause::Restore,
    Cause::FilePrune,
    Cause::InvalidPatch,
    Cause::Hook,
    Cause::OrphanedDependent,
];

/// An object's UID is its name. All are in the namespace `ns`.
#[derive(Default)]
struct Scene {
    candidates: Vec<Object>,
    around: Vec<Neighbour>,
    unlisted: Option<&'static str>,
}

fn deleting(ids: &[&str]) -> Scene {
    ids.iter().fold(Scene::default(), |scene, id| scene.and(id, "{}"))
}

fn me() -> Identity {
    Identity::new(&Owner::chart("ns", "me"), Some(ReleaseId { namespace: "ns".into(), name: "me".into() }))
}

impl Scene {
    fn and(mut self, id: &str, fields: &str) -> Self {
        let mut candidate = object(id, fields);
        candidate.body["metadata"]["uid"] = candidate.key.name.clone().into();
        let is_marked_keep = candidate.is_kept();
        self.candidates.push(candidate);
        self.beside(id, |one| (one.owner_id, one.is_marked_keep) = (Some(me().id), is_marked_keep))
    }

    fn beside(mut self, id: &str, change: impl FnOnce(&mut Neighbour)) -> Self {
        let mut key = object(id, "{}").key;
        if matches!(&*key.kind, "Namespace" | "CustomResourceDefinition") {
            key.namespace.clear();
        }
        let mut neighbour = Neighbour { uid: key.name.clone(), key, ..Neighbour::default() };
        change(&mut neighbour);
        self.around.push(neighbour);
        self
    }

    /// Each of `ids` is owned by the one before it.
    fn chain(self, ids: &[&str]) -> Self {
        ids.windows(2).fold(self, |scene, pair| {
            let owner = object(pair[0], "{}").key;
            scene.beside(pair[1], |one| one.owner_references.push((owner.name, owner.kind)))
        })
    }

    fn last(mut self, change: impl FnOnce(&mut Neighbour)) -> Self {
        change(self.around.last_mut().unwrap());
        self
    }

    fn under(&self, cause: Cause) -> String {
        let mut surroundings = Surroundings::default();
        let (things, rest) = self.around.iter().cloned().partition(|one| one.key.kind == "Thing");
        surroundings.add("things.x.io".into(), things);
        surroundings.add("others".into(), rest);
        self.unlisted.iter().for_each(|kind| surroundings.add_unlisted((*kind).into()));
        let candidates = self.candidates.iter().map(|one| Candidate { key: &one.key, live: &one.body, is_kept: false });
        let say = |verdict| match verdict {
            Verdict::Delete { orphans, leaves } => {
                let left: String = leaves.iter().map(|one| format!("+{}", one.key.name)).collect();
                format!("{}{left}", if orphans { "orphan" } else { "delete" })
            }
            Verdict::Retain(_) => "retain".into(),
        };
        match judge(
            Deletion { cause, identity: &me(), retains_claim: false },
            &candidates.collect::<Vec<_>>(),
            &surroundings,
        ) {
            Ok(verdicts) => verdicts.into_iter().map(say).collect::<Vec<_>>().join(" "),
            Err(unlisted) => format!("unlisted {}", unlisted.0),
        }
    }

    #[track_caller]
    fn gives(&self, by_order: &str, otherwise: &str) {
        for (causes, expected) in [(&ORDERS[..], by_order), (&OTHERS, otherwise)] {
            causes.iter().for_each(|cause| assert_eq!(self.under(*cause), expected, "{cause:?}"));
        }
    }
}

const CLAIM: &str = "PersistentVolumeClaim/data";
const CRD: &str = "apiextensions.k8s.io/CustomResourceDefinition/things.x.io";

#[test]
fn only_an_order_deletes_a_claim_or_a_volume_and_none_deletes_what_is_marked_keep() {
    deleting(&["ConfigMap/a"]).gives("delete", "delete");
    deleting(&[CLAIM, "PersistentVolume/v"]).gives("delete delete", "retain retain");
    Scene::default().and(CLAIM, KEEP).and("ConfigMap/a", KEEP).gives("retain retain", "retain retain");
}

#[test]
fn some_causes_spare_more_kinds() {
    let scene = deleting(&["Namespace/empty", "Secret/a", "x.io/Thing/b", CRD]);
    for (cause, expected) in [
        (Cause::Uninstall, "delete delete delete delete"),
        (Cause::Upgrade, "delete delete delete delete"),
        (Cause::FilePrune, "retain delete delete delete"),
        (Cause::Hook, "retain delete delete retain"),
        (Cause::Rename, "retain retain delete delete"),
        (Cause::UninstallKeepingData, "retain retain delete delete"),
        (Cause::Restore, "retain retain retain retain"),
    ] {
        assert_eq!(scene.under(cause), expected, "{cause:?}");
    }
}

#[test]
fn owners_are_followed_to_any_depth() {
    let deep = || deleting(&["x.io/Thing/db"]).chain(&["x.io/Thing/db", "y.io/Part/p", "apps/StatefulSet/s", CLAIM]);
    deep().gives("delete", "retain");
    deep().last(|claim| claim.is_marked_keep = true).gives("retain", "retain");
    deep().last(|claim| claim.owner_id = Some("another".into())).gives("retain", "retain");
    let settings = |owned| deleting(&["ConfigMap/a"]).chain(&["ConfigMap/a", "ConfigMap/b", owned]);
    settings("Secret/s").last(|secret| secret.is_marked_keep = true).gives("orphan+s", "orphan+s");
    settings("helm.cattle.io/HelmChart/h").gives("orphan+h", "orphan+h");
    settings("ConfigMap/a").gives("delete", "delete");
}

#[test]
fn a_workload_goes_once_its_claims_are_orphaned_but_not_with_its_pods_claims() {
    let workload = "apps/StatefulSet/db";
    deleting(&[workload]).chain(&[workload, CLAIM]).gives("delete", "orphan+data");
    let policy = "{spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}";
    Scene::default().and(workload, policy).gives("delete", "orphan");
    let ephemeral = deleting(&["batch/Job/j"]).chain(&["batch/Job/j", "Pod/p", CLAIM]);
    assert_eq!(
        [Cause::Upgrade, Cause::Hook, Cause::Uninstall].map(|cause| ephemeral.under(cause)),
        ["retain", "delete", "delete"]
    );
}

#[test]
fn a_namespace_stays_around_data_and_around_another_owners_objects() {
    let namespace = || deleting(&["Namespace/ns"]);
    let another = Some(ReleaseId { namespace: "ns".into(), name: "another".into() });
    for scene in [
        namespace().beside(CLAIM, |_| ()),
        namespace().beside("ConfigMap/a", |one| one.is_marked_keep = true),
        namespace().beside("ConfigMap/a", |one| one.owner_id = Some("another".into())),
        namespace().beside("Secret/history", |one| one.release = another),
        namespace().beside("helm.cattle.io/HelmChart/h", |_| ()),
        Scene { unlisted: Some("Broken"), ..namespace() },
    ] {
        scene.gives("retain", "retain");
    }
    deleting(&["Namespace/ns", CLAIM]).gives("delete delete", "retain retain");
    let with_history = namespace().beside("Secret/history", |one| one.release = me().release);
    assert_eq!([Cause::Uninstall, Cause::Upgrade].map(|cause| with_history.under(cause)), ["delete", "retain"]);
}

#[test]
fn a_crd_stays_while_one_of_its_resources_does() {
    deleting(&[CRD]).beside("x.io/Thing/a", |_| ()).gives("retain", "retain");
    deleting(&[CRD]).and("x.io/Thing/a", KEEP).gives("retain retain", "retain retain");
    deleting(&["apiextensions.k8s.io/CustomResourceDefinition/unserved.x.io"]).gives("retain", "retain");
}

#[test]
fn an_upgrade_that_retains_a_claim_retains_the_secrets_that_it_drops() {
    assert_eq!(deleting(&["Secret/a", CLAIM]).under(Cause::Upgrade), "retain retain");
    assert_eq!(deleting(&["Secret/a", CLAIM]).under(Cause::UpgradePruningData), "delete delete");
    let workload =
        deleting(&["Secret/a"]).and("apps/StatefulSet/db", "{spec: {volumeClaimTemplates: [{metadata: {name: v}}]}}");
    let workload = workload.beside("PersistentVolumeClaim/v-db-other-0", |_| ());
    assert_eq!(workload.under(Cause::Upgrade), "delete delete");
    assert_eq!(workload.beside("PersistentVolumeClaim/v-db-0", |_| ()).under(Cause::Upgrade), "retain delete+v-db-0");
}

#[test]
fn a_kind_that_cannot_be_listed_stops_the_deletes_that_it_could_matter_to() {
    let broken = |scene| Scene { unlisted: Some("Broken"), ..scene };
    assert_eq!(broken(deleting(&["ConfigMap/a"])).under(Cause::Upgrade), "delete");
    assert_eq!(broken(deleting(&["x.io/Thing/a"])).under(Cause::Upgrade), "unlisted Broken");
    let hidden = deleting(&["ConfigMap/a"]).chain(&["z.io/Broken/b", "apps/StatefulSet/s", CLAIM]);
    assert_eq!(broken(hidden).under(Cause::Upgrade), "unlisted Broken");
}
