//! `dependsOn`.

use std::collections::HashSet;
use std::time::Duration;

use becket_api::Reason;
use becket_plan::json::{holding, is_terminating};
use becket_plan::{Owner, OwnerKind};
use serde_json::Value;
use tokio::time::sleep;

use super::{Release, Spec};
use crate::context::{config_kind, kind_of};
use crate::setback::{Result, Setback};

/// One `kubectl apply` may change a HelmChart a moment before it changes the dependency.
const ONE_APPLY: Duration = Duration::from_secs(1);

impl Release<'_, '_> {
    pub(super) async fn await_dependencies(&mut self) -> Result<()> {
        let (context, dependencies) = (self.keeper.context.clone(), self.spec.dependencies());
        if dependencies.is_empty() {
            return Ok(());
        }
        if self.keeper.pass.work.input_changed && self.state().latest().is_some() {
            self.keeper.pass.idle(sleep(ONE_APPLY)).await;
        }
        self.keeper.pass.settle(Some(OwnerKind::Addon)).await?;
        for dependency in dependencies {
            let is_current = |chart: &Value| {
                let generation = chart["metadata"]["generation"].as_i64().unwrap_or_default();
                is_ready(chart) && !context.registry.is_behind(&dependency, generation)
            };
            let lack = match self.read_chart(&dependency).await? {
                None => "does not exist",
                Some(chart) if is_current(&chart) => continue,
                Some(_) => "is not Ready",
            };
            return Err(Setback::new(Reason::DependencyNotReady, format!("waiting for {dependency}, which {lack}")));
        }
        Ok(())
    }

    pub(super) async fn refuse_cycle(&self) -> Result<()> {
        let (context, me) = (&self.keeper.context, &self.spec.owner);
        let mut seen = HashSet::new();
        let mut paths: Vec<_> = self.spec.dependencies().into_iter().map(|next| (next, me.name.clone())).collect();
        while let Some((owner, path)) = paths.pop() {
            let path = format!("{path} -> {}", owner.name);
            if owner == *me {
                return Err(Setback::new(Reason::DependencyCycle, format!("dependsOn has a cycle: {path}")));
            }
            if !seen.insert(owner.clone()) {
                continue;
            }
            let Some(chart) = self.read_chart(&owner).await? else { continue };
            let config = context.client.get(&config_kind().object(&owner.namespace, &owner.name)?).await?;
            let spec = Spec::read(&chart, config.as_ref(), context.has_own_crds());
            paths.extend(spec.iter().flat_map(Spec::dependencies).map(|next| (next, path.clone())));
        }
        Ok(())
    }

    async fn read_chart(&self, owner: &Owner) -> Result<Option<Value>> {
        let path =
            kind_of(owner).at(&owner.key()).map_err(|error| super::spec::invalid(format!("dependsOn: {error}")))?;
        Ok(self.keeper.context.client.get(&path).await?)
    }
}

/// k3s's CRD keeps no observed generation.
fn is_ready(chart: &Value) -> bool {
    let observed = &chart["status"]["observedGeneration"];
    !is_terminating(chart)
        && (observed.is_null() || *observed == chart["metadata"]["generation"])
        && holding(&chart["status"], "Ready").is_some()
}
