//! One HelmChart or Addon: its objects, its history and its values.

mod steps;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use becket_apply::redact::Secrets;
use becket_cluster::AdminClient;
use becket_controller::inspect;
use becket_plan::{Owner, OwnerKind};
use becket_release::{HistoryItem, ReleaseHistory, same_values};
use becket_review::{Explained, Setting};
use becket_sops::Keys;
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::badge::Badge;
use super::page::{Filter, NextStep, not_found, render, row_path, site_path};
use crate::diff::text::unified;
use crate::fleet::Fleet;
use crate::fleet::site::Site;
use crate::history::{RevisionDiff, compare};
use crate::owners::{Name, Scope};
use crate::row::Row;
use crate::status::tree::Tree;
use crate::terminal::short_revision;
use crate::values::in_cluster;

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
pub(super) struct Address {
    context: String,
    kind: String,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Compared {
    from: Option<u32>,
    to: Option<u32>,
}

/// What the three tabs share.
struct Head {
    site: Site,
    site_path: String,
    path: String,
    row: Row,
    badge: Badge,
    /// Why the tab could not be read, and what to do.
    obstacle: Option<String>,
}

#[derive(Template)]
#[template(path = "objects.html")]
struct Objects {
    head: Head,
    tree: Option<Tree>,
    steps: Vec<NextStep>,
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    head: Head,
    /// Newest first, each with the number of the one before it.
    revisions: Vec<(HistoryItem, Option<u32>)>,
    diff: Option<Diff>,
    steps: Vec<NextStep>,
}

struct Diff {
    from: u32,
    to: u32,
    remarks: Vec<String>,
    /// Each with its class.
    lines: Vec<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "values.html")]
struct Values {
    head: Head,
    filter: Filter,
    values: Vec<ValueRow>,
}

struct ValueRow {
    path: String,
    value: String,
    origin: String,
    is_default: bool,
    overrides: Vec<String>,
}

pub(super) async fn objects(State(fleet): State<Arc<Fleet>>, Path(address): Path<Address>) -> Response {
    let find = async |client: AdminClient, owner: Owner| {
        let name = Name::parse(&format!("{}/{}", owner.kind.name(), owner.name))?;
        Ok(Tree::find(&client, &Scope::within(Some(owner.namespace)), &name).await?.pop())
    };
    let Some((head, tree)) = read(&fleet, address, find).await else { return gone() };
    render(&Objects { steps: steps::for_release(&head.site, &head.row, tree.as_ref()), head, tree })
}

pub(super) async fn history(
    State(fleet): State<Arc<Fleet>>,
    Path(address): Path<Address>,
    Query(asked): Query<Compared>,
) -> Response {
    let find = async move |client: AdminClient, owner: Owner| {
        let history = ReleaseHistory::read(&client, &owner).await.map_err(|error| error.to_string())?;
        let mut last = history.revisions.iter().rev().map(|one| one.revision);
        let (to, from) = (asked.to.or(last.next()), asked.from.or(last.next()));
        let Some((from, to)) = from.zip(to) else { return Ok((history.revisions, None)) };
        let diff = Diff::new(from, to, compare(&history, from, to).await);
        Ok((history.revisions, Some(diff)))
    };
    let Some((head, (items, diff))) = read(&fleet, address, find).await else { return gone() };
    let before = [None].into_iter().chain(items.iter().map(|item| Some(item.revision)));
    let mut revisions: Vec<_> = items.iter().cloned().zip(before).collect();
    revisions.reverse();
    let is_target = |item: &&HistoryItem| {
        item.can_roll_back && item.status != "deployed" && diff.as_ref().is_some_and(|diff| diff.from == item.revision)
    };
    let steps =
        items.iter().filter(is_target).map(|item| steps::roll_back(&head.site, &head.row, item.revision)).collect();
    render(&History { head, revisions, diff, steps })
}

pub(super) async fn values(
    State(fleet): State<Arc<Fleet>>,
    Path(address): Path<Address>,
    Query(filter): Query<Filter>,
) -> Response {
    let find = async |client: AdminClient, owner: Owner| {
        // A plain value is secret too if the chart puts it in a Secret.
        let secrets = Secrets::default();
        inspect(&client, &owner, &secrets)
            .await
            .map_err(|error| format!("{error}; without that, secret values cannot be masked"))?;
        let origin = |setting: &Setting| secrets.hide(&setting.origin());
        let namespace = Some(owner.namespace.clone());
        let (explained, deployed) = in_cluster(&client, Keys::StandIns, &owner.name, namespace, false).await?;
        let mut rows = Vec::new();
        for Explained { path, setting, overrides } in explained {
            // Until the chart has been rendered with a value, nothing shows whether the value goes into a Secret.
            let before = json!({"value": path.iter().fold(&deployed, |value, key| &value[key])});
            let is_known = |one: &Setting| {
                one.is_default || one.value.is_boolean() || same_values(&before, &json!({"value": one.value}))
            };
            let text = secrets.hide(&setting.value.to_string());
            let is_public = is_known(&setting) && !text.contains("***");
            let shown = |one: &Setting| match is_public || one.is_default {
                true => secrets.hide(&one.value.to_string()),
                false => "***".to_owned(),
            };
            rows.push(ValueRow {
                path: secrets.hide(&path.join(".")),
                value: if is_known(&setting) { text } else { "***".into() },
                origin: origin(&setting),
                is_default: setting.is_default,
                overrides: overrides
                    .iter()
                    .map(|weaker| format!("{} from {}", shown(weaker), origin(weaker)))
                    .collect(),
            });
        }
        Ok(rows)
    };
    let Some((head, mut values)) = read(&fleet, address, find).await else { return gone() };
    values.retain(|one| {
        filter.finds(&format!("{} {}", one.path, one.value)) && (filter.attention.is_none() || !one.is_default)
    });
    values.sort_by_key(|one| one.is_default);
    render(&Values { head, filter, values })
}

/// Runs `find` in the resource's cluster. `None` if the site has no such resource.
async fn read<T: Default + Send + 'static>(
    fleet: &Fleet,
    Address { context, kind, namespace, name }: Address,
    find: impl AsyncFnOnce(AdminClient, Owner) -> Result<T, String> + Send + 'static,
) -> Option<(Head, T)> {
    let kind =
        [OwnerKind::HelmChart, OwnerKind::Addon].into_iter().find(|one| one.name().eq_ignore_ascii_case(&kind))?;
    let ((site, client), owner) = (fleet.site(&context)?, Owner { kind, namespace, name });
    let row = site
        .resources
        .iter()
        .find(|row| (row.kind, &row.namespace, &row.name) == (kind.name(), &owner.namespace, &owner.name));
    let unseen =
        || Row { kind: kind.name(), namespace: owner.namespace.clone(), name: owner.name.clone(), ..Row::default() };
    let (row, badge) = match row {
        Some(row) if site.is_seen() => (row.clone(), Badge::of_row(row)),
        _ if site.is_seen() => return None,
        _ => (unseen(), Badge::of_site(site.state)),
    };
    let found = match client.filter(|_| site.is_seen()) {
        None => Err(site.message.clone()),
        // Parsing a large manifest must not hold up the watches.
        Some(client) => {
            let runtime = Handle::current();
            let read = tokio::task::spawn_blocking(move || {
                runtime.block_on(async { timeout(PATIENCE, find(client, owner)).await })
            });
            read.await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_else(|| Err("the cluster has not answered in time; the page tries again".into()))
        }
    };
    let (site_path, path, obstacle) = (site_path(&context), row_path(&context, &row), found.as_ref().err().cloned());
    Some((Head { site, site_path, path, row, badge, obstacle }, found.unwrap_or_default()))
}

impl Head {
    /// A command in the advice would not name the site. The next steps have those commands in full.
    fn advice(&self) -> Option<String> {
        let sentences = self.row.advice()?.split_inclusive(". ").filter(|sentence| !sentence.contains("NAME"));
        Some(sentences.collect::<String>().replace('`', "")).filter(|advice| !advice.is_empty())
    }
}

fn gone() -> Response {
    not_found("That site has no such HelmChart or Addon. It may have been deleted.")
}

impl Diff {
    fn new(from: u32, to: u32, compared: Result<RevisionDiff, String>) -> Self {
        let RevisionDiff { changes, remarks } =
            compared.unwrap_or_else(|cause| RevisionDiff { changes: Vec::new(), remarks: vec![cause] });
        let sides = [from, to].map(|number| format!("revision {number}"));
        let classify = |(index, line): (usize, String)| match line.chars().next() {
            _ if index < 2 => ("file", line),
            Some('+') => ("added", line),
            Some('-') => ("removed", line),
            Some('@') => ("hunk", line),
            _ => ("same", line),
        };
        let lines = changes.iter().flat_map(|change| unified(change, [&sides[0], &sides[1]]).into_iter().enumerate());
        Self { from, to, remarks, lines: lines.map(classify).collect() }
    }
}
