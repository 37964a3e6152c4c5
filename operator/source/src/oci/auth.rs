//! Finds the login for a registry, and answers its challenge.

use std::collections::HashMap;

use reqwest::Response;
use reqwest::header::WWW_AUTHENTICATE;
use serde::Deserialize;
use url::{Position, Url};

use super::response::{MAX_JSON_BYTES, json};
use crate::archive::decode_base64;
use crate::error::Error;
use crate::http::{self, Session};
use crate::reference::{Reference, api_host};
use crate::request::Login;

#[derive(Deserialize)]
struct DockerConfig {
    #[serde(default)]
    auths: HashMap<String, DockerLogin>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DockerLogin {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) enum Credential {
    Password(Login),
    /// An OAuth 2 refresh token, as `az acr login` stores.
    IdentityToken(String),
    /// Is sent to the registry as it is.
    RegistryToken(String),
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// The entry of a `.dockerconfigjson` for the registry. One for a path within it wins.
pub(super) fn docker_login(config: &[u8], reference: &Reference) -> Result<Option<Credential>, Error> {
    // The parser's own message may quote a password.
    let invalid = || Error::invalid("the registry Secret's .dockerconfigjson is not a valid docker config");
    let text = becket_yaml::decode_text(config).map_err(|_| invalid())?;
    let config: DockerConfig = serde_json::from_str(&text).map_err(|_| invalid())?;
    let of_mirror = reference.mirror.as_ref().map(|url| &url[Position::BeforeHost..Position::AfterPort]);
    let fitting = config.auths.into_iter().filter_map(|(key, login)| {
        let address = key.split_once("://").map_or(key.as_str(), |(_, address)| address).trim_end_matches('/');
        let (host, path) = address.split_once('/').unwrap_or((address, ""));
        let path = if matches!(path, "v1" | "v2") { "" } else { path };
        let within = path.is_empty() || format!("{}/", reference.repository).starts_with(&format!("{path}/"));
        (within && api_host(host).eq_ignore_ascii_case(api_host(of_mirror.unwrap_or(&reference.host))))
            .then(|| ((path.len(), key.clone()), login))
    });
    let Some((_, login)) = fitting.max_by(|a, b| a.0.cmp(&b.0)) else { return Ok(None) };
    if !login.registrytoken.is_empty() {
        return Ok(Some(Credential::RegistryToken(login.registrytoken)));
    } else if !login.identitytoken.is_empty() {
        return Ok(Some(Credential::IdentityToken(login.identitytoken)));
    } else if login.auth.is_empty() {
        return Ok((!login.username.is_empty()).then_some(Credential::Password((login.username, login.password))));
    }
    let pair = decode_base64(&login.auth).and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(invalid)?;
    let (user, password) = pair.trim_end_matches(['\r', '\n']).split_once(':').ok_or_else(invalid)?;
    Ok(Some(Credential::Password((user.to_owned(), password.to_owned()))))
}

/// The `Authorization` that answers a 401, if there can be one.
pub(super) async fn answer(
    session: &Session<'_>,
    refusal: &Response,
    repository: &str,
    credential: Option<&Credential>,
) -> Result<Option<String>, Error> {
    let basic = match credential {
        Some(Credential::RegistryToken(token)) => return Ok(Some(format!("Bearer {token}"))),
        Some(Credential::Password(login)) => Some(http::basic(login)),
        Some(Credential::IdentityToken(_)) | None => None,
    };
    let mut challenges = refusal.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let Some(challenge) = challenges.find_map(bearer_parameters) else { return Ok(basic) };

    let registry = refusal.url();
    let mut realm = (challenge.get("realm").and_then(|realm| Url::parse(realm).ok()))
        // The password must not travel with less protection than the user chose.
        .filter(|realm| realm.scheme() == "https" || realm.scheme() == registry.scheme())
        .ok_or_else(|| Error::at(registry, "the registry names no token server, or one without HTTPS"))?;
    // Some registries have a scope of their own for some requests, as Azure's has for listing tags.
    let pull = format!("repository:{repository}:pull");
    let mut scopes: Vec<_> = challenge.get("scope").into_iter().flat_map(|all| all.split_whitespace()).collect();
    scopes.extend((!scopes.contains(&&*pull)).then_some(&*pull));
    let service = challenge.get("service").map(|service| ("service", service.as_str()));
    let response = if let Some(Credential::IdentityToken(token)) = credential {
        let scope = scopes.join(" ");
        let fields =
            [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "becket"), ("scope", &scope)];
        session.post_form(&realm, &fields.into_iter().chain(service).collect::<Vec<_>>()).await?
    } else {
        realm.query_pairs_mut().extend_pairs(service).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
        session.get(&realm, basic.as_deref(), &[]).await?
    };
    let bytes = http::body(response, MAX_JSON_BYTES).await?;
    let Grant { token, access_token } = json(&realm, &bytes, "a token")?;
    let token = token.into_iter().chain(access_token).find(|token| !token.is_empty());
    token.map(|token| Some(format!("Bearer {token}"))).ok_or_else(|| Error::at(&realm, "the answer holds no token"))
}

/// Reads `Bearer realm="https://...",service=name`, whose quoted values may hold commas.
fn bearer_parameters(challenge: &str) -> Option<HashMap<String, String>> {
    let (_, mut rest) = challenge.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.entry(name.trim_matches([',', ' ']).to_ascii_lowercase()).or_insert_with(|| value.trim().to_owned());
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_docker_config_entry_fits_by_host_and_path() {
        for (key, chart, fits) in [
            ("https://index.docker.io/v1/", "docker.io/team/web", true),
            ("docker.io", "registry-1.docker.io/team/web", true),
            ("https://Registry.test:5000", "registry.test:5000/web", true),
            ("registry.test/team", "registry.test/team/web", true),
            ("registry.test/team", "registry.test/teammate/web", false),
            ("registry.test", "registry.test:5000/web", false),
            ("registry.test", "registry.test.example/web", false),
        ] {
            let config = serde_json::json!({"auths": {key: {"auth": "bWU6YTpi"}}}).to_string();
            let login = docker_login(config.as_bytes(), &Reference::parse(&format!("oci://{chart}")).unwrap()).unwrap();
            assert_eq!(login, fits.then(|| Credential::Password(("me".into(), "a:b".into()))), "{key} for {chart}");
        }
    }
}
