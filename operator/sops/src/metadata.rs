//! The `sops` block of a file.

use regex::Regex;
use serde_json::Value;

use crate::error::Error;

const OTHER_KEY_TYPES: [(&str, &str); 6] = [
    ("pgp", "PGP"),
    ("kms", "AWS KMS"),
    ("gcp_kms", "GCP KMS"),
    ("azure_kv", "Azure Key Vault"),
    ("hc_vault", "HashiCorp Vault"),
    ("hckms", "Huawei Cloud KMS"),
];

pub(crate) struct Metadata {
    /// Each age recipient, with the data key as it is encrypted for that recipient.
    pub age: Vec<(String, String)>,
    pub last_modified: String,
    pub mac: String,
    pub mac_only_encrypted: bool,
    rule: Rule,
}

/// Which fields must be encrypted.
enum Rule {
    Only(Regex),
    AllBut(Regex),
    /// Comments decide, and the YAML reader drops those. The MAC is still checked.
    Unknown,
}

impl Metadata {
    pub fn read(block: &Value) -> Result<Self, Error> {
        let text = |value: &Value, key: &str| value[key].as_str().unwrap_or_default().to_owned();
        let groups = list(block, "key_groups");
        if groups.len() > 1 {
            return Err(Error::OtherKeyType("several key_groups (Shamir's secret sharing)".into()));
        }
        let keys = groups.first().unwrap_or(block);
        let (ssh, age): (Vec<_>, Vec<_>) = (list(keys, "age").iter())
            .map(|one| (text(one, "recipient"), text(one, "enc")))
            .partition(|(recipient, _)| recipient.starts_with("ssh-"));
        if age.is_empty() {
            let others = OTHER_KEY_TYPES.iter().filter(|(field, _)| !list(keys, field).is_empty());
            let mut names: Vec<_> = others.map(|(field, name)| format!("{name} ({field})")).collect();
            names.extend(ssh.first().map(|_| "an SSH key".to_owned()));
            return Err(match names.is_empty() {
                true => Error::Metadata("it names no key".into()),
                false => Error::OtherKeyType(names.join(" and ")),
            });
        }
        Ok(Self {
            age,
            last_modified: text(block, "lastmodified"),
            mac: text(block, "mac"),
            mac_only_encrypted: block["mac_only_encrypted"] == true,
            rule: Rule::read(block)?,
        })
    }

    /// Whether this key decides for all that is below it.
    pub fn is_matched(&self, key: &str) -> bool {
        matches!(&self.rule, Rule::Only(pattern) | Rule::AllBut(pattern) if pattern.is_match(key))
    }

    /// `is_matched` says whether any key above the value is. `None` if only the value itself can tell.
    pub fn must_be_encrypted(&self, is_matched: bool) -> Option<bool> {
        match self.rule {
            Rule::Only(_) => Some(is_matched),
            Rule::AllBut(_) => Some(!is_matched),
            Rule::Unknown => None,
        }
    }
}

impl Rule {
    fn read(block: &Value) -> Result<Self, Error> {
        let given = |name: &str| block[name].as_str().filter(|text| !text.is_empty());
        let pattern = |start: &str| {
            let suffix = given(&format!("{start}_suffix")).map(|suffix| format!("{}$", regex::escape(suffix)));
            given(&format!("{start}_regex")).map(str::to_owned).or(suffix)
        };
        let compile = |text: &str| {
            Regex::new(text).map_err(|_| Error::Metadata("its regular expression is not understood".into()))
        };
        match (pattern("encrypted"), pattern("unencrypted")) {
            _ if given("encrypted_comment_regex").or(given("unencrypted_comment_regex")).is_some() => Ok(Self::Unknown),
            (Some(only), _) => compile(&only).map(Self::Only),
            (None, but) => compile(but.as_deref().unwrap_or("_unencrypted$")).map(Self::AllBut),
        }
    }
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}
