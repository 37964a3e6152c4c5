//! The keys that `known_hosts` has for one server.

use aws_lc_rs::hmac;
use ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use ssh_key::{Algorithm, HashAlg, PublicKey};

use crate::error::Error;
use crate::signers::matches_patterns;

pub(super) struct HostKeys {
    /// As `known_hosts` writes it.
    name: String,
    trusted: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
}

impl HostKeys {
    /// As with OpenSSH, a line that cannot be read is passed over.
    pub fn find(known_hosts: &str, host: &str, port: u16) -> Result<Self, Error> {
        let name = if port == 22 { host.to_lowercase() } else { format!("[{}]:{port}", host.to_lowercase()) };
        let lines = known_hosts.lines().filter(|line| !line.trim_start().starts_with('#'));
        let entries: Vec<Entry> = lines.filter_map(|line| line.parse().ok()).filter(|one| is_for(one, &name)).collect();
        let marked = |marker: Option<&Marker>| -> Vec<_> {
            entries.iter().filter(|entry| entry.marker() == marker).map(|entry| entry.public_key().clone()).collect()
        };
        let (trusted, revoked) = (marked(None), marked(Some(&Marker::Revoked)));
        match trusted.is_empty() {
            true => Err(Error::unavailable(format!("known_hosts in --source-auth has no host key for {name}"))),
            false => Ok(Self { name, trusted, revoked }),
        }
    }

    pub fn has_type(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        self.trusted
            .iter()
            .map(PublicKey::algorithm)
            .any(|own| own == *algorithm || (is_rsa(&own) && is_rsa(algorithm)))
    }

    pub fn check(&self, key: &PublicKey) -> Result<(), Error> {
        let has = |keys: &[PublicKey]| keys.iter().any(|known| known.key_data() == key.key_data());
        let cause = match (has(&self.revoked), has(&self.trusted)) {
            (true, _) => "is revoked in known_hosts",
            (false, false) => "is not the one in known_hosts",
            (false, true) => return Ok(()),
        };
        Err(Error::unavailable(format!("the host key of {}, {}, {cause}", self.name, key.fingerprint(HashAlg::Sha256))))
    }
}

fn is_for(entry: &Entry, name: &str) -> bool {
    match entry.host_patterns() {
        HostPatterns::Patterns(patterns) => matches_patterns(patterns.iter().map(String::as_str), name),
        HostPatterns::HashedName { salt, hash } => {
            hmac::verify(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes(), hash).is_ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use ssh_key::PrivateKey;
    use ssh_key::private::Ed25519Keypair;

    use super::*;

    #[test]
    fn a_key_counts_for_the_hosts_that_its_line_names() {
        let [key, other] =
            [1, 2].map(|seed| PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32])).public_key().clone());
        for (lines, port, expected) in [
            ("garbage\nother.test,GIT.test KEY", 22, ""),
            ("git.test OTHER\n*.test KEY", 22, ""),
            ("[git.test]:2222 KEY", 2222, ""),
            ("git.test KEY", 2222, "no host key for [git.test]:2222"),
            ("*.test,!git.* KEY", 22, "no host key"),
            ("#x,git.test KEY\n@cert-authority git.test KEY", 22, "no host key"),
            ("git.test OTHER", 22, "is not the one in known_hosts"),
            ("git.test KEY\n@revoked * KEY", 22, "is revoked"),
        ] {
            let lines = lines.replace("KEY", &key.to_openssh().unwrap()).replace("OTHER", &other.to_openssh().unwrap());
            let checked = HostKeys::find(&lines, "git.test", port).and_then(|keys| keys.check(&key));
            let message = checked.err().map(|error| error.to_string()).unwrap_or_default();
            assert!(message.contains(expected) && message.is_empty() == expected.is_empty(), "{lines}: {message}");
        }
    }
}
