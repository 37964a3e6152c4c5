//! The files of `--source-auth`, which have the names of the keys in Flux's Secrets.

use std::io::ErrorKind;
use std::path::Path;

use becket_source::Request;

use crate::error::Error;

/// It has no `Debug`, as it holds secrets.
#[derive(Default)]
pub(crate) struct Credentials {
    pub username: Option<String>,
    /// For SSH, the passphrase of `identity`.
    pub password: Option<String>,
    pub bearer_token: Option<String>,
    pub identity: Option<String>,
    pub known_hosts: Option<String>,
    authorities: Option<String>,
    client_identity: Option<String>,
    docker_config: Option<String>,
}

impl Credentials {
    /// A folder that is named for the host takes the place of the directory, so that each host can have its own.
    pub fn read(directory: &Path, host: &str) -> Result<Self, Error> {
        let fault =
            |path: &Path, cause: String| Error::unavailable(format!("--source-auth: {}: {cause}", path.display()));
        directory.read_dir().map_err(|error| fault(directory, error.to_string()))?;
        let folder = Some(directory.join(host)).filter(|own| own.is_dir()).unwrap_or_else(|| directory.to_owned());
        let read = |name: &str| {
            let path = folder.join(name);
            let bytes = match std::fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                bytes => bytes.map_err(|error| fault(&path, error.to_string()))?,
            };
            let text = becket_yaml::decode_text(&bytes).map_err(|_| fault(&path, "it is not text".into()))?;
            // A file that was made with `echo` or an editor ends with a line break.
            Ok::<_, Error>(
                Some(text.replace("\r\n", "\n").trim_end_matches('\n').to_owned()).filter(|text| !text.is_empty()),
            )
        };
        Ok(Self {
            username: read("username")?,
            password: read("password")?,
            bearer_token: read("bearerToken")?,
            identity: read("identity")?,
            known_hosts: read("known_hosts")?,
            authorities: read("ca.crt")?.or(read("caFile")?),
            client_identity: read("tls.crt")?.zip(read("tls.key")?).map(|(chain, key)| format!("{chain}\n{key}")),
            docker_config: read(".dockerconfigjson")?,
        })
    }

    /// For HTTP. A token that stands alone needs some user name, and git hosts take any.
    pub fn request(&self, plain_http: bool) -> Request {
        let user = self.username.clone().unwrap_or_else(|| "git".into());
        let has_login = self.username.is_some() || self.password.is_some();
        Request {
            basic_auth: has_login.then(|| (user, self.password.clone().unwrap_or_default())),
            ca_pem: self.authorities.clone().unwrap_or_default().into(),
            client_identity_pem: self.client_identity.clone().map(Vec::from),
            docker_config: self.docker_config.clone().map(Vec::from),
            plain_http,
            ..Request::default()
        }
    }
}
