//! The keys of `--verify-key`, and the check of an SSH signature against them.

use std::path::{Path, PathBuf};

use becket_source::CosignKeys;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use ssh_key::{HashAlg, PublicKey, SshSig};
use wildmatch::WildMatch;

use crate::error::Error;

/// What git passes to ssh-keygen, so that a signature for another purpose does not count.
const NAMESPACE: &str = "git";

#[derive(Default)]
pub(crate) struct Signers {
    ssh: Vec<Signer>,
    pub cosign: CosignKeys,
    /// All that the files say.
    pub text: String,
}

/// One line of an allowed-signers file. The times are in seconds since 1970.
struct Signer {
    key: PublicKey,
    may_sign_git: bool,
    valid_after: i64,
    valid_before: i64,
}

impl Signers {
    /// Each path is a file, or a folder of files, as a mounted Secret is. `None` if there are no paths.
    pub fn read(paths: &[PathBuf]) -> Result<Option<Self>, Error> {
        let fault =
            |path: &Path, cause: String| Error::unavailable(format!("--verify-key: {}: {cause}", path.display()));
        let mut signers = Self::default();
        for path in paths {
            for (file, bytes) in becket_sops::read_key_files(path).map_err(|error| fault(path, error.to_string()))? {
                let text = becket_yaml::decode_text(&bytes).map_err(|_| fault(&file, "it is not text".into()))?;
                signers.add(&text).map_err(|cause| fault(&file, cause))?;
            }
        }
        match paths.first() {
            Some(path) if signers.ssh.is_empty() && signers.cosign.is_empty() => {
                Err(fault(path, "it holds no key".into()))
            }
            first => Ok(first.map(|_| signers)),
        }
    }

    fn add(&mut self, text: &str) -> Result<(), String> {
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let mut is_in_pem = false;
        for (line, number) in lines.iter().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            match *line {
                "-----BEGIN PUBLIC KEY-----" => is_in_pem = true,
                "-----END PUBLIC KEY-----" => is_in_pem = false,
                _ if is_in_pem => {}
                line => self.ssh.push(Signer::parse(line).map_err(|cause| format!("line {number} {cause}"))?),
            }
        }
        let text = lines.join("\n") + "\n";
        self.cosign.add_pem(&text);
        self.text += &text;
        Ok(())
    }

    /// `time` is the one that the commit or tag gives, as with git. The error completes "the commit ...".
    pub fn check(&self, signature: &[u8], signed: &[u8], time: i64) -> Result<(), String> {
        let signature = SshSig::from_pem(signature.trim_ascii()).map_err(|_| match signature {
            _ if signature.starts_with(b"-----BEGIN PGP") => {
                "is signed with OpenPGP, and becket checks only SSH signatures"
            }
            _ => "has a signature that is not a readable SSH signature",
        })?;
        let fingerprint = signature.public_key().fingerprint(HashAlg::Sha256);
        let mut listed = self.ssh.iter().filter(|signer| signer.key.key_data() == signature.public_key()).peekable();
        let is_allowed =
            |signer: &&Signer| signer.may_sign_git && (signer.valid_after..=signer.valid_before).contains(&time);
        if listed.peek().is_none() {
            return Err(format!("is signed by the key {fingerprint}, which no --verify-key lists"));
        }
        let signer = listed.find(is_allowed);
        let signer =
            signer.ok_or_else(|| format!("is signed by the key {fingerprint}, outside its dates or namespaces"))?;
        signer.key.verify(NAMESPACE, signed, &signature).map_err(|_| "does not match its signature".into())
    }
}

impl Signer {
    /// `[PRINCIPALS [OPTIONS]] TYPE KEY [COMMENT]`. As with git, the principals need not match the author.
    fn parse(line: &str) -> Result<Self, String> {
        let words = split_outside_quotes(line, char::is_whitespace);
        let mut pairs = words.windows(2).enumerate();
        let found = pairs.find_map(|(index, pair)| Some((index, PublicKey::from_openssh(&pair.join(" ")).ok()?)));
        let (index, key) = found.ok_or(match line {
            _ if line.contains("PRIVATE KEY") => "starts a private key; give the public one",
            _ if line.contains("PGP") => "starts an OpenPGP key, and becket checks only SSH and cosign signatures",
            _ => "is not an allowed signer, an OpenSSH public key or a PUBLIC KEY in PEM",
        })?;
        let mut signer = Self { key, may_sign_git: true, valid_after: i64::MIN, valid_before: i64::MAX };
        let options = words.iter().take(index).skip(1).flat_map(|all| split_outside_quotes(all, |c| c == ','));
        for option in options {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = value.trim_matches('"');
            match &*name.to_ascii_lowercase() {
                "namespaces" => signer.may_sign_git = matches_patterns(value.split(','), NAMESPACE),
                "valid-after" => signer.valid_after = seconds(value)?,
                "valid-before" => signer.valid_before = seconds(value)?,
                _ => return Err(format!("has the option {name:?}, which becket does not support")),
            }
        }
        Ok(signer)
    }
}

/// OpenSSH's rule: one pattern must match, and none that starts with `!`.
pub(crate) fn matches_patterns<'a>(patterns: impl Iterator<Item = &'a str>, name: &str) -> bool {
    let matching = patterns.filter(|one| WildMatch::new(&one.trim_start_matches('!').to_lowercase()).matches(name));
    matching.map(|one| !one.starts_with('!')).min().unwrap_or(false)
}

fn split_outside_quotes(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let splits = |character| {
        is_quoted ^= character == '"';
        !is_quoted && is_separator(character)
    };
    text.split(splits).filter(|word| !word.is_empty()).collect()
}

/// `YYYYMMDD[HHMM[SS]][Z]`, in UTC.
fn seconds(text: &str) -> Result<i64, String> {
    let digits = Some(text.trim_end_matches('Z')).filter(|digits| [8, 12, 14].contains(&digits.len()));
    let time = digits.and_then(|digits| DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok());
    let timestamp = time.and_then(|time| Offset::UTC.to_timestamp(time).ok());
    timestamp.map(|one| one.as_second()).ok_or_else(|| format!("has {text:?}, which is not a date such as 20270131"))
}

#[cfg(test)]
mod tests {
    use ssh_key::private::Ed25519Keypair;
    use ssh_key::{LineEnding, PrivateKey};

    use super::*;

    #[test]
    fn a_signer_counts_within_its_options() {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32]));
        let signature = key.sign(NAMESPACE, HashAlg::Sha512, b"text").unwrap().to_pem(LineEnding::LF).unwrap();
        let check = |line: &str, text: &[u8]| {
            let mut signers = Signers::default();
            signers.add(&line.replace("KEY ", &(key.public_key().to_openssh().unwrap() + " ")))?;
            signers.check(signature.as_bytes(), text, seconds("20260601").unwrap())
        };
        for (line, expected) in [
            ("KEY a comment", ""),
            ("# who\r\n\r\n\ta@b.test,c@d.test  KEY \r\n", ""),
            (r#""A B" namespaces="file,g*",valid-after="20260101",valid-before="202606010001Z" KEY "#, ""),
            (r#"a namespaces="*,!git" KEY "#, "outside its dates or namespaces"),
            (r#"a valid-before="20260531" KEY "#, "outside its dates or namespaces"),
            (r#"a valid-after="2026" KEY "#, "line 1 has \"2026\""),
            ("a cert-authority KEY ", "the option \"cert-authority\""),
            ("", "which no --verify-key lists"),
            ("\n-----BEGIN OPENSSH PRIVATE KEY-----", "line 2 starts a private key"),
        ] {
            let message = check(line, b"text").err().unwrap_or_default();
            assert!(message.contains(expected) && message.is_empty() == expected.is_empty(), "{line}: {message}");
        }
        assert_eq!(check("KEY ", b"other").unwrap_err(), "does not match its signature");
    }
}
