//! Random histories of manifests, meddling and crashes, against a model of the API server.
//!
//! The server knows who really created each object, which the planner has to work out from marks that people strip.

mod operator;
mod server;

use becket_plan::json::label;
use becket_plan::{Action, Cause as Gate, Identity, Object, Owner, ReleaseId, Scope};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::object;
use operator::Operator;
use server::{Cause, Server};

/// Each object, and whether it holds data.
const OBJECTS: [(&str, bool); 8] = [
    ("Namespace/space", true),
    ("Secret/secret", true),
    ("ConfigMap/config", false),
    ("PersistentVolumeClaim/claim", true),
    ("apiextensions.k8s.io/CustomResourceDefinition/things", true),
    ("Service/front", false),
    ("apps/Deployment/app", false),
    ("x.io/Thing/thing", true),
];

/// An object of a manifest. The server normalises `size`, and refuses to change `fixed`.
#[derive(Clone, Copy, Debug)]
struct Spec {
    size: u8,
    fixed: bool,
    keep: bool,
}

#[derive(Clone, Debug)]
enum Happening {
    NewManifest(Vec<Option<Spec>>),
    /// A pass that ends in a crash once it has made this many writes.
    Pass(usize),
    Meddling(usize, Meddling),
}

#[derive(Clone, Copy, Debug)]
enum Meddling {
    Edit,
    EditIgnoredField,
    Delete,
    StripLabel,
    MarkKeep,
    /// An edit that no patch can repair.
    Break,
    /// Someone creates their own in its place.
    UsurpAsOwner,
    UsurpByHand,
}

#[derive(Clone, Debug)]
struct History {
    is_release: bool,
    scope: Scope,
    cause: Gate,
    happenings: Vec<Happening>,
}

fn histories() -> impl Strategy<Value = History> {
    use Meddling::*;
    let rarely = || prop::bool::weighted(0.1);
    let spec = (0..3u8, rarely(), rarely()).prop_map(|(size, fixed, keep)| Spec { size, fixed, keep });
    let kinds = vec![Edit, EditIgnoredField, Delete, StripLabel, MarkKeep, Break, UsurpAsOwner, UsurpByHand];
    let happening = prop_oneof![
        1 => prop::collection::vec(prop::option::weighted(0.7, spec), OBJECTS.len()).prop_map(Happening::NewManifest),
        3 => (0..20usize).prop_map(Happening::Pass),
        3 => (0..OBJECTS.len(), prop::sample::select(kinds)).prop_map(|(index, what)| Happening::Meddling(index, what)),
    ];
    let scopes = prop::sample::select(vec![Scope::Release, Scope::Rejected]);
    let causes =
        prop::sample::select(vec![Gate::Uninstall, Gate::Upgrade, Gate::FilePrune, Gate::Rename, Gate::Restore]);
    (any::<bool>(), scopes, causes, prop::collection::vec(happening, 1..40))
        .prop_map(|(is_release, scope, cause, happenings)| History { is_release, scope, cause, happenings })
}

fn manifest(specs: &[Option<Spec>], identity: &Identity) -> Vec<Object> {
    let one = |(spec, (id, _)): (&Option<Spec>, (&str, bool))| {
        let (spec, mut body) = ((*spec)?, object(id, "{}").body);
        body["spec"] = json!({"size": spec.size, "fixed": spec.fixed, "ignored": "initial"});
        if spec.keep {
            body["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        }
        Some(Object::new(body, Some("ns"), Some(identity)))
    };
    specs.iter().zip(OBJECTS).filter_map(one).collect()
}

fn holds_data(live: &Value) -> bool {
    OBJECTS.iter().any(|(id, data)| *data && id.rsplit('/').next() == live["metadata"]["name"].as_str())
}

fn is_marked_keep(live: &Value) -> bool {
    live["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

/// Returns the server as the history left it.
fn play(history: &History) -> Server {
    let release = history.is_release.then(|| ReleaseId { namespace: "ns".into(), name: "app".into() });
    let identity = Identity::new(&Owner::chart("ns", "app"), release);
    let mut operator = Operator::new(identity.clone(), history.scope, history.cause);
    let (mut server, mut objects) = (Server::default(), Vec::new());
    for happening in &history.happenings {
        match happening {
            Happening::NewManifest(specs) => objects = manifest(specs, &identity),
            Happening::Pass(writes) => drop(operator.pass(&objects, &mut server, *writes)),
            Happening::Meddling(index, what) => server.meddle(&object(OBJECTS[*index].0, "{}"), *what),
        }
    }
    // One pass tears down, and the next creates again.
    for _ in 0..2 {
        operator.pass(&objects, &mut server, usize::MAX).unwrap();
    }

    let before = server.clone();
    let standing = operator.pass(&objects, &mut server, usize::MAX).unwrap();
    assert!(server == before, "a pass after convergence wrote: {standing:#?}");
    check_convergence(&objects, &server, &standing, &identity, history.cause);
    check_deletions(&server, history.cause);
    server
}

fn check_convergence(
    objects: &[Object],
    server: &Server,
    standing: &[becket_plan::Step],
    identity: &Identity,
    cause: Gate,
) {
    let is_stuck = |object: &Object| {
        server.objects.get(&object.key).is_some_and(|held| held.live["spec"]["fixed"] != object.body["spec"]["fixed"])
    };
    // One rejected object that must stay also stops the replacement of the others.
    let is_refused = objects.iter().filter(|object| is_stuck(object)).any(|object| {
        let held = &server.objects[&object.key];
        !held.is_ours
            || holds_data(&held.live)
            || is_marked_keep(&held.live)
            || object.is_kept()
            || label(&held.live, server::OWNER).is_none()
    });
    for object in objects {
        let held = &server.objects[&object.key];
        match standing.iter().find(|step| step.key == object.key).map(|step| &step.action) {
            None => {
                assert!(held.is_ours && !is_stuck(object), "{} is not as wanted: {held:?}", object.key);
                assert_eq!(held.live["spec"]["size"], server::normalised(&object.body["spec"]["size"]));
                assert_eq!(label(&held.live, server::OWNER), Some(&*identity.id));
            }
            Some(Action::Conflict(_)) => assert!(!held.is_ours, "a conflict over its own {}", object.key),
            Some(other) => assert!(is_stuck(object) && is_refused, "{} still needs {other:?}", object.key),
        }
    }
    for (key, held) in server.objects.iter().filter(|(key, _)| objects.iter().all(|object| object.key != **key)) {
        let may_stay = held.was_ever_kept || (!cause.is_order() && holds_data(&held.live)) || is_refused;
        assert!(
            may_stay || label(&held.live, server::OWNER) != Some(&identity.id) || !held.is_ours,
            "{key} was left behind"
        );
    }
}

fn check_deletions(server: &Server, why: Gate) {
    for (held, cause) in &server.deleted {
        assert!(held.is_ours, "deleted what it does not own: {held:?}");
        assert!(!is_marked_keep(&held.live), "deleted what is marked to keep: {held:?}");
        let may_lose_data = match cause {
            Cause::Prune => why.is_order() || (why != Gate::Restore && held.live["kind"] != "PersistentVolumeClaim"),
            // Nothing else can change a Secret's type, and the manifest brings its values back.
            Cause::Repair { rejected } => *rejected && held.live["kind"] == "Secret",
        };
        assert!(may_lose_data || !holds_data(&held.live), "{cause:?} deleted data: {held:?}");
    }
}

#[test]
fn the_planner_converges_and_deletes_only_what_it_may() {
    let mut runner = TestRunner::new(Config {
        cases: 500,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    });
    let causes = std::cell::RefCell::new(Vec::new());
    let result = runner.run(&histories(), |history| {
        causes.borrow_mut().extend(play(&history).deleted.into_iter().map(|(_, cause)| cause));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    for cause in [Cause::Prune, Cause::Repair { rejected: true }, Cause::Repair { rejected: false }] {
        let count = causes.borrow().iter().filter(|seen| **seen == cause).count();
        assert!(count >= 50, "the histories have become too tame: {count} of {cause:?}");
    }
}
