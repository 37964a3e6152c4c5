//! `--watch`.

use std::collections::BTreeMap;
use std::time::Duration;

use becket_cluster::{AdminClient, Error, watch};
use becket_plan::OwnerKind;
use futures::future::select_all;
use futures::{FutureExt, TryStreamExt};
use kube::core::DynamicObject;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::format::{Format, line};
use super::tree::Tree;
use crate::owners::{Name, Resource, Scope, has_own_crds, warn_if_not_running};
use crate::row::{Row, RowKey, SOURCE};
use crate::terminal::{Table, print, remark};

const PAUSE: Duration = Duration::from_secs(2);

/// Prints a row whenever it differs from the last for its owner.
struct Printer {
    output: Format,
    table: Table,
    has_header: bool,
    shown: BTreeMap<RowKey, Row>,
}

impl Printer {
    /// The start of a new list of this kind: whatever has been shown, and stays missing from it, has been deleted.
    fn none_of(&self, kind: &str) -> BTreeMap<RowKey, Option<Row>> {
        self.shown.keys().filter(|key| key.1 == kind).map(|key| (key.clone(), None)).collect()
    }

    /// `None` stands for one that is gone. Returns whether anyone still reads.
    fn show(&mut self, updates: impl IntoIterator<Item = (RowKey, Option<Row>)>) -> Result<bool, String> {
        let is_news = |(key, row): (RowKey, Option<Row>)| match row {
            Some(row) => (self.shown.insert(key, row.clone()).as_ref() != Some(&row)).then_some(row),
            None => self.shown.remove(&key).map(Row::into_deleted),
        };
        let rows: Vec<_> = updates.into_iter().filter_map(is_news).collect();
        if self.output == Format::Json {
            return print(&rows.iter().map(line).collect::<String>());
        }
        let header = (!rows.is_empty() && !std::mem::replace(&mut self.has_header, true)).then(Row::header);
        print(&self.table.lines(&header.into_iter().chain(rows.iter().map(Row::cells)).collect::<Vec<_>>()))
    }
}

pub(super) async fn rows(client: &AdminClient, scope: &Scope, output: Format) -> Result<(), String> {
    let mut printer = Printer { output, table: Table::default(), has_header: false, shown: BTreeMap::new() };
    // All kinds are printed together at first, so that their columns line up.
    let rows = Row::list(client, scope).await?;
    warn_if_not_running(client).await;
    let has_sources = rows.iter().any(|row| row.key().1 == SOURCE);
    if !printer.show(rows.into_iter().map(|row| (row.key(), Some(row))))? {
        return Ok(());
    }
    let printer = Mutex::new(printer);
    let owners = scope.kinds(None).into_iter().map(|kind| keep_following(client, scope, kind, &printer).boxed_local());
    select_all(owners.chain(has_sources.then(|| follow_sources(client, scope, &printer).boxed_local()))).await.0
}

/// There are few, so they are read again rather than watched.
async fn follow_sources(client: &AdminClient, scope: &Scope, printer: &Mutex<Printer>) -> Result<(), String> {
    loop {
        let maps = again(async || scope.source_maps(client).await).await;
        let mut printer = printer.lock();
        let mut rows = printer.none_of(SOURCE);
        rows.extend(maps.iter().flat_map(Row::of_sources).map(|row| (row.key(), Some(row))));
        if !printer.show(rows)? {
            return Ok(());
        }
    }
}

/// Outlasts a restart of the API server, and waits for a CRD that is missing. Ends once nobody reads the output.
async fn keep_following(
    client: &AdminClient,
    scope: &Scope,
    kind: OwnerKind,
    printer: &Mutex<Printer>,
) -> Result<(), String> {
    let mut last_warning = String::new();
    loop {
        match follow(client, scope, kind, printer).await {
            Ok(printed) => return printed,
            Err(error) if error.has_code(404) || error.has_code(410) => {}
            Err(error) => warn_once(error.with_advice(), &mut last_warning),
        }
        sleep(PAUSE).await;
    }
}

/// The outer error is the watch's, and the inner one the terminal's.
async fn follow(
    client: &AdminClient,
    scope: &Scope,
    kind: OwnerKind,
    printer: &Mutex<Printer>,
) -> Result<Result<(), String>, Error> {
    let own = has_own_crds(client).await;
    let row = |object: DynamicObject, exists: bool| {
        let row = Row::new(&Resource::new(kind, json!(object)), own);
        (row.key(), exists.then_some(row))
    };
    let (mut events, mut listed) = (watch(client, &kind.into(), &scope.query(kind, None)), BTreeMap::new());
    while let Some(event) = events.try_next().await? {
        let mut printer = printer.lock();
        let is_read = match event {
            Event::Init => {
                listed = printer.none_of(kind.name());
                continue;
            }
            Event::InitApply(object) => {
                listed.extend([row(object, true)]);
                continue;
            }
            Event::InitDone => printer.show(std::mem::take(&mut listed)),
            Event::Apply(object) => printer.show([row(object, true)]),
            Event::Delete(object) => printer.show([row(object, false)]),
        };
        if is_read != Ok(true) {
            return Ok(is_read.map(drop));
        }
    }
    Ok(Ok(()))
}

/// Objects of any kind can change a tree, so it is read again rather than watched.
pub(super) async fn trees(client: &AdminClient, scope: &Scope, name: &Name, output: Format) -> Result<(), String> {
    let (mut trees, mut last) = (Tree::find(client, scope, name).await?, String::new());
    warn_if_not_running(client).await;
    loop {
        let show = |tree: &Tree| if output == Format::Json { line(tree) } else { tree.draw() + "\n" };
        let text: String = trees.iter().map(show).collect();
        if text != last && !print(&text)? {
            return Ok(());
        }
        last = text;
        trees = again(async || Tree::find(client, scope, name).await).await;
    }
}

/// Reads after a pause, until that succeeds.
async fn again<T>(read: impl AsyncFn() -> Result<T, String>) -> T {
    let mut last_warning = String::new();
    loop {
        sleep(PAUSE).await;
        match read().await {
            Ok(result) => return result,
            Err(message) => warn_once(message, &mut last_warning),
        }
    }
}

fn warn_once(message: String, last: &mut String) {
    if message != *last {
        remark(format!("warning: {message}"));
        *last = message;
    }
}
