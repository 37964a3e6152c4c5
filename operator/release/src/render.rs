//! From a chart, values, capabilities and patches to a manifest. This needs no client.

use std::borrow::Cow;

use becket_api::{CrdPolicy, Patch};
use becket_apply::manifest::{self, defines};
use becket_chart::{Capabilities, Chart, Environment, File, Randomness, Rendered, SourceMap, UnusedValues, Values};
use becket_cluster::Discovery;
use becket_memory::Meter;
use becket_plan::json::text;
use becket_plan::kinds;
use becket_store::{CapabilitiesUsed, Rendering};
use becket_yaml::{Duplicates, read_documents, write_json};
use serde_json::Value;

use crate::Error;
use crate::footprint::parsed_bytes;
use crate::spec::Spec;

/// What decides a chart's output, besides the chart and the cluster.
pub(crate) struct RenderInput {
    release: becket_chart::Release,
    values: Values,
    patches: Vec<Patch>,
    upgrades_crds: bool,
}

/// What a chart gave, with the patches applied.
pub struct Output {
    /// With nothing yet of `crds/` or of the chart's metadata.
    pub rendering: Rendering,
    pub capabilities_used: CapabilitiesUsed,
    pub warnings: Vec<String>,
    /// A template took something from `Randomness::Fixed`.
    pub has_fixed_values: bool,
}

/// A chart's `crds/`.
#[derive(Default)]
pub(crate) struct ShippedCrds {
    pub files: Vec<String>,
    pub names: Vec<String>,
    pub objects: Vec<Value>,
}

impl RenderInput {
    pub fn new(spec: &Spec, values: &Values, revision: u32, is_upgrade: bool) -> Self {
        let id = spec.location.id.clone();
        Self {
            release: becket_chart::Release { name: id.name, namespace: id.namespace, revision, is_upgrade },
            values: values.clone(),
            patches: spec.options.patches.clone(),
            upgrades_crds: spec.options.crds == Some(CrdPolicy::Upgrade),
        }
    }
}

pub(crate) fn render(
    chart: &Chart,
    input: &RenderInput,
    discovery: &Discovery,
    environment: &Environment,
) -> Result<Output, Error> {
    let rendered = chart.render_in(&input.values, &input.release, &capabilities(discovery), environment);
    let mut rendered = rendered.map_err(Error::Render)?;
    patch(&input.patches, &mut rendered).map_err(Error::Patch)?;
    // The chart's own CRDs matter only if it asked which kinds are served, so most output need not be parsed here.
    let may_define = |text: &&String| !rendered.asked.api_versions.is_empty() && text.contains(kinds::CRD);
    let texts = rendered.documents.iter().map(|one| &one.text).chain(rendered.hooks.iter().map(|one| &one.manifest));
    let crds: Vec<_> = texts.filter(may_define).flat_map(|text| parse(text)).flatten().collect();
    let own_groups: Vec<_> = crds.iter().filter_map(defines).map(|(group, _)| group).collect();
    let rendering = Rendering {
        manifest: becket_chart::manifest(&rendered.documents),
        hooks: rendered.hooks,
        notes: rendered.notes,
        config: input.values.to_json(),
        upgrades_crds: input.upgrades_crds,
        as_revision: input.release.revision,
        as_upgrade: input.release.is_upgrade,
        footprint: Some(rendered.footprint),
        ..Rendering::default()
    };
    let capabilities_used = CapabilitiesUsed::new(rendered.asked, discovery, &own_groups);
    Ok(Output {
        rendering,
        capabilities_used,
        warnings: rendered.warnings,
        has_fixed_values: rendered.has_fixed_values,
    })
}

/// No `lookup` is answered, so the lines that depend on one may be missing.
pub(crate) fn source_map(
    chart: &Chart,
    input: &RenderInput,
    discovery: &Discovery,
    max_steps: Option<u64>,
    template: &str,
) -> Option<SourceMap> {
    let environment = Environment::new(None, Randomness::Fixed, max_steps);
    chart.source_map(&input.values, &input.release, &capabilities(discovery), &environment, template)
}

pub(crate) fn unused_values(
    chart: &Chart,
    input: &RenderInput,
    discovery: &Discovery,
    max_steps: Option<u64>,
    output: &str,
) -> Result<UnusedValues, Error> {
    chart
        .unused_values(&input.values, &input.release, &capabilities(discovery), max_steps, output)
        .map_err(Error::Render)
}

fn capabilities(discovery: &Discovery) -> Capabilities {
    let api_versions = discovery.api_versions().iter().cloned().collect();
    Capabilities { kube_version: discovery.kube_version.clone(), api_versions }
}

/// Gives the path and each object of each file under `crds/`.
pub(crate) fn for_each_crd(chart: &Chart, values: &Values, mut each: impl FnMut(&str, Value)) -> Result<(), Error> {
    for file in chart.crds(values).map_err(Error::Render)? {
        read_crd_file(&file)?.1.into_iter().for_each(|object| each(&file.path, object));
    }
    Ok(())
}

fn read_crd_file(file: &File) -> Result<(Cow<'_, str>, Vec<Value>), Error> {
    let in_file = |cause: &dyn std::fmt::Display| Error::InvalidOutput(format!("{}: {cause}", file.path));
    let content = becket_yaml::decode_text(&file.data).map_err(|error| in_file(&error))?;
    let objects = parse(&content).map_err(|error| in_file(&error))?;
    Ok((content, objects))
}

pub(crate) fn shipped_crds(chart: &Chart, values: &Values) -> Result<ShippedCrds, Error> {
    let (mut shipped, meter, mut bytes) = (ShippedCrds::default(), Meter::default(), 0);
    for file in chart.crds(values).map_err(Error::Render)? {
        let (content, objects) = read_crd_file(&file)?;
        bytes += content.len() + objects.iter().map(parsed_bytes).sum::<usize>();
        meter.cover(bytes).map_err(|refusal| Error::InvalidOutput(format!("{}: {refusal}", file.path)))?;
        shipped.objects.extend(objects);
        shipped.files.push(content.into_owned());
    }
    let crds = shipped.objects.iter().filter(|object| object["kind"] == kinds::CRD);
    shipped.names = crds.map(|crd| text(crd, "/metadata/name").to_owned()).collect();
    Ok(shipped)
}

/// The objects in a chart's output.
pub(crate) fn parse(text: &str) -> Result<Vec<Value>, Error> {
    manifest::parse(text).map_err(|cause| Error::InvalidOutput(format!("the chart's output is invalid: {cause}")))
}

/// Only the documents that a patch changes are written anew, so that the others stay as the chart gave them.
fn patch(patches: &[Patch], rendered: &mut Rendered) -> Result<(), String> {
    if patches.is_empty() {
        return Ok(());
    }
    let mut parsed = Vec::new();
    for (index, Patch { target, patch }) in patches.iter().enumerate() {
        let documents =
            read_documents(patch, Duplicates::Refuse).map_err(|error| format!("patches[{index}]: {error}"))?;
        let [document] =
            <[_; 1]>::try_from(documents).map_err(|_| format!("patches[{index}] must hold one document"))?;
        parsed.push((target.clone(), document.value));
    }
    let documents = rendered.documents.iter_mut().map(|document| &mut document.text);
    let mut texts: Vec<_> = documents.chain(rendered.hooks.iter_mut().map(|hook| &mut hook.manifest)).collect();
    let (mut objects, mut spans) = (Vec::new(), Vec::new());
    for text in &texts {
        let start = objects.len();
        objects.extend(parse(text).map_err(|error| error.to_string())?);
        spans.push(start..objects.len());
    }
    let changed = becket_plan::patch::apply(&parsed, &mut objects)?;
    for (text, span) in
        texts.iter_mut().zip(spans).filter(|(_, span)| changed.get(span.clone()).unwrap_or_default().contains(&true))
    {
        let left = objects.get(span).unwrap_or_default().iter().filter(|object| !object.is_null());
        **text = left.map(write_json).collect::<Vec<_>>().join("---\n");
    }
    rendered.documents.retain(|document| !document.text.is_empty());
    rendered.hooks.retain(|hook| !hook.manifest.is_empty());
    for hook in &mut rendered.hooks {
        if let Some(object) = parse(&hook.manifest).unwrap_or_default().first() {
            text(object, "/metadata/name").clone_into(&mut hook.name);
        }
    }
    Ok(())
}

/// Whether two new renders equal the stored one, apart from the lines in which they differ from each other, which are
/// random. Comments do not count either: k3s's traefik writes one that grows with every kind in the cluster.
pub(crate) fn is_same_output(stored: &Rendering, first: &Rendering, second: &Rendering) -> bool {
    let whole = |rendering: &Rendering| {
        let hooks = rendering.hooks.iter().map(|hook| hook.manifest.as_str());
        hooks.chain([rendering.manifest.as_str()]).collect::<Vec<_>>().join("\n")
    };
    differs_by_chance(&whole(stored), &whole(first), &whole(second))
}

fn differs_by_chance(stored: &str, first: &str, second: &str) -> bool {
    let [stored, first, second] =
        [stored, first, second].map(|text| text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>());
    let mut lines = stored.iter().zip(first.iter().zip(&second));
    [first.len(), second.len()] == [stored.len(); 2]
        && lines.all(|(stored, (first, second))| stored == first || first != second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_steady_difference_counts() {
        assert!(differs_by_chance("a\nkey: 1", "a\nkey: 2", "a\nkey: 3"));
        assert!(!differs_by_chance("a\nkey: 1", "b\nkey: 2", "b\nkey: 3"));
        assert!(!differs_by_chance("a", "a\nb", "a\nb"));
        assert!(differs_by_chance("#\na", "##\na", "##\na"));
        assert!(!differs_by_chance("a: |\n  #", "a: |\n  ##", "a: |\n  ##"));
    }
}
