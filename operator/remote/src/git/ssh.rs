//! Runs `git-upload-pack` on a server, over SSH.

use std::sync::Arc;

use russh::client::{self, Config, Handle, Handler, Msg};
use russh::keys::{Algorithm, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate, decode_secret_key};
use russh::{Channel, ChannelMsg, Disconnect, Preferred};
use url::Url;

use super::known_hosts::HostKeys;
use crate::credentials::Credentials;
use crate::error::{Error, blocking};
use crate::limits::in_time;
use crate::source_url::decoded;

const LONGEST_COMPLAINT: usize = 300;

pub(super) struct Transport {
    connection: Handle<HostKeys>,
    channel: Channel<Msg>,
    /// The start of the server's standard error.
    complaint: Vec<u8>,
}

impl From<russh::Error> for Error {
    fn from(error: russh::Error) -> Self {
        match error {
            russh::Error::NoCommonAlgo { kind: russh::AlgorithmKind::Key, .. } => {
                Self::unavailable("the server has no host key of a type that known_hosts lists for it")
            }
            error => Self::unavailable(format!("the SSH connection failed: {error}")),
        }
    }
}

impl Handler for HostKeys {
    type Error = Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Error> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => self.check(key).map(|()| true),
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

impl Transport {
    pub async fn open(url: &Url, credentials: &Credentials) -> Result<Self, Error> {
        let needed = |name: &str| Error::unavailable(format!("SSH needs the file {name} in --source-auth"));
        let (host, port) = (url.host_str().unwrap_or_default().trim_matches(['[', ']']), url.port().unwrap_or(22));
        let keys = HostKeys::find(credentials.known_hosts.as_ref().ok_or_else(|| needed("known_hosts"))?, host, port)?;
        let identity = credentials.identity.clone().ok_or_else(|| needed("identity"))?;
        let passphrase = credentials.password.clone();
        let identity = blocking(move || read_identity(&identity, passphrase.as_deref())).await?;

        // A server has keys of several types, and must present the one that is known. RSA with SHA-1 is left out.
        let is_usable = |one: &&Algorithm| keys.has_type(one) && **one != Algorithm::Rsa { hash: None };
        let key = Preferred::DEFAULT.key.iter().filter(is_usable).cloned().collect();
        let mut config = Config::default();
        (config.preferred.key, config.nodelay) = (key, true);
        let mut connection = in_time(client::connect(Arc::new(config), (host, port), keys)).await?;

        let in_url = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let user = in_url.or_else(|| credentials.username.clone()).unwrap_or_else(|| "git".into());
        in_time(log_in(&mut connection, &user, identity)).await?;
        let channel = in_time(connection.channel_open_session()).await?;
        // A server that drops this variable answers in version 0.
        channel.set_env(false, "GIT_PROTOCOL", "version=2").await?;
        channel.exec(true, command(url)).await?;
        Ok(Self { connection, channel, complaint: Vec::new() })
    }

    pub async fn send(&mut self, message: Vec<u8>) -> Result<(), Error> {
        Ok(self.channel.data_bytes(message).await?)
    }

    pub async fn receive(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            match self.channel.wait().await {
                Some(ChannelMsg::Data { data }) => return Ok(Some(data.into())),
                Some(ChannelMsg::ExtendedData { data, .. }) => {
                    self.complaint.extend(data.iter().take(LONGEST_COMPLAINT - self.complaint.len()));
                }
                Some(ChannelMsg::Failure) => {
                    return Err(Error::unavailable("the server refuses to run git-upload-pack"));
                }
                Some(ChannelMsg::Close) | None if self.complaint.is_empty() => return Ok(None),
                Some(ChannelMsg::Close) | None => return Err(Error::from_server(&self.complaint)),
                Some(_) => {}
            }
        }
    }

    /// An empty message tells git that nothing more is wanted. Otherwise it logs an error at each poll.
    pub async fn close(mut self) -> Result<(), Error> {
        self.send("0000".into()).await?;
        self.channel.eof().await?;
        Ok(self.connection.disconnect(Disconnect::ByApplication, "", "").await?)
    }
}

fn read_identity(text: &str, passphrase: Option<&str>) -> Result<PrivateKey, Error> {
    // `password` may be meant for another source, and the key have none.
    decode_secret_key(text, None).or_else(|_| decode_secret_key(text, passphrase)).map_err(|_| {
        Error::unavailable("identity in --source-auth is not a private key, or password is not its passphrase")
    })
}

async fn log_in(connection: &mut Handle<HostKeys>, user: &str, identity: PrivateKey) -> Result<(), Error> {
    let hash = match identity.algorithm().is_rsa() {
        true => connection.best_supported_rsa_hash().await?.flatten(),
        false => None,
    };
    match connection.authenticate_publickey(user, PrivateKeyWithHashAlg::new(Arc::new(identity), hash)).await?.success()
    {
        true => Ok(()),
        false => Err(Error::unavailable("the server refuses the key in identity; check the user and the key's rights")),
    }
}

/// The server's shell reads this, so the path is quoted as git quotes it.
fn command(url: &Url) -> String {
    let path = decoded(url.path());
    let path = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(&path);
    format!("git-upload-pack '{}'", path.replace('\'', r"'\''").replace('!', r"'\!'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word() {
        for (path, expected) in [("/o/r.git", "'/o/r.git'"), ("/~me/r", "'~me/r'"), ("/a';%20b!", r"'/a'\''; b'\!''")] {
            assert_eq!(command(&format!("ssh://h.test{path}").parse().unwrap()), format!("git-upload-pack {expected}"));
        }
    }
}
