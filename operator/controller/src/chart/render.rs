//! Rendering a chart for this cluster, with the user's patches.

use std::collections::HashMap;
use std::sync::Arc;

use becket_api::{CrdPolicy, Patch, Reason};
use becket_chart::{Capabilities, Lookup, Rendered, Values};
use becket_cluster::{Client, Discovery};
use becket_plan::json::{self, items, text};
use becket_yaml::{Duplicates, read_documents, write_json};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Handle;

use super::loaded::Loaded;
use super::state::Rendering;
use super::{Assumptions, Release, parse};
use crate::keeper::defines;
use crate::setback::{Result, Retry, Setback};

const MOST_LOOKUPS: usize = 1000;

type Answers = Arc<Mutex<HashMap<[String; 4], Value>>>;

pub(super) struct Output {
    /// With nothing yet of `crds/` or of the chart's metadata.
    pub rendering: Rendering,
    pub assumptions: Assumptions,
    pub warnings: Vec<String>,
}

impl Release<'_, '_> {
    pub(super) async fn render(
        &mut self,
        loaded: &Arc<Loaded>,
        values: &Values,
        revision: u32,
        is_upgrade: bool,
    ) -> Result<Output> {
        let (context, id) = (self.keeper.context.clone(), self.spec.place.id.clone());
        let discovery = context.catalogue.current().await?;
        let answers = Answers::default();
        let lookup = lookup(self.keeper.client.clone(), discovery.clone(), answers.clone());
        let (loaded, values, patches) = (loaded.clone(), values.clone(), self.spec.options.patches.clone());
        let upgrades_crds = self.spec.options.crds == Some(CrdPolicy::Upgrade);
        let render = move || {
            let release = becket_chart::Release { name: id.name, namespace: id.namespace, revision, is_upgrade };
            let api_versions = discovery.api_versions().iter().cloned().collect();
            let capabilities = Capabilities { kube_version: discovery.kube_version.clone(), api_versions };
            let rendered = loaded.chart.render(&values, &release, &capabilities, Some(lookup));
            let mut rendered = rendered.map_err(|error| Setback::new(Reason::RenderFailed, error))?;
            patch(&patches, &mut rendered)
                .map_err(|cause| Setback::new(Reason::PatchFailed, cause).retry(Retry::OnChange))?;
            let may_define =
                |text: &&String| !rendered.asked.api_versions.is_empty() && text.contains("CustomResourceDefinition");
            let texts =
                rendered.documents.iter().map(|one| &one.text).chain(rendered.hooks.iter().map(|one| &one.manifest));
            let definitions: Vec<_> = texts.filter(may_define).flat_map(|text| parse(text)).flatten().collect();
            let own_groups: Vec<_> = definitions.iter().filter_map(defines).map(|(group, _)| group).collect();
            let rendering = Rendering {
                manifest: becket_chart::manifest(&rendered.documents),
                hooks: rendered.hooks,
                notes: rendered.notes,
                config: values.to_json(),
                upgrades_crds,
                as_revision: revision,
                as_upgrade: is_upgrade,
                ..Rendering::default()
            };
            let assumptions = Assumptions::new(rendered.asked, &discovery, &own_groups);
            Ok(Output { rendering, assumptions, warnings: rendered.warnings })
        };
        let output = context.compute(render).await;
        for (_, answer) in answers.lock().iter().filter(|([_, kind, ..], _)| kind == "Secret") {
            items(answer, "/items")
                .iter()
                .chain([answer])
                .for_each(|secret| self.keeper.pass.secrets.add_secret(secret));
        }
        output
    }
}

fn lookup(client: Client, discovery: Arc<Discovery>, answers: Answers) -> Lookup {
    let runtime = Handle::current();
    Box::new(move |api_version, kind, namespace, name| {
        let (mut answers, question) = (answers.lock(), [api_version, kind, namespace, name].map(String::from));
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        if answers.len() >= MOST_LOOKUPS {
            return Err(format!("a chart may make at most {MOST_LOOKUPS} different lookups"));
        }
        let found = match discovery.exact(api_version, kind) {
            Ok(found) => found,
            // Helm fails only if the whole API version is unknown.
            Err(_) if discovery.api_versions().contains(api_version) => return Ok(Value::Null),
            Err(error) => return Err(error.to_string()),
        };
        let path = if name.is_empty() { found.within(namespace) } else { found.object(namespace, name) };
        let answer = path.and_then(|path| runtime.block_on(client.get(&path))).map_err(|error| error.to_string())?;
        let mut answer = answer.unwrap_or_default();
        for item in
            answer.get_mut("items").filter(|_| name.is_empty()).and_then(Value::as_array_mut).into_iter().flatten()
        {
            json::set(item, &[], "apiVersion", api_version);
            json::set(item, &[], "kind", kind);
        }
        answers.insert(question, answer.clone());
        Ok(answer)
    })
}

/// Only the documents that a patch changes are written anew.
fn patch(patches: &[Patch], rendered: &mut Rendered) -> std::result::Result<(), String> {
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
        objects.extend(parse(text).map_err(|setback| setback.message)?);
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
