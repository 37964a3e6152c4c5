//! Rendering against the live cluster: its capabilities, and the template function `lookup`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_apply::{Context, compute};
use becket_chart::Lookup;
use becket_cluster::{Discovery, ImpersonatingClient};
use becket_plan::json::{self, items};
use becket_store::Rendering;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::error::Result;
use crate::loaded::LoadedChart;
use crate::render::{Output, RenderInput, render};

const MOST_LOOKUPS: usize = 1000;

/// By API version, kind, namespace and name.
type Answers = Arc<Mutex<HashMap<[String; 4], Value>>>;

pub(crate) async fn render_for_cluster(
    cx: &Context<'_>,
    chart: &Arc<LoadedChart>,
    input: RenderInput,
) -> Result<Output> {
    let (loaded, discovery, answers) = (chart.clone(), cx.discovery.current().await?, Answers::default());
    let lookup = lookup(cx.client.clone(), discovery.clone(), answers.clone());
    let output = compute(move || render(&loaded.chart, &input, &discovery, Some(lookup))).await?;
    let answers = answers.lock();
    let secrets = answers.iter().filter(|([_, kind, ..], _)| kind == "Secret");
    let secrets: Vec<_> = secrets.flat_map(|(_, answer)| items(answer, "/items").iter().chain([answer])).collect();
    // An error may quote a Secret that the chart looked up.
    secrets.iter().for_each(|secret| cx.secrets.add_secret(secret));
    let mut output = output?;
    output.rendering.secret_values = used_values(&secrets, &output.rendering);
    Ok(output)
}

/// The values of these Secrets that stand in the output. Later reconciles look nothing up, and must mask them too.
fn used_values(secrets: &[&Value], Rendering { manifest, hooks, .. }: &Rendering) -> Vec<Value> {
    let is_used = |text: &str| hooks.iter().map(|hook| &hook.manifest).chain([manifest]).any(|one| one.contains(text));
    let encoded = secrets.iter().filter_map(|secret| secret["data"].as_object()).flat_map(|data| data.values());
    let used = encoded.filter_map(Value::as_str).filter_map(|encoded| {
        let plain = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        (is_used(encoded) || is_used(&plain)).then_some(plain)
    });
    used.collect::<BTreeSet<_>>().into_iter().map(Value::from).collect()
}

fn lookup(client: ImpersonatingClient, discovery: Arc<Discovery>, answers: Answers) -> Lookup {
    let runtime = Handle::current();
    Box::new(move |api_version, kind, namespace, name| {
        let (mut answers, question) = (answers.lock(), [api_version, kind, namespace, name].map(String::from));
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        if answers.len() >= MOST_LOOKUPS {
            return Err(format!("a chart may make at most {MOST_LOOKUPS} different lookups"));
        }
        let served = match discovery.exact(api_version, kind) {
            Ok(served) => served,
            // Helm fails only if the whole API version is unknown.
            Err(_) if discovery.api_versions().contains(api_version) => return Ok(Value::Null),
            Err(error) => return Err(error.to_string()),
        };
        let answer = match name {
            "" => runtime.block_on(client.get_list(served, namespace)),
            name => runtime.block_on(client.get(served, &served.key(namespace, name))),
        };
        let mut answer = answer.map_err(|error| error.to_string())?.unwrap_or_default();
        // The server leaves these out of a list's items, and Helm's client fills them in.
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
