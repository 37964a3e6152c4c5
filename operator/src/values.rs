//! `becket values`: a release's merged values, and where each came from.

use std::process::ExitCode;

use becket_api::HelmChartConfig;
use becket_chart::{Defaults, File, Randomness};
use becket_cluster::{AdminClient, Kind};
use becket_controller::Settings;
use becket_plan::{Owner, json, kinds};
use becket_release::{OfflineRelease, stored_release};
use becket_review::{Explained, explain, explain_in_site};
use becket_sops::Keys;
use clap::{Args, ValueEnum};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::connection::Connection;
use crate::offline::{self, StandIn};
use crate::operator_args::OperatorArgs;
use crate::owners::{Name, Scope, only};
use crate::sources;
use crate::terminal::{conclude, print, print_json, printable};

#[derive(Args)]
pub struct Arguments {
    /// The HelmChart. With --manifests it is read from the directory, and otherwise from the cluster
    name: String,
    /// The HelmChart's namespace [default: any]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Say for each value which layer, file and line set it, and what it overrode
    #[arg(long)]
    explain: bool,
    /// Leave out the values that only the chart sets
    #[arg(long)]
    user_supplied: bool,
    /// Print the values that come from Secrets
    #[arg(long)]
    show_secrets: bool,
    /// The format of the output
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    operator: OperatorArgs,
    #[command(flatten)]
    stand_in: StandIn,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "yaml")]
    Text,
    Json,
}

pub fn run(arguments: Arguments) -> ExitCode {
    let Arguments { name, namespace, explain, user_supplied, show_secrets, output, operator, stand_in, connection } =
        arguments;
    let (settings, name) = (operator.into_settings(Keys::StandIns), name.strip_prefix("helmchart/").unwrap_or(&name));
    let found = match settings.manifests.directories.is_empty() && !stand_in.is_given() {
        true => connection
            .with(async |client| in_cluster(&client, settings.release.sops_keys, name, namespace, show_secrets).await)
            .map(|(values, _)| values),
        false => in_directory(settings, &stand_in, name, namespace.as_deref(), show_secrets),
    };
    conclude(found.and_then(|mut values| {
        values.retain(|value| !user_supplied || !value.setting.is_default);
        match (explain, output) {
            (true, Format::Json) => print_json(&values),
            (true, Format::Text) => print(&values.iter().map(describe).collect::<String>()).map(drop),
            (false, Format::Json) => print_json(&merged(values)),
            (false, Format::Text) => print(&becket_yaml::write_json(&merged(values))).map(drop),
        }
    }))
}

fn in_directory(
    mut settings: Settings,
    stand_in: &StandIn,
    name: &str,
    namespace: Option<&str>,
    shows_secrets: bool,
) -> Result<Vec<Explained>, String> {
    let (snapshot, _trees) = (stand_in.load(&settings)?, sources::fetch(&mut settings)?);
    let site = offline::render(&settings, &snapshot, None, Randomness::Fixed)?;
    let mut found = explain_in_site(&site, name, shows_secrets);
    found.retain(|owner, _| namespace.is_none_or(|namespace| namespace == owner.namespace));
    let namespaces: Vec<_> = found.keys().map(|owner| owner.namespace.clone()).collect();
    match (found.pop_first(), found.is_empty()) {
        (None, _) => {
            Err(format!("no file has a HelmChart called {name:?}; `becket check` shows the files that cannot be read"))
        }
        (Some(_), false) => {
            Err(format!("HelmCharts of that name are in {}; choose one with -n", namespaces.join(", ")))
        }
        (Some((_, values)), true) => {
            values.map_err(|findings| findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
        }
    }
}

/// The chart's defaults are those that Helm has stored with the release, so no chart is fetched. Also returns the values
/// that the stored release was given.
pub async fn in_cluster(
    client: &AdminClient,
    sops_keys: Keys,
    name: &str,
    namespace: Option<String>,
    shows_secrets: bool,
) -> Result<(Vec<Explained>, Value), String> {
    let owner =
        only(Scope::within(namespace).find(client, Some(&Name::parse(&format!("helmchart/{name}"))?)).await?)?.owner;
    let Owner { kind, namespace, name } = &owner;
    let get = async |kind: Kind, name: &str| {
        client.get::<Value>(&kind, &kind.key(namespace, name)).await.map_err(|error| error.with_advice())
    };
    let (chart, config) =
        (get((*kind).into(), name).await?.unwrap_or_default(), get(Kind::of::<HelmChartConfig>(), name).await?);
    let about = |error: becket_release::Error| format!("{owner}: {error}");
    let settings = becket_release::Settings { sops_keys, ..Default::default() };
    let mut release = OfflineRelease::new(&chart, config.as_ref(), &settings).map_err(about)?;
    for (key, _) in release.values_sources() {
        let kind = if kinds::is_secret(&key) { Kind::of::<Secret>() } else { Kind::of::<ConfigMap>() };
        get(kind, &key.name).await?.into_iter().for_each(|object| release.provide(&key, object));
    }
    let secrets = Default::default();
    let layers = release.values(&secrets).map_err(|error| secrets.hide(&about(error)))?.layers;
    let stored = stored_release(client, release.id()).await.map_err(|error| error.to_string())?;
    let deployed = stored.as_ref().map(|stored| stored.config.clone()).unwrap_or_default();
    let defaults = stored.map(|mut stored| Defaults {
        prefix: Vec::new(),
        file: File {
            path: format!("{}/values.yaml", json::text(&stored.chart, "/metadata/name")),
            data: Default::default(),
        },
        values: json::remove(&mut stored.chart, "/values").unwrap_or_default(),
    });
    Ok((explain(defaults.as_slice(), &layers, shows_secrets, |_, _| None, |_| None), deployed))
}

/// As in Helm, a null removes the key.
fn merged(values: Vec<Explained>) -> Value {
    let mut merged = Value::Object(Default::default());
    for Explained { path, setting, .. } in values.into_iter().filter(|value| !value.setting.value.is_null()) {
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        path.split_last()
            .into_iter()
            .zip([setting.value])
            .for_each(|((key, parents), value)| json::set(&mut merged, parents, key, value));
    }
    merged
}

fn describe(Explained { path, setting, overrides }: &Explained) -> String {
    let lines = [format!("{}: {}", path.join("."), setting.value), format!("  from {}", setting.origin())];
    let overridden = overrides.iter().map(|weaker| format!("  overrides {} from {}", weaker.value, weaker.origin()));
    lines.into_iter().chain(overridden).map(|line| printable(line) + "\n").collect()
}
