//! One cluster of the fleet, summed up.

use serde::Serialize;

use crate::row::{Row, SOURCE};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum State {
    Ready,
    Progressing,
    /// Nothing fails, but something is held or suspended.
    Paused,
    Failing,
    /// No instance of becket leads.
    Stopped,
    /// It has no HelmChart, Addon or source.
    Empty,
    Loading,
    Forbidden,
    Unreachable,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    pub context: String,
    pub state: State,
    /// For a state that is about the site as a whole: the cause, and what to do.
    pub message: String,
    pub becket_version: Option<String>,
    /// The commit or digest of each source.
    pub revisions: Vec<String>,
    /// These count the HelmCharts and Addons that becket manages.
    pub total: usize,
    pub ready: usize,
    pub healthy: usize,
    pub failing: usize,
    /// As they were last seen.
    pub resources: Vec<Row>,
    /// The flags with which kubectl and becket reach this site.
    #[serde(skip)]
    pub flags: Vec<String>,
}

/// What becket's Leases say.
#[derive(Clone, Default)]
pub struct Operator {
    pub is_stopped: bool,
    pub version: Option<String>,
}

impl Site {
    /// `obstacle` is why the site cannot be seen, if it cannot.
    pub fn new(context: &str, resources: Vec<Row>, operator: Operator, obstacle: Option<(State, String)>) -> Self {
        let owners = || resources.iter().filter(|row| row.kind != SOURCE && row.managed);
        let is_failing = |row: &&Row| row.failed || row.is_unhealthy();
        let is_on_its_way =
            |row: &Row| row.is_under_way() || row.healthy == Some(false) || row.reconciled == Some(false);
        let (state, message) = obstacle.unwrap_or_else(|| match () {
            () if resources.is_empty() => {
                (State::Empty, "there is no HelmChart or Addon; install becket, or apply one".into())
            }
            () if operator.is_stopped => {
                (State::Stopped, "becket is not running, so nothing is applied or repaired; start it".into())
            }
            () if resources.iter().any(|row| is_failing(&row)) => (State::Failing, String::new()),
            () if resources.iter().any(is_on_its_way) => (State::Progressing, String::new()),
            () if !resources.iter().all(Row::is_done) => (State::Paused, String::new()),
            () => (State::Ready, String::new()),
        });
        Self {
            context: context.into(),
            state,
            message,
            becket_version: operator.version,
            revisions: resources
                .iter()
                .filter(|row| row.kind == SOURCE)
                .filter_map(|row| row.source_revision.clone())
                .collect(),
            total: owners().count(),
            ready: owners().filter(|row| row.ready).count(),
            healthy: owners().filter(|row| row.healthy == Some(true)).count(),
            failing: owners().filter(is_failing).count(),
            resources,
            flags: Vec::new(),
        }
    }

    /// Whether what it shows is current.
    pub fn is_seen(&self) -> bool {
        !matches!(self.state, State::Loading | State::Forbidden | State::Unreachable)
    }

    /// What `--exit-code` asks.
    pub fn is_well(&self) -> bool {
        self.is_seen() && self.state != State::Stopped && self.resources.iter().all(Row::is_well)
    }

    /// The rows that are not Ready or not healthy, with the failing ones first.
    pub fn problems(&self) -> Vec<&Row> {
        let is_problem = |row: &&Row| self.is_seen() && (!row.is_done() || row.healthy == Some(false));
        let mut problems: Vec<_> = self.resources.iter().filter(is_problem).collect();
        problems.sort_by_key(|row| !row.failed && !row.is_unhealthy());
        problems
    }
}
