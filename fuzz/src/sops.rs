//! The input has a file of age keys and a SOPS file. The seeds' key protects nothing.

use becket_sops::{Document, EncryptedFields, Keys, mark_encrypted, with_other_secrets};

pub fn run(input: &[u8]) {
    let key_file = tempfile::NamedTempFile::new().unwrap();
    for (name, content) in super::parts(input).into_iter().take(2) {
        match name.as_str() {
            "keys" => std::fs::write(&key_file, content).unwrap(),
            _ => decrypt(&String::from_utf8_lossy(&content), Keys::Files(vec![key_file.path().into()])),
        }
    }
}

fn decrypt(text: &str, keys: Keys) {
    for keys in [Keys::StandIns, keys] {
        let documents = keys.decrypt(text).ok().flatten().map(|decrypted| decrypted.documents).unwrap_or_default();
        for Document { mut value, unencrypted, .. } in documents {
            with_other_secrets(&value, &unencrypted);
            mark_encrypted(&mut value, &unencrypted);
            EncryptedFields::of(&value).select(&value);
        }
    }
}
