//! Where to draw a site's files and releases, so that each arrow runs from left to right.

use std::collections::{BTreeSet, HashMap};

use becket_plan::{Owner, OwnerKind};

use super::badge::Badge;
use super::page::row_path;
use crate::fleet::site::Site;
use crate::row::Row;

const BOX: (usize, usize) = (190, 46);
const STEP: (usize, usize) = (250, 60);
const LONGEST_LABEL: usize = 20;

pub(super) struct Graph {
    pub width: usize,
    pub height: usize,
    pub nodes: Vec<Node>,
    /// SVG paths, each from what is needed to what needs it.
    pub edges: Vec<String>,
}

pub(super) struct Node {
    pub x: usize,
    pub y: usize,
    pub label: String,
    pub title: String,
    pub path: String,
    pub badge: Badge,
}

impl Graph {
    /// It has only the releases that depend on another, and those that they depend on.
    pub fn of(site: &Site) -> Self {
        let charts: Vec<_> = site.resources.iter().filter(|row| row.kind == OwnerKind::HelmChart.name()).collect();
        let index: HashMap<_, _> =
            charts.iter().enumerate().map(|(at, row)| (Owner::chart(&row.namespace, &row.name), at)).collect();
        let needs = |(at, row): (usize, &&Row)| {
            row.depends_on.iter().filter_map(|one| Some((*index.get(one)?, at))).collect::<Vec<_>>()
        };
        let edges: Vec<_> = charts.iter().enumerate().flat_map(needs).collect();
        let (mut filled, mut places, mut nodes) = (HashMap::new(), HashMap::new(), Vec::new());
        let depths = depths(charts.len(), &edges);
        for at in edges.iter().flat_map(|(from, to)| [*from, *to]).collect::<BTreeSet<_>>() {
            let (row, line) = (charts[at], filled.entry(depths[at]).or_insert(0));
            let (x, y) = (depths[at] * STEP.0, *line * STEP.1);
            *line += 1;
            places.insert(at, (x, y + BOX.1 / 2));
            let label = console::truncate_str(&row.name, LONGEST_LABEL, "…").into_owned();
            nodes.push(Node {
                x,
                y,
                label,
                title: row.title(),
                path: row_path(&site.context, row),
                badge: Badge::of_row(row),
            });
        }
        let curve = |(from, to): &(usize, usize)| {
            let ((left, y1), (x2, y2)) = (places.get(from)?, places.get(to)?);
            let (x1, middle) = (left + BOX.0, (left + BOX.0 + x2) / 2);
            Some(format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}"))
        };
        Self {
            width: nodes.iter().map(|node| node.x + BOX.0).max().unwrap_or_default(),
            height: nodes.iter().map(|node| node.y + BOX.1).max().unwrap_or_default(),
            edges: edges.iter().filter_map(curve).collect(),
            nodes,
        }
    }
}

/// The length of the longest chain that leads to each node. What is in or behind a cycle stays where it has got to.
fn depths(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut depths, mut waiting, mut dependents) = (vec![0; count], vec![0; count], vec![Vec::new(); count]);
    for (from, to) in edges {
        waiting[*to] += 1;
        dependents[*from].push(*to);
    }
    let mut placed: Vec<_> = (0..count).filter(|node| waiting[*node] == 0).collect();
    while let Some(from) = placed.pop() {
        for &to in &dependents[from] {
            (depths[to], waiting[to]) = (depths[to].max(depths[from] + 1), waiting[to] - 1);
            placed.extend((waiting[to] == 0).then_some(to));
        }
    }
    depths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_stands_behind_all_that_it_needs_and_a_cycle_ends() {
        assert_eq!(depths(4, &[(0, 3), (2, 3), (1, 2), (0, 1)]), [0, 1, 2, 3]);
        assert_eq!(depths(3, &[(0, 1), (1, 2), (2, 1)]), [0, 1, 0]);
    }
}
