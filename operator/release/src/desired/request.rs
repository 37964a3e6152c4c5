//! What to ask a chart's source for, and with which credentials. Everything here is pure.

use std::collections::HashMap;

use becket_api::LocalReference;
use becket_chart::MissingDependency;
use becket_plan::ObjectKey;
use becket_source::{CosignKeys, Request};

use super::layers::Data;
use crate::error::{Error, Result};
use crate::spec::Spec;

/// k3s serves its own charts from the API server, whose address this stands for.
pub(crate) const API_MARKER: &str = "%{KUBERNETES_API}%";

pub(crate) fn is_local(spec: &Spec) -> bool {
    spec.chart.chart_content.is_empty() && ["./", "../"].iter().any(|start| spec.chart.chart.starts_with(start))
}

/// The objects that `authSecret`, `dockerRegistrySecret` and `repoCAConfigMap` name.
pub(crate) fn credentials(spec: &Spec) -> [Option<ObjectKey>; 3] {
    let key = |kind, reference: &Option<LocalReference>| {
        let named = reference.as_ref().filter(|reference| !reference.name.is_empty())?;
        Some(ObjectKey::new("", kind, &spec.owner.namespace, &named.name))
    };
    let chart = &spec.chart;
    [
        key("Secret", &chart.auth_secret),
        key("Secret", &chart.docker_registry_secret),
        key("ConfigMap", &chart.repo_ca_config_map),
    ]
}

pub(crate) fn without_credentials(spec: &Spec) -> Request {
    let spec = &spec.chart;
    Request {
        chart: spec.chart.clone(),
        repo: spec.repo.clone(),
        version: spec.version.clone(),
        pass_credentials: spec.auth_pass_credentials,
        insecure_skip_tls_verify: spec.insecure_skip_tls_verify,
        plain_http: spec.plain_http,
        ..Request::default()
    }
}

/// `found` has those of the `credentials` that exist.
pub(crate) fn with_credentials(spec: &Spec, found: &HashMap<ObjectKey, Data>) -> Result<Request> {
    let (mut request, [auth, docker, authorities]) = (without_credentials(spec), credentials(spec));
    let lacks = |message: &str| Error::Credentials(message.into());
    let read = |field: &str, key: Option<ObjectKey>| {
        let entries = |key| found.get(&key).map(|data| &data.entries).ok_or_else(|| missing(field, &key));
        key.map(entries).transpose()
    };
    if let Some(auth) = read("authSecret", auth)? {
        let pair = |first: &str, second: &str| auth.get(first).zip(auth.get(second));
        // As in k3s's Job. A Secret that was made with `echo` or `--from-file` ends with a line break.
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned();
        request.basic_auth = pair("username", "password").map(|(name, password)| (text(name), text(password)));
        request.client_identity_pem = pair("tls.crt", "tls.key").map(|(chain, key)| [&**chain, key].join(&b'\n'));
        if request.basic_auth.is_none() && request.client_identity_pem.is_none() {
            return Err(lacks("authSecret has neither username and password nor tls.crt and tls.key"));
        }
    }
    if let Some(docker) = read("dockerRegistrySecret", docker)? {
        let config = docker.get(".dockerconfigjson").cloned();
        request.docker_config = Some(config.ok_or_else(|| lacks("dockerRegistrySecret has no key .dockerconfigjson"))?);
    }
    let from_map = read("repoCAConfigMap", authorities)?.into_iter().flat_map(|data| data.values().map(Vec::as_slice));
    let pems: Vec<_> =
        [spec.chart.repo_ca.as_bytes()].into_iter().chain(from_map).filter(|pem| !pem.is_empty()).collect();
    request.ca_pem = pems.join(&b'\n');
    Ok(request)
}

/// The keys of `verify`, if that is set. `found` has its Secret, if that exists.
pub(crate) fn verify_keys(spec: &Spec, found: &HashMap<ObjectKey, Data>) -> Result<Option<CosignKeys>> {
    let Some(secret) = spec.verify_secret() else { return Ok(None) };
    let (data, mut keys) = (found.get(&secret).ok_or_else(|| missing("verify", &secret))?, CosignKeys::default());
    data.entries.values().flat_map(|bytes| becket_yaml::decode_text(bytes)).for_each(|text| keys.add_pem(&text));
    match keys.is_empty() {
        true => Err(Error::Credentials(format!("verify: {secret} has no public key in PEM, such as cosign.pub"))),
        false => Ok(Some(keys)),
    }
}

fn missing(field: &str, key: &ObjectKey) -> Error {
    Error::Credentials(format!("{field}: {key} does not exist"))
}

/// For a dependency of a local chart. `own` is the request that the chart's own settings make. Its password and client
/// certificate are left out, as the dependency may name any host. A registry's login names its own.
pub fn for_dependency(own: &Request, MissingDependency { name, version, repository }: &MissingDependency) -> Request {
    let (chart, repo) = match repository.starts_with("oci://") {
        true => (format!("{}/{name}", repository.trim_end_matches('/')), String::new()),
        false => (name.clone(), repository.clone()),
    };
    Request { chart, repo, version: version.clone(), basic_auth: None, client_identity_pem: None, ..own.clone() }
}
