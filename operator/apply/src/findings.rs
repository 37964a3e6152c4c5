//! How an owner's live objects compare with what was applied, for `becket status NAME`.

use std::collections::HashMap;

use becket_plan::{Action, Health, Inventory, Object, ObjectKey, Write};

use futures::future::OptionFuture;

use crate::health::{FailingPod, failing_pods, health};
use crate::{ApplySet, Context, Result, observe_wanted, plan_writes};

const LONGEST_FINDING: usize = 1024;

pub struct Finding {
    pub key: ObjectKey,
    pub state: ObjectState,
    /// `None` if the object was not seen.
    pub health: Option<Health>,
    pub pods: Vec<FailingPod>,
}

pub enum ObjectState {
    InSync,
    /// At these JSON pointers.
    Drifted(Vec<String>),
    Missing,
    /// Missing, but allowed to be.
    Absent,
    NotApplied,
    Terminating,
    /// With who has it.
    Conflict(String),
    /// With why it could not be read.
    Unknown(String),
}

/// One finding for each object, in their order. It writes nothing.
pub async fn findings(cx: &Context<'_>, inventory: &Inventory, objects: &[Object]) -> Result<Vec<Finding>> {
    let observation = observe_wanted(cx, inventory, &objects.iter().collect::<Vec<_>>()).await?;
    let mut actions = plan_writes(cx, inventory, ApplySet { objects, ..ApplySet::default() }, &observation.live);
    let unread: HashMap<_, _> = observation.errors.iter().map(|(key, error)| (key, error)).collect();
    let mask = |text: &str| cx.secrets.mask(text, LONGEST_FINDING);
    let mut findings = Vec::new();
    for Object { key, .. } in objects {
        let live = observation.object(key);
        let state = match (actions.remove(key), unread.get(key)) {
            (_, Some(error)) => ObjectState::Unknown(mask(&error.to_string())),
            (Some(Action::Update(Write { drift, .. }) | Action::Report(drift)), _) if !drift.is_empty() => {
                ObjectState::Drifted(drift.into_iter().map(|difference| difference.pointer).collect())
            }
            (Some(Action::Create { again: true } | Action::Report(_)), _) => ObjectState::Missing,
            (Some(Action::Create { .. } | Action::Update(_)), _) => ObjectState::NotApplied,
            (Some(Action::AwaitDeletion), _) => ObjectState::Terminating,
            (Some(Action::Conflict(other)), _) => ObjectState::Conflict(other),
            _ if live.is_none() => ObjectState::Absent,
            _ => ObjectState::InSync,
        };
        let health = OptionFuture::from(live.map(|live| health(cx.admin, key, live))).await.map(|one| one.map(mask));
        let ill = live.filter(|_| health.as_ref().is_some_and(Health::is_fault));
        let mut pods = OptionFuture::from(ill.map(|live| failing_pods(cx.admin, key, live))).await.unwrap_or_default();
        pods.iter_mut().for_each(|pod| pod.cause = mask(&pod.cause));
        findings.push(Finding { key: key.clone(), state, health, pods });
    }
    Ok(findings)
}
