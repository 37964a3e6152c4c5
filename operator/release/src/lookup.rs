//! Rendering against the live cluster: its capabilities, and the template function `lookup`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use becket_apply::Computation;
use becket_chart::{Environment, Lookup, Randomness};
use becket_cluster::{Client, Discovery};
use becket_memory::Reservation;
use becket_plan::json::{self, items};
use becket_store::Rendering;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use crate::context::ReleaseContext;
use crate::error::Result;
use crate::loaded::LoadedChart;
use crate::render::{Output, RenderInput, render};

const MOST_LOOKUPS: usize = 1000;
/// For all lookups of one render, which keeps its memory meanwhile.
const MOST_MINUTES: u64 = 2;

/// An API version, kind, namespace and name.
type Question = [String; 4];
type Answer = std::result::Result<Value, String>;

/// The lookups of one render.
struct Lookups {
    client: Client,
    discovery: Arc<Discovery>,
    answers: HashMap<Question, Value>,
    time_left: Duration,
}

/// The memory for storing and applying the output stays reserved until the reconcile ends.
pub(crate) async fn render_for_cluster(
    cx: &ReleaseContext<'_>,
    chart: &Arc<LoadedChart>,
    input: RenderInput,
) -> Result<Output> {
    let (loaded, discovery, account) = (chart.clone(), cx.discovery.current().await?, cx.limits.memory().account());
    let answers_memory = Arc::new(Reservation::new(account));
    let mut lookups = Lookups {
        client: cx.client.reserving(answers_memory.clone()),
        discovery: discovery.clone(),
        answers: HashMap::new(),
        time_left: Duration::from_secs(MOST_MINUTES * 60),
    };
    // The reconcile makes the requests, so that it can let other owners run while one is slow.
    let (sender, mut questions) = mpsc::unbounded_channel();
    let max_steps = cx.shared.settings.max_steps;
    let work = move || {
        render(
            &loaded.chart,
            &input,
            &discovery,
            &Environment::new(Some(lookup(sender)), Randomness::System, max_steps),
        )
    };
    let mut computation = Computation::start(cx.limits, work).await;
    let (output, memory) = loop {
        tokio::select! {
            ended = computation.finish() => break ended?,
            Some((question, reply)) = questions.recv() => {
                let answer = match lookups.answers.get(&question) {
                    Some(answer) => Ok(answer.clone()),
                    None => computation.pause_for(lookups.ask(question)).await?,
                };
                let _ = reply.send(answer);
            }
        }
    };
    answers_memory.check().map_err(|refusal| cx.limits.refused(refusal))?;
    let secrets = lookups.answers.iter().filter(|([_, kind, ..], _)| kind == "Secret");
    let secrets: Vec<_> = secrets.flat_map(|(_, answer)| items(answer, "/items").iter().chain([answer])).collect();
    // An error may quote a Secret that the chart looked up.
    secrets.iter().for_each(|secret| cx.secrets.add_secret(secret));
    let mut output = output?;
    let footprint = output.rendering.footprint.unwrap_or_default();
    account.check_revision(footprint).map_err(|refusal| cx.limits.refused(refusal))?;
    memory.shrink_to(footprint);
    cx.limits.memory().merge(&memory);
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

/// Blocks the render's thread until the reconcile answers.
fn lookup(questions: mpsc::UnboundedSender<(Question, oneshot::Sender<Answer>)>) -> Lookup {
    Box::new(move |api_version, kind, namespace, name| {
        let (reply, answer) = oneshot::channel();
        let _ = questions.send(([api_version, kind, namespace, name].map(String::from), reply));
        answer.blocking_recv().unwrap_or_else(|_| Err("the reconcile was stopped".into()))
    })
}

impl Lookups {
    async fn ask(&mut self, question: Question) -> Answer {
        if self.answers.len() >= MOST_LOOKUPS {
            return Err(format!("a chart may make at most {MOST_LOOKUPS} different lookups"));
        }
        let began = Instant::now();
        let answer = timeout(self.time_left, self.read(&question)).await.map_err(|_| {
            format!(
                "the chart's lookups take more than the limit of {MOST_MINUTES} minutes; check the APIs that they ask"
            )
        })??;
        self.time_left = self.time_left.saturating_sub(began.elapsed());
        self.answers.insert(question, answer.clone());
        Ok(answer)
    }

    async fn read(&self, [api_version, kind, namespace, name]: &Question) -> Answer {
        let served = match self.discovery.exact(api_version, kind) {
            Ok(served) => served,
            // Helm fails only if the whole API version is unknown.
            Err(_) if self.discovery.api_versions().contains(api_version) => return Ok(Value::Null),
            Err(error) => return Err(error.to_string()),
        };
        let answer = match name.as_str() {
            "" => self.client.get_list(served, namespace).await,
            name => self.client.get(served, &served.key(namespace, name)).await,
        };
        let mut answer = answer.map_err(|error| error.to_string())?.unwrap_or_default();
        // The server leaves these out of a list's items, and Helm's client fills them in.
        for item in
            answer.get_mut("items").filter(|_| name.is_empty()).and_then(Value::as_array_mut).into_iter().flatten()
        {
            json::set(item, &[], "apiVersion", api_version.as_str());
            json::set(item, &[], "kind", kind.as_str());
        }
        Ok(answer)
    }
}
