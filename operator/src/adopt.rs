//! `becket adopt`: the HelmChart for a release that helm installed.

mod archive;

use std::process::ExitCode;

use becket_api::Driver;
use becket_api::names::{BECKET, CONTROLLER, HELM_API_VERSION};
use becket_plan::ReleaseId;
use becket_plan::json::text;
use becket_release::{StoredRelease, stored_release};
use becket_yaml::write_json;
use clap::Args;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::terminal::{conclude, print};

#[derive(Args)]
pub struct Arguments {
    /// The release's name, as `helm list` shows it
    release: String,
    /// The release's namespace [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    form: Form,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
struct Form {
    /// The repository that has the chart. With neither this nor --chart, the chart is copied out of the release
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// oci://HOST/PATH, an archive's URL, or the chart's name in --repo if that is not its own
    #[arg(long)]
    chart: Option<String>,
    /// Write the values as a Secret, rather than in the HelmChart
    #[arg(long)]
    values_secret: bool,
}

pub fn run(Arguments { release, namespace, form, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let id = ReleaseId { namespace: namespace.unwrap_or_else(|| client.namespace().into()), name: release };
        let stored = stored_release(&client, &id).await.map_err(|error| error.with_advice())?;
        let lost =
            || format!("there is no release {id}; `helm list --all-namespaces` lists them, and -n names the namespace");
        let documents = form.documents(&id, &stored.ok_or_else(lost)?)?;
        print(&documents.iter().map(write_json).collect::<Vec<_>>().join("---\n")).map(drop)
    }))
}

impl Form {
    fn documents(&self, id: &ReleaseId, stored: &StoredRelease) -> Result<Vec<Value>, String> {
        let (mut spec, mut documents) = (self.source(stored)?, Vec::new());
        if stored.driver != Driver::Secret {
            spec["driver"] = json!(stored.driver);
        }
        // As text, because the API server drops a null, which is how a value is unset.
        match stored.config.as_object().is_some_and(|values| !values.is_empty()).then(|| write_json(&stored.config)) {
            Some(values) if self.values_secret => {
                let name = format!("{}-helm-values", id.name);
                spec["valuesSecrets"] = json!([{"name": name, "keys": ["values.yaml"]}]);
                documents.push(json!({
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "metadata": {"name": name, "namespace": id.namespace},
                    "stringData": {"values.yaml": values},
                }));
            }
            Some(values) => spec["valuesContent"] = values.into(),
            None => {}
        }
        documents.push(json!({
            "apiVersion": HELM_API_VERSION,
            "kind": "HelmChart",
            "metadata": {"name": id.name, "namespace": id.namespace, "annotations": {CONTROLLER: BECKET}},
            "spec": spec,
        }));
        Ok(documents)
    }

    fn source(&self, stored: &StoredRelease) -> Result<Value, String> {
        let [name, version] = ["/metadata/name", "/metadata/version"].map(|field| text(&stored.chart, field));
        match (self.repo.as_deref(), self.chart.as_deref()) {
            (Some(repo), None) if repo.starts_with("oci://") => {
                Ok(json!({"chart": format!("{}/{name}", repo.trim_end_matches('/')), "version": version}))
            }
            (Some(repo), _) if !repo.starts_with("http://") && !repo.starts_with("https://") => {
                Err("--repo takes a URL, which `helm repo list` shows; for a registry, give --chart oci://... alone"
                    .into())
            }
            (Some(repo), chart) => Ok(json!({"repo": repo, "chart": chart.unwrap_or(name), "version": version})),
            (None, Some(chart)) if chart.starts_with("oci://") => Ok(json!({"chart": chart, "version": version})),
            (None, Some(chart)) if chart.contains("://") || chart.starts_with('.') => Ok(json!({"chart": chart})),
            (None, Some(chart)) => Err(format!("{chart:?} is no URL; give its repository's with --repo")),
            (None, None) => Ok(json!({"chartContent": archive::content(stored)?})),
        }
    }
}
