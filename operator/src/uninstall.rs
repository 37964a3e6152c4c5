//! `becket uninstall`: what is left of becket in a cluster once it has been stopped.
//!
//! Each step can be taken again, so after a kill the command is just run once more.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use becket_api::names::{ADDON_GROUP, FINALIZER, RECORD_TYPE, RENDERING_TYPE, SYSTEM_NAMESPACE};
use becket_api::{HelmChart, names};
use becket_cluster::gate::{self, Approval};
use becket_cluster::{AdminClient, Error, Kind, Lease, MetadataExt, Mode, Query};
use becket_controller::sources_query;
use becket_plan::Owner;
use becket_store::read_record;
use clap::Args;
use k8s_openapi::api::coordination::v1::Lease as LeaseObject;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use crate::connection::Connection;
use crate::owners::{has_holder, has_own_crds, list_leases};
use crate::terminal::{conclude, print, printable, remark};

#[derive(Args)]
pub struct Arguments {
    /// Only show what would be done
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

struct Remains {
    /// Those that have becket's finalizer.
    charts: Vec<ObjectMeta>,
    /// In the order of deletion.
    own: Vec<(Kind, ObjectMeta)>,
}

pub fn run(Arguments { dry_run, yes, connection }: Arguments) -> ExitCode {
    conclude(connection.with(async |client| {
        let advise = |error: Error| error.with_advice();
        let remains = Remains::find(&client).await.map_err(advise)?;
        if remains.charts.is_empty() && remains.own.is_empty() {
            return print("Nothing of becket is left in this cluster.\n").map(drop);
        }
        print(&remains.describe(client.authority()))?;
        warn_of_unfinished(&client, &remains.charts).await;
        if !remains.charts.is_empty() && !has_own_crds(&client).await {
            remark("warning: helm-controller skips each chart that is marked for becket; hand those charts back first");
        }
        if dry_run {
            return Ok(());
        } else if !yes {
            confirm()?;
        }
        take_the_lead(&client).await?;
        // The Leases have changed, and an instance may have written until it stopped.
        Remains::find(&client).await.map_err(advise)?.remove(&client).await.map_err(advise)?;
        print("becket is removed. Every release and object stays, and helm can manage the releases.\n").map(drop)
    }))
}

/// helm refuses to touch a release whose last revision is pending.
async fn warn_of_unfinished(client: &AdminClient, charts: &[ObjectMeta]) {
    for owner in charts.iter().map(|chart| Owner::chart(chart.namespace(), chart.name())) {
        let record = read_record(client, &owner.id()).await.ok().flatten();
        if record.and_then(|record| record.release.operation).is_some_and(|one| one.failure.is_none()) {
            remark(format!(
                "warning: becket has not finished its work on {owner}, so helm will refuse to upgrade the release; let \
                 becket finish first, or run `helm rollback` afterwards"
            ));
        }
    }
}

fn confirm() -> Result<(), String> {
    if !stdin().is_terminal() {
        return Err("nothing was changed; run the command again with --yes".into());
    }
    remark("Go on? [y/N]");
    let answer = stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        Ok(())
    } else {
        Err("nothing was changed".into())
    }
}

/// Only a challenge tells an instance that runs from one that was killed. One that runs would put everything back.
async fn take_the_lead(client: &AdminClient) -> Result<(), String> {
    for found in list_leases(client).await.map_err(|error| error.with_advice())?.iter().filter(|one| has_holder(one)) {
        let (name, kind) = (found.metadata.name(), Kind::of::<LeaseObject>());
        if !client.may("update", &kind, &kind.key(SYSTEM_NAMESPACE, name)).await.map_err(|error| error.with_advice())? {
            return Err("this needs the rights of a cluster's administrator".into());
        }
        remark("Checking that becket has stopped, which may take 15 seconds.");
        let (lease, mut leader) = (Lease::new(client, SYSTEM_NAMESPACE, name).without_fence(), String::new());
        let note = |name: &str| {
            name.clone_into(&mut leader);
            false
        };
        if !lease.acquire(note).await {
            return Err(format!("becket still runs, as {leader}; stop it first, as the guide to removing becket says"));
        }
    }
    Ok(())
}

impl Remains {
    async fn find(client: &AdminClient) -> Result<Self, Error> {
        let mut charts = Vec::new();
        let note = |chart: ObjectMeta| charts.extend(chart.has_finalizer(FINALIZER).then_some(chart));
        match client.list_metadata(&Kind::of::<HelmChart>(), &Query::default(), note).await {
            Err(error) if !error.has_code(404) => return Err(error),
            _ => {}
        }
        let (mut own, secrets) = (Vec::new(), Kind::of::<Secret>());
        for label in [format!("{}={}", names::MANAGED_BY, names::BECKET), names::RENDERING_OF.into()] {
            let note = |secret: Secret| {
                let is_own = secret.type_.as_deref().is_some_and(|kind| [RECORD_TYPE, RENDERING_TYPE].contains(&kind));
                own.extend(is_own.then(|| (secrets.clone(), secret.metadata)));
            };
            client.list_each(&secrets, &Query::within(SYSTEM_NAMESPACE).labelled(label), note).await?;
        }
        let (maps, crds) = (Kind::of::<ConfigMap>(), Kind::of::<CustomResourceDefinition>());
        client.list_metadata(&maps, &sources_query(), |map| own.push((maps.clone(), map))).await?;
        let crd = client.get_metadata(&crds, &crds.key("", &format!("addons.{ADDON_GROUP}"))).await?;
        own.extend(crd.filter(|crd| !crd.is_terminating()).map(|crd| (crds, crd)));
        own.extend(list_leases(client).await?.into_iter().map(|lease| (Kind::of::<LeaseObject>(), lease.metadata)));
        Ok(Self { charts, own })
    }

    fn describe(&self, server: &str) -> String {
        let release =
            |chart: &ObjectMeta| format!("  remove the finalizer of HelmChart {}/{}", chart.namespace(), chart.name());
        let delete = |(kind, one): &(Kind, ObjectMeta)| format!("  delete {}", kind.key(one.namespace(), one.name()));
        let steps = self.charts.iter().map(release).chain(self.own.iter().map(delete));
        let stays = "Every release and object stays, and so do the HelmCharts and their CRDs. The Addons are deleted with their CRD.";
        let lines = [format!("In the cluster at {server}, this will:")].into_iter().chain(steps).chain([stays.into()]);
        lines.map(|line| printable(line) + "\n").collect()
    }

    async fn remove(self, client: &AdminClient) -> Result<(), Error> {
        let kind = Kind::of::<HelmChart>();
        for chart in &self.charts {
            let left: Vec<_> = chart.finalizers.iter().flatten().filter(|finalizer| *finalizer != FINALIZER).collect();
            let patch = json!({"metadata": {"resourceVersion": chart.resource_version(), "finalizers": left}});
            client.merge(&kind, &kind.key(chart.namespace(), chart.name()), &patch, Mode::OWN).await?;
        }
        for (kind, one) in &self.own {
            gate::delete(client, Approval::housekeeping(kind, &kind.key(one.namespace(), one.name()), one.uid())?)
                .await?;
        }
        Ok(())
    }
}
