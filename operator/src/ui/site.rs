//! One site: its sources, releases and files.

use std::collections::HashMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use becket_plan::{Owner, OwnerKind};

use super::badge::Badge;
use super::graph::Graph;
use super::page::{Filter, NextStep, not_found, render, row_path};
use crate::fleet::Fleet;
use crate::fleet::site::Site;
use crate::row::{Row, SOURCE};

#[derive(Template)]
#[template(path = "site.html")]
struct Page<'a> {
    site: &'a Site,
    badge: Badge,
    filter: &'a Filter,
    steps: Vec<NextStep>,
    graph: Graph,
    sources: Vec<Item<'a>>,
    releases: Vec<Item<'a>>,
    files: Vec<Item<'a>>,
}

struct Item<'a> {
    row: &'a Row,
    path: String,
    badge: Badge,
    /// The name and the address of the Addon that holds it.
    file: Option<(&'a str, String)>,
}

pub(super) async fn show(
    State(fleet): State<Arc<Fleet>>,
    Path(context): Path<String>,
    Query(filter): Query<Filter>,
) -> Response {
    let Some((site, _)) = fleet.site(&context) else { return not_found("The kubeconfig has no such context.") };
    let addons = site.resources.iter().filter(|row| row.kind == OwnerKind::Addon.name());
    let addons: HashMap<_, _> = addons.map(|row| (Owner::addon(&row.name).id(), row)).collect();
    let items = |kind: &str| {
        let is_found = |row: &&Row| {
            kind == SOURCE || filter.finds(&format!("{} {} {}", row.title(), row.source, row.full_message()))
        };
        let mut items = Vec::new();
        for row in site.resources.iter().filter(|row| row.kind == kind).filter(is_found) {
            let file = addons.get(&row.owner_id).map(|addon| (addon.name.as_str(), row_path(&context, addon)));
            items.push(Item { row, path: row_path(&context, row), badge: Badge::of_row(row), file });
        }
        items.retain(|item| kind == SOURCE || filter.attention.is_none() || item.badge.tone.needs_attention());
        items.sort_by_key(|item| item.badge.tone);
        items
    };
    let (sources, releases, files) =
        (items(SOURCE), items(OwnerKind::HelmChart.name()), items(OwnerKind::Addon.name()));
    let poll = (site.is_seen() && !sources.is_empty())
        .then(|| NextStep::new("Poll the sources now", &site, &["becket", "sync"]));
    let steps = NextStep::for_site(&site).into_iter().chain(poll).collect();
    let (badge, graph) = (Badge::of_site(site.state), Graph::of(&site));
    render(&Page { site: &site, badge, filter: &filter, steps, graph, sources, releases, files })
}
