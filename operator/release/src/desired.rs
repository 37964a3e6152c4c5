//! The desired release: whether the input differs from the one that was last acted on, and if so, all that is needed
//! to render it. Nothing here writes to the cluster.

mod dependencies;
mod download;
mod floor;
pub(crate) mod layers;
pub(crate) mod origins;
pub(crate) mod request;
mod source;
pub(crate) mod values;
mod whole_input;

use std::sync::Arc;
use std::time::Duration;

use becket_api::Reason;
use becket_apply::{GraceTimer, NotReady, Retry, Step, Trigger, done};
use becket_plan::json::text;
use becket_source::CosignKeys;
use becket_store::{HelmRelease, InputDigests, Record, ReleaseRecord, Revision, digest};
use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use tokio::time::Instant;

pub(crate) use self::dependencies::refuse_cycle;
use self::dependencies::wait_for_dependencies;
use self::download::Download;
use self::floor::is_downgrade;
use self::source::{ChartRequest, is_fetched, load_cached, load_chart, read_all, refresh_period};
use self::values::MergedValues;
use self::whole_input::{InputTimers, wait_for_files, wait_for_unreadable_files};
use crate::context::ReleaseContext;
use crate::error::{Error, Result};
use crate::helm_lock::{LockTimer, other_owner};
use crate::loaded::LoadedChart;
use crate::lookup::render_for_cluster;
use crate::next_action::DesiredState;
use crate::render::{RenderInput, is_same_output};
use crate::spec::Spec;
use crate::state::TargetFacts;
use crate::storage::{HelmStorage, same_values};

pub(crate) enum Desired {
    /// `is_sync` says that `becket sync` has just asked for another try.
    Unchanged {
        is_sync: bool,
    },
    Ready(Box<NewInput>),
    /// With what to report meanwhile. A refresh of what is deployed reports nothing.
    Fetching(Option<NotReady>),
    Blocked(NotReady),
}

pub(crate) struct NewInput {
    pub digests: InputDigests,
    pub chart: Arc<LoadedChart>,
    pub values: MergedValues,
    pub target: TargetFacts,
    /// The release that stands at the target, if the record knows of none there.
    pub found: Option<HelmRelease>,
}

/// What a HelmChart remembers of its input between reconciles.
#[derive(Default)]
pub(crate) struct InputMemory {
    /// A reconcile that was to read the input has not done so. The next one must, whatever its trigger.
    is_unread: bool,
    changed_at: Option<Instant>,
    refreshed_at: Option<Instant>,
    /// Why the input is not deployed yet, for the reconciles that do not read it.
    not_ready: Option<Box<NotReady>>,
    download: Download,
    timers: InputTimers,
}

impl Desired {
    pub const UNCHANGED: Self = Self::Unchanged { is_sync: false };

    pub fn state(&self) -> DesiredState {
        match self {
            Self::Unchanged { is_sync: false } => DesiredState::Unchanged,
            Self::Unchanged { is_sync: true } => DesiredState::SyncRequested,
            Self::Ready(_) => DesiredState::Ready,
            Self::Fetching(_) => DesiredState::Fetching,
            Self::Blocked(_) => DesiredState::Blocked,
        }
    }

    pub fn not_ready(&self) -> Option<&NotReady> {
        match self {
            Self::Fetching(not_ready) => not_ready.as_ref(),
            Self::Blocked(not_ready) => Some(not_ready),
            Self::Unchanged { .. } | Self::Ready(_) => None,
        }
    }
}

impl From<NotReady> for Desired {
    fn from(not_ready: NotReady) -> Self {
        Self::Blocked(not_ready)
    }
}

impl InputMemory {
    /// Call this before anything can fail. Returns the trigger that the reconcile is to act on.
    pub fn note_trigger(&mut self, trigger: Trigger) -> Trigger {
        self.changed_at = (trigger == Trigger::InputChanged).then(Instant::now).or(self.changed_at);
        self.is_unread |= trigger != Trigger::ObjectChanged;
        if self.is_unread && trigger == Trigger::ObjectChanged { Trigger::Retry } else { trigger }
    }

    /// Notes that the input which was just read is now the record's.
    pub fn note_deployed(&mut self) {
        self.refreshed_at = Some(Instant::now());
    }

    /// Keeps how things stand with the input at the end of a reconcile.
    pub fn remember(&mut self, cx: &ReleaseContext<'_>, desired: &Desired) {
        self.is_unread = false;
        self.not_ready = desired.not_ready().map(|one| Box::new(NotReady::stored(&cx.masked(one), one.retry)));
        if !matches!(desired, Desired::Fetching(_)) {
            self.stop_fetching();
        }
    }

    pub fn stop_fetching(&mut self) {
        self.download.cancel();
    }

    pub fn is_fetching(&self) -> bool {
        self.download.is_running()
    }

    /// When to ask the source for a newer chart, if this HelmChart follows one.
    pub fn next_refresh(&self, cx: &ReleaseContext<'_>) -> Option<Instant> {
        let (period, now) = (refresh_period(cx).filter(|_| !self.is_fetching())?, Instant::now());
        self.refreshed_at.and_then(|at| at.checked_add(period)).filter(|due| *due > now).or(now.checked_add(period))
    }

    /// A restart asks no server, so the first period counts from the first reconcile.
    fn is_refresh_due(&mut self, cx: &ReleaseContext<'_>) -> bool {
        let Some(period) = refresh_period(cx) else { return false };
        request::is_local(cx.spec)
            || (self.refreshed_at.is_none() && cx.shared.runs_once)
            || self.refreshed_at.get_or_insert_with(Instant::now).elapsed() >= period
    }
}

/// The timers of the waits that reading the input may meet.
pub(crate) struct Timers<'a> {
    pub grace: &'a mut GraceTimer,
    pub lock: &'a mut LockTimer,
}

/// Reads the input, unless only drift has triggered the reconcile. Input that changes no output is noted in the record.
pub(crate) async fn find(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    memory: &mut InputMemory,
    timers: Timers<'_>,
) -> Desired {
    let before = memory.not_ready.as_deref().cloned();
    if !memory.is_unread && !record.is_disowned {
        return if memory.download.is_started() {
            Desired::Fetching(before)
        } else {
            before.map_or(Desired::UNCHANGED, Desired::Blocked)
        };
    }
    let was_waiting = record.is_waiting;
    match compare(cx, record, storage, memory, timers).await.unwrap_or_else(|error| error.not_ready().into()) {
        Desired::Fetching(fetching) => {
            // Objects that the last render waited for stay claimed until the next render shows otherwise.
            record.is_waiting |= was_waiting;
            // A retry leaves the last error standing, or the status would flap with each slow attempt.
            let standing = before.filter(|_| cx.tracker.trigger() != Trigger::InputChanged);
            Desired::Fetching(standing.map(|one| NotReady { retry: Retry::OnChange, ..one }).or(fetching))
        }
        desired => desired,
    }
}

async fn compare(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    memory: &mut InputMemory,
    timers: Timers<'_>,
) -> Result<Desired> {
    let (spec, location) = (cx.spec, &cx.spec.location);
    record.await_release(None);
    spec.fault.clone().map_or(Ok(()), |fault| Err(Error::InvalidSpec(fault)))?;
    // If the release is another HelmChart's, its uninstall must leave it in place, whatever holds this one up.
    if record.release.id().as_ref() != Some(&location.id)
        && storage.whole_history(cx, location).await?.newest().is_some()
    {
        record.await_release(Some(location.id.clone()));
    }
    refuse_cycle(cx).await?;
    let (values, verify_keys) = read_referenced(cx, true).await?;
    cx.limits.reserve(values.all.bytes())?;
    if let Some(deployed) = &record.release.deployed {
        values.secret.iter().for_each(|file| cx.secrets.add_counterparts(file, &deployed.rendering.config));
    }
    let (known, mut digests) = (record.release.input().cloned(), request_digests(spec, &values, verify_keys.as_ref()));
    let is_same_request = known.as_ref().is_some_and(|known| known.request == digests.request);
    let (is_refresh, has_same_capabilities) =
        (memory.is_refresh_due(cx), has_same_capabilities(cx, &record.release).await?);
    let is_new_request = !is_same_request || record.is_disowned;
    let changed_at = memory.changed_at.filter(|_| known.is_some());
    memory.timers.note_config(cx);
    if is_new_request {
        done!(wait_for_files(cx, known.as_ref()).await?);
        done!(wait_for_dependencies(cx, timers.grace, changed_at).await?);
    }
    if is_same_request && !is_refresh && has_same_capabilities {
        return Ok(Desired::UNCHANGED);
    }

    let found = done!(read_target(cx, record, storage, timers.lock).await?);
    let had_config = known.as_ref().is_some_and(|known| known.config_owner.is_some());
    let has_other_values =
        found.as_ref().is_some_and(|found| !same_values(&found.get("config"), &values.all.to_json()));
    let may_lack_config = known.is_none() && has_other_values;
    if may_lack_config {
        done!(wait_for_unreadable_files(cx));
    }
    done!(memory.timers.wait_for_config(cx, is_new_request && (had_config || may_lack_config)).await?);
    let installed = installed_version(spec, known.as_ref(), &digests, found.as_ref());
    let request =
        ChartRequest { verify_keys, ..chart_request(spec, known.as_ref(), &digests, found.as_ref(), is_refresh) };
    let is_only_refresh = !is_new_request && has_same_capabilities && !request::is_local(spec);
    let loaded = match load_chart(cx, &mut memory.download, request).await {
        Err(error) if is_only_refresh && error.reason() == Reason::SourceUnavailable => {
            return Ok(keep_after_failed_refresh(cx, memory, &error));
        }
        // A local chart may have moved together with its HelmChart's file.
        Err(error) if request::is_local(spec) => {
            done!(wait_for_files(cx, known.as_ref()).await?);
            return Err(error);
        }
        loaded => loaded?,
    };
    let Some(mut chart) = loaded else {
        return Ok(Desired::Fetching(
            is_new_request.then(|| NotReady::new(Reason::Progressing, "fetching the chart", Retry::OnChange)),
        ));
    };
    if let Some(installed) = installed.filter(|installed| is_downgrade(spec, installed, chart.chart.version())) {
        let refusal = Error::Downgrade { installed, offered: chart.chart.version().into() };
        tracing::debug!("{refusal}");
        chart = match load_cached(
            cx,
            known.as_ref().and_then(|known| trusted_archive(known, &digests)).unwrap_or_default(),
        )
        .await?
        {
            Some(cached) => cached,
            None if is_only_refresh => return Ok(keep_after_failed_refresh(cx, memory, &refusal)),
            None => return Err(refusal),
        };
    }
    (digests.version, digests.archive) = (chart.chart.version().to_owned(), chart.archive.clone());
    digests.content = digest(&json!([HEXLOWER.encode(&chart.chart.digest()), digests.content]));

    let is_sync = known.as_ref().is_some_and(|known| known.sync != digests.sync);
    // A sync is how a user has an input tried again that failed and was rolled back.
    let has_failed = record.release.rolled_back.is_some() && !record.release.is_rolled_back_by_request();
    let is_known = known.as_ref().is_some_and(|known| known.content == digests.content) && !(is_sync && has_failed);
    if is_known && (has_same_capabilities || renders_alike(cx, &mut record.release, &chart, &values).await?) {
        if is_sync {
            record.recreate_backoff = Default::default();
        }
        return Ok(keep_revision(record, memory, digests, is_sync));
    }
    if request::is_local(spec) && !is_fetched(cx).await? {
        done!(memory.timers.wait_for_local_chart(cx, &digests.content));
    }
    // A local chart may have changed together with its HelmChart's file, so the files are checked after it was read.
    if !is_new_request || request::is_local(spec) {
        done!(wait_for_files(cx, known.as_ref()).await?);
    }
    if !is_new_request {
        done!(wait_for_dependencies(cx, timers.grace, changed_at).await?);
    }
    // Taking back the change that was rolled back needs no revision.
    let ReleaseRecord { deployed, operation, rolled_back, .. } = &mut record.release;
    if operation.is_none()
        && deployed.as_ref().is_some_and(|one| one.input.content == digests.content)
        && rolled_back.take().is_some()
    {
        return Ok(keep_revision(record, memory, digests, false));
    }
    let history = storage.whole_history(cx, location).await?;
    let has_unknown_release = found.is_some() && history.last_deployed().is_some();
    let target = TargetFacts { location: location.clone(), has_unknown_release, is_empty: history.newest().is_none() };
    Ok(Desired::Ready(Box::new(NewInput { digests, chart, values, target, found })))
}

/// Nothing is wrong with the release, so it stays Ready. The next refresh asks again.
fn keep_after_failed_refresh(cx: &ReleaseContext<'_>, memory: &mut InputMemory, error: &Error) -> Desired {
    cx.masked_event(Reason::RefreshFailed, &format!("cannot look for a newer chart: {error}"));
    memory.note_deployed();
    Desired::UNCHANGED
}

/// Notes that the latest revision stands for this input too.
fn keep_revision(record: &mut Record, memory: &mut InputMemory, digests: InputDigests, is_sync: bool) -> Desired {
    record.release.set_input(digests);
    record.await_release(None);
    memory.note_deployed();
    Desired::Unchanged { is_sync }
}

/// The values and the keys of `verify`. With `watches`, a change to one that counts triggers a reconcile.
async fn read_referenced(cx: &ReleaseContext<'_>, watches: bool) -> Result<(MergedValues, Option<CosignKeys>)> {
    let sources = layers::sources(cx.spec).into_iter().map(|(key, source)| (key, watches && !source.ignore_updates));
    let found = read_all(cx, sources.chain(cx.spec.verify_secret().map(|key| (key, watches))).collect()).await?;
    let values = values::merge(cx.spec, &found, cx.shared.settings.sops_keys_for(cx.spec), cx.secrets)?;
    Ok((values, request::verify_keys(cx.spec, &found)?))
}

/// The chart and the values of a revision, if they are still the input and no download is needed. Nothing is watched
/// for this, or a change that it read would pass for one that has been acted on.
pub(crate) async fn read_again(
    cx: &ReleaseContext<'_>,
    revision: &Revision,
) -> Option<(Arc<LoadedChart>, MergedValues)> {
    let (values, verify_keys) = read_referenced(cx, false).await.ok()?;
    if request_digests(cx.spec, &values, verify_keys.as_ref()).request != revision.input.request {
        return None;
    }
    let chart = match request::is_local(cx.spec) || !cx.spec.chart.chart_content.is_empty() {
        true => load_chart(cx, &mut Download::default(), ChartRequest::default()).await,
        false => load_cached(cx, &revision.input.archive).await,
    };
    Some((chart.ok()??, values))
}

/// The digests that need no chart. The chart's own digest is still to be added to `content`.
fn request_digests(spec: &Spec, values: &MergedValues, verify_keys: Option<&CosignKeys>) -> InputDigests {
    let (chart, crds) = (&spec.chart, spec.options.crds.unwrap_or_default());
    let content = digest(&json!([values.digest(), spec.options.patches, crds, spec.location]));
    let is_unversioned = chart.version.is_empty() && chart.chart_content.is_empty();
    let source = digest(&[&chart.chart, &chart.repo, &chart.version, &chart.chart_content]);
    let verified_with = verify_keys.map(CosignKeys::digest);
    let request = digest(&json!([content, source, spec.sync, is_unversioned.then_some(&spec.digest)]));
    InputDigests {
        request: request + verified_with.as_deref().unwrap_or_default(),
        verified_with,
        spec: spec.digest.clone(),
        sync: spec.sync.clone(),
        config_owner: spec.config_owner.clone(),
        content,
        source,
        ..InputDigests::default()
    }
}

/// The version that is installed from the chart that the spec names. `None` after a sync, which asks for a free choice.
fn installed_version(
    spec: &Spec,
    known: Option<&InputDigests>,
    input: &InputDigests,
    found: Option<&HelmRelease>,
) -> Option<String> {
    match (known, found) {
        (Some(known), _) => (known.source == input.source && known.sync == input.sync).then(|| known.version.clone()),
        (None, Some(found)) => {
            let (chart, name) = (found.get::<Value>("chart"), spec.chart.chart.rsplit('/').next()?);
            (chart["metadata"]["name"] == name).then(|| text(&chart, "/metadata/version").to_owned())
        }
        (None, None) => None,
    }
}

/// A HelmChart with no `version` stays at the one that is installed, until its spec changes or it is synced.
fn chart_request(
    spec: &Spec,
    known: Option<&InputDigests>,
    input: &InputDigests,
    found: Option<&HelmRelease>,
    is_refresh: bool,
) -> ChartRequest {
    let is_sync = known.is_some_and(|known| known.sync != input.sync);
    let name = spec.chart.chart.rsplit('/').next().unwrap_or_default();
    let installed =
        installed_version(spec, known, input, found).filter(|_| known.is_none_or(|known| known.spec == input.spec));
    let (asked, has_tag) = (&spec.chart.version, name.contains(':'));
    let version = installed.filter(|_| asked.is_empty() && !has_tag).unwrap_or_else(|| asked.clone());
    let same_source = known.filter(|known| known.source == input.source && !is_sync && !is_refresh);
    let max_age = is_sync.then_some(Duration::ZERO);
    let fallback = same_source.and_then(|known| trusted_archive(known, input)).map(String::from);
    ChartRequest { version, max_age, fallback, verify_keys: None }
}

/// The digest of the archive that was last used, unless it was not verified with the keys that count now.
fn trusted_archive<'a>(known: &'a InputDigests, input: &InputDigests) -> Option<&'a str> {
    (known.verified_with == input.verified_with).then_some(&known.archive)
}

/// If the release is to be at a location where the record has none: checks that it is free, and reads what is there.
async fn read_target(
    cx: &ReleaseContext<'_>,
    record: &mut Record,
    storage: &mut HelmStorage,
    lock: &mut LockTimer,
) -> Result<Step<Option<HelmRelease>>> {
    let location = &cx.spec.location;
    if record.release.latest().is_some_and(|latest| latest.location == *location) {
        return Ok(Step::Done(None));
    }
    let history = storage.whole_history(cx, location).await?;
    if let Some(owner) = other_owner(cx, history).await? {
        record.await_release(Some(location.id.clone()));
        return Err(Error::ReleaseConflict { release: location.id.clone(), owner });
    }
    done!(lock.wait_for_helm(cx.spec, history));
    Ok(Step::Done(match history.current() {
        Some(number) => storage.read(cx, location, number).await?,
        None => None,
    }))
}

/// Whether the cluster still gives the answers that the latest revision was rendered with.
async fn has_same_capabilities(cx: &ReleaseContext<'_>, release: &ReleaseRecord) -> Result<bool> {
    let latest = release.latest().filter(|_| release.rolled_back.is_none());
    match latest.map(|latest| &latest.capabilities_used).filter(|used| !used.is_empty()) {
        Some(used) => Ok(used.matches(&*cx.discovery.current().await?)),
        None => Ok(true),
    }
}

/// Whether the cluster's new answers change no output. Most charts ask for its version, and few care about a patch.
async fn renders_alike(
    cx: &ReleaseContext<'_>,
    release: &mut ReleaseRecord,
    chart: &Arc<LoadedChart>,
    values: &MergedValues,
) -> Result<bool> {
    let Some(latest) = release.latest_mut() else { return Ok(false) };
    let input = || RenderInput::new(cx.spec, &values.all, latest.rendering.as_revision, latest.rendering.as_upgrade);
    let (first, second) =
        (render_for_cluster(cx, chart, input()).await?, render_for_cluster(cx, chart, input()).await?);
    let is_alike = is_same_output(&latest.rendering, &first.rendering, &second.rendering);
    if is_alike {
        latest.capabilities_used = second.capabilities_used;
    }
    Ok(is_alike)
}
