//! The watches on one cluster. A failure becomes the site's state, and is tried again.

use std::collections::BTreeMap;
use std::path::{PathBuf, absolute};
use std::sync::OnceLock;
use std::time::Duration;

use becket_api::names::{CONTROLLER, VERSION};
use becket_cluster::{Access, AdminClient, Error, Kind, MetadataExt, Query, watch};
use becket_controller::sources_query;
use becket_plan::OwnerKind;
use futures::TryStreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::DynamicObject;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::watch::Sender;
use tokio::time::{sleep, timeout};

use super::site::{Operator, Site, State};
use crate::owners::{Resource, Scope, has_holder, has_own_crds, list_leases};
use crate::row::{Row, SOURCE};

const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// Reading the Leases also shows that the site still answers.
const LEASE_PERIOD: Duration = Duration::from_secs(5);
const LATE: &str = "it has not answered in time; check the cluster, or wait longer with --request-timeout";

pub(super) struct Follower {
    access: Access,
    patience: Duration,
    client: OnceLock<AdminClient>,
    seen: Mutex<Seen>,
    changes: Sender<()>,
}

type Obstacle = (State, String);
/// By the namespace and name of the object that they come from.
type Rows = BTreeMap<(String, String), Vec<Row>>;

#[derive(Default)]
struct Seen {
    /// `None` until the Leases have been asked for.
    operator: Option<Result<Operator, Obstacle>>,
    /// By kind.
    lists: BTreeMap<&'static str, List>,
    is_late: bool,
}

#[derive(Default)]
struct List {
    rows: Rows,
    /// `None` until the first list has ended.
    outcome: Option<Result<(), Obstacle>>,
}

impl Follower {
    pub fn new(access: Access, patience: Duration, changes: Sender<()>) -> Self {
        Self { access, patience, client: OnceLock::new(), seen: Mutex::default(), changes }
    }

    pub fn client(&self) -> Option<AdminClient> {
        self.client.get().cloned()
    }

    pub fn is_loading(&self) -> bool {
        self.seen.lock().obstacle().is_some_and(|(state, _)| state == State::Loading)
    }

    /// Whether the API server has answered any request.
    pub fn has_answered(&self) -> bool {
        let seen = self.seen.lock();
        seen.operator.as_ref().is_some_and(Result::is_ok)
            || seen.lists.values().any(|list| list.outcome == Some(Ok(())))
    }

    /// Until it answers, it counts as unreachable.
    pub fn note_late(&self) {
        self.update(|seen| seen.is_late = true);
    }

    pub fn site(&self, context: &str) -> Site {
        let seen = self.seen.lock();
        let mut rows: Vec<_> = seen.lists.values().flat_map(|list| list.rows.values().flatten().cloned()).collect();
        rows.sort_by_key(|row| row.kind != SOURCE);
        let operator = seen.operator.clone().and_then(Result::ok).unwrap_or_default();
        Site { flags: flags_for(&self.access), ..Site::new(context, rows, operator, seen.obstacle()) }
    }

    /// Never returns.
    pub async fn keep_following(&self, scope: &Scope) {
        let mut lists: Vec<_> =
            scope.kinds(None).into_iter().map(|kind| (Some(kind), scope.query(kind, None))).collect();
        lists.extend(scope.has_sources().then(|| (None, sources_query())));
        self.update(|seen| seen.lists = lists.iter().map(|(kind, _)| (name_of(*kind), List::default())).collect());
        let client = self.connect().await;
        let watches = lists.iter().map(|(kind, query)| self.keep_watching(client, *kind, query));
        tokio::join!(join_all(watches), self.keep_reading_leases(client));
    }

    async fn connect(&self) -> &AdminClient {
        loop {
            // A kubeconfig may name a program that fetches a token, and that would hold up the other sites.
            let (access, runtime) = (self.access.clone(), Handle::current());
            let connecting = tokio::task::spawn_blocking(move || runtime.block_on(AdminClient::connect(&access)));
            let cause = match connecting.await {
                Ok(Ok(client)) => return self.client.get_or_init(|| client),
                Ok(Err(error)) => error.to_string(),
                Err(error) => error.to_string(),
            };
            self.update(|seen| seen.operator = Some(Err((State::Unreachable, cause))));
            sleep(self.patience.max(RETRY_PAUSE)).await;
        }
    }

    async fn keep_reading_leases(&self, client: &AdminClient) {
        loop {
            let operator = match timeout(self.patience, list_leases(client)).await {
                Ok(Ok(leases)) => {
                    let leader = leases.iter().find(|lease| has_holder(lease));
                    let version = leader.or(leases.first()).and_then(|lease| lease.metadata.annotation(VERSION));
                    Ok(Operator { is_stopped: leader.is_none(), version: version.map(String::from) })
                }
                Ok(Err(error)) if error.has_code(403) => Ok(Operator::default()),
                Ok(Err(error)) => Err(obstacle(&error)),
                Err(_) => Err((State::Unreachable, LATE.into())),
            };
            let pause = if operator.is_ok() { LEASE_PERIOD } else { RETRY_PAUSE };
            self.update(|seen| seen.operator = Some(operator));
            sleep(pause).await;
        }
    }

    /// With no `kind`, this follows the sources.
    async fn keep_watching(&self, client: &AdminClient, kind: Option<OwnerKind>, query: &Query) {
        loop {
            match self.watch(client, kind, query).await {
                // The CRD is missing, or the user may not read the sources, which `becket status` also does without.
                Err(error) if error.has_code(404) || (error.has_code(403) && kind.is_none()) => {
                    self.update_list(kind, |list| *list = List { rows: Rows::new(), outcome: Some(Ok(())) });
                    sleep(LEASE_PERIOD).await;
                }
                Err(error) if !error.has_code(410) => {
                    self.update_list(kind, |list| list.outcome = Some(Err(obstacle(&error))))
                }
                _ => {}
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn watch(&self, client: &AdminClient, kind: Option<OwnerKind>, query: &Query) -> Result<(), Error> {
        let mut own_crds = None;
        let key = |object: &DynamicObject| (object.metadata.namespace().to_owned(), object.metadata.name().to_owned());
        let rows = |object: Value, own_crds: Option<bool>| match kind {
            Some(kind) => vec![Row::new(&Resource::new(kind, object), own_crds.unwrap_or(true))],
            None => serde_json::from_value(object).iter().flat_map(Row::of_sources).collect(),
        };
        let watched = kind.map_or_else(Kind::of::<ConfigMap>, Kind::from);
        let (mut events, mut listed) = (watch::<DynamicObject>(client, &watched, query), Rows::new());
        while let Some(event) = events.try_next().await? {
            // The CRD is large, and matters only for a HelmChart that is marked for no controller.
            if let (Event::InitApply(object) | Event::Apply(object), Some(OwnerKind::HelmChart), None) =
                (&event, kind, own_crds)
                && object.metadata.annotation(CONTROLLER).is_none()
            {
                own_crds = Some(has_own_crds(client).await);
            }
            match event {
                Event::Init => listed.clear(),
                Event::InitApply(object) => drop(listed.insert(key(&object), rows(json!(object), own_crds))),
                Event::InitDone => {
                    self.update_list(kind, |list| {
                        *list = List { rows: std::mem::take(&mut listed), outcome: Some(Ok(())) }
                    });
                }
                Event::Apply(object) => {
                    self.update_list(kind, |list| drop(list.rows.insert(key(&object), rows(json!(object), own_crds))))
                }
                Event::Delete(object) => self.update_list(kind, |list| drop(list.rows.remove(&key(&object)))),
            }
        }
        Ok(())
    }

    fn update_list(&self, kind: Option<OwnerKind>, change: impl FnOnce(&mut List)) {
        self.update(|seen| change(seen.lists.entry(name_of(kind)).or_default()));
    }

    fn update(&self, change: impl FnOnce(&mut Seen)) {
        change(&mut self.seen.lock());
        self.changes.send_replace(());
    }
}

impl Seen {
    fn obstacle(&self) -> Option<Obstacle> {
        let of_lists = self.lists.values().filter_map(|list| list.outcome.clone()?.err());
        let is_loading = self.operator.is_none() || self.lists.values().any(|list| list.outcome.is_none());
        let loading = match self.is_late {
            true => (State::Unreachable, LATE),
            false => (State::Loading, "it has not answered yet; give it a few seconds"),
        };
        let failures = self.operator.clone().and_then(Result::err).into_iter().chain(of_lists);
        failures.chain(is_loading.then(|| (loading.0, loading.1.into()))).next()
    }
}

/// A command that the page offers is pasted into another shell, where the same context's name may mean another cluster.
fn flags_for(access: &Access) -> Vec<String> {
    let from_variable = std::env::var("KUBECONFIG").ok().filter(|path| !path.is_empty() && !path.contains(':'));
    let kubeconfig = access.kubeconfig.clone().or(from_variable.map(PathBuf::from));
    let flags = [
        ("--context", access.context.clone()),
        ("--kubeconfig", kubeconfig.and_then(|path| absolute(path).ok()).map(|path| path.display().to_string())),
        ("--cluster", access.cluster.clone()),
        ("--server", access.server.as_ref().map(ToString::to_string)),
        ("--user", access.user.clone()),
        ("--as", access.impersonate.clone()),
    ];
    flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
}

fn name_of(kind: Option<OwnerKind>) -> &'static str {
    kind.map_or(SOURCE, OwnerKind::name)
}

fn obstacle(error: &Error) -> Obstacle {
    match error {
        _ if error.has_code(403) => {
            (State::Forbidden, format!("{error}; ask for that right, or name a namespace with -n"))
        }
        _ if error.has_code(401) => (State::Forbidden, error.with_advice()),
        _ => (State::Unreachable, error.with_advice()),
    }
}
