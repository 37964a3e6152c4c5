//! What there is to tell.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Failed,
    Recovered,
    Reinstalled,
    Retained,
}

/// News about one HelmChart, Addon or source.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub topic: Topic,
    /// Such as `HelmChart default/web`.
    pub subject: String,
    pub reason: String,
    pub message: String,
    pub commit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SiteState {
    #[default]
    Progressing,
    Ready,
    /// Nothing fails, but a change waits for a person or a window.
    Paused,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteStatus {
    pub state: SiteState,
    pub summary: String,
    /// One for each git source.
    pub commits: Vec<String>,
    /// That is no fault of the commit that the site runs, but it stops the heartbeat.
    pub has_failing_source: bool,
}
