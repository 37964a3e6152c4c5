//! One release's version, size and values.

use becket_chart::{Chart, UnusedValue};
use becket_release::{ChartSource, Layer, OfflineRelease};
use becket_source::VendorStore;

use crate::explain::settings_by_path;
use crate::finding::{Finding, Severity};
use crate::input::Input;
use crate::release::{Release, RenderedRelease};
use crate::site::Site;

pub(super) fn check_release(site: &Site<'_>, release: &Release) -> Vec<Finding> {
    let (input, Some(offline)) = (&release.input, release.offline().filter(|offline| !offline.is_unmanaged)) else {
        return Vec::new();
    };
    let mut findings = Vec::from_iter(unpinned(site, input, offline));
    findings.extend(overridden(input, offline));
    if let Some((rendered, chart)) =
        release.rendered.as_ref().zip(release.chart.as_ref().and_then(|files| files.load().ok()))
    {
        let too_large = offline.check_size(&chart, &rendered.values.all, rendered.rendering.clone()).err();
        findings.extend(too_large.map(|error| input.finding(Severity::Error, None, error)));
        findings.extend(unused(site, input, offline, rendered, &chart));
    }
    findings
}

fn unpinned(site: &Site<'_>, input: &Input, release: &OfflineRelease) -> Option<Finding> {
    let request = release.request().ok().filter(|_| matches!(release.source(), ChartSource::Remote))?;
    let place = input.place_of_field("version").or_else(|| input.place_of_field("chart"));
    let message = match site.settings.release.vendor.clone().map(VendorStore::new) {
        Some(store) if store.lacks(&request) => {
            "the chart is not in the vendor store, so a site needs the network; run `becket vendor`"
        }
        None if !request.is_pinned() => {
            "the version is not pinned, so a site may get another chart than was checked; set `version` to one version"
        }
        _ => return None,
    };
    Some(input.finding(Severity::Warning, place, message))
}

fn overridden(input: &Input, release: &OfflineRelease) -> Vec<Finding> {
    let (layers, mut findings) = (release.layers().unwrap_or_default(), Vec::new());
    let values = Layer::values_of(&layers);
    for (path, settings) in settings_by_path(&values) {
        let Some((winner, losers)) = settings.split_last() else { continue };
        let Some(stronger) = layers.get(winner.layer).filter(|layer| !layer.is_indexed()) else { continue };
        for loser in losers.iter().filter(|loser| loser.value != winner.value) {
            let Some(weaker) = layers.get(loser.layer) else { continue };
            let place = input.place_of_value(stronger, &path).map(|place| format!(" ({place})")).unwrap_or_default();
            let message =
                format!("the value {} has no effect, as {}{place} overrides it", loser.path.join("."), stronger.name);
            findings.push(input.finding(Severity::Warning, input.place_of_value(weaker, &loser.path), message));
        }
    }
    findings
}

fn unused(
    site: &Site<'_>,
    input: &Input,
    release: &OfflineRelease,
    rendered: &RenderedRelease,
    chart: &Chart,
) -> Vec<Finding> {
    if rendered.values.layers.is_empty() {
        return Vec::new();
    }
    let hooks = rendered.rendering.hooks.iter().map(|hook| hook.manifest.as_str());
    let output = hooks.chain([rendered.rendering.manifest.as_str()]).collect::<Vec<_>>().join("\n");
    let unused = release.unused_values(chart, &rendered.values.all, &site.discovery, &output).unwrap_or_default();
    let finding = |UnusedValue { path, nearest }: &UnusedValue| {
        let place = rendered.values.origin_of(path).and_then(|origin| input.place_of_value(origin.layer, path));
        let advice = nearest.as_ref().map(|meant| format!("; did you mean {}?", meant.join("."))).unwrap_or_default();
        input.finding(Severity::Warning, place, format!("no template uses the value {}{advice}", path.join(".")))
    };
    let cut_short =
        unused.is_cut_short.then(|| input.finding(Severity::Note, None, "whether all of its many values are used"));
    unused.found.iter().map(finding).chain(cut_short).collect()
}
