//! What `becket sync`, `suspend`, `hold` and `resume` share: each sets annotations on the resources that are named.

use becket_cluster::{AdminClient, Mode};
use becket_release::is_suspended_by_spec;
use clap::Args;
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::owners::{Name, Resource, Scope, has_own_crds, only};
use crate::terminal::{print, printable};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub targets: Targets,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub struct Targets {
    /// NAME, helmchart/NAME or addon/NAME. Where both kinds have the name, the HelmChart is meant
    #[arg(value_name = "NAME", value_parser = Name::parse, required_unless_present_any = ["all", "selector"])]
    names: Vec<Name>,
    /// Every HelmChart and Addon that becket manages
    #[arg(long, conflicts_with = "names")]
    all: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.all && !self.scope.has_selector()
    }

    /// Finds all before any is changed, so that a slip in one name changes nothing. With `must_be_managed`, naming
    /// another controller's HelmChart is such a slip.
    pub async fn find(&self, client: &AdminClient, must_be_managed: bool) -> Result<Vec<Resource>, String> {
        let own = has_own_crds(client).await;
        let mut resources = Vec::new();
        for name in &self.names {
            let resource = only(self.scope.find(client, Some(name)).await?)?;
            if let Some(why) = resource.why_not_managed(own).filter(|_| must_be_managed) {
                return Err(format!("{} is {why}", resource.owner));
            }
            resources.push(resource);
        }
        if self.names.is_empty() {
            resources = self.scope.find(client, None).await?;
            resources.retain(|resource| resource.why_not_managed(own).is_none());
        }
        if resources.is_empty() {
            return Err("nothing that becket manages is selected; `becket status` lists what there is".into());
        }
        Ok(resources)
    }
}

/// Prints what `change` says of each resource. One that is refused holds up no other.
pub async fn change_each(
    resources: &[Resource],
    change: impl AsyncFn(&Resource) -> Result<&'static str, String>,
) -> Result<(), String> {
    let mut refusals = Vec::new();
    for resource in resources {
        match change(resource).await {
            Ok(outcome) => drop(print(&format!("{} {outcome}\n", printable(&resource.owner)))?),
            Err(cause) => refusals.push(format!("{}: {cause}", resource.owner)),
        }
    }
    if refusals.is_empty() { Ok(()) } else { Err(refusals.join("; ")) }
}

/// `annotations` is a map, in which null removes one.
pub async fn annotate(
    client: &AdminClient,
    Resource { owner, .. }: &Resource,
    annotations: Value,
) -> Result<(), String> {
    let patch = json!({"metadata": {"annotations": annotations}});
    client
        .merge(&owner.kind.into(), &owner.key(), &patch, Mode::OWN)
        .await
        .map(drop)
        .map_err(|error| error.with_advice())
}

/// For a command that would have no effect while it is suspended.
pub async fn refuse_if_suspended(client: &AdminClient, resource: &Resource) -> Result<(), String> {
    if resource.is_suspended() {
        return Err("it is suspended; run `becket resume` first".into());
    }
    refuse_if_suspended_by_spec(client, resource).await
}

pub async fn refuse_if_suspended_by_spec(client: &AdminClient, resource: &Resource) -> Result<(), String> {
    if is_suspended_by_spec(client, &resource.owner).await.map_err(|error| error.with_advice())? {
        return Err("it or its HelmChartConfig sets `suspend: true`; take that out".into());
    }
    Ok(())
}
