//! becket's decryption against the real `sops` and `age-keygen`.

#![expect(clippy::unwrap_used, clippy::panic, reason = "tests report by panicking")]

mod generator;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use becket_sops::{Keys, is_stand_in};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

/// What sops is to encrypt.
const RULES: [&str; 6] = [
    "",
    "--encrypted-regex=^(secret|data)",
    "--unencrypted-regex=^(spec|list)$",
    "--encrypted-suffix=_always",
    "--mac-only-encrypted",
    "--mac-only-encrypted --encrypted-regex=secret",
];

/// A folder with one age key.
struct Keyring(TempDir);

impl Keyring {
    fn new(flags: &str) -> Self {
        let keyring = Self(TempDir::new().unwrap());
        keyring.run("age-keygen", &format!("{flags} -o key"));
        keyring
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn keys(&self) -> Keys {
        Keys::Files(vec![self.path("key")])
    }

    fn run(&self, program: &str, arguments: &str) -> String {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("SOPS_AGE_KEY_FILE", "key");
        let output = command.current_dir(&self.0).args(arguments.split_whitespace()).output();
        let output = output.unwrap_or_else(|error| panic!("{program}: {error}; hack/test provides the tools"));
        assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn encrypt(&self, name: &str, text: &str, rule: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        let key = fs::read_to_string(self.path("key")).unwrap();
        let recipient = key.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
        self.run("sops", &format!("--encrypt --in-place --age={recipient} {rule} {name}"));
        fs::read_to_string(self.path(name)).unwrap()
    }
}

fn decrypt(keys: &Keys, text: &str) -> Result<Vec<Value>, String> {
    let decrypted = keys.decrypt(text).map_err(|error| error.to_string())?.ok_or("it is no SOPS file")?;
    Ok(decrypted.documents.into_iter().map(|document| document.value).collect())
}

/// `1.0` and `1` are one number to Kubernetes.
fn with_whole_numbers(value: Value) -> Value {
    match value {
        Value::Number(number) => match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0) {
            Some(float) => format!("{float:.0}"),
            None => number.to_string(),
        }
        .parse()
        .unwrap(),
        Value::Array(items) => items.into_iter().map(with_whole_numbers).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, with_whole_numbers(field))).collect(),
        other => other,
    }
}

/// Each way to change the document with this index without the key.
fn tampered(file: &str, index: usize, has_whole_mac: bool) -> Vec<String> {
    let (at, _) = file.match_indices("secret_always").nth(index).unwrap();
    let start = at + file[at..].find("ENC[").unwrap();
    let end = start + file[start..].find(']').unwrap() + 1;
    let with = |value: &str| format!("{}{value}{}", &file[..start], &file[end..]);
    let (head, data) = file[start..end].split_once("data:").unwrap();
    let mut all = vec![
        with(&format!("{head}data:{}{}", if data.starts_with('A') { 'B' } else { 'A' }, &data[1..])),
        with("plain"),
        with(""),
        format!("{}secret_{}", &file[..at], &file[at..]),
        file.replace("lastmodified\": \"2", "lastmodified\": \"1").replace("lastmodified: \"2", "lastmodified: \"1"),
    ];
    let mut documents: Vec<_> = file.split("\n---\n").collect();
    if has_whole_mac && !file.starts_with('{') {
        all.push(format!("{}spec_unencrypted: 1\n{}", &file[..at], &file[at..]));
    }
    if documents.len() > 1 {
        documents.rotate_left(1);
        all.push(documents.join("\n---\n"));
        documents.remove(index);
        all.push(documents.join("\n---\n"));
    }
    all
}

#[test]
fn seeded_documents_decrypt_as_with_sops_and_are_refused_once_tampered_with() {
    let (keyring, mut count) = (Keyring::new(""), 0);
    for seed in 0.. {
        let mut random = Rng::with_seed(seed);
        let (name, documents) = match seed % 5 {
            0 => ("a.json", vec![generator::json_document(&mut random)]),
            _ => ("a.yaml", (0..random.u8(1..8)).map(|_| generator::yaml_document(&mut random)).collect()),
        };
        let rule = random.choice(RULES).unwrap();
        let file = keyring.encrypt(name, &documents.join("---\n"), rule);
        let by_sops = keyring.run("sops", &format!("--decrypt {name}"));
        let expected = serde_yaml::Deserializer::from_str(&by_sops).map(|one| Value::deserialize(one).unwrap());
        let actual = decrypt(&keyring.keys(), &file).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{file}"));
        assert_eq!(
            with_whole_numbers(actual.into()),
            with_whole_numbers(expected.collect()),
            "seed {seed}:\n{by_sops}"
        );
        for changed in (0..documents.len()).flat_map(|index| tampered(&file, index, !rule.contains("mac-only"))) {
            assert!(decrypt(&keyring.keys(), &changed).is_err(), "seed {seed} passes as:\n{changed}");
        }
        count += documents.len();
        if count >= 500 {
            break;
        }
    }
}

#[test]
fn any_key_of_any_file_will_do_and_none_is_quoted() {
    let (keyring, other) = (Keyring::new("-pq"), Keyring::new(""));
    let file = keyring.encrypt("a.yaml", "password: hunter2\nport: 5432\n", "");
    let [own, others] = [&keyring, &other].map(|one| fs::read_to_string(one.path("key")).unwrap());
    let with_keys = |text: &str| {
        fs::write(other.path("keys"), text).unwrap();
        decrypt(&Keys::Files(vec![other.path("keys")]), &file.replace('\n', "\r\n"))
    };
    let both = format!("\u{feff}{others}{own}").replace('\n', "\r\n");
    assert_eq!(with_keys(&both), Ok(vec![json!({"password": "hunter2", "port": 5432})]));
    for (text, expected) in [
        (&*others, "becket has none of those keys"),
        ("", "it holds no key"),
        (&own[..own.len() - 3], "line 3 is not an age key"),
        ("AGE-PLUGIN-YUBIKEY-1", "the key of an age plugin"),
    ] {
        let message = with_keys(text).unwrap_err();
        assert!(message.contains(expected) && !message.contains("SECRET-KEY"), "{message}");
    }
    assert!(decrypt(&Keys::None, &file).unwrap_err().contains("pass --sops-key"));
    assert!(is_stand_in(decrypt(&Keys::StandIns, &file).unwrap()[0]["password"].as_str().unwrap()));
}

#[test]
fn other_types_of_key_are_refused_by_name() {
    let keyring = Keyring::new("");
    let file = keyring.encrypt("a.yaml", "password: hunter2\n", "");
    for (field, expected) in [("pgp", "PGP"), ("kms", "AWS KMS"), ("hc_vault", "HashiCorp Vault")] {
        let message = decrypt(&keyring.keys(), &file.replace("  age:", &format!("  {field}:"))).unwrap_err();
        assert!(message.contains(expected) && message.contains("reads only age keys"), "{message}");
    }
}
