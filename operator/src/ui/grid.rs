//! The fleet, as a grid of sites by releases.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;
use becket_plan::OwnerKind;

use super::badge::{Badge, Tone};
use super::page::{Filter, NextStep, render, row_path, site_path};
use crate::fleet::Fleet;
use crate::fleet::site::Site;
use crate::row::Row;
use crate::terminal::short_revision;

/// The rest are a click away, on their site's page.
const MOST_PROBLEMS: usize = 8;

#[derive(Template)]
#[template(path = "fleet.html")]
struct Grid<'a> {
    filter: &'a Filter,
    /// How many sites are in each state.
    totals: Vec<(Badge, usize)>,
    problems: Vec<Problem>,
    more_problems: usize,
    columns: Vec<Column<'a>>,
    lines: Vec<Line<'a>>,
}

struct Problem {
    badge: Badge,
    title: String,
    path: String,
    message: String,
    step: Option<NextStep>,
}

struct Column<'a> {
    namespace: &'a str,
    name: &'a str,
    /// By the index of the site.
    rows: BTreeMap<usize, &'a Row>,
    usual: Option<&'a str>,
    /// Most sites have the release, and some lack it.
    has_gaps: bool,
}

struct Line<'a> {
    site: &'a Site,
    path: String,
    badge: Badge,
    revision: String,
    is_odd: bool,
    /// For a release that the site lacks, whether that is odd.
    cells: Vec<Result<Cell<'a>, bool>>,
}

struct Cell<'a> {
    path: String,
    badge: Badge,
    version: &'a str,
    is_odd: bool,
}

pub(super) async fn show(State(fleet): State<Arc<Fleet>>, Query(filter): Query<Filter>) -> Response {
    render(&Grid::new(&fleet.sites(), &filter))
}

impl<'a> Grid<'a> {
    fn new(sites: &'a [Site], filter: &'a Filter) -> Self {
        // A word narrows the sites if it names one, and otherwise the releases.
        let names_site = |word: &String| sites.iter().any(|site| site.context.to_lowercase().contains(word));
        let (of_sites, of_releases): (Vec<_>, Vec<_>) = filter.words().into_iter().partition(names_site);
        let [for_sites, for_releases] =
            [of_sites, of_releases].map(|words| Filter { q: words.join(" "), attention: None });
        let mut columns = columns(sites);
        columns.retain(|one| for_releases.finds(&format!("{}/{}", one.namespace, one.name)));
        columns.retain(|one| filter.attention.is_none() || one.worst().needs_attention() || one.has_odd());
        columns.sort_by_cached_key(|one| (one.worst().min(Tone::Unknown), !one.has_odd()));

        let revision = |site: &Site| {
            site.revisions
                .iter()
                .filter(|_| site.is_seen())
                .map(|one| short_revision(one))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let usual = most_common(sites.iter().map(revision).filter(|revision| !revision.is_empty()));
        let line = |(index, site): (usize, &'a Site)| Line {
            site,
            path: site_path(&site.context),
            badge: Badge::of_site(site.state),
            revision: revision(site),
            is_odd: !revision(site).is_empty() && Some(revision(site)) != usual,
            cells: columns.iter().map(|column| column.cell(index, site).ok_or(column.has_gaps)).collect(),
        };
        let mut lines: Vec<_> =
            sites.iter().enumerate().filter(|(_, site)| for_sites.finds(&site.context)).map(line).collect();
        lines.retain(|line| filter.attention.is_none() || line.stands_out());

        let mut totals = BTreeMap::new();
        for badge in sites.iter().map(|site| Badge::of_site(site.state)) {
            totals.entry((badge.tone, badge.word.clone())).or_insert((badge, 0)).1 += 1;
        }
        let mut problems: Vec<_> =
            lines.iter().flat_map(|line| problems(line.site)).filter(|one| for_releases.finds(&one.title)).collect();
        problems.sort_by_key(|problem| problem.badge.tone);
        let more_problems = problems.drain(MOST_PROBLEMS.min(problems.len())..).count();
        Self { filter, totals: totals.into_values().collect(), problems, more_problems, columns, lines }
    }
}

impl<'a> Column<'a> {
    fn worst(&self) -> Tone {
        self.rows.values().map(|row| Badge::of_row(row).tone).min().unwrap_or(Tone::Good)
    }

    fn is_odd(&self, row: &Row) -> bool {
        row.chart_version.is_some() && row.chart_version.as_deref() != self.usual
    }

    fn has_odd(&self) -> bool {
        self.has_gaps || self.rows.values().any(|row| self.is_odd(row))
    }

    fn cell(&self, index: usize, site: &Site) -> Option<Cell<'a>> {
        let row = self.rows.get(&index)?;
        let version = row.chart_version.as_deref().unwrap_or("–");
        Some(Cell { path: row_path(&site.context, row), badge: Badge::of_row(row), version, is_odd: self.is_odd(row) })
    }
}

impl Line<'_> {
    fn stands_out(&self) -> bool {
        self.is_odd
            || self.badge.tone.needs_attention()
            || self.cells.iter().any(|cell| match cell {
                Ok(cell) => cell.is_odd || cell.badge.tone.needs_attention(),
                Err(is_odd) => *is_odd,
            })
    }
}

fn columns(sites: &[Site]) -> Vec<Column<'_>> {
    let mut releases = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (index, site) in sites.iter().enumerate().filter(|(_, site)| site.is_seen()) {
        for row in site.resources.iter().filter(|row| row.kind == OwnerKind::HelmChart.name()) {
            releases.entry((row.name.as_str(), row.namespace.as_str())).or_default().insert(index, row);
        }
    }
    let (mut columns, seen) = (Vec::new(), sites.iter().filter(|site| site.is_seen()).count());
    for ((name, namespace), rows) in releases {
        let usual = most_common(rows.values().filter_map(|row| row.chart_version.as_deref()));
        let has_gaps = rows.len() < seen && rows.len() * 2 > seen;
        columns.push(Column { namespace, name, rows, usual, has_gaps });
    }
    columns
}

fn problems(site: &Site) -> Vec<Problem> {
    let (context, path) = (&site.context, site_path(&site.context));
    let own = (!site.message.is_empty()).then(|| {
        let (badge, step) = (Badge::of_site(site.state), NextStep::for_site(site));
        Problem { badge, title: context.clone(), path, message: site.message.clone(), step }
    });
    let of_row = |row: &Row| {
        let (title, path) = (format!("{context} › {}", row.title()), row_path(context, row));
        Problem { badge: Badge::of_row(row), title, path, message: row.full_message(), step: None }
    };
    own.into_iter().chain(site.problems().into_iter().map(of_row)).collect()
}

/// Of two that are as common, the lower counts, so that a canary is the odd one.
fn most_common<T: Ord + AsRef<str>>(all: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    all.for_each(|one| *counts.entry(one).or_insert(0_i64) += 1);
    let numbers = |text: &str| text.split(['.', '-']).map(|part| part.parse::<u64>().ok()).collect::<Vec<_>>();
    counts.into_iter().min_by_key(|(one, count)| (-count, numbers(one.as_ref()))).map(|(one, _)| one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_odd_ones_are_a_rarer_version_the_higher_of_two_and_a_gap() {
        let site = |version: &str| {
            let row = Row { kind: "HelmChart", ready: true, chart_version: Some(version.into()), ..Row::default() };
            Site::new(version, Vec::from_iter((!version.is_empty()).then_some(row)), Default::default(), None)
        };
        for (versions, expected) in [
            (&["1.0.0", "2.0.0", "2.0.0"][..], &["1.0.0"][..]),
            (&["1.10.0", "1.9.0"], &["1.10.0"]),
            (&["1.0.0", "1.0.0", ""], &[""]),
            (&["1.0.0", "", ""], &[]),
        ] {
            let sites: Vec<_> = versions.iter().copied().map(site).collect();
            let filter = Filter { attention: Some("on".into()), ..Filter::default() };
            let odd: Vec<_> = Grid::new(&sites, &filter).lines.iter().map(|line| line.site.context.clone()).collect();
            assert_eq!(odd, expected);
        }
    }
}
