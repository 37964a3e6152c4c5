//! `becket status` for several contexts.

use std::collections::HashMap;
use std::time::Duration;

use console::style;

use super::format::{Format, line, pretty};
use crate::fleet::Fleet;
use crate::fleet::site::{Site, State};
use crate::terminal::{Table, print, printable, short_revision};

/// Changes come in bursts.
const PAUSE: Duration = Duration::from_millis(300);

/// Returns whether all is well.
pub(super) fn show(sites: &[Site], output: Format) -> Result<bool, String> {
    let text = if output == Format::Json { pretty(&sites) } else { tables(sites, &mut Table::default(), true) };
    print(&text).map(|_| sites.iter().all(Site::is_well))
}

/// Prints each site again when what is shown of it changes.
pub(super) async fn watch(fleet: &Fleet, output: Format) -> Result<(), String> {
    let (mut changes, mut shown, mut table) = (fleet.changes(), HashMap::new(), Table::default());
    loop {
        let (mut sites, is_first) = (fleet.sites(), shown.is_empty());
        sites.retain(|site| {
            let text = if output == Format::Json { line(site) } else { format!("{:?}", (cells(site), problems(site))) };
            shown.insert(site.context.clone(), text.clone()) != Some(text)
        });
        let text = if output == Format::Json {
            sites.iter().map(line).collect()
        } else {
            tables(&sites, &mut table, is_first)
        };
        if !print(&text)? || changes.changed().await.is_err() {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn tables(sites: &[Site], table: &mut Table, has_header: bool) -> String {
    let header =
        has_header.then(|| ["CONTEXT", "STATE", "REVISION", "BECKET", "READY", "HEALTHY", "FAILING"].map(String::from));
    let text = table.lines(&header.into_iter().chain(sites.iter().map(cells)).collect::<Vec<_>>());
    match Table::default().lines(&sites.iter().flat_map(problems).collect::<Vec<_>>()) {
        problems if problems.is_empty() => text,
        problems => format!("{text}\nNot well:\n{problems}"),
    }
}

fn cells(site: &Site) -> [String; 7] {
    let state = style(format!("{:?}", site.state));
    let state = match site.state {
        State::Ready => state.green(),
        State::Failing | State::Stopped | State::Forbidden | State::Unreachable => state.red(),
        State::Progressing | State::Paused | State::Loading | State::Empty => state.yellow(),
    };
    let known = |text: String| if site.is_seen() && !text.is_empty() { printable(text) } else { "-".into() };
    [
        printable(&site.context),
        state.to_string(),
        known(site.revisions.iter().map(|one| short_revision(one)).collect::<Vec<_>>().join(",")),
        known(site.becket_version.clone().unwrap_or_default()),
        known(format!("{}/{}", site.ready, site.total)),
        known(format!("{}/{}", site.healthy, site.total)),
        known(site.failing.to_string()),
    ]
}

fn problems(site: &Site) -> Vec<[String; 4]> {
    let context = format!("  {}", site.context);
    let own = (!site.is_seen() || site.state == State::Stopped)
        .then(|| ["-".into(), format!("{:?}", site.state), site.message.clone()]);
    let of_rows =
        site.problems().into_iter().map(|row| [row.title(), row.leading_reason().to_owned(), row.full_message()]);
    own.into_iter()
        .chain(of_rows)
        .map(|[title, reason, message]| [&context, &title, &reason, &message].map(printable))
        .collect()
}
