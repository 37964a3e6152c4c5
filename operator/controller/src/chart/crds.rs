//! A chart's `crds/`.

use std::sync::Arc;
use std::time::Duration;

use becket_api::{CrdPolicy, DriftMode, Reason};
use becket_chart::Values;
use becket_plan::json::{is_terminating, items, text};
use becket_plan::{Identity, Object, kinds};
use serde_json::Value;

use super::loaded::Loaded;
use super::state::Revision;
use super::{Release, parse};
use crate::context::{crd_kind, in_parallel};
use crate::setback::{Result, Setback};

const ESTABLISHMENT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Shipped {
    pub files: Vec<String>,
    pub names: Vec<String>,
}

impl Release<'_, '_> {
    /// Creates those that are missing, so that the render finds their kinds.
    pub(super) async fn install_crds(&mut self, loaded: &Arc<Loaded>, values: &Values) -> Result<Shipped> {
        let (loaded, values) = (loaded.clone(), values.clone());
        let read = move || {
            let (mut shipped, mut bodies) = (Shipped::default(), Vec::new());
            for file in loaded.chart.crds(&values).map_err(|error| Setback::new(Reason::RenderFailed, error))? {
                let within = |cause: String| Setback::new(Reason::RenderFailed, format!("{}: {cause}", file.path));
                let content = becket_yaml::decode_text(&file.data).map_err(|error| within(error.to_string()))?;
                bodies.extend(parse(&content).map_err(|setback| within(setback.message))?);
                shipped.files.push(content.into_owned());
            }
            let definitions = bodies.iter().filter(|body| body["kind"] == kinds::CRD);
            shipped.names = definitions.map(|crd| text(crd, "/metadata/name").to_owned()).collect();
            Ok((shipped, bodies))
        };
        let (mut shipped, bodies) = self.keeper.context.compute(read).await?;
        match self.spec.options.crds {
            Some(CrdPolicy::Skip) => shipped.files.clear(),
            _ => drop(self.create_missing(bodies).await?),
        }
        Ok(shipped)
    }

    /// Brings back those that were deleted, and follows them so as to learn of that.
    pub(super) async fn restore_crds(&mut self) -> Result<()> {
        let mode = self.spec.options.drift.as_ref().and_then(|drift| drift.mode);
        let Some(rendering) = self.state().latest().map(|revision| revision.rendering.clone()) else { return Ok(()) };
        if rendering.crds.is_empty()
            || rendering.upgrades_crds
            || matches!(mode, Some(DriftMode::Off | DriftMode::Report))
        {
            return Ok(());
        }
        let reads = rendering.crd_names.iter().map(|name| self.keeper.pass.follow_input(crd_kind(), name)).collect();
        let found: Vec<_> = in_parallel(reads).await.into_iter().collect::<Result<_>>()?;
        if found.iter().all(Option::is_some) {
            return Ok(());
        }
        for object in self.create_missing(bodies_in(&rendering.crds)?).await? {
            let message = format!("{} was deleted, and is created again", object.key);
            self.keeper.pass.event(Reason::Repaired, message).await;
        }
        self.keeper.pass.work.suspects = None;
        Ok(())
    }

    /// With `crds: upgrade` they are objects like any other, but as in Helm they do not name the release.
    pub(super) async fn upgraded_crds(&mut self, revision: &Revision) -> Result<Vec<Object>> {
        if !revision.rendering.upgrades_crds {
            return Ok(Vec::new());
        }
        let identity = Identity::new(&self.spec.owner, None);
        self.keeper.resolve(bodies_in(&revision.rendering.crds)?, &revision.place.id.namespace, Some(&identity)).await
    }

    async fn create_missing(&mut self, bodies: Vec<Value>) -> Result<Vec<Object>> {
        let mut created = Vec::new();
        for object in self.keeper.resolve(bodies, &self.spec.place.id.namespace, None).await? {
            let (key, kind) = (&object.key, self.keeper.kind_of(&object).await?);
            match self.keeper.context.client.get_metadata(&kind.at(key)?).await? {
                Some(live) if is_terminating(&live) => {
                    return Err(Setback::new(Reason::Terminating, format!("{key} is being deleted")));
                }
                Some(_) => {}
                None => {
                    let written = self.keeper.writer(&kind, key).create(&object.body).await;
                    written.map_err(|error| Setback::about(key, &error))?;
                    created.push(object);
                }
            }
        }
        self.await_served(&created).await?;
        Ok(created)
    }

    /// Waits until the kinds that these objects define are served.
    pub(super) async fn await_served(&mut self, objects: &[Object]) -> Result<()> {
        let context = self.keeper.context.clone();
        for Object { body, .. } in objects.iter().filter(|object| kinds::is_crd(&object.key)) {
            for version in items(body, "/spec/versions").iter().filter(|version| version["served"] == true) {
                let api_version = format!("{}/{}", text(body, "/spec/group"), text(version, "/name"));
                let served = context.catalogue.served(&api_version, text(body, "/spec/names/kind"), ESTABLISHMENT);
                self.keeper.pass.idle(served).await?;
            }
        }
        Ok(())
    }
}

fn bodies_in(files: &[String]) -> Result<Vec<Value>> {
    Ok(files.iter().map(|file| parse(file)).collect::<Result<Vec<_>>>()?.concat())
}

/// Refuses a change that would put a CRD's stored resources out of reach, before any other object is touched.
pub(super) fn refuse_stranding(crd: &Object, live: &Value) -> Result<()> {
    let has = |stored: &&Value| items(&crd.body, "/spec/versions").iter().any(|version| version["name"] == **stored);
    let is_served = |crd| items(crd, "/spec/versions").iter().any(|version| version["served"] == true);
    let changes = |field: &&&str| crd.body.pointer(field) != live.pointer(field);
    let cause = if let Some(stored) = items(live, "/status/storedVersions").iter().find(|stored| !has(stored)) {
        format!(
            "that are stored in its version {stored}; migrate them, and then take that version out of status.storedVersions"
        )
    } else if let Some(field) = ["/spec/scope", "/spec/names/kind"].iter().find(changes) {
        format!("of its kind, as {field} changes")
    } else if is_served(live) && !is_served(&crd.body) {
        "of its kind, as it serves no version".into()
    } else {
        return Ok(());
    };
    Err(Setback::new(Reason::ApplyFailed, format!("{} would strand the resources {cause}", crd.key)))
}
