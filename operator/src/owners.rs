//! The HelmCharts and Addons that a command line names.

use becket_api::names::{BECKET, CONTROLLER, HELM_GROUP, K3S_CONTROLLER, SYSTEM_NAMESPACE, UNMANAGED};
use becket_apply::inputs::{is_held, is_suspended};
use becket_cluster::{AdminClient, Kind, MetadataExt, Query, metadata_of};
use becket_plan::json::{self, annotation, text};
use becket_plan::{Owner, OwnerKind};
use clap::Args;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::terminal::remark;

#[derive(Args)]
pub struct Scope {
    /// Look only in this namespace. Addons are in kube-system [default: all]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Look in every namespace, which is the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Look only at those with these labels
    #[arg(long, short = 'l', default_value = "", hide_default_value = true)]
    selector: String,
}

#[derive(Clone)]
pub struct Name {
    kind: Option<OwnerKind>,
    name: String,
}

pub struct Resource {
    pub owner: Owner,
    pub object: Value,
}

impl Name {
    pub fn parse(text: &str) -> Result<Self, String> {
        let Some((kind, name)) = text.split_once('/') else { return Ok(Self { kind: None, name: text.into() }) };
        let kind = match kind.to_lowercase().split('.').next() {
            Some("helmchart" | "helmcharts" | "hc") => OwnerKind::HelmChart,
            Some("addon" | "addons") => OwnerKind::Addon,
            _ => return Err("write NAME, helmchart/NAME or addon/NAME, and give the namespace with -n".into()),
        };
        Ok(Self { kind: Some(kind), name: name.into() })
    }
}

impl Scope {
    pub fn within(namespace: Option<String>) -> Self {
        Self { namespace, all_namespaces: false, selector: String::new() }
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().filter(|_| !self.all_namespaces).unwrap_or_default()
    }

    pub fn has_selector(&self) -> bool {
        !self.selector.is_empty()
    }

    /// The ConfigMap of each instance that has git or OCI sources.
    pub async fn source_maps(&self, client: &AdminClient) -> Result<Vec<ConfigMap>, String> {
        if self.has_sources() { list_source_maps(client).await } else { Ok(Vec::new()) }
    }

    /// A source has no labels of the user's to select it by.
    pub fn has_sources(&self) -> bool {
        !self.has_selector() && self.kinds(None).contains(&OwnerKind::Addon)
    }

    /// The kinds that could have a match.
    pub fn kinds(&self, name: Option<&Name>) -> Vec<OwnerKind> {
        let addons = matches!(self.namespace(), "" | SYSTEM_NAMESPACE).then_some(OwnerKind::Addon);
        let is_meant = |kind: &OwnerKind| name.and_then(|name| name.kind).is_none_or(|named| named == *kind);
        addons.into_iter().chain([OwnerKind::HelmChart]).filter(is_meant).collect()
    }

    pub fn query(&self, kind: OwnerKind, name: Option<&Name>) -> Query {
        let namespace = if kind == OwnerKind::Addon { SYSTEM_NAMESPACE } else { self.namespace() };
        Query { name: name.map(|name| name.name.clone()), ..Query::within(namespace).labelled(&self.selector) }
    }

    /// With a name, finding nothing is an error.
    pub async fn find(&self, client: &AdminClient, name: Option<&Name>) -> Result<Vec<Resource>, String> {
        let mut found = Vec::new();
        for kind in self.kinds(name) {
            match client
                .list_each(&kind.into(), &self.query(kind, name), |object| found.push(Resource::new(kind, object)))
                .await
            {
                Err(error) if error.has_code(403) && self.namespace().is_empty() => {
                    return Err(format!("{error}; name a namespace that you may read with -n"));
                }
                // A 404 is for a kind whose CRD is missing.
                Err(error) if !error.has_code(404) => return Err(error.with_advice()),
                _ => {}
            }
        }
        match name {
            Some(Name { kind, name }) if found.is_empty() => {
                let kind = kind.map_or("HelmChart or Addon", OwnerKind::name);
                let place = if self.namespace().is_empty() { "any namespace" } else { self.namespace() };
                Err(format!("there is no {kind} called {name:?} in {place}; `becket status` lists them"))
            }
            _ => Ok(found),
        }
    }
}

impl Resource {
    pub fn new(kind: OwnerKind, mut object: Value) -> Self {
        // It can be most of a megabyte.
        json::remove(&mut object, "/spec/chartContent");
        let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|field| text(&object, field).to_owned());
        Self { owner: Owner { kind, namespace, name }, object }
    }

    /// Whether the annotation suspends it.
    pub fn is_suspended(&self) -> bool {
        is_suspended(&metadata_of(&self.object))
    }

    pub fn is_held(&self) -> bool {
        is_held(&metadata_of(&self.object))
    }

    /// If becket leaves it alone: why, and how to change that.
    pub fn why_not_managed(&self, has_own_crds: bool) -> Option<String> {
        let Owner { kind, namespace, name } = &self.owner;
        let annotate = |change: &str| format!("kubectl -n {namespace} annotate helmchart {name} {change}");
        let whose = match (annotation(&self.object, UNMANAGED), annotation(&self.object, CONTROLLER)) {
            _ if *kind == OwnerKind::Addon => return None,
            (Some(_), _) => {
                return Some(format!(
                    "marked as unmanaged; to make it a chart for becket: {}",
                    annotate(&format!("{UNMANAGED}-"))
                ));
            }
            (None, Some(BECKET)) => return None,
            (None, None) if has_own_crds => return None,
            (None, controller) => controller.unwrap_or(K3S_CONTROLLER),
        };
        Some(format!(
            "managed by {whose}; to make it a chart for becket: {}",
            annotate(&format!("--overwrite {CONTROLLER}={BECKET}"))
        ))
    }
}

/// A name that both a HelmChart and an Addon have means the HelmChart.
pub fn only(mut found: Vec<Resource>) -> Result<Resource, String> {
    if found.iter().any(|resource| resource.owner.kind == OwnerKind::HelmChart) {
        found.retain(|resource| resource.owner.kind == OwnerKind::HelmChart);
    }
    <[_; 1]>::try_from(found).map(|[resource]| resource).map_err(|found| {
        let namespaces: Vec<_> = found.iter().map(|resource| resource.owner.namespace.as_str()).collect();
        format!("HelmCharts of that name are in {}; choose one with -n", namespaces.join(", "))
    })
}

/// For a command about a release.
pub async fn find_helm_chart(client: &AdminClient, scope: &Scope, name: &Name) -> Result<Resource, String> {
    match only(scope.find(client, Some(name)).await?)? {
        Resource { owner, .. } if owner.kind == OwnerKind::Addon => {
            Err(format!("{owner} is a file, and has no revisions; revert the file, or stop changes with `becket hold`"))
        }
        resource => Ok(resource),
    }
}

/// Whoever may not read them has none.
pub async fn list_source_maps(client: &AdminClient) -> Result<Vec<ConfigMap>, String> {
    match client.list(&becket_controller::sources_query()).await {
        Err(error) if error.has_code(403) => Ok(Vec::new()),
        maps => maps.map_err(|error| error.with_advice()),
    }
}

/// Whether the HelmChart CRD is becket's. To someone who may not read it, it seems so.
pub async fn has_own_crds(client: &AdminClient) -> bool {
    let kind = Kind::of::<CustomResourceDefinition>();
    let crd = client.get(&kind, &kind.key("", &format!("helmcharts.{HELM_GROUP}"))).await;
    crd.ok().flatten().is_none_or(|crd| becket_controller::is_own_crd(&crd))
}

/// The Lease of each selector.
pub async fn list_leases(client: &AdminClient) -> Result<Vec<Lease>, becket_cluster::Error> {
    let is_own = |lease: &Lease| match lease.metadata.name().strip_prefix(BECKET) {
        Some(rest) => {
            rest.is_empty() || (rest.len() == 17 && rest.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit()))
        }
        None => false,
    };
    Ok(client.list(&Query::within(SYSTEM_NAMESPACE)).await?.into_iter().filter(is_own).collect())
}

/// An instance that was killed still seems to hold its Lease.
pub fn has_holder(lease: &Lease) -> bool {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref()).is_some_and(|holder| !holder.is_empty())
}

/// Returns false if it has warned.
pub async fn warn_if_not_running(client: &AdminClient) -> bool {
    let is_stopped = list_leases(client).await.is_ok_and(|leases| !leases.iter().any(has_holder));
    if is_stopped {
        remark("warning: becket is not running on this cluster, so nothing is applied or repaired; start `becket run`");
    }
    !is_stopped
}
